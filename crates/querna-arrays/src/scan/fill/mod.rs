//! Gives fill as few of its cells, chosen by what the query can tell apart.
//!
//! In the fill every array is a constant, so what a query computes there depends on the coordinates alone. Mostly it
//! depends on one axis at a time, as `y // 1000` and `x = 5` do. Indices that agree in all such terms are a class, and one
//! cell with a weight stands for each combination of `classes`. A comparison that spans axes, such as a circle, is
//! settled for whole boxes by its `bounds`, so that only its edge costs anything (`representatives`). The same bounds
//! lead a `search` to the first few cells of an order.

mod axes;
mod bounds;
mod classes;
mod cursor;
mod representatives;
mod search;

use std::sync::Arc;

use querna_expr::{Scalar, Symbol};
use querna_source::{ScanRequest, Usage};

use self::axes::Axes;
pub(super) use self::cursor::FillCursor;
use self::representatives::Representatives;
use self::search::Search;
use super::plan::GridScan;
use super::regions::Region;

/// Fill of up to this many batches of rows is not worth thinking about.
const FEW_BATCHES: u64 = 16;
/// Chosen cells cost about this many times as much as the cells of a box.
const COST_OF_CHOOSING: u64 = 4;

/// A way to give regions of fill in fewer rows than they have.
pub(super) enum Shortcut {
    Representatives(Representatives),
    Search(Search),
}

/// Gives cells one at a time.
trait Cells: Send {
    /// The weight of the next cell, whose rank along each dimension it puts in `ranks`.
    fn next_cell(&mut self, ranks: &mut [u64]) -> Option<u64>;
}

impl Shortcut {
    /// The shortcut for the `fill` of a scan, if there is one that pays. `known` has the value of each array there.
    pub fn plan(scan: &GridScan, request: &ScanRequest, known: &[(Symbol, Scalar)], fill: &[Region]) -> Option<Self> {
        let usage = request.usage.as_deref()?;
        let rows = Region::total_rows(fill);
        if rows <= FEW_BATCHES * request.batch_rows as u64 {
            return None;
        }
        let axes = Axes::of(scan, request, known, rows / COST_OF_CHOOSING)?;
        let is_countable = || !scan.gives_weights || Region::total_cells(fill) <= i64::MAX as u64;
        let shortcut = match usage {
            Usage::Distinguishes { values, counted } if scan.is_weighted && is_countable() => {
                Self::Representatives(Representatives::plan(&axes, &request.filters, values, counted))
            }
            Usage::Distinguishes { .. } => return None,
            Usage::First { order, rows } => Self::Search(Search::plan(&axes, &request.filters, order, *rows)?),
        };
        (shortcut.rows(fill) <= rows / COST_OF_CHOOSING).then_some(shortcut)
    }

    /// About how many rows it makes of these regions.
    pub fn rows(&self, regions: &[Region]) -> u64 {
        match self {
            Self::Representatives(plan) => regions.iter().map(|region| plan.rows(region)).fold(0, u64::saturating_add),
            Self::Search(plan) => plan.wanted as u64,
        }
    }

    fn cells(&self, regions: &[Region]) -> Box<dyn Cells> {
        match self {
            Self::Representatives(plan) => Box::new(plan.cells(regions)),
            Self::Search(plan) => Box::new(plan.cells(regions)),
        }
    }
}

/// Some regions of fill, and how to give them.
#[derive(Clone)]
pub(super) struct FillMorsel {
    pub shortcut: Arc<Shortcut>,
    pub regions: Vec<Region>,
}

impl FillMorsel {
    /// Shares the work among threads, if there is enough of it.
    pub fn divide(self, threads: usize) -> Vec<Self> {
        if !matches!(&*self.shortcut, Shortcut::Representatives(plan) if plan.is_laborious(&self.regions)) {
            return vec![self];
        }
        let mut morsels = vec![Self { shortcut: self.shortcut, regions: Vec::new() }; 4 * threads];
        let (count, rows) = (morsels.len(), Region::total_rows(&self.regions));
        let parts = self.regions.into_iter().flat_map(|region| {
            let shares = region.rows().div_ceil(rows.div_ceil(count as u64));
            region.split(shares)
        });
        parts.enumerate().for_each(|(number, part)| morsels[number % count].regions.push(part));
        morsels
    }
}

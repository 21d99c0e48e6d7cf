//! Finds the cells of fill that may be among the first of an order, by branch and bound.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::sync::Arc;

use querna_expr::stop::Pace;
use querna_expr::{Expr, Op, SortKey};
use querna_source::grid::DimensionSet;

use super::Cells;
use super::axes::{Axes, Dependence};
use super::bounds::Bounds;
use crate::scan::regions::Region;

/// With more boxes waiting than this, the bounds are too loose to help, and the rest are searched depth first.
const MOST_WAITING: usize = 1 << 18;

pub(in crate::scan) struct Search {
    pub(super) wanted: usize,
    goal: Arc<Goal>,
}

struct Goal {
    filter: Bounds,
    /// The keys that vary in the fill, each with whether it descends.
    keys: Vec<(Bounds, bool)>,
    /// The dimensions that these depend on.
    dimensions: DimensionSet,
}

impl Search {
    /// `None` if the filters or the keys cannot be bounded.
    pub(super) fn plan(axes: &Axes, filters: &[Expr], order: &[SortKey], wanted: usize) -> Option<Self> {
        let filter = with_null_as_false(axes.in_fill(&Expr::all(filters.iter().cloned())));
        let (mut keys, mut dimensions) = (Vec::new(), axes.dimensions(&filter));
        for key in order {
            let value = axes.in_fill(&key.expr);
            if axes.dependence(&value) != Dependence::Nothing {
                keys.push((Bounds::of(axes, &value)?, key.descending));
                dimensions = dimensions | axes.dimensions(&value);
            }
        }
        Some(Self { wanted, goal: Arc::new(Goal { filter: Bounds::of(axes, &filter)?, keys, dimensions }) })
    }

    pub(super) fn cells(&self, regions: &[Region]) -> impl Cells + use<> {
        let mut walk = BestFirst {
            goal: self.goal.clone(),
            wanted: self.wanted,
            waiting: BinaryHeap::new(),
            overflow: Vec::new(),
            found: BinaryHeap::new(),
            pace: Pace::default(),
        };
        regions.iter().for_each(|region| walk.offer(region.clone()));
        walk
    }
}

/// A filter that passes the same rows.
fn with_null_as_false(filter: Expr) -> Expr {
    match &filter.op {
        Op::Literal(value) if value.is_null() => Expr::literal(false),
        Op::And | Op::Or => Expr { args: filter.args.into_iter().map(with_null_as_false).collect(), ..filter },
        _ => filter,
    }
}

/// A place in the order, as a number for each key. Less is earlier.
#[derive(Clone, PartialEq)]
struct Place(Vec<f64>);

impl Eq for Place {}

impl Ord for Place {
    fn cmp(&self, other: &Self) -> Ordering {
        // Bounds are never NaN.
        self.0.partial_cmp(&other.0).unwrap_or(Ordering::Equal)
    }
}

impl PartialOrd for Place {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// A box that waits. Of those that may start equally early, the first in C order goes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    /// None of its cells comes before this.
    earliest: Place,
    /// The start and end of each side.
    starts: Vec<u64>,
    ends: Vec<u64>,
}

impl Goal {
    /// The earliest and the latest place of any cell in a region.
    fn places(&self, region: &Region) -> (Place, Place) {
        let ends = |(key, descends): &(Bounds, bool)| {
            let range = key.over(&region.sides);
            if *descends { (-range.high, -range.low) } else { (range.low, range.high) }
        };
        let (earliest, latest) = self.keys.iter().map(ends).unzip();
        (Place(earliest), Place(latest))
    }

    /// The dimension along which to divide a region, unless it is one cell.
    fn to_divide(&self, region: &Region) -> Option<usize> {
        let extents = region.extents();
        let divisible = (0..extents.len()).filter(|&at| extents[at] > 1);
        let first = divisible.clone().next();
        divisible.filter(|&at| self.dimensions.contains(at)).max_by_key(|&at| extents[at]).or(first)
    }
}

struct BestFirst {
    goal: Arc<Goal>,
    wanted: usize,
    waiting: BinaryHeap<Reverse<Candidate>>,
    /// Boxes for which `waiting` had no room.
    overflow: Vec<Candidate>,
    /// The latest places of the best cells that have been given and are sure to pass the filter.
    found: BinaryHeap<Place>,
    pace: Pace,
}

impl BestFirst {
    fn offer(&mut self, region: Region) {
        if self.goal.filter.truth(&region.sides) == Some(false) {
            return;
        }
        let (starts, ends) = region.sides.iter().map(|side| (side.start, side.end)).unzip();
        let candidate = Candidate { earliest: self.goal.places(&region).0, starts, ends };
        match self.waiting.len() < MOST_WAITING {
            true => self.waiting.push(Reverse(candidate)),
            false => self.overflow.push(candidate),
        }
    }

    /// Whether as many cells as are wanted come no later than this.
    fn is_beaten(&self, place: &Place) -> bool {
        self.found.len() >= self.wanted && self.found.peek().is_none_or(|last| last <= place)
    }
}

impl Cells for BestFirst {
    fn next_cell(&mut self, ranks: &mut [u64]) -> Option<u64> {
        loop {
            self.pace.step();
            let Candidate { earliest, starts, ends } = self.overflow.pop().or_else(|| Some(self.waiting.pop()?.0))?;
            if self.is_beaten(&earliest) {
                continue;
            }
            let sides = starts.iter().zip(ends).map(|(&start, end)| start..end).collect();
            let region = Region { sides, weight: 1, is_fill: true };
            if let Some(at) = self.goal.to_divide(&region) {
                region.halves(at).into_iter().for_each(|half| self.offer(half));
                continue;
            }
            if self.goal.filter.truth(&region.sides) == Some(true) {
                self.found.push(self.goal.places(&region).1);
                if self.found.len() > self.wanted {
                    self.found.pop();
                }
            }
            ranks.copy_from_slice(&starts);
            return Some(1);
        }
    }
}

//! One weighted cell for each set of cells of fill that a query cannot tell apart.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use querna_expr::stop::Pace;
use querna_expr::{Expr, Op};
use querna_source::grid::DimensionSet;

use super::Cells;
use super::axes::{Axes, Dependence};
use super::bounds::Bounds;
use super::classes::{Classes, Members};
use crate::scan::regions::Region;

/// Each doubles the ways in which a cell can fall.
const MOST_TESTS: usize = 6;
/// Up to this many cells on the edge of a test are left to the engine, which is faster than to divide them further.
const FEW_CELLS: u64 = 16;
/// A side whose indices are listed one by one is no longer than this.
const LONGEST_LISTED: u64 = 1 << 16;
/// After this many boxes, dividing goes on only while it settles more than [`FEW_CELLS`] cells for each.
const TRIAL_BOXES: u64 = 1 << 16;
/// A box with more combinations of classes is not looked up among the witnesses.
const MOST_WITNESSED: u64 = 1 << 8;

#[derive(Clone)]
pub(in crate::scan) struct Representatives(Arc<Distinctions>);

/// All that the query can tell of a cell.
struct Distinctions {
    /// For each dimension.
    classes: Vec<Classes>,
    /// Comparisons that span axes, each with those axes.
    tests: Vec<(Bounds, DimensionSet)>,
    /// Whether the edges of tests need not be traced: all that matters of a kind of cell is that there is one.
    seeks_witnesses: bool,
}

/// Takes expressions apart, into terms of one axis and tests.
struct Analysis<'a> {
    axes: &'a Axes<'a>,
    terms: Vec<Vec<Expr>>,
    tests: Vec<(Expr, Bounds)>,
}

impl Analysis<'_> {
    fn add_whole(&mut self, value: &Expr) {
        let is_wide_number = value.data_type.is_numeric() && self.axes.dependence(value) == Dependence::More;
        if !is_wide_number || self.only_value(value).is_none() {
            self.add(value);
        }
    }

    /// The value of what is the same everywhere, as `x * y * v` is where `v` is zero.
    fn only_value(&self, value: &Expr) -> Option<f64> {
        let whole: Vec<_> = self.axes.selection.iter().map(|indices| 0..indices.len()).collect();
        Bounds::of(self.axes, value)?.over(&whole).only_value()
    }

    fn add(&mut self, value: &Expr) {
        let alone = value.as_column().and_then(|symbol| self.axes.coordinate(symbol));
        match (self.axes.dependence(value), alone) {
            (Dependence::Nothing, _) => {}
            (Dependence::Axis(at), _) | (_, Some((at, _))) => {
                if !self.terms[at].contains(value) {
                    self.terms[at].push(value.clone());
                }
            }
            _ if self.tests.iter().any(|(test, _)| test == value) => {}
            _ => match self.as_test(value) {
                Some(bounds) => self.tests.push((value.clone(), bounds)),
                None => value.args.iter().for_each(|arg| self.add(arg)),
            },
        }
    }

    fn as_test(&self, value: &Expr) -> Option<Bounds> {
        let is_test = matches!(value.op, Op::Compare(_)) && self.tests.len() < MOST_TESTS;
        is_test.then(|| Bounds::of(self.axes, value))?
    }
}

impl Representatives {
    /// For a consumer that sees only `values` of the rows that pass `filters`, and counts those that are `counted`.
    pub(super) fn plan(axes: &Axes, filters: &[Expr], values: &[Expr], counted: &[Expr]) -> Self {
        let mut analysis = Analysis { axes, terms: vec![Vec::new(); axes.selection.len()], tests: Vec::new() };
        filters.iter().chain(values).for_each(|value| analysis.add_whole(&axes.in_fill(value)));
        let may_hold = |condition: &Expr| match condition.as_literal() {
            Some(truth) => truth.as_bool() == Some(true),
            None => analysis.only_value(condition) != Some(0.0),
        };
        let is_counted = || counted.iter().any(|condition| may_hold(&axes.in_fill(condition)));
        let seeks_witnesses = !analysis.tests.is_empty() && !is_counted();
        Self(Arc::new(Distinctions {
            classes: analysis.terms.iter().enumerate().map(|(at, terms)| Classes::of(axes, at, terms)).collect(),
            tests: analysis.tests.into_iter().map(|(test, bounds)| (bounds, axes.dimensions(&test))).collect(),
            seeks_witnesses,
        }))
    }

    /// About how many rows it makes of a region, apart from those on the edges of tests.
    pub(super) fn rows(&self, region: &Region) -> u64 {
        self.0.combinations(&region.sides)
    }

    /// Whether there is enough to do for several threads.
    pub(super) fn is_laborious(&self, regions: &[Region]) -> bool {
        let rows = regions.iter().map(|region| self.rows(region)).fold(0, u64::saturating_add);
        rows > LONGEST_LISTED || !self.0.tests.is_empty() && !self.0.seeks_witnesses
    }

    pub(super) fn cells(&self, regions: &[Region]) -> impl Cells + use<> {
        let rank = self.0.classes.len();
        Walk {
            distinctions: self.0.clone(),
            waiting: regions.iter().rev().cloned().collect(),
            open: Combinations { members: vec![Vec::new(); rank], next: None, weight: 1 },
            witnesses: HashSet::new(),
            boxes: 0,
            settled_cells: 0,
            pace: Pace::default(),
        }
    }
}

impl Distinctions {
    fn combinations(&self, sides: &[Range<u64>]) -> u64 {
        self.classes.iter().zip(sides).map(|(classes, side)| classes.most_in(side)).fold(1, u64::saturating_mul)
    }

    fn outcomes(&self, sides: &[Range<u64>]) -> Outcomes {
        let mut outcomes = Outcomes::default();
        for (number, (test, dimensions)) in self.tests.iter().enumerate() {
            match test.truth(sides) {
                Some(truth) => outcomes.passed |= u8::from(truth) << number,
                None => {
                    (outcomes.open, outcomes.open_along) =
                        (outcomes.open | 1 << number, outcomes.open_along | *dimensions)
                }
            }
        }
        outcomes
    }
}

/// How the tests fall in a box, with a bit for each.
#[derive(Default)]
struct Outcomes {
    passed: u8,
    /// Those that may differ from cell to cell, and along which dimensions.
    open: u8,
    open_along: DimensionSet,
}

/// Goes through each choice of one set of members along each dimension.
struct Combinations {
    members: Vec<Vec<Members>>,
    next: Option<Vec<usize>>,
    weight: u64,
}

impl Combinations {
    /// Starts on a region. Along `singly`, no two indices are taken together.
    fn start(&mut self, classes: &[Classes], region: &Region, singly: DimensionSet) {
        for (at, members) in self.members.iter_mut().enumerate() {
            if singly.contains(at) { &Classes::Each } else { &classes[at] }.members(&region.sides[at], members);
        }
        (self.next, self.weight) = (Some(vec![0; classes.len()]), region.weight);
    }

    /// Visits the members of the next choice along each dimension, unless there is none.
    #[inline]
    fn step(&mut self, mut visit: impl FnMut(usize, Members)) -> bool {
        let Some(choice) = &mut self.next else { return false };
        choice.iter().enumerate().for_each(|(at, &number)| visit(at, self.members[at][number]));
        match (0..choice.len()).rfind(|&at| choice[at] + 1 < self.members[at].len()) {
            Some(moved) => {
                choice[moved] += 1;
                choice[moved + 1..].fill(0);
            }
            None => self.next = None,
        }
        true
    }

    /// The classes of each choice that is left.
    fn classes(&mut self) -> impl Iterator<Item = Vec<u64>> {
        std::iter::from_fn(|| {
            let mut classes = Vec::new();
            self.step(|_, members| classes.push(members.class)).then_some(classes)
        })
    }
}

/// Divides boxes, depth first, until the tests are settled in each.
struct Walk {
    distinctions: Arc<Distinctions>,
    waiting: Vec<Region>,
    open: Combinations,
    /// Where counts do not matter: the outcomes and classes that some cell has been given for.
    witnesses: HashSet<(u8, Vec<u64>)>,
    boxes: u64,
    settled_cells: u64,
    pace: Pace,
}

impl Walk {
    /// Opens the region, divides it, or drops it.
    fn examine(&mut self, region: Region) {
        let outcomes = self.distinctions.outcomes(&region.sides);
        self.boxes += 1;
        if self.distinctions.seeks_witnesses && !self.may_hold_news(&region, &outcomes) {
            return;
        }
        let (classes, singly) = (&self.distinctions.classes, outcomes.open_along);
        let extent = |at: &usize| region.sides[*at].end - region.sides[*at].start;
        let unsettled_cells = singly.iter().map(|at| extent(&at)).fold(1, u64::saturating_mul);
        let dividing_pays = self.boxes < TRIAL_BOXES || self.settled_cells / FEW_CELLS > self.boxes;
        let to_divide = if unsettled_cells > FEW_CELLS && dividing_pays {
            singly.iter().max_by_key(extent)
        } else {
            let is_listed = |at: &usize| singly.contains(*at) || matches!(classes[*at], Classes::Each);
            (0..classes.len()).filter(is_listed).find(|at| extent(at) > LONGEST_LISTED)
        };
        match to_divide {
            Some(at) => self.waiting.extend(region.halves(at).into_iter().rev()),
            None => {
                if outcomes.open == 0 {
                    self.settled_cells = self.settled_cells.saturating_add(region.rows());
                }
                self.open.start(classes, &region, singly);
            }
        }
    }

    /// Whether a cell of the region may be of a kind that has no witness yet. If so and it is settled, it becomes that.
    fn may_hold_news(&mut self, region: &Region, outcomes: &Outcomes) -> bool {
        let classes = &self.distinctions.classes;
        if self.distinctions.combinations(&region.sides) > MOST_WITNESSED {
            return true;
        }
        self.open.start(classes, region, DimensionSet::NONE);
        let mut has_news = false;
        for classes in self.open.classes() {
            has_news |= match outcomes.open {
                0 => self.witnesses.insert((outcomes.passed, classes)),
                open => {
                    let mut possible = (0..=open).filter(|bits| bits & !open == 0).map(|bits| outcomes.passed | bits);
                    possible.any(|passed| !self.witnesses.contains(&(passed, classes.clone())))
                }
            };
        }
        has_news
    }
}

impl Cells for Walk {
    fn next_cell(&mut self, ranks: &mut [u64]) -> Option<u64> {
        loop {
            let mut weight = self.open.weight;
            let place = |at: usize, members: Members| {
                (ranks[at], weight) = (members.first, weight.saturating_mul(members.count))
            };
            if self.open.step(place) {
                return Some(weight);
            }
            self.pace.step();
            let region = self.waiting.pop()?;
            self.examine(region);
        }
    }
}

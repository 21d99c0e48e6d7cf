//! What an aggregate keeps of a group's rows. The executor runs each kind over groups, window frames and tiles.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::ArrowNativeType;
use querna_kernels::reduce::Groups;

use super::{Quantile, SortKey};
use crate::types::storage;
use crate::{Batch, Column, Expr, Result};

/// What a call keeps of a group's rows. Rows that it skips never reach it, nor do repeats under `DISTINCT`.
#[derive(Clone)]
pub enum State {
    /// A small state, which merges with that of other rows. It takes weighted rows, in any order.
    Mergeable(Mergeable),
    /// One row, whose `value` is the result.
    OneRow {
        /// The result.
        value: Expr,
        /// The order of the rows. Ties are in the order of the input.
        order: Vec<SortKey>,
        /// Which row of that order.
        pick: Pick,
    },
    /// All rows.
    AllRows {
        /// What is kept of each.
        value: Expr,
        /// The order in which `function` gets them. Ties are in the order of the input.
        order: Vec<SortKey>,
        /// Makes the result.
        function: Arc<dyn Holistic>,
    },
}

/// Which row of a group gives the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pick {
    /// The first.
    First,
    /// The last.
    Last,
    /// Whichever is cheapest.
    Any,
}

/// A state for each group, which it knows only by number.
///
/// Runs of `groups` may overlap or leave rows out, as window frames do. Nothing is ever taken out of a state, so a
/// moving sum cannot drift, and forgets an infinity once that has left the frame.
pub trait Accumulator: Send {
    /// Adds rows of arguments, which may have weights. `group_count` is above every group's number.
    fn update(&mut self, groups: &Groups, group_count: usize, args: &Batch) -> Result<()>;

    /// Adds states that [`Self::take`] gave.
    fn merge(&mut self, groups: &Groups, group_count: usize, states: &Batch) -> Result<()> {
        self.update(groups, group_count, states)
    }

    /// Lets each state of a [`PrefixScan`] take in those that the scan has passed.
    fn scan(&mut self, scans: &[PrefixScan], group_count: usize);

    /// Each group's state, leaving no groups.
    fn take(&mut self, group_count: usize) -> Result<Column>;

    /// The bytes that it holds.
    fn memory_size(&self) -> usize;
}

/// Consecutive groups whose states become running totals, as the frames of a window need them.
pub struct PrefixScan {
    /// The groups.
    pub groups: Range<usize>,
    /// Whether it starts at the last.
    pub is_backward: bool,
}

impl PrefixScan {
    /// Runs scans with a function that merges a state and a later one.
    #[inline]
    pub fn run_all<T: Clone>(scans: &[Self], states: &mut [T], merge: impl Fn(T, T) -> T) {
        fn run<'a, T: Clone + 'a>(mut states: impl Iterator<Item = &'a mut T>, add: impl Fn(T, T) -> T) {
            let Some(first) = states.next() else { return };
            states.fold(first.clone(), |passed, state| {
                *state = add(passed, state.clone());
                state.clone()
            });
        }
        for Self { groups, is_backward } in scans {
            match is_backward {
                true => run(states[groups.clone()].iter_mut().rev(), |passed, state| merge(state, passed)),
                false => run(states[groups.clone()].iter_mut(), &merge),
            }
        }
    }
}

type Start = dyn Fn() -> Box<dyn Accumulator> + Send + Sync;
type Finish = dyn Fn(&Column, &[i64]) -> Result<ArrayRef> + Send + Sync;

/// How a call starts its [`Accumulator`], and what it makes of the states.
#[derive(Clone)]
pub struct Mergeable {
    /// Calls whose accumulators have the same name and arguments share one, as `sum(x)` and `avg(x)` do.
    pub name: &'static str,
    /// What the accumulator reads.
    pub args: Vec<Expr>,
    /// Makes an accumulator with no groups.
    pub start: Arc<Start>,
    /// Makes the results from the states and, if it `needs_counts`, from each group's number of rows.
    pub finish: Arc<Finish>,
    /// Whether `finish` reads the counts.
    pub needs_counts: bool,
    /// Whether `finish` is right for a group of no rows. Otherwise the executor makes that result NULL.
    pub handles_no_rows: bool,
}

impl Mergeable {
    /// A state whose results need no counts, and are NULL for no rows.
    pub fn new<A: Accumulator + 'static>(
        name: &'static str,
        args: Vec<Expr>,
        start: impl Fn() -> A + Send + Sync + 'static,
        finish: impl Fn(&Column) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Self {
        Self {
            name,
            args,
            start: Arc::new(move || Box::new(start())),
            finish: Arc::new(move |states, _| finish(states)),
            needs_counts: false,
            handles_no_rows: false,
        }
    }
}

/// An aggregate that needs all of a group's rows at once.
pub trait Holistic: Send + Sync {
    /// The result of each group.
    fn finish(&self, groups: &GroupedRows) -> Result<ArrayRef>;

    /// Whether [`Self::finish`] reads [`GroupedRows::weights`]. Otherwise it gets each row by itself.
    fn takes_weights(&self) -> bool {
        false
    }

    /// The statistic that it is, if the executor has a faster way to that over frames, or over a group on disk.
    fn shortcut(&self) -> Option<Shortcut> {
        None
    }
}

/// Statistics that can be found without going through all the rows of each frame.
#[derive(Clone)]
pub enum Shortcut {
    /// The values at a rank decide.
    Quantile(Quantile),
    /// The commonest value, and of several the one that comes first.
    Mode,
}

/// The rows of some groups.
pub struct GroupedRows<'a> {
    /// The value of each row.
    pub values: &'a ArrayRef,
    /// How many equal rows each one stands for, unless that is always one.
    pub weights: Option<&'a [u64]>,
    /// The rows of each group, in the order that the state asked for. A group may have none.
    pub groups: Vec<&'a [u32]>,
}

impl GroupedRows<'_> {
    /// How many rows this one stands for.
    #[inline]
    pub fn weight(&self, row: u32) -> u64 {
        self.weights.map_or(1, |weights| weights[row as usize])
    }
}

/// One value for each row of a fixed-width column.
pub(super) fn values<T: ArrowNativeType>(column: &Column) -> Result<ScalarBuffer<T>> {
    Ok(match column {
        Column::Constant { value, rows } => vec![storage::<T>(value.array())[0]; *rows].into(),
        _ => storage(&column.to_array()?),
    })
}

/// The states of `group_count` groups, leaving none.
pub(super) fn take_states<T: Clone>(states: &mut Vec<T>, group_count: usize, empty: T) -> Vec<T> {
    states.resize(group_count, empty);
    std::mem::take(states)
}

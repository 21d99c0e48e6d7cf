//! Divides the indices of an axis into classes, within which a query's terms of that axis are all equal.

use std::collections::HashMap;
use std::ops::Range;

use arrow::array::UInt32Array;
use arrow::compute::{partition, take_arrays};
use arrow::row::{RowConverter, SortField};
use querna_expr::Expr;

use super::axes::Axes;

/// With more classes than this, and than half the indices so far, each index is taken as a class of its own.
const MANY_CLASSES: usize = 1 << 15;

pub(super) enum Classes {
    /// All indices are alike.
    One,
    /// No two are.
    Each,
    Some(Runs),
}

/// The indices of a class within one side of a box.
#[derive(Clone, Copy)]
pub(super) struct Members {
    pub class: u64,
    /// The rank of the first.
    pub first: u64,
    pub count: u64,
}

/// The ranks of an axis, as runs of one class.
pub(super) struct Runs {
    /// Where each starts, and then where the last ends.
    starts: Vec<u32>,
    classes: Vec<u32>,
    /// For each class its runs, each with how many ranks of that class come before it.
    by_class: Vec<Vec<(u32, u32)>>,
}

impl Classes {
    pub fn of(axes: &Axes, at: usize, terms: &[Expr]) -> Self {
        if terms.is_empty() {
            return Self::One;
        }
        if terms.iter().any(|term| term.as_column().is_some()) {
            return Self::Each;
        }
        match Runs::of(axes, at, terms) {
            Some(runs) if runs.by_class.len() == 1 => Self::One,
            Some(runs) => Self::Some(runs),
            None => Self::Each,
        }
    }

    /// No more [`Self::members`] than this lie in a side.
    pub fn most_in(&self, side: &Range<u64>) -> u64 {
        match self {
            Self::One => 1,
            Self::Each => side.end - side.start,
            Self::Some(runs) => runs.within(side).len().min(runs.by_class.len()) as u64,
        }
    }

    /// Covers a side with sets of ranks that each have one class.
    pub fn members(&self, side: &Range<u64>, members: &mut Vec<Members>) {
        members.clear();
        match self {
            Self::One => members.push(Members { class: 0, first: side.start, count: side.end - side.start }),
            Self::Each => members.extend(side.clone().map(|rank| Members { class: rank, first: rank, count: 1 })),
            Self::Some(runs) if runs.within(side).len() <= runs.by_class.len() => {
                members.extend(runs.within(side).map(|run| runs.part_of_run(run, side)));
            }
            Self::Some(runs) => members.extend((0..runs.by_class.len()).filter_map(|class| runs.of_class(class, side))),
        }
    }
}

impl Runs {
    fn of(axes: &Axes, at: usize, terms: &[Expr]) -> Option<Self> {
        let fields = terms.iter().map(|term| SortField::new(term.data_type.physical()));
        let converter = RowConverter::new(fields.collect()).ok()?;
        let (mut numbers, mut seen) = (HashMap::<Box<[u8]>, u32>::new(), 0);
        let (mut starts, mut classes) = (Vec::new(), Vec::new());
        axes.tabulate(at, terms, |values| {
            let runs = partition(&values).ok()?.ranges();
            let heads = UInt32Array::from_iter_values(runs.iter().map(|run| run.start as u32));
            let keys = converter.convert_columns(&take_arrays(&values, &heads, None).ok()?).ok()?;
            for (key, &head) in keys.iter().zip(heads.values()) {
                let next = numbers.len() as u32;
                let known = numbers.get(key.data()).copied();
                let class = known.unwrap_or_else(|| *numbers.entry(key.data().into()).or_insert(next));
                if classes.last() != Some(&class) {
                    starts.push(seen + head);
                    classes.push(class);
                }
            }
            seen += values[0].len() as u32;
            (numbers.len() <= MANY_CLASSES.max(seen as usize / 2)).then_some(())
        })?;
        starts.push(seen);
        let (mut by_class, mut sizes) = (vec![Vec::new(); numbers.len()], vec![0; numbers.len()]);
        for (run, &class) in classes.iter().enumerate() {
            by_class[class as usize].push((run as u32, sizes[class as usize]));
            sizes[class as usize] += starts[run + 1] - starts[run];
        }
        Some(Self { starts, classes, by_class })
    }

    /// The runs that have ranks in a side.
    fn within(&self, side: &Range<u64>) -> Range<usize> {
        let run_of = |rank: u64| self.starts.partition_point(|&start| u64::from(start) <= rank) - 1;
        run_of(side.start)..run_of(side.end - 1) + 1
    }

    fn part_of_run(&self, run: usize, side: &Range<u64>) -> Members {
        let (first, end) = (side.start.max(self.starts[run].into()), side.end.min(self.starts[run + 1].into()));
        Members { class: self.classes[run].into(), first, count: end - first }
    }

    fn of_class(&self, class: usize, side: &Range<u64>) -> Option<Members> {
        let runs = &self.by_class[class];
        let start_of = |run: u32| u64::from(self.starts[run as usize]);
        let from = runs.partition_point(|&(run, _)| start_of(run + 1) <= side.start);
        let to = runs.partition_point(|&(run, _)| start_of(run) < side.end);
        let (&(first_run, before_first), &(last_run, before_last)) =
            runs[from..to].first().zip(runs[from..to].last())?;
        let first = side.start.max(start_of(first_run));
        let before_side = u64::from(before_first) + (first - start_of(first_run));
        let to_end_of_side = u64::from(before_last) + (side.end.min(start_of(last_run + 1)) - start_of(last_run));
        Some(Members { class: class as u64, first, count: to_end_of_side - before_side })
    }
}

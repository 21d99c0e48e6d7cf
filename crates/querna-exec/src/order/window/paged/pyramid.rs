//! Aggregates over frames of any size, for those whose states merge.
//!
//! A frame is the end of one page, some whole pages, and the start of another. The whole pages' states are kept in
//! memory, and the two ends are read when they are needed.

use std::ops::Range;
use std::sync::Arc;

use querna_expr::{Batch, Column};
use querna_source::Result;

use super::Pages;
use crate::aggregate::Calls;
use crate::keys::Groups;

/// The calls' inputs at some places.
pub(super) type Inputs = Box<dyn Fn(Range<usize>) -> Result<Batch> + Send + Sync>;

/// One aggregate over the rows of some pages.
pub(super) struct Merged {
    pages: Arc<Pages>,
    calls: Calls,
    inputs: Inputs,
    of_pages: Pyramid,
}

impl Merged {
    pub(super) fn new(pages: Arc<Pages>, calls: Calls, inputs: Inputs) -> Result<Self> {
        let totals = pages.context.map(0..pages.count(), |page| {
            let (rows, mut states) = (inputs(pages.places(page))?, calls.start()?);
            states.update(&calls, &Groups::Runs(vec![(0, 0..rows.rows)]), 1, &rows)?;
            states.take(1)
        })?;
        // States of one accumulator may differ in type, so they are merged and not concatenated.
        let mut states = calls.start()?;
        for (total, page) in totals.iter().zip(0..) {
            states.merge(&Groups::Each(vec![page]), totals.len(), total)?;
        }
        Ok(Self { of_pages: Pyramid::new(&calls, states.take(totals.len())?)?, pages, calls, inputs })
    }

    /// The aggregate of each frame.
    pub(super) fn of(&self, frames: &[Range<usize>]) -> Result<Column> {
        let (calls, page_rows) = (&self.calls, self.pages.page_rows);
        let (mut heads, mut middles, mut tails) = (Vec::new(), Vec::new(), Vec::new());
        for (frame, row) in frames.iter().zip(0..) {
            let pages = frame.start.div_ceil(page_rows)..frame.end / page_rows;
            let head = frame.start..frame.end.min(pages.start * page_rows);
            let tail = head.end.max(pages.end * page_rows)..frame.end;
            for (list, range) in [(&mut heads, head), (&mut middles, pages), (&mut tails, tail)] {
                list.extend((!range.is_empty()).then_some((row, range)));
            }
        }
        let mut states = calls.start()?;
        let mut merge = |pyramid: &Pyramid, first: usize, parts: &[(u32, Range<usize>)]| {
            let ranges = parts.iter().map(|(_, range)| range.start - first..range.end - first);
            let rows = Groups::Each(parts.iter().map(|(row, _)| *row).collect());
            states.merge(&rows, frames.len(), &pyramid.states(calls, ranges)?)
        };
        // In the order of the rows, since an aggregate may prefer the first of equals.
        self.within_pages(heads, &mut merge)?;
        if !middles.is_empty() {
            merge(&self.of_pages, 0, &middles)?;
        }
        self.within_pages(tails, &mut merge)?;
        Ok(calls.finish(states, frames.len())?.remove(0))
    }

    /// For each page that `parts` lie in, visits a pyramid of its rows, the first row's place, and those parts.
    fn within_pages(
        &self,
        mut parts: Vec<(u32, Range<usize>)>,
        visit: &mut impl FnMut(&Pyramid, usize, &[(u32, Range<usize>)]) -> Result<()>,
    ) -> Result<()> {
        let page = |(_, range): &(u32, Range<usize>)| range.start / self.pages.page_rows;
        parts.sort_by_key(|(_, range)| range.start);
        for parts in parts.chunk_by(|a, b| page(a) == page(b)) {
            self.pages.context.check_cancelled()?;
            let first = parts[0].1.start;
            let rows = (self.inputs)(first..parts.iter().map(|(_, range)| range.end).fold(first, usize::max))?;
            let mut states = self.calls.start()?;
            states.update(&self.calls, &Groups::Each((0..rows.rows as u32).collect()), rows.rows, &rows)?;
            visit(&Pyramid::new(&self.calls, states.take(rows.rows)?)?, first, parts)?;
        }
        Ok(())
    }
}

/// A segment tree in columns: each level has a state for every two of the level below.
struct Pyramid(Vec<Batch>);

impl Pyramid {
    fn new(calls: &Calls, leaves: Batch) -> Result<Self> {
        let mut levels = vec![leaves];
        while let Some(below) = levels.last().filter(|level| level.rows > 1) {
            let (parents, mut states) = (below.rows / 2, calls.start()?);
            let groups = Groups::Each((0..2 * parents as u32).map(|node| node / 2).collect());
            states.merge(&groups, parents, &below.slice(0, 2 * parents))?;
            levels.push(states.take(parents)?);
        }
        Ok(Self(levels))
    }

    /// The state of each range of leaves. Equal neighbours are merged once.
    fn states(&self, calls: &Calls, ranges: impl Iterator<Item = Range<usize>>) -> Result<Batch> {
        let (mut distinct, mut numbers) = (Vec::<Range<usize>>::new(), Vec::new());
        for range in ranges {
            if distinct.last() != Some(&range) {
                distinct.push(range);
            }
            numbers.push(distinct.len() as u32 - 1);
        }
        // Going up, a range sheds the node at either end whose parent would reach beyond it.
        let (mut lefts, mut rights) = (Vec::new(), Vec::new());
        for level in &self.0 {
            let (mut left, mut right) = <((Vec<u32>, Vec<u32>), (Vec<u32>, Vec<u32>))>::default();
            for (range, group) in distinct.iter_mut().zip(0..).filter(|(range, _)| range.start < range.end) {
                if range.start % 2 == 1 {
                    left.extend([(group, range.start as u32)]);
                }
                if range.end % 2 == 1 {
                    right.extend([(group, range.end as u32 - 1)]);
                }
                *range = range.start.div_ceil(2)..range.end / 2;
            }
            lefts.push((level, left));
            rights.push((level, right));
        }
        let mut states = calls.start()?;
        for (level, (groups, nodes)) in lefts.into_iter().chain(rights.into_iter().rev()) {
            if !groups.is_empty() {
                states.merge(&Groups::Each(groups), distinct.len(), &level.take(&nodes)?)?;
            }
        }
        Ok(states.take(distinct.len())?.take(&numbers)?)
    }
}

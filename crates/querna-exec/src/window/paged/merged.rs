//! Aggregates over frames of any size, for those whose states merge.
//!
//! A frame is the end of one page, some whole pages, and the start of another. The whole pages' states are kept in
//! memory, and the two ends are read when they are needed.

use std::ops::Range;
use std::sync::Arc;

use querna_expr::{Batch, Column};
use querna_kernels::reduce::Groups;
use querna_source::{Result, Serial};

use super::Pages;
use crate::aggregate::{Calls, Part, SegmentTree, States};

/// The calls' inputs at some places.
pub(super) type Inputs = Box<dyn Fn(Range<usize>) -> Result<Batch> + Send + Sync>;

/// One aggregate over the rows of some pages.
pub(super) struct Merged {
    pages: Arc<Pages>,
    calls: Calls,
    inputs: Inputs,
    of_pages: SegmentTree,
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
        Ok(Self { of_pages: SegmentTree::of_states(&calls, states.take(totals.len())?)?, pages, calls, inputs })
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
        // In the order of the rows, since an aggregate may prefer the first of equals.
        self.add_within_pages(&mut states, frames.len(), heads)?;
        self.of_pages.add(calls, &mut states, frames.len(), middles)?;
        self.add_within_pages(&mut states, frames.len(), tails)?;
        Ok(calls.finish(states, frames.len())?.remove(0))
    }

    /// Adds `parts` that each lie within one page, reading each page once.
    fn add_within_pages(&self, states: &mut States, frame_count: usize, mut parts: Vec<Part>) -> Result<()> {
        let page = |(_, places): &Part| places.start / self.pages.page_rows;
        parts.sort_by_key(|(_, places)| places.start);
        for parts in parts.chunk_by(|a, b| page(a) == page(b)) {
            self.pages.context.check_cancelled()?;
            let first = parts[0].1.start;
            let end = parts.iter().map(|(_, places)| places.end).fold(first, usize::max);
            let tree = SegmentTree::of_rows(&Serial, &self.calls, (self.inputs)(first..end)?)?;
            let rows = parts.iter().map(|(frame, places)| (*frame, places.start - first..places.end - first));
            tree.add(&self.calls, states, frame_count, rows.collect())?;
        }
        Ok(())
    }
}

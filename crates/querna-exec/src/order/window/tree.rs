//! A segment tree: the combination of any range of rows, in a logarithm of its length.

use std::ops::Range;

use querna_source::{Result, Workers};

use crate::order::TASK_ROWS;

/// Wider nodes make the tree smaller and its queries longer. Measured on frames of 100 and 10,000 rows: 4 is at most 9%
/// faster with a tree over twice as large, and 16 is up to 14% slower.
const FANOUT: usize = 8;

/// An aggregate whose states for neighbouring ranges combine. The default state is that of no rows.
pub(super) trait Summary: Send + Sync + 'static {
    type State: Copy + Default + Send + Sync;

    fn of_row(&self, place: usize) -> Self::State;
    fn combine(&self, earlier: Self::State, later: Self::State) -> Self::State;
}

pub(super) struct Tree<S: Summary> {
    pub summary: S,
    /// Each state covers `FANOUT` of the level below, and those of the first level as many rows.
    levels: Vec<Vec<S::State>>,
}

impl<S: Summary> Tree<S> {
    pub fn new(workers: &dyn Workers, summary: S, rows: usize) -> Result<Self> {
        let (mut tree, mut length) = (Self { summary, levels: Vec::new() }, rows);
        while length >= FANOUT {
            let mut level = vec![S::State::default(); length / FANOUT];
            let tasks = level.chunks_mut(TASK_ROWS / FANOUT).zip((0..).step_by(TASK_ROWS));
            workers.unless_few(length, TASK_ROWS).map(tasks, |(states, first)| {
                for (state, start) in states.iter_mut().zip((first..).step_by(FANOUT)) {
                    *state = tree.fold(tree.levels.len(), start..start + FANOUT, *state);
                }
                Ok(())
            })?;
            length = level.len();
            tree.levels.push(level);
        }
        Ok(tree)
    }

    /// Combines `state` with some nodes of one height. Rows have height zero.
    #[inline]
    fn fold(&self, height: usize, nodes: Range<usize>, state: S::State) -> S::State {
        match height.checked_sub(1) {
            None => nodes.fold(state, |state, place| self.summary.combine(state, self.summary.of_row(place))),
            Some(level) => {
                self.levels[level][nodes].iter().fold(state, |state, &node| self.summary.combine(state, node))
            }
        }
    }

    fn extend(&self, height: usize, nodes: Range<usize>, state: S::State) -> S::State {
        let parents = nodes.start.div_ceil(FANOUT)..nodes.end / FANOUT;
        if parents.is_empty() {
            return self.fold(height, nodes, state);
        }
        let state = self.fold(height, nodes.start..parents.start * FANOUT, state);
        let state = self.extend(height + 1, parents.clone(), state);
        self.fold(height, parents.end * FANOUT..nodes.end, state)
    }

    /// The state of each frame. One that only adds rows to the frame before it costs no more than those rows.
    pub fn states(&self, frames: Vec<Range<usize>>) -> impl Iterator<Item = S::State> {
        let (mut covered, mut state) = (0..0, S::State::default());
        frames.into_iter().map(move |frame| {
            let grows = frame.start == covered.start && frame.end >= covered.end;
            state = if grows {
                self.extend(0, covered.end..frame.end, state)
            } else {
                self.extend(0, frame.clone(), S::State::default())
            };
            covered = frame;
            state
        })
    }
}

//! Aggregates over frames along the first dimension, for all lanes at once.
//!
//! Nothing is ever subtracted, so a sum neither drifts nor keeps an infinity. A frame is split at a pivot, which moves to
//! the frame's end whenever its start has passed it. States are kept for each stretch that ends at the pivot, and for the
//! one that starts there. So a step costs a few merges, however long its frame.
//!
//! ```text
//!            pivot
//! . . [3 4 5 | 6 7] . .      the suffix from 3, merged with the prefix up to 7
//! ```

use std::ops::Range;

use querna_expr::{Batch, Column};
use querna_source::Result;

use crate::aggregate::Calls;
use crate::grid::reduce::one_each;

/// Whether [`sweep`] can take these frames: neither end of one that is not empty ever moves back.
pub(super) fn are_in_order(frames: &[Range<u32>]) -> bool {
    frames.iter().filter(|frame| !frame.is_empty()).is_sorted_by(|a, b| a.start <= b.start && a.end <= b.end)
}

/// The results of `calls`, a layer of `lanes` for each frame. `inputs` has such a layer for each index from `first` on.
pub(super) fn sweep(
    calls: &Calls,
    inputs: &Batch,
    first: u32,
    lanes: usize,
    frames: &[Range<u32>],
) -> Result<Vec<Column>> {
    let layer = one_each(0, lanes);
    let extended = |earlier: Option<&Batch>, indices: Range<u32>| {
        let mut states = calls.start()?;
        earlier.map(|earlier| states.merge(&layer, lanes, earlier)).transpose()?;
        for index in indices {
            states.update(calls, &layer, lanes, &inputs.slice((index - first) as usize * lanes, lanes))?;
        }
        states.take(lanes)
    };
    let (mut results, cells) = (calls.start()?, frames.len() * lanes);
    // The suffixes are in the order of their lengths, and the prefix reaches up to `covered`.
    let (mut pivot, mut covered, mut suffixes, mut prefix) = (0, 0, Vec::new(), None);
    for (step, frame) in frames.iter().enumerate().filter(|(_, frame)| !frame.is_empty()) {
        querna_expr::stop::checkpoint();
        if frame.start >= pivot {
            (pivot, covered, prefix) = (frame.end, frame.end, None);
            suffixes.clear();
            for index in frame.clone().rev() {
                suffixes.push(extended(suffixes.last(), index..index + 1)?);
            }
        }
        if frame.end > covered {
            prefix = Some(extended(prefix.as_ref(), covered..frame.end)?);
            covered = frame.end;
        }
        suffixes.truncate((pivot - frame.start) as usize);
        for part in suffixes.last().into_iter().chain(&prefix) {
            results.merge(&one_each(step * lanes, lanes), cells, part)?;
        }
    }
    calls.finish(results, cells)
}

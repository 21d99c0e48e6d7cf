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
use querna_kernels::reduce::Groups;
use querna_source::{Result, Serial};

use crate::aggregate::Calls;
use crate::concat::concat_batches;
use crate::grid::reduce::one_each;

/// Frames of up to this many indices are faster each from its own cells than as sorted rows.
const LONGEST_REPEATED: usize = 48;

/// The states of so many cells are finished while they are still in the cache.
const CACHED_CELLS: usize = 1 << 12;

/// The results of `calls`, a layer of `lanes` for each frame. `inputs` has such a layer for each index from `first` on.
pub(super) type Sweep = fn(&Calls, inputs: &Batch, first: u32, lanes: usize, &[Range<u32>]) -> Result<Vec<Column>>;

/// The way to compute `calls` over these frames, if there is one.
pub(super) fn choose(calls: &Calls, frames: &[Range<u32>]) -> Option<Sweep> {
    let never_move_back =
        frames.iter().filter(|frame| !frame.is_empty()).is_sorted_by(|a, b| a.start <= b.start && a.end <= b.end);
    if calls.can_merge() && never_move_back {
        return Some(around_pivots);
    }
    frames.iter().all(|frame| frame.len() <= LONGEST_REPEATED).then_some(frame_by_frame)
}

/// For states that do not merge, such as a median's.
fn frame_by_frame(
    calls: &Calls,
    inputs: &Batch,
    first: u32,
    lanes: usize,
    frames: &[Range<u32>],
) -> Result<Vec<Column>> {
    let of_frame = |frame: &Range<u32>| {
        querna_expr::stop::checkpoint();
        let mut states = calls.start()?;
        if !frame.is_empty() {
            let layers = Groups::Strips((0..frame.len()).map(|at| (0, at * lanes..(at + 1) * lanes)).collect());
            let cells = inputs.slice((frame.start - first) as usize * lanes, frame.len() * lanes);
            states.update(calls, &layers, lanes, &cells)?;
        }
        Ok(Batch::new(calls.finish(states, lanes)?, lanes))
    };
    Ok(concat_batches(&Serial, &frames.iter().map(of_frame).collect::<Result<Vec<_>>>()?)?.columns)
}

fn around_pivots(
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
    let mut results = Vec::new();
    // The suffixes are in the order of their lengths, and the prefix reaches up to `covered`.
    let (mut pivot, mut covered, mut suffixes, mut prefix) = (0, 0, Vec::new(), None);
    for frames in frames.chunks(CACHED_CELLS.div_ceil(lanes)) {
        let (mut states, cells) = (calls.start()?, frames.len() * lanes);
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
                states.merge(&one_each(step * lanes, lanes), cells, part)?;
            }
        }
        results.push(Batch::new(calls.finish(states, cells)?, cells));
    }
    Ok(concat_batches(&Serial, &results)?.columns)
}

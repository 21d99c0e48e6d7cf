//! Tells whether files repeat an array, reading no further than the first difference.

use std::ops::Range;

use crate::error::Result;
use crate::model::{slab_shape, unravel};
use crate::variable::{Reader, Variable};

/// How many cells are compared at a time, unless a chunk has more.
const CELLS_AT_ONCE: u64 = 1 << 18;

/// Whether `others` all have the values of `first` within the `windows` of their grid. What cannot be read counts as
/// equal, and fails the scan that needs it.
pub(super) fn are_equal(
    first: Variable,
    others: impl Iterator<Item = Variable>,
    windows: &[Range<u64>],
) -> Result<bool> {
    let others: Vec<Variable> = others.collect();
    if others.iter().chain([&first]).any(|variable| variable.check_readable().is_err()) {
        return Ok(true);
    }
    let is_spanned = |at: usize| others.iter().chain([&first]).any(|variable| variable.dimensions.contains(&at));
    let side = |(at, window): (usize, &Range<u64>)| if is_spanned(at) { window.end - window.start } else { 1 };
    let shape: Vec<u64> = windows.iter().enumerate().map(side).collect();
    let chunk_cells = first.array.axes.iter().map(|axis| axis.chunk_len).fold(1, u64::saturating_mul);
    let slab = slab_shape(&shape, chunk_cells.max(CELLS_AT_ONCE));
    let counts: Vec<u64> = shape.iter().zip(&slab).map(|(len, side)| len.div_ceil(*side)).collect();

    let (first, others) = (Reader::placed(first), others.into_iter().map(Reader::placed).collect::<Vec<_>>());
    for number in 0..counts.iter().copied().fold(1, u64::saturating_mul) {
        querna_expr::stop::checkpoint();
        let side = |(at, index): (usize, u64)| {
            let start = index * slab[at];
            windows[at].start + start..windows[at].start + (start + slab[at]).min(shape[at])
        };
        let sides: Vec<Range<u64>> = unravel(number, &counts).into_iter().enumerate().map(side).collect();
        let expected = first.read(&sides)?;
        for other in &others {
            if other.read(&sides)? != expected.clone() {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

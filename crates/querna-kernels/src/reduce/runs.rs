//! Finds the runs of equal neighbouring keys.

use std::ops::Range;

use arrow::array::{Array, BooleanBufferBuilder};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::cmp::distinct;
use arrow::datatypes::{ArrowNativeType, DataType};

use crate::Error;
use crate::bits::{flatten, patterns};
use crate::simd::{dispatch, mask_of};

/// A bit for each row, set where a run starts.
pub(super) fn starts(keys: &dyn Array) -> Result<BooleanBuffer, Error> {
    let mut keys = flatten(keys)?;
    if keys.data_type().is_nested() {
        return Err(Error::UnsupportedType { kernel: "a reduction by key", data_type: keys.data_type().clone() });
    }
    if keys.data_type() == &DataType::Float16 {
        keys = arrow::compute::cast(&keys, &DataType::Float32)?;
    }
    let Some(pairs) = keys.len().checked_sub(1) else { return Ok(BooleanBuffer::new_unset(0)) };
    let changes = key_changes::<u32>(&keys)
        .or_else(|| key_changes::<u64>(&keys))
        .or_else(|| key_changes::<u16>(&keys))
        .or_else(|| key_changes::<u8>(&keys));
    let changes = match changes {
        Some(changes) => changes,
        None => distinct(&keys.slice(0, pairs), &keys.slice(1, pairs))?.into_parts().0,
    };
    let mut starts = BooleanBufferBuilder::new(keys.len());
    starts.append(true);
    starts.append_buffer(&changes);
    Ok(starts.finish())
}

/// How many runs of equal neighbours there are.
///
/// ```
/// assert_eq!(querna_kernels::reduce::count_runs(&[7, 7, 2, 7]), 3);
/// ```
pub fn count_runs<T: Copy + PartialEq>(values: &[T]) -> usize {
    // Counts of 32 bits fill a vector with twice as many lanes.
    const MOST_PAIRS: usize = u32::MAX as usize;
    let Some(next) = values.get(1..) else { return 0 };
    dispatch!(up_to_avx2: {
        let mut runs = 1;
        for (values, next) in values.chunks(MOST_PAIRS).zip(next.chunks(MOST_PAIRS)) {
            let mut changes = 0;
            for (value, next) in values.iter().zip(next) {
                changes += u32::from(value != next);
            }
            runs += changes as usize;
        }
        runs
    })
}

/// Whether each value differs from the next. There must be a value.
pub(super) fn changes<T: Copy + PartialEq>(values: &[T]) -> BooleanBuffer {
    let pairs = values.len() - 1;
    let ((left, left_rest), (right, right_rest)) = (values[..pairs].as_chunks::<64>(), values[1..].as_chunks::<64>());
    let last = left_rest.iter().zip(right_rest).rfold(0, |word, (left, right)| word << 1 | u64::from(left != right));
    let mut words = vec![last.to_le(); left.len() + 1];
    let whole_words = &mut words[..];
    dispatch!(for ((word, left), right) in whole_words.iter_mut().zip(left).zip(right) {
        *word = mask_of(|lane| left[lane] != right[lane]).to_le();
    });
    BooleanBuffer::new(words.into(), 0, pairs)
}

/// [`changes`] for keys that may be NULL, if they are as wide as `T`.
fn key_changes<T: ArrowNativeType>(keys: &dyn Array) -> Option<BooleanBuffer> {
    let (differs, pairs) = (changes(&patterns::<T>(keys)?), keys.len() - 1);
    Some(match keys.nulls() {
        None => differs,
        Some(nulls) => {
            let (left, right) = (nulls.inner().slice(0, pairs), nulls.inner().slice(1, pairs));
            &(&differs & &left) | &(&left ^ &right)
        }
    })
}

/// The rows of each run, and then empty ranges.
pub(super) fn ranges(starts: &BooleanBuffer) -> impl Iterator<Item = Range<usize>> {
    let mut later_starts = starts.set_indices();
    let mut start = later_starts.next().unwrap_or(0);
    std::iter::repeat_with(move || {
        let end = later_starts.next().unwrap_or(starts.len());
        std::mem::replace(&mut start, end)..end
    })
}

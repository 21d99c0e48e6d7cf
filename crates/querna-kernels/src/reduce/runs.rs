//! Finds the runs of equal neighbouring keys.

use std::ops::Range;

use arrow::array::{Array, BooleanBufferBuilder};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::cmp::distinct;
use arrow::datatypes::{ArrowNativeType, DataType};

use crate::Error;
use crate::bits::{flatten, patterns};
use crate::simd::dispatch;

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
    let changes = changes::<u32>(&keys)
        .or_else(|| changes::<u64>(&keys))
        .or_else(|| changes::<u16>(&keys))
        .or_else(|| changes::<u8>(&keys));
    let changes = match changes {
        Some(changes) => changes,
        None => distinct(&keys.slice(0, pairs), &keys.slice(1, pairs))?.into_parts().0,
    };
    let mut starts = BooleanBufferBuilder::new(keys.len());
    starts.append(true);
    starts.append_buffer(&changes);
    Ok(starts.finish())
}

/// Whether each key differs from the next, if the keys are as wide as `T`. There must be a key.
fn changes<T: ArrowNativeType>(keys: &dyn Array) -> Option<BooleanBuffer> {
    #[inline(always)]
    fn differences<T: PartialEq>(left: &[T], right: &[T]) -> u64 {
        let mut word = 0;
        for (index, (left, right)) in left.iter().zip(right).enumerate() {
            word |= u64::from(left != right) << index;
        }
        word.to_le()
    }

    let (patterns, pairs) = (patterns::<T>(keys)?, keys.len() - 1);
    let ((left, left_rest), (right, right_rest)) =
        (patterns[..pairs].as_chunks::<64>(), patterns[1..].as_chunks::<64>());
    let mut words = vec![differences(left_rest, right_rest); left.len() + 1];
    dispatch!(for ((word, left), right) in words.iter_mut().zip(left).zip(right) {
        *word = differences(left, right);
    });
    let differs = BooleanBuffer::new(words.into(), 0, pairs);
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

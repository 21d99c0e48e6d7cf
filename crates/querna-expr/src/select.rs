//! Chooses between two arrays by a mask. An array of one row is a constant.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, GenericByteViewArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::interleave;
use arrow::datatypes::{ArrowNativeType, ByteViewType, DataType};

use crate::Result;
use crate::args::row_mask;
use crate::lanes::{self, expand_bits};
use crate::types::{from_storage, values};

/// `set` where the mask is set, and `unset` elsewhere.
pub(crate) fn select(mask: &BooleanBuffer, set: &dyn Array, unset: &dyn Array) -> Result<ArrayRef> {
    fn fixed<T: ArrowNativeType>(mask: &BooleanBuffer, set: &dyn Array, unset: &dyn Array) -> Result<ArrayRef> {
        from_storage(set.data_type(), lanes::select::<T>(mask, values(set), values(unset)), nulls(mask, set, unset))
    }
    match (set.data_type(), set.data_type().primitive_width()) {
        (DataType::Boolean, _) => {
            let chosen = bits(mask, set.as_boolean().values(), unset.as_boolean().values());
            Ok(Arc::new(BooleanArray::new(chosen, nulls(mask, set, unset))))
        }
        (DataType::Utf8View, _) => Ok(views(mask, set.as_string_view(), unset.as_string_view())),
        (DataType::BinaryView, _) => Ok(views(mask, set.as_binary_view(), unset.as_binary_view())),
        (DataType::Decimal128(..), _) => fixed::<i128>(mask, set, unset),
        (_, Some(1)) => fixed::<u8>(mask, set, unset),
        (_, Some(2)) => fixed::<u16>(mask, set, unset),
        (_, Some(4)) => fixed::<u32>(mask, set, unset),
        (_, Some(8)) => fixed::<u64>(mask, set, unset),
        _ => {
            let place = |(row, is_set)| if is_set { (0, row & row_mask(set)) } else { (1, row & row_mask(unset)) };
            Ok(interleave(&[set, unset], &mask.iter().enumerate().map(place).collect::<Vec<_>>())?)
        }
    }
}

fn bits(mask: &BooleanBuffer, set: &BooleanBuffer, unset: &BooleanBuffer) -> BooleanBuffer {
    &(mask & &expand_bits(set, mask.len())) | &(&!mask & &expand_bits(unset, mask.len()))
}

/// The rows of an array or a constant that are not NULL.
pub(crate) fn valid_rows(array: &dyn Array, rows: usize) -> BooleanBuffer {
    array.logical_nulls().map_or_else(|| BooleanBuffer::new_set(rows), |nulls| expand_bits(nulls.inner(), rows))
}

fn nulls(mask: &BooleanBuffer, set: &dyn Array, unset: &dyn Array) -> Option<NullBuffer> {
    if set.null_count() + unset.null_count() == 0 {
        return None;
    }
    let valid = bits(mask, &valid_rows(set, mask.len()), &valid_rows(unset, mask.len()));
    Some(NullBuffer::new(valid)).filter(|nulls| nulls.null_count() > 0)
}

fn views<T: ByteViewType>(
    mask: &BooleanBuffer,
    set: &GenericByteViewArray<T>,
    unset: &GenericByteViewArray<T>,
) -> ArrayRef {
    // The buffers of `set` follow those of `unset`, so its long views name later buffers.
    let shift = (unset.data_buffers().len() as u128) << 64;
    let moved = lanes::map(set.views(), |view| if view as u32 > 12 { view + shift } else { view });
    let buffers: Vec<_> = unset.data_buffers().iter().chain(set.data_buffers().iter()).cloned().collect();
    let chosen = lanes::select(mask, &moved, unset.views());
    // SAFETY: each view comes from a valid array and still names the buffer that it named there.
    Arc::new(unsafe {
        GenericByteViewArray::<T>::new_unchecked(chosen.into(), buffers.into(), nulls(mask, set, unset))
    })
}

//! Picks rows out of arrays, and turns masks into row numbers.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, GenericByteViewArray, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{ArrowNativeType, ByteViewType, DataType};

use crate::Result;
use crate::types::{from_storage, storage};

/// `values[row]` for each of `rows`.
pub fn values<T: Copy>(values: &[T], rows: &[u32]) -> Vec<T> {
    rows.iter().map(|&row| values[row as usize]).collect()
}

/// `bits[row]` for each of `rows`.
pub fn bits(bits: &BooleanBuffer, rows: &[u32]) -> BooleanBuffer {
    BooleanBuffer::collect_bool(rows.len(), |i| bits.value(rows[i] as usize))
}

/// The given rows of an array, in the given order. Text shares its bytes with the input.
pub fn array(array: &dyn Array, rows: &[u32]) -> Result<ArrayRef> {
    fn fixed<T: ArrowNativeType>(array: &dyn Array, rows: &[u32]) -> Result<ArrayRef> {
        from_storage(array.data_type(), values(&storage::<T>(array), rows), nulls(array, rows))
    }
    match (array.data_type(), array.data_type().primitive_width()) {
        (DataType::Boolean, _) => {
            Ok(Arc::new(BooleanArray::new(bits(array.as_boolean().values(), rows), nulls(array, rows))))
        }
        (DataType::Utf8View, _) => Ok(views(array.as_string_view(), rows)),
        (DataType::BinaryView, _) => Ok(views(array.as_binary_view(), rows)),
        (DataType::Decimal128(..), _) => fixed::<i128>(array, rows),
        (DataType::Interval(_), _) => by_arrow(array, rows),
        (_, Some(1)) => fixed::<u8>(array, rows),
        (_, Some(2)) => fixed::<u16>(array, rows),
        (_, Some(4)) => fixed::<u32>(array, rows),
        (_, Some(8)) => fixed::<u64>(array, rows),
        _ => by_arrow(array, rows),
    }
}

fn by_arrow(array: &dyn Array, rows: &[u32]) -> Result<ArrayRef> {
    Ok(arrow::compute::take(array, &UInt32Array::from(rows.to_vec()), None)?)
}

fn nulls(array: &dyn Array, rows: &[u32]) -> Option<NullBuffer> {
    let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0)?;
    Some(NullBuffer::new(bits(nulls.inner(), rows))).filter(|nulls| nulls.null_count() > 0)
}

fn views<T: ByteViewType>(array: &GenericByteViewArray<T>, rows: &[u32]) -> ArrayRef {
    let (all, buffers, _) = array.clone().into_parts();
    // SAFETY: each view is copied whole from a valid array, whose buffers come along unchanged.
    // Validating would read every string again.
    Arc::new(unsafe {
        GenericByteViewArray::<T>::new_unchecked(values(&all, rows).into(), buffers, nulls(array, rows))
    })
}

/// The positions of the set bits, ascending.
pub fn set_rows(mask: &BooleanBuffer) -> Vec<u32> {
    let mut rows = Vec::with_capacity(mask.count_set_bits());
    rows.extend(mask.set_indices_u32());
    rows
}

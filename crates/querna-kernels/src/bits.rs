//! Values as bit patterns, and flags as bits.

use arrow::array::{Array, ArrayRef, AsArray, make_array};
use arrow::buffer::{Buffer, ScalarBuffer};
use arrow::datatypes::{ArrowNativeType, DataType, Float32Type, Float64Type};

use crate::Error;
use crate::simd::mask_of;

/// The bits of `value`, with one pattern for both zeros and one for all NaNs.
#[inline(always)]
pub(crate) fn canonical_f32(value: f32) -> u32 {
    if value.is_nan() { 0x7fc0_0000 } else { (value + 0.0).to_bits() }
}

/// The bits of `value`, with one pattern for both zeros and one for all NaNs.
#[inline(always)]
pub(crate) fn canonical_f64(value: f64) -> u64 {
    if value.is_nan() { 0x7ff8_0000_0000_0000 } else { (value + 0.0).to_bits() }
}

/// The values of a primitive array as `T`, which must be as wide and no more aligned.
pub(crate) fn reinterpret<T: ArrowNativeType>(array: &dyn Array) -> ScalarBuffer<T> {
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}

/// A `T` for each value of a flat array, equal exactly where the values are. None for a type of another width, or one
/// whose equal values can differ in more ways than a float's.
pub(crate) fn patterns<T: ArrowNativeType>(array: &dyn Array) -> Option<ScalarBuffer<T>> {
    if array.data_type().primitive_width() != Some(size_of::<T>()) {
        return None;
    }
    Some(match array.data_type() {
        DataType::Float32 => {
            Buffer::from_iter(array.as_primitive::<Float32Type>().values().iter().copied().map(canonical_f32)).into()
        }
        DataType::Float64 => {
            Buffer::from_iter(array.as_primitive::<Float64Type>().values().iter().copied().map(canonical_f64)).into()
        }
        DataType::Float16 | DataType::Interval(_) => return None,
        _ => reinterpret(array),
    })
}

/// `array` without dictionary or run-end encoding at its top.
pub(crate) fn flatten(array: &dyn Array) -> Result<ArrayRef, Error> {
    match array.data_type() {
        DataType::Dictionary(_, values) => flatten(&arrow::compute::cast(array, values)?),
        DataType::RunEndEncoded(_, values) => flatten(&arrow::compute::cast(array, values.data_type())?),
        _ => Ok(make_array(array.to_data())),
    }
}

/// Packs 64 bytes, each 0 or 1, into a word of an Arrow bitmap.
#[inline(always)]
pub(crate) fn pack_flags(flags: &[u8; 64]) -> u64 {
    mask_of(|lane| flags[lane] != 0).to_le()
}

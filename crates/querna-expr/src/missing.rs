//! Finds the values that stand for NULL in formats that have no bitmap for it.

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{ArrowNativeType, DataType};

use crate::lanes;
use crate::types::storage;

/// Which values are not missing, unless none is. Most batches miss none, and looking costs less than a bitmap.
pub fn all_but<T: ArrowNativeType>(array: &ArrayRef, is_missing: impl Fn(T) -> bool + Copy) -> Option<BooleanBuffer> {
    let values = storage::<T>(array);
    let any_missing = values.chunks(4096).any(|block| lanes::any(block, is_missing));
    any_missing.then(|| lanes::test(&values, move |value| !is_missing(value)))
}

/// Which values are not NaN, unless none is.
pub fn not_nan(array: &ArrayRef) -> Option<BooleanBuffer> {
    match array.data_type() {
        DataType::Float32 => all_but(array, f32::is_nan),
        DataType::Float64 => all_but(array, f64::is_nan),
        _ => None,
    }
}

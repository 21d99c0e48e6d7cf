//! Finds the least and greatest of some integers.

use arrow::array::Array;
use arrow::datatypes::ArrowNativeType;
use querna_kernels::reduce::{Ordered, min_and_max};

use crate::lanes;
use crate::types::values;
use crate::with_integer_storage;

/// The least and greatest value of an array that is stored as integers, unless it has none.
pub fn integer_bounds(array: &dyn Array) -> Option<(i128, i128)> {
    fn bounds<T: ArrowNativeType + Ordered + Into<i128>>(array: &dyn Array) -> Option<(i128, i128)> {
        let values = values::<T>(array);
        let (min, max) = match array.nulls().filter(|nulls| nulls.null_count() > 0) {
            None => min_and_max(values),
            Some(nulls) => min_and_max(&lanes::select(nulls.inner(), values, &[values[nulls.valid_indices().next()?]])),
        }?;
        Some((min.into(), max.into()))
    }
    with_integer_storage!(array.data_type(), T => bounds::<T>(array), _ => None)
}

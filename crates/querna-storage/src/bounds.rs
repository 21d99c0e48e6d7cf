//! Finds the least and greatest of some integers.

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::ArrowNativeType;
use multiversion::multiversion;
use querna_expr::{types, with_integer_storage};

/// The least and greatest value of an array that is stored as integers, unless it has none.
pub(crate) fn integer_bounds(array: &ArrayRef) -> Option<(i128, i128)> {
    fn bounds<T: ArrowNativeType + Ord + Into<i128>>(array: &ArrayRef) -> Option<(i128, i128)> {
        let values = types::values::<T>(array);
        let (min, max) = match array.nulls().filter(|nulls| nulls.null_count() > 0) {
            None => min_and_max(values),
            Some(nulls) => min_and_max(&nulls.valid_indices().map(|row| values[row]).collect::<Vec<_>>()),
        }?;
        Some((min.into(), max.into()))
    }
    with_integer_storage!(array.data_type(), T => bounds::<T>(array), _ => None)
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512vl", "x86_64+avx2"))]
pub(crate) fn min_and_max<T: Copy + Ord>(values: &[T]) -> Option<(T, T)> {
    let (mut min, mut max) = (*values.first()?, *values.first()?);
    for &value in values {
        (min, max) = (min.min(value), max.max(value));
    }
    Some((min, max))
}

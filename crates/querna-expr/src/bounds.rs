//! Finds the bounds of some integers, or those that lie within given bounds.

use std::ops::RangeInclusive;

use arrow::array::Array;
use arrow::buffer::BooleanBuffer;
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

/// The rows that hold a value in `range`, if the array is stored as integers.
pub fn integers_within(array: &dyn Array, range: RangeInclusive<i128>) -> Option<BooleanBuffer> {
    fn within<T>(values: &[T], range: RangeInclusive<i128>, [min, max]: [T; 2]) -> BooleanBuffer
    where
        T: Copy + Ord + Into<i128> + TryFrom<i128>,
    {
        match (T::try_from(min.into().max(*range.start())), T::try_from(max.into().min(*range.end()))) {
            (Ok(low), Ok(high)) => lanes::test(values, move |value| (low <= value) & (value <= high)),
            _ => BooleanBuffer::new_unset(values.len()),
        }
    }
    let found =
        with_integer_storage!(array.data_type(), T => within(values(array), range, [T::MIN, T::MAX]), _ => return None);
    Some(array.nulls().map_or_else(|| found.clone(), |nulls| &found & nulls.inner()))
}

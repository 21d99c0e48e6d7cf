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
    let found = with_integer_storage!(array.data_type(), T => {
        let ends = (T::try_from(*range.start().max(&T::MIN.into())), T::try_from(*range.end().min(&T::MAX.into())));
        match ends {
            (Ok(low), Ok(high)) => lanes::test(values::<T>(array), move |value| (low <= value) & (value <= high)),
            _ => BooleanBuffer::new_unset(array.len()),
        }
    }, _ => return None);
    Some(array.nulls().map_or_else(|| found.clone(), |nulls| &found & nulls.inner()))
}

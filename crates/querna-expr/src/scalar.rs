//! A single typed value.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Float64Array, Int32Array, Int64Array, StringViewArray, new_null_array,
};
use arrow::datatypes::{DataType, Float64Type};

use crate::types::{from_storage, values};
use crate::with_integer_storage;

/// One value of any type, held as an array of one row. Equality is structural, not SQL's.
#[derive(Clone, Debug)]
pub struct Scalar(ArrayRef);

impl Scalar {
    /// The value in one row of an array.
    pub fn at(array: &dyn Array, row: usize) -> Self {
        Self(array.slice(row, 1))
    }

    /// The NULL of a type.
    pub fn null(data_type: &DataType) -> Self {
        Self(new_null_array(data_type, 1))
    }

    /// The value of `data_type` that is stored as `value`, if the type is stored as an integer wide enough.
    pub fn from_stored_integer(data_type: &DataType, value: i128) -> Option<Self> {
        fn narrow<T: TryFrom<i128>>(value: i128) -> Option<Vec<T>> {
            Some(vec![value.try_into().ok()?])
        }
        with_integer_storage!(data_type, T => from_storage(data_type, narrow::<T>(value)?, None).ok(), _ => None)
            .map(Self)
    }

    /// The array of one row.
    pub fn array(&self) -> &ArrayRef {
        &self.0
    }

    /// The value's type.
    pub fn data_type(&self) -> &DataType {
        self.0.data_type()
    }

    /// Whether the value is NULL.
    pub fn is_null(&self) -> bool {
        self.0.logical_null_count() > 0
    }

    /// The integer that stores this value: days for a date, the unscaled digits for a decimal.
    pub fn stored_integer(&self) -> Option<i128> {
        fn first<T: Copy + Into<i128>>(values: &[T]) -> i128 {
            values[0].into()
        }
        with_integer_storage!(self.data_type(), T => self.0.is_valid(0).then(|| first(values::<T>(&self.0))), _ => None)
    }

    /// The value, if it is a boolean and not NULL.
    pub fn as_bool(&self) -> Option<bool> {
        self.0.as_boolean_opt()?.iter().next()?
    }

    /// The value, if it is a DOUBLE and not NULL.
    pub fn as_f64(&self) -> Option<f64> {
        self.0.as_primitive_opt::<Float64Type>()?.iter().next()?
    }

    /// The value, if it is text and not NULL.
    pub fn as_str(&self) -> Option<&str> {
        self.0.as_string_view_opt()?.iter().next()?
    }
}

impl PartialEq for Scalar {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_ref() == other.0.as_ref()
    }
}

impl Eq for Scalar {}

impl Hash for Scalar {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.stored_integer(), self.as_str(), self.as_f64().map(f64::to_bits)).hash(state);
    }
}

impl From<bool> for Scalar {
    fn from(value: bool) -> Self {
        Self(Arc::new(BooleanArray::from(vec![value])))
    }
}

impl From<i32> for Scalar {
    fn from(value: i32) -> Self {
        Self(Arc::new(Int32Array::from(vec![value])))
    }
}

impl From<i64> for Scalar {
    fn from(value: i64) -> Self {
        Self(Arc::new(Int64Array::from(vec![value])))
    }
}

impl From<f64> for Scalar {
    fn from(value: f64) -> Self {
        Self(Arc::new(Float64Array::from(vec![value])))
    }
}

impl From<&str> for Scalar {
    fn from(value: &str) -> Self {
        Self(Arc::new(StringViewArray::from(vec![value])))
    }
}

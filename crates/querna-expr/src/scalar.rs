//! A single typed value.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Float64Array, Int32Array, Int64Array, StringViewArray, new_null_array,
};
use arrow::datatypes::Float64Type;

use crate::types::{DECIMAL_DIGITS, from_storage, one_unsigned, values};
use crate::{Result, Type, cast, with_integer_storage};

/// One value of any type, held as an array of one row. Equality is structural, not SQL's.
#[derive(Clone, Debug)]
pub struct Scalar {
    array: ArrayRef,
    data_type: Type,
}

impl Scalar {
    /// The value in one row of an array, whose physical form says all about its type.
    pub fn at(array: &dyn Array, row: usize) -> Self {
        Self::typed(array, row, array.data_type())
    }

    /// The value in one row of an array that holds values of `data_type`.
    pub fn typed(array: &dyn Array, row: usize, data_type: impl Into<Type>) -> Self {
        Self { array: array.slice(row, 1), data_type: data_type.into() }
    }

    /// The NULL of a type.
    pub fn null(data_type: impl Into<Type>) -> Self {
        let data_type = data_type.into();
        Self { array: new_null_array(&data_type.physical(), 1), data_type }
    }

    /// The value of `data_type` that is stored as `value`, if the type is stored as an integer wide enough.
    pub fn from_stored_integer(data_type: impl Into<Type>, value: i128) -> Option<Self> {
        fn narrow<T: TryFrom<i128>>(value: i128) -> Option<Vec<T>> {
            Some(vec![value.try_into().ok()?])
        }
        let data_type = data_type.into();
        let physical = &data_type.physical();
        let array = with_integer_storage!(physical, T => from_storage(physical, narrow::<T>(value)?, None).ok()?, _ => return None);
        Some(Self { array, data_type })
    }

    /// A number as a query spells it: an integer of the least type from INTEGER up, an exact decimal, or else a DOUBLE.
    pub fn number(written: &str) -> Option<Self> {
        let written = written.replace('_', "");
        let exact = || {
            let Some((whole, fraction)) = written.split_once('.') else {
                let value = written.parse().ok()?;
                let types = [Self::written_type(value), Type::HugeInt];
                return types.into_iter().find_map(|data_type| Self::from_stored_integer(data_type, value));
            };
            let digits = u8::try_from(whole.trim_start_matches('-').len() + fraction.len()).ok()?;
            let data_type = (digits <= DECIMAL_DIGITS).then_some(Type::Decimal(digits, fraction.len() as i8))?;
            Self::from_stored_integer(data_type, format!("{whole}{fraction}").parse().ok()?)
        };
        let unsigned = || Some(Self { array: one_unsigned(written.parse().ok()?).ok()?, data_type: Type::UHugeInt });
        exact()
            .or_else(unsigned)
            .or_else(|| written.parse::<f64>().ok().filter(|value| value.is_finite()).map(Self::from))
    }

    /// INTEGER, or else BIGINT. As in DuckDB, the digits of an INTEGER must fit without their sign.
    pub(crate) fn written_type(integer: i128) -> Type {
        if i32::try_from(integer.unsigned_abs()).is_ok() { Type::Int32 } else { Type::Int64 }
    }

    /// The value as another type. What cannot be converted is NULL if `lenient`, and else an error.
    pub(crate) fn cast(&self, to: &Type, lenient: bool) -> Result<Self> {
        Ok(Self { array: cast::cast(&self.array, &self.data_type, to, lenient)?, data_type: to.clone() })
    }

    /// The value as a cast to VARCHAR spells it, or `NULL`.
    pub fn to_text(&self) -> Result<String> {
        Ok(self.cast(&Type::Text, false)?.as_str().unwrap_or("NULL").to_owned())
    }

    /// The array of one row.
    pub fn array(&self) -> &ArrayRef {
        &self.array
    }

    /// The value's type.
    pub fn data_type(&self) -> &Type {
        &self.data_type
    }

    /// Whether the value is NULL.
    pub fn is_null(&self) -> bool {
        self.array.logical_null_count() > 0
    }

    /// The integer that stores this value: days for a date, the unscaled digits for a decimal.
    pub fn stored_integer(&self) -> Option<i128> {
        fn first<T: Copy + Into<i128>>(values: &[T]) -> i128 {
            values[0].into()
        }
        with_integer_storage!(self.array.data_type(), T => self.array.is_valid(0).then(|| first(values::<T>(&self.array))), _ => None)
    }

    /// The value, if it is a boolean and not NULL.
    pub fn as_bool(&self) -> Option<bool> {
        self.array.as_boolean_opt()?.iter().next()?
    }

    /// The value, if it is a DOUBLE and not NULL.
    pub fn as_f64(&self) -> Option<f64> {
        self.array.as_primitive_opt::<Float64Type>()?.iter().next()?
    }

    /// The value, if it is text and not NULL.
    pub fn as_str(&self) -> Option<&str> {
        self.array.as_string_view_opt()?.iter().next()?
    }
}

impl PartialEq for Scalar {
    fn eq(&self, other: &Self) -> bool {
        self.data_type == other.data_type && self.array.as_ref() == other.array.as_ref()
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
        Self { array: Arc::new(BooleanArray::from(vec![value])), data_type: Type::Boolean }
    }
}

impl From<i32> for Scalar {
    fn from(value: i32) -> Self {
        Self { array: Arc::new(Int32Array::from(vec![value])), data_type: Type::Int32 }
    }
}

impl From<i64> for Scalar {
    fn from(value: i64) -> Self {
        Self { array: Arc::new(Int64Array::from(vec![value])), data_type: Type::Int64 }
    }
}

impl From<f64> for Scalar {
    fn from(value: f64) -> Self {
        Self { array: Arc::new(Float64Array::from(vec![value])), data_type: Type::Float64 }
    }
}

impl From<&str> for Scalar {
    fn from(value: &str) -> Self {
        Self { array: Arc::new(StringViewArray::from(vec![value])), data_type: Type::Text }
    }
}

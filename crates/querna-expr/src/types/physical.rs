//! The physical forms of types, as sources produce them and kernels read them.
//!
//! Text is `Utf8View`, binary is `BinaryView`, a decimal is `Decimal64` up to 18 digits and `Decimal128` above, a date
//! is `Date32` and an interval is `MonthDayNano`. A dictionary is a layout of a [`Column`](crate::Column), not a type.
//! Every other Arrow type passes through as it is.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, PrimitiveArray, downcast_primitive, downcast_primitive_array};
use arrow::buffer::{Buffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::{ArrowNativeType, DataType, Field, IntervalUnit, TimeUnit};

use super::Type;
use super::leaves::with_leaf_types;
use crate::{Error, Result};

/// `TIMESTAMP`.
pub const TIMESTAMP: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);
/// `TIME`.
pub const TIME: DataType = DataType::Time64(TimeUnit::Microsecond);
/// `INTERVAL`.
pub const INTERVAL: DataType = DataType::Interval(IntervalUnit::MonthDayNano);

/// `TIMESTAMP WITH TIME ZONE`.
pub fn timestamp_tz() -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
}

/// A list of `item`s.
pub fn list(item: DataType) -> DataType {
    DataType::new_list(item, true)
}

/// The most digits that a decimal holds.
pub const DECIMAL_DIGITS: u8 = 38;

/// The most digits that a 64-bit decimal holds.
pub const NARROW_DECIMAL_DIGITS: u8 = 18;

/// The engine's type for `DECIMAL(precision, scale)`.
pub fn decimal(precision: u8, scale: i8) -> DataType {
    if precision <= NARROW_DECIMAL_DIGITS {
        DataType::Decimal64(precision, scale)
    } else {
        DataType::Decimal128(precision, scale)
    }
}

/// The type that the engine holds values of an Arrow type in.
pub fn internal(data_type: &DataType) -> DataType {
    Type::from(data_type).physical()
}

/// The type that results leave the engine in: few Arrow consumers take a decimal of under 128 bits.
pub fn external(data_type: &DataType) -> DataType {
    with_leaf_types(data_type, |leaf| match leaf {
        DataType::Decimal32(p, s) | DataType::Decimal64(p, s) => DataType::Decimal128(*p, *s),
        other => other.clone(),
    })
}

/// The field that results leave the engine with: that of [`external`] arrays, with text for what is so
/// [spelled](super::respelled).
pub fn external_field(field: &Field) -> Field {
    super::spelled::result_field(&crate::Collation::removed_from(field).with_data_type(external(field.data_type())))
}

/// Runs `$body` with `$T` as the integer type that stores `$data_type`, or else `$otherwise`.
///
/// Integers, decimals, dates, times, timestamps and durations are all stored as integers and order as them.
#[macro_export]
macro_rules! with_integer_storage {
    ($data_type:expr, $T:ident => $body:expr, _ => $otherwise:expr) => {{
        use ::arrow::datatypes::DataType as D;
        match $data_type {
            D::Int8 => {
                type $T = i8;
                $body
            }
            D::Int16 => {
                type $T = i16;
                $body
            }
            D::Int32 | D::Date32 | D::Time32(_) => {
                type $T = i32;
                $body
            }
            D::Int64 | D::Decimal64(..) | D::Timestamp(..) | D::Time64(_) | D::Duration(_) => {
                type $T = i64;
                $body
            }
            D::Decimal128(..) => {
                type $T = i128;
                $body
            }
            D::UInt8 => {
                type $T = u8;
                $body
            }
            D::UInt16 => {
                type $T = u16;
                $body
            }
            D::UInt32 => {
                type $T = u32;
                $body
            }
            D::UInt64 => {
                type $T = u64;
                $body
            }
            _ => $otherwise,
        }
    }};
}

/// Whether values of this type are stored as integers. See [`with_integer_storage`].
pub fn is_stored_as_integer(data_type: &DataType) -> bool {
    with_integer_storage!(data_type, _T => true, _ => false)
}

/// The values of a fixed-width array as `T`, which must have the width of the array's type.
pub fn values<T: ArrowNativeType>(array: &dyn Array) -> &[T] {
    debug_assert_eq!(array.data_type().primitive_width(), Some(size_of::<T>()));
    value_buffer(array).map_or(&[], Buffer::typed_data)
}

/// Like [`values`], but shares ownership of them.
pub fn storage<T: ArrowNativeType>(array: &dyn Array) -> ScalarBuffer<T> {
    debug_assert_eq!(array.data_type().primitive_width(), Some(size_of::<T>()));
    value_buffer(array).map_or_else(|| Vec::new().into(), |buffer| buffer.clone().into())
}

fn value_buffer(array: &dyn Array) -> Option<&Buffer> {
    downcast_primitive_array!(array => Some(array.values().inner()), _ => None)
}

/// A fixed-width array of `data_type` over `values`: the inverse of [`storage`].
pub fn from_storage<T: ArrowNativeType>(
    data_type: &DataType,
    values: impl Into<ScalarBuffer<T>>,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    debug_assert_eq!(data_type.primitive_width(), Some(size_of::<T>()));
    from_buffer(data_type, values.into().into_inner(), nulls)
}

fn from_buffer(data_type: &DataType, values: Buffer, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    macro_rules! build {
        ($P:ty) => {
            Ok(Arc::new(PrimitiveArray::<$P>::try_new(values.into(), nulls)?.with_data_type(data_type.clone())))
        };
    }
    downcast_primitive!(data_type => (build), _ => Err(Error::Internal(format!("{data_type} has no fixed width"))))
}

/// The name in SQL of a bare Arrow type.
pub fn sql_name(data_type: &DataType) -> String {
    Type::from(data_type).to_string()
}

//! The engine's types: one Arrow type for each SQL type.
//!
//! Text is `Utf8View`, binary is `BinaryView`, a decimal is `Decimal64` up to 18 digits and `Decimal128` above, a date
//! is `Date32` and an interval is `MonthDayNano`. A dictionary is a layout of a [`Column`](crate::Column), not a type.
//! Every other Arrow type passes through as it is.

use arrow::array::{Array, ArrayRef, make_array};
use arrow::buffer::{Buffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::{ArrowNativeType, DataType, IntervalUnit};

use crate::Result;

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
    use DataType::*;
    match data_type {
        Utf8 | LargeUtf8 => Utf8View,
        Binary | LargeBinary => BinaryView,
        Float16 => Float32,
        Date64 => Date32,
        Decimal32(p, s) | Decimal64(p, s) | Decimal128(p, s) => decimal(*p, *s),
        Interval(_) => Interval(IntervalUnit::MonthDayNano),
        Dictionary(_, values) => internal(values),
        RunEndEncoded(_, values) => internal(values.data_type()),
        other => other.clone(),
    }
}

/// The type that results leave the engine in: few Arrow consumers take `Decimal64`.
pub fn external(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Decimal64(p, s) => DataType::Decimal128(*p, *s),
        other => other.clone(),
    }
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
pub fn storage<T: ArrowNativeType>(array: &dyn Array) -> ScalarBuffer<T> {
    debug_assert_eq!(array.data_type().primitive_width(), Some(size_of::<T>()));
    let (_, len, _, offset, mut buffers, _) = array.to_data().into_parts();
    ScalarBuffer::new(buffers.swap_remove(0), offset, len)
}

/// A fixed-width array of `data_type` over `values`: the inverse of [`storage`].
pub fn from_storage<T: ArrowNativeType>(
    data_type: &DataType,
    values: impl Into<ScalarBuffer<T>>,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let values: ScalarBuffer<T> = values.into();
    let builder = arrow::array::ArrayData::builder(data_type.clone()).len(values.len()).nulls(nulls);
    Ok(make_array(builder.add_buffer(Buffer::from(values)).build()?))
}

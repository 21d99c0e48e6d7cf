//! How each Arrow type lies in device memory.

use arrow::datatypes::DataType;

use crate::{Error, Result};

/// Mirrors `Type` in `column.cuh`. A boolean is a byte that holds 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub(crate) enum Storage {
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
    Text,
    /// A decimal of over 18 digits.
    I128,
}

/// Whether columns of this type can be uploaded, compared, sorted and used as keys.
pub fn supports(data_type: &DataType) -> bool {
    Storage::of(data_type).is_ok()
}

impl Storage {
    pub fn of(data_type: &DataType) -> Result<Self> {
        use DataType::*;
        Ok(match data_type {
            Boolean | UInt8 => Self::U8,
            UInt16 => Self::U16,
            UInt32 => Self::U32,
            UInt64 => Self::U64,
            Int8 => Self::I8,
            Int16 => Self::I16,
            Int32 | Date32 | Time32(_) => Self::I32,
            Int64 | Timestamp(..) | Time64(_) | Duration(_) | Decimal64(_, 0..=18) => Self::I64,
            Float32 => Self::F32,
            Float64 => Self::F64,
            Utf8View => Self::Text,
            Decimal128(..) => Self::I128,
            other => return Err(Error::Unsupported(format!("the type {other}"))),
        })
    }

    pub fn width(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
            Self::Text | Self::I128 => 16,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Whether every value is an integer that an `i64` can hold.
    pub fn fits_i64(self) -> bool {
        matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }
}

/// The least and greatest values of an integer or decimal type that an `i64` can hold.
pub(crate) fn limits(data_type: &DataType) -> Option<[i64; 2]> {
    use DataType::*;
    Some(match data_type {
        Int8 => [i8::MIN.into(), i8::MAX.into()],
        Int16 => [i16::MIN.into(), i16::MAX.into()],
        Int32 => [i32::MIN.into(), i32::MAX.into()],
        Int64 => [i64::MIN, i64::MAX],
        UInt8 => [0, u8::MAX.into()],
        UInt16 => [0, u16::MAX.into()],
        UInt32 => [0, u32::MAX.into()],
        Decimal64(precision, 0..=18) => {
            let greatest = 10i64.checked_pow((*precision).into())? - 1;
            [-greatest, greatest]
        }
        _ => return None,
    })
}

/// The digits after the point.
pub(crate) fn scale(data_type: &DataType) -> u32 {
    match data_type {
        DataType::Decimal64(_, scale) | DataType::Decimal128(_, scale) => scale.unsigned_abs().into(),
        _ => 0,
    }
}

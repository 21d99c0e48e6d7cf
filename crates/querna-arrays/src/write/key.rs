//! Values of any type that a dimension may have, in one form that can be ordered and hashed.

use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, Float32Type, Float64Type, IntervalMonthDayNano, IntervalMonthDayNanoType};
use querna_expr::types::{is_stored_as_integer, storage};
use querna_expr::with_integer_storage;

/// A value that orders as SQL orders it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Key<'a> {
    Number(i128),
    Bytes(&'a [u8]),
}

/// Whether [`keys`] takes values of this type.
pub(super) fn has_keys(data_type: &DataType) -> bool {
    use DataType::*;
    is_stored_as_integer(data_type)
        || matches!(data_type, Float32 | Float64 | Boolean | Interval(_) | Utf8View | BinaryView | FixedSizeBinary(_))
}

/// That of a NULL means nothing.
pub(super) fn keys(values: &dyn Array) -> Vec<Key<'_>> {
    fn number(value: impl Into<i128>) -> Key<'static> {
        Key::Number(value.into())
    }
    fn bytes(value: Option<&[u8]>) -> Key<'_> {
        Key::Bytes(value.unwrap_or_default())
    }
    // All NaNs are one value, above infinity, and `-0.0` equals `0.0`.
    let float = |value: f64| match i128::from(value.abs().to_bits()) {
        _ if value.is_nan() => Key::Number(i128::MAX),
        magnitude => Key::Number(if value < 0.0 { -magnitude } else { magnitude }),
    };
    let interval = |it: &IntervalMonthDayNano| {
        let days = 30 * i128::from(it.months) + i128::from(it.days);
        Key::Number(days * 86_400_000_000_000 + i128::from(it.nanoseconds))
    };
    with_integer_storage!(values.data_type(), T => storage::<T>(values).iter().copied().map(number).collect(), _ => {
        match values.data_type() {
            DataType::Float32 => values.as_primitive::<Float32Type>().values().iter().map(|&it| float(it.into())).collect(),
            DataType::Float64 => values.as_primitive::<Float64Type>().values().iter().map(|&it| float(it)).collect(),
            DataType::Boolean => values.as_boolean().values().iter().map(number).collect(),
            DataType::Interval(_) => values.as_primitive::<IntervalMonthDayNanoType>().values().iter().map(interval).collect(),
            DataType::BinaryView => values.as_binary_view().iter().map(bytes).collect(),
            DataType::FixedSizeBinary(_) => values.as_fixed_size_binary().iter().map(bytes).collect(),
            _ => values.as_string_view().iter().map(|text| bytes(text.map(str::as_bytes))).collect(),
        }
    })
}

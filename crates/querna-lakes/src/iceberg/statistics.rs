//! What the manifests say of each file's values.

use arrow::datatypes::Field;
use querna_expr::Type;
use querna_source::prune::{Bound, Zone};

use super::manifest::Entry;

/// A zone for each file.
pub(super) fn zones(id: i64, field: &Field, files: &[Entry]) -> Vec<Zone> {
    let data_type = Type::of(field);
    let zone = |entry: &Entry| {
        let file = entry.record();
        let count = |name| file.pair(name, id)?.integer("value");
        let bound = |name| bound(file.pair(name, id)?.bytes("value")?, &data_type);
        let (nulls, may_have_nan) =
            (count("null_value_counts"), data_type.is_floating() && count("nan_value_counts") != Some(0));
        let upper = if may_have_nan { Some(Bound::float(f64::NAN)) } else { bound("upper_bounds") };
        Zone {
            bounds: bound("lower_bounds").zip(upper),
            never_null: nulls == Some(0),
            always_null: nulls.is_some() && nulls == file.integer("record_count"),
        }
    };
    files.iter().map(|entry| if data_type.is_nested() { Zone::default() } else { zone(entry) }).collect()
}

/// A value keeps the width that it had before its column was widened.
pub(super) fn bound(bytes: &[u8], data_type: &Type) -> Option<Bound> {
    let float = |value: f64| (!value.is_nan()).then(|| Bound::float(value));
    match (data_type, bytes.len()) {
        (Type::Text | Type::Blob, _) => Some(Bound::Bytes(bytes.into())),
        (Type::Boolean, 1) => Some(Bound::Number((bytes[0] != 0).into())),
        (Type::Int32 | Type::Int64 | Type::Date, 4) => {
            Some(Bound::Number(i32::from_le_bytes(bytes.try_into().ok()?).into()))
        }
        (Type::Int64 | Type::Time(_) | Type::Timestamp(..), 8) => {
            Some(Bound::Number(i64::from_le_bytes(bytes.try_into().ok()?).into()))
        }
        (Type::Float32 | Type::Float64, 4) => float(f32::from_le_bytes(bytes.try_into().ok()?).into()),
        (Type::Float64, 8) => float(f64::from_le_bytes(bytes.try_into().ok()?)),
        (Type::Decimal(..), 1..=16) => {
            let sign = i128::from(bytes[0].cast_signed() >> 7);
            Some(Bound::Number(bytes.iter().fold(sign, |value, &byte| value << 8 | i128::from(byte))))
        }
        _ => None,
    }
}

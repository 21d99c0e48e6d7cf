//! What the log says of each file's values.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewArray};
use querna_expr::{Scalar, Type};
use querna_source::fileset::Conversion;
use querna_source::prune::{Bound, Zone};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::schema::Column;

/// Some writers pass a decimal through a double, which keeps this many digits.
const EXACT_DIGITS: u8 = 15;

type ByColumn<'a> = HashMap<Cow<'a, str>, &'a RawValue>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Statistics<'a> {
    num_records: Option<u64>,
    #[serde(borrow)]
    min_values: ByColumn<'a>,
    max_values: ByColumn<'a>,
    null_count: ByColumn<'a>,
}

/// A zone for each file. Statistics that cannot be read only mean that the file is opened.
pub(super) fn zones(column: &Column, files: &[Option<String>]) -> Vec<Zone> {
    let (name, data_type) = (column.stored_name.as_str(), Type::of(&column.field));
    let (mut zones, mut extremes) = (Vec::new(), Vec::new());
    for text in files {
        let known: Statistics = text.as_deref().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        let nulls = known.null_count.get(name).and_then(|count| count.get().parse().ok());
        let always_null = nulls.is_some() && nulls == known.num_records;
        zones.push(Zone { bounds: None, never_null: nulls == Some(0), always_null });
        extremes.extend([known.min_values, known.max_values].map(|values| values.get(name).and_then(|it| text_of(it))));
    }
    let is_exact = match data_type {
        Type::Decimal(digits, _) => digits <= EXACT_DIGITS,
        Type::Blob => false,
        _ => !data_type.is_nested() && (!column.is_widened || data_type.is_integer()),
    };
    let texts: ArrayRef = Arc::new(StringViewArray::from_iter(extremes));
    if is_exact && let Ok(extremes) = Conversion::new(&Type::Text.field(""), &column.field).apply(&texts) {
        let bound = |row| Bound::of(&Scalar::typed(&extremes, row, data_type.clone()));
        for (file, zone) in zones.iter_mut().enumerate() {
            zone.bounds = bound(2 * file).zip(bound(2 * file + 1).map(|max| loosened(max, &data_type)));
        }
    }
    zones
}

fn text_of(value: &RawValue) -> Option<String> {
    serde_json::from_str(value.get()).unwrap_or_else(|_| Some(value.get().to_owned()))
}

/// A maximum leaves out NaN, and is cut to milliseconds or to a prefix.
fn loosened(max: Bound, data_type: &Type) -> Bound {
    match max {
        _ if data_type.is_floating() => Bound::float(f64::NAN),
        Bound::Number(microseconds) if matches!(data_type, Type::Timestamp(..)) => Bound::Number(microseconds + 999),
        Bound::Bytes(prefix) => Bound::Bytes([&*prefix, &[u8::MAX]].concat().into()),
        max => max,
    }
}

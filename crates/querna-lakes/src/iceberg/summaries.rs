//! What the list of manifests says of the partitions in each, as bounds of the columns that those are made from.

use arrow::array::AsArray;
use arrow::datatypes::{Date32Type, TimeUnit};
use querna_expr::Type;
use querna_source::prune::{Bound, Zone};

use super::avro::Record;
use super::metadata::PartitionField;
use super::statistics::bound;

const HOURS_IN_DAY: i128 = 24;

/// The values of one partition field in all files of a manifest.
pub(super) struct Summary {
    may_have_null: bool,
    may_have_nan: bool,
    bounds: Option<[Vec<u8>; 2]>,
}

impl Summary {
    /// One for each field of a manifest's partition spec, or none.
    pub fn all_of(manifest: Record) -> Vec<Self> {
        let Some((all, rows)) = manifest.list("partitions") else { return Vec::new() };
        let summary = |field: Record| Self {
            may_have_null: field.flag("contains_null").unwrap_or(true),
            may_have_nan: field.flag("contains_nan").unwrap_or(true),
            bounds: field.bytes("lower_bound").zip(field.bytes("upper_bound")).map(|it| [it.0.into(), it.1.into()]),
        };
        all.as_struct_opt().map_or_else(Vec::new, |all| rows.map(|row| summary(Record { all, row })).collect())
    }

    /// The zone of the column that `field` is made from, if its transform keeps the order of values.
    pub fn zone(&self, field: &PartitionField, source: &Type) -> Option<Zone> {
        let [lower, upper] = self.bounds.as_ref()?;
        let bounds = match field.transform.as_str() {
            "identity" if source.is_floating() && self.may_have_nan => (bound(lower, source)?, Bound::float(f64::NAN)),
            "identity" => (bound(lower, source)?, bound(upper, source)?),
            // No text has this byte, so the bound lies above all that start with the prefix.
            prefix if prefix.starts_with("truncate[") && *source == Type::Text => {
                (bound(lower, source)?, bound(&[upper, &[0xff][..]].concat(), source)?)
            }
            period => {
                let number = |bytes: &[u8]| Some(i32::from_le_bytes(bytes.try_into().ok()?));
                let (first, last) = (number(lower)?, number(upper)?);
                // Early writers rounded the periods before 1970 up.
                let first = first.checked_sub((first <= 0).into())?;
                let (start, end) = (start_of(period, first, source)?, start_of(period, last.checked_add(1)?, source)?);
                (Bound::Number(start), Bound::Number(end - 1))
            }
        };
        Some(Zone { bounds: Some(bounds), never_null: !self.may_have_null, always_null: false })
    }
}

/// The stored value at which a period starts, given its number since 1970.
fn start_of(period: &str, number: i32, source: &Type) -> Option<i128> {
    let day_of_month = |months| Date32Type::add_year_months_opt(0, months).map(i128::from);
    let hours = match period {
        "year" => day_of_month(number.checked_mul(12)?)? * HOURS_IN_DAY,
        "month" => day_of_month(number)? * HOURS_IN_DAY,
        "day" => i128::from(number) * HOURS_IN_DAY,
        "hour" if *source != Type::Date => number.into(),
        _ => return None,
    };
    match source {
        Type::Date => Some(hours / HOURS_IN_DAY),
        Type::Timestamp(TimeUnit::Microsecond, _) => Some(hours * 3_600_000_000),
        Type::Timestamp(TimeUnit::Nanosecond, _) => Some(hours * 3_600_000_000_000),
        _ => None,
    }
}

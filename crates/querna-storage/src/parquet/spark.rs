//! What Spark's entries in a footer say about the values, where Parquet's own types do not.

use parquet::basic::{ConvertedType, LogicalType, Type};
use parquet::file::metadata::FileMetaData;
use parquet::schema::types::ColumnDescriptor;
use querna_source::Failure;
use querna_time::TimeZone;
use serde_json::Value;

use crate::amend::Amendment;
use crate::error::Attempt;

const SCHEMA: &str = "org.apache.spark.sql.parquet.row.metadata";
const VERSION: &str = "org.apache.spark.version";
const LEGACY_DATES: &str = "org.apache.spark.legacyDateTime";
const LEGACY_INT96: &str = "org.apache.spark.legacyINT96";
const ZONE: &str = "org.apache.spark.timeZone";

/// The kinds of Spark's intervals, which it stores as bare integers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Interval {
    Months,
    Microseconds,
}

/// A file that Spark has written.
pub(super) struct SparkFile {
    has_legacy_dates: bool,
    has_legacy_int96: bool,
    /// The writer's zone. Where it is not recorded, Spark takes the reader's, and ours is UTC.
    zone: TimeZone,
    /// For each leaf. Empty if none is an interval.
    intervals: Vec<Option<Interval>>,
}

impl SparkFile {
    pub(super) fn of(file: &FileMetaData) -> Attempt<Option<Self>> {
        let entry = |key: &str| {
            let found = file.key_value_metadata()?.iter().find(|entry| entry.key == key)?;
            Some(found.value.as_deref().unwrap_or_default())
        };
        // Spark 2.4 began to give its version.
        let is_early = entry(SCHEMA).is_some() && file.created_by().is_some_and(|it| it.starts_with("parquet-mr"));
        let version = entry(VERSION).and_then(major_and_minor).or(is_early.then_some((2, 0)));
        if version.is_none() && entry(SCHEMA).is_none() {
            return Ok(None);
        }
        let is_legacy = |until, key| entry(key).is_some() || version.is_some_and(|version| version < until);
        let (has_legacy_dates, has_legacy_int96) = (is_legacy((3, 0), LEGACY_DATES), is_legacy((3, 1), LEGACY_INT96));
        let zone =
            entry(ZONE).filter(|&zone| zone != "Z" && (has_legacy_dates || has_legacy_int96)).map(TimeZone::named);
        let zone = zone.transpose().map_err(|error| Failure::unsupported(format!("Spark's old calendar: {error}")))?;
        let schema = entry(SCHEMA).filter(|schema| schema.contains("\"interval "));
        let intervals = schema.map(|schema| intervals(schema, file)).transpose()?.unwrap_or_default();
        Ok(Some(Self { has_legacy_dates, has_legacy_int96, zone: zone.unwrap_or(TimeZone::UTC), intervals }))
    }

    pub(super) fn interval(&self, leaf: usize) -> Option<Interval> {
        *self.intervals.get(leaf)?
    }

    /// What the calendar of Spark 2 makes necessary. Timestamps with no zone came later, and never use it.
    pub(super) fn calendar(&self, leaf: &ColumnDescriptor) -> Option<Amendment> {
        let is_instant = match leaf.logical_type_ref() {
            Some(LogicalType::Timestamp(timestamp)) if !timestamp.is_adjusted_to_u_t_c => false,
            _ => matches!(leaf.converted_type(), ConvertedType::TIMESTAMP_MILLIS | ConvertedType::TIMESTAMP_MICROS),
        };
        if self.has_legacy_int96 && leaf.physical_type() == Type::INT96 || self.has_legacy_dates && is_instant {
            return Some(Amendment::LegacyTimestamp(self.zone.clone()));
        }
        (self.has_legacy_dates && leaf.converted_type() == ConvertedType::DATE).then_some(Amendment::LegacyDate)
    }
}

/// Of a version such as `3.5.1`.
pub(super) fn major_and_minor(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.split(|c: char| !c.is_ascii_digit()).map(str::parse);
    numbers.next()?.ok().zip(numbers.next()?.ok())
}

/// Another program may have kept Spark's schema and changed the columns, so a leaf is found by its names.
fn intervals(schema: &str, file: &FileMetaData) -> Attempt<Vec<Option<Interval>>> {
    let schema: Value = serde_json::from_str(schema).map_err(|error| format!("Spark's schema is damaged: {error}"))?;
    let interval = |leaf: &ColumnDescriptor| {
        let unit = type_at(&schema, leaf.path().parts())?.strip_prefix("interval ")?;
        Some(if unit.starts_with("year") || unit.starts_with("month") {
            Interval::Months
        } else {
            Interval::Microseconds
        })
    };
    Ok(file.schema_descr().columns().iter().map(|leaf| interval(leaf)).collect())
}

/// The name of the type that a path in Parquet's schema leads to.
fn type_at<'a>(of: &'a Value, path: &[String]) -> Option<&'a str> {
    match (of["type"].as_str(), path) {
        (None, []) => of.as_str(),
        (Some("udt"), _) => type_at(&of["sqlType"], path),
        (Some("struct"), [name, rest @ ..]) => {
            type_at(&of["fields"].as_array()?.iter().find(|field| field["name"] == **name)?["type"], rest)
        }
        // In the old format, a list with no NULLs has one level less.
        (Some("array"), [level, rest @ ..]) if level == "array" => type_at(&of["elementType"], rest),
        (Some("array"), [_, _, rest @ ..]) => type_at(&of["elementType"], rest),
        (Some("map"), [_, side, rest @ ..]) => type_at(&of[if side == "key" { "keyType" } else { "valueType" }], rest),
        _ => None,
    }
}

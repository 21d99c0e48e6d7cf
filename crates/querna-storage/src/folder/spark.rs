//! What Spark asks of a table: its types and its names.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use hashbrown::HashSet;
use parquet::basic::Compression;
use querna_expr::Type;
use querna_expr::types::{self, DECIMAL_DIGITS};

use crate::error::Attempt;

/// The default of `spark.sql.sources.bucketing.maxBuckets`.
pub(super) const MOST_BUCKETS: i64 = 100_000;

/// The columns as Spark would read them from files with this compression, unless it cannot.
pub(super) fn fields(columns: &[Field], compression: Compression) -> Attempt<Vec<Field>> {
    if let Compression::BROTLI(_) = compression {
        return Err("Spark comes without a brotli codec; use snappy, zstd, gzip or lz4".into());
    }
    check_names(columns.iter())?;
    let read = |field: &Field| {
        let read = read_as(field).map_err(|cause| format!("column {:?}: {cause}", field.name()))?;
        Ok(types::internal_field(&read))
    };
    columns.iter().map(read).collect()
}

fn check_names<'a>(fields: impl Iterator<Item = &'a Field>) -> Attempt<()> {
    let mut seen = HashSet::new();
    for name in fields.map(Field::name) {
        // Quotes have no escapes: Spark expands `${...}` inside them, and scripts are split at the ends of lines.
        if name.is_empty() || name.contains("${") || name.contains(char::is_control) {
            return Err(format!("Spark's SQL cannot quote the name {name:?}; rename it").into());
        }
        if !seen.insert(name.to_lowercase()) {
            return Err(format!("Spark cannot tell two columns named {name:?} apart; rename one").into());
        }
    }
    Ok(())
}

/// The field that Spark reads from a Parquet column of this one's type.
fn read_as(field: &Field) -> Attempt<Field> {
    use DataType::*;
    let (own, data_type) = (Type::of(field), field.data_type());
    let refuse = |to: &str| Err(format!("Spark cannot read {own}; cast it to {to}").into());
    let inner = |field: &FieldRef| read_as(field);
    let read = match data_type {
        // A UUID, or a time in a model's calendar, is more than the values that Spark would see.
        _ if !own.is_plain() && !own.is_numeric() && own != Type::Json => return refuse("VARCHAR"),
        Boolean | Int8 | Int16 | Int32 | Int64 | Float32 | Float64 | Date32 => data_type.clone(),
        Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => data_type.clone(),
        UInt8 => Int16,
        UInt16 | Null => Int32,
        UInt32 | Duration(_) => Int64,
        UInt64 => Decimal128(20, 0),
        Float16 => Float32,
        Date64 => Date32,
        Timestamp(TimeUnit::Nanosecond, None) => return refuse("TIMESTAMP, which has microseconds"),
        Timestamp(TimeUnit::Nanosecond, Some(_)) => {
            return Err("Spark cannot read nanoseconds; cast it to TIMESTAMPTZ, which has microseconds".into());
        }
        Timestamp(_, zone) => Timestamp(TimeUnit::Microsecond, zone.clone()),
        Decimal32(digits, scale) | Decimal64(digits, scale) | Decimal128(digits, scale) | Decimal256(digits, scale) => {
            if *digits > DECIMAL_DIGITS || *scale < 0 {
                return refuse("a DECIMAL of at most 38 digits, or to VARCHAR");
            }
            Decimal128(*digits, *scale)
        }
        Dictionary(_, values) => read_as(&field.clone().with_data_type(values.as_ref().clone()))?.data_type().clone(),
        RunEndEncoded(_, values) => read_as(values)?.data_type().clone(),
        List(item) | ListView(item) | FixedSizeList(item, _) => List(Arc::new(inner(item)?)),
        LargeList(item) | LargeListView(item) => LargeList(Arc::new(inner(item)?)),
        Map(entries, is_sorted) => Map(Arc::new(inner(entries)?), *is_sorted),
        Struct(fields) if !fields.is_empty() => {
            check_names(fields.iter().map(AsRef::as_ref))?;
            Struct(fields.iter().map(inner).collect::<Attempt<_>>()?)
        }
        _ => return refuse("VARCHAR"),
    };
    Ok(Field::new(field.name(), read, field.is_nullable()))
}

/// The types directly inside a type that [`read_as`] gave.
pub(super) fn parts(data_type: &DataType) -> Vec<&DataType> {
    match data_type {
        DataType::List(inner) | DataType::LargeList(inner) | DataType::Map(inner, _) => vec![inner.data_type()],
        DataType::Struct(fields) => fields.iter().map(|field| field.data_type()).collect(),
        _ => Vec::new(),
    }
}

/// What to know of buckets on these keys.
pub(super) fn warnings<'a>(keys: impl Iterator<Item = &'a Field>) -> Vec<String> {
    fn has_float(data_type: &DataType) -> bool {
        data_type.is_floating() || parts(data_type).into_iter().any(has_float)
    }
    let warning = |key: &Field| {
        format!("Spark shuffles joins on floats even when they are bucketed; cast the key {:?} to DECIMAL", key.name())
    };
    keys.filter(|key| has_float(key.data_type())).map(warning).collect()
}

//! What Spark asks of a bucketed table: its types, its names, and the statements that register it.

use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use hashbrown::HashSet;
use querna_expr::types::{self, DECIMAL_DIGITS, sql_name};

use super::layout::Layout;
use crate::error::Attempt;

/// The default of `spark.sql.sources.bucketing.maxBuckets`.
pub(super) const MOST_BUCKETS: i64 = 100_000;

/// The underscore hides it from Spark's scans.
pub(super) const STATEMENTS_FILE: &str = "_spark_table.sql";

/// Gives each column the type that Spark would read it as, and refuses what Spark would get wrong.
pub(super) fn conform(layout: &mut Layout) -> Attempt<()> {
    check_names(layout.fields.iter())?;
    for field in &mut layout.fields {
        let read_as = read_as(field.data_type()).map_err(|cause| format!("column {:?}: {cause}", field.name()))?;
        field.set_data_type(types::internal(&read_as));
    }
    // Spark puts NULLs first at every depth, and the engine only at the top.
    match layout.sort.iter().map(|&column| &layout.fields[column]).find(|field| field.data_type().is_nested()) {
        Some(field) => {
            Err(format!("SORT_BY cannot take the nested column {:?}; sort by its parts", field.name()).into())
        }
        None => Ok(()),
    }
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

/// The type that Spark reads from a Parquet column of this type.
fn read_as(data_type: &DataType) -> Attempt<DataType> {
    use DataType::*;
    let refuse = |to: &str| Err(format!("Spark cannot read {}; cast it to {to}", sql_name(data_type)).into());
    let inner = |field: &FieldRef| Attempt::Ok(field.as_ref().clone().with_data_type(read_as(field.data_type())?));
    Ok(match data_type {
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
        Dictionary(_, values) => read_as(values)?,
        RunEndEncoded(_, values) => read_as(values.data_type())?,
        List(item) | ListView(item) | FixedSizeList(item, _) => List(Arc::new(inner(item)?)),
        LargeList(item) | LargeListView(item) => LargeList(Arc::new(inner(item)?)),
        Map(entries, is_sorted) => Map(Arc::new(inner(entries)?), *is_sorted),
        Struct(fields) if !fields.is_empty() => {
            check_names(fields.iter().map(AsRef::as_ref))?;
            Struct(fields.iter().map(inner).collect::<Attempt<_>>()?)
        }
        _ => return refuse("VARCHAR"),
    })
}

/// A type that [`read_as`] gave, as Spark spells it.
fn type_name(data_type: &DataType) -> String {
    use DataType::*;
    match data_type {
        Int32 => "INT".to_owned(),
        Utf8 | LargeUtf8 | Utf8View => "STRING".to_owned(),
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => "BINARY".to_owned(),
        Timestamp(_, Some(_)) => "TIMESTAMP".to_owned(),
        Timestamp(_, None) => "TIMESTAMP_NTZ".to_owned(),
        List(item) | LargeList(item) => format!("ARRAY<{}>", type_name(item.data_type())),
        Struct(fields) => {
            format!(
                "STRUCT<{}>",
                listed(fields, |field| format!("{}: {}", quote(field.name()), type_name(field.data_type())))
            )
        }
        Map(..) => format!("MAP<{}>", listed(parts(data_type).into_iter().flat_map(parts), type_name)),
        same => sql_name(same),
    }
}

/// The types directly inside a type that [`read_as`] gave.
fn parts(data_type: &DataType) -> Vec<&DataType> {
    match data_type {
        DataType::List(inner) | DataType::LargeList(inner) | DataType::Map(inner, _) => vec![inner.data_type()],
        DataType::Struct(fields) => fields.iter().map(|field| field.data_type()).collect(),
        _ => Vec::new(),
    }
}

fn quote(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

fn listed<T>(items: impl IntoIterator<Item = T>, show: impl Fn(T) -> String) -> String {
    Vec::from_iter(items.into_iter().map(show)).join(", ")
}

/// The script that registers a bucketed folder, as a table that is named after it.
pub(super) fn statements(layout: &Layout, folder: &Path) -> Option<String> {
    let buckets = layout.buckets.as_ref()?;
    // Spark's catalog takes only these characters in the name of a table.
    let table = folder.file_name().map_or("exported".into(), |name| name.to_string_lossy());
    let table = quote(&table.replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
    let names = |columns: &[usize]| listed(columns, |&column| quote(layout.fields[column].name()));
    let columns = layout.stored.iter().chain(&layout.partitions).map(|&column| &layout.fields[column]);
    let columns = columns.map(|field| format!("  {} {}", quote(field.name()), type_name(field.data_type())));

    let mut script = format!("CREATE TABLE {table} (\n{}\n)\nUSING parquet\n", Vec::from_iter(columns).join(",\n"));
    if !layout.partitions.is_empty() {
        script += &format!("PARTITIONED BY ({})\n", names(&layout.partitions));
    }
    script += &format!("CLUSTERED BY ({}) ", names(&buckets.keys));
    if !layout.sort.is_empty() {
        script += &format!("SORTED BY ({}) ", names(&layout.sort));
    }
    script += &format!("INTO {} BUCKETS\nLOCATION '${{location}}';\n", buckets.count);
    if !layout.partitions.is_empty() {
        script += &format!("MSCK REPAIR TABLE {table};\n");
    }
    Some(script)
}

pub(super) fn warnings(layout: &Layout) -> Vec<String> {
    fn has_float(data_type: &DataType) -> bool {
        data_type.is_floating() || parts(data_type).into_iter().any(has_float)
    }
    let keys = layout.buckets.iter().flat_map(|buckets| &buckets.keys).map(|&key| &layout.fields[key]);
    let warning = |key: &Field| {
        format!("Spark shuffles joins on floats even when they are bucketed; cast the key {:?} to DECIMAL", key.name())
    };
    keys.filter(|key| has_float(key.data_type())).map(warning).collect()
}

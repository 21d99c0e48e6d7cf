//! The statements that register an exported folder as a table of Spark's.

use std::path::Path;

use arrow::datatypes::{DataType, Field};
use querna_expr::types::sql_name;

use super::layout::Layout;
use super::names::OWN_FILES;
use super::spark::parts;

/// The underscore hides it from Spark's scans.
pub(super) const SCRIPT: &str = "_spark_table.sql";

const CLUSTERED: &str = "CLUSTERED BY";

/// The script for a table that is named after the folder. `fields` are the layout's, as Spark reads them.
///
/// It can be run again, and then registers the table anew, since its buckets or types may have changed. Dropping a table
/// that Spark manages would delete its data, so the script first makes sure that a table of that name is an export. That
/// check is a `CACHE`, because Spark runs a `SELECT` only if its caller asks for the rows.
pub(super) fn script(layout: &Layout, fields: &[Field], folder: &Path) -> String {
    // Spark's catalog takes only these characters in the name of a table.
    let name = folder.file_name().map_or("exported".into(), |name| name.to_string_lossy());
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let (table, definition) = (quote(&name), definition(layout, fields));
    let mut script = format!(
        "CREATE TABLE IF NOT EXISTS {table} {definition};
REFRESH TABLE {table};
DROP VIEW IF EXISTS querna_check;
CACHE TABLE querna_check AS
SELECT assert_true(file LIKE '{OWN_FILES}', 'The table {name} is not an export of querna, so it is left as it is.')
FROM (SELECT input_file_name() AS file FROM {table} LIMIT 1);
DROP VIEW querna_check;
DROP TABLE IF EXISTS {table};
CREATE TABLE {table} {definition};
"
    );
    if !layout.partitions.is_empty() {
        script += &format!("MSCK REPAIR TABLE {table};\n");
    }
    script
}

fn definition(layout: &Layout, fields: &[Field]) -> String {
    let columns = layout.stored.iter().chain(&layout.partitions).map(|&column| &fields[column]);
    let columns = columns.map(|field| format!("  {} {}", quote(field.name()), type_name(field.data_type())));
    let mut lines = vec![format!("(\n{}\n)\nUSING parquet", Vec::from_iter(columns).join(",\n"))];
    if !layout.partitions.is_empty() {
        lines.push(format!("PARTITIONED BY ({})", listed(layout.names(&layout.partitions), quote)));
    }
    lines.extend(buckets_clause(layout));
    lines.push("LOCATION '${location}'".into());
    lines.join("\n")
}

/// The line of the script that declares the buckets, if there are any.
pub(super) fn buckets_clause(layout: &Layout) -> Option<String> {
    let (buckets, names) = (layout.buckets.as_ref()?, |columns| listed(layout.names(columns), quote));
    let sorted = if layout.sort.is_empty() { String::new() } else { format!("SORTED BY ({}) ", names(&layout.sort)) };
    Some(format!("{CLUSTERED} ({}) {sorted}INTO {} BUCKETS", names(&buckets.keys), buckets.count))
}

/// That line in a script.
pub(super) fn buckets_in(script: &str) -> Option<&str> {
    script.lines().find(|line| line.starts_with(CLUSTERED))
}

/// A type that Spark reads, as Spark spells it.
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

fn quote(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

fn listed<T>(items: impl IntoIterator<Item = T>, show: impl Fn(T) -> String) -> String {
    Vec::from_iter(items.into_iter().map(show)).join(", ")
}

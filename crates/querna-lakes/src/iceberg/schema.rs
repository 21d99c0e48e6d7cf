//! A table's columns, which files know by their ids.

use arrow::datatypes::{Field, TimeUnit};
use hashbrown::HashMap;
use querna_expr::Type;
use querna_source::fileset::Identity;
use querna_source::{Cause, Failure};
use serde_json::Value;

use super::metadata::Table;

/// The names of each id in files that have no ids, if the table gives any.
type NameMapping<'a> = Option<HashMap<i64, Vec<&'a str>>>;

/// The id and the field of each column.
pub(super) fn columns(table: &Table, schema: &Value) -> Result<Vec<(i64, Field)>, Cause> {
    fn gather<'a>(entries: &'a Value, names: &mut HashMap<i64, Vec<&'a str>>) {
        for entry in entries.as_array().into_iter().flatten() {
            let own = entry["names"].as_array().into_iter().flatten().filter_map(Value::as_str);
            names.extend(entry["field-id"].as_i64().map(|id| (id, own.collect())));
            gather(&entry["fields"], names);
        }
    }

    let text = table.metadata.properties.get("schema.name-mapping.default").and_then(Value::as_str);
    let entries: Option<Value> = text.map(serde_json::from_str).transpose()?;
    let mapping = entries.as_ref().map(|entries| {
        let mut names = HashMap::new();
        gather(entries, &mut names);
        names
    });
    let columns = members(schema, &mapping)?;
    if columns.is_empty() { Err("it has no columns".into()) } else { Ok(columns) }
}

fn members(structure: &Value, mapping: &NameMapping) -> Result<Vec<(i64, Field)>, Cause> {
    let member = |member: &Value| -> Result<_, Cause> {
        let (id, name) =
            member["id"].as_i64().zip(member["name"].as_str()).ok_or("a field lacks its id or its name")?;
        let data_type = type_of(&member["type"], mapping)?;
        let names = mapping.as_ref().map_or(vec![name], |mapping| mapping.get(&id).cloned().unwrap_or_default());
        let default = default_of(&member["initial-default"], &data_type, name)?;
        Ok((id, Identity { id: Some(id), names, default }.mark(data_type.field(name))))
    };
    structure["fields"].as_array().ok_or("a struct of its schema has no fields")?.iter().map(member).collect()
}

/// The value in files that are older than a field, as SQL spells it.
fn default_of(value: &Value, data_type: &Type, name: &str) -> Result<Option<String>, Failure> {
    Ok(match value {
        Value::Null => None,
        Value::String(hex) if *data_type == Type::Blob => {
            Some(hex.as_bytes().chunks(2).map(|byte| format!("\\x{}", String::from_utf8_lossy(byte))).collect())
        }
        Value::String(text) => Some(text.clone()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => return Err(Failure::unsupported(format!("the nested default of {name:?} is not supported"))),
    })
}

fn type_of(spelled: &Value, mapping: &NameMapping) -> Result<Type, Cause> {
    let inner = |key: &str| type_of(&spelled[key], mapping);
    Ok(match spelled.as_str().or(spelled["type"].as_str()).ok_or("a field of its schema has no type")? {
        "struct" => Type::Struct(members(spelled, mapping)?.into_iter().map(|(_, field)| field).collect()),
        "list" => Type::list(&inner("element")?),
        "map" => Type::map(&inner("key")?, &inner("value")?),
        "unknown" => Type::Null,
        "boolean" => Type::Boolean,
        "int" => Type::Int32,
        "long" => Type::Int64,
        "float" => Type::Float32,
        "double" => Type::Float64,
        "string" => Type::Text,
        "uuid" => Type::Uuid,
        "date" => Type::Date,
        "time" => Type::TIME,
        "timestamp" => Type::TIMESTAMP,
        "timestamptz" => Type::timestamp_tz(),
        "timestamp_ns" => Type::Timestamp(TimeUnit::Nanosecond, None),
        "timestamptz_ns" => Type::Timestamp(TimeUnit::Nanosecond, Some("UTC".into())),
        bytes if bytes == "binary" || bytes.starts_with("fixed[") => Type::Blob,
        decimal if decimal.starts_with("decimal(") => decimal.parse()?,
        other => return Err(Failure::unsupported(format!("Iceberg's type {other} is not supported")).into()),
    })
}

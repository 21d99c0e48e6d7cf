//! A table's columns, and what they are called in its files.

use arrow::datatypes::Field;
use querna_expr::Type;
use querna_source::fileset::Identity;
use querna_source::{Cause, Failure};
use serde_json::Value;

use super::actions::{Metadata, Protocol};

pub(super) struct Column {
    pub field: Field,
    /// Its name in files, partition values and statistics.
    pub stored_name: String,
    /// Whether earlier files have it in a narrower type.
    pub is_widened: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Mapping {
    None,
    Name,
    Id,
}

pub(super) fn columns(metadata: &Metadata, protocol: &Protocol) -> Result<Vec<Column>, Cause> {
    if let Some(format) = metadata.format.as_ref().filter(|format| !format.provider.eq_ignore_ascii_case("parquet")) {
        return Err(Failure::unsupported(format!("Delta Lake on files of {} is not supported", format.provider)).into());
    }
    let may_map =
        protocol.min_reader_version == 2 || protocol.reader_features.iter().flatten().any(|it| it == "columnMapping");
    let mode = metadata.configuration.as_ref().and_then(|all| all.get("delta.columnMapping.mode")?.as_deref());
    let mapping = match mode.filter(|_| may_map).map(str::to_ascii_lowercase).as_deref() {
        None | Some("none") => Mapping::None,
        Some("name") => Mapping::Name,
        Some("id") => Mapping::Id,
        Some(mode) => return Err(Failure::unsupported(format!("the column mapping {mode:?} is not supported")).into()),
    };
    let columns =
        members(&serde_json::from_str(metadata.schema_string.as_deref().ok_or("it has no schema")?)?, mapping)?;
    if columns.is_empty() { Err("it has no columns".into()) } else { Ok(columns) }
}

fn members(structure: &Value, mapping: Mapping) -> Result<Vec<Column>, Cause> {
    let member = |member: &Value| -> Result<_, Cause> {
        let (name, about) = (member["name"].as_str().ok_or("a field of its schema has no name")?, &member["metadata"]);
        let unmapped = || format!("the column {name:?} lacks its mapping");
        let stored_name = match mapping {
            Mapping::None => name,
            _ => about["delta.columnMapping.physicalName"].as_str().ok_or_else(unmapped)?,
        };
        let id = (mapping == Mapping::Id).then(|| about["delta.columnMapping.id"].as_i64().ok_or_else(unmapped));
        let identity = Identity { id: id.transpose()?, names: vec![stored_name], default: None };
        let field = identity.mark(type_of(&member["type"], mapping)?.field(name));
        Ok(Column { field, stored_name: stored_name.to_owned(), is_widened: about.get("delta.typeChanges").is_some() })
    };
    structure["fields"].as_array().ok_or("a struct of its schema has no fields")?.iter().map(member).collect()
}

fn type_of(spelled: &Value, mapping: Mapping) -> Result<Type, Cause> {
    let inner = |key: &str| type_of(&spelled[key], mapping);
    Ok(match spelled.as_str().or(spelled["type"].as_str()).ok_or("a field of its schema has no type")? {
        "struct" => Type::Struct(members(spelled, mapping)?.into_iter().map(|column| column.field).collect()),
        "array" => Type::list(&inner("elementType")?),
        "map" => Type::map(&inner("keyType")?, &inner("valueType")?),
        "udt" => inner("sqlType")?,
        "void" => Type::Null,
        "boolean" => Type::Boolean,
        "byte" => Type::Int8,
        "short" => Type::Int16,
        "integer" => Type::Int32,
        "long" => Type::Int64,
        "float" => Type::Float32,
        "double" => Type::Float64,
        "string" => Type::Text,
        "binary" => Type::Blob,
        "date" => Type::Date,
        "timestamp" => Type::timestamp_tz(),
        "timestamp_ntz" => Type::TIMESTAMP,
        decimal if decimal.starts_with("decimal(") => decimal.parse()?,
        other => return Err(Failure::unsupported(format!("Delta Lake's type {other} is not supported")).into()),
    })
}

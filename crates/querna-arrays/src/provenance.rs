//! What a column knows of the array that it comes from, so that an export can be like it.
//!
//! It travels in the metadata of the column's field. Attributes that are text are keys of their own, such as `units`,
//! which an aggregate may keep alone. The rest is a record in JSON. Tables and files keep it, and their values can be
//! changed, so a writer checks all that the record says against the values.

use std::sync::Arc;

use arrow::array::Array;
use arrow::compute::kernels::cmp;
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use querna_expr::Symbol;
use querna_source::Source;
use serde_json::{Map, Value, json};

use crate::cf::OWN_TYPE;
use crate::model::{Attribute, AttributeKind, Attributes, Number};
use crate::values;
use crate::zarr::json;

const RECORD: &str = "querna:array";
/// How it is stored, and for a dimension the attributes of its file. These are apart, since files that are alike differ in
/// them, and a union keeps only the keys that agree.
const STORED: &str = "querna:storage";
const GLOBAL: &str = "querna:global";
/// A dimension that descends has this key, once its file can no longer be asked.
const DESCENDING: &str = "querna:descending";
const VERSION: u64 = 1;

/// Attributes that say how values are stored.
const STORAGE: [&str; 10] = [
    "_FillValue",
    "missing_value",
    "scale_factor",
    "add_offset",
    "valid_range",
    "valid_min",
    "valid_max",
    "_Unsigned",
    "dtype",
    OWN_TYPE,
];

/// Attributes of a format or a library, which would be wrong or forbidden in another file.
const BOOKKEEPING: [&str; 14] = [
    "CLASS",
    "NAME",
    "DIMENSION_LIST",
    "DIMENSION_LABELS",
    "REFERENCE_LIST",
    "_ARRAY_DIMENSIONS",
    "_NCProperties",
    "_nc3_strict",
    "_Encoding",
    "_Format",
    "encoding-type",
    "encoding-version",
    "openPMD",
    "unitSI",
];

/// The starts of more such names, and of the keys that mean something else on a field.
const RESERVED: [&str; 8] = ["_Netcdf4", "_nczarr", "_NCZARR", "MATLAB_", "querna:", "ARROW:", "PARQUET:", "_PL_"];

#[derive(Clone, Debug, Default)]
pub(crate) struct Provenance {
    /// The array's own name, and those of its dimensions.
    pub name: String,
    pub dimensions: Vec<String>,
    pub role: Option<ArrayRole>,
    /// Equal for the arrays of datasets that have the same dimensions.
    pub family: u64,
    pub is_unlimited: bool,
    pub is_descending: bool,
    /// The type of its stored numbers, and the attributes that decode those.
    pub stored: Option<DataType>,
    pub storage: Attributes,
    /// Those that only describe it.
    pub attributes: Attributes,
    /// For a dimension, those of its file.
    pub global: Attributes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ArrayRole {
    /// The coordinate of a dimension.
    Dimension,
    /// A dimension that has none.
    Indices,
    /// An array that the attribute `coordinates` names.
    Auxiliary,
    Data,
}

const ROLES: [(ArrayRole, &str); 4] = [
    (ArrayRole::Dimension, "dimension"),
    (ArrayRole::Indices, "indices"),
    (ArrayRole::Auxiliary, "auxiliary"),
    (ArrayRole::Data, "data"),
];

/// Whether an attribute says how the values of an array are stored.
pub(crate) fn is_storage(name: &str, is_time: bool) -> bool {
    STORAGE.contains(&name) || is_time && matches!(name, "units" | "calendar")
}

/// Whether an attribute of this name can be given to another file.
pub(crate) fn is_portable(name: &str) -> bool {
    let is_reserved = BOOKKEEPING.contains(&name) || RESERVED.iter().any(|start| name.starts_with(start));
    !is_reserved && !name.is_empty() && !name.contains(['/', '\0'])
}

/// Those that describe an array or a file, and would describe a copy as well. A writer makes `coordinates` anew.
pub(crate) fn descriptive(attributes: impl IntoIterator<Item = Attribute>, is_time: bool) -> Attributes {
    let kept = attributes.into_iter().filter_map(|it| match it.kind {
        _ if !is_portable(&it.name) || is_storage(&it.name, is_time) || it.name == "coordinates" => None,
        AttributeKind::Unreadable => None,
        AttributeKind::Empty => Some(Attribute::of_text(it.name, "")),
        _ => Some(it),
    });
    Attributes(kept.collect())
}

impl Provenance {
    /// What a field says. A record that is damaged, or of another version, says nothing.
    pub fn of(field: &Field) -> Self {
        let symbol = Symbol::of(field);
        let parsed = |key: &str| {
            let record = serde_json::from_str::<Value>(symbol.attributes().get(key)?).ok();
            record.filter(|record| record["version"] == VERSION)
        };
        let [record, stored, global] = [RECORD, STORED, GLOBAL].map(|key| parsed(key).unwrap_or_default());
        let texts = symbol.attributes().iter().map(|(name, text)| Attribute::of_text(name, text));
        let names = record["dimensions"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let is_time = symbol.data_type().has_date();
        Self {
            name: record["name"].as_str().unwrap_or(field.name()).to_owned(),
            dimensions: names.map(str::to_owned).collect(),
            role: ROLES.iter().find(|(_, name)| record["role"] == *name).map(|(role, _)| *role),
            family: record["family"].as_u64().unwrap_or_default(),
            is_unlimited: record["unlimited"] == true,
            is_descending: symbol.attributes().contains_key(DESCENDING),
            stored: number_type(&stored["type"]),
            storage: Attributes(from_json(&stored["attributes"]).filter(|it| is_storage(&it.name, true)).collect()),
            attributes: descriptive(texts.chain(from_json(&record["attributes"])), is_time),
            global: descriptive(from_json(&global["attributes"]), false),
        }
    }

    /// The inverse of [`Self::of`].
    pub fn attach(&self, mut field: Field) -> Field {
        let (texts, others): (Vec<_>, Vec<_>) = self.attributes.0.iter().partition(|it| it.kind == AttributeKind::Text);
        let record = json!({
            "version": VERSION,
            "name": self.name,
            "dimensions": self.dimensions,
            "role": ROLES.iter().find(|(role, _)| Some(*role) == self.role).map(|(_, name)| name),
            "family": self.family,
            "unlimited": self.is_unlimited,
            "attributes": to_json(others),
        });
        let metadata = field.metadata_mut();
        metadata.extend(texts.into_iter().map(|attribute| (&attribute.name, &attribute.text)));
        metadata.insert(RECORD, record.to_string());
        if let Some(stored) = self.stored.as_ref().filter(|_| !self.storage.0.is_empty()) {
            let record =
                json!({"version": VERSION, "type": stored.to_string(), "attributes": to_json(&self.storage.0)});
            metadata.insert(STORED, record.to_string());
        }
        if !self.global.0.is_empty() {
            metadata.insert(GLOBAL, json!({"version": VERSION, "attributes": to_json(&self.global.0)}).to_string());
        }
        field
    }

    pub fn is_dimension(&self) -> bool {
        matches!(self.role, Some(ArrayRole::Dimension | ArrayRole::Indices))
    }

    /// Whether `other` is a dimension of this array's dataset, and not of the array.
    pub fn lacks(&self, other: &Self) -> bool {
        let is_related = self.role.is_some() && other.is_dimension() && self.family == other.family;
        is_related && !other.dimensions.iter().any(|name| self.dimensions.contains(name))
    }
}

/// Each value is text, `{"json": value}`, or `{"type": "Int16", "values": ["1", "2"]}`, which loses no digit.
pub(crate) fn to_json<'a>(attributes: impl IntoIterator<Item = &'a Attribute>) -> Map<String, Value> {
    let spelled = |number: &Number| match number {
        Number::Integer(value) => value.to_string(),
        Number::Float(value) => format!("{value:?}"),
    };
    let value = |attribute: &Attribute| match &attribute.kind {
        AttributeKind::Numbers(own) => {
            json!({"type": own.to_string(), "values": attribute.numbers.iter().map(spelled).collect::<Vec<_>>()})
        }
        AttributeKind::Json => json!({"json": json::of_attribute(attribute)}),
        _ => attribute.text.as_str().into(),
    };
    attributes.into_iter().map(|attribute| (attribute.name.clone(), value(attribute))).collect()
}

fn from_json(entries: &Value) -> impl Iterator<Item = Attribute> {
    let number = |word: &Value| {
        let word = word.as_str()?;
        word.parse().map(Number::Integer).or_else(|_| word.parse().map(Number::Float)).ok()
    };
    entries.as_object().into_iter().flatten().filter_map(move |(name, entry)| {
        let Some(data_type) = number_type(&entry["type"]) else {
            return Some(json::attribute(name, entry.get("json").unwrap_or(entry)));
        };
        let numbers: Vec<Number> = entry["values"].as_array()?.iter().map(number).collect::<Option<_>>()?;
        values::attribute(name.clone(), &values::of_numbers(&numbers, &data_type)?).ok()
    })
}

fn number_type(name: &Value) -> Option<DataType> {
    use DataType::*;
    let known = [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float32, Float64];
    name.as_str().and_then(|name| known.into_iter().find(|data_type| data_type.to_string() == name))
}

/// The first of `sources` that has the array which a field comes from, and its column there.
pub(crate) fn source_of<'a>(field: &Field, sources: &'a [Arc<dyn Source>]) -> Option<(&'a dyn Source, usize)> {
    field.metadata().get(RECORD)?;
    let agrees = |own: &FieldRef| {
        let agrees_in = |key: &&str| field.metadata().get(key).is_none_or(|it| own.metadata().get(key) == Some(it));
        [RECORD, STORED, GLOBAL].iter().all(agrees_in)
    };
    sources.iter().find_map(|source| Some((&**source, source.schema().fields().iter().position(agrees)?)))
}

/// Whether each value is greater than the one before, or with `descending` less.
pub(crate) fn is_monotonic(values: &dyn Array, descending: bool) -> bool {
    let Some(steps) = values.len().checked_sub(1) else { return true };
    let (earlier, later) = (values.slice(0, steps), values.slice(1, steps));
    let holds = if descending { cmp::gt(&earlier, &later) } else { cmp::lt(&earlier, &later) };
    holds.is_ok_and(|holds| holds.true_count() == steps)
}

/// Whether a dimension descends in each file that has several values of it, and some file has.
pub(crate) fn descends(files: &[impl AsRef<dyn Array>]) -> bool {
    let mut telling = files.iter().map(AsRef::as_ref).filter(|values| values.len() > 1).peekable();
    telling.peek().is_some() && telling.all(|values| is_monotonic(values, true))
}

/// Marks the columns that are descending dimensions of `sources`. That takes a read, which a mere query is spared.
pub fn with_directions(schema: SchemaRef, sources: &[Arc<dyn Source>]) -> SchemaRef {
    let marked = |field: &FieldRef| match source_of(field, sources).map(|(source, column)| source.coordinates(column)) {
        Some(Ok(files)) if descends(&files) => {
            Arc::new(field.as_ref().clone().with_metadata(field.metadata().clone().with(DESCENDING, "true")))
        }
        // The query reports a coordinate that cannot be read.
        _ => field.clone(),
    };
    if sources.is_empty() {
        schema
    } else {
        Arc::new(Schema::new(schema.fields().iter().map(marked).collect::<Fields>()))
    }
}

/// The positions of the columns that are dimensions of arrays, in the order of the array that has the most.
pub fn dimension_columns(schema: &Schema) -> Vec<usize> {
    let all: Vec<Provenance> = schema.fields().iter().map(|field| Provenance::of(field)).collect();
    let is_first = |&column: &usize| {
        let is_same = |other: &Provenance| other.is_dimension() && other.dimensions == all[column].dimensions;
        all[column].is_dimension() && !all[..column].iter().any(is_same)
    };
    let mut columns: Vec<usize> = (0..all.len()).filter(is_first).collect();
    if let Some(widest) = all.iter().rev().max_by_key(|it| it.dimensions.len()).filter(|it| !it.is_dimension()) {
        columns.sort_by_key(|&column| widest.dimensions.iter().position(|it| all[column].dimensions.contains(it)));
    }
    columns
}

//! Zarr's metadata documents, as Python writes them.

use arrow::datatypes::DataType;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::error::{Fault, fault};
use crate::model::{Attribute, AttributeKind, Attributes, Number};

const BARE_WORDS: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

/// Starts, as JSON spells it, the string that stands for a bare word in a document that is being edited.
const BARE_MARK: &str = "\\u0000bare ";

/// Parses JSON in which `NaN`, `Infinity` and `-Infinity` may stand bare. They become the strings that Zarr specifies.
pub(super) fn parse(bytes: &[u8]) -> Result<Value, Fault> {
    parse_marking(bytes, "")
}

/// A document with a change. Bare words stay bare, since Python would take them for text in quotes.
pub(super) fn edited(bytes: &[u8], edit: impl FnOnce(&mut Value)) -> Result<Vec<u8>, Fault> {
    let mut document = parse_marking(bytes, BARE_MARK)?;
    edit(&mut document);
    let unmarked = |text: String, word: &&str| text.replace(&format!("\"{BARE_MARK}{word}\""), word);
    Ok(BARE_WORDS.iter().fold(serde_json::to_string_pretty(&document)?, unmarked).into_bytes())
}

fn parse_marking(bytes: &[u8], mark: &str) -> Result<Value, Fault> {
    let mut strict = Vec::with_capacity(bytes.len());
    let (mut rest, mut in_string) = (bytes, false);
    while let Some(&byte) = rest.first() {
        let word = BARE_WORDS.into_iter().find(|word| !in_string && rest.starts_with(word.as_bytes()));
        let len = word.map_or(if in_string && byte == b'\\' { rest.len().min(2) } else { 1 }, str::len);
        match word {
            Some(word) => strict.extend(format!("\"{mark}{word}\"").bytes()),
            None => strict.extend(&rest[..len]),
        }
        in_string ^= byte == b'"';
        rest = &rest[len..];
    }
    Ok(serde_json::from_slice(&strict)?)
}

pub(super) fn number(value: &Value) -> Option<Number> {
    match value {
        Value::Number(number) => number.as_i128().map(Number::Integer).or_else(|| number.as_f64().map(Number::Float)),
        Value::String(word) => match word.as_str() {
            "NaN" => Some(Number::Float(f64::NAN)),
            "Infinity" => Some(Number::Float(f64::INFINITY)),
            "-Infinity" => Some(Number::Float(f64::NEG_INFINITY)),
            _ => None,
        },
        _ => None,
    }
}

pub(super) fn base64(value: &Value) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(value.as_str()?).ok()
}

/// A list of whole numbers, such as a shape.
pub(super) fn sizes(document: &Value, field: &str) -> Result<Vec<u64>, Fault> {
    let sizes = document[field].as_array().and_then(|items| items.iter().map(Value::as_u64).collect());
    sizes.ok_or_else(|| fault!("'{field}' is {}, not a list of whole numbers", document[field]))
}

/// The name and configuration of a version 3 extension point, which may be given by name alone.
pub(super) fn extension(value: &Value) -> (&str, &Value) {
    (value.as_str().or(value["name"].as_str()).unwrap_or_default(), &value["configuration"])
}

pub(super) fn attributes(object: &Value) -> Attributes {
    Attributes(object.as_object().into_iter().flatten().map(|(name, value)| attribute(name, value)).collect())
}

pub(crate) fn attribute(name: &str, value: &Value) -> Attribute {
    let numbers = match value {
        Value::Array(items) => items.iter().map(number).collect(),
        _ => number(value).map(|number| vec![number]),
    };
    // xarray writes a float `_FillValue` of version 3 as the eight bytes of a double.
    let double = || Some(f64::from_le_bytes(base64(value).filter(|_| name == "_FillValue")?.try_into().ok()?));
    let (text, numbers) = match (numbers, double()) {
        (None, Some(double)) => (format!("{double:?}"), vec![Number::Float(double)]),
        (numbers, _) => (value.as_str().map_or_else(|| value.to_string(), str::to_owned), numbers.unwrap_or_default()),
    };
    let kind = match value {
        Value::String(_) => AttributeKind::Text,
        _ if value.is_i64() => AttributeKind::Numbers(DataType::Int64),
        _ if value.is_f64() => AttributeKind::Numbers(DataType::Float64),
        _ => AttributeKind::Json,
    };
    Attribute { name: name.to_owned(), text, numbers, kind }
}

/// The inverse of [`attribute`], but for the type of numbers.
pub(crate) fn of_attribute(attribute: &Attribute) -> Value {
    match (&attribute.kind, &attribute.numbers[..]) {
        (AttributeKind::Numbers(_), &[only]) => of_number(only),
        (AttributeKind::Numbers(_), numbers) => numbers.iter().copied().map(of_number).collect(),
        (AttributeKind::Json, _) => serde_json::from_str(&attribute.text).unwrap_or_default(),
        _ => attribute.text.as_str().into(),
    }
}

/// The inverse of [`number`].
pub(crate) fn of_number(number: Number) -> Value {
    match number {
        Number::Integer(value) => serde_json::Number::from_i128(value).map_or(Value::Null, Value::Number),
        Number::Float(value) if value.is_nan() => "NaN".into(),
        Number::Float(f64::INFINITY) => "Infinity".into(),
        Number::Float(f64::NEG_INFINITY) => "-Infinity".into(),
        Number::Float(value) => value.into(),
    }
}

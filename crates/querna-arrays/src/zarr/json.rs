//! Zarr's metadata documents, as Python writes them.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::error::{Fault, fault};
use crate::model::{Attribute, Attributes, Number};

/// Parses JSON in which `NaN`, `Infinity` and `-Infinity` may stand bare. They become the strings that Zarr specifies.
pub(super) fn parse(bytes: &[u8]) -> Result<Value, Fault> {
    let mut strict = Vec::with_capacity(bytes.len());
    let (mut rest, mut in_string) = (bytes, false);
    while let Some(&byte) = rest.first() {
        let word =
            ["NaN", "Infinity", "-Infinity"].into_iter().find(|word| !in_string && rest.starts_with(word.as_bytes()));
        let len = word.map_or(if in_string && byte == b'\\' { rest.len().min(2) } else { 1 }, str::len);
        match word {
            Some(word) => strict.extend(format!("\"{word}\"").bytes()),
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
    let attribute = |(name, value): (&String, &Value)| {
        let numbers = match value {
            Value::Array(items) => items.iter().map(number).collect(),
            _ => number(value).map(|number| vec![number]),
        };
        // xarray writes a float `_FillValue` of version 3 as the eight bytes of a double.
        let double = || Some(f64::from_le_bytes(base64(value).filter(|_| name == "_FillValue")?.try_into().ok()?));
        let (text, numbers) = match (numbers, double()) {
            (None, Some(double)) => (format!("{double:?}"), vec![Number::Float(double)]),
            (numbers, _) => {
                (value.as_str().map_or_else(|| value.to_string(), str::to_owned), numbers.unwrap_or_default())
            }
        };
        Attribute { name: name.clone(), text, numbers, is_32_bit: false }
    };
    Attributes(object.as_object().into_iter().flatten().map(attribute).collect())
}

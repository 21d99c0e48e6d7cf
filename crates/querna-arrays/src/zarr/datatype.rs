//! Zarr's data types and fill values.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray, StringViewArray, new_null_array};
use serde_json::Value;

use super::json;
use crate::element::numpy::{self, by_name, sized, tick};
use crate::element::{Element, MAX_ELEMENT_BYTES, Member, NoHeap, Order};
use crate::error::{Fault, ensure, fault};
use crate::model::Number;

/// Text and bytes of variable length are stored by a codec, so they have no size of their own.
pub(super) const TEXT: Element = Element::VariableText { size: 1 };
pub(super) const BYTES: Element = Element::VariableBytes { size: 1 };

/// A NumPy type, as version 2 and numcodecs name it: `"<f4"`, or a list of fields.
pub(super) fn numpy(dtype: &Value) -> Element {
    let element = match dtype {
        Value::String(code) => numpy::of_code(code),
        Value::Array(fields) => compound(fields.iter().map(|field| {
            let sides = field[2].as_array().into_iter().flatten().rev();
            let element = sides.map(size).try_fold(numpy(&field[1]), |item, count| {
                let count = count.filter(|count| count.saturating_mul(item.size()) <= MAX_ELEMENT_BYTES)?;
                Some(Element::Repeated { count, item: Box::new(item) })
            });
            Some((field[0].as_str()?, element?))
        })),
        _ => None,
    };
    element.unwrap_or_else(|| unsupported(dtype))
}

/// A version 3 type, whose byte order comes from the `bytes` codec.
pub(super) fn named(data_type: &Value, order: Order) -> Element {
    let (name, configuration) = json::extension(data_type);
    let of_length = |kind, unit: usize| sized(kind, size(&configuration["length_bytes"])? / unit, order);
    let tick = || tick(configuration["unit"].as_str()?, configuration["scale_factor"].as_u64()?.try_into().ok()?);
    let element = match name {
        "string" => Some(TEXT),
        "bytes" | "variable_length_bytes" => Some(BYTES),
        "fixed_length_utf32" => of_length("U", 4),
        "null_terminated_bytes" => of_length("S", 1),
        "raw_bytes" => of_length("V", 1),
        "numpy.datetime64" => tick().map(|tick| Element::Instant(order, tick)),
        "numpy.timedelta64" => tick().map(|tick| Element::Duration(order, tick)),
        "structured" | "struct" => compound(configuration["fields"].as_array().into_iter().flatten().map(|field| {
            let (name, data_type) =
                if field.is_array() { (&field[0], &field[1]) } else { (&field["name"], &field["data_type"]) };
            Some((name.as_str()?, named(data_type, order)))
        })),
        _ => by_name(name, order),
    };
    element.unwrap_or_else(|| unsupported(data_type))
}

fn unsupported(description: &Value) -> Element {
    Element::Unsupported { size: 1, description: format!("the Zarr type {description}") }
}

fn size(value: &Value) -> Option<usize> {
    value.as_u64()?.try_into().ok().filter(|&size| size > 0)
}

/// Packed fields. NumPy gives padding an empty name.
fn compound<'a>(fields: impl Iterator<Item = Option<(&'a str, Element)>>) -> Option<Element> {
    let (mut members, mut size) = (Vec::new(), 0);
    for field in fields {
        let (name, element) =
            field.filter(|(_, element)| element.unsupported().is_none() && size < MAX_ELEMENT_BYTES)?;
        let offset = size;
        size += element.size();
        if !name.is_empty() {
            members.push(Member { name: name.to_owned(), offset, element });
        }
    }
    (size > 0).then_some(Element::Compound { size, members })
}

/// The one cell that a `fill_value` describes. Null gives zero.
pub(super) fn fill(element: &Element, value: &Value) -> Result<ArrayRef, Fault> {
    Ok(match element {
        Element::Unsupported { .. } => new_null_array(&element.data_type(), 1),
        Element::VariableText { .. } | Element::Utf32 { .. } => Arc::new(StringViewArray::from(vec![match value {
            Value::String(text) => text.clone(),
            // zarr-python 2 gave every array the fill 0 unless told otherwise, and meant by it the type's own zero.
            _ if value.is_null() || is_zero(value) => String::new(),
            other => other.to_string(),
        }])),
        Element::VariableBytes { .. } => {
            Arc::new(BinaryViewArray::from_iter_values([json::base64(value).unwrap_or_default()]))
        }
        _ => {
            let mut bytes = Vec::new();
            append(element, value, &mut bytes)?;
            element.decode_metadata(bytes, &mut NoHeap)?
        }
    })
}

/// The fill 0 of text taken at its word, as zarr-python 3 takes it.
pub(super) fn literal_fill(element: &Element, value: &Value) -> Option<ArrayRef> {
    let is_text = matches!(element, Element::VariableText { .. } | Element::Utf32 { .. });
    (is_text && is_zero(value)).then(|| Arc::new(StringViewArray::from(vec![value.to_string()])) as _)
}

fn is_zero(value: &Value) -> bool {
    value.as_f64() == Some(0.0)
}

/// Older writers put numbers in quotes, spell `nan` and `inf` as Python does, or give a boolean for a number.
fn number(value: &Value) -> Option<Number> {
    match value {
        Value::Bool(flag) => Some(Number::Integer((*flag).into())),
        Value::String(text) => {
            let text = text.trim();
            text.parse().map(Number::Integer).ok().or_else(|| text.parse().map(Number::Float).ok())
        }
        _ => json::number(value),
    }
}

fn append(element: &Element, value: &Value, bytes: &mut Vec<u8>) -> Result<(), Fault> {
    let invalid = || fault!("the fill value {value} does not fit the type {element}");
    let end = bytes.len() + element.size();
    match (element, value) {
        (_, Value::Null) => {}
        (Element::Boolean, _) => bytes.push((number(value).ok_or_else(invalid)?.as_f64() != 0.0).into()),
        (Element::Complex(part), Value::Array(parts)) => {
            parts.iter().try_for_each(|value| append(&Element::Float(*part), value, bytes))?;
        }
        (Element::Complex(part), _) => append(&Element::Float(*part), value, bytes)?,
        (Element::Compound { members, .. }, Value::Object(_)) => {
            members.iter().try_for_each(|member| append(&member.element, &value[&member.name], bytes))?;
        }
        (Element::Utf32 { order, .. }, Value::String(text)) => {
            bytes.extend(text.chars().flat_map(|c| order.write(u32::from(c).into(), 4)))
        }
        (Element::Text { .. } | Element::Opaque { .. } | Element::Compound { .. }, _) => match value {
            Value::Array(items) => bytes.extend(items.iter().filter_map(Value::as_u64).map(|byte| byte as u8)),
            _ if is_zero(value) => {}
            // Before the specification asked for Base64, text stood as it was.
            Value::String(text) if matches!(element, Element::Text { .. }) => {
                bytes.extend(json::base64(value).unwrap_or_else(|| text.clone().into_bytes()))
            }
            _ => bytes.extend(json::base64(value).ok_or_else(invalid)?),
        },
        (Element::Float(float), Value::String(text)) if text.starts_with("0x") => {
            bytes.extend(float.order.write(u128::from_str_radix(&text[2..], 16).map_err(|_| invalid())?, float.size));
        }
        (Element::Instant(..) | Element::Duration(..), _) if value == "NaT" => {
            element.append(Number::Integer(i64::MIN.into()), bytes)?
        }
        (Element::Float(_), _) => element.append(number(value).ok_or_else(invalid)?, bytes)?,
        _ => element.append(Number::Integer(number(value).and_then(Number::as_integer).ok_or_else(invalid)?), bytes)?,
    }
    ensure!(bytes.len() <= end, "{}", invalid());
    bytes.resize(end, 0);
    Ok(())
}

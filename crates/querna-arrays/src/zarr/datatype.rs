//! Zarr's data types and fill values.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray, StringViewArray, new_null_array};
use serde_json::Value;

use super::json;
use crate::element::{Element, Float, Integer, Member, NoHeap, Order, Padding, Tick};
use crate::error::{Fault, ensure, fault};
use crate::model::Number;

/// A fill value is built whenever an array is listed, so an element is bounded far below a chunk.
const MAX_ELEMENT_BYTES: usize = 256 << 20;

/// Text and bytes of variable length are stored by a codec, so they have no size of their own.
pub(super) const TEXT: Element = Element::VariableText { size: 1 };
pub(super) const BYTES: Element = Element::VariableBytes { size: 1 };

/// A NumPy type, as version 2 and numcodecs name it: `"<f4"`, or a list of fields.
pub(super) fn numpy(dtype: &Value) -> Element {
    let element = match dtype {
        Value::String(code) => numpy_code(code),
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

fn numpy_code(code: &str) -> Option<Element> {
    let order = if code.starts_with('>') { Order::Big } else { Order::Little };
    let code = code.trim_start_matches(['<', '>', '|', '=']);
    if let Some(element) = by_name(code, order) {
        return Some(element);
    }
    let (kind, rest) = code.split_at_checked(1)?;
    if let Some(unit) = rest.strip_prefix("8[").and_then(|unit| unit.strip_suffix(']')) {
        let (multiple, unit) = unit.split_at(unit.find(|c: char| !c.is_ascii_digit())?);
        let tick = tick(unit, if multiple.is_empty() { 1 } else { multiple.parse().ok()? })?;
        return match kind {
            "M" => Some(Element::Instant(order, tick)),
            "m" => Some(Element::Duration(order, tick)),
            _ => None,
        };
    }
    sized(kind, rest.parse().ok()?, order)
}

/// The type of NumPy's `kind` and item size.
fn sized(kind: &str, size: usize, order: Order) -> Option<Element> {
    Some(match (kind, size) {
        (_, 0 | MAX_ELEMENT_BYTES..) => return None,
        ("b", 1) => Element::Boolean,
        ("i" | "u", 1 | 2 | 4 | 8) => Element::Integer(Integer::new(size, order, kind == "i")),
        // NumPy's `f16` is the writer's long double, and the store does not say which kind that was.
        ("f", ..=8) => Element::Float(Float::ieee(size, order)?),
        ("c", 8 | 16) => Element::Complex(Float::ieee(size / 2, order)?),
        ("S", _) => Element::Text { size, padding: Padding::Zeros },
        ("U", _) => Element::Utf32 { size: 4 * size, order },
        ("V", _) => Element::Opaque { size },
        _ => return None,
    })
}

fn by_name(name: &str, order: Order) -> Option<Element> {
    if name == "bool" {
        return Some(Element::Boolean);
    }
    let kinds = [("int", "i"), ("uint", "u"), ("float", "f"), ("complex", "c"), ("r", "V")];
    let (bits, kind) = kinds.iter().find_map(|(prefix, kind)| Some((name.strip_prefix(prefix)?, kind)))?;
    sized(kind, bits.parse::<usize>().ok().filter(|bits| bits % 8 == 0)? / 8, order)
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

fn tick(unit: &str, multiple: u32) -> Option<Tick> {
    const SECOND: i128 = 1_000_000_000;
    let nanoseconds = match unit {
        "Y" => return Some(Tick::Months(12 * i128::from(multiple))),
        "M" => return Some(Tick::Months(multiple.into())),
        "W" => 7 * 86_400 * SECOND,
        "D" => 86_400 * SECOND,
        "h" => 3_600 * SECOND,
        "m" => 60 * SECOND,
        "s" => SECOND,
        "ms" => 1_000_000,
        "us" | "μs" => 1_000,
        "ns" => 1,
        _ => return None,
    };
    Some(Tick::Nanoseconds(nanoseconds * i128::from(multiple)))
}

/// The one cell that a `fill_value` describes. Null gives zero.
pub(super) fn fill(element: &Element, value: &Value) -> Result<ArrayRef, Fault> {
    Ok(match element {
        Element::Unsupported { .. } => new_null_array(&element.data_type(), 1),
        Element::VariableText { .. } | Element::Utf32 { .. } => Arc::new(StringViewArray::from(vec![match value {
            Value::String(text) => text.clone(),
            Value::Null => String::new(),
            other => other.to_string(),
        }])),
        Element::VariableBytes { .. } => {
            Arc::new(BinaryViewArray::from_iter_values([json::base64(value).unwrap_or_default()]))
        }
        _ => {
            let mut bytes = Vec::new();
            append(element, value, &mut bytes)?;
            element.decode(bytes, &mut NoHeap)?
        }
    })
}

fn append(element: &Element, value: &Value, bytes: &mut Vec<u8>) -> Result<(), Fault> {
    let invalid = || fault!("the fill value {value} does not fit the type {element}");
    let end = bytes.len() + element.size();
    match (element, value) {
        (_, Value::Null) => {}
        (Element::Boolean, _) => {
            bytes.push(value.as_bool().or(value.as_u64().map(|bit| bit != 0)).ok_or_else(invalid)?.into())
        }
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
            _ if value.as_u64() == Some(0) => {}
            _ => bytes.extend(json::base64(value).ok_or_else(invalid)?),
        },
        (Element::Float(float), Value::String(text)) if text.starts_with("0x") => {
            bytes.extend(float.order.write(u128::from_str_radix(&text[2..], 16).map_err(|_| invalid())?, float.size));
        }
        (Element::Instant(..) | Element::Duration(..), _) if value == "NaT" => {
            element.append(Number::Integer(i64::MIN.into()), bytes)?
        }
        (Element::Float(_), _) => element.append(json::number(value).ok_or_else(invalid)?, bytes)?,
        _ => element
            .append(Number::Integer(json::number(value).and_then(Number::as_integer).ok_or_else(invalid)?), bytes)?,
    }
    ensure!(bytes.len() <= end, "{}", invalid());
    bytes.resize(end, 0);
    Ok(())
}

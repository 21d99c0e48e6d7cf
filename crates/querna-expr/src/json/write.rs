//! Writes values of any type as JSON.

use std::fmt::Write;

use arrow::array::{Array, ArrayRef, AsArray};

use super::{checked, compact, in_strings};
use crate::Type::{self, *};
use crate::args::Args;
use crate::map::Entries;
use crate::types::values;
use crate::{Lists, Result, cast};

/// The first argument as JSON. NULL stays NULL.
pub(crate) fn of_values(args: &Args) -> Result<ArrayRef> {
    let write = writer(&args.expanded(0)?, &args.types[0])?;
    args.each_text(|row, out| write(row, out))
}

/// Appends a row's JSON.
type Writer = Box<dyn Fn(usize, &mut String) -> Result<()>>;

pub(crate) fn quote(text: &str, out: &mut String) {
    if text.bytes().any(|byte| matches!(byte, ..b' ' | b'"' | b'\\')) {
        out.push_str(&serde_json::Value::from(text).to_string());
    } else {
        out.extend(["\"", text, "\""]);
    }
}

fn sequence<T>(
    [open, close]: [char; 2],
    parts: impl Iterator<Item = T>,
    out: &mut String,
    write: impl Fn(T, &mut String) -> Result<()>,
) -> Result<()> {
    out.push(open);
    for (position, part) in parts.enumerate() {
        out.extend((position > 0).then_some(','));
        write(part, out)?;
    }
    out.push(close);
    Ok(())
}

fn writer(array: &ArrayRef, data_type: &Type) -> Result<Writer> {
    let write: Writer = match data_type {
        Struct(fields) | Union(fields) => {
            let is_tuple = data_type.is_tuple();
            let field = |(position, field): (usize, &arrow::datatypes::FieldRef)| {
                let mut key = String::new();
                if !is_tuple {
                    quote(field.name(), &mut key);
                    key.push(':');
                }
                Ok((key, writer(&cast::field(array, position)?, &Type::of(field))?))
            };
            let fields = fields.iter().enumerate().map(field).collect::<Result<Vec<_>>>()?;
            let tags = data_type.members().map(|_| cast::field(array, 0)).transpose()?;
            Box::new(move |row, out| {
                let chosen = tags.as_ref().map(|tags| usize::from(values::<u8>(tags)[row]) + 1);
                let shown = fields.iter().skip(chosen.unwrap_or(0)).take(chosen.map_or(usize::MAX, |_| 1));
                sequence(if is_tuple { ['[', ']'] } else { ['{', '}'] }, shown, out, |(key, write), out| {
                    out.push_str(key);
                    write(row, out)
                })
            })
        }
        _ if let Some(item) = data_type.item() => {
            let lists = Lists::of(array)?;
            let write = writer(&lists.items, &item)?;
            Box::new(move |row, out| sequence(['[', ']'], lists.row(row), out, &write))
        }
        _ if let Some([key, value]) = data_type.entry() => {
            let Entries { offsets, keys, values } = Entries::of(array)?;
            let (keys, write) = (cast::cast(&keys, &key, &Text, false)?, writer(&values, &value)?);
            Box::new(move |row, out| {
                sequence(['{', '}'], offsets[row] as usize..offsets[row + 1] as usize, out, |entry, out| {
                    quote(keys.as_string_view().value(entry), out);
                    out.push(':');
                    write(entry, out)
                })
            })
        }
        other => scalar_writer(cast::cast(array, other, &Text, false)?, other.clone()),
    };
    let nulls = array.logical_nulls();
    Ok(Box::new(move |row, out| match &nulls {
        Some(nulls) if nulls.is_null(row) => Ok(out.write_str("null")?),
        _ => write(row, out),
    }))
}

fn scalar_writer(texts: ArrayRef, data_type: Type) -> Writer {
    let is_bare = data_type.is_numeric() || matches!(data_type, Boolean | UHugeInt);
    Box::new(move |row, out| {
        match texts.as_string_view().value(row) {
            json if data_type == Json => compact(checked(json)?, out),
            "nan" | "-nan" | "inf" | "-inf" if is_bare => out.push_str("null"),
            // A decimal with no whole digits is written without its zero.
            text if is_bare && let Some((sign @ ("" | "-"), fraction)) = text.split_once('.') => {
                out.extend([sign, "0.", fraction]);
            }
            text if is_bare => out.push_str(text),
            text => quote(text, out),
        }
        Ok(())
    })
}

/// The levels below this are indented no further, so that the result grows no faster than the text.
const MOST_INDENTS: usize = 256;

/// Writes each item and pair on a line of its own.
pub(crate) fn pretty(json: &str, out: &mut String) {
    let (mut is_in_string, mut depth, mut has_just_opened) = (in_strings(), 0, false);
    let new_line = |depth: usize, out: &mut String| {
        out.push('\n');
        out.extend(std::iter::repeat_n("    ", depth.min(MOST_INDENTS)));
    };
    for c in json.chars() {
        let role = if is_in_string(c) { '"' } else { c };
        if role.is_ascii_whitespace() {
            continue;
        }
        let (opens, closes) = (matches!(role, '[' | '{'), matches!(role, ']' | '}'));
        depth -= usize::from(closes);
        if std::mem::replace(&mut has_just_opened, opens) != closes {
            new_line(depth, out);
        }
        out.push(c);
        depth += usize::from(opens);
        match role {
            ',' => new_line(depth, out),
            ':' => out.push(' '),
            _ => {}
        }
    }
}

//! Reads values of any type from JSON.

use arrow::array::ArrayRef;

use super::nested::parts;
use super::split::{Part, assembled};
use super::{cast, inconvertible, is_possible};
use crate::args::Args;
use crate::json::{self, checked, compact, items, pairs, unquoted};
use crate::{Result, Type};

pub(super) fn can_read(to: &Type) -> bool {
    match parts(to) {
        Some(parts) => parts.iter().all(can_read),
        None => !to.is_nested() && is_possible(&Type::Text, to),
    }
}

/// A string is read as its text, and `null` as NULL.
pub(crate) fn read(array: &ArrayRef, to: &Type, lenient: bool) -> Result<ArrayRef> {
    let args = Args::of(array, &Type::Json, &Type::Text);
    let keeps_quotes = to.is_nested() || *to == Type::Json;
    let texts = args.each_text_or_null(&mut |row, out| {
        match checked(args.text(0)(row)) {
            Err(_) if !lenient => return Err(inconvertible(array, row, &Type::Text, to)),
            Err(_) | Ok("null") => return Ok(false),
            Ok(truth @ ("true" | "false")) if to.is_numeric() => out.push(if truth == "true" { '1' } else { '0' }),
            Ok(json) if json.starts_with('"') && !keeps_quotes => out.push_str(&unquoted(json)?),
            Ok(json) => compact(json, out),
        }
        Ok(true)
    })?;
    match to {
        Type::Json => Ok(texts),
        _ if to.is_nested() => {
            let convert = |parts: &ArrayRef, to: &Type| read(parts, to, lenient);
            assembled(&texts, to, lenient, |json, parts| split(json, to, lenient, parts), convert)
        }
        _ => cast(&texts, &Type::Text, to, lenient),
    }
}

/// Unless it is `lenient`, an object must have just the keys that the struct has fields for.
fn split<'a>(json: &'a str, to: &Type, lenient: bool, parts: &mut Vec<Part<'a>>) -> Option<()> {
    match (to, json::Kind::of(json)) {
        (Type::Struct(_), json::Kind::Array) if to.is_tuple() => {
            parts.iter_mut().zip(items(json)).for_each(|(part, item)| *part = Some(item.into()));
            (items(json).count() == parts.len()).then_some(())
        }
        (Type::Struct(fields), json::Kind::Object) => {
            for (key, value) in pairs(json) {
                match fields.find(&unquoted(key).ok()?) {
                    Some((position, _)) => _ = parts[position].get_or_insert(value.into()),
                    None if lenient => {}
                    None => return None,
                }
            }
            (lenient || parts.iter().all(Option::is_some)).then_some(())
        }
        (Type::Map(..), json::Kind::Object) => pairs(json).try_for_each(|(key, value)| {
            parts.extend([Some(unquoted(key).ok()?), Some(value.into())]);
            Some(())
        }),
        (_, json::Kind::Array) if to.is_list() => {
            parts.extend(items(json).map(|item| Some(item.into())));
            Some(())
        }
        (Type::Struct(_), _) if lenient => Some(()),
        _ => None,
    }
}

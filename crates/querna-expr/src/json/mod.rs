//! JSON as text. Values are cut out of it, so keys keep their order and numbers their digits.

mod compare;
mod path;
mod write;

use std::borrow::Cow;

use serde::de::IgnoredAny;

pub(crate) use self::compare::{contains, merge_patch};
pub(crate) use self::path::JsonPath;
pub(crate) use self::write::{of_values, pretty, quote};
use crate::{Error, Result};

/// What a valid value is.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Array,
    Object,
    Text,
    Other,
}

impl Kind {
    pub fn of(json: &str) -> Self {
        match json.as_bytes().first() {
            Some(b'[') => Self::Array,
            Some(b'{') => Self::Object,
            Some(b'"') => Self::Text,
            _ => Self::Other,
        }
    }
}

pub(crate) fn is_valid(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// The text without the space around it, if it is JSON. All else in this module takes only such text.
pub(crate) fn checked(text: &str) -> Result<&str> {
    serde_json::from_str::<IgnoredAny>(text).map(|_| text.trim_ascii()).map_err(|error| malformed(text, &error))
}

fn malformed(text: &str, error: &serde_json::Error) -> Error {
    Error::Value(format!("the text that starts {:?} is not JSON: {error}", String::from_iter(text.chars().take(40))))
}

/// Tells of each character of JSON, in turn, whether it belongs to a string.
fn in_strings() -> impl FnMut(char) -> bool {
    let (mut inside, mut is_escaped) = (false, false);
    move |c| {
        inside ^= c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        inside
    }
}

/// The items of an array or the keys and values of an object in turn, if the value is of this kind.
fn members(json: &str, kind: Kind) -> impl Iterator<Item = &str> {
    let (mut is_in_string, mut depth) = (in_strings(), 0_usize);
    let separates = move |c| {
        let c = if is_in_string(c) { '"' } else { c };
        depth = depth + usize::from(matches!(c, '[' | '{')) - usize::from(matches!(c, ']' | '}'));
        depth == 0 && matches!(c, ',' | ':')
    };
    let within = if Kind::of(json) == kind { &json[1..json.len() - 1] } else { "" };
    within.split(separates).map(str::trim_ascii).filter(|member| !member.is_empty())
}

/// The items of an array. Any other value has none.
pub(crate) fn items(json: &str) -> impl Iterator<Item = &str> {
    members(json, Kind::Array)
}

/// The keys of an object, in their quotes, and its values. Any other value has none.
pub(crate) fn pairs(json: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut members = members(json, Kind::Object);
    std::iter::from_fn(move || members.next().zip(members.next()))
}

/// The items of an array, or the values of an object.
fn children(json: &str) -> impl Iterator<Item = &str> {
    items(json).chain(pairs(json).map(|(_, value)| value))
}

fn value_of<'j>(object: &'j str, wanted: &str) -> Option<&'j str> {
    pairs(object).find(|(key, _)| unquoted(key).is_ok_and(|key| key == wanted)).map(|(_, value)| value)
}

pub(crate) fn compact(json: &str, out: &mut String) {
    let mut is_in_string = in_strings();
    out.extend(json.chars().filter(|&c| is_in_string(c) || !c.is_ascii_whitespace()));
}

pub(crate) fn unquoted(string: &str) -> Result<Cow<'_, str>> {
    if !string.contains('\\') {
        return Ok(string[1..string.len() - 1].into());
    }
    serde_json::from_str(string).map(Cow::Owned).map_err(|error| malformed(string, &error))
}

/// The type in SQL that holds a value.
pub(crate) fn type_name(json: &str) -> &'static str {
    match (Kind::of(json), json) {
        (Kind::Array, _) => "ARRAY",
        (Kind::Object, _) => "OBJECT",
        (Kind::Text, _) => "VARCHAR",
        (_, "null") => "NULL",
        (_, "true" | "false") => "BOOLEAN",
        _ if json.parse::<u64>().is_ok() => "UBIGINT",
        _ if json.parse::<i64>().is_ok() => "BIGINT",
        _ => "DOUBLE",
    }
}

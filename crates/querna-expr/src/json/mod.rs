//! JSON as text. Values are cut out of it, so keys keep their order and numbers their digits.

mod check;
mod compare;
mod members;
mod path;
mod write;

use std::borrow::Cow;

use serde::de::IgnoredAny;

pub use self::check::{NoValue, Observer, Word, check};
pub(crate) use self::compare::{contains, merge_patch};
pub use self::members::Members;
use self::members::{next_special, value_end};
pub(crate) use self::path::JsonPath;
pub(crate) use self::write::{of_values, pretty, quote};
use crate::search::are_equal;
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
    checked(text).is_ok()
}

/// The text without the space around it, if it is JSON. All else in this module takes only such text.
#[inline]
pub(crate) fn checked(text: &str) -> Result<&str> {
    match check(text, &mut ()) {
        Ok(len) if len == text.len() => Ok(text.trim_ascii_start()),
        // This parser takes any depth, and tells the line of a mistake.
        _ => {
            serde_json::from_str::<IgnoredAny>(text).map(|_| text.trim_ascii()).map_err(|error| malformed(text, &error))
        }
    }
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
#[inline(always)]
fn members(json: &str, kind: Kind) -> Members<'_> {
    Members::after(if Kind::of(json) == kind { json } else { "" }, 0)
}

/// The items of an array. Any other value has none.
pub fn items(json: &str) -> impl Iterator<Item = &str> {
    members(json, Kind::Array)
}

/// The keys of an object, in their quotes, and its values. Any other value has none.
pub fn pairs(json: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut members = members(json, Kind::Object);
    std::iter::from_fn(move || members.next().zip(members.next()))
}

/// The items of an array, or the values of an object.
fn children(json: &str) -> impl Iterator<Item = &str> {
    items(json).chain(pairs(json).map(|(_, value)| value))
}

fn value_of<'j>(object: &'j str, wanted: &str) -> Option<&'j str> {
    from_value_of(object, wanted).map(first_value)
}

/// The value of a key and all that follows it. The object, too, may have more after it.
#[inline(always)]
fn from_value_of<'j>(object: &'j str, wanted: &str) -> Option<&'j str> {
    let mut members = members(object, Kind::Object);
    loop {
        let key = members.next()?;
        let spelled = key.as_bytes().get(1..key.len() - 1)?;
        // Escapes only make a key longer, and few keys have any.
        let may_match = spelled.len() >= wanted.len()
            && spelled.first().is_none_or(|first| *first == b'\\' || wanted.as_bytes().first() == Some(first));
        if may_match && stands_for(object, members.position() - key.len(), key, wanted) {
            return members.rest();
        }
        members.next()?;
    }
}

/// Whether the `string` at a place in `text` stands for `wanted`.
#[inline(always)]
fn stands_for(text: &str, start: usize, string: &str, wanted: &str) -> bool {
    match next_special(text.as_bytes(), start + 1) == start + string.len() - 1 {
        true => are_equal(&string.as_bytes()[1..string.len() - 1], wanted.as_bytes()),
        false => unescaped(string).is_ok_and(|string| string == wanted),
    }
}

/// The value that a text starts with.
#[inline(always)]
fn first_value(text: &str) -> &str {
    &text[..value_end(text.as_bytes(), 0)]
}

/// A value without the space between its tokens.
#[inline]
pub fn compacted(json: &str) -> Cow<'_, str> {
    if !matches!(Kind::of(json), Kind::Array | Kind::Object) || json.bytes().all(|byte| byte > b' ') {
        return json.into();
    }
    let mut is_in_string = in_strings();
    json.chars().filter(|&c| is_in_string(c) || !c.is_ascii_whitespace()).collect()
}

/// Writes a value likewise.
pub(crate) fn compact(json: &str, out: &mut String) {
    out.push_str(&compacted(json));
}

/// The text that a string stands for.
#[inline(always)]
pub fn unquoted(string: &str) -> Result<Cow<'_, str>> {
    match string.get(1..next_special(string.as_bytes(), 1)) {
        Some(plain) if plain.len() + 2 == string.len() => Ok(plain.into()),
        _ => unescaped(string),
    }
}

#[cold]
fn unescaped(string: &str) -> Result<Cow<'_, str>> {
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

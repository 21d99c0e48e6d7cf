//! Functions on text that holds JSON. Values are cut out of the text, so keys keep their order and numbers their digits.

use std::borrow::Cow;

use arrow::array::{Array, ArrayRef, AsArray};
use serde::de::IgnoredAny;

use super::lists::text_lists;
use crate::Type::{self, *};
use crate::args::Args;
use crate::function::{Call, Definition, define};
use crate::{Error, Expr, Lists, Result, cast};

pub(super) const FUNCTIONS: &[Definition] = &[
    define(
        "json_extract",
        "json, path",
        "The JSON at a key, an index from 0, or a path such as `'$.a[0]'` or `'/a/0'`: `json -> path`.",
        |call| extract(call, false),
    ),
    define("json_extract_string", "json, path", "Likewise, with a string as plain text: `json ->> path`.", |call| {
        extract(call, true)
    }),
    define("json_array_length", "json[, path]", "The number of items in an array, or 0.", |call| {
        with_path(call, 1)?.returns(UInt64, |args| {
            let length = |json: &str| if json.starts_with('[') { members(json).count() as u64 } else { 0 };
            args.each_or_null(|row| Ok(chosen(args, row)?.map(length)))
        })
    }),
    define("json_keys", "json", "The keys of an object.", |call| {
        with_path(call.arity(1..=1)?, 1)?.returns(Type::list(&Text), |args| {
            text_lists(args, |row, keys| {
                let object = chosen(args, row)?.filter(|json| json.starts_with('{'));
                object
                    .into_iter()
                    .flat_map(members)
                    .step_by(2)
                    .try_for_each(|key| unquoted(key).map(|key| keys.append_value(key)))
            })
        })
    }),
    define("json_valid", "text", "Whether the text is JSON.", |call| {
        call.takes(&[Text])?.returns(Boolean, |args| args.each_test(|row| checked(args.text(0)(row)).is_ok()))
    }),
    define("json", "text", "The text without white space, if it is JSON: `text::JSON`.", |call| {
        with_path(call.arity(1..=1)?, 1)?
            .returns(Text, |args| args.each_text(|row, out| checked(args.text(0)(row)).map(|json| compact(json, out))))
    }),
    define("to_json", "x", "Any value as JSON.", |call| {
        call.arity(1..=1)?.fallible().returns(Text, |args| {
            let write = writer(&args.expanded(0)?, &args.types[0])?;
            super::text::write_each(args, |row, out| write(row, out))
        })
    }),
];

/// Converts the JSON and any path. An index becomes a path too.
fn with_path(call: Call, required: usize) -> Result<Call> {
    let mut call = call.arity(required..=2)?.fallible();
    if !matches!(call.type_of(0), Text | Null) {
        call.args[0] = Expr::call("to_json", vec![call.args[0].clone()])?;
    }
    if call.type_of(1).is_integer() {
        let index = Expr::call("||", vec![Expr::literal("$["), call.args[1].clone().coerce(&Text)?])?;
        call.args[1] = Expr::call("||", vec![index, Expr::literal("]")])?;
    }
    call.takes_up_to(required, &[Text, Text])
}

fn extract(call: Call, as_text: bool) -> Result<Expr> {
    with_path(call, 2)?.returns(Text, move |args| {
        args.each_text_or_null(&mut |row, out| {
            match chosen(args, row)? {
                None => return Ok(false),
                Some("null") if as_text => return Ok(false),
                Some(json) if as_text && json.starts_with('"') => out.push_str(&unquoted(json)?),
                Some(json) => compact(json, out),
            }
            Ok(true)
        })
    })
}

fn checked(text: &str) -> Result<&str> {
    serde_json::from_str::<IgnoredAny>(text).map(|_| text.trim_ascii()).map_err(|error| malformed(text, &error))
}

fn malformed(text: &str, error: &serde_json::Error) -> Error {
    Error::Value(format!("the text that starts {:?} is not JSON: {error}", String::from_iter(text.chars().take(40))))
}

/// The part of a row's JSON that its path leads to.
fn chosen<'a>(args: &Args<'a>, row: usize) -> Result<Option<&'a str>> {
    let json = checked(args.text(0)(row))?;
    let steps = if args.len() > 1 { steps(args.text(1)(row))? } else { Vec::new() };
    Ok(steps.iter().try_fold(json, |json, step| step.follow(json)))
}

/// What to take from an object, and what from an array. A negative index counts from the end.
struct Step<'a> {
    key: Option<Cow<'a, str>>,
    index: Option<i64>,
}

impl Step<'_> {
    fn follow<'j>(&self, json: &'j str) -> Option<&'j str> {
        if json.starts_with('[') {
            let from = if self.index? < 0 { members(json).count() as i64 } else { 0 };
            return members(json).nth(usize::try_from(from + self.index?).ok()?);
        }
        let (wanted, mut members) = (self.key.as_ref()?, json.starts_with('{').then(|| members(json))?);
        loop {
            let (key, value) = (members.next()?, members.next()?);
            if unquoted(key).is_ok_and(|key| key == *wanted) {
                return Some(value);
            }
        }
    }
}

fn steps(path: &str) -> Result<Vec<Step<'_>>> {
    if let Some(pointer) = path.strip_prefix('/') {
        let step = |part: &str| Step {
            key: Some(part.replace("~1", "/").replace("~0", "~").into()),
            index: part.parse::<u32>().ok().map(i64::from),
        };
        return Ok(pointer.split('/').map(step).collect());
    }
    let Some(mut rest) = path.strip_prefix('$') else { return Ok(vec![Step { key: Some(path.into()), index: None }]) };
    let mut steps = Vec::new();
    while !rest.is_empty() {
        let step;
        (step, rest) = first_step(rest).ok_or_else(|| Error::Unsupported(format!("the JSON path '{path}'")))?;
        steps.push(step);
    }
    Ok(steps)
}

/// `.key`, `."key"`, `[index]` or `[#-index]`, and what follows it.
fn first_step(path: &str) -> Option<(Step<'_>, &str)> {
    if let Some((index, rest)) = path.strip_prefix('[').and_then(|path| path.split_once(']')) {
        let index = index.strip_prefix('#').filter(|index| index.starts_with('-')).unwrap_or(index);
        return Some((Step { key: None, index: Some(index.parse().ok()?) }, rest));
    }
    let path = path.strip_prefix('.')?;
    let (key, rest) = match path.strip_prefix('"') {
        Some(quoted) => quoted.split_once('"').filter(|(key, _)| !key.contains('\\'))?,
        None => Some(path.split_at(path.find(['.', '[']).unwrap_or(path.len())))
            .filter(|(key, _)| !matches!(*key, "" | "*" | "**"))?,
    };
    Some((Step { key: Some(key.into()), index: None }, rest))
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

/// The items of a valid array, or the keys and values of an object in turn.
fn members(json: &str) -> impl Iterator<Item = &str> {
    let (mut is_in_string, mut depth) = (in_strings(), 0_usize);
    let separates = move |c| {
        let c = if is_in_string(c) { '"' } else { c };
        depth = depth + usize::from(matches!(c, '[' | '{')) - usize::from(matches!(c, ']' | '}'));
        depth == 0 && matches!(c, ',' | ':')
    };
    json[1..json.len() - 1].split(separates).map(str::trim_ascii).filter(|member| !member.is_empty())
}

fn compact(json: &str, out: &mut String) {
    let mut is_in_string = in_strings();
    out.extend(json.chars().filter(|&c| is_in_string(c) || !c.is_ascii_whitespace()));
}

fn unquoted(string: &str) -> Result<Cow<'_, str>> {
    if !string.contains('\\') {
        return Ok(string[1..string.len() - 1].into());
    }
    serde_json::from_str(string).map(Cow::Owned).map_err(|error| malformed(string, &error))
}

/// Appends a row's JSON.
type Writer = Box<dyn Fn(usize, &mut String)>;

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn writer(array: &ArrayRef, data_type: &Type) -> Result<Writer> {
    let write: Writer = match data_type {
        Struct(fields) => {
            let field = |(position, field): (usize, &arrow::datatypes::FieldRef)| {
                Ok((quoted(field.name()), writer(&cast::field(array, position)?, &Type::of(field))?))
            };
            let fields = fields.iter().enumerate().map(field).collect::<Result<Vec<_>>>()?;
            Box::new(move |row, out| {
                out.push('{');
                for (position, (key, write)) in fields.iter().enumerate() {
                    out.extend([if position > 0 { "," } else { "" }, key, ":"]);
                    write(row, out);
                }
                out.push('}');
            })
        }
        List(item) | LargeList(item) | FixedSizeList(item, _) => {
            let lists = Lists::of(array)?;
            let write = writer(&lists.items, &Type::of(item))?;
            Box::new(move |row, out| {
                out.push('[');
                for (position, place) in lists.row(row).enumerate() {
                    out.push_str(if position > 0 { "," } else { "" });
                    write(place, out);
                }
                out.push(']');
            })
        }
        other => scalar_writer(cast::cast(array, other, &Text, false)?, other),
    };
    let nulls = array.logical_nulls();
    Ok(Box::new(move |row, out| match &nulls {
        Some(nulls) if nulls.is_null(row) => out.push_str("null"),
        _ => write(row, out),
    }))
}

fn scalar_writer(texts: ArrayRef, data_type: &Type) -> Writer {
    let is_bare = data_type.is_numeric() || *data_type == Boolean;
    Box::new(move |row, out| match texts.as_string_view().value(row) {
        "nan" | "-nan" | "inf" | "-inf" if is_bare => out.push_str("null"),
        text if is_bare => out.push_str(text),
        text => out.push_str(&quoted(text)),
    })
}

//! Functions on JSON. Text counts as JSON, and any other value is written as such.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringViewBuilder};
use arrow::buffer::OffsetBuffer;

use super::substring::parts;
use crate::Type::{self, *};
use crate::args::Args;
use crate::function::{Call, Definition, define};
use crate::json::{self, JsonPath, Kind, checked, compact, compacted, items, pairs, unquoted};
use crate::texts::TextBuilder;
use crate::{Error, Expr, Lists, Result, cast};

pub(super) const FUNCTIONS: &[Definition] = &[
    define(
        "json_extract json_extract_path",
        "json, path",
        "The JSON at a key, an index from 0, or a path such as `'$.a[0]'` or `'/a/0'`: `json -> path`. A list of \
         paths, or one with `.*`, `[*]` or `..`, gives a list.",
        extract,
    ),
    define(
        "json_extract_string json_extract_path_text",
        "json, path",
        "Likewise, with a string as plain text: `json ->> path`.",
        |call| {
            at_path(call, 2, Text, |found| {
                each_found(found, |json| match Kind::of(json) {
                    Kind::Text => unquoted(json).map(Some),
                    _ => Ok((json != "null").then(|| compacted(json))),
                })
            })
        },
    ),
    define("json_value", "json, path", "Like `json_extract`, but NULL for an array or an object.", |call| {
        at_path(call, 2, Text, |found| {
            let is_scalar = |json| json != "null" && matches!(Kind::of(json), Kind::Text | Kind::Other);
            each_found(found, |json| Ok(is_scalar(json).then_some(json.into())))
        })
    }),
    define("json_exists", "json, path", "Whether the path leads to a value.", |call| {
        at_path(call, 2, Boolean, |found| found.each_test(|row| !found.text(0)(row).is_empty()))
    }),
    define("json_type", "json[, path]", "The kind of value, such as `'OBJECT'`, `'ARRAY'` or `'UBIGINT'`.", |call| {
        at_path(call, 1, Text, |found| each_found(found, |json| Ok(Some(json::type_name(json).into()))))
    }),
    define("json_array_length", "json[, path]", "The number of items in an array, or 0.", |call| {
        at_path(call, 1, UInt64, |found| {
            let length = |json: &str| (!json.is_empty()).then(|| items(json).count() as u64);
            found.each_or_null(|row| Ok(length(found.text(0)(row))))
        })
    }),
    define("json_keys", "json[, path]", "The keys of an object.", |call| at_path(call, 1, Type::list(&Text), keys)),
    define("json_contains", "json, part", "Whether the JSON has, at any depth, all that `part` has.", |call| {
        texts(call.arity(2..=2)?)?.returns(Boolean, |args| {
            let holds = |row| json::contains(checked(args.text(0)(row))?, checked(args.text(1)(row))?);
            let answers = (0..args.rows).map(|row| Ok(args.is_valid(row) && holds(row)?));
            args.finish_bits(answers.collect::<Result<_>>()?)
        })
    }),
    define("json_valid", "text", "Whether the text is JSON.", |call| {
        call.takes(&[Text])?.returns(Boolean, |args| args.each_test(|row| json::is_valid(args.text(0)(row))))
    }),
    define("json", "text", "The text without white space, if it is JSON.", |call| rewritten(call, Json, compact)),
    define("json_pretty", "json", "The JSON on several lines, indented.", |call| {
        rewritten(call.widens(), Text, json::pretty)
    }),
    define("to_json json_quote array_to_json row_to_json", "x", "Any value as JSON.", |call| {
        call.arity(1..=1)?.fallible().returns(Json, json::of_values)
    }),
    define("json_array", "x, ...", "An array of the arguments.", |call| match call.args.is_empty() {
        true => Expr::literal("[]").cast(Json),
        false => Expr::call("to_json", vec![Expr::call("row", call.args)?]),
    }),
    define("json_object", "key, value, ...", "An object of the pairs.", object),
    define("json_merge_patch", "json, patch, ...", "The JSON with each patch applied, as RFC 7396 says.", merge_patch),
    define(
        "from_json json_transform",
        "json, structure",
        "The value of a type such as `'{\"id\": \"INTEGER\", \"tags\": [\"VARCHAR\"]}'`, with NULL for what does not fit.",
        |call| transform(call, true),
    ),
    define("from_json_strict json_transform_strict", "json, structure", "Likewise, but that is an error.", |call| {
        transform(call, false)
    }),
];

/// A value as the text of JSON.
fn as_text(value: Expr) -> Result<Expr> {
    match value.data_type {
        Json => Ok(value),
        Text | Null => value.coerce(&Text),
        _ => Expr::call("to_json", vec![value]),
    }
}

fn texts(mut call: Call) -> Result<Call> {
    call.args = call.args.into_iter().map(as_text).collect::<Result<_>>()?;
    Ok(call.fallible())
}

fn rewritten(call: Call, data_type: Type, write: fn(&str, &mut String)) -> Result<Expr> {
    texts(call.arity(1..=1)?)?
        .returns(data_type, move |args| args.each_text(|row, out| checked(args.text(0)(row)).map(|it| write(it, out))))
}

pub(super) fn extract(call: Call) -> Result<Expr> {
    at_path(call, 2, Json, |found| each_found(found, |json| Ok(Some(compacted(json)))))
}

fn each_found<'a>(found: &Args<'a>, text_of: impl Fn(&'a str) -> Result<Option<Cow<'a, str>>>) -> Result<ArrayRef> {
    let mut texts = TextBuilder::new(found.rows);
    for json in found.arrays[0].as_string_view() {
        match json.filter(|json| !json.is_empty()).map(&text_of).transpose()?.flatten() {
            Some(text) => texts.push(&text)?,
            None => texts.push_null(),
        }
    }
    Ok(texts.finish())
}

/// A function of the values that a path leads to. Its kernel gets those, with empty text where there is none.
fn at_path(call: Call, required: usize, result: Type, kernel: fn(&Args) -> Result<ArrayRef>) -> Result<Expr> {
    let mut call = call.arity(required..=2)?.fallible();
    call.args[0] = valid(as_text(call.args[0].clone())?)?;
    let (listed, has_wildcard) = (call.constant_texts(1)?, is_wildcard(call.args.get(1))?);
    if call.type_of(1).is_integer() {
        let index = Expr::call("||", vec![Expr::literal("$["), call.args[1].clone().coerce(&Text)?])?;
        call.args[1] = Expr::call("||", vec![index, Expr::literal("]")])?;
    } else if call.args.len() == 2 && listed.is_none() {
        call = call.expect(1, &Text)?;
    }
    let gives_list = has_wildcard || listed.is_some();
    call.returns(if gives_list { Type::list(&result) } else { result.clone() }, move |args| {
        let (found, counts) = follow(args, listed.as_deref(), has_wildcard)?;
        let results = kernel(&Args::of(&found, &Json, &result))?;
        if !gives_list {
            return Ok(results);
        }
        Lists { offsets: OffsetBuffer::from_lengths(counts), items: results }
            .into_array(args.data_type, args.nulls.clone())
    })
}

/// The same text, if it is JSON. As a call of its own, the check is shared by all paths into one column.
fn valid(text: Expr) -> Result<Expr> {
    Call::new("checked_json", "text", vec![text]).fallible().returns(Json, |args| {
        let mut texts = args.arrays[0].as_string_view().iter().flatten();
        texts.try_for_each(crate::stop::paced(|text| checked(text).map(drop))).map(|()| args.arrays[0].clone())
    })
}

fn is_wildcard(path: Option<&Expr>) -> Result<bool> {
    let path = path.and_then(Expr::constant);
    path.as_ref().and_then(|path| path.as_str()).map_or(Ok(false), |path| Ok(JsonPath::parse(path)?.has_wildcard()))
}

/// The values that the paths lead to, and for a list how many each row has. With no list to give, even a NULL row has one.
fn follow(args: &Args, listed: Option<&[String]>, has_wildcard: bool) -> Result<(ArrayRef, Vec<usize>)> {
    fn plain(path: &str) -> Result<JsonPath<'_>> {
        let misplaced = || Error::Value(format!("the JSON path '{path}' has a wildcard, so it must be one constant"));
        Some(JsonPath::parse(path)?).filter(|path| !path.has_wildcard()).ok_or_else(misplaced)
    }
    let constant: Option<Vec<_>> = match (listed, args.arrays.get(1)) {
        (Some(paths), _) => Some(paths.iter().map(|path| plain(path)).collect::<Result<_>>()?),
        (_, None) => Some(vec![plain("$")?]),
        _ if has_wildcard => Some(vec![JsonPath::parse(args.text(1)(0))?]),
        (_, Some(path)) if path.len() == 1 && path.is_valid(0) => Some(vec![plain(args.text(1)(0))?]),
        _ => None,
    };
    if let (Some([path]), None, false) = (constant.as_deref(), listed, has_wildcard) {
        let found = |row, json| if args.is_valid(row) { path.one(str::trim_ascii(json)) } else { None };
        return Ok((parts(args, |row, json| found(row, json).unwrap_or_default())?, Vec::new()));
    }
    let (mut found, mut counts) = (Vec::with_capacity(args.rows), Vec::with_capacity(args.rows));
    for row in (0..args.rows).map(crate::stop::paced(|row| row)) {
        let start = found.len();
        match (args.is_valid(row).then(|| args.text(0)(row).trim_ascii()), &constant) {
            (None, _) if listed.is_some() || has_wildcard => {}
            (None, _) => found.push(None),
            (Some(json), Some(paths)) if has_wildcard => found.extend(paths[0].all(json).into_iter().map(Some)),
            (Some(json), Some(paths)) => found.extend(paths.iter().map(|path| path.one(json).or(Some("")))),
            (Some(json), None) => found.push(plain(args.text(1)(row))?.one(json).or(Some(""))),
        }
        counts.push(found.len() - start);
    }
    let mut texts = TextBuilder::new(found.len());
    for json in found {
        if let Some(json) = json { texts.push(json)? } else { texts.push_null() }
    }
    Ok((texts.finish(), counts))
}

fn keys(found: &Args) -> Result<ArrayRef> {
    let (objects, mut keys) = (found.arrays[0].as_string_view(), StringViewBuilder::new());
    let mut counts = vec![0; found.rows];
    for (object, count) in objects.iter().zip(&mut counts) {
        for (key, _) in object.into_iter().flat_map(pairs) {
            keys.try_append_value(unquoted(key)?)?;
            *count += 1;
        }
    }
    let nulls = objects.iter().map(|json| json.is_some_and(|json| !json.is_empty())).collect();
    Lists { offsets: OffsetBuffer::from_lengths(counts), items: Arc::new(keys.finish()) }
        .into_array(found.data_type, Some(nulls))
}

fn object(call: Call) -> Result<Expr> {
    if call.args.len() % 2 == 1 {
        return Err(call.mismatch());
    }
    let call = (0..call.args.len()).try_fold(call, |mut call, position| match position % 2 {
        0 => call.expect(position, &Text),
        _ => {
            call.args[position] = Expr::call("to_json", vec![call.args[position].clone()])?;
            Ok(call)
        }
    })?;
    call.sees_nulls().fallible().returns(Json, |args| {
        args.each_text(|row, out| {
            out.push('{');
            for key in (0..args.len()).step_by(2) {
                if args.is_null(key, row) {
                    return Err(Error::Value("a key of json_object cannot be NULL".into()));
                }
                out.extend((key > 0).then_some(','));
                json::quote(args.text(key)(row), out);
                out.extend([":", if args.is_null(key + 1, row) { "null" } else { args.text(key + 1)(row) }]);
            }
            out.push('}');
            Ok(())
        })
    })
}

/// A NULL patch gives NULL, and as in DuckDB a patch of anything but an object gives the patch.
fn merge_patch(call: Call) -> Result<Expr> {
    texts(call.arity(2..)?)?.sees_nulls().returns(Json, |args| {
        args.each_text_or_null(&mut |row, out| {
            let first = (0..args.len()).rfind(|&position| args.is_null(position, row)).map_or(0, |null| null + 1);
            for position in first..args.len() {
                let (target, patch) = (std::mem::take(out), checked(args.text(position)(row))?);
                if position == first || Kind::of(&target) != Kind::Object {
                    compact(patch, out)
                } else {
                    json::merge_patch(&target, patch, 0, out)?
                }
            }
            Ok(first < args.len())
        })
    })
}

fn transform(call: Call, lenient: bool) -> Result<Expr> {
    let call = call.arity(2..=2)?;
    let data_type = described(checked(&call.constant_text(1, "structure")?)?, 0)?;
    if !cast::is_possible(&Json, &data_type) {
        return Err(Error::Type(format!("cannot cast JSON to {data_type}")));
    }
    texts(call)?.returns(data_type, move |args| {
        let json = cast::cast(&args.expanded(0)?, &Text, &Json, false)?;
        cast::from_json(&json, args.data_type, lenient)
    })
}

/// The type that JSON describes: by its name, as an array of one item, or as an object.
fn described(json: &str, level: usize) -> Result<Type> {
    const MOST_LEVELS: usize = 32;
    let inner = |json| described(json, level + 1);
    match (Kind::of(json), &items(json).collect::<Vec<_>>()[..]) {
        _ if level > MOST_LEVELS => Err(Error::Type(format!("a type cannot be nested over {MOST_LEVELS} deep"))),
        (Kind::Text, _) => unquoted(json)?.parse(),
        (Kind::Array, [item]) => Ok(Type::list(&inner(item)?)),
        (Kind::Object, _) => Type::structure(
            pairs(json).map(|(key, value)| Ok(inner(value)?.field(unquoted(key)?))).collect::<Result<_>>()?,
        ),
        _ => Err(Error::Type(format!("{json} is not a type's name, an array of one, or an object of them"))),
    }
}

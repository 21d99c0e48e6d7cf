//! Functions that build lists and take them apart. Positions count from 1, and from the end if negative.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, ListArray, UInt32Array};
use arrow::buffer::{BooleanBuffer, OffsetBuffer};
use arrow::compute::{interleave, take};

use super::encodings::{bytes, each_blob};
use super::structs;
use super::substring::{boundary, parts, split};
use crate::Type::{self, *};
use crate::args::{Args, row_mask};
use crate::coerce::{common_of, is_written_text};
use crate::compare::{comparator, equal};
use crate::function::{Call, Definition, define};
use crate::list::Lists;
use crate::select::valid_rows;
use crate::stop::paced;
use crate::texts::TextBuilder;
use crate::{Error, Expr, Result, Scalar};

pub(super) const FUNCTIONS: &[Definition] = &[
    define("list_value list_pack", "a, ...", "A list of the arguments: `[a, ...]`.", |call| {
        let item = call.common_type()?;
        call.convert_all(&item)?.sees_nulls().total().returns(Type::list(&item), |args| {
            picked(args, args.arrays, |row, picks| {
                picks.extend(args.arrays.iter().enumerate().map(|(source, array)| (source, row & row_mask(array))));
            })
        })
    }),
    define(
        "list_extract list_element array_extract",
        "list, n",
        "The n-th item or NULL, or a character of text: `list[n]`.",
        extract,
    ),
    define(
        "list_slice array_slice",
        "list, from, to[, step]",
        "The items, characters or bytes between two positions: `list[from:to:step]`. Only a list takes a step.",
        slice,
    ),
    define("array_length", "list", "The number of items.", length),
    define(
        "list_contains list_has array_contains array_has",
        "list, item",
        "Whether the list holds the item.",
        contains,
    ),
    define(
        "list_position list_indexof array_position array_indexof",
        "list, item",
        "Where the item first occurs, or NULL.",
        |call| {
            with_item(call)?.sees_nulls().returns(Int32, |args| {
                let find = finder(args)?;
                args.each_or_null(|row| Ok(find(row).map(|place| place as i32 + 1)))
            })
        },
    ),
    define("list_concat list_cat array_concat array_cat", "list, ...", "Joins lists, skipping NULLs.", |call| {
        let is_untyped = !call.args.is_empty() && call.args.iter().all(|arg| arg.data_type.is_null());
        if is_untyped { Ok(Expr::literal(crate::Scalar::null(Null))) } else { concat(call.sees_nulls()) }
    }),
    define("list_append array_append array_push_back", "list, item", "The list and then the item.", |call| {
        let [list, item] = call.into_args()?;
        Expr::call("list_concat", vec![list, Expr::call("list_value", vec![item])?])
    }),
    define("list_prepend array_prepend", "item, list", "The item and then the list.", |call| {
        let [item, list] = call.into_args()?;
        Expr::call("list_concat", vec![Expr::call("list_value", vec![item])?, list])
    }),
    define("array_push_front", "list, item", "`list_prepend`, with the list first.", |call| {
        Expr::call("list_prepend", call.args.into_iter().rev().collect())
    }),
    define("flatten", "lists", "Joins a list of lists into one.", |call| {
        let inner = item_type(&call)?;
        let inner = if inner.is_null() { inner } else { inner.item().ok_or_else(|| call.mismatch())? };
        call.arity(1..=1)?.returns(Type::list(&inner), |args| {
            let outer = Lists::of(&args.arrays[0])?;
            let inner = Lists::of(&outer.items)?;
            let items = |row| outer.row(row).flat_map(|list| inner.row(list)).map(|place| (0, place));
            picked(args, std::slice::from_ref(&inner.items), |row, picks| picks.extend(items(row)))
        })
    }),
    define(
        "string_split str_split string_to_array split",
        "text, separator",
        "The pieces between separators. A NULL separator leaves the text whole.",
        |call| {
            call.takes(&[Text, Text])?.sees_nulls().returns(Type::list(&Text), |args| {
                let separator = args.text(1);
                pieces(args, |row, text, items| split(text, separator(row)).try_for_each(|piece| items.push(piece)))
            })
        },
    ),
    define(
        "array_to_string array_to_string_comma_default",
        "list[, separator]",
        "Joins the items that are not NULL as text. A NULL separator is a comma.",
        |call| {
            item_type(&call)?;
            let mut call = call.arity(1..=2)?;
            call.args.resize(2, Expr::literal(","));
            call = call.expect(1, &Text)?;
            call.args[1] = Expr::coalesce(vec![call.args[1].clone(), Expr::literal(",")])?;
            join_items(call, true)
        },
    ),
];

/// The type of the items of the first argument, which is a list or NULL.
pub(super) fn item_type(call: &Call) -> Result<Type> {
    let list = call.type_of(0);
    if list.is_null() { Ok(Null) } else { list.item().ok_or_else(|| call.mismatch()) }
}

/// Makes the result from the items of all rows and the number of items at the end of each row.
pub(super) fn assemble(args: &Args, ends: Vec<usize>, items: ArrayRef) -> Result<ArrayRef> {
    let offsets = std::iter::once(0).chain(ends).map(|end| i32::try_from(end).map_err(|_| too_many(end as u128)));
    let offsets = OffsetBuffer::new(offsets.collect::<Result<Vec<_>>>()?.into());
    Ok(Arc::new(ListArray::try_new(args.item_field()?, offsets, items, args.nulls.clone())?))
}

pub(super) fn too_many(items: u128) -> Error {
    Error::Value(format!("{items} items are too many for the lists of one batch"))
}

/// Lists whose items are picked from `sources`, each by its source and its position there.
pub(super) fn picked(
    args: &Args,
    sources: &[ArrayRef],
    mut pick: impl FnMut(usize, &mut Vec<(usize, usize)>),
) -> Result<ArrayRef> {
    let (mut picks, mut ends) = (Vec::new(), Vec::with_capacity(args.rows));
    for row in 0..args.rows {
        if args.is_valid(row) {
            pick(row, &mut picks);
        }
        ends.push(picks.len());
    }
    let sources: Vec<_> = sources.iter().map(AsRef::as_ref).collect();
    let items = match args.data_type.item() {
        Some(item) if picks.is_empty() || item.is_null() => arrow::array::new_null_array(&item.physical(), picks.len()),
        _ => interleave(&sources, &picks)?,
    };
    assemble(args, ends, items)
}

/// Lists of text, to which `fill` appends the items of each row that is not NULL.
pub(super) fn text_lists(args: &Args, mut fill: impl FnMut(usize, &mut TextBuilder) -> Result<()>) -> Result<ArrayRef> {
    let (mut items, mut ends) = (TextBuilder::new(args.rows), Vec::with_capacity(args.rows));
    for row in 0..args.rows {
        if args.is_valid(row) {
            fill(row, &mut items)?;
        }
        ends.push(items.rows());
    }
    assemble(args, ends, items.finish())
}

/// Lists of the pieces that `cut` makes of the first argument. The second is the separator.
pub(super) fn pieces(
    args: &Args,
    mut cut: impl FnMut(usize, &str, &mut TextBuilder) -> Result<()>,
) -> Result<ArrayRef> {
    let (text, separator) = (args.text(0), args.text(1));
    let nulls = args.expanded(0)?.logical_nulls();
    text_lists(&Args { nulls, ..*args }, |row, items| {
        if args.is_null(1, row) {
            items.push(text(row))?;
        } else if !text(row).is_empty() || !separator(row).is_empty() {
            cut(row, text(row), items)?;
        }
        Ok(())
    })
}

/// A list's items with a separator between them. With none but NULLs it is NULL, unless an empty list `is_empty_text`.
pub(super) fn join_items(call: Call, is_empty_text: bool) -> Result<Expr> {
    call.convert(0, &Type::list(&Text))?.returns(Text, move |args| {
        let lists = Lists::of(&args.arrays[0])?;
        let items = lists.items.as_string_view();
        args.each_text_or_null(&mut |row, out| {
            let mut has_text = false;
            for place in lists.row(row).filter(|&place| items.is_valid(place)) {
                out.extend([if has_text { args.text(1)(row) } else { "" }, items.value(place)]);
                has_text = true;
            }
            Ok(has_text || is_empty_text && lists.row(row).is_empty())
        })
    })
}

fn extract(call: Call) -> Result<Expr> {
    match call.type_of(0) {
        Struct(_) => return structs::extract(call),
        Text => return Expr::call("substring", [call.arity(2..=2)?.args, vec![Expr::literal(1)]].concat()),
        _ => {}
    }
    let item = item_type(&call)?;
    call.arity(2..=2)?.expect(1, &Int64)?.returns(item, |args| {
        let (lists, n) = (Lists::of(&args.arrays[0])?, args.get::<i64>(1));
        let place = |row| {
            let steps = n(row).unsigned_abs().checked_sub(1).filter(|_| args.is_valid(row))? as usize;
            if n(row) > 0 { lists.row(row).nth(steps) } else { lists.row(row).nth_back(steps) }
        };
        let places: UInt32Array = (0..args.rows).map(|row| place(row).map(|place| place as u32)).collect();
        if lists.items.is_empty() {
            return Ok(arrow::array::new_null_array(&args.data_type.physical(), args.rows));
        }
        Ok(take(&lists.items, &places, None)?)
    })
}

/// The positions from `from` to `to`, both included, counted from zero.
fn span(from: i64, to: i64, length: usize) -> std::ops::Range<usize> {
    let resolve = |position: i64| if position < 0 { position + length as i64 + 1 } else { position };
    let end = resolve(to).clamp(0, length as i64);
    (resolve(from).max(1) - 1).min(end) as usize..end as usize
}

fn slice(call: Call) -> Result<Expr> {
    let call = (1..call.args.len()).try_fold(call.arity(3..=4)?, |call, position| call.convert(position, &Int64))?;
    if call.args.len() == 4 {
        return stepped_slice(call);
    } else if call.type_of(0) == Blob {
        return call.returns(Blob, |args| {
            each_blob(args, |row, out| {
                let all = bytes(args, 0)(row);
                out.extend(&all[span(args.get(1)(row), args.get(2)(row), all.len())]);
                Ok(())
            })
        });
    } else if call.type_of(0) == Text {
        return call.returns(Text, |args| {
            parts(args, |row, text| {
                let span = span(args.get(1)(row), args.get(2)(row), text.chars().count());
                &text[boundary(text, span.start as i64)..boundary(text, span.end as i64)]
            })
        });
    }
    let data_type = Type::list(&item_type(&call)?);
    call.returns(data_type, |args| {
        let lists = Lists::of(&args.arrays[0])?;
        picked(args, std::slice::from_ref(&lists.items), |row, picks| {
            let all = lists.row(row);
            picks.extend(span(args.get(1)(row), args.get(2)(row), all.len()).map(|place| (0, all.start + place)));
        })
    })
}

/// With a negative step, `from` is the later position.
fn stepped_slice(call: Call) -> Result<Expr> {
    let data_type = Type::list(&item_type(&call)?);
    call.fallible().returns(data_type, |args| {
        let (lists, from, to, step) = (Lists::of(&args.arrays[0])?, args.get(1), args.get(2), args.get::<i64>(3));
        if (0..args.rows).any(|row| args.is_valid(row) && step(row) == 0) {
            return Err(Error::Value("the step of a slice cannot be zero".into()));
        }
        picked(args, std::slice::from_ref(&lists.items), |row, picks| {
            let (all, stride) = (lists.row(row), step(row).unsigned_abs() as usize);
            let pick = |place| (0, all.start + place);
            match step(row) {
                0.. => picks.extend(span(from(row), to(row), all.len()).step_by(stride).map(pick)),
                _ => picks.extend(span(to(row), from(row), all.len()).rev().step_by(stride).map(pick)),
            }
        })
    })
}

pub(super) fn length(mut call: Call) -> Result<Expr> {
    item_type(&call)?;
    // The dimension.
    if call.args.len() == 2 && call.args[1].constant().and_then(|one| one.stored_integer()) == Some(1) {
        call.args.pop();
    }
    call.arity(1..=1)?.returns(Int64, |args| {
        args.finish(Lists::of(&args.arrays[0])?.offsets.lengths().map(|items| items as i64).collect())
    })
}

/// Converts a list and a value so that the value has the type of the items.
fn with_item(call: Call) -> Result<Call> {
    let call = call.arity(2..=2)?.collated()?;
    let call = if call.type_of(0).is_null() { call.convert(0, &Type::list(&Null))? } else { call };
    let items = item_type(&call)?;
    let data_type = common_of([&Expr::literal(Scalar::null(&items)), &call.args[1]].into_iter(), call.name)?;
    let call = if items == data_type { call } else { call.convert(0, &Type::list(&data_type))? };
    call.convert(1, &data_type)
}

/// Finds, for a row, how many items of the first argument come before one that equals the second.
fn finder<'a>(args: &'a Args) -> Result<impl Fn(usize) -> Option<usize> + 'a> {
    let lists = Lists::of(&args.arrays[0])?;
    let order = comparator(&lists.items, &args.arrays[1])?;
    Ok(move |row| lists.row(row).position(|place| order(place, row & row_mask(&args.arrays[1])).is_eq()))
}

/// The rows whose first argument has an item that equals the second.
fn holders(args: &Args) -> Result<BooleanBuffer> {
    if args.arrays[1].len() > 1 {
        let find = finder(args)?;
        return Ok(BooleanBuffer::collect_bool(args.rows, paced(|row| find(row).is_some())));
    }
    let lists = Lists::of(&args.arrays[0])?;
    let count = lists.items.len();
    if count == 0 || args.is_null(1, 0) {
        return Ok(BooleanBuffer::new_unset(args.rows));
    }
    let mut matches = equal(&lists.items, &args.arrays[1], count)?;
    matches &= &valid_rows(&lists.items, count);
    let counts = matches.iter().scan(0, |count, is_match| Some(std::mem::replace(count, *count + u32::from(is_match))));
    let before: Vec<_> = counts.chain([matches.count_set_bits() as u32]).collect();
    Ok(BooleanBuffer::collect_bool(args.rows, |row| before[lists.row(row).start] < before[lists.row(row).end]))
}

pub(super) fn contains(call: Call) -> Result<Expr> {
    let call = with_item(call)?;
    if let Some(list) = call.args[0].constant().filter(|_| !call.type_of(1).is_nested()) {
        let items = Lists::of(list.array())?.items;
        let items = (0..items.len()).map(|item| Scalar::typed(&items, item, call.type_of(1)));
        let items: Vec<_> = items.filter(|item| !item.is_null()).map(Expr::literal).collect();
        if !items.is_empty() {
            return Expr::in_list(call.args[1].clone(), items);
        }
    }
    call.sees_nulls().returns(Boolean, |args| {
        let found = holders(args)?;
        if args.arrays.iter().all(|array| array.logical_null_count() == 0) {
            return args.finish_bits(found);
        }
        // An empty list holds nothing, whatever is sought.
        let lists = Lists::of(&args.arrays[0])?;
        let is_known = |row| !args.is_null(0, row) && (!args.is_null(1, row) || lists.row(row).is_empty());
        Ok(Arc::new(BooleanArray::new(found, Some(BooleanBuffer::collect_bool(args.rows, is_known).into()))))
    })
}

pub(super) fn concat(call: Call) -> Result<Expr> {
    let item = call.common_type().ok().and_then(|list| if list.is_null() { Some(list) } else { list.item() });
    let item = item.filter(|_| !call.args.is_empty() && !call.args.iter().any(is_written_text));
    let data_type = Type::list(&item.ok_or_else(|| call.mismatch())?);
    call.convert_all(&data_type)?.returns(data_type, |args| {
        let lists: Vec<_> = args.arrays.iter().map(Lists::of).collect::<Result<_>>()?;
        let sources: Vec<_> = lists.iter().map(|lists| lists.items.clone()).collect();
        picked(args, &sources, |row, picks| {
            for (source, lists) in lists.iter().enumerate() {
                picks.extend(lists.row(row).map(|place| (source, place)));
            }
        })
    })
}

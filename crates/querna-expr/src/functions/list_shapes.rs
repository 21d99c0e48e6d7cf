//! Functions that pick, pad, repeat and pair up the items of lists.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StructArray, UInt32Array, new_null_array};
use arrow::compute::take;
use arrow::datatypes::DataType;

use super::lists::{assemble, item_type, picked, too_many};
use super::series::MOST_IN_SERIES;
use crate::Type::{self, Boolean, Int64, Null};
use crate::args::{Args, row_mask};
use crate::coerce::common_of;
use crate::function::{Call, Definition, define};
use crate::{Error, Expr, Lists, Result, Scalar, types};

pub(super) const FUNCTIONS: &[Definition] = &[
    define("array_pop_front", "list", "Without the first item.", |call| between(call, 2, -1)),
    define("array_pop_back", "list", "Without the last item.", |call| between(call, 1, -2)),
    define(
        "list_select array_select",
        "list, positions",
        "The items at these positions, or NULL for each that it lacks.",
        |call| {
            choose(call, Int64, |choices, place, _| {
                Some(
                    usize::try_from(types::values::<i64>(choices)[place])
                        .map_or(usize::MAX, |from_one| from_one.wrapping_sub(1)),
                )
            })
        },
    ),
    define("list_where array_where", "list, mask", "The items for which a list of booleans has true.", |call| {
        choose(call, Boolean, |choices, place, position| choices.as_boolean().value(place).then_some(position))
    }),
    define(
        "list_resize array_resize",
        "list, length[, fill]",
        "The list, cut or else padded with `fill` or NULL.",
        resize,
    ),
    define(
        "list_zip array_zip",
        "list, ...[, shortest]",
        "A list of rows of the lists' first items, their second, and so on to the end of the longest or the shortest.",
        zip,
    ),
];

fn between(call: Call, from: i32, to: i32) -> Result<Expr> {
    let [list] = call.into_args()?;
    Expr::call("list_slice", vec![list, Expr::literal(from), Expr::literal(to)])
}

/// The items of a list, and then one NULL.
fn with_null(lists: &Lists) -> [ArrayRef; 2] {
    [lists.items.clone(), new_null_array(lists.items.data_type(), 1)]
}

/// `pick` gets the items of the second list, a place among them and its position in its row. It gives a position in
/// the first list.
fn choose(call: Call, choice: Type, pick: fn(&dyn Array, usize, usize) -> Option<usize>) -> Result<Expr> {
    let (name, data_type) = (call.name, Type::list(&item_type(&call)?));
    call.arity(2..=2)?.convert(1, &Type::list(&choice))?.fallible().returns(data_type, move |args| {
        let (lists, choices) = (Lists::of(&args.arrays[0])?, Lists::of(&args.arrays[1])?);
        let has_null = |row| args.is_valid(row) && choices.row(row).any(|place| choices.items.is_null(place));
        if choices.items.null_count() > 0 && (0..args.rows).any(has_null) {
            return Err(Error::Value(format!("the second list of {name} cannot hold NULL")));
        }
        picked(args, &with_null(&lists), |row, picks| {
            let positions =
                choices.row(row).zip(0..).filter_map(|(place, position)| pick(&choices.items, place, position));
            picks.extend(positions.map(|position| lists.row(row).nth(position).map_or((1, 0), |place| (0, place))));
        })
    })
}

fn check_total(args: &Args, length: impl Fn(usize) -> u128) -> Result<()> {
    let total: u128 = (0..args.rows).filter(|&row| args.is_valid(row)).map(length).sum();
    if total > MOST_IN_SERIES as u128 { Err(too_many(total)) } else { Ok(()) }
}

/// A length that is NULL counts as 0.
fn resize(call: Call) -> Result<Expr> {
    let mut call = call.arity(2..=3)?;
    call.args.resize(3, Expr::literal(Scalar::null(Null)));
    let item = common_of([&Expr::literal(Scalar::null(item_type(&call)?)), &call.args[2]].into_iter(), call.name)?;
    let data_type = Type::list(&item);
    let call = call.convert(0, &data_type)?.convert(1, &Type::UInt64)?.convert(2, &item)?;
    call.sees_nulls().fallible().widens().returns(data_type, |args| {
        let (lists, fill) = (Lists::of(&args.arrays[0])?, &args.arrays[2]);
        let args = &Args { nulls: args.expanded(0)?.logical_nulls(), ..*args };
        let length = |row| if args.is_null(1, row) { 0 } else { args.get::<u64>(1)(row) };
        check_total(args, |row| length(row).into())?;
        picked(args, &[lists.items.clone(), fill.clone()], |row, picks| {
            let padded = lists.row(row).map(|place| (0, place)).chain(std::iter::repeat((1, row & row_mask(fill))));
            picks.extend(padded.take(length(row) as usize));
        })
    })
}

pub(super) fn repeat(call: Call) -> Result<Expr> {
    let data_type = Type::list(&item_type(&call)?);
    call.arity(2..=2)?.expect(1, &Int64)?.fallible().widens().returns(data_type, |args| {
        let lists = Lists::of(&args.arrays[0])?;
        let length = |row| lists.row(row).len() as u128 * args.get::<i64>(1)(row).max(0) as u128;
        check_total(args, length)?;
        picked(args, std::slice::from_ref(&lists.items), |row, picks| {
            picks.extend(lists.row(row).cycle().take(length(row) as usize).map(|place| (0, place)));
        })
    })
}

/// A list that is NULL counts as empty.
fn zip(call: Call) -> Result<Expr> {
    let call = call.arity(1..)?;
    let has_flag = call.args.last().is_some_and(|last| last.data_type == Boolean);
    let count = call.args.len() - usize::from(has_flag);
    if count == 0 {
        return Err(call.mismatch());
    }
    let item = |list: &Expr| {
        let item = if list.data_type.is_null() { Some(Null) } else { list.data_type.item() };
        item.map(|item| Expr::literal(Scalar::null(item))).ok_or_else(|| call.mismatch())
    };
    let row_type = Expr::call("row", call.args[..count].iter().map(item).collect::<Result<_>>()?)?.data_type;
    let DataType::Struct(fields) = row_type.physical() else { return Err(call.mismatch()) };
    call.sees_nulls().returns(Type::list(&row_type), move |args| {
        let lists: Vec<_> = args.arrays[..count].iter().map(Lists::of).collect::<Result<_>>()?;
        let flag = &args.arrays[args.len() - 1];
        let length = |row: usize| {
            let lengths = lists.iter().map(|list| list.row(row).len());
            let is_shortest = has_flag && !args.is_null(count, row) && flag.as_boolean().value(row & row_mask(flag));
            if is_shortest { lengths.min() } else { lengths.max() }.unwrap_or(0)
        };
        let lengths: Vec<_> = (0..args.rows).map(length).collect();
        let column = |list: &Lists| {
            let places =
                |(row, &length)| list.row(row).map(|at| Some(at as u32)).chain(std::iter::repeat(None)).take(length);
            let places: UInt32Array = lengths.iter().enumerate().flat_map(places).collect();
            match list.items.is_empty() {
                true => Ok(new_null_array(list.items.data_type(), places.len())),
                false => take(&list.items, &places, None),
            }
        };
        let rows = StructArray::try_new(fields.clone(), lists.iter().map(column).collect::<Result<_, _>>()?, None)?;
        let ends = lengths.iter().scan(0, |end, length| {
            *end += length;
            Some(*end)
        });
        assemble(args, ends.collect(), Arc::new(rows))
    })
}

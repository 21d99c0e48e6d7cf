//! Functions that put the items of a list in another order.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, Int64Array};
use arrow::compute::SortOptions;

use super::lists::{assemble, item_type, picked};
use crate::Type::{self, Int64};
use crate::compare::{comparator, ordering};
use crate::function::{Call, Definition, define};
use crate::{Error, Expr, Lists, Result};

pub(super) const FUNCTIONS: &[Definition] = &[
    define("list_reverse array_reverse", "list", "The items in reverse order.", |call| {
        rearrange(call, |places, _, _| places.reverse())
    }),
    define(
        "list_sort array_sort",
        "list[, order[, nulls]]",
        "The items in `'ASC'` or `'DESC'` order, with `'NULLS LAST'` or `'NULLS FIRST'`.",
        |call| sort(call, false),
    ),
    define("list_reverse_sort array_reverse_sort", "list[, nulls]", "The items in descending order.", |call| {
        let mut args = call.arity(1..=2)?.args;
        args.insert(1, Expr::literal("DESC"));
        Expr::call("list_sort", args)
    }),
    define(
        "list_grade_up array_grade_up grade_up",
        "list[, order[, nulls]]",
        "The positions of the items, in the order that `list_sort` gives them.",
        |call| sort(call, true),
    ),
    define("list_distinct array_distinct", "list", "The distinct items that are not NULL, in no set order.", |call| {
        rearrange(call, |places, order, is_null| {
            places.retain(|&place| !is_null(place));
            places.sort_by(|&a, &b| order(a, b));
            places.dedup_by(|a, b| order(*a, *b).is_eq());
        })
    }),
];

/// Edits the positions of a row's items, given their order and which are NULL.
type Rearrangement = fn(&mut Vec<usize>, &dyn Fn(usize, usize) -> Ordering, &dyn Fn(usize) -> bool);

fn rearrange(call: Call, edit: Rearrangement) -> Result<Expr> {
    let data_type = Type::list(&item_type(&call)?);
    call.arity(1..=1)?.returns(data_type, move |args| {
        let (lists, mut places) = (Lists::of(&args.arrays[0])?, Vec::new());
        let (order, nulls) = (comparator(&lists.items, &lists.items)?, lists.items.logical_nulls());
        picked(args, std::slice::from_ref(&lists.items), |row, picks| {
            places.extend(lists.row(row));
            edit(&mut places, &order, &|place| nulls.as_ref().is_some_and(|nulls| nulls.is_null(place)));
            picks.extend(places.drain(..).map(|place| (0, place)));
        })
    })
}

/// Whether the argument at `position` is the second of two words.
fn is_chosen(call: &Call, position: usize, [usual, other]: [&str; 2]) -> Result<bool> {
    if position >= call.args.len() {
        return Ok(false);
    }
    let word = call.constant_text(position, "order")?.to_ascii_uppercase().replace('_', " ");
    if word != usual && word != other {
        return Err(Error::Value(format!("{} takes '{usual}' or '{other}', not '{word}'", call.name)));
    }
    Ok(word == other)
}

fn sort(call: Call, gives_positions: bool) -> Result<Expr> {
    let data_type = Type::list(&if gives_positions { item_type(&call).map(|_| Int64) } else { item_type(&call) }?);
    let mut call = call.arity(1..=3)?;
    if let Some(position) = (1..3).find(|&position| call.varies(position)) {
        return call.for_each_value(position, data_type);
    }
    let options =
        SortOptions::new(is_chosen(&call, 1, ["ASC", "DESC"])?, is_chosen(&call, 2, ["NULLS LAST", "NULLS FIRST"])?);
    let keys_position = if call.args[0].collation().is_binary() { 0 } else { call.args.len() };
    if keys_position > 0 {
        call.args.push(call.args[0].clone().collation_key()?);
    }
    call.returns(data_type, move |args| {
        let lists = Lists::of(&args.arrays[0])?;
        let order = ordering(&Lists::of(&args.arrays[keys_position])?.items, options)?;
        let (mut places, mut ends) = (Vec::with_capacity(lists.items.len()), Vec::with_capacity(args.rows));
        for row in 0..args.rows {
            let (start, items) = (places.len(), lists.row(row));
            places.extend(items.clone().map(|place| place as u32));
            places[start..].sort_by(|&a, &b| order(a as usize, b as usize));
            if gives_positions {
                places[start..].iter_mut().for_each(|place| *place = *place + 1 - items.start as u32);
            }
            ends.push(places.len());
        }
        let items = match gives_positions {
            true => Arc::new(Int64Array::from_iter_values(places.into_iter().map(i64::from))),
            false => crate::gather::array(&lists.items, &places)?,
        };
        assemble(args, ends, items)
    })
}

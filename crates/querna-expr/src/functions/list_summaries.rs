//! Functions that reduce a list to one value. They skip NULL items.

use arrow::array::Array;
use arrow::datatypes::i256;

use super::lambdas::with_value;
use super::lists::item_type;
use crate::Type::{self, *};
use crate::aggregates::integer_total;
use crate::args::Args;
use crate::cast::{narrow, widen};
use crate::coerce::{bounds, digits};
use crate::compare::comparator;
use crate::function::{Call, Definition, define};
use crate::list::Lists;
use crate::select::valid_rows;
use crate::types::{self, DECIMAL_DIGITS};
use crate::{Error, Expr, Result};

pub(super) const FUNCTIONS: &[Definition] = &[
    define("list_min", "list", "The least item.", |call| first_of("list_sort", call)),
    define("list_max", "list", "The greatest item.", |call| first_of("list_reverse_sort", call)),
    define("list_sum", "list", "The total of the items, in the type that `sum` gives.", sum),
    define("list_avg", "list", "The mean of the items.", |call| {
        let [list] = call.into_args()?;
        with_value(list, |list| {
            let total = Expr::call("list_sum", vec![list.clone()])?.coerce(&Float64)?;
            Expr::call("/", vec![total, Expr::call("list_count", vec![list.clone()])?])
        })
    }),
    define("list_count", "list", "The number of items that are not NULL.", |call| {
        item_type(&call)?;
        call.arity(1..=1)?.returns(Int64, |args| {
            let present = present(&Lists::of(&args.arrays[0])?);
            args.each(|row| Ok(present[row].len() as i64))
        })
    }),
    define("list_first", "list", "The first item.", |call| item_at(call, 1)),
    define("list_last", "list", "The last item.", |call| item_at(call, -1)),
    define("list_unique array_unique", "list", "The number of distinct items.", |call| {
        Expr::call("array_length", vec![Expr::call("list_distinct", call.args)?])?.coerce(&UInt64)
    }),
    define(
        "list_aggregate list_aggr array_aggregate array_aggr",
        "list, name",
        "The same as `list_name(list)`, for `'min'`, `'max'`, `'sum'`, `'avg'`, `'count'`, `'first'` or `'last'`.",
        |call| {
            let name = call.constant_text(1, "aggregate")?.to_ascii_lowercase();
            if !["min", "max", "sum", "avg", "count", "first", "last"].contains(&name.as_str()) {
                return Err(Error::Unsupported(format!("list_aggregate with '{name}'")));
            }
            let [list, _] = call.into_args()?;
            Expr::call(&format!("list_{name}"), vec![list])
        },
    ),
    define("list_has_any array_has_any", "a, b", "Whether `a` holds any item of `b`.", |call| holds(call, false)),
    define("list_has_all array_has_all", "a, b", "Whether `a` holds every item of `b`.", |call| holds(call, true)),
];

fn item_at(call: Call, position: i32) -> Result<Expr> {
    item_type(&call)?;
    let [list] = call.into_args()?;
    Expr::call("list_extract", vec![list, Expr::literal(position)])
}

fn first_of(order: &str, call: Call) -> Result<Expr> {
    item_type(&call)?;
    Expr::call("list_extract", vec![Expr::call(order, call.arity(1..=1)?.args)?, Expr::literal(1)])
}

/// For each list, the positions of its items that are not NULL.
fn present(lists: &Lists) -> Vec<Vec<usize>> {
    let valid = valid_rows(&lists.items, lists.items.len());
    (0..lists.offsets.len() - 1).map(|row| lists.row(row).filter(|&place| valid.value(place)).collect()).collect()
}

fn sum(call: Call) -> Result<Expr> {
    let item = item_type(&call)?;
    let call = call.arity(1..=1)?;
    if item.is_floating() {
        return call.convert(0, &Type::list(&Float64))?.returns(Float64, |args| {
            let lists = Lists::of(&args.arrays[0])?;
            let (present, values) = (present(&lists), types::values::<f64>(&lists.items));
            args.each_or_null(|row| Ok(present[row].iter().map(|&place| values[place]).reduce(|a, b| a + b)))
        });
    }
    let data_type = match digits(&item).ok_or_else(|| call.mismatch())? {
        _ if item.is_integer() => integer_total(&item),
        (_, scale) => Type::Decimal(DECIMAL_DIGITS, scale as i8),
    };
    call.fallible().returns(data_type, |args: &Args| {
        let lists = Lists::of(&args.arrays[0])?;
        let (present, values) = (present(&lists), widen::<i128>(&lists.items)?);
        let (low, high) = bounds(args.data_type).unwrap_or_default();
        let total = |places: &Vec<usize>| {
            let total =
                places.iter().fold(i256::ZERO, |total, &place| total.wrapping_add(i256::from_i128(values[place])));
            total.to_i128().filter(|total| (low..=high).contains(total))
        };
        let overflow = || Error::Overflow(format!("list_sum: the total does not fit {}", args.data_type));
        let totals = present.iter().map(total).collect::<Option<_>>().ok_or_else(overflow)?;
        narrow(totals, args.data_type, Some(present.iter().map(|places| !places.is_empty()).collect()))
    })
}

fn holds(call: Call, all: bool) -> Result<Expr> {
    item_type(&call)?;
    let data_type = call.common_type()?;
    call.arity(2..=2)?.convert_all(&data_type)?.returns(Boolean, move |args| {
        let (a, b) = (Lists::of(&args.arrays[0])?, Lists::of(&args.arrays[1])?);
        let (order, wanted) = (comparator(&a.items, &b.items)?, present(&b));
        args.each_test(|row| {
            let is_held = |&item: &usize| a.row(row).any(|place| order(place, item).is_eq());
            let mut items = wanted[row.min(wanted.len() - 1)].iter();
            if all { items.all(is_held) } else { items.any(is_held) }
        })
    })
}

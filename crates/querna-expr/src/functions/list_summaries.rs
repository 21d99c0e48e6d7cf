//! Functions that reduce a list to one value. They skip NULL items.

use arrow::array::Array;

use super::lambdas::with_value;
use super::lists::item_type;
use crate::Type::{self, *};
use crate::aggregates::over_lists;
use crate::function::{Call, Definition, define};
use crate::list::Lists;
use crate::{Expr, Result, types};

pub(super) const FUNCTIONS: &[Definition] = &[
    define("list_min", "list", "The least item.", by_name),
    define("list_max", "list", "The greatest item.", by_name),
    define("list_sum", "list", "The total of the items, in the type that `sum` gives.", |call| {
        if item_type(&call)?.is_floating() { sum_in_sequence(call) } else { by_name(call) }
    }),
    define("list_avg", "list", "The mean of the items.", |call| {
        if !item_type(&call)?.is_floating() {
            return by_name(call);
        }
        let [list] = call.into_args()?;
        with_value(list, |list| {
            let of_list = |name| Expr::call(name, vec![list.clone()]);
            Expr::call("/", vec![of_list("list_sum")?, of_list("list_count")?])
        })
    }),
    define("list_count", "list", "The number of items that are not NULL.", by_name),
    define("list_any_value", "list", "`any_value` of the items.", by_name),
    define("list_approx_count_distinct", "list", "`approx_count_distinct` of the items.", by_name),
    define("list_bit_and", "list", "`bit_and` of the items.", by_name),
    define("list_bit_or", "list", "`bit_or` of the items.", by_name),
    define("list_bit_xor", "list", "`bit_xor` of the items.", by_name),
    define("list_bool_and", "list", "`bool_and` of the items.", by_name),
    define("list_bool_or", "list", "`bool_or` of the items.", by_name),
    define("list_entropy", "list", "`entropy` of the items.", by_name),
    define("list_kurtosis", "list", "`kurtosis` of the items.", by_name),
    define("list_kurtosis_pop", "list", "`kurtosis_pop` of the items.", by_name),
    define("list_mad", "list", "`mad` of the items.", by_name),
    define("list_median", "list", "`median` of the items.", by_name),
    define("list_mode", "list", "`mode` of the items.", by_name),
    define("list_product", "list", "`product` of the items.", by_name),
    define("list_sem", "list", "`sem` of the items.", by_name),
    define("list_skewness", "list", "`skewness` of the items.", by_name),
    define("list_stddev_pop", "list", "`stddev_pop` of the items.", by_name),
    define("list_stddev_samp", "list", "`stddev_samp` of the items.", by_name),
    define("list_string_agg", "list", "`string_agg` of the items.", by_name),
    define("list_var_pop", "list", "`var_pop` of the items.", by_name),
    define("list_var_samp", "list", "`var_samp` of the items.", by_name),
    define("list_histogram", "list", "`histogram` of the items.", by_name),
    define("list_first", "list", "The first item.", |call| item_at(call, 1)),
    define("list_last", "list", "The last item.", |call| item_at(call, -1)),
    define("list_unique array_unique", "list", "The number of distinct items.", |call| {
        Expr::call("array_length", vec![Expr::call("list_distinct", call.args)?])?.coerce(&UInt64)
    }),
    define(
        "list_aggregate list_aggr array_aggregate array_aggr aggregate",
        "list, name, ...",
        "The aggregate of this name, of the items and any further constants.",
        |call| {
            let mut call = call.arity(2..)?;
            let name = call.constant_text(1, "aggregate")?;
            over_lists(&name, item_type(&call)?, call.args.remove(0), call.args.split_off(1))
        },
    ),
];

fn item_at(call: Call, position: i32) -> Result<Expr> {
    item_type(&call)?;
    let [list] = call.into_args()?;
    Expr::call("list_extract", vec![list, Expr::literal(position)])
}

/// `list_name(list)` is the aggregate `name` of the items.
fn by_name(call: Call) -> Result<Expr> {
    let (name, item) = (call.name.trim_start_matches("list_"), item_type(&call)?);
    let [list] = call.into_args()?;
    over_lists(name, item, list, Vec::new())
}

/// Adds floats one by one, so that their order settles how the total is rounded.
fn sum_in_sequence(call: Call) -> Result<Expr> {
    call.arity(1..=1)?.convert(0, &Type::list(&Float64))?.returns(Float64, |args| {
        let lists = Lists::of(&args.arrays[0])?;
        let values = types::values::<f64>(&lists.items);
        let present = |row| lists.row(row).filter(|&place| lists.items.is_valid(place));
        args.each_or_null(|row| Ok(present(row).map(|place| values[place]).reduce(|a, b| a + b)))
    })
}

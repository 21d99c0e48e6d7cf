//! The registry of aggregates: their names, and the types they take and give.

use crate::AggregateFunction::{self, *};
use crate::Type::{self, Boolean, Float64, Int32, Int64, Text};
use crate::function::{Call, Definition, define};
use crate::types::DECIMAL_DIGITS;
use crate::{Aggregate, Error, Expr, Result};

pub(crate) const AGGREGATES: &[Definition<Aggregate>] = &[
    define("count count_star", "[x]", "The number of rows, or of values that are not NULL.", |call| {
        Ok(aggregate(Count, call.arity(..=1)?, Int64))
    }),
    define("count_if countif", "condition", "The number of rows in which the condition is true.", |call| {
        Ok(aggregate(Sum, call.takes(&[Boolean])?.convert(0, &Int32)?, Int64))
    }),
    define("approx_count_distinct", "x", "The number of distinct values. The count is exact.", |call| {
        Ok(Aggregate { distinct: true, ..aggregate(Count, call.arity(1..=1)?, Int64) })
    }),
    define(
        "sum",
        "number",
        "The total: BIGINT for signed integers of up to 64 bits, HUGEINT for others, DECIMAL(38, s) for decimals.",
        |call| {
            let call = summable(call)?;
            let data_type = match call.type_of(0) {
                Type::Decimal(_, scale) => Type::Decimal(DECIMAL_DIGITS, scale),
                integer if integer.is_integer() => integer_total(&integer),
                _ => Float64,
            };
            Ok(aggregate(Sum, call, data_type))
        },
    ),
    define("avg mean", "x", "The mean of numbers, dates, timestamps or intervals.", |call| {
        Ok(aggregate(Avg, summable(call)?, Float64))
    }),
    define("min", "x[, n]", "The least value, or a list of the `n` least.", |call| of_any(Min, call, 1)),
    define("max", "x[, n]", "The greatest value, or a list of the `n` greatest.", |call| of_any(Max, call, 1)),
    define("bool_and every", "condition", "Whether all values are true.", |call| {
        of_any(Min, call.takes(&[Boolean])?, 1)
    }),
    define("bool_or", "condition", "Whether any value is true.", |call| of_any(Max, call.takes(&[Boolean])?, 1)),
    define("any_value", "x", "Some value that is not NULL.", |call| of_any(AnyValue, call, 1)),
    define("first arbitrary", "x", "The value in the first row.", |call| of_any(First, call, 1)),
    define("last", "x", "The value in the last row.", |call| of_any(Last, call, 1)),
    define("mode", "x", "The commonest value.", |call| of_any(Mode, call, 1)),
    define("arg_min argmin min_by", "x, by[, n]", "`x` in the row where `by` is least.", |call| {
        of_any(ArgMin, call, 2)
    }),
    define("arg_max argmax max_by", "x, by[, n]", "`x` in the row where `by` is greatest.", |call| {
        of_any(ArgMax, call, 2)
    }),
    define("var_samp variance", "number", "The sample variance.", |call| of_doubles(VarSamp, call, 1)),
    define("var_pop", "number", "The population variance.", |call| of_doubles(VarPop, call, 1)),
    define("stddev_samp stddev", "number", "The sample standard deviation.", |call| of_doubles(StddevSamp, call, 1)),
    define("stddev_pop", "number", "The population standard deviation.", |call| of_doubles(StddevPop, call, 1)),
    define("covar_samp", "y, x", "The sample covariance.", |call| of_doubles(CovarSamp, call, 2)),
    define("covar_pop", "y, x", "The population covariance.", |call| of_doubles(CovarPop, call, 2)),
    define("corr", "y, x", "Pearson's correlation.", |call| of_doubles(Corr, call, 2)),
    define("median", "x", "The middle value, interpolated for numbers and times.", |call| {
        let mut call = call.arity(1..=1)?;
        call.args.push(Expr::literal(0.5));
        let data_type = call.type_of(0);
        quantile(if data_type.is_numeric() || data_type.is_temporal() { QuantileCont } else { QuantileDisc }, call)
    }),
    define(
        "quantile_cont percentile_cont",
        "x, fraction",
        "The interpolated quantile, or a list for a list of fractions.",
        |call| quantile(QuantileCont, call),
    ),
    define(
        "quantile_disc quantile percentile_disc approx_quantile",
        "x, fraction",
        "The quantile, which is one of the values.",
        |call| quantile(QuantileDisc, call),
    ),
    define(
        "string_agg group_concat listagg",
        "text[, separator]",
        "The values joined, by default with commas.",
        |call| {
            let mut call = call.arity(1..=2)?.convert_all(&Text)?;
            let separator = if call.args.len() == 2 { call.constant_text(1, "separator")? } else { ",".into() };
            call.args.splice(1.., [Expr::literal(separator.as_str())]);
            Ok(aggregate(StringAgg, call, Text))
        },
    ),
    define("list array_agg", "x", "A list of all values, NULLs included.", |call| {
        let data_type = Type::list(&call.type_of(0));
        Ok(aggregate(List, call.arity(1..=1)?, data_type))
    }),
];

fn aggregate(function: AggregateFunction, call: Call, data_type: Type) -> Aggregate {
    Aggregate { function, args: call.args, distinct: false, filter: None, order: Vec::new(), data_type }
}

/// The type of a sum of integers. DuckDB's is always HUGEINT, which Arrow does not have.
pub(crate) fn integer_total(integer: &Type) -> Type {
    if matches!(integer, Type::Int8 | Type::Int16 | Int32 | Int64) { Int64 } else { Type::HugeInt }
}

fn summable(call: Call) -> Result<Call> {
    let call = call.arity(1..=1)?;
    match call.type_of(0) {
        Type::Null | Boolean => call.convert(0, &Int32),
        Type::WideDecimal(..) => call.convert(0, &Float64),
        number if number.is_numeric() => Ok(call),
        _ => Err(call.mismatch()),
    }
}

/// An aggregate whose result has the type of its first argument.
fn of_any(function: AggregateFunction, call: Call, arity: usize) -> Result<Aggregate> {
    let call = call.arity(arity..=arity)?;
    let call = if call.type_of(0).is_null() { call.convert(0, &Int32)? } else { call };
    let data_type = call.type_of(0);
    Ok(aggregate(function, call, data_type))
}

fn of_doubles(function: AggregateFunction, call: Call, arity: usize) -> Result<Aggregate> {
    Ok(aggregate(function, call.takes(&[Float64, Float64][..arity])?, Float64))
}

fn quantile(function: AggregateFunction, call: Call) -> Result<Aggregate> {
    let mut call = call.arity(2..=2)?.expect(1, &Float64)?;
    let fraction = call.args[1].constant().and_then(|value| value.as_f64()).filter(|value| (0.0..=1.0).contains(value));
    let wrong = || Error::Type(format!("the fraction of {} must be a constant from 0 to 1", call.name));
    call.args[1] = Expr::literal(fraction.ok_or_else(wrong)?);
    let call = match call.type_of(0) {
        _ if function == QuantileDisc => call,
        Type::Decimal(..) | Type::Timestamp(..) | Type::CalendarTime(_) | Type::Time(_) => call,
        Type::Date => call.convert(0, &Type::TIMESTAMP)?,
        _ => call.expect(0, &Float64)?,
    };
    of_any(function, call, 2)
}

impl Aggregate {
    /// A call of the aggregate with this name, or `None` if there is none. `count(*)` has no arguments.
    pub fn call(name: &str, args: Vec<Expr>) -> Result<Option<Self>> {
        AGGREGATES
            .iter()
            .find(|definition| definition.is_named(name))
            .map(|definition| definition.call(args))
            .transpose()
    }
}

impl AggregateFunction {
    /// The function's main name in SQL.
    pub fn name(self) -> &'static str {
        match self {
            Count => "count",
            Sum => "sum",
            Avg => "avg",
            Min => "min",
            Max => "max",
            AnyValue => "any_value",
            VarSamp => "var_samp",
            VarPop => "var_pop",
            StddevSamp => "stddev_samp",
            StddevPop => "stddev_pop",
            CovarSamp => "covar_samp",
            CovarPop => "covar_pop",
            Corr => "corr",
            QuantileCont => "quantile_cont",
            QuantileDisc => "quantile_disc",
            Mode => "mode",
            ArgMin => "arg_min",
            ArgMax => "arg_max",
            First => "first",
            Last => "last",
            StringAgg => "string_agg",
            List => "list",
        }
    }
}

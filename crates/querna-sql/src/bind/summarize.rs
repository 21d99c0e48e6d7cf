//! `SUMMARIZE`: a row of statistics for each column.

use querna_expr::{Aggregate, Comparison, Expr, Scalar, SortKey, Symbol, Type};
use querna_plan::{JoinKind, Plan};

use super::{function, named};
use crate::Result;

/// One pass computes every statistic as one wide row, which a join with the list of columns then deals out.
pub(crate) fn summarize(input: Plan) -> Result<Plan> {
    let mut aggregates = Vec::new();
    let rows = add(&mut aggregates, "count", Vec::new())?;
    let columns = input.output();
    let table = columns.iter().map(|column| statistics(column, &rows, &mut aggregates)).collect::<Result<Vec<_>>>()?;

    let number = Symbol::new("number", Type::Int64);
    let numbers = (0..columns.len() as i64).map(|number| vec![Expr::literal(number)]).collect();
    let mut outputs = Vec::new();
    for (position, name) in NAMES.into_iter().enumerate() {
        let branch = |(row, values): (i64, &[Expr; NAMES.len()])| {
            Ok((Expr::compare(Comparison::Equal, Expr::column(&number), Expr::literal(row))?, values[position].clone()))
        };
        outputs.push(named(name, Expr::case((0..).zip(&table).map(branch).collect::<Result<_>>()?, None)?));
    }
    let keys = vec![SortKey { expr: Expr::column(&number), descending: false, nulls_first: false }];
    let numbers = Plan::Values { columns: vec![number], rows: numbers };
    let joined = numbers.join(JoinKind::Inner, input.aggregate(Vec::new(), aggregates), Vec::new());
    Ok(Plan::Sort { input: Box::new(joined), keys, limit: None }.project(outputs))
}

const NAMES: [&str; 12] = [
    "column_name",
    "column_type",
    "min",
    "max",
    "approx_unique",
    "avg",
    "std",
    "q25",
    "q50",
    "q75",
    "count",
    "null_percentage",
];

/// The values under [`NAMES`] for one column.
fn statistics(column: &Symbol, rows: &Expr, aggregates: &mut Vec<(Symbol, Aggregate)>) -> Result<[Expr; NAMES.len()]> {
    let (value, data_type) = (Expr::column(column), column.data_type());
    let (is_ordered, is_number) = (!data_type.is_nested(), data_type.is_numeric());
    let has_quantiles = is_number || data_type.has_date();
    let mut of = |applies: bool, name, fraction: Option<f64>, to: &Type| -> Result<Expr> {
        if !applies {
            return Ok(Expr::literal(Scalar::null(to)));
        }
        Ok(add(aggregates, name, [value.clone()].into_iter().chain(fraction.map(Expr::literal)).collect())?.cast(to)?)
    };
    let (text, integer) = (&Type::Text, &Type::Int64);
    let nulls = Expr::call("-", vec![rows.clone(), of(true, "count", None, integer)?])?;
    let divisor = Expr::call("nullif", vec![rows.clone(), Expr::literal(0_i64)])?;
    let share = Expr::call("/", vec![Expr::call("*", vec![nulls, Expr::literal(100.0)])?, divisor])?;
    Ok([
        Expr::literal(column.name()),
        Expr::literal(data_type.to_string().as_str()),
        of(is_ordered, "min", None, text)?,
        of(is_ordered, "max", None, text)?,
        of(is_ordered, "approx_count_distinct", None, integer)?,
        of(is_number, "avg", None, text)?,
        of(is_number, "stddev", None, text)?,
        of(has_quantiles, "quantile_disc", Some(0.25), text)?,
        of(has_quantiles, "quantile_disc", Some(0.5), text)?,
        of(has_quantiles, "quantile_disc", Some(0.75), text)?,
        rows.clone(),
        share.cast(Type::Decimal(9, 2))?,
    ])
}

fn add(aggregates: &mut Vec<(Symbol, Aggregate)>, name: &str, arguments: Vec<Expr>) -> Result<Expr> {
    function::aggregate(name, arguments, false)?.with(|call| {
        let symbol = Symbol::new(call.to_string(), call.data_type.clone());
        aggregates.push((symbol.clone(), call));
        Ok(Expr::column(&symbol))
    })
}

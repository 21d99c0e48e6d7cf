//! What is known about an expression, given what is known about its columns.

#[cfg(test)]
mod tests;

use querna_expr::{Comparison, Expr, Op, Symbol, Type, ranges};
use querna_source::ColumnStatistics;

/// Finds what is known about a column.
pub(crate) type Lookup<'a> = &'a dyn Fn(&Symbol) -> Option<&'a ColumnStatistics>;

pub(crate) fn statistics(expr: &Expr, lookup: Lookup) -> ColumnStatistics {
    let unknown = ColumnStatistics::default();
    let args: Vec<_> = expr.args.iter().map(|arg| statistics(arg, lookup)).collect();
    let all_present = args.iter().all(|arg| arg.never_null);
    match &expr.op {
        Op::Column(symbol) => lookup(symbol).cloned().unwrap_or(unknown),
        Op::Literal(value) => ColumnStatistics {
            range: value.stored_integer().map(|value| value..=value),
            never_null: !value.is_null(),
            distinct: Some(1.0),
            ..unknown
        },
        Op::IsNull | Op::Compare(Comparison::Distinct | Comparison::NotDistinct) => truth_value(true),
        Op::Compare(_) => truth_value(all_present && !expr.args[0].data_type.is_nested()),
        Op::And | Op::Or | Op::Not => truth_value(all_present),
        Op::InList(values) => truth_value(all_present && !values.iter().any(|value| value.is_null())),
        Op::Case => {
            let last = args.len() - 1;
            let is_result = |index: &usize| index % 2 == 1 || *index == last;
            let never_null = (0..=last).filter(is_result).all(|index| args[index].never_null);
            let valued = |index: &usize| !expr.args[*index].as_literal().is_some_and(|value| value.is_null());
            ColumnStatistics { never_null, ..either((0..=last).filter(is_result).filter(valued).map(|i| &args[i])) }
        }
        Op::Coalesce => ColumnStatistics { never_null: args.iter().any(|arg| arg.never_null), ..either(args.iter()) },
        Op::Cast { lenient } => {
            let from = &expr.args[0].data_type;
            let exact = ranges::scale(from).zip(ranges::scale(&expr.data_type)).is_some_and(|(from, to)| from <= to);
            ColumnStatistics {
                range: range(expr, &args),
                never_null: all_present && !lenient,
                unique: args[0].unique && exact && !lenient,
                dictionary: None,
                distinct: args[0].distinct,
            }
        }
        Op::Call(function) => {
            let range = range(expr, &args);
            // A part of a date is NULL only at infinity.
            let of_finite_date = match (&expr.args[..], &args[..]) {
                ([date], [known]) => known.range.as_ref().and_then(|all| ranges::days(all, &date.data_type)).is_some(),
                _ => false,
            };
            let total = function.is_total() || (of_finite_date && range.is_some());
            let combinations: Option<f64> = args.iter().map(|arg| arg.distinct).product();
            let distinct =
                combinations.map(|count| range.as_ref().map_or(count, |range| count.min(ranges::width(range))));
            ColumnStatistics { range, never_null: all_present && total, distinct, ..unknown }
        }
    }
}

fn truth_value(never_null: bool) -> ColumnStatistics {
    ColumnStatistics { never_null, distinct: Some(2.0), ..ColumnStatistics::default() }
}

/// The statistics of a column that takes its values from any of these.
pub(super) fn either<'a>(mut parts: impl Iterator<Item = &'a ColumnStatistics>) -> ColumnStatistics {
    let first = ColumnStatistics { unique: false, ..parts.next().cloned().unwrap_or_default() };
    parts.fold(first, |all, part| ColumnStatistics {
        range: all.range.zip(part.range.as_ref()).map(|(a, b)| ranges::hull(&a, b)),
        never_null: all.never_null && part.never_null,
        unique: false,
        dictionary: all.dictionary.filter(|a| part.dictionary.as_ref().is_some_and(|b| std::sync::Arc::ptr_eq(a, b))),
        distinct: all.distinct.zip(part.distinct).map(|(a, b)| a + b),
    })
}

/// A result outside its type is an error or NULL, so the type bounds it too.
fn range(expr: &Expr, args: &[ColumnStatistics]) -> Option<ranges::IntegerRange> {
    Some(ranges::clamp(&unchecked_range(expr, args)?, &expr.data_type.stored_range()?))
}

fn unchecked_range(expr: &Expr, args: &[ColumnStatistics]) -> Option<ranges::IntegerRange> {
    let narrow = |data_type: &Type| ranges::scale(data_type).and_then(|_| data_type.stored_range());
    let range_of = |(known, arg): (&ColumnStatistics, &Expr)| known.range.clone().or_else(|| narrow(&arg.data_type));
    ranges::of_operation(expr, &args.iter().zip(&expr.args).map(range_of).collect::<Vec<_>>())
}

/// Whether evaluating `expr` may be an error, on rows that these statistics describe.
pub(crate) fn may_fail(expr: &Expr, lookup: Lookup) -> bool {
    if !expr.can_fail() {
        return false;
    }
    if expr.args.iter().any(|arg| may_fail(arg, lookup)) {
        return true;
    }
    let fits = || {
        let args: Vec<_> = expr.args.iter().map(|arg| statistics(arg, lookup)).collect();
        let both = unchecked_range(expr, &args).zip(expr.data_type.stored_range());
        both.is_some_and(|(result, allowed)| ranges::contains(&allowed, &result))
    };
    match &expr.op {
        Op::Cast { .. } => expr.fails_by_itself() && !fits(),
        Op::Call(function) => expr.fails_by_itself() && !(function.only_overflows() && fits()),
        _ => false,
    }
}

/// Whether `expr` is NULL whenever the chosen columns all are.
pub(crate) fn is_null_on(expr: &Expr, is_null: &dyn Fn(&Symbol) -> bool) -> bool {
    let null = |arg: &Expr| is_null_on(arg, is_null);
    match &expr.op {
        Op::Column(symbol) => is_null(symbol),
        Op::Literal(value) => value.is_null(),
        Op::IsNull | Op::Compare(Comparison::Distinct | Comparison::NotDistinct) => false,
        Op::InList(values) if values.is_empty() => false,
        Op::Compare(_) | Op::Not | Op::InList(_) | Op::Cast { .. } => expr.args.iter().any(null),
        Op::Call(function) => function.is_strict() && expr.args.iter().any(null),
        Op::And | Op::Or | Op::Coalesce => expr.args.iter().all(null),
        Op::Case => expr.args.iter().skip(1).step_by(2).chain(expr.args.last()).all(null),
    }
}

/// Whether `condition` cannot be true while the chosen columns are all NULL.
pub(crate) fn rejects_nulls(condition: &Expr, is_null: &dyn Fn(&Symbol) -> bool) -> bool {
    match (&condition.op, &condition.args[..]) {
        (Op::And, terms) => terms.iter().any(|term| rejects_nulls(term, is_null)),
        (Op::Or, terms) => terms.iter().all(|term| rejects_nulls(term, is_null)),
        (Op::Not, [Expr { op: Op::IsNull, args, .. }]) => is_null_on(&args[0], is_null),
        _ => is_null_on(condition, is_null),
    }
}

//! Arithmetic on ranges of stored integers.

use std::ops::RangeInclusive;

use querna_expr::{Expr, Op, Type, per_second};
use querna_time::{DAY, SECOND};

pub(crate) type Range = RangeInclusive<i128>;

/// The digits after the point, for integers and decimals.
pub(crate) fn scale(data_type: &Type) -> Option<i32> {
    match data_type {
        Type::Decimal(_, scale) => Some(i32::from(*scale)),
        _ => data_type.is_integer().then_some(0),
    }
}

/// How many integers a range holds.
pub(crate) fn width(range: &Range) -> f64 {
    range.end().abs_diff(*range.start()) as f64 + 1.0
}

pub(crate) fn contains(outer: &Range, inner: &Range) -> bool {
    outer.start() <= inner.start() && inner.end() <= outer.end()
}

pub(crate) fn hull(a: &Range, b: &Range) -> Range {
    *a.start().min(b.start())..=*a.end().max(b.end())
}

/// The part of `range` within `limits`. Where there is none there are no values either, so any one integer will do.
pub(crate) fn clamp(range: &Range, limits: &Range) -> Range {
    let inside = |value: &i128| *value.min(limits.end()).max(limits.start());
    inside(range.start())..=inside(range.end()).max(inside(range.start()))
}

/// Bounds on what an operation gives for arguments within `args`, before any check that the result fits its type.
pub(crate) fn of_operation(expr: &Expr, args: &[Option<Range>]) -> Option<Range> {
    let from = &expr.args.first()?.data_type;
    match (&expr.op, args) {
        (Op::Cast { .. }, [Some(a)]) => cast(a, from, &expr.data_type),
        (Op::Call(function), [Some(a)]) if scale(from).is_some() && *from == expr.data_type => match function.name() {
            "-" => Some(a.end().checked_neg()?..=a.start().checked_neg()?),
            "abs" => Some(0..=a.start().checked_abs()?.max(*a.end())),
            _ => None,
        },
        (Op::Call(function), [a]) if expr.data_type.is_integer() => date_part(function.name(), from, a.as_ref()),
        (Op::Call(function), [a, Some(b)]) => arithmetic(function.name(), expr, a.as_ref(), b),
        _ => None,
    }
}

fn cast(range: &Range, from: &Type, to: &Type) -> Option<Range> {
    if let (Type::Timestamp(..), Type::Date) = (from, to) {
        return days(range, from);
    }
    let gained = scale(to)? - scale(from)?;
    let factor = 10_i128.checked_pow(gained.unsigned_abs())?;
    if gained >= 0 {
        Some(range.start().checked_mul(factor)?..=range.end().checked_mul(factor)?)
    } else {
        Some(range.start() / factor - 1..=range.end() / factor + 1)
    }
}

fn arithmetic(operator: &str, expr: &Expr, a: Option<&Range>, b: &Range) -> Option<Range> {
    let unit = |data_type: &Type| if *data_type == Type::Date { Some(0) } else { scale(data_type) };
    let (left, right, result) =
        (unit(&expr.args[0].data_type)?, unit(&expr.args[1].data_type)?, unit(&expr.data_type)?);
    let same_unit = left == result && right == result;
    if operator == "%" && same_unit {
        let most = (b.start().checked_abs()?.max(*b.end()) - 1).max(0);
        return Some(if a.is_some_and(|a| *a.start() >= 0) { 0..=most } else { -most..=most });
    }
    // Infinity stays where it is.
    let a = a.filter(|a| expr.data_type != Type::Date || days(a, &Type::Date).is_some())?;
    let corners = |apply: fn(i128, i128) -> Option<i128>| {
        let pairs = [(a.start(), b.start()), (a.start(), b.end()), (a.end(), b.start()), (a.end(), b.end())];
        let [p, q, r, s] = pairs.map(|(a, b)| apply(*a, *b));
        let values = [p?, q?, r?, s?];
        Some(*values.iter().min()?..=*values.iter().max()?)
    };
    match operator {
        "+" if same_unit => corners(i128::checked_add),
        "-" if same_unit => corners(i128::checked_sub),
        "*" if left + right == result => corners(i128::checked_mul),
        "//" if same_unit && expr.data_type.is_integer() && *b.start() > 0 => corners(i128::checked_div),
        _ => None,
    }
}

fn date_part(part: &str, from: &Type, range: Option<&Range>) -> Option<Range> {
    if !from.has_date() {
        return None;
    }
    match part {
        "year" => {
            let days = days(range?, from)?;
            let year = |day: i128| Some(from.calendar().date(day.try_into().ok()?).year.into());
            Some(year(*days.start())?..=year(*days.end())?)
        }
        "quarter" => Some(1..=4),
        "month" => Some(1..=12),
        "week" => Some(1..=53),
        "day" => Some(1..=31),
        "dayofweek" | "isodow" => Some(0..=7),
        "dayofyear" => Some(1..=366),
        "hour" => Some(0..=24),
        "minute" | "second" => Some(0..=59),
        _ => None,
    }
}

/// The days since 1970 that dates or timestamps fall on, unless they may be infinite.
pub(crate) fn days(range: &Range, data_type: &Type) -> Option<Range> {
    let all = data_type.stored_range()?;
    if !contains(&(all.start() + 2..=all.end() - 1), range) {
        return None;
    }
    let (per_second, has_zone) = match data_type {
        Type::Date => return Some(range.clone()),
        Type::Timestamp(unit, zone) => (per_second(*unit), zone.is_some()),
        Type::CalendarTime(_) => (SECOND, false),
        _ => return None,
    };
    let (per_day, slack) = (i128::from(DAY / SECOND * per_second), i128::from(has_zone));
    Some(range.start().div_euclid(per_day) - slack..=range.end().div_euclid(per_day) + slack)
}

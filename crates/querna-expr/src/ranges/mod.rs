//! Arithmetic on ranges of stored integers, from which each function's entry builds the bounds of its result.

mod real;

use std::ops::RangeInclusive;

use querna_time::{DAY, SECOND};

pub use self::real::{RealRange, RealRule};
use crate::{Expr, Op, Type, per_second};

/// Bounds on the integers that store some values.
pub type IntegerRange = RangeInclusive<i128>;

/// The digits after the point, for integers and decimals.
pub fn scale(data_type: &Type) -> Option<i32> {
    match data_type {
        Type::Decimal(_, scale) => Some(i32::from(*scale)),
        _ => data_type.is_integer().then_some(0),
    }
}

/// How many integers a range holds.
pub fn width(range: &IntegerRange) -> f64 {
    range.end().abs_diff(*range.start()) as f64 + 1.0
}

/// Whether all of `inner` lies in `outer`.
pub fn contains(outer: &IntegerRange, inner: &IntegerRange) -> bool {
    outer.start() <= inner.start() && inner.end() <= outer.end()
}

/// The least range that holds both.
pub fn hull(a: &IntegerRange, b: &IntegerRange) -> IntegerRange {
    *a.start().min(b.start())..=*a.end().max(b.end())
}

/// The part of `range` within `limits`. Where there is none there are no values either, so any one integer will do.
pub fn clamp(range: &IntegerRange, limits: &IntegerRange) -> IntegerRange {
    let inside = |value: &i128| *value.min(limits.end()).max(limits.start());
    inside(range.start())..=inside(range.end()).max(inside(range.start()))
}

/// Bounds on what an operation gives for arguments within `args`, before any check that the result fits its type.
pub fn of_operation(expr: &Expr, args: &[Option<IntegerRange>]) -> Option<IntegerRange> {
    match (&expr.op, args) {
        (Op::Cast { .. }, [Some(range)]) => cast(range, &expr.args[0].data_type, &expr.data_type),
        (Op::Call(function), _) => function.range_rule()?(expr, args),
        _ => None,
    }
}

fn cast(range: &IntegerRange, from: &Type, to: &Type) -> Option<IntegerRange> {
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

/// The least and the greatest result of an operation that is monotonic in each operand, unless one overflows.
pub(crate) fn corners(
    a: &IntegerRange,
    b: &IntegerRange,
    apply: fn(i128, i128) -> Option<i128>,
) -> Option<IntegerRange> {
    let pairs = [(a.start(), b.start()), (a.start(), b.end()), (a.end(), b.start()), (a.end(), b.end())];
    let [p, q, r, s] = pairs.map(|(a, b)| apply(*a, *b));
    let results = [p?, q?, r?, s?];
    Some(*results.iter().min()?..=*results.iter().max()?)
}

/// The days since 1970 that dates or timestamps fall on, unless they may be infinite.
pub fn days(range: &IntegerRange, data_type: &Type) -> Option<IntegerRange> {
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

//! Bounds on the results of the arithmetic operators: as stored integers, and as real numbers.

use crate::ranges::{IntegerRange, RealRange, corners, days, scale};
use crate::{Expr, Type};

type Ranges<'a> = &'a [Option<IntegerRange>];

pub(super) fn add(call: &Expr, args: Ranges) -> Option<IntegerRange> {
    let (a, b) = in_one_unit(call, args)?;
    corners(a, b, i128::checked_add)
}

pub(super) fn subtract(call: &Expr, args: Ranges) -> Option<IntegerRange> {
    if let Some(a) = only_number(call, args) {
        return Some(a.end().checked_neg()?..=a.start().checked_neg()?);
    }
    let (a, b) = in_one_unit(call, args)?;
    corners(a, b, i128::checked_sub)
}

pub(super) fn multiply(call: &Expr, args: Ranges) -> Option<IntegerRange> {
    let ([Some(a), Some(b)], [left, right, result]) = (args, scales(call)?) else { return None };
    corners(a, b, i128::checked_mul).filter(|_| left + right == result)
}

pub(super) fn divide_whole(call: &Expr, args: Ranges) -> Option<IntegerRange> {
    let (a, b) = in_one_unit(call, args)?;
    corners(a, b, i128::checked_div).filter(|_| call.data_type.is_integer() && *b.start() > 0)
}

pub(super) fn remainder(call: &Expr, args: Ranges) -> Option<IntegerRange> {
    let [a, Some(b)] = args else { return None };
    let most = (b.start().checked_abs()?.max(*b.end()) - 1).max(0);
    let is_positive = a.as_ref().is_some_and(|a| *a.start() >= 0);
    has_one_unit(call).then(|| if is_positive { 0..=most } else { -most..=most })
}

pub(super) fn abs(call: &Expr, args: Ranges) -> Option<IntegerRange> {
    let a = only_number(call, args)?;
    let least = (*a.start()).max(a.end().checked_neg()?).max(0);
    Some(least..=a.start().checked_abs()?.max(*a.end()))
}

fn only_number<'a>(call: &Expr, args: Ranges<'a>) -> Option<&'a IntegerRange> {
    let [Some(a)] = args else { return None };
    scale(&call.data_type).filter(|_| call.args[0].data_type == call.data_type).and(Some(a))
}

/// The digits after the point of two operands and of the result. Dates count days.
fn scales(call: &Expr) -> Option<[i32; 3]> {
    let [left, right] = &call.args[..] else { return None };
    let scale_of = |value: &Expr| if value.data_type == Type::Date { Some(0) } else { scale(&value.data_type) };
    Some([scale_of(left)?, scale_of(right)?, scale_of(call)?])
}

fn has_one_unit(call: &Expr) -> bool {
    scales(call).is_some_and(|[left, right, result]| left == result && right == result)
}

/// The ranges of two operands whose integers count the same as the result's.
fn in_one_unit<'a>(call: &Expr, args: Ranges<'a>) -> Option<(&'a IntegerRange, &'a IntegerRange)> {
    let [Some(a), Some(b)] = args else { return None };
    // An infinite date stays where it is.
    let is_finite = call.data_type != Type::Date || days(a, &Type::Date).is_some();
    (is_finite && has_one_unit(call)).then_some((a, b))
}

pub(super) fn add_reals(args: &[RealRange]) -> RealRange {
    RealRange::new(args[0].low + args[1].low, args[0].high + args[1].high)
}

pub(super) fn subtract_reals(args: &[RealRange]) -> RealRange {
    match *args {
        [a, b] => add_reals(&[a, b.negated()]),
        _ => args[0].negated(),
    }
}

pub(super) fn multiply_reals(args: &[RealRange]) -> RealRange {
    args[0].corners(args[1], |a, b| a * b)
}

pub(super) fn divide_reals(args: &[RealRange]) -> RealRange {
    if args[1].has_zero() { RealRange::UNKNOWN } else { args[0].corners(args[1], |a, b| a / b) }
}

/// Widened, since a power is not always rounded to the nearest double.
pub(super) fn power_of_reals(args: &[RealRange]) -> RealRange {
    let base = match args[1].only_value() {
        Some(exponent) if exponent > 0.0 && exponent % 2.0 == 0.0 => args[0].abs(),
        Some(exponent) if exponent > 0.0 && (exponent % 2.0 == 1.0 || args[0].low >= 0.0) => args[0],
        _ => return RealRange::UNKNOWN,
    };
    base.corners(args[1], f64::powf).widened()
}

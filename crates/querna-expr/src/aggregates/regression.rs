//! The line of least squares, from variances and means.

use super::formula::Parts;
use super::{Entry, Formula};
use crate::Type::Float64;
use crate::function::{Call, define};
use crate::{Comparison, Expr, Result};

pub(super) const ENTRIES: &[Entry] = &[
    define("regr_count", "y, x", "The number of rows that have both.", |call| {
        regression(call, |parts, y, x| parts.add("count", vec![x.clone()], Some(y)))
    }),
    define("regr_intercept", "y, x", "Where that line meets `x = 0`.", |call| {
        regression(call, |parts, y, x| {
            let slope = parts.add("regr_slope", vec![y.clone(), x.clone()], None)?;
            let rise = Expr::call("*", vec![slope, parts.add("avg", vec![x.clone()], Some(y))?])?;
            let intercept = Expr::call("-", vec![parts.add("avg", vec![y.clone()], Some(x))?, rise])?;
            Expr::case(vec![(varies(parts, x, y)?, intercept)], None)
        })
    }),
    define("regr_r2", "y, x", "The share of the variance of `y` that the line explains.", |call| {
        regression(call, |parts, y, x| {
            let squared =
                Expr::call("pow", vec![parts.add("corr", vec![y.clone(), x.clone()], None)?, Expr::literal(2)])?;
            let share = Expr::case(vec![(varies(parts, y, x)?, squared)], Some(Expr::literal(1.0)))?;
            Expr::case(vec![(varies(parts, x, y)?, share)], None)
        })
    }),
];

fn regression(call: Call, value: fn(&mut Parts, &Expr, &Expr) -> Result<Expr>) -> Result<Formula> {
    let [y, x] = call.takes(&[Float64, Float64])?.into_args()?;
    Formula::of(|parts| value(parts, &y, &x))
}

/// Whether `value` varies among the rows that have `other`.
fn varies(parts: &mut Parts, value: &Expr, other: &Expr) -> Result<Expr> {
    Expr::compare(Comparison::NotEqual, parts.add("var_pop", vec![value.clone()], Some(other))?, Expr::literal(0.0))
}

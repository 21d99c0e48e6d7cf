//! Literals and parameters.

use querna_expr::{Expr, Scalar, Type};
use querna_parser::tree::{self, Ident, Literal};

use super::{Binder, refuse};
use crate::{Error, Result};

pub(super) fn null() -> Expr {
    Expr::literal(Scalar::null(Type::Null))
}

pub(super) fn number(written: &str) -> Result<Expr> {
    Scalar::number(written).map(Expr::literal).ok_or_else(|| Error::invalid(format!("{written} is not a valid number")))
}

/// A value of a type, written as text. A mistake in it is an error even if no row needs it.
pub(super) fn typed(text: &str, data_type: &Type) -> Result<Expr> {
    Ok(Expr::literal(Expr::literal(text).cast(data_type)?.evaluate_constant()?).cast(data_type)?)
}

pub(super) fn literal(literal: &Literal) -> Result<Expr> {
    match literal {
        Literal::Null => Ok(null()),
        Literal::Boolean(value) => Ok(Expr::literal(*value)),
        Literal::Number(written) => number(written),
        Literal::Text(text) => Ok(Expr::literal(text.as_str())),
        Literal::Hex(digits) => {
            if digits.len() % 2 == 1 || !digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
                return Err(Error::invalid("x'...' holds pairs of hexadecimal digits"));
            }
            let escapes: String = (0..digits.len()).step_by(2).flat_map(|at| ["\\x", &digits[at..at + 2]]).collect();
            typed(&escapes, &Type::Blob)
        }
        Literal::Bits(digits) => typed(digits, &Type::Bit),
    }
}

impl Binder<'_> {
    pub(super) fn parameter(&self, name: &str) -> Result<Expr> {
        self.context.parameters.value(name).cloned().map(Expr::literal)
    }

    /// `INTERVAL '3 days'`, or `INTERVAL count DAY`.
    pub(super) fn interval(&mut self, count: &tree::ParsedExpr, units: &[Ident]) -> Result<Expr> {
        refuse(&[(units.len() > 1, "INTERVAL ... TO ...")])?;
        let count = self.expr(count)?;
        let Some(unit) = units.first() else {
            return match count.as_literal().and_then(Scalar::as_str) {
                Some(text) => typed(text, &Type::Interval),
                None => Err(Error::invalid("this INTERVAL needs a unit, such as DAY")),
            };
        };
        let unit = unit.value.to_ascii_lowercase();
        let count = match unit.trim_end_matches('s') {
            "second" | "millisecond" => count.cast(Type::Float64)?,
            _ if count.data_type.is_integer() => count,
            _ => Expr::call("trunc", vec![count.cast(Type::Float64)?])?.cast(Type::Int64)?,
        };
        Ok(Expr::call("*", vec![typed(&format!("1 {unit}"), &Type::Interval)?, count])?)
    }
}

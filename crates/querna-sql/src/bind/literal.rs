//! Literals and parameters.

use querna_expr::{Expr, Scalar, Type};
use sqlparser::ast::{self, Value};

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

impl Binder<'_> {
    pub(super) fn value(&self, value: &Value) -> Result<Expr> {
        match value {
            Value::Number(written, _) => number(written),
            Value::Boolean(value) => Ok(Expr::literal(*value)),
            Value::Null => Ok(null()),
            Value::SingleQuotedString(text) => Ok(Expr::literal(text.as_str())),
            Value::DollarQuotedString(text) => Ok(Expr::literal(text.value.as_str())),
            Value::Placeholder(_) if !self.views.is_empty() => Err(Error::invalid("a view cannot hold a parameter")),
            Value::Placeholder(written) if written.starts_with(['$', '?']) => {
                let given = self.context.parameters.iter().find(|(name, _)| name.eq_ignore_ascii_case(&written[1..]));
                let missing = || Error::invalid(format!("no value is given for the parameter {written}"));
                Ok(Expr::literal(given.ok_or_else(missing)?.1.clone()))
            }
            other => Err(Error::unsupported(format!("the literal {other}"))),
        }
    }

    /// `INTERVAL '3 days'`, or `INTERVAL count DAY`.
    pub(super) fn interval(&mut self, interval: &ast::Interval) -> Result<Expr> {
        refuse(&[(interval.last_field.is_some(), "INTERVAL ... TO ...")])?;
        let count = self.expr(&interval.value)?;
        let Some(unit) = &interval.leading_field else {
            return match count.as_literal().and_then(Scalar::as_str) {
                Some(text) => typed(text, &Type::Interval),
                None => Err(Error::invalid("this INTERVAL needs a unit, such as DAY")),
            };
        };
        let unit = unit.to_string().to_ascii_lowercase();
        let count = match unit.trim_end_matches('s') {
            "second" | "millisecond" => count.cast(Type::Float64)?,
            _ if count.data_type.is_integer() => count,
            _ => Expr::call("trunc", vec![count.cast(Type::Float64)?])?.cast(Type::Int64)?,
        };
        Ok(Expr::call("*", vec![typed(&format!("1 {unit}"), &Type::Interval)?, count])?)
    }
}

//! Values that must be known before a query runs: counts, settings, and the options of readers and writers.

use querna_expr::{Expr, Scalar, Type};
use querna_parser::tree::{self, Argument, ExprKind};
use querna_plan::Plan;
use querna_source::{OptionValue, Options};

use super::scope::Scope;
use super::steps::Steps;
use super::{Binder, Clause, named};
use crate::error::At;
use crate::{Error, Result};

impl Binder<'_> {
    /// The value of an expression that reads no column. Subqueries in it run now.
    pub(crate) fn constant(
        &mut self,
        expr: &tree::ParsedExpr,
        clause: &'static str,
        to: Option<&Type>,
    ) -> Result<Scalar> {
        let bind = |binder: &mut Self| binder.in_clause(Clause::Plain(clause), |binder| binder.expr(expr));
        let (value, block) = self.in_block(Scope::default(), bind).at(expr.span)?;
        let value = if let Some(to) = to { value.cast(to).at(expr.span)? } else { value };
        self.value_now(value, block.steps, clause).at(expr.span)
    }

    /// The value of an expression that reads only what these steps give.
    pub(super) fn value_now(&self, value: Expr, mut steps: Steps, clause: &str) -> Result<Scalar> {
        if value.symbols().next().is_none() {
            return Ok(value.evaluate_constant()?);
        }
        let data_type = value.data_type.clone();
        let batches =
            self.run_now(steps.provide(Plan::unit(), [&value]).project(vec![named("value", value)]), clause)?;
        let batch = batches.iter().find(|batch| batch.rows > 0);
        let column =
            batch.ok_or_else(|| querna_source::Error::internal("a constant gave no row"))?.columns[0].to_array()?;
        Ok(Scalar::typed(&column, 0, data_type))
    }

    /// The value of an option or a setting, in which a bare name is text.
    pub(crate) fn option_value(&mut self, expr: &tree::ParsedExpr) -> Result<OptionValue> {
        Ok(match &expr.bare().kind {
            _ if let Some(name) = expr.as_name().filter(|name| self.macro_argument(name).is_none()) => {
                name.value.as_str().into()
            }
            ExprKind::Star(star) if star.is_plain() => "*".into(),
            ExprKind::Row(items) | ExprKind::List(items) => {
                OptionValue::List(items.iter().map(|item| self.option_value(item)).collect::<Result<_>>()?)
            }
            ExprKind::Struct(fields) => {
                let pair = |(name, value): &(tree::Ident, _)| Ok((name.value.clone(), self.option_value(value)?));
                OptionValue::Map(fields.iter().map(pair).collect::<Result<_>>()?)
            }
            _ => OptionValue::Scalar(self.constant(expr, "an option or a table function's argument", None)?),
        })
    }

    /// The arguments by position, and those that have a name.
    pub(super) fn table_arguments(&mut self, arguments: &[Argument]) -> Result<(Vec<OptionValue>, Options)> {
        let (mut positional, mut options) = (Vec::new(), Options::new());
        for (name, value) in arguments.iter().map(named_argument) {
            match (name, value.as_name()) {
                (Some(name), _) => self.set_option(&mut options, name, Some(value))?,
                (None, Some(name))
                    if self.macro_argument(name).is_none() && self.find_column(None, name)?.is_some() =>
                {
                    return Err(Error::unsupported("a column as a table function's argument").at(name.span));
                }
                (None, _) => positional.push(self.option_value(value)?),
            }
        }
        Ok((positional, options))
    }

    /// An option with no value is true.
    pub(crate) fn set_option(
        &mut self,
        options: &mut Options,
        name: &tree::Ident,
        value: Option<&tree::ParsedExpr>,
    ) -> Result<()> {
        if options.contains(&name.value) {
            return Err(Error::invalid(format!("the option {} is given twice", name.value)).at(name.span));
        }
        options.set(&name.value, value.map_or(Ok(true.into()), |value| self.option_value(value))?);
        Ok(())
    }
}

/// An argument of a table function, with its name if it is written `name => value`, `name := value` or `name = value`.
pub(super) fn named_argument(Argument { name, value }: &Argument) -> (Option<&tree::Ident>, &tree::ParsedExpr) {
    match (name, &value.kind) {
        (None, ExprKind::Binary(left, "=", right)) if let Some(name) = left.as_name() => (Some(name), right),
        _ => (name.as_ref(), value),
    }
}

//! A table's rows as `UPDATE` and `DELETE` leave them.

use querna_expr::{Comparison, Expr, Type};
use querna_parser::tree::{self, Ident};
use querna_plan::Plan;

use super::scope::Scope;
use super::{Binder, Clause, named, pass};
use crate::Result;
use crate::error::At;

impl Binder<'_> {
    /// Gives columns new values, in their own types unless others are given, in the rows that meet the condition.
    pub(crate) fn updated<'e>(
        &mut self,
        table: Plan,
        name: &str,
        assignments: impl IntoIterator<Item = (&'e Ident, &'e tree::ParsedExpr, Option<&'e Type>)>,
        condition: Option<&tree::ParsedExpr>,
    ) -> Result<Plan> {
        let mut columns = pass(&table.output());
        let ((), mut block) = self.in_block(Scope::of_table(Some(name), &table.output()), |binder| {
            binder.block.clause = Clause::Plain("UPDATE");
            let condition = condition.map(|condition| binder.condition(condition)).transpose()?;
            let condition = condition.map(|condition| binder.stable(condition)).transpose()?;
            for (name, value, data_type) in assignments {
                let (symbol, old) = &mut columns[binder.block.scope.require(name)?];
                let mut value = binder.new_value(value)?.cast(data_type.unwrap_or(&old.data_type)).at(name.span)?;
                if let Some(condition) = &condition {
                    value = Expr::case(vec![(binder.context.copy(condition)?, value)], Some(old.clone()))?;
                }
                (*symbol, *old) = named(symbol.name(), value);
            }
            Ok(())
        })?;
        Ok(block.steps.provide(table, columns.iter().map(|(_, value)| value)).project(columns))
    }

    /// A value for a column of a table. No column has a default but NULL.
    pub(super) fn new_value(&mut self, value: &tree::ParsedExpr) -> Result<Expr> {
        if matches!(value.kind, tree::ExprKind::Default) { Ok(super::literal::null()) } else { self.expr(value) }
    }

    /// The rows in which the condition is false or NULL.
    pub(crate) fn without(&mut self, table: Plan, name: &str, condition: &tree::ParsedExpr) -> Result<Plan> {
        let columns = table.output();
        let (condition, mut block) = self.in_block(Scope::of_table(Some(name), &columns), |binder| {
            binder.in_clause(Clause::Plain("WHERE"), |binder| binder.condition(condition))
        })?;
        let stays = Expr::compare(Comparison::Distinct, condition, Expr::literal(true))?;
        Ok(block.steps.provide(table, [&stays]).filter(vec![stays]).project(pass(&columns)))
    }
}

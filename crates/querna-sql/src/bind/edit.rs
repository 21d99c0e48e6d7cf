//! The rows that a statement changes, as an ordinary query over a table whose last column is the row's id.

use querna_expr::{Expr, Symbol, Type};
use querna_parser::tree::{self, Ident};
use querna_plan::Plan;

use super::scope::Scope;
use super::{Binder, Clause, named, pass};
use crate::Result;
use crate::error::At;

/// What picks the rows to change.
pub(crate) struct Picking<'a> {
    /// The name by which expressions know the table.
    pub alias: &'a str,
    /// The tables of `UPDATE ... FROM` or `DELETE ... USING`.
    pub others: &'a [tree::TableRef],
    pub condition: Option<&'a tree::ParsedExpr>,
}

impl Binder<'_> {
    /// For each pairing of a picked row, the columns that `bind` gives and then the row's id.
    pub(crate) fn picked(
        &mut self,
        table: Plan,
        picking: &Picking,
        bind: impl FnOnce(&mut Self) -> Result<Vec<(Symbol, Expr)>>,
    ) -> Result<Plan> {
        let output = table.output();
        let (columns, id) = output.split_at(output.len() - 1);
        self.with_datasets(|binder| {
            let target = (table, Scope::of_table(Some(picking.alias), columns));
            let (rows, scope) = binder.with_items(target, picking.others)?;
            let ((conditions, mut values), mut block) = binder.in_block(scope, |binder| {
                let conditions = binder.conditions(Clause::Plain("WHERE"), picking.condition)?;
                Ok((conditions, binder.in_clause(Clause::Plain("UPDATE"), bind)?))
            })?;
            let rows = block.steps.provide(rows, &conditions).filter(conditions);
            values.extend(pass(id));
            Ok(block.steps.provide(rows, values.iter().map(|(_, value)| value)).project(values))
        })
    }

    /// What a column is set to, in the type that it is to have.
    pub(crate) fn assigned(&mut self, column: &Ident, value: &tree::ParsedExpr, to: &Type) -> Result<(Symbol, Expr)> {
        Ok(named(&column.value, self.new_value(value)?.cast(to).at(column.span)?))
    }

    /// A value for a column of a table. No column has a default but NULL.
    pub(super) fn new_value(&mut self, value: &tree::ParsedExpr) -> Result<Expr> {
        if matches!(value.kind, tree::ExprKind::Default) { Ok(super::literal::null()) } else { self.expr(value) }
    }
}

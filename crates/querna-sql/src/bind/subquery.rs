//! Subqueries in expressions, each of which becomes a join.

use querna_expr::{Comparison, Expr, Symbol, Type};
use querna_parser::tree;
use querna_plan::{JoinKind, Plan};

use super::Binder;
use crate::{Error, Result};

impl Binder<'_> {
    pub(super) fn scalar_subquery(&mut self, query: &tree::ParsedQuery) -> Result<Expr> {
        let plan = self.query(query)?;
        self.join_step(only_column(&plan)?, JoinKind::Single, plan)
    }

    pub(super) fn exists(&mut self, query: &tree::ParsedQuery) -> Result<Expr> {
        let (plan, mark) = (self.query(query)?, Symbol::new("exists", Type::Boolean));
        self.join_step(mark.clone(), JoinKind::Mark { mark, test: None }, plan)
    }

    /// `left op ANY (query)`, where `left` may be a row. `ALL` is the negation of `ANY` with the opposite comparison.
    pub(super) fn any(
        &mut self,
        left: &tree::ParsedExpr,
        comparison: Comparison,
        query: &tree::ParsedQuery,
    ) -> Result<Expr> {
        self.any_row(left, comparison, |binder| binder.query(query))
    }

    pub(super) fn any_row(
        &mut self,
        left: &tree::ParsedExpr,
        comparison: Comparison,
        rows: impl FnOnce(&mut Self) -> Result<Plan>,
    ) -> Result<Expr> {
        let mut values = match &left.bare().kind {
            tree::ExprKind::Call(call) if call.name.last.is("row") && call.is_plain() => {
                let arguments = self.arguments(call.arguments.iter().map(|argument| &argument.value))?;
                arguments.into_iter().map(|value| self.stable(value)).collect::<Result<_>>()?
            }
            _ => self.stable_row(left.as_row())?,
        };
        let plan = rows(self)?;
        let columns: Vec<_> = plan.output().iter().map(Expr::column).collect();
        let is_row = matches!(&left.bare().kind, tree::ExprKind::Row(_)) || values.len() > 1;
        if is_row && matches!(&columns[..], [only] if matches!(only.data_type, Type::Struct(_))) {
            values = vec![Expr::call("row", values)?];
        }
        if columns.len() != values.len() {
            return Err(wrong_width(columns.len(), values.len()));
        }
        let each = || values.iter().zip(&columns).map(|(a, b)| Expr::compare(comparison, a.clone(), b.clone()));
        let test = match comparison {
            Comparison::NotEqual => Expr::any(each().collect::<Result<Vec<_>, _>>()?),
            _ if comparison == Comparison::Equal || values.len() == 1 => {
                Expr::all(each().collect::<Result<Vec<_>, _>>()?)
            }
            _ => self.compare_rows(comparison, &values, &columns)?,
        };
        let mark = Symbol::new("any", Type::Boolean);
        self.join_step(mark.clone(), JoinKind::Mark { mark, test: Some(test) }, plan)
    }
}

pub(super) fn only_column(subquery: &Plan) -> Result<Symbol> {
    let [column] = <[Symbol; 1]>::try_from(subquery.output()).map_err(|columns| wrong_width(columns.len(), 1))?;
    Ok(column)
}

fn wrong_width(given: usize, expected: usize) -> Error {
    Error::invalid(format!("the subquery gives {given} columns, and must give {expected}"))
}

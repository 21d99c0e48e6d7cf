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
        let values = self.stable_row(left.as_row())?;
        let plan = rows(self)?;
        let columns = plan.output();
        if columns.len() != values.len() {
            return Err(wrong_width(columns.len(), values.len()));
        }
        let compare = |(value, column)| Expr::compare(comparison, value, Expr::column(column));
        let tests = values.into_iter().zip(&columns).map(compare).collect::<Result<Vec<_>, _>>()?;
        let test = match comparison {
            Comparison::NotEqual => Expr::any(tests),
            _ if comparison == Comparison::Equal || tests.len() == 1 => Expr::all(tests),
            _ => return Err(Error::unsupported("ordering rows of several columns against a subquery")),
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

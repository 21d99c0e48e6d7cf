//! `unnest`, in a select list and in `FROM`.

use arrow::datatypes::DataType;
use querna_expr::{Expr, Symbol, types};
use querna_plan::Plan;
use sqlparser::ast::{FunctionArg, FunctionArgExpr};

use super::scope::Scope;
use super::{Binder, Clause, named};
use crate::{Error, Result};

impl Binder<'_> {
    /// The items of a list, one to a row.
    pub(super) fn unnest(&mut self, arguments: Vec<Expr>) -> Result<Expr> {
        if self.block.clause != Clause::Output {
            return Err(Error::invalid(format!("{} cannot hold unnest", self.block.clause.name())));
        }
        let Ok([list]) = <[Expr; 1]>::try_from(arguments) else {
            return Err(Error::unsupported("unnest with options"));
        };
        let (list, item_type) = match list.data_type.clone() {
            DataType::List(item) | DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
                (list, types::internal(item.data_type()))
            }
            DataType::Null => (list.cast(&DataType::new_list(DataType::Int32, true))?, DataType::Int32),
            other => return Err(Error::unsupported(format!("unnest of {}", types::sql_name(&other)))),
        };
        self.unnest_step(Symbol::new("unnest", item_type), list)
    }

    /// `FROM unnest(list)`. The list may use the columns to its left.
    pub(super) fn unnest_table(&mut self, arguments: &[FunctionArg]) -> Result<Plan> {
        let [FunctionArg::Unnamed(FunctionArgExpr::Expr(list))] = arguments else {
            return Err(Error::invalid("unnest in FROM takes one list"));
        };
        let (item, mut block) = self.in_block(Scope::default(), |binder| {
            let list = binder.expr(list)?;
            binder.in_clause(Clause::Output, |binder| binder.unnest(vec![list]))
        })?;
        Ok(block.steps.provide(Plan::unit(), [&item]).project(vec![named("unnest", item)]))
    }
}

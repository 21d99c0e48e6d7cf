//! Bounds on the size of a statement, which keep every recursive walk within its stack.

use querna_expr::Expr;
pub use querna_parser::limits::{EXPRESSION_DEPTH, NESTING};
use querna_plan::Plan;

use crate::{Error, Result};

/// The most tables, subqueries and windows in a statement, with its views expanded.
pub const RELATIONS: usize = 20_000;

/// The most operators on top of one another in a plan.
pub const PLAN_DEPTH: usize = 1_000;

/// The most expression nodes that aliases, `BETWEEN` and the like may copy in one statement.
pub const COPIED_NODES: usize = 1_000_000;

/// The most grouping sets in a query.
pub const GROUPING_SETS: usize = 4_096;

/// The most columns that a `PIVOT` makes for each aggregate.
pub const PIVOT_COLUMNS: usize = 10_000;

pub(crate) fn too_deep() -> Error {
    Error::too_large("the expression is nested too deeply", EXPRESSION_DEPTH)
}

/// Allows for a cast at each level of the text.
pub(crate) fn check_expr(expr: Expr) -> Result<Expr> {
    fn is_within(expr: &Expr, depth: usize) -> bool {
        depth > 0 && expr.args.iter().all(|arg| is_within(arg, depth - 1))
    }
    if is_within(&expr, 2 * EXPRESSION_DEPTH) { Ok(expr) } else { Err(too_deep()) }
}

pub(crate) fn check_depth(plan: &Plan) -> Result<()> {
    let mut pending = vec![(plan, 1)];
    while let Some((plan, depth)) = pending.pop() {
        if depth > PLAN_DEPTH {
            return Err(Error::too_large("the query stacks too many joins, subqueries and other steps", PLAN_DEPTH));
        }
        pending.extend(plan.inputs().into_iter().map(|input| (input, depth + 1)));
    }
    Ok(())
}

//! Merges projections into each other and into aggregations, and removes those that do nothing.

use querna_expr::{Expr, Symbol};

use crate::Plan;
use crate::walk::{SymbolSet, can_substitute, definition, substitute};

pub(crate) fn merge(plan: Plan) -> Plan {
    let mut plan = plan.map_inputs(merge);
    if let Plan::Project { input, .. } | Plan::Aggregate { input, .. } = &plan
        && let Plan::Project { columns, .. } = &**input
        && can_absorb(&plan.exprs(), columns)
        && let Some(Plan::Project { input, columns }) = plan.inputs_mut().pop().map(Plan::take)
    {
        plan.exprs_mut().into_iter().for_each(|expr| substitute(expr, &columns));
        *plan.inputs_mut()[0] = *input;
    }
    plan
}

/// Removes projections that do nothing. Until joins have their order, they hold the order of columns.
pub(crate) fn drop_idle(plan: Plan) -> Plan {
    match plan.map_inputs(drop_idle) {
        Plan::Project { input, columns } if changes_nothing(&input, &columns) => *input,
        other => other,
    }
}

/// Whether `exprs` can compute `columns` themselves, without computing any of them twice.
fn can_absorb(exprs: &[&Expr], columns: &[(Symbol, Expr)]) -> bool {
    let is_computed = |symbol: &&Symbol| definition(symbol, columns).is_some_and(|expr| !expr.args.is_empty());
    let mut seen = SymbolSet::default();
    exprs.iter().flat_map(|expr| expr.symbols()).filter(is_computed).all(|symbol| seen.insert(symbol.clone()))
        && exprs.iter().all(|expr| can_substitute(expr, columns))
}

fn changes_nothing(input: &Plan, columns: &[(Symbol, Expr)]) -> bool {
    columns.iter().all(|(symbol, expr)| expr.as_column() == Some(symbol))
        && input.output().iter().eq(columns.iter().map(|(symbol, _)| symbol))
}

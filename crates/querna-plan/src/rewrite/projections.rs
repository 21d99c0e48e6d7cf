//! Merges projections into each other and into aggregations, and removes those that do nothing.

use querna_expr::{Expr, Symbol};

use crate::Plan;
use crate::walk::{SymbolSet, can_substitute};

pub(crate) fn merge(plan: Plan) -> Plan {
    let mut plan = plan.map_inputs(merge);
    if let Plan::Project { input, .. } | Plan::Aggregate { input, .. } = &plan
        && let Plan::Project { columns, .. } = &**input
        && can_absorb(&plan.exprs(), columns)
        && let Some(Plan::Project { input, columns }) = take_input(&mut plan)
    {
        let defined = by_symbol(&columns);
        for expr in plan.exprs_mut() {
            expr.replace(&mut |node| defined.get(node.as_column()?).copied().cloned());
        }
        *plan.inputs_mut()[0] = *input;
    }
    plan
}

fn take_input(plan: &mut Plan) -> Option<Plan> {
    plan.inputs_mut().pop().map(Plan::take)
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
    let defined = by_symbol(columns);
    let is_computed = |symbol: &&Symbol| defined.get(symbol).is_some_and(|expr| !expr.args.is_empty());
    let used = |expr: &Expr| -> Vec<_> {
        expr.symbols().filter_map(|symbol| Some((symbol.clone(), (*defined.get(symbol)?).clone()))).collect()
    };
    let mut seen = SymbolSet::default();
    exprs.iter().flat_map(|expr| expr.symbols()).filter(is_computed).all(|symbol| seen.insert(symbol.clone()))
        && exprs.iter().all(|expr| can_substitute(expr, &used(expr)))
}

/// A table may have thousands of columns, too many to search for each.
fn by_symbol(columns: &[(Symbol, Expr)]) -> hashbrown::HashMap<&Symbol, &Expr> {
    columns.iter().map(|(symbol, expr)| (symbol, expr)).collect()
}

fn changes_nothing(input: &Plan, columns: &[(Symbol, Expr)]) -> bool {
    columns.iter().all(|(symbol, expr)| expr.as_column() == Some(symbol))
        && input.output().iter().eq(columns.iter().map(|(symbol, _)| symbol))
}

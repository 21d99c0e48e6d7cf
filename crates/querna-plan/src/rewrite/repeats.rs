//! Computes once a join or an aggregation that a query holds several times.
//!
//! Shared rows are computed in full, out of reach of any join's key filter or any limit. So a subplan is shared only
//! if one of its copies would be computed in full anyway.

use std::sync::Arc;

use querna_expr::{Expr, Symbol};
use querna_source::Backing;

use crate::properties::Analyzer;
use crate::walk::{SymbolMap, renamed, renamed_call};
use crate::{Plan, Scan, SharedId};

/// Subplans are compared in pairs.
const MOST_SCANS: usize = 64;
/// The kept rows take memory, and save less the more there are. Measured on a join in memory: 28% when it scans 16 rows
/// for each, 12% at 4, and 10% at 1.
const SCANNED_PER_KEPT_ROW: f64 = 4.0;

/// From the symbols of a copy to those of the subplan that stands for it.
type Names = SymbolMap<Symbol>;

pub(crate) fn share(mut plan: Plan) -> Plan {
    if !(2..=MOST_SCANS).contains(&plan.scans().count()) {
        return plan;
    }
    // Each round takes a scan away.
    for _ in 0..MOST_SCANS {
        let Some(mut definition) = find(&plan, &plan, true) else { break };
        let id = SharedId::fresh();
        replace_copies(&mut plan, id, &mut definition);
        plan = Plan::With { id, definition: Box::new(definition), input: Box::new(plan) };
    }
    plan
}

/// A fresh copy of the first subplan of `node` that is worth sharing within `root`.
fn find(root: &Plan, node: &Plan, runs_in_full: bool) -> Option<Plan> {
    let is_copy = |other: &Plan| !std::ptr::eq(node, other) && merged(node, other, &mut Names::default()).is_some();
    if runs_in_full && matches!(node, Plan::Join(_) | Plan::Aggregate { .. }) && root.nodes().any(is_copy) {
        let scanned: f64 = node.scans().map(|scan| scan.source.estimated_rows()).sum();
        if Analyzer::sampling().properties(node).rows * SCANNED_PER_KEPT_ROW <= scanned {
            return Some(node.with_fresh_symbols());
        }
    }
    let inputs_run_in_full = match node {
        Plan::Aggregate { keys, .. } if keys.is_empty() => true,
        // Totals of totals have coarse keys, by which a join leaves out little.
        Plan::Aggregate { input, .. } if is_aggregation(input) => true,
        Plan::Join(_) | Plan::Limit { .. } | Plan::Sort { limit: Some(_), .. } => false,
        _ => runs_in_full,
    };
    node.inputs().into_iter().find_map(|input| find(root, input, inputs_run_in_full))
}

fn is_aggregation(plan: &Plan) -> bool {
    match plan {
        Plan::Project { input, .. } => is_aggregation(input),
        other => matches!(other, Plan::Aggregate { .. }),
    }
}

/// Has each copy of `definition` read that instead, and adds to it the columns that only the copies have.
fn replace_copies(plan: &mut Plan, id: SharedId, definition: &mut Plan) {
    let mut names = Names::default();
    let Some(both) = merged(definition, plan, &mut names) else {
        return plan.inputs_mut().into_iter().for_each(|input| replace_copies(input, id, definition));
    };
    let columns = plan.output().into_iter().map(|symbol| (symbol.clone(), names[&symbol].clone())).collect();
    (*plan, *definition) = (Plan::Reference { id, columns }, both);
}

/// `plan` with the columns of `copy` too, if the two give the same rows.
fn merged(plan: &Plan, copy: &Plan, names: &mut Names) -> Option<Plan> {
    let both = match (plan, copy) {
        // Rows of fill would be kept one by one.
        (Plan::Scan(a), Plan::Scan(b))
            if Arc::ptr_eq(&a.source, &b.source) && !matches!(a.source.backing(), Backing::Grid) =>
        {
            let columns = a.columns.iter().map(|(position, symbol)| (symbol.clone(), *position)).collect();
            let columns = united(columns, b.columns.iter().map(|(position, symbol)| (symbol, *position)), names);
            let mut columns: Vec<_> = columns.into_iter().map(|(symbol, position)| (position, symbol)).collect();
            columns.sort_by_key(|(position, _)| *position);
            are_same(&a.filters, &b.filters, names).then(|| Plan::Scan(Scan { columns, ..a.clone() }))?
        }
        (Plan::Filter { input, conditions }, Plan::Filter { input: its_input, conditions: its_conditions }) => {
            let input = merged(input, its_input, names)?;
            are_same(conditions, its_conditions, names).then(|| input.filter(conditions.clone()))?
        }
        (Plan::Project { input, columns }, Plan::Project { input: its_input, columns: its_columns }) => {
            let input = merged(input, its_input, names)?;
            let its_columns = renamed_all(its_columns, names, renamed);
            input.project(united(columns.clone(), its_columns, names))
        }
        (Plan::Join(a), Plan::Join(b)) if a.kind == b.kind => {
            let (left, right) = (merged(&a.left, &b.left, names)?, merged(&a.right, &b.right, names)?);
            are_same(&a.conditions, &b.conditions, names)
                .then(|| left.join(a.kind.clone(), right, a.conditions.clone()))?
        }
        (
            Plan::Aggregate { input, keys, aggregates },
            Plan::Aggregate { input: its_input, keys: its_keys, aggregates: its_calls },
        ) => {
            let input = merged(input, its_input, names)?;
            let (its_keys, its_calls) =
                (renamed_all(its_keys, names, renamed), renamed_all(its_calls, names, renamed_call));
            keys.iter().map(|(_, key)| key).eq(its_keys.iter().map(|(_, key)| key)).then_some(())?;
            input.aggregate(united(keys.clone(), its_keys, names), united(aggregates.clone(), its_calls, names))
        }
        _ => return None,
    };
    let is_volatile = both.exprs().into_iter().any(Expr::is_volatile);
    (!is_volatile).then_some(both)
}

fn are_same(conditions: &[Expr], of_copy: &[Expr], names: &Names) -> bool {
    conditions.len() == of_copy.len() && conditions.iter().zip(of_copy).all(|(a, b)| *a == renamed(b, names))
}

fn renamed_all<'a, T>(columns: &'a [(Symbol, T)], names: &Names, rename: fn(&T, &Names) -> T) -> Vec<(&'a Symbol, T)> {
    columns.iter().map(|(symbol, value)| (symbol, rename(value, names))).collect()
}

/// `columns`, and those of a copy that are not among them. Notes where each of the copy's is found.
fn united<'a, T: Clone + Eq + std::hash::Hash>(
    mut columns: Vec<(Symbol, T)>,
    of_copy: impl IntoIterator<Item = (&'a Symbol, T)>,
    names: &mut Names,
) -> Vec<(Symbol, T)> {
    let mut known: hashbrown::HashMap<_, _> = columns.iter().cloned().map(|(symbol, value)| (value, symbol)).collect();
    for (symbol, value) in of_copy {
        let add = |value: &T| columns.push_mut((symbol.fresh(), value.clone())).0.clone();
        names.insert(symbol.clone(), known.entry(value).or_insert_with_key(add).clone());
    }
    columns
}

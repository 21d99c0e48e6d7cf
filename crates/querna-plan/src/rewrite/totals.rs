//! Computes aggregates as group-bys of their own over shared rows, and joins those back by their keys.
//!
//! That suits two cases. A window over whole partitions then needs no sort. And aggregates that are `DISTINCT` over
//! different arguments each become a plain group-by on one more key, which runs in parallel and can spill.

use querna_expr::{Aggregate, Comparison, Expr, Symbol};

use super::inline::is_large_grid;
use crate::shared::Shared;
use crate::walk::{SymbolMap, compare, null, passed, renamed, renamed_call, when};
use crate::{Frame, FrameBound, FrameUnit, JoinKind, Plan, WindowFunction, WindowNode};

pub(super) type Calls = Vec<(Symbol, Aggregate)>;

/// Each part is one more join, and plans must not nest without bound.
pub(super) const MOST_PARTS: usize = 32;

pub(crate) fn join_back(plan: Plan) -> Plan {
    let mut plan = plan.map_inputs(join_back);
    if plan.exprs().into_iter().any(Expr::is_volatile) {
        return plan;
    }
    let rewritten = match &mut plan {
        Plan::Window(window) => whole_partitions(window),
        Plan::Aggregate { input, keys, aggregates } => {
            aggregates.iter_mut().for_each(|(_, call)| fold_filter(call));
            by_distinct_argument(input, keys, aggregates)
        }
        _ => None,
    };
    rewritten.map(|rewritten| rewritten.project(passed(&plan.output()))).unwrap_or(plan)
}

fn whole_partitions(window: &WindowNode) -> Option<Plan> {
    // With no order, all rows are peers.
    let is_whole = |Frame { unit, start, end, exclusion }: &Frame| {
        let is_edge =
            |bound| matches!((unit, bound), (_, &FrameBound::Unbounded) | (FrameUnit::Range, FrameBound::Current));
        window.order.is_empty() && is_edge(start) && is_edge(end) && exclusion.is_none()
    };
    let calls = window.calls.iter().map(|(symbol, call)| match &call.function {
        WindowFunction::Aggregate(aggregate) if is_whole(&call.frame) => Some((symbol.clone(), (**aggregate).clone())),
        _ => None,
    });
    let calls: Calls = calls.collect::<Option<_>>()?;
    let keys: Vec<_> = window.partition.iter().map(|key| (key.clone(), key)).collect();
    if is_large_grid(&window.input, 2) {
        return Some(with_totals(window.input.clone(), copy_of(&window.input), &keys, &calls));
    }
    let (columns, rows) = (window.input.output(), Shared::new(window.input.with_fresh_symbols()));
    let joined = with_totals(rows.read_as(&columns), rows.read_anew(&columns), &keys, &calls);
    Some(rows.around(joined))
}

/// Makes `count(DISTINCT x) FILTER (c)` a count of the distinct values of `CASE WHEN c THEN x END`.
fn fold_filter(call: &mut Aggregate) {
    let traits = call.traits();
    if call.distinct
        && !traits.sees_nulls
        && !traits.depends_on_order
        && let [arg] = &mut call.args[..]
        && let Some(filter) = call.filter.take()
    {
        *arg = when(filter, arg.clone(), null(&arg.data_type));
    }
}

fn by_distinct_argument(input: &Plan, keys: &[(Symbol, Expr)], calls: &Calls) -> Option<Plan> {
    let mut parts: Vec<(Option<&[Expr]>, Calls)> = Vec::new();
    for call in calls {
        let arguments = call.1.distinct.then_some(&call.1.args[..]);
        match parts.iter_mut().find(|(known, _)| *known == arguments) {
            Some((_, part)) => part.push(call.clone()),
            None => parts.push((arguments, vec![call.clone()])),
        }
        if parts.len() > MOST_PARTS {
            return None;
        }
    }
    let distinct_parts = parts.iter().filter(|(arguments, _)| arguments.is_some()).count();
    if distinct_parts < 2 {
        return None;
    }
    let (columns, rows) = (input.output(), Shared::new(input.with_fresh_symbols()));
    let first = rows.read_as(&columns).aggregate(keys.to_vec(), parts.pop()?.1);
    let keys: Vec<_> = keys.iter().map(|(symbol, key)| (Expr::column(symbol), key)).collect();
    let joined =
        parts.iter().fold(first, |joined, (_, calls)| with_totals(joined, rows.read_anew(&columns), &keys, calls));
    Some(rows.around(joined))
}

/// The same rows under new symbols, and the way to those from the old.
pub(super) fn copy_of(plan: &Plan) -> (Plan, SymbolMap<Symbol>) {
    let copy = plan.with_fresh_symbols();
    let names = plan.output().into_iter().zip(copy.output()).collect();
    (copy, names)
}

/// Adds `calls` to each row of `left`. Each key is an expression over `left`, and the same over `rows`, whose columns
/// have other `names` than the keys and calls know them by.
pub(super) fn with_totals(
    left: Plan,
    (rows, names): (Plan, SymbolMap<Symbol>),
    keys: &[(Expr, &Expr)],
    calls: &Calls,
) -> Plan {
    let named = |key: &Expr| (Symbol::computed(key.to_string(), key), renamed(key, &names));
    let group_keys: Vec<_> = keys.iter().map(|(_, key)| named(key)).collect();
    let same = (keys.iter().zip(&group_keys))
        .map(|((key, _), (symbol, _))| compare(Comparison::NotDistinct, key.clone(), Expr::column(symbol)))
        .collect();
    let calls = calls.iter().map(|(symbol, call)| (symbol.clone(), renamed_call(call, &names)));
    // This kind of join is never turned round, so the rows keep their order.
    left.join(JoinKind::Single, rows.aggregate(group_keys, calls.collect()), same)
}

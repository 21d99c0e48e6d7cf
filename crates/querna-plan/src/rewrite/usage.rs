//! Tells each scan of a grid what the operators above it do with its rows, so that it need not give every cell of fill.

use querna_expr::aggregates::State;
use querna_expr::{Aggregate, Comparison, Expr, Op, Symbol};
use querna_source::Usage;

use crate::walk::{can_substitute, compare, not, null, substitute, when};
use crate::{Join, JoinKind, Plan};

/// Runs last, since a usage is not rewritten along with the plan.
pub(crate) fn tell_scans(mut plan: Plan) -> Plan {
    if plan.has_grid() {
        pass_down(&mut plan, None);
    }
    plan
}

/// `usage` is that of the rows of `plan`.
fn pass_down(plan: &mut Plan, usage: Option<Usage>) {
    if plan.exprs().into_iter().any(Expr::is_volatile) {
        return plan.inputs_mut().into_iter().for_each(|input| pass_down(input, None));
    }
    match plan {
        Plan::Scan(scan) => scan.usage = usage.map(Into::into),
        Plan::Filter { input, conditions } => pass_down(input, also_seeing(usage, conditions)),
        Plan::Project { input, columns } => pass_down(input, usage.and_then(|usage| below(usage, columns))),
        Plan::Aggregate { input, keys, aggregates } => {
            let usage = of_aggregation(input, keys, aggregates);
            pass_down(input, usage);
        }
        Plan::Sort { input, keys, limit } => {
            pass_down(input, limit.map(|rows| Usage::First { order: keys.clone(), rows }));
        }
        Plan::Join(join) => {
            let [left, right] = of_sides(join, usage);
            pass_down(&mut join.left, left);
            pass_down(&mut join.right, right);
        }
        Plan::Union { inputs, columns } => {
            for input in inputs {
                let renamed: Vec<_> = columns.iter().cloned().zip(input.output().iter().map(Expr::column)).collect();
                pass_down(input, usage.clone().and_then(|usage| below(usage, &renamed)));
            }
        }
        Plan::With { definition, input, .. } => {
            pass_down(definition, None);
            pass_down(input, usage);
        }
        _ => plan.inputs_mut().into_iter().for_each(|input| pass_down(input, None)),
    }
}

/// The usage of the rows from which `columns` are computed.
fn below(mut usage: Usage, columns: &[(Symbol, Expr)]) -> Option<Usage> {
    for expr in usage.exprs_mut() {
        can_substitute(expr, columns).then(|| substitute(expr, columns))?;
    }
    Some(usage)
}

fn also_seeing(usage: Option<Usage>, more: &[Expr]) -> Option<Usage> {
    let Some(Usage::Distinguishes { mut values, counted }) = usage else { return None };
    values.extend_from_slice(more);
    Some(Usage::Distinguishes { values, counted })
}

fn of_sides(join: &Join, usage: Option<Usage>) -> [Option<Usage>; 2] {
    let test = if let JoinKind::Mark { test, .. } = &join.kind { test.clone() } else { None };
    let conditions: Vec<_> = join.conditions.iter().cloned().chain(test).collect();
    let passed_on = also_seeing(usage, &conditions);
    let only_searched = Some(Usage::Distinguishes { values: conditions, counted: Vec::new() });
    let left = if join.kind.outputs_left() { passed_on.clone() } else { only_searched.clone() };
    let right = match join.kind {
        // A second row is an error.
        JoinKind::Single => None,
        _ if join.kind.outputs_right() => passed_on.filter(Usage::ignores_repeats),
        _ => only_searched,
    };
    [left, right]
}

fn of_aggregation(input: &Plan, keys: &[(Symbol, Expr)], calls: &[(Symbol, Aggregate)]) -> Option<Usage> {
    let calls = || calls.iter().map(|(_, call)| call);
    // To carry weights costs calls that keep their rows, so only a grid that is mostly fill is worth it.
    let merges = |call: &Aggregate| matches!(call.state(), Ok(State::Mergeable(_))) && !call.drops_repeats();
    if !calls().all(Aggregate::takes_weights) || !calls().all(merges) && !input.streams_sparse_grid() {
        return None;
    }
    let values = keys.iter().map(|(_, key)| key.clone()).chain(calls().flat_map(seen_by)).collect();
    Some(Usage::Distinguishes { values, counted: calls().filter_map(counted_by).collect() })
}

/// The values in which rows must agree, for one of them to stand for all in this call.
pub(super) fn seen_by(call: &Aggregate) -> Vec<Expr> {
    let is_missing = || call.required().map(is_null);
    let values: Vec<_> = match call.state() {
        _ if call.drops_repeats() => call.exprs().cloned().collect(),
        Ok(State::OneRow { order, .. }) => order.into_iter().map(|key| key.expr).chain(is_missing()).collect(),
        _ if call.traits().counts_rows => is_missing().collect(),
        _ => call.exprs().cloned().collect(),
    };
    let Some(filter) = &call.filter else { return values };
    let where_kept = |value: Expr| {
        let otherwise = null(&value.data_type);
        when(filter.clone(), value, otherwise)
    };
    values.into_iter().map(where_kept).chain([filter.clone()]).collect()
}

/// The condition under which one more copy of a row changes the result, if it ever does.
fn counted_by(call: &Aggregate) -> Option<Expr> {
    let traits = call.traits();
    if call.distinct || traits.ignores_repeats || matches!(call.state(), Ok(State::OneRow { .. })) {
        return None;
    }
    let counts = |arg: &Expr| match Expr::literal(0).cast(&arg.data_type) {
        Ok(zero) if traits.ignores_zeros => compare(Comparison::NotEqual, arg.clone(), zero),
        _ => not(is_null(arg)),
    };
    Some(Expr::all(call.filter.iter().cloned().chain(call.required().map(counts))))
}

fn is_null(value: &Expr) -> Expr {
    Expr::boolean(Op::IsNull, vec![value.clone()])
}

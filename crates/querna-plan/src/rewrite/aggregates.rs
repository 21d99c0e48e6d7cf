//! Makes aggregations cheaper: fewer keys, fewer aggregates, and no hash set for each group.

use querna_expr::{Aggregate, AggregateCalls, Expr, SortKey, Symbol, Type};

use super::dependencies::Dependencies;
use super::partial::{Stages, intern};
use crate::Plan;
use crate::properties::{Analyzer, Properties};
use crate::walk::{null, passed, when};

type Keys = Vec<(Symbol, Expr)>;
type Calls = Vec<(Symbol, Aggregate)>;

pub(crate) fn improve(mut plan: Plan) -> Plan {
    // Nothing above the topmost aggregations needs properties, unless they read a shared subplan.
    if !matches!(plan, Plan::Aggregate { .. } | Plan::With { .. }) {
        return plan.map_inputs(improve);
    }
    Analyzer::default().rewrite(&mut plan, &mut |plan, inputs| match plan {
        Plan::Aggregate { input, keys, aggregates } => aggregation(*input, keys, aggregates, &inputs[0]),
        other => other,
    });
    plan
}

fn aggregation(input: Plan, mut keys: Keys, mut calls: Calls, properties: &Properties) -> Plan {
    calls.iter_mut().for_each(|(_, call)| simplify_call(call, properties));
    let key_exprs: Vec<_> = keys.iter().map(|(_, key)| key).collect();
    if !keys.is_empty()
        && properties.is_key(&key_exprs)
        && let Some(values) = calls.iter().map(|(symbol, call)| Some((symbol.clone(), of_one_row(call)?))).collect()
    {
        return input.project([keys, values].concat());
    }
    let mut output = passed(keys.iter().map(|(symbol, _)| symbol));
    let mut shared = AggregateCalls::default();
    output.extend(calls.into_iter().map(|(symbol, call)| (symbol.clone(), shared.add(symbol, call))));
    let mut shared = shared.into_vec();
    if !shared.iter().any(|(_, call)| call.distinct) {
        shared.extend(take_dependent_keys(&input, &mut keys));
    }
    match two_groupings(&shared, properties) {
        Some((value, mut stages)) => {
            let second_keys = keys.iter().map(|(symbol, _)| (symbol.clone(), Expr::column(symbol))).collect();
            keys.push(value);
            let first = input.aggregate(keys, std::mem::take(&mut stages.first).into_vec());
            stages.finish(first, second_keys).project(output)
        }
        None => input.aggregate(keys, shared).project(output),
    }
}

fn simplify_call(call: &mut Aggregate, properties: &Properties) {
    let [arg] = &call.args[..] else { return };
    let known = properties.of_expr(arg).statistics;
    if known.unique || call.traits().ignores_repeats {
        call.distinct = false;
    }
    if call.traits().counts_rows && !call.distinct && known.never_null && !properties.may_fail(arg) {
        call.args.clear();
    }
}

/// What an aggregate gives for a group of one row.
fn of_one_row(call: &Aggregate) -> Option<Expr> {
    let value = call.function.of_one_row(call)?;
    let Some(filter) = &call.filter else { return Some(value) };
    let otherwise = call.function.of_no_rows().map_or_else(|| null(&call.data_type), Expr::literal);
    Some(when(filter.clone(), value, otherwise))
}

/// Takes out keys that the others settle, dearest first, and gives aggregates that carry their values instead.
fn take_dependent_keys(input: &Plan, keys: &mut Keys) -> Calls {
    let mut carried = Calls::new();
    if keys.len() < 2 {
        return carried;
    }
    let dependencies = Dependencies::of(input);
    let mut candidates: Vec<_> = keys.iter().map(|(symbol, _)| symbol.clone()).collect();
    candidates.sort_by_key(|symbol| symbol.data_type().is_integer());
    for symbol in candidates.into_iter().filter(|symbol| *symbol.data_type() != Type::Null) {
        let Some(index) = keys.iter().position(|(key, _)| *key == symbol) else { continue };
        let others: Vec<_> = keys.iter().filter(|(key, _)| *key != symbol).map(|(_, expr)| expr).collect();
        if !others.is_empty() && dependencies.settle(&others, &keys[index].1) {
            let (symbol, expr) = keys.remove(index);
            carried.push((symbol, Aggregate::any_value(expr)));
        }
    }
    carried
}

/// Where every DISTINCT aggregate has the same argument, that argument as one more key, and the aggregates in stages
/// around it.
fn two_groupings(calls: &Calls, properties: &Properties) -> Option<((Symbol, Expr), Stages)> {
    let arg = calls.iter().find(|(_, call)| call.distinct)?.1.args.first()?;
    let value = arg.as_column().map_or_else(|| Symbol::computed("value", arg), Symbol::fresh);
    let mut stages = Stages::default();
    for (symbol, call) in calls {
        if !call.distinct {
            stages.add(symbol, call, properties)?;
            continue;
        }
        let (own, options) = call.args.split_first()?;
        let reads_only_arg = own == arg
            && options.iter().all(|option| option.as_literal().is_some())
            && call.order.iter().all(|key| key.expr == *arg);
        if !reads_only_arg || call.filter.is_some() {
            return None;
        }
        let order = call.order.iter().map(|key| SortKey { expr: Expr::column(&value), ..*key }).collect();
        let args = [&[Expr::column(&value)], options].concat();
        let second = Aggregate { args, order, distinct: false, ..call.clone() };
        stages.results.push((symbol.clone(), intern(&mut stages.second, symbol, second)));
    }
    Some(((value, arg.clone()), stages))
}

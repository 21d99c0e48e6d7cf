//! Moves conditions as close to the scans as they can go.
//!
//! Conditions travel in the order in which the query would test them. One that can fail is never tested before
//! another that came first, and never on rows that a join would have dropped.

mod joins;
mod shared;

use querna_expr::simplify::distinct;
use querna_expr::{Comparison, Expr, Symbol};

use super::simplify::conjuncts;
use crate::properties::{self, Properties};
use crate::walk::{SymbolSet, can_substitute, column_against_literal, reads_only, substitute, treats_equals_alike};
use crate::{Plan, Scan, WindowFunction, WindowNode};

pub(crate) fn push_down(plan: Plan) -> Plan {
    push(plan, Vec::new())
}

/// The rows of `plan` that meet `conditions`.
fn push(mut plan: Plan, mut conditions: Vec<Expr>) -> Plan {
    if plan.is_empty() || conditions.iter().any(is_false) {
        return Plan::empty(plan.output());
    }
    let passing = match &mut plan {
        Plan::Filter { input, conditions: own } => {
            own.append(&mut conditions);
            return push(input.take(), std::mem::take(own));
        }
        Plan::Scan(scan) => {
            let rest = into_scan(scan, conditions);
            return stop(plan, rest);
        }
        Plan::Join(_) => return joins::push(plan, conditions),
        Plan::Union { inputs, columns } => {
            let passing = take_passing(&mut conditions, |_| true);
            into_union(inputs, columns, &passing);
            return if inputs.is_empty() { Plan::empty(plan.output()) } else { stop(plan, conditions) };
        }
        Plan::With { id, definition, input } => {
            **input = push(input.take(), conditions);
            let wanted = shared::wanted_by_any(input, *id, &definition.output());
            **definition = push(definition.take(), wanted);
            return plan;
        }
        Plan::Project { columns, .. } => through(&mut conditions, columns, |_| true),
        Plan::Aggregate { keys, .. } if !keys.is_empty() => through(&mut conditions, keys, treats_equals_alike),
        Plan::Sort { limit: None, .. } => std::mem::take(&mut conditions),
        Plan::Unnest { .. } | Plan::Nearest(_) => {
            let repeated = plan.inputs()[0].output_set();
            // Rows with an empty list or no partner never reach a condition, so one that can fail stays above.
            take_passing(&mut conditions, |condition| reads_only(condition, &repeated) && !condition.can_fail())
        }
        Plan::Window(window) => {
            window.first_rows = first_rows(window, &conditions).or(window.first_rows);
            let partition: SymbolSet = window.partition.iter().filter_map(Expr::as_column).cloned().collect();
            take_passing(&mut conditions, |condition| {
                reads_only(condition, &partition) && treats_equals_alike(condition)
            })
        }
        _ => Vec::new(),
    };
    let mut passing = Some(passing);
    let plan = plan.map_inputs(|input| push(input, passing.take().unwrap_or_default()));
    let always_a_row = matches!(&plan, Plan::Aggregate { keys, .. } if keys.is_empty());
    if !always_a_row && plan.inputs().first().is_some_and(|input| input.is_empty()) {
        return Plan::empty(plan.output());
    }
    stop(plan, conditions)
}

fn is_false(condition: &Expr) -> bool {
    condition.as_literal().is_some_and(|value| value.as_bool() != Some(true))
}

/// Tests the conditions on the output of `plan`. Each that can fail gets a filter of its own, after all that cannot.
fn stop(plan: Plan, conditions: Vec<Expr>) -> Plan {
    let (fallible, safe): (Vec<_>, Vec<_>) = distinct(conditions).into_iter().partition(Expr::can_fail);
    fallible.into_iter().fold(plan.filter(safe), |plan, condition| plan.filter(vec![condition]))
}

/// Takes out the conditions that `can_pass`, but none that would overtake a condition that may be its guard.
fn take_passing(conditions: &mut Vec<Expr>, can_pass: impl Fn(&Expr) -> bool) -> Vec<Expr> {
    let mut held_back = false;
    let passes = |condition: &mut Expr| {
        let passes = can_pass(condition) && !condition.is_volatile() && !(held_back && condition.needs_guard());
        held_back |= !passes;
        passes
    };
    conditions.extract_if(.., passes).collect()
}

/// Takes out the conditions on `columns` that `may_pass`, restated in terms of what those are computed from.
fn through(conditions: &mut Vec<Expr>, columns: &[(Symbol, Expr)], may_pass: fn(&Expr) -> bool) -> Vec<Expr> {
    if conditions.is_empty() {
        return Vec::new();
    }
    let defined: SymbolSet = columns.iter().map(|(symbol, _)| symbol.clone()).collect();
    let mut passing =
        take_passing(conditions, |term| reads_only(term, &defined) && can_substitute(term, columns) && may_pass(term));
    passing.iter_mut().for_each(|condition| substitute(condition, columns));
    conjuncts(passing, &[])
}

/// Gives the scan the conditions that it may test in any order, and returns the rest.
fn into_scan(scan: &mut Scan, conditions: Vec<Expr>) -> Vec<Expr> {
    let mut conditions = distinct([std::mem::take(&mut scan.filters), conditions].concat());
    let table = if conditions.iter().any(Expr::can_fail) { properties::table(scan) } else { Properties::default() };
    let is_safe = |condition: &mut Expr| !condition.is_volatile() && !table.may_fail(condition);
    scan.filters = conditions.extract_if(.., is_safe).collect();
    conditions
}

fn into_union(inputs: &mut Vec<Plan>, columns: &[Symbol], conditions: &[Expr]) {
    for input in inputs.iter_mut() {
        let own: Vec<_> = columns.iter().cloned().zip(input.output().iter().map(Expr::column)).collect();
        let mut conditions = conditions.to_vec();
        conditions.iter_mut().for_each(|condition| substitute(condition, &own));
        *input = push(input.take(), conditions);
    }
    inputs.retain(|input| !input.is_empty());
}

/// How many rows of each partition can meet the conditions, where the window only numbers them.
fn first_rows(window: &WindowNode, conditions: &[Expr]) -> Option<usize> {
    if window.calls.iter().any(|(_, call)| call.function != WindowFunction::RowNumber) {
        return None;
    }
    let bound = |condition: &Expr| {
        let (symbol, comparison, value) = column_against_literal(condition)?;
        window.calls.iter().find(|(number, _)| number == symbol)?;
        let last = match comparison {
            Comparison::Equal | Comparison::LessOrEqual => value.stored_integer()?,
            Comparison::Less => value.stored_integer()? - 1,
            _ => return None,
        };
        usize::try_from(last.max(1)).ok()
    };
    conditions.iter().filter_map(bound).min()
}

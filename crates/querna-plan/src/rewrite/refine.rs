//! Simplifies each operator by what is known about its inputs.

use querna_expr::{Comparison, Expr, Op};

use super::simplify::{conjuncts, never_null, simplify};
use crate::properties::{Analyzer, Properties};
use crate::walk::{equal_means_same, passed};
use crate::{Join, JoinKind, Plan};

pub(crate) fn refine(mut plan: Plan) -> Plan {
    Analyzer::default().rewrite(&mut plan, &mut node);
    plan
}

fn node(mut plan: Plan, inputs: &[Properties]) -> Plan {
    match &mut plan {
        Plan::Filter { conditions, .. } => *conditions = keys_where_possible(std::mem::take(conditions), inputs),
        Plan::Join(join) => self::join(join, inputs),
        _ => plan.exprs_mut().into_iter().for_each(|expr| simplify(expr, inputs)),
    }
    plan
}

fn join(join: &mut Join, inputs: &[Properties]) {
    if let JoinKind::Mark { test, .. } = &mut join.kind {
        test.iter_mut().for_each(|test| simplify(test, inputs));
        // A term that is never NULL is one more condition. If all are, NOT IN can become an anti join.
        let terms = test.take().into_iter().flat_map(Expr::into_conjuncts);
        let (certain, others): (Vec<_>, Vec<_>) = terms.partition(|term| never_null(term, inputs));
        join.conditions.extend(certain);
        *test = (!others.is_empty()).then(|| Expr::all(others));
    }
    join.conditions = keys_where_possible(std::mem::take(&mut join.conditions), inputs);
    if join.kind == JoinKind::Single {
        let (keys, _) = join.split_conditions();
        if inputs[1].is_key(&keys.iter().map(|key| &key.right).collect::<Vec<_>>()) {
            join.kind = JoinKind::Left;
        } else if join.conditions.is_empty() && !inputs[0].is_single_row() {
            // Checked by itself, the value is one row, which may be joined anywhere and filter scans.
            (join.kind, join.right) =
                (JoinKind::Left, Plan::unit().join(JoinKind::Single, join.right.take(), Vec::new()));
        }
    }
    if !join.kind.outputs_right() {
        trim_lookup(join);
    }
    if matches!(join.kind, JoinKind::Mark { test: Some(_), .. }) {
        drop_many_repeats(&mut join.right, &inputs[1]);
    }
}

/// A test holds all of its right side, which need not take the room of each repeat.
fn drop_many_repeats(right: &mut Plan, known: &Properties) {
    const MANY: f64 = 64.0;
    let columns = right.output();
    let distinct: f64 = columns.iter().map(|column| known.of_expr(&Expr::column(column)).domain()).product();
    if distinct.max(1024.0) * MANY < known.rows && columns.iter().all(|it| equal_means_same(it.data_type())) {
        *right = right.take().aggregate(passed(&columns), Vec::new());
    }
}

/// Spares work on a right side that is only asked whether it has a row.
fn trim_lookup(join: &mut Join) {
    let has_test = matches!(join.kind, JoinKind::Mark { test: Some(_), .. });
    let only_keys = join.split_conditions().1.is_empty();
    join.right = match join.right.take() {
        any if join.conditions.is_empty() && !has_test => {
            Plan::Limit { input: Box::new(any), offset: 0, limit: Some(1) }
        }
        // The join's set of keys drops repeats anyway.
        Plan::Aggregate { input, keys, aggregates }
            if aggregates.is_empty() && !keys.is_empty() && only_keys && !has_test =>
        {
            input.project(keys)
        }
        other => other,
    };
}

/// Simplifies conditions. Among them NULL is as good as false, so NULLs need not match where one side has none.
fn keys_where_possible(conditions: Vec<Expr>, inputs: &[Properties]) -> Vec<Expr> {
    let mut conditions = conjuncts(conditions, inputs);
    for Expr { op, args, .. } in &mut conditions {
        if *op == Op::Compare(Comparison::NotDistinct)
            && !args[0].data_type.is_nested()
            && args.iter().any(|arg| never_null(arg, inputs))
        {
            *op = Op::Compare(Comparison::Equal);
        }
    }
    conditions
}

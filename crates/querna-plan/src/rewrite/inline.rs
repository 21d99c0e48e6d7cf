//! Puts shared subplans in place of their references, where sharing does not pay.

use querna_expr::Expr;

use crate::{Plan, SharedId};

pub(crate) fn inline(plan: Plan) -> Plan {
    match plan.map_inputs(inline) {
        Plan::With { id, definition, mut input } => {
            if readings(&input, id) > 1 && !is_cheap(&definition) {
                return Plan::With { id, definition, input };
            }
            replace(&mut input, id, &definition);
            *input
        }
        other => other,
    }
}

/// How often `plan` reads the shared rows, at least. A recursion reads them in each of its rounds.
fn readings(plan: &Plan, shared: SharedId) -> usize {
    let references =
        |plan: &Plan| plan.nodes().filter(|node| matches!(node, Plan::Reference { id, .. } if *id == shared)).count();
    let recurs = |node: &Plan| matches!(node, Plan::Recursive { inputs, .. } if references(&inputs[1]) > 0);
    references(plan) + usize::from(plan.nodes().any(recurs))
}

/// Whether running `plan` again costs no more than a filtered scan, which gains from its own filters and columns.
fn is_cheap(plan: &Plan) -> bool {
    plan.nodes().all(|node| {
        matches!(node, Plan::Scan(_) | Plan::Filter { .. } | Plan::Project { .. } | Plan::Reference { .. })
            && !node.exprs().into_iter().any(Expr::is_volatile)
    })
}

fn replace(plan: &mut Plan, shared: SharedId, definition: &Plan) {
    match plan {
        Plan::Reference { id, columns } if *id == shared => {
            let read = columns.iter().map(|(symbol, defined)| (symbol.fresh(), Expr::column(defined)));
            let copy = definition.clone().project(read.collect()).with_fresh_symbols();
            let renamed =
                columns.iter().zip(copy.output()).map(|((symbol, _), new)| (symbol.clone(), Expr::column(&new)));
            *plan = copy.project(renamed.collect());
        }
        _ => plan.inputs_mut().into_iter().for_each(|input| replace(input, shared, definition)),
    }
}

//! Puts shared subplans in place of their references, where sharing does not pay.

use querna_expr::Expr;

use querna_source::Backing;

use crate::properties::Analyzer;
use crate::{Plan, SharedId};

/// A grid of more cells takes longer to keep as rows, and to hash or sort after that, than to compute again on tiles.
const MOST_KEPT_CELLS: f64 = 1e6;
/// Copies multiply as shared subplans nest.
const MOST_COPIED_SCANS: usize = 8;

pub(crate) fn inline(plan: Plan) -> Plan {
    match plan.map_inputs(inline) {
        Plan::With { id, definition, mut input } => {
            let readings = readings(&input, id);
            if readings > 1 && !is_cheap(&definition) && !is_large_grid(&definition, readings) {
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

/// Whether `plan` makes many rows from arrays alone, with operators that keep a grid's shape.
pub(super) fn is_large_grid(plan: &Plan, readings: usize) -> bool {
    let keeps_shape = |node: &Plan| match node {
        Plan::Scan(scan) => matches!(scan.source.backing(), Backing::Grid),
        Plan::Filter { .. } | Plan::Project { .. } | Plan::Join(_) | Plan::Aggregate { .. } | Plan::Window(_) => true,
        _ => false,
    };
    plan.nodes().all(|node| keeps_shape(node) && !node.exprs().into_iter().any(Expr::is_volatile))
        && readings * plan.scans().count() <= MOST_COPIED_SCANS
        && Analyzer::sampling().properties(plan).rows > MOST_KEPT_CELLS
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

//! `FROM t, unnest(l)`, which needs no join: the lists are opened right where their rows are.

use querna_expr::Symbol;

use crate::Plan;
use crate::walk::passed;

/// Whether a plan only unnests, filters and projects the row of an outer query.
pub(super) fn are_all_of(plan: &Plan) -> bool {
    let (mut rest, mut unnests) = (plan, false);
    while let Plan::Project { input, .. } | Plan::Filter { input, .. } | Plan::Unnest { input, .. } = rest {
        (unnests, rest) = (unnests || matches!(rest, Plan::Unnest { .. }), input);
    }
    unnests && matches!(rest, Plan::Values { columns, rows } if columns.is_empty() && rows.len() == 1)
}

/// Such a plan over the `outer` rows themselves, whose columns `kept` it passes on.
pub(super) fn stack(mut plan: Plan, outer: Plan, kept: &[Symbol]) -> Plan {
    let Some(input) = plan.inputs_mut().pop() else { return outer };
    *input = stack(input.take(), outer, kept);
    if let Plan::Project { columns, .. } = &mut plan {
        columns.retain(|(symbol, _)| !kept.contains(symbol));
        columns.splice(..0, passed(kept));
    }
    plan
}

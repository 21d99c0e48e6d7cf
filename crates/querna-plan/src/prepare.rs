//! The order in which rewrites run.

use querna_source::Result;

use crate::Plan;
use crate::datasets::check_sums;
use crate::order::order_joins;
use crate::rewrite::{
    aggregates, aliases, axes, inline, limits, projections, prune, pushdown, refine, repeats, row_tests, semi_joins,
    totals, usage,
};
use crate::unnest::unnest;

const REWRITES: &[fn(Plan) -> Plan] = &[
    inline::inline,
    aliases::resolve,
    prune::prune,
    refine::refine,
    pushdown::push_down,
    limits::push,
    repeats::share,
    row_tests::split,
    axes::split,
    totals::join_back,
    order_any_joins,
    aggregates::improve,
    prune::prune,
    semi_joins::from_inner,
    projections::merge,
    projections::drop_idle,
    usage::tell_scans,
];

fn order_any_joins(plan: Plan) -> Plan {
    if !plan.has_join() {
        return projections::merge(plan);
    }
    // Semi joins leave projections of marks that nothing reads, which would split the join graph.
    order_joins(projections::merge(aliases::resolve(prune::prune(plan))))
}

/// Makes a bound plan ready to run. It gives the same rows, under the same symbols in the same order.
///
/// Subqueries are always unnested. All other rewrites only save time, and run if `optimize` is set.
pub fn prepare(plan: Plan, optimize: bool) -> Result<Plan> {
    check_sums(&plan)?;
    let plan = unnest(plan)?;
    Ok(if optimize { REWRITES.iter().fold(plan, |plan, rewrite| rewrite(plan)) } else { plan })
}

//! Turns lateral joins, and so subqueries, into ordinary joins.
//!
//! Joins are unnested from the inside out, so the right side of each holds no lateral join by the time that its turn
//! comes. Columns of scopes further out count as constants until then. Most subqueries only need their correlated
//! conditions [pulled up](pull) into the join. The rest are evaluated once for each row of a [`domain`].

mod domain;
mod items;
mod pull;
mod surface;

use querna_expr::Expr;
use querna_source::{Error, Result};

use crate::walk::{SymbolSet, passed, reads_any, reads_only};
use crate::{Join, JoinKind, Plan};

pub(crate) fn unnest(plan: Plan) -> Result<Plan> {
    let mut plan = match plan {
        Plan::Filter { input, conditions } => {
            filter_early(*input, conditions.into_iter().flat_map(Expr::into_conjuncts).collect())
        }
        other => other,
    };
    for input in plan.inputs_mut() {
        *input = unnest(input.take())?;
    }
    match plan {
        Plan::Join(join) if join.lateral => {
            // Unnesting adds columns, which a union above would mistake for its own.
            let output = join.output();
            let flat = flatten(*join)?;
            Ok(if flat.output() == output { flat } else { flat.project(passed(&output)) })
        }
        other => Ok(other),
    }
}

/// Filters the outer rows before their subqueries run. Otherwise a domain could be drawn from a cross product.
fn filter_early(input: Plan, conditions: Vec<Expr>) -> Plan {
    match input {
        Plan::Join(mut join) if is_subquery(&join) => {
            let outer = join.left.output_set();
            let (mut early, mut late) = (Vec::new(), Vec::new());
            for condition in conditions {
                let guarded = condition.needs_guard() && !(late.is_empty() && join.kind != JoinKind::Inner);
                let moves = reads_only(&condition, &outer) && !guarded && !condition.is_volatile();
                if moves { &mut early } else { &mut late }.push(condition);
            }
            join.left = join.left.filter(early);
            Plan::Join(join).filter(late)
        }
        other => other.filter(conditions),
    }
}

fn is_subquery(join: &Join) -> bool {
    match join.kind {
        JoinKind::Mark { .. } | JoinKind::Single => true,
        JoinKind::Inner | JoinKind::Left => join.lateral,
        _ => false,
    }
}

fn flatten(mut join: Join) -> Result<Plan> {
    join.lateral = false;
    let outer = join.left.output_set();
    if !is_correlated(&join.right, &outer) {
        return Ok(Plan::Join(Box::new(join)));
    }
    if matches!(join.kind, JoinKind::Right | JoinKind::Full | JoinKind::RightSemi | JoinKind::RightAnti) {
        return Err(Error::unsupported("a RIGHT or FULL join whose right side refers to its left"));
    }
    if join.kind == JoinKind::Inner && items::are_all_of(&join.right) {
        let kept = join.left.output();
        return Ok(items::stack(join.right, join.left, &kept).filter(join.conditions));
    }
    Ok(match surface::Subquery::of(&join, &outer) {
        Some(subquery) => subquery.join_to(join.left),
        None => domain::flatten(join, &outer),
    })
}

/// Whether anything in `plan` reads one of the `outer` columns.
fn is_correlated(plan: &Plan, outer: &SymbolSet) -> bool {
    plan.nodes().flat_map(Plan::exprs).any(|expr| reads_any(expr, outer))
}

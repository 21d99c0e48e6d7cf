//! `ASOF` joins, as joins on a range: a right row holds from its own value until that of the next row with its key.

use querna_expr::{Comparison, Expr, Op, SortKey};
use querna_plan::{Join, JoinKey, JoinKind, Plan};

use super::window::{window_function, with_window};
use super::{named, pass};
use crate::{Error, Result};

/// Keeps for each left row only the nearest of the right rows that meet the join's one inequality.
pub(super) fn nearest_only(plan: Plan) -> Result<Plan> {
    let output = plan.output();
    let Plan::Join(join) = plan else { return Err(Error::unsupported("a subquery in the condition of an ASOF join")) };
    if join.lateral || !matches!(join.kind, JoinKind::Inner | JoinKind::Left | JoinKind::Right | JoinKind::Full) {
        return Err(Error::unsupported("this kind of ASOF join"));
    }
    let conditions = join.conditions.iter().cloned().flat_map(Expr::into_conjuncts).collect();
    let mut join = Join { conditions, ..*join };
    let (keys, rest) = join.split_conditions();
    let Some((left, comparison, right)) = inequality(&join, &rest) else {
        return Err(Error::invalid(
            "an ASOF join needs one inequality between its sides, and otherwise only equalities",
        ));
    };
    let descending = matches!(comparison, Comparison::Less | Comparison::LessOrEqual);
    let order = vec![SortKey { expr: right.clone(), descending, nulls_first: false }];
    let partition = keys.into_iter().map(|key| key.right).collect();
    let (lead, data_type) = (window_function("lead", vec![right.clone()])?, right.data_type);
    let next;
    (join.right, next) = with_window(join.right, ("next", data_type), lead, partition, order);
    let is_last = Expr::boolean(Op::IsNull, vec![next.clone()]);
    join.conditions.push(Expr::any([Expr::compare(comparison.negated(), left, next)?, is_last]));
    Ok(as_lookup(join).project(pass(&output)))
}

/// Tells the planner that a left row has at most one pair, where it would expect a share of all right rows.
fn as_lookup(mut join: Join) -> Plan {
    let mut conditions = Vec::new();
    match join.kind {
        JoinKind::Left => {}
        JoinKind::Inner => {
            let paired = named("paired", Expr::literal(true));
            conditions.push(Expr::column(&paired.0));
            let columns = [pass(&join.right.output()), vec![paired]].concat();
            join.right = join.right.project(columns);
        }
        _ => return Plan::Join(Box::new(join)),
    }
    Plan::Join(Box::new(Join { kind: JoinKind::Single, ..join })).filter(conditions)
}

/// The one condition, as an inequality of a left value with a right one.
fn inequality(join: &Join, conditions: &[Expr]) -> Option<(Expr, Comparison, Expr)> {
    use Comparison::*;
    let [Expr { op: Op::Compare(comparison @ (Less | LessOrEqual | Greater | GreaterOrEqual)), args, .. }] = conditions
    else {
        return None;
    };
    let equality = Expr::boolean(Op::Compare(Equal), args.clone());
    let JoinKey { left, right, .. } = JoinKey::of(&equality, &join.left.output(), &join.right.output())?;
    let comparison = if left == args[0] { *comparison } else { comparison.mirrored() };
    Some((left, comparison, right))
}

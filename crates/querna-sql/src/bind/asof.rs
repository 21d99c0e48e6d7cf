//! `ASOF` joins, as joins on a range: a right row holds from its own value until that of the next row with its key.

use querna_expr::{Comparison, Expr, Op, SortKey, Symbol};
use querna_plan::{Join, JoinKey, JoinKind, Plan};

use super::window::{window_function, with_row_number, with_window};
use super::{named, pass};
use crate::{Error, Result};

/// Keeps for each left row only the nearest, by the join's one inequality, of the right rows that it is paired with.
pub(super) fn nearest_only(plan: Plan) -> Result<Plan> {
    let output = plan.output();
    let Plan::Join(join) = plan else { return Err(Error::unsupported("a subquery in the condition of an ASOF join")) };
    let conditions = join.conditions.iter().cloned().flat_map(Expr::into_conjuncts).collect();
    let mut join = Join { conditions, ..*join };
    let (keys, mut rest) = join.split_conditions();
    let sides = [join.left.output(), join.right.output()];
    let inequalities =
        rest.extract_if(.., |it| inequality(it, &sides).is_some()).filter_map(|it| inequality(&it, &sides));
    let Ok([(left, comparison, right)]) = <[_; 1]>::try_from(inequalities.collect::<Vec<_>>()) else {
        return Err(Error::invalid("an ASOF join needs exactly one inequality between its sides"));
    };
    let descending = matches!(comparison, Comparison::Less | Comparison::LessOrEqual);
    let reads = |condition: &Expr, side: &[Symbol]| condition.symbols().any(|symbol| side.contains(symbol));
    rest.retain(|condition| reads(condition, &sides[1]));
    let is_by_pair = join.lateral || rest.iter().any(|it| reads(it, &sides[0]) || it.is_volatile());
    match join.kind {
        // A row that has any pair has a nearest one.
        JoinKind::Semi | JoinKind::Anti => return Ok(Plan::Join(Box::new(join))),
        JoinKind::Inner | JoinKind::Left if is_by_pair => {
            let nearest_first = SortKey { expr: right, descending: !descending, nulls_first: false };
            return Ok(first_pairs(join, nearest_first)?.project(pass(&output)));
        }
        _ if is_by_pair => {
            return Err(Error::unsupported("a further condition on both sides of this kind of ASOF join"));
        }
        _ => {}
    }
    let order = vec![SortKey { expr: right.clone(), descending, nulls_first: false }];
    // A right row that fails a condition of its own must not end the range of one that meets it.
    let partition = keys.into_iter().map(|key| key.right).chain(rest).collect();
    let (lead, data_type) = (window_function("lead", vec![right.clone()])?, right.data_type);
    let next;
    (join.right, next) = with_window(join.right, ("next", data_type), lead, partition, order);
    let is_last = Expr::boolean(Op::IsNull, vec![next.clone()]);
    join.conditions.push(Expr::any([Expr::compare(comparison.negated(), left, next)?, is_last]));
    Ok(as_lookup(join).project(pass(&output)))
}

/// Makes all pairs, and keeps the first of each left row.
fn first_pairs(mut join: Join, order: SortKey) -> Result<Plan> {
    let row;
    (join.left, row) = with_row_number(join.left, Vec::new(), Vec::new());
    let (pairs, number) = with_row_number(Plan::Join(Box::new(join)), vec![row], vec![order]);
    Ok(pairs.filter(vec![Expr::compare(Comparison::Equal, number, Expr::literal(1_i64))?]))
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

/// A condition as an inequality of a left value with a right one, if it is one.
fn inequality(condition: &Expr, [left, right]: &[Vec<Symbol>; 2]) -> Option<(Expr, Comparison, Expr)> {
    use Comparison::*;
    let Expr { op: Op::Compare(comparison @ (Less | LessOrEqual | Greater | GreaterOrEqual)), args, .. } = condition
    else {
        return None;
    };
    let JoinKey { left, right, .. } = JoinKey::of(&Expr::boolean(Op::Compare(Equal), args.clone()), left, right)?;
    let comparison = if left == args[0] { *comparison } else { comparison.mirrored() };
    Some((left, comparison, right))
}

//! Moves conditions into and through joins, and changes a join's kind where the conditions above it allow.

use querna_expr::simplify::distinct;
use querna_expr::{Comparison, Expr, Op};

use super::{is_false, stop};
use crate::properties::exprs::rejects_nulls;
use crate::rewrite::implied;
use crate::rewrite::simplify::conjuncts;
use crate::walk::{SymbolSet, reads_any, reads_only, substitute};
use crate::{Join, JoinKind, Plan};

pub(super) fn push(plan: Plan, mut conditions: Vec<Expr>) -> Plan {
    let Plan::Join(mut join) = plan else { return super::push(plan, conditions) };
    if let Some(mark) = mark_to_semi(&mut join, &mut conditions) {
        return super::push(Plan::Join(join), conditions).extend(vec![mark]);
    }
    outer_to_inner(&mut join, &conditions);
    if join.kind != JoinKind::Inner {
        return other_kind(join, conditions);
    }
    // A tree of inner joins is one cross product under one list of conditions, wherever each was written.
    let mut plan = Plan::Join(join);
    let mut all = Vec::new();
    gather(&mut plan, &mut all);
    all.append(&mut conditions);
    if all.iter().any(is_false) {
        return Plan::empty(plan.output());
    }
    all.extend(implied::by_equality(&all, &all));
    distribute(plan, distinct(all))
}

/// Makes a semi or anti join of a mark join whose mark must be true or false, and gives the mark's value.
fn mark_to_semi(join: &mut Join, conditions: &mut Vec<Expr>) -> Option<(querna_expr::Symbol, Expr)> {
    let JoinKind::Mark { mark, test } = &mut join.kind else { return None };
    let is_mark = |expr: &Expr| expr.as_column() == Some(mark);
    let wanted = conditions.iter().any(is_mark);
    let unwanted = test.is_none() && conditions.iter().any(|term| term.op == Op::Not && is_mark(&term.args[0]));
    if !wanted && !unwanted {
        return None;
    }
    let value = [(mark.clone(), Expr::literal(wanted))];
    join.conditions.extend(test.take().into_iter().flat_map(Expr::into_conjuncts));
    join.kind = if wanted { JoinKind::Semi } else { JoinKind::Anti };
    conditions.iter_mut().for_each(|condition| substitute(condition, &value));
    *conditions = conjuncts(std::mem::take(conditions), &[]);
    value.into_iter().next()
}

/// Stops padding a side with NULLs, if the conditions would drop those rows.
fn outer_to_inner(join: &mut Join, conditions: &[Expr]) {
    if conditions.is_empty() || !matches!(join.kind, JoinKind::Left | JoinKind::Right | JoinKind::Full) {
        return;
    }
    let keeps_padding = |side: &Plan| {
        let side = side.output_set();
        !conditions.iter().any(|condition| rejects_nulls(condition, &|symbol| side.contains(symbol)))
    };
    let pads_left = join.kind != JoinKind::Left && keeps_padding(&join.left);
    let pads_right = join.kind != JoinKind::Right && keeps_padding(&join.right);
    join.kind = match (pads_left, pads_right) {
        (true, true) => JoinKind::Full,
        (true, false) => JoinKind::Right,
        (false, true) => JoinKind::Left,
        (false, false) => JoinKind::Inner,
    };
}

fn gather(plan: &mut Plan, conditions: &mut Vec<Expr>) {
    if let Plan::Join(join) = plan
        && join.kind == JoinKind::Inner
    {
        gather(&mut join.left, conditions);
        gather(&mut join.right, conditions);
        conditions.append(&mut join.conditions);
    }
}

/// Whether a condition may be tested on rows that a join would drop. An equality of columns has to be, to act as a key.
fn may_move(condition: &Expr) -> bool {
    let like_a_key = matches!(condition.op, Op::Compare(Comparison::Equal | Comparison::NotDistinct))
        && matches!(&condition.args[..], [a, b] if a.symbols().next().is_some() && b.symbols().next().is_some());
    !condition.is_volatile() && (like_a_key || !condition.needs_guard())
}

/// Takes out the conditions that can be tested on one side alone, and adds what ORs among the rest imply for it.
fn take_for_side(conditions: &mut Vec<Expr>, side: &SymbolSet) -> Vec<Expr> {
    let mut taken: Vec<_> = conditions.extract_if(.., |term| reads_only(term, side) && may_move(term)).collect();
    let implied = conditions.iter().filter_map(|condition| implied::for_side(condition, side));
    taken.extend(implied.flat_map(Expr::into_conjuncts));
    taken
}

/// Places conditions in a tree of inner joins that has none.
fn distribute(plan: Plan, mut conditions: Vec<Expr>) -> Plan {
    let mut join = match plan {
        Plan::Join(join) if join.kind == JoinKind::Inner => join,
        other => return super::push(other, conditions),
    };
    let late = conditions.extract_if(.., |condition| !may_move(condition)).collect();
    let (left, right) = (join.left.output_set(), join.right.output_set());
    let mut to_right: Vec<_> = conditions.extract_if(.., |term| !reads_any(term, &left)).collect();
    let mut to_left = take_for_side(&mut conditions, &left);
    to_right.extend(take_for_side(&mut conditions, &right));
    // A condition that spans the join still says that outer joins below it need not pad.
    to_left.extend(not_null_for_outer_joins(&join.left, &conditions));
    to_right.extend(not_null_for_outer_joins(&join.right, &conditions));
    join.left = distribute(join.left.take(), to_left);
    join.right = distribute(join.right.take(), to_right);
    join.conditions = conditions;
    finish(join, late)
}

/// `IS NOT NULL` for each column that an outer join in `side` pads and that the conditions need a value in.
fn not_null_for_outer_joins(side: &Plan, conditions: &[Expr]) -> Vec<Expr> {
    let mut padded = SymbolSet::default();
    let mut pending = vec![side];
    while let Some(plan) = pending.pop() {
        match plan {
            Plan::Join(join) => {
                if matches!(join.kind, JoinKind::Left | JoinKind::Full) {
                    padded.extend(join.right.output());
                }
                if matches!(join.kind, JoinKind::Right | JoinKind::Full) {
                    padded.extend(join.left.output());
                }
                pending.extend([&join.left, &join.right]);
            }
            Plan::Filter { input, .. } | Plan::Project { input, .. } => pending.push(input),
            _ => {}
        }
    }
    let needed = conditions.iter().flat_map(|condition| {
        let needs = |symbol: &&_| padded.contains(*symbol) && rejects_nulls(condition, &|other| other == *symbol);
        condition.symbols().filter(needs).collect::<Vec<_>>()
    });
    needed.map(|symbol| crate::walk::not(Expr::boolean(Op::IsNull, vec![Expr::column(symbol)]))).collect()
}

fn other_kind(mut join: Box<Join>, mut above: Vec<Expr>) -> Plan {
    use JoinKind::*;
    let sides = [join.left.output_set(), join.right.output_set()];
    let (kept, other) = match join.kind {
        Full => {
            (join.left, join.right) = (super::push_down(join.left.take()), super::push_down(join.right.take()));
            return finish(join, above);
        }
        Right | RightSemi | RightAnti => (1, 0),
        _ => (0, 1),
    };
    // Conditions above hold of the side whose rows come out, and the join's own hold of the side that is looked up.
    let mut pushed = [Vec::new(), Vec::new()];
    pushed[kept] = take_for_side(&mut above, &sides[kept]);
    let implied = implied::by_equality(&join.conditions, pushed[kept].iter().chain(&join.conditions));
    if matches!(join.kind, Semi | RightSemi) {
        pushed[kept].extend(take_for_side(&mut join.conditions, &sides[kept]));
        pushed[kept].extend(implied.iter().filter(|term| reads_only(term, &sides[kept])).cloned());
    }
    pushed[other] = take_for_side(&mut join.conditions, &sides[other]);
    pushed[other].extend(implied.into_iter().filter(|term| reads_only(term, &sides[other])));
    let [to_left, to_right] = pushed;
    (join.left, join.right) = (super::push(join.left.take(), to_left), super::push(join.right.take(), to_right));
    finish(join, above)
}

fn finish(join: Box<Join>, above: Vec<Expr>) -> Plan {
    use JoinKind::*;
    let needs_left = !matches!(join.kind, Right | RightAnti | Full);
    let needs_right = matches!(join.kind, Inner | Semi | Right | RightSemi | RightAnti);
    if (needs_left && join.left.is_empty()) || (needs_right && join.right.is_empty()) {
        return Plan::empty(join.output());
    }
    stop(Plan::Join(join), above)
}

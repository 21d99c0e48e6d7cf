//! Lifts correlated conditions out of a subquery.

use querna_expr::{Comparison, Expr, Op, Symbol};

use super::is_correlated;
use crate::walk::{SymbolSet, compare, definition, reads_any, reads_only};
use crate::{JoinKind, Plan};

/// Changes `plan` so that it reads no `outer` column, and gives the conditions that must then filter it. It may gain
/// columns. If that cannot be done, `plan` is left in pieces.
pub(super) fn conditions(plan: &mut Plan, outer: &SymbolSet) -> Option<Vec<Expr>> {
    if !is_correlated(plan, outer) {
        return Some(Vec::new());
    }
    let correlated = |expr: &Expr| reads_any(expr, outer);
    match plan {
        Plan::Filter { input, conditions: own } => {
            let mut pulled = conditions(input, outer)?;
            let mut kept = Vec::new();
            for condition in own.drain(..).flat_map(Expr::into_conjuncts) {
                let rises = correlated(&condition) || (!pulled.is_empty() && condition.needs_guard());
                if rises { &mut pulled } else { &mut kept }.push(condition);
            }
            *plan = input.take().filter(kept);
            Some(pulled)
        }
        Plan::Project { input, columns } if columns.iter().all(|(_, expr)| takes_any_row(expr, outer)) => {
            let pulled = conditions(input, outer)?;
            let available = input.output_set();
            for symbol in pulled.iter().flat_map(Expr::symbols).filter(|symbol| available.contains(*symbol)) {
                if definition(symbol, columns).is_none() {
                    columns.push((symbol.clone(), Expr::column(symbol)));
                }
            }
            Some(pulled)
        }
        Plan::Sort { input, keys, limit: None } if keys.iter().all(|key| takes_any_row(&key.expr, outer)) => {
            conditions(input, outer)
        }
        Plan::Aggregate { keys, .. } if !keys.is_empty() => from_aggregate(plan, outer),
        Plan::Join(join) if join.kind == JoinKind::Inner && !join.conditions.iter().any(Expr::needs_guard) => {
            let mut pulled = conditions(&mut join.left, outer)?;
            pulled.extend(conditions(&mut join.right, outer)?);
            pulled.extend(join.conditions.extract_if(.., |condition| correlated(condition)));
            Some(pulled)
        }
        Plan::Join(_) if plan.exprs().into_iter().all(|expr| takes_any_row(expr, outer)) => match plan {
            Plan::Join(join)
                if matches!(join.kind, JoinKind::Left | JoinKind::Semi | JoinKind::Anti | JoinKind::Mark { .. })
                    && !is_correlated(&join.right, outer) =>
            {
                conditions(&mut join.left, outer)
            }
            _ => None,
        },
        _ => None,
    }
}

/// Whether `expr` can run on the rows that a correlated condition below it would have dropped.
fn takes_any_row(expr: &Expr, outer: &SymbolSet) -> bool {
    !reads_any(expr, outer) && !expr.needs_guard()
}

/// Like [`conditions`], for an aggregation: each `inner = outer` below it becomes a group key.
///
/// An aggregation without keys loses its row for no input, which the caller must make up for.
pub(super) fn from_aggregate(plan: &mut Plan, outer: &SymbolSet) -> Option<Vec<Expr>> {
    if !plan.exprs().into_iter().all(|expr| takes_any_row(expr, outer)) {
        return None;
    }
    let Plan::Aggregate { input, keys, .. } = plan else { return None };
    let pulled = conditions(input, outer)?;
    let inner = input.output_set();
    let lift = |condition: Expr| {
        if !reads_any(&condition, &inner) {
            return Some(condition);
        }
        let (Op::Compare(equal @ (Comparison::Equal | Comparison::NotDistinct)), [a, b]) =
            (&condition.op, &condition.args[..])
        else {
            return None;
        };
        let (key, value) =
            [(a, b), (b, a)].into_iter().find(|(a, b)| reads_only(a, &inner) && !reads_any(b, &inner))?;
        if condition.is_volatile() {
            return None;
        }
        let symbol = match keys.iter().find(|(_, existing)| existing == key) {
            Some((symbol, _)) => symbol.clone(),
            None => {
                let symbol = key.as_column().map_or_else(|| Symbol::computed("key", key), Symbol::fresh);
                keys.push((symbol.clone(), key.clone()));
                symbol
            }
        };
        Some(compare(*equal, value.clone(), Expr::column(&symbol)))
    };
    pulled.into_iter().map(lift).collect()
}

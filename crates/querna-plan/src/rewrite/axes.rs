//! Aggregates a sparse grid one axis at a time.
//!
//! `max(y), max(x)` together tell all cells of fill apart, and each alone only the indices of one axis. So such calls
//! become aggregations of their own, each over a scan of its own, and are joined back by their keys.

use querna_expr::{Aggregate, Expr, Symbol};

use super::totals::{Calls, MOST_PARTS, copy_of, with_totals};
use super::usage::seen_by;
use crate::walk::{SymbolSet, passed};
use crate::{Plan, Scan};

pub(crate) fn split(plan: Plan) -> Plan {
    if plan.has_grid() { split_all(plan) } else { plan }
}

fn split_all(plan: Plan) -> Plan {
    let plan = plan.map_inputs(split_all);
    let Plan::Aggregate { input, keys, aggregates } = &plan else { return plan };
    let is_repeatable = || plan.nodes().flat_map(Plan::exprs).all(|expr| !expr.is_volatile());
    let Some(mut parts) = parts(input, keys, aggregates).filter(|_| is_repeatable()) else { return plan };
    if !input.streams_sparse_grid() {
        return plan;
    }
    let first = (**input).clone().aggregate(keys.clone(), parts.swap_remove(0).calls);
    let keys: Vec<_> = keys.iter().map(|(symbol, key)| (Expr::column(symbol), key)).collect();
    let joined = parts.iter().fold(first, |joined, part| with_totals(joined, copy_of(input), &keys, &part.calls));
    joined.project(passed(&plan.output()))
}

/// Calls that are best computed together.
struct Part {
    /// The coordinates that they tell apart, beyond those that are keys.
    coordinates: SymbolSet,
    kind: Kind,
    calls: Calls,
}

#[derive(PartialEq)]
enum Kind {
    Plain,
    /// `DISTINCT` over these arguments.
    Distinct(Vec<Expr>),
    /// Calls that settle ties by the order of the rows must all see the same order.
    Ordered,
}

/// `None` if the calls gain nothing from being apart.
fn parts(input: &Plan, keys: &[(Symbol, Expr)], calls: &[(Symbol, Aggregate)]) -> Option<Vec<Part>> {
    let bare_keys = keys.iter().filter_map(|(_, key)| key.as_column()).cloned().collect();
    let settled = coordinates_behind(input, bare_keys, |definition| definition.as_column().is_some())?;
    let mut parts: Vec<Part> = Vec::new();
    for (symbol, call) in calls {
        let seen = seen_by(call).iter().flat_map(Expr::symbols).cloned().collect();
        let coordinates = &coordinates_behind(input, seen, |_| true)? - &settled;
        let kind = match call.drops_repeats() {
            _ if call.traits().depends_on_order => Kind::Ordered,
            true => Kind::Distinct(call.args.clone()),
            false => Kind::Plain,
        };
        let fits = |part: &Part| part.kind == kind && (kind == Kind::Ordered || part.coordinates == coordinates);
        let position = parts.iter().position(fits).unwrap_or(parts.len());
        if position == parts.len() {
            parts.push(Part { coordinates: SymbolSet::default(), kind, calls: Vec::new() });
        }
        parts[position].coordinates.extend(coordinates);
        parts[position].calls.push((symbol.clone(), call.clone()));
    }
    let have_own_axes =
        |a: &Part, b: &Part| !a.coordinates.is_subset(&b.coordinates) && !b.coordinates.is_subset(&a.coordinates);
    let differ_in_axes = parts.iter().any(|a| parts.iter().any(|b| have_own_axes(a, b)));
    // Several `DISTINCT`s would otherwise share their rows, and shared rows have no weights.
    let distinct_parts = parts.iter().filter(|part| matches!(part.kind, Kind::Distinct(_))).count();
    ((differ_in_axes || distinct_parts > 1) && parts.len() <= MOST_PARTS).then_some(parts)
}

/// The coordinates that `columns` are computed from, by definitions that it `follows`. `None` unless `plan` is just a scan.
fn coordinates_behind(plan: &Plan, columns: SymbolSet, follows: fn(&Expr) -> bool) -> Option<SymbolSet> {
    match plan {
        Plan::Scan(Scan { source, columns: scanned, .. }) => {
            let read =
                scanned.iter().filter(|(position, symbol)| columns.contains(symbol) && source.is_coordinate(*position));
            Some(read.map(|(_, symbol)| symbol.clone()).collect())
        }
        Plan::Filter { input, .. } => coordinates_behind(input, columns, follows),
        Plan::Project { input, columns: defined } => {
            let used = defined.iter().filter(|(symbol, definition)| columns.contains(symbol) && follows(definition));
            coordinates_behind(input, used.flat_map(|(_, definition)| definition.symbols()).cloned().collect(), follows)
        }
        _ => None,
    }
}

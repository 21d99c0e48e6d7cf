//! Aggregates part of a join before the rest is joined to it, where that leaves far less to do.
//!
//! The part holds all that the aggregates read. It is grouped by the columns that the rest of the query reads of it.

use std::collections::BTreeMap;
use std::rc::Rc;

use querna_expr::{Aggregate, Expr, Symbol};

use super::Ordered;
use super::cost::{self, Candidate};
use super::graph::{Graph, Set, members};
use super::search::search;
use super::tree::{Builder, equalities};
use crate::properties::exprs::is_null_on;
use crate::properties::{Analyzer, Properties, distinct_draws};
use crate::rewrite::partial::Stages;
use crate::walk::{SymbolSet, passed};
use crate::{JoinKind, Plan};

/// Estimates are rough, so two stages must promise to cost at most this share of one. Measured on TPC-H in
/// memory: at 0.5, q10 and q13 are 28% to 49% slower, and at 1 three more plans change and gain nothing.
const MOST_COST: f64 = 0.8;

type Keys = Vec<(Symbol, Expr)>;
type Calls = Vec<(Symbol, Aggregate)>;

pub(super) fn aggregate(graph: Graph, keys: Keys, calls: Calls, analyzer: &Analyzer) -> Ordered {
    let found = search(&graph);
    let key_exprs: Vec<_> = keys.iter().map(|(_, key)| key).collect();
    let groups = groups(&graph, &key_exprs, found.best.rows);
    let per_row = cost::of_grouping(&key_exprs, &graph.properties, groups) + calls.len() as f64;
    let scans: f64 = graph.relations.iter().map(|relation| cost::of_scanning(&relation.input.plan)).sum();
    let total = |joined: &Candidate| joined.cost + joined.rows * per_row;

    let mut stages = Stages::default();
    let splits = calls.iter().all(|(symbol, call)| {
        runs_on_any_row(call, &graph.properties) && stages.add(symbol, call, &graph.properties).is_some()
    });
    let read = calls.iter().flat_map(|(_, call)| call.exprs()).fold(0, |set, expr| set | graph.readers(expr));
    let parts = found.subsets.iter().flatten().filter(|part| splits && read & !part.set == 0);
    let options = parts.filter_map(|part| {
        let rest = found.subsets[(graph.everything() ^ part.set) as usize].as_ref()?;
        Split::of(&graph, part, rest, &key_exprs, &stages)
    });
    let split = options.min_by(|a, b| total(&a.joined).total_cmp(&total(&b.joined)));
    let split = split.filter(|split| scans + total(&split.joined) < MOST_COST * (scans + total(&found.best)));

    let mut builder = Builder::new(graph, analyzer);
    let Some(split) = split else {
        let Ordered { plan, properties, .. } = builder.build(&found.best);
        let plan = plan.aggregate(keys, calls);
        return Ordered { properties: analyzer.derive(&plan, vec![properties]), plan, cost: total(&found.best) };
    };
    let joined = split.build(&mut builder, std::mem::take(&mut stages.first).into_vec(), analyzer);
    let plan = stages.finish(joined.plan, keys);
    let grouped = analyzer.derive(plan.inputs()[0], vec![joined.properties]);
    Ordered { properties: analyzer.derive(&plan, vec![grouped]), plan, cost: total(&split.joined) }
}

/// Whether an aggregate cannot fail on rows that the join would have dropped.
fn runs_on_any_row(call: &Aggregate, properties: &Properties) -> bool {
    !call.exprs().any(|expr| expr.is_volatile() || properties.may_fail(expr))
        && !call.function.may_overflow(call, &|value| properties.range_of(value))
}

/// How many groups so many of the graph's rows fall into.
fn groups(graph: &Graph, keys: &[&Expr], rows: f64) -> f64 {
    let mut by_relation = BTreeMap::<Set, f64>::new();
    for key in keys {
        *by_relation.entry(graph.readers(key)).or_insert(1.0) *= graph.properties.of_expr(key).domain();
    }
    // Keys of one relation have no more combinations than it has rows.
    let held = |(set, combinations): (Set, f64)| {
        distinct_draws(
            members(set).map(|index| graph.relations[index].input.properties.rows.max(1.0)).product(),
            combinations,
        )
    };
    distinct_draws(rows, by_relation.into_iter().map(held).product())
}

/// A join one side of which is aggregated first.
struct Split {
    joined: Candidate,
    part: Set,
    /// What that side is grouped by.
    keys: Vec<Symbol>,
}

impl Split {
    fn of(graph: &Graph, part: &Candidate, rest: &Rc<Candidate>, keys: &[&Expr], stages: &Stages) -> Option<Self> {
        let is_inside = |symbol: &Symbol| graph.readers(&Expr::column(symbol)) & part.set != 0;
        let attached = graph.attachment(part.set);
        // Without a partner, the second stage sees NULLs, so the original must have had nothing to count either.
        let skips_padding =
            |(_, call): &(Symbol, Aggregate)| call.args.first().is_some_and(|arg| is_null_on(arg, &is_inside));
        if attached.is_some_and(|attached| attached.kind != JoinKind::Left || !stages.first.iter().all(skips_padding)) {
            return None;
        }
        let attached = attached.or(graph.attachment(rest.set));
        if attached.is_some_and(|attached| matches!(attached.kind, JoinKind::Mark { .. })) {
            return None;
        }
        let equalities = equalities(graph, part, rest);
        let crossing = graph.predicates.iter().filter(|it| it.relations & rest.set != 0 || part.sides.is_none());
        let readers = equalities.iter().chain(crossing.map(|it| &it.condition)).chain(keys.iter().copied());
        let readers = readers.chain(attached.into_iter().flat_map(|attached| &attached.conditions));
        let mut seen = SymbolSet::default();
        let needed =
            readers.flat_map(Expr::symbols).filter(|symbol| is_inside(symbol) && seen.insert((*symbol).clone()));
        let keys: Vec<_> = needed.cloned().collect();
        if keys.is_empty() {
            return None;
        }

        let columns: Vec<_> = keys.iter().map(Expr::column).collect();
        let columns: Vec<_> = columns.iter().collect();
        let groups = groups(graph, &columns, part.rows);
        let calls = stages.first.len() as f64;
        let cost = part.rows * (cost::of_grouping(&columns, &graph.properties, groups) + calls) + groups * cost::GROUP;
        let reduced = Rc::new(part.reduced(groups, keys.len() as f64 + calls, cost));
        let mut pairing = graph.pairing(rest, &reduced)?;
        if graph.attachment(part.set).is_some() {
            pairing.rows = (pairing.rows * groups / part.rows).max(rest.rows);
        }
        Some(Self { joined: graph.accept(&graph.offer(rest, &reduced, &pairing)?), part: part.set, keys })
    }

    fn build(&self, builder: &mut Builder, calls: Calls, analyzer: &Analyzer) -> Ordered {
        let Some(sides) = self.joined.sides.as_deref() else { return builder.build(&self.joined) };
        let inputs = sides.each_ref().map(|side| {
            let mut input = builder.build(side);
            if side.set == self.part {
                input.plan = Plan::aggregate(input.plan, passed(&self.keys), calls.clone());
                input.properties = analyzer.derive(&input.plan, vec![input.properties]);
            }
            input
        });
        builder.join(&self.joined, inputs)
    }
}

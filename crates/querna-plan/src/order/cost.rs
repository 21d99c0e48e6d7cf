//! What a tree of joins costs, in rough nanoseconds.
//!
//! The executor builds a join's right side first, and then filters the scans on its left by the keys that it found. So
//! a join can make all the work below its left side cheaper, and a cost is kept as a list of items, each with the
//! relations whose filtering shrinks it.
//!
//! Measured on TPC-H in memory, with each constant halved and doubled: at most two plans change. None gets more than
//! 6% faster, and q10 or q13 gets up to 48% slower.

use std::rc::Rc;

use querna_expr::{Expr, types};

use super::graph::{Class, Graph, Set};
use crate::properties::Properties;
use crate::{JoinKind, Plan};

/// Testing a row in a scan.
const TEST: f64 = 0.3;
/// Reading one word of a row that passed its scan's filters.
pub(super) const SCAN: f64 = 1.5;
/// Putting a row in a hash table, and each word of it beside that.
const BUILD: (f64, f64) = (5.0, 2.0);
/// Putting a key in a set, for a join that needs no more of the row.
const BUILD_SET: f64 = 2.0;
/// Looking up a row, or testing a pair in a join without keys.
const PROBE: f64 = 2.0;
/// Gathering a pair with equal keys, and testing further conditions on it.
const RESIDUAL: f64 = 15.0;
/// A guess at how many of its pairs a row tries before one meets those.
const TRIED_FOR_ONE_PAIR: f64 = 16.0;
/// Handing on one word of a joined row.
const OUTPUT: f64 = 0.5;
/// Making one group of an aggregation, merging it across threads and handing it on.
pub(super) const GROUP: f64 = 10.0;
/// What a table of [`CACHED_ROWS`] or more adds to each row that enters it or finds a partner in it.
const CACHE_MISS: f64 = 6.0;
const CACHED_ROWS: f64 = 500_000.0;

/// A way to join some of a graph's relations.
#[derive(Clone)]
pub(super) struct Candidate {
    pub set: Set,
    pub rows: f64,
    pub width: f64,
    pub cost: f64,
    /// The relation whose rows stream through the whole tree.
    pub head: Set,
    /// The probe side and the build side, unless this is one relation.
    pub sides: Option<Rc<[Rc<Candidate>; 2]>>,
    items: Vec<(Set, f64)>,
}

/// What two sets of relations give when joined, whichever is built.
pub(super) struct Pairing {
    pub rows: f64,
    /// Whether a condition joins them.
    pub connected: bool,
    has_key: bool,
}

/// A priced join that has not been made a [`Candidate`].
pub(super) struct Offer<'a> {
    pub cost: f64,
    sides: [&'a Rc<Candidate>; 2],
    rows: f64,
    /// For each key, the relations on the left that it filters and the share of rows that it keeps.
    filters: [(Set, f64); MOST_FILTERS],
    build: f64,
    stream: f64,
}

const MOST_FILTERS: usize = 3;

impl Candidate {
    pub fn relation(graph: &Graph, index: usize) -> Self {
        let (relation, set) = (&graph.relations[index], 1 << index);
        let (rows, cost) = (relation.input.properties.rows.max(1.0), relation.input.cost);
        Self { set, rows, width: relation.width, cost, head: set, sides: None, items: vec![(set, cost)] }
    }

    /// These rows, reduced to `rows` at a further cost.
    pub fn reduced(&self, rows: f64, width: f64, cost: f64) -> Self {
        let items = self.items.iter().copied().chain([(self.set, cost)]).collect();
        Self { rows, width, cost: self.cost + cost, items, ..self.clone() }
    }
}

impl Graph {
    /// How two disjoint candidates join, if they may.
    pub fn pairing(&self, a: &Candidate, b: &Candidate) -> Option<Pairing> {
        let mut pairing = match (self.attachment(a.set), self.attachment(b.set)) {
            (None, None) => self.inner_pairing(a, b),
            (Some(_), Some(_)) => return None,
            (Some(_), None) => return self.pairing(b, a),
            (None, Some(attached)) if attached.needs & !a.set != 0 => return None,
            (None, Some(attached)) => {
                Pairing { rows: a.rows * attached.factor, connected: true, has_key: attached.has_key }
            }
        };
        let both = a.set | b.set;
        for predicate in &self.predicates {
            if predicate.relations & !both == 0 && predicate.relations & a.set != 0 && predicate.relations & b.set != 0
            {
                pairing.rows *= predicate.share;
                pairing.connected = true;
                pairing.has_key |= predicate
                    .sides
                    .is_some_and(|[x, y]| x & a.set == 0 && y & b.set == 0 || x & b.set == 0 && y & a.set == 0);
            }
        }
        pairing.rows = pairing.rows.clamp(1.0, 1e100);
        Some(pairing)
    }

    fn inner_pairing(&self, a: &Candidate, b: &Candidate) -> Pairing {
        let (mut rows, mut has_key) = (a.rows * b.rows, false);
        for class in self.classes.iter().filter(|class| class.spans(a.set, b.set)) {
            rows /= class.domain(a.set).max(class.domain(b.set));
            has_key = true;
        }
        let composites = self.composites.iter().filter(|(pair, _)| pair & a.set != 0 && pair & b.set != 0);
        Pairing { rows: rows * composites.map(|(_, factor)| *factor).fold(1.0, f64::max), connected: has_key, has_key }
    }

    /// The kind of the join that streams `left` past `right`, if there is one.
    pub fn kind(&self, left: Set, right: Set) -> Option<JoinKind> {
        match (self.attachment(left), self.attachment(right)) {
            (Some(attached), _) => attached.kind.mirrored(),
            (_, Some(attached)) => Some(attached.kind.clone()),
            _ => Some(JoinKind::Inner),
        }
    }

    /// The cheaper way round to join two candidates.
    pub fn offer<'a>(&self, a: &'a Rc<Candidate>, b: &'a Rc<Candidate>, pairing: &Pairing) -> Option<Offer<'a>> {
        let offers = [[a, b], [b, a]].into_iter().filter_map(|sides| self.price(sides, pairing));
        offers.min_by(|a, b| a.cost.total_cmp(&b.cost))
    }

    fn price<'a>(&self, sides: [&'a Rc<Candidate>; 2], pairing: &Pairing) -> Option<Offer<'a>> {
        use JoinKind::*;
        let [left, right] = sides;
        let attached = self.attachment(left.set).or(self.attachment(right.set));
        let kind = match (attached, self.attachment(right.set)) {
            (Some(attached), None) => &attached.kind.mirrored()?,
            (Some(attached), Some(_)) => &attached.kind,
            (None, _) => &Inner,
        };
        let mut filters = [(0, 1.0); MOST_FILTERS];
        if !matches!(kind, Left | Anti | Mark { .. }) {
            let classes = attached.map_or(&self.classes, |attached| &attached.links);
            let spanning = classes.iter().filter(|class| class.spans(left.set, right.set));
            filters.iter_mut().zip(spanning).for_each(|(filter, class)| *filter = class.filter(left, right));
        }
        let miss = CACHE_MISS * (right.rows / CACHED_ROWS).min(1.0);
        let keys_suffice = !kind.outputs_right() && attached.is_some_and(|it| it.conditions.len() == it.links.len());
        let build = right.rows * if keys_suffice { BUILD_SET } else { BUILD.0 + BUILD.1 * right.width + miss };
        let probed = left.rows * shrinkage(&filters, left.set);
        // A streamed row that needs only one pair stops at it, which a row that is held cannot. That is no reason to hold
        // the larger side while the pairs are no more than its rows.
        let most_tried = match kind {
            Semi | Anti | Mark { .. } => TRIED_FOR_ONE_PAIR.max(right.rows / left.rows.max(1.0)),
            _ => f64::INFINITY,
        };
        let tested = if pairing.has_key { probed } else { probed * right.rows.min(most_tried) };
        let width = left.width * f64::from(kind.outputs_left()) + right.width * f64::from(kind.outputs_right());
        let outer = if self.attachment(left.set).is_some() { right } else { left };
        let residual = attached.map_or(0.0, |attached| outer.rows * attached.tested.min(most_tried) * RESIDUAL);
        let stream = tested * PROBE + residual + probed.min(pairing.rows) * miss + pairing.rows * OUTPUT * width;
        let below: f64 = left.items.iter().map(|(set, cost)| cost * shrinkage(&filters, *set)).sum();
        Some(Offer { cost: below + right.cost + build + stream, sides, rows: pairing.rows, filters, build, stream })
    }

    pub fn accept(&self, offer: &Offer) -> Candidate {
        let [left, right] = offer.sides;
        let set = left.set | right.set;
        let mut items = Vec::with_capacity(left.items.len() + right.items.len() + 2);
        items.extend(left.items.iter().map(|&(reducers, cost)| {
            let reached = offer.filters.iter().any(|(filtered, _)| filtered & reducers != 0);
            (if reached { reducers | right.set } else { reducers }, cost * shrinkage(&offer.filters, reducers))
        }));
        items.extend(right.items.iter().copied().chain([(right.set, offer.build), (set, offer.stream)]));
        let comes_out = |side: &&Rc<Candidate>| self.attachment(side.set).is_none_or(|it| it.kind.outputs_right());
        let width = offer.sides.into_iter().filter(comes_out).map(|side| side.width).sum();
        let sides = Some(Rc::new([left.clone(), right.clone()]));
        Candidate { set, rows: offer.rows, width, cost: offer.cost, head: left.head, sides, items }
    }
}

/// The share of work on these relations that is left after the filters.
fn shrinkage(filters: &[(Set, f64)], relations: Set) -> f64 {
    filters.iter().filter(|(filtered, _)| filtered & relations != 0).map(|(_, share)| share).product()
}

impl Class {
    pub fn spans(&self, a: Set, b: Set) -> bool {
        self.relations & a != 0 && self.relations & b != 0
    }

    fn domain(&self, side: Set) -> f64 {
        self.columns.iter().filter(|it| it.relation & side != 0).map(|it| it.domain).fold(f64::MAX, f64::min)
    }

    /// The scans on the left that the right's values filter, and the share of rows that pass.
    fn filter(&self, left: &Candidate, right: &Candidate) -> (Set, f64) {
        let scanned = self.columns.iter().filter(|it| it.scanned).fold(0, |set, it| set | it.relation & left.set);
        let values = self.columns.iter().filter(|it| it.relation & right.set != 0).map(|it| it.values);
        (scanned, (values.fold(right.rows, f64::min) / self.domain(left.set)).min(1.0))
    }
}

/// Whether values are too long to be handled as one word.
pub(super) fn is_wide(expr: &Expr, properties: &Properties) -> bool {
    let data_type = &expr.data_type;
    !types::is_stored_as_integer(&data_type.physical())
        && !data_type.is_floating()
        && properties.of_expr(expr).statistics.dictionary.is_none()
}

/// The cost of grouping one row by these keys, into so many groups.
pub(super) fn of_grouping(keys: &[&Expr], properties: &Properties, groups: f64) -> f64 {
    let hashing: f64 = keys.iter().map(|key| if is_wide(key, properties) { 15.0 } else { 1.0 }).sum();
    2.0 + hashing + 3.0 * CACHE_MISS * (groups / CACHED_ROWS).min(1.0)
}

/// The cost of testing every row of the tables in `plan`, which no order of joins avoids.
pub(super) fn of_scanning(plan: &Plan) -> f64 {
    let rows = |node: &Plan| if let Plan::Scan(scan) = node { scan.source.estimated_rows() } else { 0.0 };
    TEST * plan.nodes().map(rows).sum::<f64>()
}

/// The cost of an operator that is not part of a graph, apart from that of its inputs.
pub(super) fn of_operator(plan: &Plan, inputs: &[Properties]) -> f64 {
    let per_row = match plan {
        Plan::Aggregate { keys, .. } => {
            let keys: Vec<_> = keys.iter().map(|(_, key)| key).collect();
            of_grouping(&keys, &inputs[0], inputs[0].groups(keys.iter().copied()))
        }
        Plan::Window(_) | Plan::Sort { .. } => 30.0,
        Plan::Join(_) => BUILD.0,
        _ => 1.0,
    };
    per_row * inputs.iter().map(|input| input.rows).sum::<f64>()
}

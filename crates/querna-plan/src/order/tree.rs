//! Makes a plan of the tree that was chosen for a graph.

use querna_expr::{Comparison, Expr};

use super::Ordered;
use super::cost::Candidate;
use super::graph::{Class, Graph, Member, Set};
use crate::properties::Analyzer;
use crate::walk::compare;
use crate::{JoinKind, Plan};

pub(super) struct Builder<'a> {
    pub graph: Graph,
    analyzer: &'a Analyzer,
}

impl<'a> Builder<'a> {
    pub fn new(graph: Graph, analyzer: &'a Analyzer) -> Self {
        Self { graph, analyzer }
    }

    pub fn build(&mut self, candidate: &Candidate) -> Ordered {
        let Some([left, right]) = candidate.sides.as_deref() else {
            let input = &mut self.graph.relations[candidate.set.trailing_zeros() as usize].input;
            return Ordered {
                plan: input.plan.take(),
                properties: std::mem::take(&mut input.properties),
                cost: input.cost,
            };
        };
        let inputs = [self.build(left), self.build(right)];
        self.join(candidate, inputs)
    }

    /// The topmost join of `candidate`, over plans for its two sides.
    pub fn join(&mut self, candidate: &Candidate, [left_input, right_input]: [Ordered; 2]) -> Ordered {
        let Some([left, right]) = candidate.sides.as_deref() else { return left_input };
        let graph = &mut self.graph;
        let covered = graph.predicates.extract_if(.., |predicate| predicate.relations & !candidate.set == 0);
        let predicates: Vec<_> = covered.map(|predicate| predicate.condition).collect();
        let kind = graph.kind(left.set, right.set).unwrap_or(JoinKind::Inner);
        let (conditions, above) = match graph.attachment(left.set).or(graph.attachment(right.set)) {
            Some(attached) => (attached.conditions.clone(), predicates),
            None => ([equalities(graph, left, right), predicates].concat(), Vec::new()),
        };
        let plan: Plan = left_input.plan.join(kind, right_input.plan, conditions);
        let mut properties = self.analyzer.derive(&plan, vec![left_input.properties, right_input.properties]);
        properties.rows = candidate.rows;
        Ordered { plan: plan.filter(above), properties, cost: candidate.cost }
    }
}

/// The equalities that make each class hold across the two sides.
pub(super) fn equalities(graph: &Graph, left: &Candidate, right: &Candidate) -> Vec<Expr> {
    let mut equalities = Vec::new();
    for class in graph.classes.iter().filter(|class| class.spans(left.set, right.set)) {
        let (lefts, rights) = (representatives(class, left), representatives(class, right));
        let pairs =
            rights.iter().map(|right| (lefts[0], *right)).chain(lefts[1..].iter().map(|left| (*left, rights[0])));
        equalities
            .extend(pairs.map(|(a, b)| compare(Comparison::Equal, Expr::column(&a.symbol), Expr::column(&b.symbol))));
    }
    equalities
}

/// The members of a class on one side that are not yet known to be equal: only a join between them makes them so.
fn representatives<'a>(class: &'a Class, side: &Candidate) -> Vec<&'a Member> {
    let mut members: Vec<_> = class.columns.iter().filter(|member| member.relation & side.set != 0).collect();
    let relations: Set = class.relations & side.set;
    if !relations.is_power_of_two() {
        members.sort_by_key(|member| member.relation != side.head);
        members.truncate(1);
    }
    members
}

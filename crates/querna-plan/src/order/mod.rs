//! Chooses the order of joins, the side that each builds, and whether to aggregate below one.
//!
//! Neighbouring joins are taken apart into a [`graph`] of relations. The [`search`] combines those into the tree with
//! the least [`cost`].

mod cost;
mod eager;
mod graph;
mod search;
mod tree;

use querna_expr::Expr;

use crate::properties::{Analyzer, Properties, selectivity};
use crate::walk::SymbolSet;
use crate::{JoinKind, Plan};
use graph::Graph;

pub(crate) fn order_joins(plan: Plan) -> Plan {
    let above_scans = plan.nodes().filter(|node| !matches!(node, Plan::Scan(_)));
    let carried = above_scans.flat_map(Plan::exprs).flat_map(Expr::symbols).cloned().chain(plan.output()).collect();
    Orderer { analyzer: Analyzer::sampling(), carried }.order(plan).plan
}

/// A plan whose joins are in order.
struct Ordered {
    plan: Plan,
    properties: Properties,
    /// What it costs to run, in nanoseconds.
    cost: f64,
}

struct Orderer {
    analyzer: Analyzer,
    /// The columns that are read above their scans.
    carried: SymbolSet,
}

impl Orderer {
    fn order(&mut self, plan: Plan) -> Ordered {
        match plan {
            Plan::Aggregate { input, keys, aggregates } if graph::can_reorder(&input) => {
                let graph = Graph::of(*input, self);
                eager::aggregate(graph, keys, aggregates, &self.analyzer)
            }
            joins if graph::can_reorder(&joins) => {
                let graph = Graph::of(joins, self);
                let best = search::search(&graph).best;
                tree::Builder::new(graph, &self.analyzer).build(&best)
            }
            other => self.order_inputs(other),
        }
    }

    fn order_inputs(&mut self, mut plan: Plan) -> Ordered {
        let (mut inputs, mut cost, shared) = (Vec::new(), 0.0, plan.shared_id());
        for input in plan.inputs_mut() {
            let ordered = self.order(input.take());
            (*input, cost) = (ordered.plan, cost + ordered.cost);
            inputs.push(ordered.properties);
            self.analyzer.note_definition(shared, &inputs);
        }
        if let Plan::Join(join) = &mut plan
            && join.kind == JoinKind::Full
            && inputs[0].rows < inputs[1].rows
        {
            std::mem::swap(&mut join.left, &mut join.right);
            inputs.swap(0, 1);
        }
        if let Plan::Scan(scan) = &mut plan {
            scan.sampled = selectivity::sampled(scan);
        }
        cost += cost::of_operator(&plan, &inputs);
        let properties = self.analyzer.derive(&plan, inputs);
        if matches!(plan, Plan::Scan(_) | Plan::Reference { .. }) {
            cost += properties.rows * cost::SCAN * self.width(&plan, &properties);
        }
        Ordered { plan, properties, cost }
    }

    /// The size of a row, in words.
    fn width(&self, plan: &Plan, properties: &Properties) -> f64 {
        let carried = plan.output().into_iter().filter(|symbol| self.carried.contains(symbol));
        carried.map(|symbol| if cost::is_wide(&Expr::column(&symbol), properties) { 3.0 } else { 1.0 }).sum()
    }
}

//! The properties of each node of a finished plan, for the executor.

use std::cell::OnceCell;

use querna_expr::Expr;
use querna_source::ColumnStatistics;

use super::{Analyzer, Properties};
use crate::Plan;

/// What is known about the nodes of one plan. All of it is derived in one walk, at the first question.
pub struct PlanProperties<'a> {
    plan: &'a Plan,
    nodes: OnceCell<Nodes>,
}

/// By the address of the node. Only the inputs of operators that group keep their columns.
type Nodes = hashbrown::HashMap<*const Plan, Properties>;

impl<'a> PlanProperties<'a> {
    /// The properties of `plan` and of the nodes below it.
    pub fn of(plan: &'a Plan) -> Self {
        Self { plan, nodes: OnceCell::new() }
    }

    /// An estimate of how many rows a node gives.
    pub fn rows(&self, node: &Plan) -> f64 {
        self.node(node).map_or(0.0, |properties| properties.rows)
    }

    /// What is known about an expression over the input of an aggregation or a window.
    pub fn statistics(&self, input: &Plan, expr: &Expr) -> ColumnStatistics {
        let Some(properties) = self.node(input) else { return ColumnStatistics::default() };
        let mut statistics = properties.of_expr(expr).statistics;
        statistics.distinct = statistics.distinct.map(|distinct| distinct.min(properties.rows).max(1.0));
        statistics
    }

    fn node(&self, node: &Plan) -> Option<&Properties> {
        let all = || {
            let mut nodes = Nodes::default();
            record(&mut Analyzer::sampling(), self.plan, true, &mut nodes);
            nodes
        };
        self.nodes.get_or_init(all).get(&std::ptr::from_ref(node))
    }
}

fn record(analyzer: &mut Analyzer, plan: &Plan, keeps_columns: bool, nodes: &mut Nodes) -> Properties {
    let mut inputs = Vec::new();
    for input in plan.inputs() {
        inputs.push(record(analyzer, input, matches!(plan, Plan::Aggregate { .. } | Plan::Window(_)), nodes));
        analyzer.note_definition(plan.shared_id(), &inputs);
    }
    let properties = analyzer.derive(plan, inputs);
    nodes.insert(
        plan,
        if keeps_columns { properties.clone() } else { Properties { rows: properties.rows, ..Properties::default() } },
    );
    properties
}

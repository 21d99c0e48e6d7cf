//! The properties of each node of a finished plan, for the executor.

use std::sync::Arc;

use querna_expr::Expr;
use querna_source::ColumnStatistics;

use super::{Analyzer, Properties};
use crate::Plan;

/// What is known about the rows of a plan, and about those of its inputs: a tree of the plan's shape.
pub struct PlanProperties {
    /// Only the inputs of operators that group keep their columns.
    own: Properties,
    /// In the order of [`Plan::inputs`].
    pub inputs: Vec<Arc<PlanProperties>>,
}

impl PlanProperties {
    /// Derives all of them in one walk.
    pub fn of(plan: &Plan) -> Self {
        record(&mut Analyzer::sampling(), plan, false).0
    }

    /// An estimate of the number of rows.
    pub fn rows(&self) -> f64 {
        self.own.rows
    }

    /// What is known about an expression over the input of an aggregation or a window.
    pub fn statistics(&self, expr: &Expr) -> ColumnStatistics {
        let mut statistics = self.own.of_expr(expr).statistics;
        statistics.distinct = statistics.distinct.map(|distinct| distinct.min(self.own.rows).max(1.0));
        statistics
    }
}

/// What is kept of a node's properties, and all of them for its parent.
fn record(analyzer: &mut Analyzer, plan: &Plan, keeps_columns: bool) -> (PlanProperties, Properties) {
    let (mut inputs, mut derived) = (Vec::new(), Vec::new());
    for input in plan.inputs() {
        let (kept, all) = record(analyzer, input, matches!(plan, Plan::Aggregate { .. } | Plan::Window(_)));
        inputs.push(Arc::new(kept));
        derived.push(all);
        analyzer.note_definition(plan.shared_id(), &derived);
    }
    let all = analyzer.derive(plan, derived);
    let own = if keeps_columns { all.clone() } else { Properties { rows: all.rows, ..Properties::default() } };
    (PlanProperties { own, inputs }, all)
}

//! Cuts a plan into pipelines, at each operator that needs all of an input.

use std::ops::Range;

use hashbrown::HashMap;

use super::operator::{NodeId, Operator};
use super::plan::PhysicalPlan;

/// Operators that stream into one that does not.
pub(crate) struct PlannedPipeline {
    /// The nodes that batches pass, with the last of them first.
    pub(crate) nodes: Vec<NodeId>,
    /// The node that takes its rows, unless they are the result.
    pub(crate) consumer: Option<NodeId>,
    /// The pipelines that must end before it starts. They are earlier in the list.
    pub(crate) after: Vec<usize>,
    /// If it is a join's build side: the pipelines that only the probe side needs.
    pub(crate) probe_side: Range<usize>,
}

/// Whether the nodes that are placed on a device run there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Backends {
    AsPlaced,
    #[cfg_attr(not(feature = "cuda"), expect(dead_code, reason = "only a failing device asks for it"))]
    CpuOnly,
}

/// The pipelines that give the rows of `top`, in the order that one thread would run them. The last has those rows.
///
/// A recursion's later rounds, the parts of bucketed tables and a device's inputs are cut when they run.
pub(crate) fn cut(plan: &PhysicalPlan, top: NodeId, backends: Backends) -> Vec<PlannedPipeline> {
    let mut cutter = Cutter { plan, backends, pipelines: Vec::new(), ending_in: HashMap::new() };
    cutter.pipeline(top, None);
    cutter.pipelines
}

struct Cutter<'a> {
    plan: &'a PhysicalPlan,
    backends: Backends,
    pipelines: Vec<PlannedPipeline>,
    /// The pipeline that each consumer ends.
    ending_in: HashMap<NodeId, usize>,
}

impl Cutter<'_> {
    fn pipeline(&mut self, top: NodeId, consumer: Option<NodeId>) -> usize {
        let mut pipeline = PlannedPipeline { nodes: Vec::new(), consumer, after: Vec::new(), probe_side: 0..0 };
        self.add(top, &mut pipeline);
        pipeline.after.sort_unstable();
        pipeline.after.dedup();
        let number = self.pipelines.len();
        self.pipelines.push(pipeline);
        self.ending_in.extend(consumer.map(|consumer| (consumer, number)));
        number
    }

    fn add(&mut self, id: NodeId, pipeline: &mut PlannedPipeline) {
        let node = &self.plan[id];
        pipeline.nodes.push(id);
        if node.placement.is_on_device && self.backends == Backends::AsPlaced {
            return self.await_references(id, pipeline);
        }
        match &node.operator {
            _ if node.grid.is_some() => {}
            Operator::Aggregate(_) | Operator::Window(_) | Operator::Sort(_) => {
                pipeline.after.push(self.pipeline(node.inputs[0], Some(id)));
            }
            Operator::Join(_) | Operator::Nearest(_) => {
                let build = self.pipeline(node.inputs[1], Some(id));
                pipeline.after.push(build);
                self.add(node.inputs[0], pipeline);
                self.pipelines[build].probe_side = build + 1..self.pipelines.len();
            }
            Operator::With => {
                self.pipeline(node.inputs[0], Some(id));
                self.add(node.inputs[1], pipeline);
            }
            Operator::Recursive { .. } => {
                self.add(node.inputs[0], pipeline);
                self.await_references(node.inputs[1], pipeline);
            }
            Operator::Union(_) if self.plan.is_of_parts(id) => self.await_references(id, pipeline),
            Operator::Reference { .. } => self.await_references(id, pipeline),
            Operator::Scan(scan) => {
                pipeline.after.extend(scan.join_filters.iter().filter_map(|filter| self.ending_in.get(&filter.join)));
            }
            _ => node.inputs.iter().for_each(|&input| self.add(input, pipeline)),
        }
    }

    /// Has a pipeline wait for the shared rows that a subtree reads.
    fn await_references(&self, top: NodeId, pipeline: &mut PlannedPipeline) {
        for node in self.plan.subtree(top) {
            if let Operator::Reference { with, .. } = &node.operator {
                pipeline.after.extend(self.ending_in.get(with));
            }
        }
    }
}

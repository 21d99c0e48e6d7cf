//! The nodes of a physical plan.

use std::ops::Index;
use std::sync::Arc;

use querna_expr::Symbol;
use querna_source::grid::{Block, Grid};

pub(crate) use super::operator::NodeId;
use super::operator::Operator;

/// A tree of operators. Each node stands before its inputs, so a subtree is a stretch of them.
pub(crate) struct PhysicalPlan {
    pub(crate) nodes: Vec<Node>,
}

pub(crate) struct Node {
    pub(crate) operator: Operator,
    pub(crate) inputs: Vec<NodeId>,
    /// The columns that are read from it. It may give more, in any order.
    pub(crate) columns: Vec<Symbol>,
    /// Whether what reads it takes weighted rows.
    pub(crate) may_have_weights: bool,
    pub(crate) placement: Placement,
    /// If it runs on tiles. All nodes below it then do too, and only the topmost is read as rows.
    pub(crate) grid: Option<NodeGrid>,
    pub(crate) estimated_rows: f64,
}

/// The rows of a node as the cells of a grid.
pub(crate) struct NodeGrid {
    /// It has the node's columns.
    pub(crate) grid: Arc<dyn Grid>,
    /// For a sort: the blocks that have its rows in order.
    pub(crate) order: Option<Arc<[Block]>>,
    /// For a scan: what the user should know.
    pub(crate) warnings: Vec<String>,
}

/// A node's backend.
#[derive(Default)]
pub(crate) struct Placement {
    /// Whether `device` runs it.
    pub(crate) is_on_device: bool,
    /// Whether `device` leaves it to the CPU this time, and only times it.
    pub(crate) is_only_timed: bool,
    /// Why, if there was a choice.
    pub(crate) reason: Option<String>,
}

impl PhysicalPlan {
    /// Whether a union's arms each read some buckets of the same tables, and so run in turn to share the memory.
    pub(crate) fn is_of_parts(&self, union: NodeId) -> bool {
        let is_part = |node: &Node| matches!(&node.operator, Operator::Scan(scan) if scan.source.buckets().is_some_and(|it| it.is_part));
        self[union].inputs.iter().all(|&arm| self.subtree(arm).iter().any(is_part))
    }

    pub(crate) const ROOT: NodeId = NodeId(0);

    /// A node, and all below it.
    pub(crate) fn subtree(&self, top: NodeId) -> &[Node] {
        let last_inputs = std::iter::successors(Some(top), |&id| self[id].inputs.iter().max().copied());
        &self.nodes[top.0..=last_inputs.last().unwrap_or(top).0]
    }
}

impl Index<NodeId> for PhysicalPlan {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }
}

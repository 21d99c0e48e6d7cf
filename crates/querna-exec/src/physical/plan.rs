//! The nodes of a physical plan.

use std::ops::Index;

use querna_expr::Symbol;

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
    pub(crate) placement: Placement,
    pub(crate) estimated_rows: f64,
}

/// A node's backend.
#[derive(Default)]
pub(crate) struct Placement {
    pub(crate) is_on_device: bool,
    /// Why, if there was a choice.
    pub(crate) reason: Option<String>,
}

impl PhysicalPlan {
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

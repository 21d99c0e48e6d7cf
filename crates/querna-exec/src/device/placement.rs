//! Gives each operator of a plan its backend, and says why.

use querna_cuda::{MAX_ROWS, can_hold};
use querna_expr::Symbol;
use querna_source::{Backing, Result};

use super::accelerator::Accelerator;
use super::cache::{self, Cache};
use super::support;
use crate::context::Context;
use crate::physical::{Node, NodeId, Operator, PhysicalPlan, Placement, TableScan};

/// Loads the driver, and puts on the device every operator that can run there.
pub(crate) fn place(context: &Context, plan: &mut PhysicalPlan) -> Result<()> {
    let accelerator = Accelerator::shared();
    context.engine.keep(accelerator.clone());
    let device = accelerator.start().map_err(super::failed)?;
    let mut placer = Placer { plan, cache: &accelerator.cache, cache_budget: cache::budget(&device) };
    placer.place(PhysicalPlan::ROOT, Parent::default());
    Ok(())
}

/// The operator that takes a node's rows.
#[derive(Clone, Copy, Default)]
struct Parent {
    is_on_device: bool,
    /// Whether a `LIMIT` may need only the first rows.
    may_stop: bool,
    /// Whether it is a part of a recursion's later rounds.
    repeats: bool,
}

struct Placer<'a> {
    plan: &'a mut PhysicalPlan,
    cache: &'a Cache,
    cache_budget: usize,
}

impl Placer<'_> {
    fn place(&mut self, id: NodeId, mut parent: Parent) {
        let node = &self.plan[id];
        parent.may_stop &= !matches!(node.operator, Operator::Aggregate(_) | Operator::Sort(_) | Operator::Window(_));
        let (is_on_device, reason) = match (self.obstacle(node, parent), &node.operator) {
            (Some(obstacle), _) => (false, obstacle),
            _ if only_passes_columns(&node.operator) && !parent.is_on_device => (false, "it computes nothing".into()),
            (None, Operator::Scan(scan)) if self.is_cached(scan) => (true, "its columns are on the GPU".into()),
            (None, Operator::Scan(_)) => (true, "its columns will stay on the GPU".into()),
            (None, _) => (true, "the backend is cuda".into()),
        };
        self.plan.nodes[id.0].placement = Placement { is_on_device, reason: Some(reason) };

        for (position, input) in self.plan[id].inputs.clone().into_iter().enumerate() {
            let mut as_parent = Parent { is_on_device, ..parent };
            match self.plan[id].operator {
                Operator::Limit { limit: Some(_), .. } => as_parent.may_stop = true,
                Operator::Join(_) => as_parent.may_stop &= position == 0,
                Operator::Recursive { .. } => as_parent.repeats |= position == 1,
                _ => {}
            }
            self.place(input, as_parent);
        }
    }

    fn obstacle(&self, node: &Node, parent: Parent) -> Option<String> {
        let holds_rows_of =
            |&input: &NodeId| self.plan[input].columns.iter().all(|symbol| can_hold(&symbol.data_type().physical()));
        let obstacle = match &node.operator {
            _ if parent.may_stop => "a LIMIT may stop it early",
            _ if parent.repeats => "it runs once for each round",
            _ if self.reads_grid(node) => "arrays are reduced as they are read",
            Operator::Scan(scan) if !self.fits_in_cache(scan) => "the table is too large to keep on the GPU",
            _ if !node.inputs.iter().all(holds_rows_of) => "the GPU cannot hold one of its input's types",
            _ => return support::obstacle(node).map(|obstacle| format!("no GPU kernel for {obstacle}")),
        };
        Some(obstacle.to_owned())
    }

    /// Whether an operator's input comes from arrays, with no aggregate between.
    fn reads_grid(&self, node: &Node) -> bool {
        if let Operator::Scan(scan) = &node.operator {
            return matches!(scan.source.backing(), Backing::Grid);
        }
        let mut inputs = node.inputs.iter().map(|&input| &self.plan[input]);
        inputs.any(|input| !matches!(input.operator, Operator::Aggregate(_)) && self.reads_grid(input))
    }

    fn fits_in_cache(&self, scan: &TableScan) -> bool {
        let rows = scan.source.estimated_rows();
        let row_bytes: usize = scan.columns.iter().map(|(_, symbol)| width(symbol)).sum();
        let fits = rows <= MAX_ROWS as f64 && rows * row_bytes as f64 <= self.cache_budget as f64;
        fits || !matches!(scan.source.backing(), Backing::Memory(_))
    }

    fn is_cached(&self, scan: &TableScan) -> bool {
        let Backing::Memory(table) = scan.source.backing() else { return false };
        scan.columns.iter().all(|(position, _)| self.cache.holds(table, *position))
    }
}

fn only_passes_columns(operator: &Operator) -> bool {
    match operator {
        Operator::Scan(scan) => scan.conditions.is_empty(),
        Operator::Project(columns) => columns.iter().all(|(_, expr)| expr.args.is_empty()),
        _ => false,
    }
}

/// The bytes of a value on the device, not counting long text.
fn width(column: &Symbol) -> usize {
    match column.data_type().physical() {
        arrow::datatypes::DataType::Boolean => 1,
        other => other.primitive_width().unwrap_or(16),
    }
}

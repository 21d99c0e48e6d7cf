//! Gives each operator of a plan its backend, and says why.

use hashbrown::HashSet;
use querna_cuda::{MAX_ROWS, supports};
use querna_expr::Symbol;
use querna_source::Backing;

use super::cache::{self, Cache};
use super::support;
use crate::context::Context;
use crate::physical::{Node, NodeId, Operator, PhysicalPlan, Placement, TableScan};

const FORCED: &str = "the backend is cuda";

/// Puts on the device every operator that can run there, in `memory` bytes.
pub(super) fn place(context: &Context, plan: &mut PhysicalPlan, cache: &Cache, memory: usize) {
    let mut placer =
        Placer { context, plan, cache, room: cache::budget(memory) as f64, shared_with_cpu: HashSet::new() };
    loop {
        placer.place(PhysicalPlan::ROOT, Parent::default());
        let known = placer.shared_with_cpu.len();
        placer.find_shared_with_cpu(PhysicalPlan::ROOT, PhysicalPlan::ROOT);
        if placer.shared_with_cpu.len() == known {
            return;
        }
    }
}

/// The operator that takes a node's rows.
#[derive(Clone, Copy, Default)]
struct Parent {
    is_on_device: bool,
    /// Whether a `LIMIT` may need only the first rows.
    may_stop: bool,
    /// Whether it is a part of a recursion's later rounds.
    repeats: bool,
    /// Whether it can take the tiles of a grid: a group-by on the device, or a filter just below one.
    takes_tiles: bool,
}

struct Placer<'a> {
    context: &'a Context,
    plan: &'a mut PhysicalPlan,
    cache: &'a Cache,
    /// The bytes for the cache, and as many for an operator's work.
    room: f64,
    /// The `WITH`s that some reference would read from outside their fragment.
    shared_with_cpu: HashSet<NodeId>,
}

impl Placer<'_> {
    fn place(&mut self, id: NodeId, mut parent: Parent) {
        let node = &self.plan[id];
        parent.may_stop &= !matches!(node.operator, Operator::Aggregate(_) | Operator::Sort(_) | Operator::Window(_));
        let obstacle = self.obstacle(id, parent);
        let is_idle = obstacle.is_none() && only_passes_columns(&node.operator) && !parent.is_on_device;
        let (is_on_device, reason) = match (obstacle, &node.operator) {
            (Some(obstacle), _) => (false, obstacle),
            _ if is_idle => (false, "it computes nothing".into()),
            (None, Operator::Scan(_)) if support::reads_grid(self.plan, node) => {
                (true, "its tiles go to the GPU".into())
            }
            (None, Operator::Scan(scan)) if self.cache.holds(scan) => (true, "its columns are on the GPU".into()),
            (None, Operator::Scan(_)) => (true, "its columns will stay on the GPU".into()),
            (None, _) => (true, FORCED.into()),
        };
        let passes_tiles = parent.takes_tiles && matches!(node.operator, Operator::Filter(_));
        let takes_tiles = is_on_device && (passes_tiles || !holds_input(node));
        self.assign(id, is_on_device, reason);

        for (position, input) in self.plan[id].inputs.clone().into_iter().enumerate() {
            let mut as_parent = Parent { is_on_device, takes_tiles, ..parent };
            match self.plan[id].operator {
                Operator::Limit { limit: Some(_), .. } => as_parent.may_stop = true,
                Operator::Join(_) => as_parent.may_stop &= position == 0,
                Operator::Recursive { .. } => as_parent.repeats |= position == 1,
                _ => {}
            }
            self.place(input, as_parent);
        }

        let node = &self.plan[id];
        let has_input_on_device = node.inputs.first().is_some_and(|&input| self.plan[input].placement.is_on_device);
        if is_idle && has_input_on_device {
            self.assign(id, true, FORCED.into());
        } else if is_on_device && !has_input_on_device && matches!(node.operator, Operator::Limit { .. }) {
            self.assign(id, false, "it computes nothing".into());
        }
    }

    fn assign(&mut self, id: NodeId, is_on_device: bool, reason: String) {
        self.plan.nodes[id.0].placement = Placement { is_on_device, is_only_timed: false, reason: Some(reason) };
    }

    /// All nodes from `top` down to this one's parent are on the device.
    fn find_shared_with_cpu(&mut self, id: NodeId, top: NodeId) {
        let node = &self.plan[id];
        if let Operator::Reference { with, .. } = node.operator
            && (with < top || !node.placement.is_on_device)
        {
            self.shared_with_cpu.insert(with);
        }
        let is_on_device = node.placement.is_on_device;
        for input in node.inputs.clone() {
            self.find_shared_with_cpu(input, if is_on_device { top } else { input });
        }
    }

    fn obstacle(&self, id: NodeId, parent: Parent) -> Option<String> {
        let node = &self.plan[id];
        let holds_rows_of =
            |&input: &NodeId| self.plan[input].columns.iter().all(|symbol| supports(&symbol.data_type().physical()));
        let gathered = gathered_input(node).map(|input| &self.plan[input]);
        let gives_tiles = parent.takes_tiles && matches!(node.operator, Operator::Scan(_) | Operator::Filter(_));
        let obstacle = match &node.operator {
            _ if parent.may_stop => "a LIMIT may stop it early",
            _ if parent.repeats => "it runs once for each round",
            Operator::Limit { .. } if !matches!(self.plan[node.inputs[0]].operator, Operator::Sort(_)) => {
                "it computes nothing"
            }
            _ if support::reads_grid(self.plan, node) && holds_input(node) && !gives_tiles => {
                "arrays are decoded and combined on the CPU"
            }
            Operator::Scan(scan) if !self.fits_in_cache(scan) => "the table is too large to keep on the GPU",
            Operator::With if self.shared_with_cpu.contains(&id) => "its rows are read on the CPU",
            Operator::Reference { with, .. } if !self.plan[*with].placement.is_on_device => "its rows are on the CPU",
            _ if gathered_input(node).is_some_and(|input| self.rows(input) > MAX_ROWS as f64) => {
                "its input has over 2^31 rows"
            }
            _ if holds_input(node) && gathered.is_some_and(|input| bytes(input) > self.room) => {
                "its input is too large for the GPU"
            }
            _ if !node.inputs.iter().all(holds_rows_of) => "the GPU cannot hold one of its input's types",
            _ => return support::obstacle(node).map(|obstacle| format!("no GPU kernel for {obstacle}")),
        };
        Some(obstacle.to_owned())
    }

    /// About how many rows a node gives, counting a weighted row of fill once.
    fn rows(&self, id: NodeId) -> f64 {
        let node = &self.plan[id];
        let fill = match &node.operator {
            Operator::Scan(scan) if node.may_have_weights => {
                scan.source.fill(&crate::scan::request(self.context, scan)).ok()
            }
            Operator::Filter(_) | Operator::Project(_) => return self.rows(node.inputs[0]).min(node.estimated_rows),
            _ => None,
        };
        node.estimated_rows - fill.map_or(0.0, |fill| fill.cells as f64 - fill.rows as f64)
    }

    fn fits_in_cache(&self, scan: &TableScan) -> bool {
        let rows = scan.source.estimated_rows();
        let row_bytes: usize = scan.columns.iter().map(|(_, symbol)| width(symbol)).sum();
        let fits = rows <= MAX_ROWS as f64 && rows * row_bytes as f64 <= self.room;
        fits || !matches!(scan.source.backing(), Backing::Memory(_))
    }
}

/// The input whose rows an operator numbers from first to last, if it has one.
fn gathered_input(node: &Node) -> Option<NodeId> {
    match &node.operator {
        Operator::Join(_) => Some(node.inputs[1]),
        Operator::Sort(sort) if sort.limit.is_some() => None,
        Operator::Aggregate(_) | Operator::Sort(_) | Operator::Window(_) | Operator::With => Some(node.inputs[0]),
        _ => None,
    }
}

/// False only for a group-by that takes its input a piece at a time.
fn holds_input(node: &Node) -> bool {
    let Operator::Aggregate(aggregate) = &node.operator else { return true };
    !aggregate.calls.iter().all(|(_, call)| support::merges(call))
}

fn bytes(node: &Node) -> f64 {
    node.estimated_rows * node.columns.iter().map(width).sum::<usize>() as f64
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

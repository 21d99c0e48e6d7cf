//! Finds the parts of a physical plan that can run on tiles, and gives their nodes their grids.

use std::sync::Arc;

use querna_source::Backing;
use querna_source::grid::{Block, Grid};

use super::compute::{filter, pick, project};
use super::join::join;
use super::metered::Metered;
use super::order::order_by;
use super::reduce::group_by;
use super::tiled::{Limits, Tiled};
use super::window::window;
use crate::context::Context;
use crate::meter::Meter;
use crate::physical::{Node, NodeGrid, NodeId, Operator, PhysicalPlan, TableScan};
use crate::scan;

/// Gives grids to each subtree whose top operator gains by them. `meters` has one for each node, or none.
pub(crate) fn place(context: &Context, plan: &mut PhysicalPlan, meters: &[Meter]) {
    let Some(mut rules) = Rules::new(context, plan, meters) else { return };
    let (mut placed, mut next) = (Vec::new(), 0);
    while next < plan.nodes.len() {
        let top = NodeId(next);
        let grids = rules.gains(top).then(|| rules.subtree(top)).flatten();
        next += grids.as_ref().map_or(1, Vec::len);
        placed.extend((top.0..).zip(grids.into_iter().flatten()));
    }
    placed.into_iter().for_each(|(id, grid)| plan.nodes[id].grid = Some(grid));
}

/// The whole result as a grid, if it is one, with what the user should know.
pub(crate) fn of_result(context: &Context, plan: &PhysicalPlan) -> Option<(Arc<dyn Grid>, Vec<String>)> {
    let mut rules = Rules::new(context, plan, &[]).filter(|rules| rules.is_eligible[PhysicalPlan::ROOT.0])?;
    let grids = rules.subtree(PhysicalPlan::ROOT)?;
    Some((grids[0].grid.clone(), grids.into_iter().flat_map(|node| node.warnings).collect()))
}

/// What a rule has made of a node.
#[derive(Clone)]
struct Derived {
    tiled: Tiled,
    /// For a sort: the blocks that have its rows in order.
    order: Option<Arc<[Block]>>,
    warnings: Vec<String>,
}

struct Rules<'a> {
    context: &'a Context,
    plan: &'a PhysicalPlan,
    meters: &'a [Meter],
    limits: Limits,
    /// For each node, whether all at and below it are operators that have a rule, over scans of arrays.
    is_eligible: Vec<bool>,
    /// For each node that has been tried, the outcome.
    tried: Vec<Option<Option<Derived>>>,
}

impl<'a> Rules<'a> {
    fn new(context: &'a Context, plan: &'a PhysicalPlan, meters: &'a [Meter]) -> Option<Self> {
        if !context.settings().tiles || !plan.nodes.iter().any(scans_arrays) {
            return None;
        }
        let mut is_eligible = vec![false; plan.nodes.len()];
        for (id, node) in plan.nodes.iter().enumerate().rev() {
            use Operator::*;
            let has_rule =
                matches!(node.operator, Filter(_) | Project(_) | Join(_) | Aggregate(_) | Window(_) | Sort(_));
            let has_grids = node.inputs.iter().all(|input| is_eligible[input.0]);
            is_eligible[id] = !node.placement.is_on_device && (scans_arrays(node) || has_rule && has_grids);
        }
        Some(Self {
            context,
            plan,
            meters,
            limits: Limits::of(context),
            is_eligible,
            tried: vec![None; plan.nodes.len()],
        })
    }

    /// Whether a node would hash or sort its rows, and no join above it could spare its scans chunks by its keys.
    fn gains(&mut self, top: NodeId) -> bool {
        let is_filtered_from_above = |node: &Node| match &node.operator {
            Operator::Scan(scan) => scan.join_filters.iter().any(|filter| filter.join < top),
            _ => false,
        };
        if !self.is_eligible[top.0] || self.plan.subtree(top).iter().any(is_filtered_from_above) {
            return false;
        }
        let node = &self.plan[top];
        match &node.operator {
            Operator::Aggregate(aggregate) => !aggregate.keys.is_empty() && !self.is_masked_scan(node.inputs[0]),
            operator => matches!(operator, Operator::Join(_) | Operator::Window(_) | Operator::Sort(_)),
        }
    }

    /// Whether a scan is filtered by a smaller array, such as a mask. As rows, it decodes no chunk that is masked out.
    fn is_masked_scan(&mut self, id: NodeId) -> bool {
        let Some(Derived { tiled, .. }) =
            matches!(self.plan[id].operator, Operator::Scan(_)).then(|| self.derive(id)).flatten()
        else {
            return false;
        };
        let shape = tiled.shape();
        let mut long = (0..shape.dimensions.len()).filter(|&at| shape.dimensions[at].length() > 1);
        shape.marks.is_some_and(|marks| long.any(|at| !marks.anywhere.contains(at)))
    }

    /// The grid of each node of a subtree, if its top has one.
    fn subtree(&mut self, top: NodeId) -> Option<Vec<NodeGrid>> {
        self.derive(top)?;
        let ids = top.0..top.0 + self.plan.subtree(top).len();
        let of_node = |id: usize| {
            let Derived { tiled, order, warnings } = self.derive(NodeId(id))?;
            Some(NodeGrid { grid: tiled.grid, order, warnings })
        };
        ids.map(of_node).collect()
    }

    fn derive(&mut self, id: NodeId) -> Option<Derived> {
        if self.tried[id.0].is_none() {
            self.tried[id.0] = Some(self.apply_rule(id));
        }
        self.tried[id.0].clone().flatten()
    }

    /// An error refuses the rule. If rows meet it too, they report it.
    fn apply_rule(&mut self, id: NodeId) -> Option<Derived> {
        let node = &self.plan[id];
        // A grid has no order for the operators above it to keep.
        let unordered = |&input: &NodeId| self.derive(input).filter(|it| it.order.is_none()).map(|it| it.tiled);
        let mut inputs = node.inputs.iter().map(unordered).collect::<Option<Vec<Tiled>>>()?.into_iter();
        let (limits, mut order, mut warnings) = (&self.limits, None, Vec::new());
        let tiled = match &node.operator {
            Operator::Scan(scan) => {
                let tiled = self.scan(id, scan)?;
                warnings = tiled.grid.warnings();
                // One that can fail goes last, so that the others guard it.
                let mut conditions = scan.conditions.clone();
                conditions.sort_by_key(|condition| condition.can_fail());
                filter(tiled, &conditions)?
            }
            Operator::Filter(conditions) => filter(inputs.next()?, conditions)?,
            Operator::Project(columns) => project(inputs.next()?, columns, &[])?,
            Operator::Join(node) => join(inputs.next()?, inputs.next()?, node, limits)?,
            Operator::Aggregate(aggregate) => {
                let takes_weights = self.plan[node.inputs[0]].may_have_weights;
                group_by(inputs.next()?, &aggregate.keys, &aggregate.calls, takes_weights, limits)?
            }
            Operator::Window(node) => window(inputs.next()?, node, limits)?,
            Operator::Sort(sort) if sort.limit.is_none() => {
                let (sorted, blocks) = order_by(inputs.next()?, &sort.keys, limits)?;
                order = Some(blocks.into());
                sorted
            }
            _ => return None,
        };
        let mut tiled = pick(tiled, &node.columns)?;
        if let Some(meter) = self.meters.get(id.0) {
            tiled.grid = Arc::new(Metered { grid: tiled.grid, meter: meter.clone() });
        }
        Some(Derived { tiled, order, warnings })
    }

    fn scan(&self, id: NodeId, scan: &TableScan) -> Option<Tiled> {
        let grid = scan::grid(self.context, scan)?;
        if let Some(meter) = self.meters.get(id.0) {
            let watched = grid.clone();
            meter.watch(move || watched.counters());
        }
        Some(Tiled { grid, columns: scan.columns.iter().map(|(_, symbol)| symbol.clone()).collect() })
    }
}

fn scans_arrays(node: &Node) -> bool {
    matches!(&node.operator, Operator::Scan(scan) if matches!(scan.source.backing(), Backing::Grid))
}

//! `EXPLAIN`: the physical plan as an indented tree, with what each operator did if it ran.

use std::fmt::Write;

use querna_source::grid::GridShape;

use querna_source::FillEstimate;

use crate::context::Context;
use crate::meter::Meter;
use crate::physical::{Backends, Node, NodeId, Operator, PhysicalPlan, PlannedPipeline, cut};

/// `meters` has one for each node, or none.
pub(crate) fn explain(context: &Context, plan: &PhysicalPlan, meters: &[Meter]) -> String {
    let pipelines = cut(plan, PhysicalPlan::ROOT, Backends::AsPlaced);
    let mut pipeline_of = vec![None; plan.nodes.len()];
    for (number, pipeline) in pipelines.iter().enumerate().filter(|_| pipelines.len() > 1) {
        pipeline.nodes.iter().for_each(|node| pipeline_of[node.0] = Some(number));
    }

    let (mut text, mut pending) = (String::new(), vec![(PhysicalPlan::ROOT, 0)]);
    while let Some((id, indent)) = pending.pop() {
        let mut notes = vec![backend(plan, id), format!("about {:.0} rows", plan[id].estimated_rows)];
        notes.extend(plan[id].grid.as_ref().map(|node| tiles(node.grid.shape())));
        notes.extend(fill(context, &plan[id]));
        notes.extend(pipeline_of[id.0].map(|number| pipeline(number, &pipelines[number], id)));
        notes.extend(meters.get(id.0).into_iter().flat_map(Meter::report));
        let _ = writeln!(text, "{:indent$}{}  [{}]", "", plan.describe(id), notes.join("; "));
        pending.extend(plan[id].inputs.iter().rev().map(|&input| (input, indent + 2)));
    }
    text
}

fn backend(plan: &PhysicalPlan, id: NodeId) -> String {
    let placement = &plan[id].placement;
    let name = if placement.is_on_device && !placement.is_only_timed { "cuda" } else { "cpu" };
    placement.reason.as_ref().map_or_else(|| name.to_owned(), |reason| format!("{name}: {reason}"))
}

fn tiles(shape: &GridShape) -> String {
    let lengths: Vec<_> = shape.dimensions.iter().map(|dimension| dimension.length().to_string()).collect();
    format!("on tiles of a grid of {}", lengths.join(" x "))
}

/// What a scan of a grid makes of its fill, if it has any.
fn fill(context: &Context, node: &Node) -> Option<String> {
    let Operator::Scan(scan) = &node.operator else { return None };
    let FillEstimate { cells, rows, .. } = scan.source.fill(&crate::scan::request(context, scan)).ok()?;
    match rows {
        0 => None,
        _ if rows == cells => Some(format!("fill is expanded into {rows} rows")),
        _ => Some(format!("{cells} cells of fill become about {rows} rows")),
    }
}

/// The pipeline that a node's rows flow in. Its last node also names those that it waits for.
fn pipeline(number: usize, pipeline: &PlannedPipeline, node: NodeId) -> String {
    let after: Vec<_> = pipeline.after.iter().map(|earlier| (earlier + 1).to_string()).collect();
    match pipeline.nodes[0] == node && !after.is_empty() {
        true => format!("pipeline {} after {}", number + 1, after.join(", ")),
        false => format!("pipeline {}", number + 1),
    }
}

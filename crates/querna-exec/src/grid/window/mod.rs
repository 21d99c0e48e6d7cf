//! A window that is ordered along one dimension and partitioned by the others: a sweep along that one.
//!
//! The dimension is moved to the front and put in order. Each index along it then has a layer of cells, one for each lane,
//! and all lanes have the same frames. Ranks are just new coordinates.

mod frames;
mod sweep;
mod swept;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::UInt32Array;
use querna_expr::{Aggregate, Expr, Scalar, SortKey, Symbol};
use querna_plan::{FrameBound, FrameUnit, JoinKey, WindowCall, WindowFunction};
use querna_source::grid::{Dimension, GridColumn, GridShape, Variation};

use self::frames::Sequence;
use self::swept::{Halo, Method, Swept, SweptCall};
use super::cached::Cached;
use super::compute::{passed, project, unnamed};
use super::join::{Unpaired, look_up};
use super::keys::{Grouping, IndexKey, IndexOrder};
use super::reduce::group_by;
use super::reindex::reindex;
use super::tiled::{Coordinate, Limits, Tiled, cell_bytes};
use crate::aggregate::Calls;
use crate::physical::SortWindow;

/// A step of an aggregate's sweep costs as much as about this many cells, so a piece should have no fewer lanes.
const LEAST_LANES: u64 = 256;
/// With so few lanes that steps are most of the work, more than this many steps are left to plain rows.
const FEW_LANES: u64 = 32;
const FEW_STEPS: u64 = 256;
/// If fill gives other results at more indices than this, it is taken to vary all along the dimension.
const MOST_EDGE_INDICES: u64 = 256;

pub(super) fn window(input: Tiled, node: &SortWindow, limits: &Limits) -> Option<Tiled> {
    let totals: Option<Vec<_>> = node.calls.iter().map(|call| of_whole_partition(call, &node.order)).collect();
    let windowed = totals.and_then(|totals| with_totals(input.clone(), &node.partition, &totals, limits));
    windowed.or_else(|| along_first(in_order(input, node)?, node, limits)).filter(|it| limits.admit(&*it.grid))
}

/// The call's aggregate, if its frame is always the whole partition and the order does not matter.
fn of_whole_partition((symbol, call): &(Symbol, WindowCall), order: &[SortKey]) -> Option<(Symbol, Aggregate)> {
    let WindowFunction::Aggregate(aggregate) = &call.function else { return None };
    let is_open = |bound: &FrameBound| {
        *bound == FrameBound::Unbounded || *bound == FrameBound::Current && call.frame.unit == FrameUnit::Range
    };
    let is_whole =
        order.is_empty() && is_open(&call.frame.start) && is_open(&call.frame.end) && call.frame.exclusion.is_none();
    is_whole.then(|| (symbol.clone(), (**aggregate).clone()))
}

/// Aggregates of whole partitions are a group-by, joined back to its input.
fn with_totals(input: Tiled, partition: &[Expr], calls: &[(Symbol, Aggregate)], limits: &Limits) -> Option<Tiled> {
    let keys = unnamed(partition);
    let takes_weights = calls.iter().all(|(_, call)| call.can_merge());
    let totals = group_by(input.clone(), &keys, calls, takes_weights, limits)?;
    let equality =
        |(symbol, key): &(Symbol, Expr)| JoinKey { left: key.clone(), right: Expr::column(symbol), nulls_match: true };
    let wanted: Vec<Symbol> = calls.iter().map(|(symbol, _)| symbol.clone()).collect();
    look_up(input, totals, &keys.iter().map(equality).collect::<Vec<_>>(), Unpaired::Dropped, &wanted)
}

/// The input with the window's dimension first and in order, if each partition lies along that dimension alone.
fn in_order(input: Tiled, node: &SortWindow) -> Option<Tiled> {
    let partition: Vec<Coordinate> = node.partition.iter().map(|key| input.coordinate(key)).collect::<Option<_>>()?;
    let order: Vec<Coordinate> = node.order.iter().map(|key| input.coordinate(&key.expr)).collect::<Option<_>>()?;
    let (along, shape) = (order.first()?.dimension, input.shape());
    // Frames count rows, so they differ between lanes where a filter has left gaps.
    let has_gaps = shape.marks.is_some_and(|marks| marks.anywhere.contains(along));
    if has_gaps || order.iter().any(|key| key.dimension != along) {
        return None;
    }
    let groups_along =
        |at: usize| Grouping::new(partition.iter().filter(|key| key.dimension == at).map(|key| key.values.clone()));
    let others = (0..shape.dimensions.len()).filter(|&at| at != along);
    let is_told_apart =
        |at: usize| shape.dimensions[at].length() == 1 || groups_along(at).is_some_and(|it| it.largest == 1);
    if !others.clone().all(is_told_apart) {
        return None;
    }
    let mut keys = Vec::new();
    if partition.iter().any(|key| key.dimension == along) {
        // Partitions keep the order of their first indices, which moves the fewest.
        keys.push(IndexKey::ascending(Arc::new(UInt32Array::from(groups_along(along)?.groups))));
    }
    for (Coordinate { values, .. }, &SortKey { descending, nulls_first, .. }) in order.into_iter().zip(&node.order) {
        keys.push(IndexKey { values, descending, nulls_first });
    }
    let sorted = (along, Some(IndexOrder::new(keys)?.sorted()));
    reindex(input, [sorted].into_iter().chain(others.map(|at| (at, None))).collect())
}

fn along_first(input: Tiled, node: &SortWindow, limits: &Limits) -> Option<Tiled> {
    let sequence = Sequence::new(&input, &node.partition, &node.order)?;
    let (mut ranks, mut results, mut calls, mut arguments) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (symbol, call) in &node.calls {
        if let Some(values) = sequence.ranks(&call.function) {
            ranks.push((symbol.clone(), GridColumn::Coordinate { dimension: 0, values }));
            continue;
        }
        let (frames, method, exprs) = swept_call(&sequence, input.shape(), symbol, call)?;
        calls.push(SweptCall { frames, method, arguments: arguments.len()..arguments.len() + exprs.len() });
        arguments.extend(unnamed(&exprs));
        results.push(symbol.clone());
    }
    let input = project(input.clone(), &passed(&node.kept), &arguments)?;
    let kept = input.arrays().count() - arguments.len();
    let (halo, edges) = (Halo::of(&calls), edges(&calls));
    let has_few_edges = edges.iter().map(|edge| edge.end - edge.start).sum::<u64>() <= MOST_EDGE_INDICES;
    let along_frames = match has_few_edges {
        true => Variation { in_fill: Default::default(), ..Variation::along([0]) },
        false => Variation::along([0]),
    };

    let mut shape = in_pieces(input.shape(), halo, limits);
    let argument_columns = shape.columns.split_off(node.kept.len());
    for (number, call) in calls.iter_mut().enumerate() {
        let variation =
            argument_columns[call.arguments.clone()].iter().fold(along_frames, |all, it| all | it.variation());
        shape.columns.push(GridColumn::Array { position: kept + number, variation });
        call.arguments = kept + call.arguments.start..kept + call.arguments.end;
    }
    let (rank_symbols, ranks): (Vec<Symbol>, Vec<GridColumn>) = ranks.into_iter().unzip();
    shape.columns.extend(ranks);
    let cell_bytes = cell_bytes(input.arrays().take(kept).chain(&results));
    let piece_cells = shape.dimensions.iter().map(Dimension::longest_side).fold(1, u64::saturating_mul);
    let in_progress = piece_cells.saturating_mul(limits.threads * 4 * cell_bytes);
    shape.fixed_bytes = shape.fixed_bytes.saturating_add(in_progress);

    let edges = if has_few_edges { edges } else { Vec::new() };
    let swept = Swept { input: input.grid, kept, calls, halo, edges, shape };
    Some(Tiled::new(
        Cached { pieces: Arc::new(swept), cell_bytes },
        [node.kept.clone(), results, rank_symbols].concat(),
    ))
}

/// The frames of a call that reads cells, what is done with them, and its arguments.
fn swept_call(
    sequence: &Sequence,
    shape: &GridShape,
    result: &Symbol,
    call: &WindowCall,
) -> Option<(Vec<Range<u32>>, Method, Vec<Expr>)> {
    if let WindowFunction::Aggregate(aggregate) = &call.function {
        let (frames, calls) = (sequence.frames(&call.frame)?, Calls::of_frames(aggregate).ok()?);
        let steps = shape.dimensions[0].length();
        let is_narrow = shape.whole().cells() / steps < FEW_LANES && steps > FEW_STEPS;
        let inputs = calls.inputs().to_vec();
        let sweep = sweep::choose(&calls, &frames).filter(|_| !is_narrow)?;
        return Some((frames, Method::Aggregate(calls, sweep), inputs));
    }
    let sources = sequence.sources(call)?;
    let has_default = matches!(call.function, WindowFunction::Lag | WindowFunction::Lead);
    let default = call.args.get(2).filter(|it| has_default && !it.as_literal().is_some_and(Scalar::is_null));
    let typed = call.args.iter().take(1).chain(default).map(|arg| arg.clone().cast(result.data_type()).ok());
    let method = Method::shift(&sources, shape.dimensions.len());
    Some((sources, method, typed.collect::<Option<_>>()?))
}

/// The stretches of indices at which some call's frame has another length than it has in the middle.
fn edges(calls: &[SweptCall]) -> Vec<Range<u64>> {
    let length = calls.first().map_or(0, |call| call.frames.len());
    let is_edge = |&index: &usize| calls.iter().any(|call| call.frames[index].len() != call.frames[length / 2].len());
    let indices: Vec<u64> = (0..length).filter(is_edge).map(|index| index as u64).collect();
    indices.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len() as u64).collect()
}

/// Cuts pieces that are deep against the halo, so that few cells are gone through twice, and narrow enough for the cache.
fn in_pieces(input: &GridShape, halo: Halo, limits: &Limits) -> GridShape {
    let (mut shape, width) = (input.clone(), halo.before + halo.after);
    let own = &input.dimensions[0];
    let (length, depth) = (own.length(), (limits.piece_cells / LEAST_LANES).max(4 * width).max(1));
    let mut dimension = own.coarsened(2 * width);
    if dimension.longest_side() > 2 * depth && 2 * width < length {
        dimension = dimension.refined(depth);
    }
    if width > 0 {
        dimension = Dimension { seams: [0, length].into(), reach: own.reach.saturating_add(width), ..dimension };
    }
    let most_cells = limits.piece_cells.max(dimension.longest_side().saturating_mul(LEAST_LANES));
    shape.dimensions[0] = dimension;
    shape.refine(most_cells, 1..shape.dimensions.len());
    shape
}

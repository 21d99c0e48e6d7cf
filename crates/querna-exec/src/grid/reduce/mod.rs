//! A group-by whose keys are each a function of one dimension: a reduction whose result is a grid again.
//!
//! Each dimension with keys shrinks to its groups, and the others vanish. The result is cut into pieces where the input
//! is cut, and the number of a cell's group is its place in the piece, so nothing is hashed.

mod groups;
mod run;

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use querna_expr::{Aggregate, Expr, Symbol, gather};
use querna_source::grid::{Dimension, GridColumn, GridShape, Variation};

pub(super) use self::groups::one_each;
use self::run::{KeyedDimension, Reduction};
use super::cached::Cached;
use super::compute::{project, unnamed};
use super::keys::Grouping;
use super::tiled::{Coordinate, Limits, MOST_BLOCKS, Tiled, cell_bytes};
use crate::aggregate::Calls;

/// With fewer pieces than this, threads share each piece, so that 64 of them have work.
const ENOUGH_PIECES: u64 = 64;
/// A sparse grid of more cells is left to weighted rows, whose cost follows neither its shape nor that of the result.
const MOST_SPARSE_CELLS: u64 = 1 << 32;
/// What a state that keeps all rows takes for each, with the work of finishing it.
const KEPT_ROW_BYTES: u64 = 40;
/// What a state that merges takes for each group, at most.
const STATE_BYTES: u64 = 48;

/// The keys and then the calls. With `takes_weights`, the calls can be given fill as weighted rows.
pub(super) fn group_by(
    input: Tiled,
    keys: &[(Symbol, Expr)],
    calls: &[(Symbol, Aggregate)],
    takes_weights: bool,
    limits: &Limits,
) -> Option<Tiled> {
    let coordinates: Vec<Coordinate> = keys.iter().map(|(_, key)| input.coordinate(key)).collect::<Option<_>>()?;
    let source = input.shape();
    let is_vast_and_sparse = source.whole().cells() > MOST_SPARSE_CELLS && input.grid.stored().ok()?.is_some();
    if keys.is_empty() || is_vast_and_sparse {
        return None;
    }
    let mut keyed = Vec::new();
    for at in (0..source.dimensions.len()).filter(|&at| coordinates.iter().any(|key| key.dimension == at)) {
        let own = coordinates.iter().filter(|key| key.dimension == at).map(|key| key.values.clone());
        keyed.push(KeyedDimension::new(at, Grouping::new(own)?));
    }
    // A group with no row is not a row of the result, so the rows of each are counted.
    let row_count = source.marks.map(|_| Aggregate::count_rows());
    let all_calls = calls.iter().map(|(_, call)| call).chain(&row_count);
    let compiled = Calls::new(all_calls, source.marks.is_none(), &|_| false).ok()?;

    let group_extents = source.dimensions.iter().enumerate().map(|(at, dimension)| {
        keyed.iter().find(|it| it.source == at).map_or(dimension.length(), |it| it.grouping.largest)
    });
    let group_extents: Vec<u64> = group_extents.filter(|&extent| extent > 1).collect();
    // Along one dimension, tiles and plain rows come in the same order. But only rows then skip fill that is filtered out.
    if compiled.depends_on_order() && (group_extents.len() > 1 || source.marks.is_some()) {
        return None;
    }
    let mut shape = result_shape(source, &keyed, &coordinates, calls.len())?;
    shape.cell_bytes = cell_bytes(calls.iter().map(|(symbol, _)| symbol));
    let group_cells = group_extents.iter().product();
    let is_shared = cut(&mut shape, source, &keyed, &compiled, group_cells, limits)?;

    let input = project(input, &unnamed(compiled.inputs()), &[])?.grid;
    let takes_weights = takes_weights && !compiled.depends_on_order();
    let (tile_cells, cell_bytes) = (limits.tile_cells, shape.cell_bytes);
    let reduction = Reduction { input, keyed, calls: compiled, takes_weights, is_shared, tile_cells, shape };
    let columns = keys.iter().map(|(symbol, _)| symbol).chain(calls.iter().map(|(symbol, _)| symbol));
    Some(Tiled::new(Cached { pieces: Arc::new(reduction), cell_bytes }, columns.cloned().collect()))
}

fn result_shape(source: &GridShape, keyed: &[KeyedDimension], keys: &[Coordinate], calls: usize) -> Option<GridShape> {
    let everywhere = Variation::along(0..keyed.len());
    let key_column = |key: &Coordinate| {
        let dimension = keyed.iter().position(|it| it.source == key.dimension)?;
        let values = gather::array(&key.values, &keyed[dimension].grouping.firsts).ok()?;
        Some(GridColumn::Coordinate { dimension, values: without_negative_zero(values) })
    };
    let results = (0..calls).map(|position| Some(GridColumn::Array { position, variation: everywhere }));
    let kept_marks = |marks: Variation| (0..keyed.len()).filter(move |&at| marks.anywhere.contains(keyed[at].source));
    Some(GridShape {
        dimensions: keyed.iter().map(|it| it.dimension(&source.dimensions[it.source])).collect(),
        columns: keys.iter().map(key_column).chain(results).collect::<Option<_>>()?,
        marks: source.marks.map(|marks| Variation::along(kept_marks(marks))),
        cell_bytes: 0,
        fixed_bytes: 0,
    })
}

/// The group of both zeros is called `0.0`, as it is when keys are hashed.
fn without_negative_zero(values: ArrayRef) -> ArrayRef {
    match values.data_type() {
        DataType::Float32 => Arc::new(values.as_primitive::<Float32Type>().unary::<_, Float32Type>(|key| key + 0.0)),
        DataType::Float64 => Arc::new(values.as_primitive::<Float64Type>().unary::<_, Float64Type>(|key| key + 0.0)),
        _ => values,
    }
}

/// Cuts the result into pieces, and tells whether they are all computed at the start, by threads that share them.
/// Otherwise each is computed by one thread when it is needed. `None` if neither fits in memory.
fn cut(
    shape: &mut GridShape,
    source: &GridShape,
    keyed: &[KeyedDimension],
    calls: &Calls,
    group_cells: u64,
    limits: &Limits,
) -> Option<bool> {
    let (most_groups, group_bytes) = match calls.can_merge() {
        true => (2 * limits.piece_cells, STATE_BYTES),
        false => (limits.piece_cells / group_cells, group_cells.saturating_mul(KEPT_ROW_BYTES)),
    };
    shape.refine(most_groups.max(1), (0..keyed.len()).filter(|&at| keyed[at].is_contiguous));
    let piece_groups: u64 = shape.dimensions.iter().map(Dimension::longest_side).product();
    if piece_groups > i32::MAX as u64 || shape.block_count().max(source.block_count()) > MOST_BLOCKS {
        return None;
    }
    let inputs = calls.inputs().len().max(1) as u64;
    let states = [group_bytes, inputs, limits.threads].into_iter().fold(piece_groups, u64::saturating_mul);

    // Pieces that share chunks keep them across all the dimensions that vanish.
    let mut by_piece = source.clone();
    if shape.dimensions.iter().any(|dimension| dimension.seams.len() < dimension.cuts.len()) {
        for (at, dimension) in by_piece.dimensions.iter_mut().enumerate() {
            *dimension = dimension.recut(match keyed.iter().position(|it| it.source == at) {
                Some(own) => shape.dimensions[own].cuts.iter().map(|&cut| keyed[own].first_index(cut)).collect(),
                None => vec![0, dimension.length()],
            });
        }
    }
    let one_by_one = by_piece.working_bytes().saturating_add(states);
    let results = shape.whole().cells().saturating_mul(shape.cell_bytes);
    let all_at_once = source.working_bytes().saturating_add(states).saturating_add(results);

    let has_few_pieces = shape.block_count() < ENOUGH_PIECES.min(source.block_count());
    let is_shared = calls.can_merge() && all_at_once <= limits.memory && (has_few_pieces || one_by_one > all_at_once);
    shape.fixed_bytes = if is_shared { all_at_once } else { one_by_one };
    if is_shared {
        shape.dimensions.iter_mut().for_each(|dimension| *dimension = Dimension::chunked(dimension.cuts.clone()));
    }
    (shape.fixed_bytes <= limits.memory).then_some(is_shared)
}

//! Joins two grids on their coordinates: a map from index to index along each dimension, and then tile meets tile.
//!
//! The result has the cells of the outer side. Each must meet at most one cell of the inner side, which may lack
//! dimensions or have shorter ones, as a climatology does.

use std::sync::Arc;

use querna_expr::{Column, Expr, Symbol, Type};
use querna_plan::{JoinKey, JoinKind};
use querna_source::Result;
use querna_source::grid::{Block, Dimension, Grid, GridColumn, GridScan, GridShape, Host, Tile, TileReader, Variation};

use super::compute::{filter, passed, project};
use super::keys::{KeyPair, MISSING, matches};
use super::lookup::{Along, Gather, Lookup, null_unless};
use super::reindex::{moved, select};
use super::tiled::{Limits, Tiled};
use crate::physical::HashJoin;

pub(super) fn join(left: Tiled, right: Tiled, node: &HashJoin, limits: &Limits) -> Option<Tiled> {
    let is_on_dimensions = |key: &&JoinKey| left.coordinate(&key.left).and(right.coordinate(&key.right)).is_some();
    let (keys, other_keys): (Vec<&JoinKey>, Vec<&JoinKey>) = node.keys.iter().partition(is_on_dimensions);
    let conditions: Vec<Expr> = other_keys.iter().map(|key| key.condition()).chain(node.residual.clone()).collect();
    let keys: Vec<JoinKey> = keys.into_iter().cloned().collect();
    let mirrored = |key: &JoinKey| JoinKey { left: key.right.clone(), right: key.left.clone(), ..*key };
    let mirrored: Vec<JoinKey> = keys.iter().map(mirrored).collect();

    let mut wanted = node.output();
    wanted.extend(conditions.iter().flat_map(Expr::symbols).cloned());
    let attempt = |outer: &Tiled, inner: &Tiled, keys: &[JoinKey], unpaired: Unpaired| {
        look_up(outer.clone(), inner.clone(), keys, unpaired, &wanted).filter(|joined| limits.admit(&*joined.grid))
    };
    match node.kind {
        JoinKind::Inner => {
            let joined = attempt(&left, &right, &keys, Unpaired::Dropped);
            filter(joined.or_else(|| attempt(&right, &left, &mirrored, Unpaired::Dropped))?, &conditions)
        }
        JoinKind::Left | JoinKind::Single if conditions.is_empty() => attempt(&left, &right, &keys, Unpaired::Padded),
        JoinKind::Right if conditions.is_empty() => attempt(&right, &left, &mirrored, Unpaired::Padded),
        _ => None,
    }
}

/// What becomes of a row of the outer side that meets none.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unpaired {
    Dropped,
    Padded,
}

/// The columns of `outer`, and those of `inner` that are `wanted`. The left side of each key reads `outer`.
pub(super) fn look_up(
    outer: Tiled,
    inner: Tiled,
    keys: &[JoinKey],
    unpaired: Unpaired,
    wanted: &[Symbol],
) -> Option<Tiled> {
    let mut maps = index_maps(&outer, &inner, keys)?;
    let outer = if unpaired == Unpaired::Dropped { without_unpaired(outer, &mut maps)? } else { outer };
    let is_repeated = repeats_cells(outer.shape(), &maps);
    let along = |(map, own): (IndexMap, &Dimension)| {
        map.map_or(Along::Fixed(0), |(target, indices)| Along::of(target, indices, own.length()))
    };
    let lookup = Lookup(maps.into_iter().zip(&inner.shape().dimensions).map(along).collect());

    // A padded cell is NULL in every column, so none is a function of one dimension.
    let keeps_coordinates = unpaired == Unpaired::Dropped && lookup.0.iter().all(|along| along.target().is_some());
    let kept: Vec<Symbol> = inner.columns.iter().filter(|symbol| wanted.contains(symbol)).cloned().collect();
    let kept = passed(&kept);
    let inner = if keeps_coordinates { project(inner, &kept, &[]) } else { project(inner, &[], &kept) }?;

    // Where the inner side repeats, its stored blocks would cover nearly everything, so its fill is not told apart.
    let over_outer = |variation: Variation| {
        let variation = lookup.variation(variation);
        if is_repeated { Variation { in_fill: variation.anywhere, ..variation } } else { variation }
    };
    let inner_marks = inner.shape().marks.map(over_outer);
    let mut shape = with_chunks_of(outer.shape(), inner.shape(), &lookup);
    let padding = match unpaired {
        Unpaired::Padded => inner_marks.unwrap_or_default() | Variation::along(lookup.with_gaps()),
        Unpaired::Dropped => {
            shape.marks = shape.marks.into_iter().chain(inner_marks).reduce(|a, b| a | b);
            Variation::default()
        }
    };
    let outer_arrays = outer.arrays().count();
    for column in &inner.shape().columns {
        shape.columns.push(match *column {
            GridColumn::Array { position, variation } => {
                GridColumn::Array { position: outer_arrays + position, variation: over_outer(variation) | padding }
            }
            GridColumn::Coordinate { .. } => moved(column, &lookup)?,
        });
    }
    let inner_types = inner.arrays().map(|symbol| symbol.data_type().clone()).collect();
    let sides = Sides { outer: outer.grid, inner: inner.grid };
    let joined = Joined { sides, lookup, is_repeated, unpaired, inner_types, shape };
    Some(Tiled::new(joined, [outer.columns, inner.columns].concat()))
}

/// For a dimension of the inner side: one of the outer side, and the match of each index along that. A dimension of one
/// index needs none.
type IndexMap = Option<(usize, Vec<u32>)>;

fn index_maps(outer: &Tiled, inner: &Tiled, keys: &[JoinKey]) -> Option<Vec<IndexMap>> {
    let dimensions = &inner.shape().dimensions;
    let mut pairs: Vec<(Option<usize>, Vec<KeyPair>)> = dimensions.iter().map(|_| (None, Vec::new())).collect();
    for key in keys {
        let (left, right) = (outer.coordinate(&key.left)?, inner.coordinate(&key.right)?);
        let (target, pairs) = &mut pairs[right.dimension];
        if *target.get_or_insert(left.dimension) != left.dimension {
            return None;
        }
        pairs.push(KeyPair { left: left.values, right: right.values, nulls_match: key.nulls_match });
    }
    let map = |((target, pairs), dimension): ((Option<usize>, Vec<KeyPair>), &Dimension)| match target {
        Some(target) => Some(Some((target, matches(&pairs)?))),
        None => (dimension.length() == 1).then_some(None),
    };
    pairs.into_iter().zip(dimensions).map(map).collect()
}

/// Leaves out the indices that have no match, so that their chunks are never read.
fn without_unpaired(outer: Tiled, maps: &mut [IndexMap]) -> Option<Tiled> {
    let paired = |at: usize| {
        let own = || maps.iter().flatten().filter(|(target, _)| *target == at).map(|(_, indices)| indices);
        let length = own().find(|indices| indices.contains(&MISSING))?.len() as u32;
        Some((0..length).filter(|&place| own().all(|indices| indices[place as usize] != MISSING)).collect())
    };
    let kept: Vec<Option<Vec<u32>>> = (0..outer.shape().dimensions.len()).map(paired).collect();
    for (target, indices) in maps.iter_mut().flatten() {
        if let Some(kept) = &kept[*target] {
            *indices = querna_expr::gather::values(indices, kept);
        }
    }
    select(outer, kept)
}

/// Whether a cell of the inner side may meet several, or a stretch of the outer side runs across the inner.
fn repeats_cells(outer: &GridShape, maps: &[IndexMap]) -> bool {
    let repeats = |(at, dimension): (usize, &Dimension)| match maps
        .iter()
        .flatten()
        .filter(|(target, _)| *target == at)
        .collect::<Vec<_>>()[..]
    {
        [(_, indices)] => {
            let mut found: Vec<u32> = indices.iter().copied().filter(|&index| index != MISSING).collect();
            found.sort_unstable();
            found.array_windows().any(|[a, b]| a == b)
        }
        _ => dimension.length() > 1,
    };
    outer.dimensions.iter().enumerate().any(repeats)
}

/// The outer side's shape, for blocks that also need the inner side's chunks. Those are either all kept, or followed
/// along the seams that both sides have, whichever takes less memory.
fn with_chunks_of(outer: &GridShape, inner: &GridShape, lookup: &Lookup) -> GridShape {
    let (mut kept, mut followed) = (outer.clone(), outer.clone());
    let inner_cells = lookup.hull(&outer.whole()).map_or(0, |hull| hull.cells());
    followed.fixed_bytes = outer.fixed_bytes.saturating_add(inner.fixed_bytes);
    kept.fixed_bytes = followed.fixed_bytes.saturating_add(inner_cells.saturating_mul(inner.cell_bytes));

    followed.cell_bytes = outer.cell_bytes.saturating_add(inner.cell_bytes);
    for (at, dimension) in followed.dimensions.iter_mut().enumerate() {
        let mut own = lookup.0.iter().zip(&inner.dimensions).filter(|(along, _)| along.target() == Some(at)).peekable();
        if own.peek().is_none() {
            *dimension = dimension.beside(&Dimension::chunked([0, dimension.length()]));
        }
        own.for_each(|(along, source)| *dimension = dimension.beside(&along.dimension(source)));
    }
    if kept.working_bytes() < followed.working_bytes() { kept } else { followed }
}

struct Sides<T> {
    outer: T,
    inner: T,
}

struct Joined {
    sides: Sides<Arc<dyn Grid>>,
    lookup: Lookup,
    is_repeated: bool,
    unpaired: Unpaired,
    inner_types: Vec<Type>,
    shape: GridShape,
}

impl Grid for Joined {
    fn shape(&self) -> &GridShape {
        &self.shape
    }

    fn stored(&self) -> Result<Option<Vec<Block>>> {
        let Some(mut stored) = self.sides.outer.stored()? else { return Ok(None) };
        if !self.is_repeated {
            let Some(inner) = self.sides.inner.stored()? else { return Ok(None) };
            stored.extend(self.lookup.preimages(&self.shape.whole(), &inner));
        }
        Ok(Some(stored))
    }

    fn scan(self: Arc<Self>, blocks: &[Block], host: &dyn Host) -> Result<Arc<dyn GridScan>> {
        let mut hulls = Vec::new();
        let number_hull = |block: &Block| {
            hulls.push(self.lookup.hull(block)?);
            Some(hulls.len() - 1)
        };
        let inner_blocks = blocks.iter().map(number_hull).collect();
        let Sides { outer, inner } = &self.sides;
        let sides = Sides { inner: inner.clone().scan(&hulls, host)?, outer: outer.clone().scan(blocks, host)? };
        Ok(Arc::new(Scan { joined: self, sides, inner_blocks }))
    }
}

struct Scan {
    joined: Arc<Joined>,
    sides: Sides<Arc<dyn GridScan>>,
    /// For each block, the number of the inner side's, if it meets any cell.
    inner_blocks: Vec<Option<usize>>,
}

impl GridScan for Scan {
    fn open(self: Arc<Self>, block: usize) -> Result<Box<dyn TileReader>> {
        Ok(Box::new(Reader {
            outer: self.sides.outer.clone().open(block)?,
            inner: self.inner_blocks[block].map(|block| self.sides.inner.clone().open(block)).transpose()?,
            gather: Gather::new(self.joined.lookup.clone()),
            joined: self.joined.clone(),
        }))
    }
}

struct Reader {
    joined: Arc<Joined>,
    outer: Box<dyn TileReader>,
    inner: Option<Box<dyn TileReader>>,
    gather: Gather,
}

impl TileReader for Reader {
    fn read(&mut self, cells: &Block) -> Result<Tile> {
        let mut tile = self.outer.read(cells)?;
        let inner = self.inner.as_mut().map(|inner| self.gather.read(&mut **inner, cells)).transpose()?;
        match (inner.flatten(), self.joined.unpaired) {
            (Some(Tile { arrays, marks }), Unpaired::Dropped) => {
                tile.arrays.extend(arrays);
                tile.mark(marks);
            }
            (Some(Tile { arrays, marks }), Unpaired::Padded) => {
                for array in &arrays {
                    tile.arrays.push(null_unless(array, marks.as_ref())?);
                }
            }
            // Only a join that pads has indices with no match.
            (None, _) => {
                let nulls = |data_type| Column::null(data_type, cells.cells() as usize);
                tile.arrays.extend(self.joined.inner_types.iter().map(nulls));
            }
        }
        Ok(tile)
    }
}

//! Reads the cells of one grid at the places of another's, through a map from index to index along each dimension.
//!
//! That is all of selecting, sorting, transposing, broadcasting and shifting, and the inner side of a join.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, BooleanArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::nullif;
use querna_expr::Column;
use querna_source::Result;
use querna_source::grid::{Block, Dimension, DimensionSet, Tile, TileReader, Variation};

use super::keys::MISSING;

/// A tile whose cells lie scattered over this many times as many of the source's is read in halves.
const MOST_SPREAD: u64 = 8;
/// Unless the source's are no more than this.
const FEW_CELLS: u64 = 1 << 14;

/// Where the index along one of the source's dimensions comes from.
#[derive(Clone)]
pub(super) enum Along {
    /// It is the index along this dimension of the target.
    Same(usize),
    /// It is listed, or [`MISSING`], for each index along this dimension of the target.
    Listed(usize, Arc<[u32]>),
    /// It is always this.
    Fixed(u64),
}

impl Along {
    /// For a dimension of the source that has `length` indices.
    pub fn of(target: usize, indices: Vec<u32>, length: u64) -> Self {
        match indices.iter().map(|&index| u64::from(index)).eq(0..length) {
            true => Self::Same(target),
            false => Self::Listed(target, indices.into()),
        }
    }

    pub fn target(&self) -> Option<usize> {
        match self {
            Self::Same(target) | Self::Listed(target, _) => Some(*target),
            Self::Fixed(_) => None,
        }
    }

    /// From the least to the greatest index that `cells` lead to, if they lead to any.
    fn hull(&self, cells: &Block) -> Option<Range<u64>> {
        match self {
            Self::Same(target) => Some(cells[*target].clone()),
            Self::Fixed(index) => Some(*index..index + 1),
            Self::Listed(target, indices) => {
                let found = within(indices, &cells[*target]).iter().filter(|&&index| index != MISSING);
                Some(u64::from(*found.clone().min()?)..u64::from(*found.max()?) + 1)
            }
        }
    }

    /// The target's dimension, as the chunks along the source's cut it.
    pub fn dimension(&self, source: &Dimension) -> Dimension {
        let Self::Listed(_, indices) = self else { return source.clone() };
        let length = indices.len() as u64;
        let found = || (0..length).zip(indices.iter()).filter(|(_, index)| **index != MISSING);
        let part_of = |edges: &[u64], index: u32| edges.partition_point(|&edge| edge <= index.into());

        let mut last_use = vec![0; source.seams.len()];
        found().for_each(|(place, &index)| last_use[part_of(&source.seams, index)] = place);
        let (mut cuts, mut seams, mut last_part, mut shared_until) = (vec![0], vec![0], None, 0);
        for (place, &index) in found() {
            let part = part_of(&source.cuts, index);
            if last_part.replace(part).is_some_and(|last| last != part) {
                cuts.push(place);
                seams.extend((place > shared_until).then_some(place));
            }
            shared_until = shared_until.max(last_use[part_of(&source.seams, index)]);
        }
        let ended = |edges: Vec<u64>| edges.into_iter().chain([length]).collect();
        let dimension = Dimension { cuts: ended(cuts), seams: ended(seams), reach: length };

        let found_indices = || found().map(|(_, index)| index);
        if found_indices().is_sorted() || found_indices().is_sorted_by(|a, b| a >= b) {
            let reach = dimension.longest_side().saturating_mul(source.reach.div_ceil(source.longest_side()));
            return Dimension { reach, ..dimension };
        }
        // Shuffled indices would make a block of each.
        dimension.coarsened(length / (2 * source.cuts.len() as u64))
    }
}

fn within<'a>(indices: &'a [u32], side: &Range<u64>) -> &'a [u32] {
    &indices[side.start as usize..side.end as usize]
}

/// One map for each of the source's dimensions.
#[derive(Clone)]
pub(super) struct Lookup(pub Vec<Along>);

impl Lookup {
    /// The least box of the source that has all that `cells` lead to, if they lead to any cell.
    pub fn hull(&self, cells: &Block) -> Option<Block> {
        self.0.iter().map(|along| along.hull(cells)).collect()
    }

    /// Boxes of the target's `whole` that hold all cells which lead into `blocks` of the source.
    pub fn preimages(&self, whole: &Block, blocks: &[Block]) -> Vec<Block> {
        let sorted = |along: &Along| {
            let Along::Listed(_, indices) = along else { return Vec::new() };
            let mut pairs: Vec<(u64, u64)> = indices.iter().map(|&index| u64::from(index)).zip(0..).collect();
            pairs.sort_unstable();
            pairs
        };
        let inverses: Vec<_> = self.0.iter().map(sorted).collect();
        let preimage = |block: &Block| {
            let mut cells = whole.clone();
            for ((along, inverse), side) in self.0.iter().zip(&inverses).zip(block.iter()) {
                let (target, side) = match along {
                    Along::Fixed(index) if side.contains(index) => continue,
                    Along::Fixed(_) => return None,
                    Along::Same(target) => (*target, side.clone()),
                    Along::Listed(target, _) => {
                        let place_of = |edge: u64| inverse.partition_point(|&(index, _)| index < edge);
                        let places = inverse[place_of(side.start)..place_of(side.end)].iter().map(|pair| pair.1);
                        (*target, places.clone().min()?..places.max()? + 1)
                    }
                };
                cells = cells.intersection(&whole.with_side(target, side))?;
            }
            Some(cells)
        };
        blocks.iter().filter_map(preimage).collect()
    }

    /// How something of the source's varies over the target.
    pub fn variation(&self, source: Variation) -> Variation {
        let moved = |dimensions: DimensionSet| dimensions.iter().filter_map(|at| self.0[at].target()).collect();
        Variation { anywhere: moved(source.anywhere), in_fill: moved(source.in_fill) }
    }

    /// The target's dimensions along which some index leads nowhere.
    pub fn with_gaps(&self) -> impl Iterator<Item = usize> {
        let has_gaps = |along: &&Along| matches!(along, Along::Listed(_, indices) if indices.contains(&MISSING));
        self.0.iter().filter(has_gaps).filter_map(Along::target)
    }

    /// For each dimension of `cells` and each index along it, what that adds to the position of a cell in `hull`.
    fn offsets(&self, cells: &Block, hull: &Block) -> Offsets {
        let mut offsets: Offsets = (0..cells.len()).map(|at| vec![Some(0); cells.extent(at) as usize]).collect();
        for ((along, side), stride) in self.0.iter().zip(hull.iter()).zip(hull.strides()) {
            let Some(target) = along.target() else { continue };
            for (offset, place) in offsets[target].iter_mut().zip(cells[target].clone()) {
                let index = match along {
                    Along::Listed(_, indices) if indices[place as usize] == MISSING => None,
                    Along::Listed(_, indices) => Some(indices[place as usize].into()),
                    _ => Some(place),
                };
                *offset = offset.zip(index).map(|(offset, index)| offset + (index - side.start) as u32 * stride as u32);
            }
        }
        offsets
    }
}

type Offsets = Vec<Vec<Option<u32>>>;

/// The position in the hull of each cell of a tile, and which cells lead anywhere unless all do.
struct Positions {
    offsets: Offsets,
    positions: Vec<u32>,
    found: Option<BooleanBuffer>,
}

impl Positions {
    fn new(offsets: Offsets) -> Self {
        let positions = outer(&offsets, 0, |position, offset| position + offset.unwrap_or(0));
        let has_gaps = offsets.iter().flatten().any(Option::is_none);
        let found = has_gaps.then(|| outer(&offsets, true, |found, offset| found && offset.is_some()).into());
        Self { offsets, positions, found }
    }
}

/// For each combination of one item from each list, in C order: those items folded into `start`.
pub(super) fn outer<T: Copy, U: Copy>(lists: &[Vec<T>], start: U, fold: impl Fn(U, T) -> U) -> Vec<U> {
    lists.iter().fold(vec![start], |results, items| {
        let mut next = Vec::with_capacity(results.len() * items.len());
        results.iter().for_each(|&result| next.extend(items.iter().map(|&item| fold(result, item))));
        next
    })
}

/// Reads tiles through a lookup, and remembers the last one's positions, which most tiles repeat.
pub(super) struct Gather {
    lookup: Lookup,
    last: Option<Positions>,
}

impl Gather {
    pub fn new(lookup: Lookup) -> Self {
        Self { lookup, last: None }
    }

    /// What `cells` lead to, if any leads anywhere. The others are not marked.
    pub fn read(&mut self, source: &mut dyn TileReader, cells: &Block) -> Result<Option<Tile>> {
        let Some(hull) = self.lookup.hull(cells) else { return Ok(None) };
        if hull.cells() > FEW_CELLS.max(MOST_SPREAD * cells.cells()) {
            return self.read_halves(source, cells);
        }
        let (tile, offsets) = (source.read(&hull)?, self.lookup.offsets(cells, &hull));
        let is_in_place = |(offsets, stride): (&Vec<Option<u32>>, usize)| {
            offsets.iter().enumerate().all(|(step, &offset)| offset == Some((step * stride) as u32))
        };
        if hull.cells() == cells.cells() && offsets.iter().zip(cells.strides()).all(is_in_place) {
            return Ok(Some(tile));
        }
        self.last.take_if(|last| last.offsets != offsets);
        let Positions { positions, found, .. } = self.last.get_or_insert_with(|| Positions::new(offsets));
        let arrays = tile.arrays.iter().map(|array| Ok(array.take(positions)?)).collect::<Result<_>>()?;
        let mut gathered = Tile { arrays, marks: found.clone() };
        gathered.mark(tile.marks.map(|marks| querna_expr::gather::bits(&marks, positions)));
        Ok(Some(gathered))
    }

    fn read_halves(&mut self, source: &mut dyn TileReader, cells: &Block) -> Result<Option<Tile>> {
        // The dimension that is spread most. One cell has a hull of one, so there is such a dimension.
        let spread = |along: &Along| {
            let target = along.target().filter(|&target| cells.extent(target) > 1)?;
            along.hull(cells).map(|side| ((side.end - side.start).div_ceil(cells.extent(target)), target))
        };
        let at = self.lookup.0.iter().filter_map(spread).max().map_or(0, |(_, target)| target);
        let middle = cells[at].start.midpoint(cells[at].end);
        let halves = [cells[at].start..middle, middle..cells[at].end].map(|side| cells.with_side(at, side));
        let tiles = [self.read(source, &halves[0])?, self.read(source, &halves[1])?];
        let Some(model) = tiles.iter().flatten().next().cloned() else { return Ok(None) };
        let or_absent = |(half, tile): (Block, Option<Tile>)| {
            let rows = half.cells() as usize;
            let absent = || Tile {
                arrays: model.arrays.iter().map(|array| nulls_like(array, rows)).collect(),
                marks: Some(BooleanBuffer::new_unset(rows)),
            };
            (half, tile.unwrap_or_else(absent))
        };
        Tile::assemble(cells, &halves.into_iter().zip(tiles).map(or_absent).collect::<Vec<_>>()).map(Some)
    }
}

/// A column of NULLs in the physical form of `model`.
pub(super) fn nulls_like(model: &Column, rows: usize) -> Column {
    let null = arrow::array::new_null_array(model.data_type(), 1);
    Column::Constant { value: querna_expr::Scalar::at(&null, 0), rows }
}

/// A column that is NULL in the cells that are not marked.
pub(super) fn null_unless(column: &Column, marks: Option<&BooleanBuffer>) -> Result<Column> {
    let Some(marks) = marks.filter(|_| !column.values().data_type().is_null()) else { return Ok(column.clone()) };
    Ok(Column::Flat(nullif(&column.to_array()?, &BooleanArray::new(!marks, None))?))
}

//! The values of a box of cells, and the columns that they make as a batch.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, BooleanBufferBuilder, MutableArrayData, make_array};
use arrow::buffer::BooleanBuffer;
use querna_expr::{Batch, Column, Scalar};

use super::block::Block;
use super::shape::{GridColumn, GridShape};
use crate::Result;

/// A tile of this many cells stays in the cache, and most of its coordinates are constant.
pub const TILE_CELLS: u64 = 1 << 13;

/// The values of a box of cells, in C order.
#[derive(Clone, Debug, Default)]
pub struct Tile {
    /// One for each of the grid's [arrays](GridColumn::Array). Fill is constant.
    pub arrays: Vec<Column>,
    /// Which cells are rows, unless all are. The others hold any value of their type.
    pub marks: Option<BooleanBuffer>,
}

/// Cells that follow each other both in a part and in the box that is being put together.
struct Run {
    part: usize,
    from: Range<usize>,
    to: usize,
}

impl Tile {
    /// Puts together a box of `cells` from `parts` that have each of them once, and perhaps others.
    pub fn assemble(cells: &Block, parts: &[(Block, Self)]) -> Result<Self> {
        if let [(own, tile)] = parts
            && own == cells
        {
            return Ok(tile.clone());
        }
        let parts: Vec<_> = parts.iter().filter(|(own, _)| own.overlaps(cells)).collect();
        let runs = runs(cells, &parts);
        if let [Run { part, from, .. }] = &runs[..] {
            let Self { arrays, marks } = &parts[*part].1;
            return Ok(Self {
                arrays: arrays.iter().map(|array| array.slice(from.start, from.len())).collect(),
                marks: marks.as_ref().map(|marks| marks.slice(from.start, from.len())),
            });
        }
        let len = cells.cells() as usize;
        let array = |position: usize| {
            let columns: Vec<_> = parts.iter().map(|(_, tile)| &tile.arrays[position]).collect();
            copy(&columns, &runs, len)
        };
        let marks = parts.iter().any(|(_, tile)| tile.marks.is_some()).then(|| {
            let mut marks = BooleanBufferBuilder::new(len);
            for Run { part, from, .. } in &runs {
                match &parts[*part].1.marks {
                    Some(own) => marks.append_buffer(&own.slice(from.start, from.len())),
                    None => marks.append_n(from.len(), true),
                }
            }
            marks.finish()
        });
        Ok(Self { arrays: (0..parts[0].1.arrays.len()).map(array).collect::<Result<_>>()?, marks })
    }

    /// Leaves as rows only the cells that are also set in `marks`.
    pub fn mark(&mut self, marks: Option<BooleanBuffer>) {
        self.marks = self.marks.take().into_iter().chain(marks).reduce(|a, b| &a & &b);
    }
}

fn runs(cells: &Block, parts: &[&(Block, Tile)]) -> Vec<Run> {
    let (mut runs, strides) = (Vec::new(), cells.strides());
    for (part, (own, _)) in parts.iter().enumerate() {
        let Some(common) = own.intersection(cells) else { continue };
        let own_strides = own.strides();
        // A run spans the dimensions that are whole in both boxes, and one more.
        let inner = (0..cells.len()).rfind(|&at| own[at] != cells[at]).unwrap_or(0);
        let len = common.extent(inner) as usize * strides[inner];
        let mut starts = vec![(0, 0)];
        for at in 0..=inner {
            let indices = if at == inner { common[at].start..common[at].start + 1 } else { common[at].clone() };
            let offsets = |index: u64| {
                ((index - own[at].start) as usize * own_strides[at], (index - cells[at].start) as usize * strides[at])
            };
            let moved =
                |&(from, to): &(usize, usize)| indices.clone().map(offsets).map(move |by| (from + by.0, to + by.1));
            starts = starts.iter().flat_map(moved).collect();
        }
        runs.extend(starts.into_iter().map(|(from, to)| Run { part, from: from..from + len, to }));
    }
    runs.sort_by_key(|run| run.to);
    runs
}

fn copy(parts: &[&Column], runs: &[Run], len: usize) -> Result<Column> {
    if let Column::Constant { value, .. } = parts[0]
        && parts
            .iter()
            .all(|part| matches!(part, Column::Constant { value: other, .. } if other.array() == value.array()))
    {
        return Ok(Column::Constant { value: value.clone(), rows: len });
    }
    let arrays = parts.iter().map(|part| Ok(part.to_array()?.to_data())).collect::<Result<Vec<_>>>()?;
    let mut copy = MutableArrayData::new(arrays.iter().collect(), false, len);
    for Run { part, from, .. } in runs {
        copy.try_extend(*part, from.start, from.end)?;
    }
    Ok(Column::Flat(make_array(copy.freeze())))
}

/// Makes batches of some of a grid's columns, with one row for each cell of a tile. Clone it for each thread.
#[derive(Clone)]
pub struct TileColumns {
    columns: Vec<(GridColumn, Option<Pattern>)>,
    has_flat_floats: bool,
}

/// A coordinate in the last tile, which most tiles share with the one before.
#[derive(Clone)]
struct Pattern {
    indices: Range<u64>,
    repeats: usize,
    column: Column,
}

impl TileColumns {
    /// For the columns at these positions. Coordinates are codes of their values.
    pub fn new(shape: &GridShape, columns: impl IntoIterator<Item = usize>) -> Self {
        let columns = columns.into_iter().map(|column| (shape.columns[column].clone(), None)).collect();
        Self { columns, has_flat_floats: false }
    }

    /// For arithmetic on cells, which would otherwise look up the floats of a coordinate anew in each tile.
    pub fn for_arithmetic(shape: &GridShape, columns: impl IntoIterator<Item = usize>) -> Self {
        Self { has_flat_floats: true, ..Self::new(shape, columns) }
    }

    /// The tile that was read for `cells`, with its coordinates. Cells that are not marked are still there.
    pub fn batch(&mut self, cells: &Block, tile: &Tile) -> Batch {
        let column = |(column, last): &mut (GridColumn, Option<Pattern>)| match column {
            GridColumn::Array { position, .. } => tile.arrays[*position].clone(),
            GridColumn::Coordinate { dimension, values } => {
                let is_flat = self.has_flat_floats && values.data_type().is_floating();
                coordinate(cells, *dimension, values, is_flat, last)
            }
        };
        Batch::new(self.columns.iter_mut().map(column).collect(), cells.cells() as usize)
    }
}

fn coordinate(cells: &Block, dimension: usize, values: &ArrayRef, is_flat: bool, last: &mut Option<Pattern>) -> Column {
    let (indices, rows) = (cells[dimension].clone(), cells.cells() as usize);
    if cells.extent(dimension) == 1 {
        return Column::Constant { value: Scalar::at(values, indices.start as usize), rows };
    }
    let repeats = cells.strides()[dimension];
    last.take_if(|last| (&last.indices, last.repeats, last.column.rows()) != (&indices, repeats, rows));
    let pattern = last.get_or_insert_with(|| {
        let mut codes = Vec::with_capacity(rows);
        indices.clone().for_each(|index| codes.extend(std::iter::repeat_n(index as u32, repeats)));
        while codes.len() < rows {
            codes.extend_from_within(..codes.len().min(rows - codes.len()));
        }
        let coded = Column::Dictionary { codes: codes.into(), entries: values.clone() };
        let flat = is_flat.then(|| coded.to_array().ok()).flatten();
        Pattern { indices, repeats, column: flat.map_or(coded, Column::Flat) }
    });
    pattern.column.clone()
}

//! A grid with some of another's indices, in any order, and its dimensions in any order.

use std::sync::Arc;

use querna_expr::gather;
use querna_source::grid::{Block, Grid, GridColumn, GridScan, GridShape, Host, Tile, TileReader};
use querna_source::{Error, Result};

use super::lookup::{Along, Gather, Lookup};
use super::tiled::Tiled;

/// Each of the input's dimensions in its new place, with the indices that it keeps unless those are all of them.
pub(super) type Arrangement = Vec<(usize, Option<Vec<u32>>)>;

/// The same dimensions, each with only these indices if any are given. `None` if that leaves no cell.
pub(super) fn select(input: Tiled, indices: Vec<Option<Vec<u32>>>) -> Option<Tiled> {
    reindex(input, indices.into_iter().enumerate().collect())
}

pub(super) fn reindex(input: Tiled, arrangement: Arrangement) -> Option<Tiled> {
    let source = input.shape();
    let (mut shape, mut maps) = (source.clone(), vec![Along::Fixed(0); arrangement.len()]);
    for (target, (at, indices)) in arrangement.into_iter().enumerate() {
        let own = &source.dimensions[at];
        maps[at] = match indices {
            Some(indices) if indices.is_empty() => return None,
            Some(indices) => Along::of(target, indices, own.length()),
            None => Along::Same(target),
        };
        shape.dimensions[target] = maps[at].dimension(own);
        // A chunk is as large as before, however few of its cells are left.
        let (before, after) = (own.longest_side(), shape.dimensions[target].longest_side());
        shape.cell_bytes = shape.cell_bytes.saturating_mul(before.max(after)).div_ceil(after);
    }
    if maps.iter().enumerate().all(|(at, along)| matches!(along, Along::Same(target) if *target == at)) {
        return Some(input);
    }
    let lookup = Lookup(maps);
    shape.marks = source.marks.map(|marks| lookup.variation(marks));
    shape.columns = source.columns.iter().map(|column| moved(column, &lookup)).collect::<Option<_>>()?;
    Some(Tiled::new(Reindexed { input: input.grid, lookup, shape }, input.columns))
}

/// A column of the source as one of the target, through a lookup that has no gaps. A coordinate's index is not fixed.
pub(super) fn moved(column: &GridColumn, lookup: &Lookup) -> Option<GridColumn> {
    Some(match column {
        &GridColumn::Array { position, variation } => {
            GridColumn::Array { position, variation: lookup.variation(variation) }
        }
        GridColumn::Coordinate { dimension, values } => {
            let along = &lookup.0[*dimension];
            let values = match along {
                Along::Listed(_, indices) => gather::array(values, indices).ok()?,
                _ => values.clone(),
            };
            GridColumn::Coordinate { dimension: along.target()?, values }
        }
    })
}

struct Reindexed {
    input: Arc<dyn Grid>,
    lookup: Lookup,
    shape: GridShape,
}

fn gap() -> Error {
    Error::internal("a selected index is missing")
}

impl Grid for Reindexed {
    fn shape(&self) -> &GridShape {
        &self.shape
    }

    fn stored(&self) -> Result<Option<Vec<Block>>> {
        Ok(self.input.stored()?.map(|blocks| self.lookup.preimages(&self.shape.whole(), &blocks)))
    }

    fn scan(self: Arc<Self>, blocks: &[Block], host: &dyn Host) -> Result<Arc<dyn GridScan>> {
        let hulls = blocks.iter().map(|block| self.lookup.hull(block).ok_or_else(gap)).collect::<Result<Vec<_>>>()?;
        Ok(Arc::new(Scan { input: self.input.clone().scan(&hulls, host)?, lookup: self.lookup.clone() }))
    }
}

struct Scan {
    input: Arc<dyn GridScan>,
    lookup: Lookup,
}

impl GridScan for Scan {
    fn open(self: Arc<Self>, block: usize) -> Result<Box<dyn TileReader>> {
        Ok(Box::new(Reader { input: self.input.clone().open(block)?, gather: Gather::new(self.lookup.clone()) }))
    }
}

struct Reader {
    input: Box<dyn TileReader>,
    gather: Gather,
}

impl TileReader for Reader {
    fn read(&mut self, cells: &Block) -> Result<Tile> {
        self.gather.read(&mut *self.input, cells)?.ok_or_else(gap)
    }
}

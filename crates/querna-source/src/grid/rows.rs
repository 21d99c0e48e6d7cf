//! The cells of a grid as plain rows.

use std::sync::Arc;
use std::task::{Poll, Waker};

use querna_expr::{Batch, Column};

use super::block::Block;
use super::cover::{Cover, Fill, StoredBlocks};
use super::shape::BLOCK_CELLS;
use super::tile::{TILE_CELLS, TileColumns};
use super::{Grid, GridScan, Host, TileReader};
use crate::{Cursor, Morsels, Result, Serial, Span};

/// Fill of more blocks than this is vast: its blocks are not listed, so that it costs nothing until it is read.
const MOST_LISTED: u64 = 1 << 16;
/// Each box of it is then shared among about this many morsels.
const VAST_PARTS: u64 = 64;

/// A scan of the `columns` at these positions, in spans of at most `batch_rows` rows.
///
/// The rows are those of the `ordered` blocks in their order, if these are given. Otherwise they come in any order, and
/// with `weighted` the fill has weights.
pub fn rows(
    grid: Arc<dyn Grid>,
    columns: &[usize],
    ordered: Option<Vec<Block>>,
    weighted: bool,
    batch_rows: usize,
    host: &dyn Host,
) -> Result<Arc<dyn Morsels>> {
    let shape = grid.shape();
    let used = match weighted {
        true => shape.varying_in_fill(columns.iter().copied()),
        false => (0..shape.dimensions.len()).collect(),
    };
    let Cover { blocks, fill } = match ordered {
        Some(blocks) => Cover { blocks, fill: Vec::new() },
        None => StoredBlocks::of(&grid, host)?.cover(shape, &shape.whole(), used),
    };
    let fill_cells = fill.iter().fold(0_u64, |cells, fill| cells.saturating_add(fill.cells.cells()));
    let is_vast = fill_cells / BLOCK_CELLS > MOST_LISTED;
    let mut morsels: Vec<_> = blocks.into_iter().map(|cells| (cells, 1)).collect();
    let stored = morsels.len();
    for Fill { cells, weight } in fill {
        let most_cells = if is_vast { BLOCK_CELLS.max(cells.cells() / VAST_PARTS) } else { BLOCK_CELLS };
        morsels.extend(cells.slabs(most_cells).map(|cells| (cells, weight)));
    }
    let listed = if is_vast { stored } else { morsels.len() };
    let blocks: Vec<Block> = morsels[..listed].iter().map(|(cells, _)| cells.clone()).collect();
    Ok(Arc::new(Rows {
        columns: TileColumns::new(shape, columns.iter().copied()),
        tile_cells: TILE_CELLS.min(batch_rows as u64),
        scan: grid.clone().scan(&blocks, host)?,
        morsels,
        listed,
        grid,
    }))
}

struct Rows {
    grid: Arc<dyn Grid>,
    /// The cells of each, and their weight.
    morsels: Vec<(Block, u64)>,
    /// How many of the first morsels are blocks of `scan`.
    listed: usize,
    scan: Arc<dyn GridScan>,
    columns: TileColumns,
    tile_cells: u64,
}

type Blocks = Box<dyn Iterator<Item = Block> + Send>;

impl Morsels for Rows {
    fn count(&self) -> usize {
        self.morsels.len()
    }

    fn poll(&self, morsel: usize, waker: &Waker) -> Poll<()> {
        if morsel < self.listed { self.scan.poll(morsel, waker) } else { Poll::Ready(()) }
    }

    fn open(self: Arc<Self>, morsel: usize) -> Result<Box<dyn Cursor>> {
        let (cells, weight) = self.morsels[morsel].clone();
        let (open, waiting): (_, Blocks) = if morsel < self.listed {
            let tiles: Blocks = Box::new(cells.slabs(self.tile_cells));
            (Some((self.scan.clone().open(morsel)?, tiles)), Box::new(std::iter::empty()))
        } else {
            (None, Box::new(cells.slabs(BLOCK_CELLS)))
        };
        let columns = self.columns.clone();
        Ok(Box::new(RowCursor { rows: self, open, waiting, weight, columns, batch: Batch::default() }))
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        self.grid.counters()
    }

    fn warnings(&self) -> Vec<String> {
        self.grid.warnings()
    }
}

struct RowCursor {
    rows: Arc<Rows>,
    /// A block, and those of its tiles that are still to come.
    open: Option<(Box<dyn TileReader>, Blocks)>,
    /// Blocks of fill, each of which gets a scan of its own.
    waiting: Blocks,
    weight: u64,
    columns: TileColumns,
    batch: Batch,
}

impl Cursor for RowCursor {
    fn advance(&mut self) -> Result<Option<Span>> {
        loop {
            querna_expr::stop::checkpoint();
            if let Some((reader, tiles)) = &mut self.open
                && let Some(cells) = tiles.next()
            {
                let tile = reader.read(&cells)?;
                self.batch = self.columns.batch(&cells, &tile);
                if let Some(marks) = &tile.marks {
                    self.batch = std::mem::take(&mut self.batch).filter(marks)?;
                }
                let rows = self.batch.rows;
                if rows > 0 {
                    let weights = (self.weight > 1).then(|| vec![self.weight; rows].into());
                    return Ok(Some(Span { rows, weights }));
                }
                continue;
            }
            self.open = None;
            let Some(block) = self.waiting.next() else { return Ok(None) };
            let scan = self.rows.grid.clone().scan(std::slice::from_ref(&block), &Serial)?;
            self.open = Some((scan.open(0)?, Box::new(block.slabs(self.rows.tile_cells))));
        }
    }

    fn read(&mut self, column: usize, rows: Option<&[u32]>) -> Result<Column> {
        let column = &self.batch.columns[column];
        Ok(rows.map_or_else(|| Ok(column.clone()), |rows| column.take(rows))?)
    }
}

//! How the tiles of a grid reach the device as weighted rows.
//!
//! Only the arrays cross the link. Coordinates are made on the device, which also finds the tiles that are all fill and
//! keeps a row of each. Chunks that are absent, or that the decoder has found to be fill, travel as one value.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Int64Array};
use querna_cuda::{Cycle, Device, DeviceColumn, DeviceTiles, MAX_ROWS};
use querna_expr::{Column, Symbol};
use querna_source::Result;
use querna_source::grid::{Block, Cover, DimensionSet, Fill, Grid, GridColumn, StoredBlocks, TILE_CELLS, Tile};

use super::Attempt;
use super::fragment::{Emit, Fragment};
use super::frame::Frame;
use super::input::{STREAMED_ROWS, too_heavy};
use crate::physical::TableScan;

/// With more rows of fill than this, a scan does better: it knows its consumer's filters and keys, and may need few.
const MOST_FILL_ROWS: u64 = 1 << 24;

/// The cells of a scan, each once.
pub(super) struct Cells {
    pub grid: Arc<dyn Grid>,
    /// The cells that are read, with how many each stands for.
    blocks: Vec<Fill>,
}

/// A tile that has been read.
struct HostTile {
    cells: Block,
    weight: u64,
    /// The arrays and then the marks, with a value for each cell or one for all.
    arrays: Vec<ArrayRef>,
}

impl HostTile {
    fn new(cells: Block, weight: u64, tile: Tile, has_marks: bool) -> Result<Self> {
        let is_fill = tile.marks.is_none() && tile.arrays.iter().all(|array| matches!(array, Column::Constant { .. }));
        let len = if is_fill { 1 } else { cells.cells() as usize };
        let mut arrays = tile.arrays.iter().map(|it| Ok(it.slice(0, len).to_array()?)).collect::<Result<Vec<_>>>()?;
        if has_marks {
            let marks = tile.marks.map_or_else(|| vec![true; len].into(), BooleanArray::from);
            arrays.push(Arc::new(marks));
        }
        Ok(Self { cells, weight, arrays })
    }

    fn values(&self) -> usize {
        self.arrays.first().map_or(1, |array| array.len())
    }
}

impl Fragment<'_> {
    /// `None` if the scan's rows make no grid, or if it has none or too much fill.
    pub(super) fn cells_of(&self, scan: &TableScan) -> Result<Option<Cells>> {
        let Some(grid) = crate::scan::grid(self.context, scan) else { return Ok(None) };
        let shape = grid.shape();
        let used = shape.varying_in_fill(0..shape.columns.len());
        let Cover { blocks, fill } = StoredBlocks::of(&grid, self.context)?.cover(shape, &shape.whole(), used);
        let fill_rows = fill.iter().map(|fill| fill.cells.cells()).fold(0, u64::saturating_add);
        let is_too_long = shape.dimensions.iter().any(|dimension| dimension.length() > MAX_ROWS as u64);
        if fill_rows > MOST_FILL_ROWS || is_too_long || blocks.is_empty() && fill.is_empty() {
            return Ok(None);
        }
        let all = blocks.into_iter().map(|cells| Fill { cells, weight: 1 }).chain(fill);
        let most_cells = self.cells_in_piece();
        let cut = |Fill { cells, weight }| cells.slabs(most_cells).map(move |cells| Fill { cells, weight });
        Ok(Some(Cells { blocks: all.flat_map(cut).collect(), grid }))
    }

    /// As many as both the device and the host have room for.
    fn cells_in_piece(&self) -> u64 {
        /// A piece is on the host while the next is decoded, and there are the chunks beside it.
        const HOST_BYTES_PER_CELL: usize = 64;
        let on_host = self.context.reserve("input to a GPU operator").share() / HOST_BYTES_PER_CELL;
        self.piece_rows().min(STREAMED_ROWS).min(on_host).max(1) as u64
    }

    /// Gives the scan's columns and `weight`, before its conditions, a piece at a time.
    pub(super) fn tiles(&self, scan: &TableScan, cells: &Cells, weight: &Symbol, emit: Emit) -> Attempt {
        let (Cells { grid, blocks }, context) = (cells, self.context);
        let (shape, most_cells) = (grid.shape(), self.cells_in_piece());
        let column = |column: &GridColumn| {
            Attempt::Ok(match column {
                GridColumn::Array { position, .. } => TileColumn::Array(*position),
                GridColumn::Coordinate { dimension, values } => {
                    TileColumn::Coordinate(*dimension, self.device.upload(std::slice::from_ref(values))?)
                }
            })
        };
        let columns =
            scan.columns.iter().zip(&shape.columns).map(|((_, symbol), it)| Ok((symbol.clone(), column(it)?)));
        let (columns, has_marks) = (columns.collect::<Attempt<_>>()?, shape.marks.is_some());
        let layout = Layout { device: self.device, columns, weight, has_marks };

        let reader = grid.clone().scan(&Vec::from_iter(blocks.iter().map(|it| it.cells.clone())), context)?;
        let read = |number: usize| -> Result<Vec<HostTile>> {
            let (Fill { cells, weight }, mut block) = (&blocks[number], reader.clone().open(number)?);
            let tile = |cells| block.read(&cells).and_then(|it| HostTile::new(cells, *weight, it, has_marks));
            cells.slabs(TILE_CELLS).map(tile).collect()
        };
        let (mut previous, mut next) = (None, 0);
        while next < blocks.len() {
            let piece = piece_from(blocks, next, most_cells);
            next = piece.end;
            let tiles: Vec<_> = context.map(piece, read)?.into_iter().flatten().collect();
            let array = |position: usize| tiles.iter().map(|tile| tile.arrays[position].clone()).collect();
            let arrays: Vec<Vec<_>> = (0..tiles[0].arrays.len()).map(array).collect();
            let mut reservation = context.reserve("input to a GPU operator");
            reservation.claim(tiles.iter().map(HostTile::values).sum::<usize>() * shape.cell_bytes as usize);
            let uploaded = self.upload_during(&arrays, previous.take().map(|frame| || emit(frame)))?;
            previous = Some(layout.frame(tiles, uploaded)?);
        }
        previous.map_or(Ok(()), emit)
    }
}

/// The numbers of at least one block from `first` on, and of as many more as fit.
fn piece_from(blocks: &[Fill], first: usize, most_cells: u64) -> Range<usize> {
    let totals = blocks[first..].iter().scan(0, |total, block| {
        *total += block.cells.cells();
        Some(*total)
    });
    first..first + totals.take_while(|total| *total <= most_cells).count().max(1)
}

/// What all pieces of one scan share.
struct Layout<'a> {
    device: &'a Device,
    columns: Vec<(Symbol, TileColumn)>,
    weight: &'a Symbol,
    has_marks: bool,
}

enum TileColumn {
    /// By its position in a tile.
    Array(usize),
    /// A dimension, and the values along it.
    Coordinate(usize, DeviceColumn),
}

impl Layout<'_> {
    /// The rows of some tiles, whose arrays have been uploaded.
    fn frame(&self, mut tiles: Vec<HostTile>, mut arrays: Vec<DeviceColumn>) -> Attempt<Frame> {
        let device = self.device;
        let are_fill = DeviceTiles::new(device, tiles.iter().map(HostTile::values))?.are_fill(&arrays)?;
        let own_values = self.collapse_fill(&mut tiles, &are_fill);
        let rows = DeviceTiles::new(device, tiles.iter().map(|tile| tile.cells.cells() as usize))?;
        let spread = |column: &DeviceColumn, cycles: &[Cycle]| column.gather(&rows.picks(cycles, column.len())?);
        if are_fill.contains(&true) {
            arrays = arrays.iter().map(|array| spread(array, &own_values)).collect::<Result<_, _>>()?;
        }

        let mut columns = Vec::new();
        for (symbol, column) in &self.columns {
            let values = match column {
                TileColumn::Array(position) => arrays[*position].clone(),
                TileColumn::Coordinate(dimension, values) => {
                    spread(values, &Vec::from_iter(tiles.iter().map(|tile| indices(&tile.cells, *dimension))))?
                }
            };
            columns.push((symbol.clone(), values.into()));
        }
        let weights = tiles.iter().map(|tile| i64::try_from(tile.weight).ok()).collect::<Option<Vec<_>>>();
        let weights = device.upload(&[Arc::new(Int64Array::from(weights.ok_or_else(too_heavy)?))])?;
        let own_weight: Vec<_> = (0..tiles.len() as u32).map(|first| Cycle { first, count: 1, repeats: 1 }).collect();
        columns.push((self.weight.clone(), spread(&weights, &own_weight)?.into()));

        let frame = Frame { rows: rows.cells(), columns };
        let Some(marks) = arrays.last().filter(|_| self.has_marks) else { return Ok(frame) };
        let all: Vec<_> = frame.columns.iter().map(|(symbol, _)| symbol.clone()).collect();
        frame.gather(&marks.true_rows()?, &all)
    }

    /// Leaves each tile of fill one index along the dimensions that no column tells apart. The result picks the
    /// uploaded values for the cells that are left.
    fn collapse_fill(&self, tiles: &mut [HostTile], are_fill: &[bool]) -> Vec<Cycle> {
        let dimension = |(_, column): &(Symbol, TileColumn)| match column {
            TileColumn::Coordinate(dimension, _) => Some(*dimension),
            TileColumn::Array(_) => None,
        };
        let told_apart: DimensionSet = self.columns.iter().filter_map(dimension).collect();
        let (mut own_values, mut first) = (Vec::new(), 0);
        for (tile, &is_fill) in tiles.iter_mut().zip(are_fill) {
            let values = tile.values() as u32;
            own_values.push(Cycle { first, count: if is_fill { 1 } else { values }, repeats: 1 });
            first += values;
            if is_fill {
                let kept = tile.cells.collapsed(told_apart);
                tile.weight *= tile.cells.cells() / kept.cells();
                tile.cells = kept;
            }
        }
        own_values
    }
}

/// The index of each cell along one dimension.
fn indices(cells: &Block, dimension: usize) -> Cycle {
    let (first, count) = (cells[dimension].start as u32, cells.extent(dimension) as u32);
    Cycle { first, count, repeats: cells.strides()[dimension] as u32 }
}

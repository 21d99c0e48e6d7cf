//! Scans grids at a cost that follows their stored chunks and the result, never their shape.
//!
//! Filters select indices along each dimension (`prune`). The stored chunks among them make tiles, and `regions`
//! covers the rest with weighted boxes of fill. A `cursor` cuts regions into blocks of rows, and `gather` reads them.
//! Where the query tells few cells of `fill` apart, only some are given. A consumer that keeps the shape of the grid gets `tiles` instead.

mod cursor;
mod fill;
mod input;
mod plan;
mod prune;
mod regions;
mod tiles;

use std::sync::Arc;
use std::task::{Poll, Waker};

use querna_source::{Cursor, FillEstimate, Morsels, ScanRequest};

use self::cursor::GridCursor;
use self::fill::{FillCursor, FillMorsel};
use self::input::{Cache, Counts};
use self::plan::{Cover, GridScan};
use self::regions::Region;
pub(crate) use self::tiles::Tiles;
use crate::error::Result;
use crate::fetch::Tickets;
use crate::grid::Grid;

/// Small regions are gathered into morsels of about this many rows. Measured on chunks of 3,600 cells: an eighth of it
/// is 6% slower, and eight times it 2%.
const MORSEL_ROWS: u64 = 1 << 17;
/// A region of more rows is split among threads, into at most `MAX_PARTS` parts so that planning stays cheap. Measured
/// on one chunk of 47 million cells: a quarter of it and four times it are within 1%, and not splitting is 18% slower.
const MAX_REGION_ROWS: u64 = 1 << 22;
const MAX_PARTS: u64 = 64;
/// Wide cells make short batches, since one cell of fill may be copied into every row.
const MAX_BATCH_BYTES: usize = 64 << 20;

/// In a smaller slab more of the outer coordinates are constant, which later steps handle once. Measured: twice this
/// makes a mean for each time step up to 1.5 times as slow.
const MAX_SLAB_CELLS: usize = 1 << 13;

pub(crate) struct Scan {
    grids: Vec<Arc<GridScan>>,
    morsels: Vec<Morsel>,
    /// The morsels that follow those.
    fill_morsels: Vec<(Arc<GridScan>, FillMorsel)>,
    cache: Cache,
    batch_rows: usize,
    pub warnings: Vec<String>,
}

struct Morsel {
    grid: Arc<GridScan>,
    regions: Vec<Region>,
    /// Whether other morsels read the same tile.
    shares_tile: bool,
}

impl Morsel {
    /// The queue of each remote input, with the chunks that this morsel may read from it.
    fn remote_chunks(&self) -> impl Iterator<Item = (&Tickets, Vec<usize>)> {
        /// A box of fill may reach over all chunks of a mask, which are not held at once.
        const MOST_AWAITED: usize = 256;
        self.grid.outputs.iter().filter_map(|&(column, input)| {
            let input = Some(&self.grid.inputs[input?]).filter(|input| input.tickets.has_any())?;
            let variable = self.grid.grid.variable(column)?;
            let regions = self.regions.iter().filter(|region| !(region.is_fill && input.is_tiled));
            let chunks = regions.flat_map(|region| input.chunks_within(variable, &self.grid.selection, &region.sides));
            Some((&input.tickets, chunks.take(MOST_AWAITED).collect()))
        })
    }
}

impl Scan {
    pub fn plan(grids: &[Arc<Grid>], request: &ScanRequest) -> Result<Self> {
        let mut scan = Self {
            grids: Vec::new(),
            morsels: Vec::new(),
            fill_morsels: Vec::new(),
            cache: Cache::default(),
            batch_rows: request.batch_rows.min(MAX_SLAB_CELLS),
            warnings: Vec::new(),
        };
        // One for each variable, through all the files.
        let mut queues = Vec::new();
        for grid in grids {
            let (mut planned, Cover { regions, fill }) = GridScan::plan(grid, request)?;
            planned.number = scan.grids.len();
            planned.read_ahead(&mut queues);
            let row_bytes: usize = planned.inputs.iter().map(|input| input.array.cell_bytes()).sum();
            scan.batch_rows = scan.batch_rows.min(MAX_BATCH_BYTES / row_bytes.max(1)).max(1);
            let planned = Arc::new(planned);
            scan.add_morsels(&planned, regions);
            let fill_morsels = fill.into_iter().flat_map(|fill| fill.divide(request.threads));
            scan.fill_morsels.extend(fill_morsels.map(|morsel| (planned.clone(), morsel)));
            scan.grids.push(planned);
            scan.warnings.extend(
                request.columns.iter().filter_map(|(column, _)| grid.variable(*column)?.decoding.warning.clone()),
            );
        }
        scan.warnings.sort_unstable();
        scan.warnings.dedup();
        Ok(scan)
    }

    /// What a scan would make of the fill.
    pub fn fill(grids: &[Arc<Grid>], request: &ScanRequest) -> Result<FillEstimate> {
        let mut estimate = FillEstimate::default();
        let add = |total: &mut u64, more: u64| *total = total.saturating_add(more);
        for grid in grids {
            let Cover { regions, fill: chosen } = GridScan::plan(grid, request)?.1;
            let (fill, stored): (Vec<_>, Vec<_>) = regions.into_iter().partition(|region| region.is_fill);
            add(&mut estimate.stored_cells, Region::total_cells(&stored));
            let (fill, rows) = match &chosen {
                Some(FillMorsel { shortcut, regions }) => (regions, shortcut.rows(regions)),
                None => (&fill, Region::total_rows(&fill)),
            };
            add(&mut estimate.cells, Region::total_cells(fill));
            add(&mut estimate.rows, rows);
        }
        Ok(estimate)
    }

    fn add_morsels(&mut self, grid: &Arc<GridScan>, regions: Vec<Region>) {
        // A stored tile costs a whole chunk, however few of its cells are selected.
        let chunk_cells = |input: &input::Input| input.array.axes.iter().map(|axis| axis.chunk_len).product::<u64>();
        let tile_cost = grid.inputs.iter().filter(|input| input.is_tiled).map(chunk_cells).max().unwrap_or(0);
        let mut room = 0;
        for region in regions {
            let rows = region.rows();
            if rows > MAX_REGION_ROWS {
                let parts = region.split(rows.div_ceil(MAX_REGION_ROWS / 2).min(MAX_PARTS));
                self.morsels.extend(parts.into_iter().map(|part| Morsel {
                    grid: grid.clone(),
                    regions: vec![part],
                    shares_tile: true,
                }));
                room = 0;
                continue;
            }
            let cost = if region.is_fill { rows } else { rows.max(tile_cost) };
            match self.morsels.last_mut() {
                Some(morsel) if cost <= room => morsel.regions.push(region),
                _ => {
                    self.morsels.push(Morsel { grid: grid.clone(), regions: vec![region], shares_tile: false });
                    room = MORSEL_ROWS;
                }
            }
            room = room.saturating_sub(cost);
        }
    }
}

impl Morsels for Scan {
    fn count(&self) -> usize {
        self.morsels.len() + self.fill_morsels.len()
    }

    fn cursor_bytes(&self) -> usize {
        let chunk_bytes = |input: &input::Input| input.array.chunk_bytes();
        let stored = |grid: &Arc<GridScan>| {
            grid.inputs.iter().filter(|input| !input.stored.is_empty()).map(chunk_bytes).fold(0, usize::saturating_add)
        };
        // A chunk is held twice while it is decoded.
        self.grids.iter().map(stored).max().unwrap_or(0).saturating_mul(2)
    }

    fn poll(&self, morsel: usize, waker: &Waker) -> Poll<()> {
        // Those that follow are fill, and read no chunk.
        let Some(morsel) = self.morsels.get(morsel) else { return Poll::Ready(()) };
        // Each is asked, since that starts its requests.
        let polls = morsel.remote_chunks().map(|(tickets, chunks)| tickets.poll(&chunks, waker));
        if polls.filter(Poll::is_pending).count() == 0 { Poll::Ready(()) } else { Poll::Pending }
    }

    fn open(self: Arc<Self>, morsel: usize) -> querna_source::Result<Box<dyn Cursor>> {
        let Some(number) = morsel.checked_sub(self.morsels.len()) else {
            return Ok(Box::new(GridCursor::new(self, morsel)));
        };
        let (grid, fill) = &self.fill_morsels[number];
        Ok(Box::new(FillCursor::new(grid.clone(), fill, self.batch_rows)))
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        Counts::of(self.grids.iter().flat_map(|grid| &grid.inputs))
    }

    fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }
}

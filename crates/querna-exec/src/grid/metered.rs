//! Counts the rows and the time of a grid, for `EXPLAIN ANALYZE`. The time includes that of its inputs.

use std::sync::Arc;

use querna_source::Result;
use querna_source::grid::{Block, Grid, GridScan, GridShape, Host, Tile, TileReader};

use crate::meter::Meter;

pub(super) struct Metered<T> {
    pub grid: T,
    pub meter: Meter,
}

impl Grid for Metered<Arc<dyn Grid>> {
    fn shape(&self) -> &GridShape {
        self.grid.shape()
    }

    fn stored(&self) -> Result<Option<Vec<Block>>> {
        self.grid.stored()
    }

    fn scan(self: Arc<Self>, blocks: &[Block], host: &dyn Host) -> Result<Arc<dyn GridScan>> {
        let scan = self.meter.time(|| self.grid.clone().scan(blocks, host))?;
        Ok(Arc::new(Metered { grid: scan, meter: self.meter.clone() }))
    }
}

impl GridScan for Metered<Arc<dyn GridScan>> {
    fn open(self: Arc<Self>, block: usize) -> Result<Box<dyn TileReader>> {
        let reader = self.meter.time(|| self.grid.clone().open(block))?;
        Ok(Box::new(Metered { grid: reader, meter: self.meter.clone() }))
    }
}

impl TileReader for Metered<Box<dyn TileReader>> {
    fn read(&mut self, cells: &Block) -> Result<Tile> {
        let tile = self.meter.time(|| self.grid.read(cells))?;
        self.meter.count(tile.marks.as_ref().map_or(cells.cells() as usize, |marks| marks.count_set_bits()));
        Ok(tile)
    }
}

//! The tiles of a grid, whose cells lie end to end in columns.

use bytemuck::{Pod, Zeroable};

use crate::driver::{Buffer, Grid, Module, args};
use crate::error::require;
use crate::{Device, DeviceColumn, DeviceRows, MAX_ROWS, Result};

/// The rows that the cells of one tile pick in turn, as a coordinate does in C order. Mirrors `Cycle` in `tiles.cu`.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Cycle {
    /// The first row.
    pub first: u32,
    /// How many rows there are before the first comes again.
    pub count: u32,
    /// How many cells in a row pick each.
    pub repeats: u32,
}

/// Where each tile starts among the cells.
pub struct DeviceTiles {
    starts: Buffer<u32>,
    cells: usize,
}

impl DeviceTiles {
    /// Tiles of so many cells each.
    pub fn new(device: &Device, lengths: impl IntoIterator<Item = usize>) -> Result<Self> {
        let (mut starts, mut cells) = (Vec::new(), 0);
        for length in lengths {
            require(length > 0 && length <= MAX_ROWS - cells, "a tile has no cells, or too many")?;
            starts.push(cells as u32);
            cells += length;
        }
        Ok(Self { starts: Buffer::from_slice(&device.context, &starts)?, cells })
    }

    /// The number of cells in all tiles.
    pub fn cells(&self) -> usize {
        self.cells
    }

    /// A pick from `source_len` rows for each cell, by the cycle of its tile.
    pub fn picks(&self, cycles: &[Cycle], source_len: usize) -> Result<DeviceRows> {
        let is_sound =
            |it: &Cycle| it.count > 0 && it.repeats > 0 && it.first as usize + it.count as usize <= source_len;
        require(cycles.len() == self.starts.len() && cycles.iter().all(is_sound), "a cycle is out of bounds")?;
        let context = self.starts.context();
        let (cycles, out) = (Buffer::from_slice(context, cycles)?, Buffer::<u32>::new(context, self.cells)?);
        let (tiles, cells) = (self.starts.len() as u32, self.cells as u32);
        let arguments = args![self.starts.address(), tiles, cells, cycles.address(), out.address()];
        // SAFETY: There is a cycle for each tile, room for each cell, and every cycle stays below `source_len`.
        unsafe {
            context.launch(Module::Tiles, "cycle_in_tiles", Grid::Tiles(self.cells), arguments)?;
            Ok(DeviceRows::list(out, source_len, false))
        }
    }

    /// For each tile, whether it is fill: one value, or NULL, in all its cells of each column.
    pub fn are_fill(&self, columns: &[DeviceColumn]) -> Result<Vec<bool>> {
        let context = self.starts.context();
        let is_varied = Buffer::<u32>::filled(context, self.starts.len(), 0)?;
        for column in columns {
            column.require_in(context)?;
            require(column.len() == self.cells, "a column does not have the cells of the tiles")?;
            let (tiles, cells) = (self.starts.len() as u32, self.cells as u32);
            let arguments = args![self.starts.address(), tiles, cells, column.arg(), is_varied.address()];
            // SAFETY: The column has every cell, and there is a flag for each tile.
            unsafe { context.launch(Module::Tiles, "mark_varied_tiles", Grid::Tiles(self.cells), arguments) }?;
        }
        Ok(is_varied.to_vec()?.into_iter().map(|flag| flag == 0).collect())
    }
}

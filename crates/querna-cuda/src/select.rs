//! Prefix sums, and sets of marked rows that can be listed and ranked.

use crate::driver::{Buffer, Grid, Module, TILE, WARP, args};
use crate::{DeviceColumn, Result};

/// The sum of the counts before each place, and after the last their total.
pub(crate) fn prefix_sums(counts: &Buffer<u32>) -> Result<Buffer<u64>> {
    let (context, len) = (counts.context(), counts.len());
    let tiles = Buffer::<u64>::new(context, len.div_ceil(TILE))?;
    let starts = Buffer::<u64>::new(context, len + 1)?;
    let (counts, rows, total) = (counts.address(), len as u32, starts.slice(len, 1).address());
    // SAFETY: `tiles` has a place for each tile of `counts`, and `starts` for each count and the total.
    unsafe {
        context.launch(Module::Rows, "scan_tile_sums", Grid::Tiles(len), args![counts, rows, tiles.address()])?;
        let across = args![tiles.address(), tiles.len() as u32, total];
        context.launch(Module::Rows, "scan_across_tiles", Grid::Blocks(1), across)?;
        let within = args![counts, rows, tiles.address(), starts.address()];
        context.launch(Module::Rows, "scan_within_tiles", Grid::Tiles(len), within)?;
    }
    Ok(starts)
}

/// Mirrors `Test` in `rows.cu`.
#[derive(Clone, Copy)]
pub(crate) enum Test {
    IsTrue,
    Equals(u64),
    Differs(u64),
    IsOwnRow,
}

/// The rows of a column that pass a test.
pub(crate) struct Marks {
    bits: Buffer<u32>,
    before: Buffer<u64>,
    rows: usize,
    pub count: usize,
}

impl Marks {
    /// `column` must hold values of up to 64 bits. A float is tested as the bits of a double.
    pub fn new(column: &DeviceColumn, test: Test) -> Result<Self> {
        let (context, rows) = (column.context(), column.len());
        let words = rows.div_ceil(WARP);
        let (bits, counts) = (Buffer::<u32>::new(context, words)?, Buffer::<u32>::new(context, words)?);
        let (test, operand): (u32, u64) = match test {
            Test::IsTrue => (0, 0),
            Test::Equals(operand) => (1, operand),
            Test::Differs(operand) => (2, operand),
            Test::IsOwnRow => (3, 0),
        };
        let arguments = args![column.arg(), rows as u32, test, operand, bits.address(), counts.address()];
        // SAFETY: Both outputs have a word for every 32 rows.
        unsafe { context.launch(Module::Rows, "mark", Grid::Tiles(rows), arguments)? };
        let before = prefix_sums(&counts)?;
        Ok(Self { count: before.get(words)? as usize, bits, before, rows })
    }

    fn arg(&self) -> [u64; 2] {
        [self.bits.address(), self.before.address()]
    }

    /// The marked rows in order.
    pub fn list(&self) -> Result<Buffer<u32>> {
        let out = Buffer::new(self.bits.context(), self.count)?;
        let arguments = args![self.arg(), self.rows as u32, out.address()];
        // SAFETY: Every rank is less than `count`.
        unsafe { out.context().launch(Module::Rows, "list_marked", Grid::Tiles(self.rows), arguments)? };
        Ok(out)
    }

    /// Replaces each row number by its place in [`list`](Self::list).
    ///
    /// # Safety
    /// Each must be one of the rows tested, and the buffer must not have been handed out.
    pub unsafe fn rank(&self, numbers: &Buffer<u32>) -> Result<()> {
        let arguments = args![self.arg(), numbers.len() as u32, numbers.address()];
        // SAFETY: The caller vouches for the numbers.
        unsafe { numbers.context().launch(Module::Rows, "rank_marked", Grid::Tiles(numbers.len()), arguments) }
    }
}

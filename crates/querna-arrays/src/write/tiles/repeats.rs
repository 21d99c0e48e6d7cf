//! Checks that an array which lacks a dimension has the same values at each index of it.

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;
use querna_source::Result;
use querna_source::grid::{Block, Charge, GridShape, Tile, TileColumns};

use super::Tiled;

/// The doubtful columns at the first index of the dimensions that they lack.
pub(super) struct Repeats(Vec<Original>);

struct Original {
    column: usize,
    cells: Block,
    values: ArrayRef,
    _charge: Charge,
}

impl Tiled<'_> {
    /// `None` if they do not fit in memory.
    pub(super) fn repeats(&self) -> Result<Option<Repeats>> {
        let mut originals = Vec::new();
        for &column in &self.doubtful {
            // One block has the chunks of all arrays at once.
            let cells = self.cells_of(column);
            let sides = self.shape.dimensions.iter().enumerate().map(|(at, it)| cells.extent(at).max(it.reach));
            let bytes = sides.fold(self.shape.cell_bytes, u64::saturating_mul);
            if cells.cells() > u32::MAX.into() || bytes > self.host.room() / (1 + self.doubtful.len() as u64) {
                return Ok(None);
            }
            let values = self.values_at(column, &cells)?;
            originals.push(Original {
                _charge: self.host.charge(values.get_array_memory_size()),
                column,
                cells,
                values,
            });
        }
        Ok(Some(Repeats(originals)))
    }
}

impl Repeats {
    /// Whether a tile only repeats them.
    pub(super) fn hold_in(&self, shape: &GridShape, cells: &Block, tile: &Tile) -> Result<bool> {
        for Original { column, cells: own, values, .. } in &self.0 {
            let mut rows = vec![0];
            for (at, stride) in own.strides().into_iter().enumerate() {
                let stride = if own.extent(at) > 1 { stride as u32 } else { 0 };
                let along = |start: u32| cells[at].clone().map(move |index| start + index as u32 * stride);
                rows = rows.into_iter().flat_map(along).collect();
            }
            let found = TileColumns::new(shape, [*column]).batch(cells, tile).columns[0].to_array()?;
            if found.to_data() != take(values, &UInt32Array::from(rows), None)?.to_data() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

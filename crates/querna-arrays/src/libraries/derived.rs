//! An array whose cells are computed from those of others.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;

use crate::element::Element;
use crate::error::{Fault, ensure, too_large};
use crate::model::{Array, Axis, Chunks, StoredChunk, Wanted, for_each_position, slab_shape};
use crate::slabs;

/// No stored bytes vouch for a shape, and each slab that is listed takes memory.
const MAX_SLABS: u64 = 1 << 22;

/// Gives the cells of a box, in C order.
type Compute = Box<dyn Fn(&[Range<u64>]) -> Result<ArrayRef, Fault> + Send + Sync>;

struct Derived {
    axes: Vec<Axis>,
    compute: Compute,
}

/// An array on the axes of `like`, with its name, type and attributes.
pub(super) fn derived(mut like: Array, compute: Compute) -> Result<Array, Fault> {
    // With smaller slabs, each chunk beneath would be decoded many times.
    let cells_of = |shape: &[u64]| shape.iter().fold(1u64, |cells, &len| cells.saturating_mul(len));
    let chunk_shape: Vec<u64> = like.axes.iter().map(|axis| axis.chunk_len).collect();
    let (shape, cell_size) = (like.shape(), like.element.size());
    let cells = cells_of(&slabs::shape(&shape, cell_size)).max(cells_of(&chunk_shape));
    let slabs = Axis::of(&shape, &slab_shape(&shape, cells))?;
    for (axis, slab) in like.axes.iter_mut().zip(&slabs) {
        (axis.chunk_len, axis.stride) = (slab.chunk_len, slab.stride);
    }
    Ok(Array { chunks: derived_in_chunks(slabs, compute), ..like })
}

/// The chunks of an array with these axes, which are in C order.
pub(crate) fn derived_in_chunks(axes: Vec<Axis>, compute: Compute) -> Arc<dyn Chunks> {
    Arc::new(Derived { axes, compute })
}

impl Chunks for Derived {
    fn list(&self, wanted: Wanted) -> Result<Vec<StoredChunk>, Fault> {
        let count = self.axes.iter().map(Axis::chunk_count).fold(1, u64::saturating_mul);
        ensure!(count <= MAX_SLABS, too_large!("it is too large to decode; raw => true gives what is stored"));
        Ok(slabs::list(&self.axes, 0, wanted))
    }

    fn read(&self, chunk: &StoredChunk, _: Option<Vec<u8>>, _: &Element) -> Result<ArrayRef, Fault> {
        let sides = self.axes.iter().zip(&chunk.position).map(|(axis, &index)| axis.chunk_cells(index));
        let sides: Vec<Range<u64>> = sides.collect();
        let cells = (self.compute)(&sides)?;
        let offset_of = |position: &[u64]| -> usize {
            let steps = position.iter().zip(&sides).zip(&self.axes);
            steps.map(|((index, side), axis)| (index - side.start) as usize * axis.stride).sum()
        };
        let last = offset_of(&sides.iter().map(|side| side.end - 1).collect::<Vec<_>>());
        if last < cells.len() {
            return Ok(cells);
        }
        // A chunk at the array's edge has the strides of a whole one, and so gaps between its cells.
        let (mut picks, mut next) = (vec![0; last + 1], 0..);
        for_each_position(&sides, |position| picks[offset_of(position)] = next.next().unwrap_or(0));
        Ok(take(&cells, &UInt32Array::from(picks), None)?)
    }
}

/// An array with its axes in reverse order.
pub(super) fn transposed(mut array: Array) -> Array {
    array.axes.reverse();
    Array { chunks: Arc::new(Reversed { stored: array.chunks, rank: array.axes.len() }), ..array }
}

/// The chunks of an array whose axes are taken in reverse order.
struct Reversed {
    stored: Arc<dyn Chunks>,
    rank: usize,
}

impl Chunks for Reversed {
    fn list(&self, wanted: Wanted) -> Result<Vec<StoredChunk>, Fault> {
        let mut chunks = self.stored.list(&|axis, cells| wanted(self.rank - 1 - axis, cells))?;
        chunks.iter_mut().for_each(|chunk| chunk.position.reverse());
        Ok(chunks)
    }

    fn read(&self, chunk: &StoredChunk, fetched: Option<Vec<u8>>, element: &Element) -> Result<ArrayRef, Fault> {
        let mut stored = chunk.clone();
        stored.position.reverse();
        self.stored.read(&stored, fetched, element)
    }
}

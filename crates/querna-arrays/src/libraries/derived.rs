//! An array whose cells are computed from those of others.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;

use crate::element::Element;
use crate::error::{Fault, ensure, too_large};
use crate::model::{Array, Axis, Chunks, StoredChunk, Wanted, slab_shape};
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
    Ok(Array { chunks: Arc::new(Derived { axes: slabs, compute }), ..like })
}

impl Chunks for Derived {
    fn list(&self, wanted: Wanted) -> Result<Vec<StoredChunk>, Fault> {
        let count = self.axes.iter().map(Axis::chunk_count).fold(1, u64::saturating_mul);
        ensure!(count <= MAX_SLABS, too_large!("it is too large to decode; raw => true gives what is stored"));
        Ok(slabs::list(&self.axes, 0, wanted))
    }

    fn read(&self, chunk: &StoredChunk, _: Option<Vec<u8>>, _: &Element) -> Result<ArrayRef, Fault> {
        let sides = self.axes.iter().zip(&chunk.position).map(|(axis, &index)| axis.chunk_cells(index));
        (self.compute)(&sides.collect::<Vec<_>>())
    }
}

//! Cells that are stored end to end in C order, presented as chunks.

use crate::model::{Axis, StoredChunk, Wanted, for_each_position, slab_shape};

/// A slab of this size fits a core's cache. Measured on three reductions of a grid: an eighth of it is 13% slower, and
/// eight times it no faster.
const SLAB_BYTES: usize = 512 << 10;

pub(crate) fn shape(array_shape: &[u64], cell_size: usize) -> Vec<u64> {
    slab_shape(array_shape, (SLAB_BYTES / cell_size) as u64)
}

/// Saturates, so that a damaged shape fails any comparison with a file's size.
pub(crate) fn total_bytes(axes: &[Axis], cell_size: u64) -> u64 {
    axes.iter().fold(cell_size, |bytes, axis| bytes.saturating_mul(axis.len))
}

/// The wanted slabs, with offsets from the array's first byte. The caller has checked that the file holds them all.
pub(crate) fn list(axes: &[Axis], cell_size: u64, wanted: Wanted) -> Vec<StoredChunk> {
    let mut slabs = Vec::new();
    for_each_position(&axes.iter().map(|axis| 0..axis.chunk_count()).collect::<Vec<_>>(), |position| {
        let (mut first, mut count) = (0, 1);
        for (number, (axis, &index)) in axes.iter().zip(position).enumerate() {
            let cells = axis.chunk_cells(index);
            if !wanted(number, cells.clone()) {
                return;
            }
            (first, count) = (first * axis.len + cells.start, count * (cells.end - cells.start));
        }
        let (offset, size) = (first * cell_size, count * cell_size);
        slabs.push(StoredChunk { position: position.to_vec(), offset, size, ..StoredChunk::default() });
    });
    slabs
}

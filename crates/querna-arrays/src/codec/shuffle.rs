//! Byte shuffling: all first bytes of the cells, then all second bytes, and so on. Leftover bytes stay at the end.

use std::ops::Range;

use querna_kernels::simd::dispatch;

use super::expected::Expected;

/// Cells are put together in blocks of this many bytes, in the first-level cache, so the result is written only once.
const BLOCK_BYTES: usize = 8192;

pub(crate) fn shuffle(bytes: &[u8], size: usize) -> Vec<u8> {
    let cells = bytes.len() / size;
    let mut planes = Vec::with_capacity(bytes.len());
    for plane in 0..size {
        // A shift of whole cells is vectorised, and a stride is not.
        let (shift, planes) = (8 * plane, &mut planes);
        dispatch!(up_to_avx2: match size {
            2 => planes.extend(bytes.as_chunks().0.iter().map(|&cell| (u16::from_le_bytes(cell) >> shift) as u8)),
            4 => planes.extend(bytes.as_chunks().0.iter().map(|&cell| (u32::from_le_bytes(cell) >> shift) as u8)),
            8 => planes.extend(bytes.as_chunks().0.iter().map(|&cell| (u64::from_le_bytes(cell) >> shift) as u8)),
            _ => planes.extend(bytes.chunks_exact(size).map(|cell| cell[plane])),
        })
    }
    planes.extend_from_slice(&bytes[cells * size..]);
    planes
}

pub(super) fn unshuffle(planes: &[u8], size: usize, expected: &Expected) -> Vec<u8> {
    if size <= 1 || planes.len() < size {
        return planes.to_vec();
    }
    let count = planes.len() / size;
    let needed = expected.needed_units(size).unwrap_or_else(|| std::iter::once(0..count).collect());
    let cells_in_block = BLOCK_BYTES.div_ceil(size).min(count);
    let (mut bytes, mut block) = (Vec::with_capacity(planes.len()), vec![0; cells_in_block * size]);
    for cells in needed {
        let end = cells.end.min(count);
        for first in (cells.start..end).step_by(cells_in_block) {
            let cells = first..end.min(first + cells_in_block);
            let block = &mut block[..cells.len() * size];
            interleave(planes, size, cells, block);
            bytes.resize(first * size, 0);
            bytes.extend_from_slice(block);
        }
    }
    bytes.resize(count * size, 0);
    bytes.extend_from_slice(&planes[count * size..]);
    bytes
}

/// Writes these cells to `bytes`.
fn interleave(planes: &[u8], size: usize, cells: Range<usize>, bytes: &mut [u8]) {
    let count = planes.len() / size;
    let plane = move |number: usize| &planes[number * count..][cells.clone()];
    dispatch!(up_to_avx2: match size {
        2 => interleave_fixed::<2>(std::array::from_fn(plane), bytes),
        4 => interleave_fixed::<4>(std::array::from_fn(plane), bytes),
        8 => interleave_fixed::<8>(std::array::from_fn(plane), bytes),
        _ => {
            for number in 0..size {
                bytes.chunks_exact_mut(size).zip(plane(number)).for_each(|(cell, &byte)| cell[number] = byte);
            }
        }
    })
}

/// With the width known and the bounds equal, this compiles to vector unpacks.
#[inline(always)]
fn interleave_fixed<const N: usize>(planes: [&[u8]; N], bytes: &mut [u8]) {
    let cells = bytes.as_chunks_mut::<N>().0;
    let len = cells.len();
    let planes: [&[u8]; N] = std::array::from_fn(|number| &planes[number][..len]);
    for at in 0..len {
        cells[at] = std::array::from_fn(|number| planes[number][at]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unshuffling_undoes_shuffling_at_every_size() {
        assert_eq!(shuffle(&[1, 2, 3, 4, 5, 6, 7], 3), [1, 4, 2, 5, 3, 6, 7]);
        let bytes: Vec<u8> = (0..=250).collect();
        for size in 1..20 {
            assert_eq!(unshuffle(&shuffle(&bytes, size), size, &Expected::default()), bytes);
        }
    }
}

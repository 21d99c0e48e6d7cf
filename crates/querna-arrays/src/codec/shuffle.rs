//! Byte shuffling: all first bytes of the cells, then all second bytes, and so on. Leftover bytes stay at the end.

use querna_kernels::simd::dispatch;

pub(crate) fn shuffle(bytes: &[u8], size: usize) -> Vec<u8> {
    let cells = bytes.len() / size;
    let mut planes = Vec::with_capacity(bytes.len());
    for plane in 0..size {
        planes.extend(bytes.chunks_exact(size).map(|cell| cell[plane]));
    }
    planes.extend_from_slice(&bytes[cells * size..]);
    planes
}

pub(super) fn unshuffle(planes: Vec<u8>, size: usize) -> Vec<u8> {
    if size <= 1 || planes.len() < size {
        return planes;
    }
    let whole = planes.len() / size * size;
    let mut bytes = vec![0; planes.len()];
    interleave(&planes[..whole], size, &mut bytes[..whole]);
    bytes[whole..].copy_from_slice(&planes[whole..]);
    bytes
}

fn interleave(planes: &[u8], size: usize, bytes: &mut [u8]) {
    dispatch!(up_to_avx2: {
        match size {
            2 => interleave_fixed::<2>(planes, bytes),
            4 => interleave_fixed::<4>(planes, bytes),
            8 => interleave_fixed::<8>(planes, bytes),
            _ => {
                for (number, plane) in planes.chunks_exact(planes.len() / size).enumerate() {
                    bytes.chunks_exact_mut(size).zip(plane).for_each(|(cell, &byte)| cell[number] = byte);
                }
            }
        }
    })
}

/// With the width known and the bounds equal, this compiles to vector unpacks.
#[inline(always)]
fn interleave_fixed<const N: usize>(planes: &[u8], bytes: &mut [u8]) {
    let cells = bytes.as_chunks_mut::<N>().0;
    let len = cells.len();
    let planes: [&[u8]; N] = std::array::from_fn(|number| &planes[number * len..][..len]);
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
            assert_eq!(unshuffle(shuffle(&bytes, size), size), bytes);
        }
    }
}

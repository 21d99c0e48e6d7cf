//! What AVX-512 does in one instruction and compilers do not find: compressing by a mask, and looking up in registers.

use std::arch::x86_64::*;

use arrow::datatypes::ArrowNativeType;
use querna_kernels::simd::Avx512;

/// The positions of the set bits.
pub(super) fn set_rows(_: Avx512, words: &[u64]) -> Vec<u32> {
    // SAFETY: the first argument proves the features.
    unsafe { compress_rows(words) }
}

/// The values whose bit is set, for values of 4, 8 or 16 bytes. No bit past the last value may be set.
pub(super) fn compress<T: ArrowNativeType>(_: Avx512, values: &[T], words: &[u64]) -> Vec<T> {
    // SAFETY: the first argument proves the features.
    unsafe { compress_values(values, words) }
}

/// A bit of `table` for each of `rows`, which are taken modulo its 1024 bits.
pub(super) fn look_up_bits(_: Avx512, table: [u64; 16], rows: &[u32]) -> Vec<u64> {
    // SAFETY: the first argument proves the features.
    unsafe { permute_bits(table, rows) }
}

#[target_feature(enable = "avx512f,popcnt")]
fn count(words: &[u64]) -> usize {
    words.iter().map(|word| word.count_ones() as usize).sum()
}

#[target_feature(enable = "avx512f,popcnt")]
fn compress_rows(words: &[u64]) -> Vec<u32> {
    let (mut rows, mut length) = (Vec::<u32>::with_capacity(count(words) + 16), 0);
    let mut numbers = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    for &mask in bytemuck::cast_slice::<u64, u16>(words) {
        // SAFETY: `length` is at most the number of set bits, and there is room for a vector after that many.
        unsafe {
            _mm512_storeu_si512(rows.as_mut_ptr().add(length).cast(), _mm512_maskz_compress_epi32(mask, numbers))
        };
        length += mask.count_ones() as usize;
        numbers = _mm512_add_epi32(numbers, _mm512_set1_epi32(16));
    }
    // SAFETY: each store wrote its rows straight after those before it.
    unsafe { rows.set_len(length) };
    rows
}

#[target_feature(enable = "avx512f,popcnt")]
fn compress_values<T: ArrowNativeType>(values: &[T], words: &[u64]) -> Vec<T> {
    assert!(matches!(size_of::<T>(), 4 | 8 | 16));
    let lanes = 64 / size_of::<T>();
    let (mut kept, mut length) = (Vec::<T>::with_capacity(count(words) + lanes), 0);
    let (whole, rest) = values.as_chunks::<64>();
    for (block, &word) in whole.iter().zip(words) {
        for (part, values) in block.chunks_exact(lanes).enumerate() {
            let mask = (word >> (part * lanes)) as usize & ((1 << lanes) - 1);
            // SAFETY: `values` is one vector. `length` is at most the number of set bits, and there is room for a
            // vector after that many. Compressing in a register is much faster than into memory on some processors.
            unsafe {
                let vector = _mm512_loadu_si512(values.as_ptr().cast());
                let packed = match lanes {
                    16 => _mm512_maskz_compress_epi32(mask as u16, vector),
                    8 => _mm512_maskz_compress_epi64(mask as u8, vector),
                    _ => _mm512_maskz_compress_epi64(DOUBLED[mask], vector),
                };
                _mm512_storeu_si512(kept.as_mut_ptr().add(length).cast(), packed);
            }
            length += mask.count_ones() as usize;
        }
    }
    // SAFETY: each store wrote whole values straight after those before it.
    unsafe { kept.set_len(length) };
    kept.extend(rest.iter().enumerate().filter(|(row, _)| words[whole.len()] >> row & 1 == 1).map(|(_, &value)| value));
    kept
}

/// Four bits, each written twice.
const DOUBLED: [u8; 16] = [0, 0x03, 0x0C, 0x0F, 0x30, 0x33, 0x3C, 0x3F, 0xC0, 0xC3, 0xCC, 0xCF, 0xF0, 0xF3, 0xFC, 0xFF];

#[target_feature(enable = "avx512f,popcnt")]
fn permute_bits(table: [u64; 16], rows: &[u32]) -> Vec<u64> {
    // SAFETY: the table is two vectors long.
    let [low, high] = [0, 8].map(|start| unsafe { _mm512_loadu_si512(table[start..].as_ptr().cast()) });
    let sixteen = |rows: [u32; 16]| {
        // SAFETY: the rows are one vector long.
        let rows = unsafe { _mm512_loadu_si512(rows.as_ptr().cast()) };
        let words = _mm512_permutex2var_epi32(low, _mm512_srli_epi32::<5>(rows), high);
        _mm512_test_epi32_mask(_mm512_rorv_epi32(words, rows), _mm512_set1_epi32(1))
    };
    let mut words = vec![0; rows.len() / 64 + 1];
    let (parts, (whole, rest)) = (bytemuck::cast_slice_mut::<u64, u16>(&mut words), rows.as_chunks());
    for (part, &rows) in parts.iter_mut().zip(whole) {
        *part = sixteen(rows);
    }
    parts[whole.len()] = sixteen(std::array::from_fn(|row| rest.get(row).copied().unwrap_or(0)));
    words
}

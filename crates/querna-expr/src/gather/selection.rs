//! Keeps the rows that a mask selects.

use std::cell::OnceCell;

use arrow::array::{Array, ArrayRef};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::ArrowNativeType;
#[cfg(target_arch = "x86_64")]
use querna_kernels::simd::Level;
use querna_kernels::simd::dispatch;

#[cfg(target_arch = "x86_64")]
use super::avx512;
use super::{Picker, pick};
use crate::Result;

/// The rows whose bit is set in a mask. One selection serves all columns of a batch.
pub struct Selection {
    words: Vec<u64>,
    length: usize,
    count: usize,
    rows: OnceCell<Vec<u32>>,
}

impl Selection {
    /// The rows whose bit is set.
    pub fn new(mask: &BooleanBuffer) -> Self {
        let mut words = Vec::with_capacity(mask.len() / 64 + 1);
        words.extend(mask.bit_chunks().iter());
        words.push(mask.bit_chunks().remainder_bits());
        Self { count: crate::lanes::count_bits(&words), words, length: mask.len(), rows: OnceCell::new() }
    }

    /// How many rows are selected.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The selected rows, ascending.
    pub fn rows(&self) -> &[u32] {
        self.rows.get_or_init(|| self.find_rows())
    }

    pub(super) fn find_rows(&self) -> Vec<u32> {
        if self.count < self.words.len() / 4 {
            return sparse_rows(&self.words, self.count);
        }
        #[cfg(target_arch = "x86_64")]
        if let Level::Avx512(isa) = Level::widest() {
            return avx512::set_rows(isa, &self.words);
        }
        if self.count < 2 * self.words.len() {
            sparse_rows(&self.words, self.count)
        } else {
            dense_rows(&self.words, self.count)
        }
    }

    /// The selected ones of `values`, of which there must be one for each bit of the mask.
    pub fn values<T: ArrowNativeType>(&self, values: &[T]) -> Vec<T> {
        assert_eq!(values.len(), self.length);
        // Compressing reads every vector, so it pays once most vectors hold a selected row.
        #[cfg(target_arch = "x86_64")]
        if matches!(size_of::<T>(), 4 | 8 | 16)
            && self.count * 32 >= size_of_val(values)
            && let Level::Avx512(isa) = Level::widest()
        {
            return avx512::compress(isa, values, &self.words);
        }
        super::values(values, self.rows())
    }

    /// The selected rows of an array. Text shares its bytes with the input.
    pub fn array(&self, array: &dyn Array) -> Result<ArrayRef> {
        pick(array, self)
    }
}

impl Picker for Selection {
    fn rows(&self) -> &[u32] {
        self.rows()
    }

    fn values<T: ArrowNativeType>(&self, values: &[T]) -> Vec<T> {
        self.values(values)
    }

    fn nulls(&self, nulls: &NullBuffer) -> Option<NullBuffer> {
        // A filter often drops all of them.
        let valid = nulls.inner().bit_chunks().iter_padded();
        let any_null = valid.zip(&self.words).fold(0, |any, (valid, selected)| any | selected & !valid) != 0;
        any_null.then(|| super::bits(nulls.inner(), self.rows()).into())
    }
}

fn sparse_rows(words: &[u64], count: usize) -> Vec<u32> {
    let mut rows = Vec::with_capacity(count);
    for (&(mut word), first) in words.iter().zip((0..).step_by(64)) {
        while word != 0 {
            rows.push(first + word.trailing_zeros());
            word &= word - 1;
        }
    }
    rows
}

/// Each byte of the mask writes eight rows from a table, and keeps as many as it has set bits.
fn dense_rows(words: &[u64], count: usize) -> Vec<u32> {
    dispatch!(up_to_avx2: {
        static SET_BITS: [[u32; 8]; 256] = {
            let (mut table, mut byte) = ([[0; 8]; 256], 0_usize);
            while byte < 256 {
                let (mut rest, mut place) = (byte, 0);
                while rest != 0 {
                    table[byte][place] = rest.trailing_zeros();
                    (rest, place) = (rest & (rest - 1), place + 1);
                }
                byte += 1;
            }
            table
        };
        let (mut rows, mut length, mut firsts) = (vec![0; count + 8], 0, [0; 8]);
        for word in words {
            for byte in word.to_le_bytes() {
                // All eight are read before any is written, or else the compiler uses no vector.
                let bits = SET_BITS[usize::from(byte)];
                let eight: [u32; 8] = std::array::from_fn(|lane| firsts[lane] + bits[lane]);
                rows[length..length + 8].copy_from_slice(&eight);
                (length, firsts) = (length + byte.count_ones() as usize, firsts.map(|first| first + 8));
            }
        }
        rows.truncate(length);
        rows
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        /// A processor with AVX-512 reaches these only for very sparse masks, or never.
        #[test]
        fn portable_loops_find_the_set_bits(bits in prop::collection::vec(any::<bool>(), 0..300)) {
            let mask = BooleanBuffer::from(bits);
            let (selection, expected) = (Selection::new(&mask), Vec::from_iter(mask.set_indices_u32()));
            prop_assert_eq!(&sparse_rows(&selection.words, selection.count), &expected);
            prop_assert_eq!(&dense_rows(&selection.words, selection.count), &expected);
        }
    }
}

//! The vectorised loops that kernels are made of, each compiled once per instruction set.
//!
//! An operand of one value is a constant. It is repeated across one small block that the loop reads again and again,
//! so one loop serves columns and constants alike.

use std::borrow::Cow;

use arrow::buffer::BooleanBuffer;
use querna_kernels::simd::{dispatch, mask_of, prefetch_beyond};

/// Rows in a block: enough to hide the loop's start, and few enough to stay in the first-level cache. Measured on
/// arithmetic over 6 million rows: 64 and 4,096 are within 3%.
const BLOCK: usize = 512;

struct Operand<'a, T: Copy> {
    values: Cow<'a, [T]>,
    start_mask: usize,
}

impl<'a, T: Copy> Operand<'a, T> {
    fn new(values: &'a [T], rows: usize) -> Self {
        match values {
            [constant] if rows > 1 => Self { values: vec![*constant; BLOCK].into(), start_mask: 0 },
            _ => Self { values: values.into(), start_mask: usize::MAX },
        }
    }

    #[inline(always)]
    fn block(&self, start: usize, rows: usize) -> &[T] {
        &self.values[start & self.start_mask..][..rows]
    }
}

fn last_word(rows: usize, test: impl Fn(usize) -> bool) -> u64 {
    (0..rows).fold(0, |word, row| word | u64::from(test(row)) << row)
}

/// The first `rows` bits of `words`.
pub(crate) fn bitmap(words: Vec<u64>, rows: usize) -> BooleanBuffer {
    BooleanBuffer::new(words.into(), 0, rows)
}

/// `f` of each value.
pub fn map<A: Copy, T, F: Fn(A) -> T>(values: &[A], f: F) -> Vec<T> {
    dispatch!({
        let mut results = Vec::with_capacity(values.len());
        for (result, &value) in results.spare_capacity_mut().iter_mut().zip(values) {
            result.write(f(value));
        }
        // SAFETY: the loop wrote this many. `extend` might not be inlined, and would then lose the wide vectors.
        unsafe { results.set_len(values.len()) };
        results
    })
}

pub(crate) fn count_bits(words: &[u64]) -> usize {
    dispatch!({
        let mut count = 0;
        for word in words {
            count += word.count_ones() as usize;
        }
        count
    })
}

/// `f` of each pair, which also folds something of the pair into a state.
pub(crate) fn zip_fold<A: Copy, T, S: Default, F: Fn(&mut S, A, A) -> T>(
    a: &[A],
    b: &[A],
    rows: usize,
    f: F,
) -> (Vec<T>, S) {
    dispatch!({
        let (a, b) = (Operand::new(a, rows), Operand::new(b, rows));
        let (mut results, mut state) = (Vec::with_capacity(rows), S::default());
        for (index, block) in results.spare_capacity_mut()[..rows].chunks_mut(BLOCK).enumerate() {
            let (a, b) = (a.block(index * BLOCK, block.len()), b.block(index * BLOCK, block.len()));
            for ((result, &a), &b) in block.iter_mut().zip(a).zip(b) {
                result.write(f(&mut state, a, b));
            }
        }
        // SAFETY: the blocks cover `rows` results, and both operands are as long as each block.
        unsafe { results.set_len(rows) };
        (results, state)
    })
}

/// Whether any value passes. It looks at all, since none usually does.
pub fn any<A: Copy, F: Fn(A) -> bool>(values: &[A], f: F) -> bool {
    dispatch!({
        let mut any = false;
        for &value in values {
            any |= f(value);
        }
        any
    })
}

/// Whether each value passes.
pub fn test<A: Copy, F: Fn(A) -> bool>(values: &[A], f: F) -> BooleanBuffer {
    dispatch!({
        let (whole, rest) = values.as_chunks::<64>();
        let mut words = vec![last_word(rest.len(), |row| f(rest[row])); whole.len() + 1];
        for (out, values) in words.iter_mut().zip(whole) {
            prefetch_beyond(values.as_ptr(), 64);
            *out = mask_of(|row| f(values[row]));
        }
        bitmap(words, values.len())
    })
}

/// Whether each value equals any of a few.
pub(crate) fn test_any<A: Copy + Eq>(values: &[A], wanted: &[A]) -> BooleanBuffer {
    dispatch!({
        let (whole, rest) = values.as_chunks::<64>();
        let mut words = vec![last_word(rest.len(), |row| wanted.contains(&rest[row])); whole.len() + 1];
        for (out, values) in words.iter_mut().zip(whole) {
            let mut found = 0;
            for &wanted in wanted {
                found |= mask_of(|row| values[row] == wanted);
            }
            *out = found;
        }
        bitmap(words, values.len())
    })
}

/// Whether each pair passes.
pub(crate) fn test_pairs<A: Copy, F: Fn(A, A) -> bool>(a: &[A], b: &[A], rows: usize, f: F) -> BooleanBuffer {
    dispatch!({
        let (a, b) = (Operand::new(a, rows), Operand::new(b, rows));
        let (a_rest, b_rest) = (a.block(rows / 64 * 64, rows % 64), b.block(rows / 64 * 64, rows % 64));
        let mut words = vec![last_word(rows % 64, |row| f(a_rest[row], b_rest[row])); rows / 64 + 1];
        for (index, out) in words[..rows / 64].iter_mut().enumerate() {
            let (a, b) = (a.block(index * 64, 64), b.block(index * 64, 64));
            *out = mask_of(|row| f(a[row], b[row]));
        }
        bitmap(words, rows)
    })
}

/// `set` where the mask is set, and `unset` elsewhere.
pub(crate) fn select<T: Copy>(mask: &BooleanBuffer, set: &[T], unset: &[T]) -> Vec<T> {
    dispatch!({
        let rows = mask.len();
        let (set, unset) = (Operand::new(set, rows), Operand::new(unset, rows));
        let words: Vec<u64> = mask.bit_chunks().iter_padded().collect();
        let mut results = Vec::with_capacity(rows);
        let (whole, rest) = results.spare_capacity_mut()[..rows].as_chunks_mut::<64>();
        for (index, block) in whole.iter_mut().enumerate() {
            let (word, set, unset) = (words[index], set.block(index * 64, 64), unset.block(index * 64, 64));
            let mut chosen = [unset[0]; 64];
            for row in 0..64 {
                chosen[row] = std::hint::select_unpredictable(word >> row & 1 == 1, set[row], unset[row]);
            }
            block.write_copy_of_slice(&chosen);
        }
        for (row, result) in (rows / 64 * 64..).zip(rest) {
            result.write(if mask.value(row) { &set } else { &unset }.block(row, 1)[0]);
        }
        // SAFETY: the whole blocks and the rest cover `rows` results.
        unsafe { results.set_len(rows) };
        results
    })
}

/// `f` of each pair.
pub(crate) fn zip<A: Copy, T>(a: &[A], b: &[A], rows: usize, f: impl Fn(A, A) -> T) -> Vec<T> {
    zip_fold(a, b, rows, |(): &mut (), a, b| f(a, b)).0
}

/// `rows` copies of one bit.
pub(crate) fn repeat_bit(bit: bool, rows: usize) -> BooleanBuffer {
    if bit { BooleanBuffer::new_set(rows) } else { BooleanBuffer::new_unset(rows) }
}

/// A bit for each row, from as many or from one.
pub(crate) fn expand_bits(bits: &BooleanBuffer, rows: usize) -> BooleanBuffer {
    if bits.len() == rows { bits.clone() } else { repeat_bit(bits.value(0), rows) }
}

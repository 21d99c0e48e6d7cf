//! A set of small numbers, one bit each.

use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::buffer::BooleanBuffer;
use querna_kernels::simd::{dispatch, prefetch_beyond};
use querna_source::Result;

use crate::context::Context;
use crate::parallel_vec;

/// The words that one task merges or counts. Measured on TPC-H in memory: a quarter of it and four times it are within
/// 1%.
const STRIPE: usize = 1 << 14;

pub(crate) struct Bitmap {
    /// 32 bits wide, so that a vector gathers twice as many. The last word is always zero.
    words: Vec<u32>,
}

/// How many members a bitmap has, in all and before each stripe.
pub(crate) struct MemberCounts {
    pub(crate) total: u32,
    before: Vec<u32>,
}

impl Bitmap {
    /// A set of numbers below `domain`, from calling `insert` on each of `parts`, which have `rows` rows in all.
    ///
    /// Threads fill copies of their own, since they would fight over the cache lines of a shared one.
    pub(crate) fn build<P: Sync>(
        context: &Context,
        domain: usize,
        (parts, rows): (&[P], usize),
        insert: impl Fn(&P, &mut Self) -> Result<()> + Sync,
    ) -> Result<Self> {
        let words = domain.div_ceil(32) + 1;
        // Clearing and merging a word costs a small part of what setting a bit does.
        let copy_count = (4 * rows / words).clamp(1, context.threads()).min(parts.len().max(1));
        let unclaimed = AtomicUsize::new(0);
        let fill = |_| {
            let words = if copy_count == 1 { parallel_vec::filled(context, words, || 0)? } else { vec![0; words] };
            let mut copy = Self { words };
            let mut claimed = std::iter::from_fn(|| parts.get(unclaimed.fetch_add(1, Ordering::Relaxed)));
            claimed.try_for_each(|part| insert(part, &mut copy)).map(|()| copy)
        };
        let mut copies = context.map(0..copy_count, fill)?;
        let mut all = copies.swap_remove(0);
        if !copies.is_empty() {
            context.map(all.words.chunks_mut(STRIPE).enumerate(), |(index, stripe)| {
                for copy in &copies {
                    stripe.iter_mut().zip(&copy.words[index * STRIPE..]).for_each(|(word, other)| *word |= other);
                }
                Ok(())
            })?;
        }
        Ok(all)
    }

    #[inline(always)]
    pub(crate) fn insert(&mut self, number: u32) {
        self.insert_bits(number as usize / 32, 1 << (number % 32));
    }

    #[inline(always)]
    pub(crate) fn insert_bits(&mut self, word: usize, bits: u32) {
        self.words[word] |= bits;
    }

    pub(crate) fn words(&self) -> &[u32] {
        &self.words
    }

    pub(crate) fn count(&self, context: &Context) -> Result<MemberCounts> {
        let stripe_counts = context.map(self.words.chunks(STRIPE), |stripe| Ok(count(stripe)))?;
        let (mut before, mut total) = (Vec::with_capacity(stripe_counts.len()), 0);
        for count in stripe_counts {
            before.push(total);
            total += count;
        }
        Ok(MemberCounts { before, total })
    }

    /// How many members come before each word.
    pub(crate) fn ranks(&self, context: &Context, counts: &MemberCounts) -> Result<Vec<u32>> {
        let stripes: Vec<_> = self.words.chunks(STRIPE).collect();
        let lengths: Vec<_> = stripes.iter().map(|stripe| stripe.len()).collect();
        parallel_vec::from_parts(context, &lengths, |index| count_before(stripes[index], counts.before[index]))
    }

    /// For each value, whether the word that `place` names has all the bits that it names. Words past the end have none.
    pub(crate) fn test<T: Copy>(&self, values: &[T], place: impl Fn(T) -> (u32, u32)) -> BooleanBuffer {
        BooleanBuffer::new(test(&self.words, values, place).into(), 0, values.len())
    }

    /// For each value, whether its `number` is a member.
    pub(crate) fn contains<T: Copy>(&self, values: &[T], number: impl Fn(T) -> u32 + Copy) -> BooleanBuffer {
        let mut masks = test_clustered(&self.words, values, number);
        masks.extend(test(&self.words, &values[32 * masks.len()..], |value| place_of(number(value))));
        BooleanBuffer::new(masks.into(), 0, values.len())
    }
}

/// The word of a number, and its bit in that.
#[inline(always)]
pub(crate) fn place_of(number: u32) -> (u32, u32) {
    (number / 32, 1 << (number % 32))
}

/// Tests blocks of 32 values, for as long as most lie close together, as the keys of a table in their order do.
/// Measured on 64-bit keys: 0.75 ns for a value, against 1.6 ns with a load for each (Skylake).
fn test_clustered<T: Copy>(words: &[u32], values: &[T], number: impl Fn(T) -> u32 + Copy) -> Vec<u32> {
    dispatch!({
        let (mut masks, mut scattered) = (Vec::with_capacity(values.len().div_ceil(32)), 0);
        for block in values.as_chunks::<32>().0 {
            prefetch_beyond(block.as_ptr(), 32);
            let mask = match test_window(words, block, number) {
                Some(mask) => mask,
                None if scattered > 1 + masks.len() / 2 => break,
                None => {
                    scattered += 1;
                    let has = |(word, bit): (u32, u32)| words.get(word as usize).is_some_and(|word| word & bit != 0);
                    block.iter().rfold(0, |mask, &value| mask << 1 | u32::from(has(place_of(number(value)))))
                }
            };
            masks.push(mask.to_le());
        }
        masks
    })
}

/// Tests values against the four words from that of the first, unless some lie elsewhere.
#[inline(always)]
fn test_window<T: Copy>(words: &[u32], values: &[T; 32], number: impl Fn(T) -> u32) -> Option<u32> {
    let start = number(values[0]) / 32 * 32;
    let &[a, b, c, d] = words.get(start as usize / 32..)?.first_chunk()?;
    if number(values[31]).wrapping_sub(start) >= 128 {
        return None;
    }
    let (mut mask, mut reach) = (0, 0);
    for (lane, &value) in (0_u32..).zip(values) {
        let bit = number(value).wrapping_sub(start);
        let (low, high) = if bit & 32 == 0 { (a, c) } else { (b, d) };
        let word = if bit & 64 == 0 { low } else { high };
        mask |= (word >> (bit % 32) & 1) << lane;
        reach |= bit;
    }
    (reach < 128).then_some(mask)
}

fn test<T: Copy>(words: &[u32], values: &[T], place: impl Fn(T) -> (u32, u32)) -> Vec<u32> {
    dispatch!({
        let mut masks = vec![0; values.len().div_ceil(32)];
        let Some(last) = words.len().checked_sub(1) else { return masks };
        // With indices that fit an `i32`, one gather fills a whole vector.
        let last = last.min(i32::MAX as usize) as u32;
        let words = &words[..=last as usize];
        for (mask, values) in masks.iter_mut().zip(values.chunks(32)) {
            prefetch_beyond(values.as_ptr(), 32);
            let mut found = 0;
            for (lane, &value) in (0_u32..).zip(values) {
                let (word, bits) = place(value);
                found |= u32::from(words[last.min(word) as usize] & bits == bits) << lane;
            }
            *mask = found.to_le();
        }
        masks
    })
}

fn count(words: &[u32]) -> u32 {
    dispatch!(up_to_avx2: {
        words.iter().map(|word| word.count_ones()).sum()
    })
}

fn count_before(words: &[u32], earlier: u32) -> Vec<u32> {
    dispatch!(up_to_avx2: {
        let (mut before, mut total) = (vec![0; words.len()], earlier);
        for (before, word) in before.iter_mut().zip(words) {
            *before = total;
            total += word.count_ones();
        }
        before
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn clustered_and_scattered_numbers_are_found_alike(
            mut words in prop::collection::vec(any::<u32>(), 0..40),
            first in -40..400_i64,
            steps in prop::collection::vec(prop_oneof![150 => 0..4_i64, 1 => -200..200_i64], 0..400),
        ) {
            words.push(0);
            let values: Vec<_> = steps.iter().scan(first, |value, step| Some(std::mem::replace(value, *value + step))).collect();
            let expected = values.iter().map(|&value| (0..32 * words.len() as i64).contains(&value) && words[value as usize / 32] >> (value % 32) & 1 == 1);
            let expected: Vec<_> = expected.collect();
            prop_assert_eq!(Bitmap { words }.contains(&values, |value| value as u32).iter().collect::<Vec<_>>(), expected);
        }
    }

    #[test]
    fn only_clustered_numbers_are_tested_by_windows() {
        let blocks = |step: u32| test_clustered(&[1; 4000], &Vec::from_iter(0..1024), |row: u32| row * step).len();
        assert_eq!((blocks(2), blocks(100)), (32, 3));
    }
}

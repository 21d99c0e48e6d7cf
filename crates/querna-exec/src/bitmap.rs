//! A set of small numbers, one bit each.

use std::sync::atomic::{AtomicUsize, Ordering};

use arrow::buffer::BooleanBuffer;
use querna_expr::vectorised;
use querna_plan::{Result, Workers};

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
pub(crate) struct Counts {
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
        let copies = (4 * rows / words).clamp(1, context.threads()).min(parts.len().max(1));
        let unclaimed = AtomicUsize::new(0);
        let fill = |_| {
            let words = if copies == 1 { parallel_vec::filled(context, words, || 0)? } else { vec![0; words] };
            let mut copy = Self { words };
            let mut claimed = std::iter::from_fn(|| parts.get(unclaimed.fetch_add(1, Ordering::Relaxed)));
            claimed.try_for_each(|part| insert(part, &mut copy)).map(|()| copy)
        };
        let mut copies = context.map(0..copies, fill)?;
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

    pub(crate) fn count(&self, context: &Context) -> Result<Counts> {
        let (mut before, mut total) = (context.map(self.words.chunks(STRIPE), |stripe| Ok(count(stripe)))?, 0);
        for count in &mut before {
            total += std::mem::replace(count, total);
        }
        Ok(Counts { before, total })
    }

    /// How many members come before each word.
    pub(crate) fn ranks(&self, context: &Context, counts: &Counts) -> Result<Vec<u32>> {
        let stripes: Vec<_> = self.words.chunks(STRIPE).collect();
        let lengths: Vec<_> = stripes.iter().map(|stripe| stripe.len()).collect();
        parallel_vec::from_parts(context, &lengths, |index| count_before(stripes[index], counts.before[index]))
    }

    /// For each value, whether the word that `place` names has all the bits that it names. Words past the end have none.
    pub(crate) fn test<T: Copy>(&self, values: &[T], place: impl Fn(T) -> (u32, u32)) -> BooleanBuffer {
        BooleanBuffer::new(test(&self.words, values, place).into(), 0, values.len())
    }
}

vectorised! {
    fn test<T: Copy>(words: &[u32], values: &[T], place: impl Fn(T) -> (u32, u32)) -> Vec<u32> {
        let mut masks = vec![0; values.len().div_ceil(32)];
        let Some(last) = words.len().checked_sub(1) else { return masks };
        for (mask, values) in masks.iter_mut().zip(values.chunks(32)) {
            for (lane, &value) in (0_u32..).zip(values) {
                let (word, bits) = place(value);
                *mask |= u32::from(words[last.min(word as usize)] & bits == bits) << lane;
            }
            *mask = mask.to_le();
        }
        masks
    }
}

vectorised! {
    up_to_avx2:
    fn count(words: &[u32]) -> u32 {
        words.iter().map(|word| word.count_ones()).sum()
    }
}

vectorised! {
    up_to_avx2:
    fn count_before(words: &[u32], earlier: u32) -> Vec<u32> {
        let (mut before, mut total) = (vec![0; words.len()], earlier);
        for (before, word) in before.iter_mut().zip(words) {
            *before = total;
            total += word.count_ones();
        }
        before
    }
}

//! A set of small numbers, one bit each.

use arrow::buffer::BooleanBuffer;
use querna_expr::vectorised;
use querna_plan::{Result, Workers};

use crate::context::Context;

pub(crate) struct Bitmap {
    /// 32 bits wide, so that a vector gathers twice as many. The last word is always zero.
    words: Vec<u32>,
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
        let copies = (4 * rows / words).clamp(1, context.threads());
        let fill = |parts: &[P]| {
            let mut copy = Self { words: vec![0; words] };
            parts.iter().try_for_each(|part| insert(part, &mut copy)).map(|()| copy)
        };
        let mut copies = context.map(parts.chunks(parts.len().div_ceil(copies).max(1)), fill)?;
        let mut all = copies.pop().unwrap_or_else(|| Self { words: vec![0; words] });
        if !copies.is_empty() {
            const STRIPE: usize = 1 << 16;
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

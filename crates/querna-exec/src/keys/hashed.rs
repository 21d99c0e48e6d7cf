//! Byte strings with their hashes, which cost too much to find again at each step of a group-by.

use std::ops::Range;

use querna_expr::gather;
use querna_kernels::murmur3::Variant;
use querna_kernels::simd::prefetch;

use super::ByteKeys;

/// The number of a key that a table lacks.
pub(crate) const ABSENT: u32 = u32::MAX;

/// So many candidates are fetched together, and are still in the first-level cache when they are compared.
const FETCHED_TOGETHER: usize = 128;

#[derive(Clone)]
pub(crate) struct HashedKeys {
    pub(crate) strings: ByteKeys,
    pub(crate) hashes: Vec<u32>,
    pub(super) variant: Variant,
}

impl HashedKeys {
    pub(super) fn new(strings: ByteKeys, variant: Variant) -> Self {
        Self { hashes: strings.hashes(variant, 0), strings, variant }
    }

    pub(super) fn memory_size(&self) -> usize {
        self.strings.memory_size() + size_of_val(&self.hashes[..])
    }

    pub(super) fn take(&self, rows: &[u32]) -> Self {
        Self { strings: self.strings.take(rows), hashes: gather::values(&self.hashes, rows), variant: self.variant }
    }

    pub(super) fn append(&mut self, other: &Self) {
        self.strings.append(&other.strings);
        self.hashes.extend_from_slice(&other.hashes);
    }

    #[inline]
    pub(super) fn push_from(&mut self, other: &Self, row: usize) {
        self.strings.push(other.strings.padded(row));
        self.hashes.push(other.hashes[row]);
    }

    /// No keys, and room for as many as these.
    pub(super) fn same_room(&self) -> Self {
        Self { strings: self.strings.same_room(), hashes: Vec::with_capacity(self.hashes.len()), variant: self.variant }
    }

    /// Given for each of `rows` a number that was found by its hash alone, or [`ABSENT`], tells which of those stand for
    /// another key. Comparing apart from the search lets the cache misses overlap.
    pub(crate) fn false_matches<'a>(
        &self,
        rows: Range<usize>,
        candidates: &[u32],
        key_of: impl Fn(u32) -> &'a [u8],
    ) -> Vec<u32> {
        let (mut found, mut places, mut mistaken) = (0, vec![0; candidates.len() + 1], Vec::new());
        for (place, &candidate) in (0..).zip(candidates) {
            places[found] = place;
            found += usize::from(candidate != ABSENT);
        }
        let mut keys = Vec::with_capacity(FETCHED_TOGETHER);
        for places in places[..found].chunks(FETCHED_TOGETHER) {
            keys.extend(places.iter().map(|&place| key_of(candidates[place as usize])));
            keys.iter()
                .for_each(|key| [key.as_ptr_range().start, key.as_ptr_range().end].into_iter().for_each(prefetch));
            for (&place, key) in places.iter().zip(keys.drain(..)) {
                if self.strings.get(rows.start + place as usize) != key {
                    mistaken.push(place);
                }
            }
        }
        mistaken
    }
}

//! Keys of any types as strings of bytes.

use std::ops::Range;

use querna_expr::padded::{Padded, SLACK};
use querna_kernels::hash::murmur3_strings;
use querna_kernels::murmur3::Variant;
use querna_kernels::simd::prefetch;
use querna_source::Error;

/// How many keys ahead of its copy one is requested.
const PREFETCH_KEYS: usize = 16;

/// Byte strings laid end to end.
#[derive(Clone)]
pub(crate) struct ByteKeys {
    /// Where each starts, and where the last ends.
    pub(super) offsets: Vec<usize>,
    pub(super) bytes: Vec<u8>,
}

impl Default for ByteKeys {
    fn default() -> Self {
        Self::with_capacity(0, 0)
    }
}

impl ByteKeys {
    pub(crate) fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    pub(crate) fn memory_size(&self) -> usize {
        self.bytes.len() + size_of_val(&self.offsets[1..])
    }

    #[inline]
    pub(crate) fn get(&self, row: usize) -> &[u8] {
        &self.bytes[self.offsets[row]..self.offsets[row + 1]]
    }

    #[inline]
    pub(super) fn padded(&self, row: usize) -> Padded<'_> {
        Padded::new(&self.bytes[self.offsets[row]..], self.offsets[row + 1] - self.offsets[row])
    }

    #[inline(always)]
    pub(super) fn push(&mut self, key: Padded) {
        key.append_to(&mut self.bytes);
        self.offsets.push(self.bytes.len());
    }

    /// The keys of these rows.
    pub(crate) fn take(&self, rows: &[u32]) -> Self {
        let len = |&row: &u32| self.offsets[row as usize + 1] - self.offsets[row as usize];
        let mut taken = Self::with_capacity(rows.len(), rows.iter().map(len).sum());
        for (place, &row) in rows.iter().enumerate() {
            if let Some(&later) = rows.get(place + PREFETCH_KEYS) {
                let key = self.bytes.as_ptr().wrapping_add(self.offsets[later as usize]);
                [key, key.wrapping_add(SLACK)].into_iter().for_each(prefetch);
            }
            taken.push(self.padded(row as usize));
        }
        taken
    }

    pub(crate) fn append(&mut self, other: &Self) {
        self.offsets.extend(other.offsets[1..].iter().map(|end| self.bytes.len() + end));
        self.bytes.extend_from_slice(&other.bytes);
    }

    /// No keys, and room for a few more than these.
    pub(super) fn same_room(&self) -> Self {
        Self::with_capacity(self.len() + self.len() / 8, self.bytes.len() + self.bytes.len() / 8)
    }

    pub(super) fn with_capacity(keys: usize, bytes: usize) -> Self {
        let mut offsets = Vec::with_capacity(keys + 1);
        offsets.push(0);
        Self { offsets, bytes: Vec::with_capacity(bytes + SLACK) }
    }

    pub(crate) fn iter(&self, rows: Range<usize>) -> impl Iterator<Item = &[u8]> {
        rows.map(|row| self.get(row))
    }

    pub(crate) fn hashes(&self, variant: Variant, seed: u32) -> Vec<u32> {
        murmur3_strings(variant, &self.bytes, &self.offsets, seed)
    }
}

impl<'a> FromIterator<&'a [u8]> for ByteKeys {
    fn from_iter<I: IntoIterator<Item = &'a [u8]>>(keys: I) -> Self {
        let mut all = Self::default();
        keys.into_iter().for_each(|key| all.push(key.into()));
        all
    }
}

pub(super) fn not_text() -> Error {
    Error::internal("a key's text is not UTF-8")
}

//! Turns key columns into values that a table can hold, and those into group numbers.
//!
//! Keys climb a ladder. Columns with known bounds are packed into as few bits as they need: few enough, and the
//! packed key indexes an array; up to 128, and it goes into a hash table as a word. Anything else becomes a string
//! of bytes. Equal keys in SQL's sense, such as `0.0` and `-0.0`, are equal on every rung.

mod bytes;
mod dictionary;
mod grouper;
mod layout;
mod memo;
mod packed;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, LargeBinaryArray};

pub(crate) use bytes::{ByteKeys, ByteLayout, canonical, has_interval};
pub(crate) use grouper::{Grouper, Groups};
pub(crate) use layout::{Encoder, KeyColumn};
pub(crate) use memo::Memo;
pub(crate) use packed::Stored;
use querna_expr::{gather, vectorised};
use querna_kernels::murmur3::Variant;
use querna_kernels::table::{Key, shard_of};
use querna_source::{Error, Result};

/// One encoded key for each row.
#[derive(Clone)]
pub(crate) enum Keys {
    Narrow(Vec<u32>),
    Word(Vec<u64>),
    Wide(Vec<u128>),
    Bytes(ByteKeys),
}

/// Evaluates `$words` for any packed width, with `$wrap` as that width's variant, or else `$bytes`.
macro_rules! match_keys {
    ($keys:expr, ($list:ident, $wrap:pat) => $words:expr, $text:ident => $bytes:expr) => {
        match $keys {
            Keys::Narrow($list) => {
                let $wrap = Keys::Narrow;
                $words
            }
            Keys::Word($list) => {
                let $wrap = Keys::Word;
                $words
            }
            Keys::Wide($list) => {
                let $wrap = Keys::Wide;
                $words
            }
            Keys::Bytes($text) => $bytes,
        }
    };
}

impl Keys {
    pub(crate) fn as_narrow(&self) -> Result<&[u32]> {
        if let Self::Narrow(keys) = self { Ok(keys) } else { Err(mixed_layouts()) }
    }

    pub(crate) fn as_word(&self) -> Result<&[u64]> {
        if let Self::Word(keys) = self { Ok(keys) } else { Err(mixed_layouts()) }
    }

    pub(crate) fn as_wide(&self) -> Result<&[u128]> {
        if let Self::Wide(keys) = self { Ok(keys) } else { Err(mixed_layouts()) }
    }

    pub(crate) fn as_bytes(&self) -> Result<&ByteKeys> {
        if let Self::Bytes(keys) = self { Ok(keys) } else { Err(mixed_layouts()) }
    }

    pub(crate) fn len(&self) -> usize {
        match_keys!(self, (words, _) => words.len(), bytes => bytes.len())
    }

    pub(crate) fn memory_size(&self) -> usize {
        match_keys!(self, (words, _) => size_of_val(&words[..]), bytes => bytes.memory_size())
    }

    pub(crate) fn take(&self, rows: &[u32]) -> Self {
        match_keys!(self, (words, wrap) => wrap(gather::values(words, rows)), bytes => {
            Keys::Bytes(bytes.take(rows))
        })
    }

    pub(crate) fn append(&mut self, other: &Self) -> Result<()> {
        match self {
            Self::Narrow(own) => own.extend(other.as_narrow()?),
            Self::Word(own) => own.extend(other.as_word()?),
            Self::Wide(own) => own.extend(other.as_wide()?),
            Self::Bytes(own) => own.append(other.as_bytes()?),
        }
        Ok(())
    }

    /// The keys as an array that can be spilled.
    pub(crate) fn into_array(self) -> ArrayRef {
        match_keys!(self, (words, _) => Arc::new(LargeBinaryArray::from_iter_values(words.iter().map(bytemuck::bytes_of))), bytes => {
            Arc::new(LargeBinaryArray::from_iter_values(bytes.iter(0..bytes.len())))
        })
    }

    /// Murmur3 of each key. The variants differ only on byte strings.
    pub(crate) fn hashes(&self, variant: Variant) -> Vec<u32> {
        match_keys!(self, (words, _) => hash_words(words), bytes => bytes.hashes(0..bytes.len(), variant))
    }

    /// Keys of this layout, from what [`Self::into_array`] gave.
    pub(crate) fn read_like(&self, array: &ArrayRef) -> Self {
        let keys = array.as_binary::<i64>().iter().flatten();
        match_keys!(self, (_words, wrap) => wrap(keys.map(bytemuck::pod_read_unaligned).collect()), _bytes => Keys::Bytes(keys.collect()))
    }

    /// How many stretches of equal neighbours there are.
    fn count_runs(&self) -> usize {
        match_keys!(self, (words, _) => count_runs(words), bytes => bytes.len())
    }

    /// The key of each stretch of equal neighbours, and for each row the number of its stretch, from `first`.
    fn runs(&self, first: u32) -> (Self, Vec<u32>) {
        match_keys!(self, (words, wrap) => {
            let (keys, numbers) = runs(words, first);
            (wrap(keys), numbers)
        }, bytes => (self.clone(), (first..).take(bytes.len()).collect()))
    }
}

pub(crate) fn mixed_layouts() -> Error {
    Error::internal("keys of different layouts met")
}

pub(crate) fn hash_words<K: Key>(keys: &[K]) -> Vec<u32> {
    let mut hashes = vec![0; keys.len()];
    K::hash_all(keys, &mut hashes);
    hashes
}

vectorised! {
    up_to_avx2:
    fn count_runs<K: Key>(keys: &[K]) -> usize {
        let changes: u32 = keys.iter().zip(keys.iter().skip(1)).map(|(a, b)| u32::from(a != b)).sum();
        keys.len().min(1) + changes as usize
    }
}

fn runs<K: Key>(keys: &[K], first: u32) -> (Vec<K>, Vec<u32>) {
    let mut distinct = keys.to_vec();
    let (mut run, mut previous) = (0, keys.first().copied().unwrap_or_default());
    // Every row writes its key, so that short runs cost no mispredicted branch.
    let number = |&key: &K| {
        run += usize::from(key != previous);
        (distinct[run], previous) = (key, key);
        first + run as u32
    };
    let numbers = keys.iter().map(number).collect();
    distinct.truncate(run + 1);
    (distinct, numbers)
}

/// An order of rows that brings those of each partition together, and otherwise keeps theirs.
pub(crate) struct Partitioning {
    pub(crate) order: Vec<u32>,
    pub(crate) bounds: Bounds,
}

/// Where each partition lies once rows are in order.
pub(crate) struct Bounds(Vec<u32>);

impl Partitioning {
    pub(crate) fn by_hash(hashes: &[u32], bits: u32) -> Self {
        Self::new(hashes.iter().map(|&hash| shard_of(hash, bits)), 1 << bits)
    }

    /// A counting sort of each row's partition number.
    pub(crate) fn new(partitions: impl ExactSizeIterator<Item = usize> + Clone, count: usize) -> Self {
        if count == 1 {
            let rows = partitions.len() as u32;
            return Self { order: (0..rows).collect(), bounds: Bounds(vec![0, rows]) };
        }
        let mut next = vec![0; count + 1];
        partitions.clone().for_each(|partition| next[partition + 1] += 1);
        (0..count).for_each(|partition| next[partition + 1] += next[partition]);
        let (mut order, bounds) = (vec![0; partitions.len()], Bounds(next.clone()));
        for (row, partition) in partitions.enumerate() {
            let place = &mut next[partition];
            order[*place as usize] = row as u32;
            *place += 1;
        }
        Self { order, bounds }
    }
}

impl Bounds {
    pub(crate) fn of(&self, partition: usize) -> Range<usize> {
        self.0[partition] as usize..self.0[partition + 1] as usize
    }
}

//! Turns key columns into values that a table can hold, and those into group numbers.
//!
//! Columns with known bounds are packed into as few bits as they need. With few enough, the packed key indexes an
//! array, and with up to 128 it goes into a hash table as a word. Anything else becomes a string of bytes. Keys that are
//! equal in SQL's sense, such as `0.0` and `-0.0`, are equal in every layout.

mod byte_layout;
mod bytes;
mod dictionary;
mod grouper;
mod hashed;
mod layout;
mod memo;
mod packed;
mod partition;
mod records;
mod repeats;
mod table;

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, LargeBinaryArray};

pub(crate) use byte_layout::ByteLayout;
pub(crate) use bytes::ByteKeys;
pub(crate) use grouper::Grouper;
pub(crate) use hashed::{ABSENT, HashedKeys};
pub(crate) use layout::{Encoder, KeyColumn};
pub(crate) use memo::Memo;
pub(crate) use packed::Stored;
pub(crate) use partition::{PartitionBounds, Partitioning};
use querna_expr::gather;
pub(crate) use querna_kernels::reduce::Groups;
use querna_kernels::reduce::count_runs;
use querna_kernels::table::Key;
use querna_source::{Error, Result};

/// One encoded key for each row.
#[derive(Clone)]
pub(crate) enum EncodedKeys {
    Narrow(Vec<u32>),
    Word(Vec<u64>),
    Wide(Vec<u128>),
    Bytes(HashedKeys),
}

/// Evaluates `$words` for any packed width, with `$wrap` as that width's variant, or else `$bytes`.
macro_rules! match_keys {
    ($keys:expr, ($list:ident, $wrap:pat) => $words:expr, $text:ident => $bytes:expr) => {
        match $keys {
            EncodedKeys::Narrow($list) => {
                let $wrap = EncodedKeys::Narrow;
                $words
            }
            EncodedKeys::Word($list) => {
                let $wrap = EncodedKeys::Word;
                $words
            }
            EncodedKeys::Wide($list) => {
                let $wrap = EncodedKeys::Wide;
                $words
            }
            EncodedKeys::Bytes($text) => $bytes,
        }
    };
}

impl EncodedKeys {
    pub(crate) fn as_narrow(&self) -> Result<&[u32]> {
        if let Self::Narrow(keys) = self { Ok(keys) } else { Err(mixed_layouts()) }
    }

    pub(crate) fn as_word(&self) -> Result<&[u64]> {
        if let Self::Word(keys) = self { Ok(keys) } else { Err(mixed_layouts()) }
    }

    pub(crate) fn as_wide(&self) -> Result<&[u128]> {
        if let Self::Wide(keys) = self { Ok(keys) } else { Err(mixed_layouts()) }
    }

    pub(crate) fn as_bytes(&self) -> Result<&HashedKeys> {
        if let Self::Bytes(keys) = self { Ok(keys) } else { Err(mixed_layouts()) }
    }

    pub(crate) fn len(&self) -> usize {
        match_keys!(self, (words, _) => words.len(), bytes => bytes.hashes.len())
    }

    pub(crate) fn memory_size(&self) -> usize {
        match_keys!(self, (words, _) => size_of_val(&words[..]), bytes => bytes.memory_size())
    }

    pub(crate) fn take(&self, rows: &[u32]) -> Self {
        match_keys!(self, (words, wrap) => wrap(gather::values(words, rows)), bytes => {
            EncodedKeys::Bytes(bytes.take(rows))
        })
    }

    pub(crate) fn take_range(&self, rows: std::ops::Range<usize>) -> Self {
        self.take(&Vec::from_iter(rows.start as u32..rows.end as u32))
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
        Arc::new(match_keys!(
            self,
            (words, _) => LargeBinaryArray::from_iter_values(words.iter().map(bytemuck::bytes_of)),
            bytes => LargeBinaryArray::from_iter_values(bytes.strings.iter(0..bytes.hashes.len()))
        ))
    }

    /// Murmur3 of each key.
    pub(crate) fn hashes(&self) -> Vec<u32> {
        match_keys!(self, (words, _) => hash_words(words), bytes => bytes.hashes.clone())
    }

    /// No keys, and room for as many as these.
    pub(crate) fn same_room(&self) -> Self {
        match_keys!(self, (words, wrap) => wrap(Vec::with_capacity(words.capacity())), bytes => {
            EncodedKeys::Bytes(bytes.same_room())
        })
    }

    /// Keys of this layout, from what [`Self::into_array`] gave.
    pub(crate) fn read_like(&self, array: &ArrayRef) -> Self {
        let keys = array.as_binary::<i64>().iter().flatten();
        match_keys!(
            self,
            (_words, wrap) => wrap(keys.map(bytemuck::pod_read_unaligned).collect()),
            bytes => EncodedKeys::Bytes(HashedKeys::new(keys.collect(), bytes.variant))
        )
    }

    /// How many runs of equal neighbours there are.
    fn count_runs(&self) -> usize {
        match_keys!(self, (words, _) => count_runs(words), _bytes => self.len())
    }

    /// The key of each run of equal neighbours, and for each row the number of its run, from `first`.
    fn runs(&self, first: u32) -> (Self, Vec<u32>) {
        match_keys!(self, (words, wrap) => {
            let (keys, numbers) = runs(words, first);
            (wrap(keys), numbers)
        }, _bytes => (self.clone(), (first..).take(self.len()).collect()))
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

fn runs<K: Key>(keys: &[K], first: u32) -> (Vec<K>, Vec<u32>) {
    let mut run_keys = keys.to_vec();
    let (mut run, mut previous) = (0, keys.first().copied().unwrap_or_default());
    // Every row writes its key, so that short runs cost no mispredicted branch.
    let number = |&key: &K| {
        run += usize::from(key != previous);
        (run_keys[run], previous) = (key, key);
        first + run as u32
    };
    let numbers = keys.iter().map(number).collect();
    run_keys.truncate(run + 1);
    (run_keys, numbers)
}

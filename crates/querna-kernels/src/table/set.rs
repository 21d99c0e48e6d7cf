//! The set: a map with no values.

use std::fmt;

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;

use super::key::{BATCH, for_each_batch, try_for_each_batch};
use super::{Key, Map, Resolver};
use crate::Error;
use crate::simd::dispatch;

/// A hash set that works a batch at a time. It grows as needed, and keys are never removed.
#[derive(Clone)]
pub struct Set<K> {
    map: Map<K, ()>,
}

impl<K: Key> fmt::Debug for Set<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Set").field("size", &self.size()).field("capacity", &self.capacity()).finish_non_exhaustive()
    }
}

impl<K: Key> Default for Set<K> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K: Key> Set<K> {
    /// An empty set.
    pub fn new() -> Self {
        Self::with_capacity(0).expect("the smallest table is a few cache lines")
    }

    /// An empty set that holds `keys` keys before it grows.
    pub fn with_capacity(keys: usize) -> Result<Self, Error> {
        Ok(Self { map: Map::with_capacity(keys)? })
    }

    /// As [`Self::with_capacity`], growing when the share `max_load` (0.01 to 0.95) of the slots is used.
    pub fn with_max_load(keys: usize, max_load: f64) -> Result<Self, Error> {
        Ok(Self { map: Map::with_max_load(keys, max_load)? })
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        self.size()
    }

    /// Whether it has no key.
    pub fn is_empty(&self) -> bool {
        self.size() == 0
    }

    /// [`Self::len`], by the name that cuCollections and the device's set give it.
    pub fn size(&self) -> usize {
        self.map.size()
    }

    /// The number of keys that fit before the set grows.
    pub fn capacity(&self) -> usize {
        self.map.capacity()
    }

    /// The bytes that the set holds.
    pub fn memory_size(&self) -> usize {
        self.map.memory_size()
    }

    /// Removes every key and keeps the memory.
    pub fn clear(&mut self) {
        self.map.clear();
    }

    /// Grows or shrinks to a capacity of `keys`, or of the present size if that is more.
    pub fn rehash(&mut self, keys: usize) -> Result<(), Error> {
        self.map.rehash(keys)
    }

    /// Adds each key that is absent.
    pub fn insert(&mut self, keys: &[K]) -> Result<(), Error> {
        let mut unused = [(); BATCH];
        try_for_each_batch(keys, |_, keys, hashes| {
            self.map.resolve(keys, hashes, &mut NoValues, &mut unused[..keys.len()])
        })
    }

    /// Adds each key that is absent, and tells which rows did so: the first of each distinct new key.
    pub fn insert_and_find(&mut self, keys: &[K]) -> Result<BooleanBuffer, Error> {
        let mut new_rows = NewRows { start: 0, is_new: BooleanBufferBuilder::new(keys.len()) };
        new_rows.is_new.append_n(keys.len(), false);
        try_for_each_batch(keys, |start, keys, hashes| {
            new_rows.start = start;
            self.map.resolve(keys, hashes, &mut new_rows, &mut vec![(); keys.len()])
        })?;
        Ok(new_rows.is_new.finish())
    }

    /// Whether each key is present.
    pub fn contains(&self, keys: &[K]) -> BooleanBuffer {
        self.map.contains(keys)
    }

    /// Writes to `found` each key that is present, and `missing` for each that is not.
    pub fn find(&self, keys: &[K], missing: K, found: &mut [K]) -> Result<(), Error> {
        Error::check_length("places for results", keys.len(), found.len())?;
        let mut hits = [0; BATCH];
        for_each_batch(keys, |start, keys, hashes| {
            let (hits, found) = (&mut hits[..keys.len()], &mut found[start..]);
            self.map.flag_hits(keys, hashes, hits);
            dispatch!(for ((found, &key), &hit) in found.iter_mut().zip(keys).zip(&*hits) {
                *found = if hit != 0 { key } else { missing };
            });
        });
        Ok(())
    }

    /// Every key. The order differs from one set to the next.
    pub fn retrieve_all(&self) -> Vec<K> {
        self.map.retrieve_all().0
    }
}

struct NoValues;

impl Resolver<()> for NoValues {
    #[inline(always)]
    fn matches(&self, _: usize, (): ()) -> bool {
        true
    }

    #[inline(always)]
    fn create(&mut self, _: usize) {}
}

/// Notes the rows that add a key.
struct NewRows {
    start: usize,
    is_new: BooleanBufferBuilder,
}

impl Resolver<()> for NewRows {
    #[inline(always)]
    fn matches(&self, _: usize, (): ()) -> bool {
        true
    }

    #[inline(always)]
    fn create(&mut self, row: usize) {
        self.is_new.set_bit(self.start + row, true);
    }
}

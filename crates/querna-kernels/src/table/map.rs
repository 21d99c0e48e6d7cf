//! The map: a value for each key.

use std::fmt;

use arrow::buffer::BooleanBuffer;
use bytemuck::Pod;

use super::key::{BATCH, for_each_batch, try_for_each_batch};
use super::probe::{search, value_or};
use super::raw::RawTable;
use super::{Key, Resolver};
use crate::Error;
use crate::bits::pack_flags;

/// A hash map that works a batch at a time. It grows as needed, and entries are never removed or replaced.
///
/// A key and its value must fit in 60 bytes together.
#[derive(Clone)]
pub struct Map<K, V> {
    pub(super) raw: RawTable<K, V>,
}

impl<K: Key, V: Pod> fmt::Debug for Map<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Map").field("size", &self.size()).field("capacity", &self.capacity()).finish_non_exhaustive()
    }
}

impl<K: Key, V: Pod> Map<K, V> {
    /// An empty map that holds `keys` entries before it grows.
    pub fn with_capacity(keys: usize) -> Result<Self, Error> {
        Self::with_max_load(keys, RawTable::<K, V>::DEFAULT_LOAD)
    }

    /// As [`Self::with_capacity`], growing when the share `max_load` (0.01 to 0.95) of the slots is used. A lower
    /// load trades memory for shorter searches.
    pub fn with_max_load(keys: usize, max_load: f64) -> Result<Self, Error> {
        Ok(Self { raw: RawTable::new(keys, max_load)? })
    }

    /// The number of entries.
    pub fn size(&self) -> usize {
        self.raw.size()
    }

    /// The number of entries that fit before the map grows.
    pub fn capacity(&self) -> usize {
        self.raw.capacity()
    }

    /// The bytes that the map holds. While it grows, it holds these and twice as many.
    pub fn memory_size(&self) -> usize {
        self.raw.memory_size()
    }

    /// Removes every entry and keeps the memory.
    pub fn clear(&mut self) {
        self.raw.clear();
    }

    /// Grows or shrinks to a capacity of `keys`, or of the present size if that is more.
    pub fn rehash(&mut self, keys: usize) -> Result<(), Error> {
        self.raw.rehash(keys)
    }

    /// Adds each key that is absent, with the value beside it. The first value given for a key stays.
    pub fn insert(&mut self, keys: &[K], values: &[V]) -> Result<(), Error> {
        Error::check_length("values", keys.len(), values.len())?;
        let mut unused = [V::zeroed(); BATCH];
        try_for_each_batch(keys, |start, keys, hashes| {
            self.raw.resolve(keys, hashes, &mut Given(&values[start..]), &mut unused[..keys.len()])
        })
    }

    /// Inserts as [`Self::insert`] does, and writes to `found` the value that each key then has.
    pub fn insert_and_find(&mut self, keys: &[K], values: &[V], found: &mut [V]) -> Result<(), Error> {
        Error::check_length("values", keys.len(), values.len())?;
        Error::check_length("places for results", keys.len(), found.len())?;
        try_for_each_batch(keys, |start, keys, hashes| {
            self.raw.resolve(keys, hashes, &mut Given(&values[start..]), &mut found[start..][..keys.len()])
        })
    }

    /// [`Self::insert_and_find`] with values made on demand. `hashes` must be [`Key::hash_all`] of `keys`.
    ///
    /// If the map cannot grow, it keeps the entries of the rows before the one that failed.
    pub fn resolve(
        &mut self,
        keys: &[K],
        hashes: &[u32],
        resolver: &mut impl Resolver<V>,
        found: &mut [V],
    ) -> Result<(), Error> {
        self.raw.resolve(keys, hashes, resolver, found)
    }

    /// Whether each key is present.
    pub fn contains(&self, keys: &[K]) -> BooleanBuffer {
        let mut words = Vec::with_capacity(keys.len().div_ceil(64));
        let mut hits = [0; BATCH];
        for_each_batch(keys, |_, keys, hashes| {
            self.flag_hits(keys, hashes, &mut hits[..keys.len()]);
            words.extend(hits.as_chunks().0[..keys.len().div_ceil(64)].iter().map(pack_flags));
        });
        BooleanBuffer::new(words.into(), 0, keys.len())
    }

    /// Writes 1 for each key that is present, and 0 for the others.
    pub(super) fn flag_hits(&self, keys: &[K], hashes: &[u32], hits: &mut [u8]) {
        search(self.raw.view(), keys, hashes, |_, _| true, |is_hit, _| u8::from(is_hit), hits);
    }

    /// Writes each key's value to `found`, or `missing` for a key that is absent.
    pub fn find(&self, keys: &[K], missing: V, found: &mut [V]) -> Result<(), Error> {
        Error::check_length("places for results", keys.len(), found.len())?;
        for_each_batch(keys, |start, keys, hashes| {
            self.find_by(keys, hashes, |_, _| true, missing, &mut found[start..][..keys.len()]);
        });
        Ok(())
    }

    /// [`Self::find`] among the entries for which `matches(row, value)` holds. It is asked only where the keys are
    /// equal, and not in row order. `hashes` must be [`Key::hash_all`] of `keys`.
    ///
    /// # Panics
    /// If the slices differ in length.
    pub fn find_by(&self, keys: &[K], hashes: &[u32], matches: impl Fn(usize, V) -> bool, missing: V, found: &mut [V]) {
        search(self.raw.view(), keys, hashes, matches, value_or(missing), found);
    }

    /// Every key and, in the same order, every value. The order differs from one map to the next.
    pub fn retrieve_all(&self) -> (Vec<K>, Vec<V>) {
        let mut all = (Vec::with_capacity(self.size()), Vec::with_capacity(self.size()));
        self.raw.for_each_entries(|keys, values| {
            all.0.extend_from_slice(keys);
            all.1.extend_from_slice(values);
        });
        all
    }
}

/// Gives a new key the value in its row.
struct Given<'a, V>(&'a [V]);

impl<V: Copy> Resolver<V> for Given<'_, V> {
    #[inline(always)]
    fn matches(&self, _: usize, _: V) -> bool {
        true
    }

    #[inline(always)]
    fn create(&mut self, row: usize) -> V {
        self.0[row]
    }
}

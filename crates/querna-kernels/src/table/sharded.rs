//! Maps that are built apart and searched as one.

use std::fmt;

use bytemuck::Pod;

use super::probe::{Tables, search, value_or};
use super::raw::View;
use super::{Key, Map};
use crate::Error;

/// The shard, of `1 << shard_bits`, that a hash belongs to.
#[inline(always)]
pub fn shard_of(hash: u32, shard_bits: u32) -> usize {
    (hash & !u32::MAX.unbounded_shl(shard_bits)) as usize
}

/// A power-of-two number of maps, each holding the keys that [`shard_of`] gives it, so that threads can build them
/// with no lock. A search prefetches across shards, and needs no partitioning of its keys.
#[derive(Clone)]
pub struct Sharded<K, V> {
    shards: Vec<Map<K, V>>,
}

impl<K: Key, V: Pod> fmt::Debug for Sharded<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sharded")
            .field("size", &self.size())
            .field("shards", &self.shards.len())
            .finish_non_exhaustive()
    }
}

impl<K: Key, V: Pod> Sharded<K, V> {
    /// Joins `shards`, whose number must be a power of two.
    pub fn new(shards: Vec<Map<K, V>>) -> Result<Self, Error> {
        if !shards.len().is_power_of_two() {
            let count = shards.len();
            return Err(Error::InvalidArgument(format!("the number of shards must be a power of two, not {count}")));
        }
        Ok(Self { shards })
    }

    /// The number of entries in all shards.
    pub fn size(&self) -> usize {
        self.shards.iter().map(Map::size).sum()
    }

    /// The bytes that all shards hold.
    pub fn memory_size(&self) -> usize {
        self.shards.iter().map(Map::memory_size).sum()
    }

    /// [`Map::find_by`], with each key sought in its own shard.
    ///
    /// # Panics
    /// If the slices differ in length.
    pub fn find_by(&self, keys: &[K], hashes: &[u32], matches: impl Fn(usize, V) -> bool, missing: V, found: &mut [V]) {
        match self.shards.as_slice() {
            [only] => only.find_by(keys, hashes, matches, missing, found),
            shards => search(shards, keys, hashes, matches, value_or(missing), found),
        }
    }
}

impl<'a, K: Key, V: Pod> Tables<'a, K, V> for &'a [Map<K, V>] {
    #[inline(always)]
    fn table_for(self, hash: u32) -> View<'a, K, V> {
        self[hash as usize & (self.len() - 1)].raw.view()
    }
}

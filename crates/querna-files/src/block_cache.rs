//! The latest blocks of remote objects. The objects of one table share a cache.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use parking_lot::Mutex;

/// Measured on a box of a NetCDF file, 20 ms away: 12 requests for 5.0 MB. Blocks of 8 KiB need one more round trip,
/// and those of 128 and 512 KiB fetch 5.3 and 6.4 MB in as many requests.
pub(crate) const BLOCK: u64 = 32 << 10;

pub(crate) const CACHE_BYTES: usize = 32 << 20;

pub(crate) type Shared = Arc<Vec<u8>>;

/// The number of an object, and of a block in it.
type Key = (u64, u64);

#[derive(Default)]
pub(crate) struct BlockCache {
    cached: Mutex<Cached>,
    /// The size of the objects that are held whole, since their server ignores ranges.
    pub whole_bytes: AtomicUsize,
}

#[derive(Default)]
struct Cached {
    blocks: HashMap<Key, Shared>,
    arrivals: VecDeque<Key>,
    bytes: usize,
}

impl BlockCache {
    pub fn get(&self, key: Key) -> Option<Shared> {
        self.cached.lock().blocks.get(&key).cloned()
    }

    pub fn keep(&self, key: Key, bytes: Shared) {
        let cached = &mut *self.cached.lock();
        cached.bytes += bytes.len();
        match cached.blocks.insert(key, bytes) {
            Some(twin) => cached.bytes -= twin.len(),
            None => cached.arrivals.push_back(key),
        }
        while cached.bytes > CACHE_BYTES
            && let Some(oldest) = cached.arrivals.pop_front()
        {
            cached.bytes -= cached.blocks.remove(&oldest).map_or(0, |bytes| bytes.len());
        }
    }
}

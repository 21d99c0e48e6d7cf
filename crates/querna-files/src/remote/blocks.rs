//! Reads objects in blocks, and keeps the latest. Metadata comes in many small reads that lie close together.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::object::{Fetch, Object, not_found, other_bytes};
use super::server::{Part, Reply, Version};
use crate::Location;

/// Measured on a box of a NetCDF file, 20 ms away: 12 requests for 5.0 MB. Blocks of 8 KiB need one more round trip,
/// and those of 128 and 512 KiB fetch 5.3 and 6.4 MB in as many requests.
const BLOCK: u64 = 32 << 10;

/// A longer load is several requests at once. Measured on 20 MB of compressed CSV, 20 ms away at 80 MB/s for each
/// connection: 294 ms in 22 requests. With 8 it is 268 ms in 78, and with 128 it is 378 ms in 8.
const BLOCKS_PER_REQUEST: usize = 32;

/// The most that one reader fetches in one round trip.
pub(crate) const LONGEST_LOAD: u64 = 8 << 20;

const CACHE_BYTES: usize = 32 << 20;

/// What one table may hold of files whose server ignores ranges.
pub(super) const MOST_WHOLE_BYTES: usize = 256 << 20;

type Shared = Arc<Vec<u8>>;

/// Parts of an object that are in memory, in order of offset.
#[derive(Clone, Default)]
pub(crate) struct Held(Arc<[(u64, Shared)]>);

impl Held {
    pub fn of(mut parts: Vec<(u64, Vec<u8>)>) -> Self {
        parts.sort_by_key(|(offset, bytes)| (*offset, bytes.len()));
        Self(parts.into_iter().map(|(offset, bytes)| (offset, Arc::new(bytes))).collect())
    }

    /// Copies from `offset` to the end of the buffer or of a part, if the byte there is held.
    pub fn copy(&self, offset: u64, buffer: &mut [u8]) -> Option<usize> {
        let (start, bytes) = self.0[..self.0.partition_point(|(start, _)| *start <= offset)].last()?;
        let rest = bytes.get(usize::try_from(offset - start).ok()?..).filter(|rest| !rest.is_empty())?;
        let len = rest.len().min(buffer.len());
        buffer[..len].copy_from_slice(&rest[..len]);
        Some(len)
    }
}

/// The cache that the objects of one table share.
#[derive(Default)]
pub(crate) struct Blocks {
    cached: Mutex<Cached>,
    whole_bytes: AtomicUsize,
}

/// By the number of the object and of the block.
#[derive(Default)]
struct Cached {
    blocks: HashMap<(u64, u64), Shared>,
    arrivals: VecDeque<(u64, u64)>,
    bytes: usize,
}

impl Object {
    fn cached(&self, block: u64) -> Option<Shared> {
        self.access.blocks().cached.lock().blocks.get(&(self.number, block)).cloned()
    }

    fn keep(&self, block: u64, bytes: Shared) {
        let cached = &mut *self.access.blocks().cached.lock();
        cached.bytes += bytes.len();
        match cached.blocks.insert((self.number, block), bytes) {
            Some(twin) => cached.bytes -= twin.len(),
            None => cached.arrivals.push_back((self.number, block)),
        }
        while cached.bytes > CACHE_BYTES
            && let Some(oldest) = cached.arrivals.pop_front()
        {
            cached.bytes -= cached.blocks.remove(&oldest).map_or(0, |bytes| bytes.len());
        }
    }

    /// A part that lies inside the object, if all of it is in memory. Opening a small file has often fetched it whole.
    pub(super) fn at_hand(&self, offset: u64, len: u64) -> Option<Vec<u8>> {
        if let Some(whole) = self.whole.get() {
            return Some(whole[offset as usize..][..len as usize].to_vec());
        }
        let (mut bytes, mut skip) = (Vec::new(), (offset % BLOCK) as usize);
        while (bytes.len() as u64) < len {
            let block = self.cached((offset + bytes.len() as u64) / BLOCK)?;
            let rest = &block[std::mem::take(&mut skip)..];
            bytes.extend_from_slice(&rest[..(len - bytes.len() as u64).min(rest.len() as u64) as usize]);
        }
        Some(bytes)
    }

    /// Learns the version from a read of the first block, since a signed URL allows no other method.
    pub fn version(self: &Arc<Self>) -> io::Result<&Version> {
        if self.version.get().is_none() {
            self.finish_blocks(0..1, self.start_blocks(0..1))?;
        }
        self.version.get().ok_or_else(not_found)
    }

    fn start_blocks(self: &Arc<Self>, blocks: Range<u64>) -> Fetch {
        let (offset, total) = (blocks.start * BLOCK, self.version.get().map_or(u64::MAX, |version| version.len));
        self.start(Part::Range { offset, len: blocks.end.saturating_mul(BLOCK).min(total).saturating_sub(offset) })
    }

    fn finish_blocks(&self, blocks: Range<u64>, fetch: Fetch) -> io::Result<Vec<(u64, Shared)>> {
        let Reply { version, offset, bytes } = fetch.reply()?.ok_or_else(not_found)?;
        let asked = blocks.start * BLOCK..blocks.end.saturating_mul(BLOCK).min(version.len);
        let sent = offset..offset.saturating_add(bytes.len() as u64);
        if sent == asked {
            let parts = blocks.zip(bytes.chunks(BLOCK as usize)).map(|(block, bytes)| {
                let bytes = Arc::new(bytes.to_vec());
                self.keep(block, bytes.clone());
                (block * BLOCK, bytes)
            });
            return Ok(parts.collect());
        } else if sent != (0..version.len) {
            return Err(other_bytes());
        }
        let held = &self.access.blocks().whole_bytes;
        if self.whole.get().is_none() && held.fetch_add(bytes.len(), Ordering::Relaxed) + bytes.len() > MOST_WHOLE_BYTES
        {
            return Err(too_much_whole());
        }
        Ok(vec![(0, self.whole.get_or_init(|| Arc::new(bytes)).clone())])
    }

    /// The blocks that cover a range, which starts inside the object.
    pub fn load(self: &Arc<Self>, range: Range<u64>) -> io::Result<Held> {
        let end = range.end.min(self.version()?.len);
        self.load_blocks((range.start / BLOCK..end.div_ceil(BLOCK)).collect())
    }

    /// Brings `len` bytes at each offset into the cache, or as many of them as will stay there.
    pub fn preload(self: &Arc<Self>, offsets: &[u64], len: u64) -> io::Result<()> {
        let total = self.version()?.len;
        let covering = |&offset: &u64| offset / BLOCK..offset.saturating_add(len).min(total).div_ceil(BLOCK);
        let mut blocks: Vec<_> = offsets.iter().flat_map(covering).take(CACHE_BYTES / 4 / BLOCK as usize).collect();
        blocks.sort_unstable();
        blocks.dedup();
        self.load_blocks(blocks).map(drop)
    }

    fn load_blocks(self: &Arc<Self>, mut blocks: Vec<u64>) -> io::Result<Held> {
        self.access.checkpoint();
        let mut parts = Vec::new();
        if self.whole.get().is_none() {
            blocks.retain(|&block| self.cached(block).map(|bytes| parts.push((block * BLOCK, bytes))).is_none());
            let runs = blocks.chunk_by(|a, b| a + 1 == *b).flat_map(|run| run.chunks(BLOCKS_PER_REQUEST));
            let runs = runs.map(|run| run[0]..run[0] + run.len() as u64);
            let started: Vec<_> = runs.map(|run| (run.clone(), self.start_blocks(run))).collect();
            for (run, fetch) in started {
                parts.extend(self.finish_blocks(run, fetch)?);
            }
        }
        parts.sort_by_key(|(offset, _)| *offset);
        Ok(Held(self.whole.get().map_or_else(|| parts.into(), |whole| [(0, whole.clone())].into())))
    }
}

pub(super) fn too_much_whole() -> io::Error {
    io::Error::other(format!(
        "the server does not send parts of files, and whole ones are held only up to {} MiB; download the data first",
        MOST_WHOLE_BYTES >> 20
    ))
}

/// What opening a file will need first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Preload {
    /// Nothing that can be told beforehand.
    Nothing,
    /// Its size and version.
    Version,
    /// Its first bytes.
    Start,
    /// Its last bytes.
    End,
}

/// These items, in order. Servers are asked for the files of the next few dozen together, so that opening them one by
/// one takes few round trips. A failure is left for whoever opens the file.
pub fn preloading<T>(
    items: impl IntoIterator<Item = T>,
    location: fn(&T) -> &Location,
    need: Preload,
) -> impl Iterator<Item = T> {
    const AT_ONCE: usize = 64;
    let mut items = items.into_iter();
    let next_group = move || {
        let group: Vec<T> = items.by_ref().take(AT_ONCE).collect();
        // One file alone gains nothing, and would wait for a failure twice.
        let objects = group.iter().filter_map(|item| location(item).object()).filter(|_| group.len() > 1);
        let started = objects.filter_map(|object| {
            let blocks = match (object.version.get(), need) {
                (_, Preload::Nothing) | (Some(_), Preload::Version) => return None,
                (Some(version), Preload::End) => version.len.saturating_sub(BLOCK) / BLOCK..version.len.div_ceil(BLOCK),
                _ => 0..1,
            };
            let is_missing = blocks.clone().any(|block| object.cached(block).is_none());
            is_missing.then(|| (object, blocks.clone(), object.start_blocks(blocks)))
        });
        for (object, blocks, fetch) in started.collect::<Vec<_>>() {
            if object.finish_blocks(blocks, fetch).is_err_and(|error| error.kind() != io::ErrorKind::NotFound) {
                break;
            }
        }
        (!group.is_empty()).then_some(group)
    };
    std::iter::from_fn(next_group).flatten()
}

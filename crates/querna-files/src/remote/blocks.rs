//! Reads objects in blocks, and keeps the latest. Metadata comes in many small reads that lie close together.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::object::{Fetch, Object, not_found};
use super::server::{MOST_WHOLE_BYTES, Part, Reply, Version, other_bytes, too_much_whole};
use crate::Stamp;
use crate::block_cache::{BLOCK, CACHE_BYTES, Shared};

/// A longer load is several requests at once. Measured on 20 MB of compressed CSV, 20 ms away at 80 MB/s for each
/// connection: 294 ms in 22 requests. With 8 it is 268 ms in 78, and with 128 it is 378 ms in 8.
const BLOCKS_PER_REQUEST: usize = 32;

/// The most that one reader fetches in one round trip.
pub(crate) const LONGEST_LOAD: u64 = 8 << 20;

/// More than S3 allows. Readers plan by a size before they have seen the bytes.
const LARGEST_OBJECT: u64 = 64 << 40;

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

impl Object {
    pub fn stamp(self: &Arc<Self>) -> io::Result<Stamp> {
        fn hash(value: impl Hash) -> u64 {
            let mut hasher = DefaultHasher::new();
            value.hash(&mut hasher);
            hasher.finish()
        }
        self.access.check_address(&self.address)?;
        let version = self.version()?;
        if version.len > LARGEST_OBJECT {
            return Err(io::Error::other(format!("the server claims that it has {} bytes", version.len)));
        }
        // A web server's tag may be no more than a time in seconds.
        let is_exact = version.tag.is_some() && self.address.bucket().is_some();
        Ok(Stamp::remote(version.len, (hash((self.server.identity(), &self.address)), hash(version)), is_exact))
    }

    pub fn has_other_tag(self: &Arc<Self>, tag: &str) -> io::Result<bool> {
        self.access.check_address(&self.address)?;
        let version = self.version()?;
        Ok(version.contradicts(&Version::new(version.len, Some(tag))))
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
                self.access.blocks().keep((self.number, block), bytes.clone());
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

/// Asks for what opening each of these objects will need, all at once. A failure is left for whoever opens it.
pub(crate) fn preload_all<'a>(objects: impl Iterator<Item = &'a Arc<Object>>, need: Preload) {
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
}

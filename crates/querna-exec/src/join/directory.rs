//! From a key to the build rows that have it.
//!
//! A directory gives one row for each key, and `next` chains the others behind it. Keys from a small range are not
//! hashed. With the keys 1, 4 and 6 in rows 2, 0 and 1:
//!
//! ```text
//! bitmap  0 1 0 0 1 0 1        dense rows   - 2 - - 0 - 1
//!                              ranked rows  2 0 1             indexed by the number of set bits before the key's
//! ```

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use arrow::buffer::NullBuffer;
use querna_expr::{Column, gather};
use querna_kernels::simd::dispatch;
use querna_kernels::table::{Key, Map, Resolver, Sharded};
use querna_source::{Result, Workers};

use crate::bitmap::Bitmap;
use crate::context::Context;
use crate::keys::{ABSENT, ByteKeys, EncodedKeys, Encoder, PartitionBounds, Partitioning, hash_words, mixed_layouts};
use crate::parallel_vec;

/// The build side is indexed in chunks of this many rows, one task each. Measured on TPC-H in memory: an eighth of it
/// is no faster, and four times it is 4% slower.
pub(super) const CHUNK_ROWS: usize = 1 << 14;
/// A shard of this many keys is built within the second-level cache. Measured on 3 million keys: 64 ms, against 72 ms
/// with a quarter of it and 74 ms with eight times it.
const SHARD_KEYS: usize = 1 << 17;
/// Up to this many keys are one shard, built by one thread. Measured on TPC-H in memory: four times it is 3% slower, and
/// a quarter of it no faster.
const UNSHARDED_KEYS: usize = 1 << 15;
/// Up to this many slots for each key, an array is worth its size against ranking. Measured over 4 million slots: even
/// at 2, and 1.3 times as slow from 4 on.
const DENSE_SLOTS_PER_KEY: usize = 2;

/// Whether a bitmap of `domain` bits suits `rows` keys: it is small, or a cache line for each key at most.
pub(super) fn fits_bitmap(domain: usize, rows: usize) -> bool {
    domain <= rows.saturating_mul(512).clamp(1 << 23, 1 << 30)
}

pub(super) struct Chunk {
    pub(super) first_row: u32,
    pub(super) keys: EncodedKeys,
    /// The rows that have a key, unless all do.
    pub(super) coded: Option<NullBuffer>,
}

impl Chunk {
    /// Calls `visit(row, key)` for each row that has a key, which is a 32-bit word.
    #[inline(always)]
    fn for_each(&self, mut visit: impl FnMut(u32, u32)) -> Result<()> {
        let EncodedKeys::Narrow(keys) = &self.keys else { return Err(mixed_layouts()) };
        match &self.coded {
            None => (self.first_row..).zip(keys).for_each(|(row, &key)| visit(row, key)),
            Some(coded) => coded.valid_indices().for_each(|row| visit(self.first_row + row as u32, keys[row])),
        }
        Ok(())
    }
}

pub(super) struct Index {
    directory: Directory,
    directory_bytes: usize,
    /// The next row with each row's key, unless keys are unique. It has one slot more than there are rows.
    pub(super) next: Option<Vec<u32>>,
}

enum Directory {
    /// Gives row 0 for any key that is present.
    Present(Arc<Bitmap>),
    Dense(Arc<Bitmap>, Vec<u32>),
    /// The bits set before each word, and the rows.
    Ranked(Arc<Bitmap>, Vec<u32>, Vec<u32>),
    Narrow(Sharded<u32, u32>),
    Word(Sharded<u64, u32>),
    Wide(Sharded<u128, u32>),
    /// Holds hashes. The keys are those of each chunk.
    Bytes(Sharded<u32, u32>, Vec<ByteKeys>),
}

impl Index {
    /// With `only_keys`, `find` tells whether a key is present but not where.
    pub(super) fn build(context: &Context, chunks: Vec<Chunk>, domain: Option<usize>, only_keys: bool) -> Result<Self> {
        let rows = chunks.iter().map(|chunk| chunk.keys.len()).sum();
        let (bytes, next) = Default::default();
        let builder = Builder { context, chunks: &chunks, rows, only_keys, bytes, next };
        let directory =
            match (domain.filter(|&domain| fits_bitmap(domain, rows)), chunks.first().map(|chunk| &chunk.keys)) {
                (_, None) => Directory::Present(Arc::new(builder.bitmap(0)?)),
                (Some(domain), _) => builder.direct(domain)?,
                (_, Some(EncodedKeys::Narrow(_))) => Directory::Narrow(builder.words(EncodedKeys::as_narrow)?),
                (_, Some(EncodedKeys::Word(_))) => Directory::Word(builder.words(EncodedKeys::as_word)?),
                (_, Some(EncodedKeys::Wide(_))) => Directory::Wide(builder.words(EncodedKeys::as_wide)?),
                (_, Some(EncodedKeys::Bytes(_))) => {
                    let texts = chunks
                        .iter()
                        .map(|chunk| Ok(chunk.keys.as_bytes()?.strings.clone()))
                        .collect::<Result<Vec<_>>>()?;
                    builder.count(texts.iter().map(ByteKeys::memory_size).sum());
                    let same_key = |a, b| text_of(&texts, a) == text_of(&texts, b);
                    Directory::Bytes(builder.hashed(|keys| Ok(keys.as_bytes()?.hashes[..].into()), same_key)?, texts)
                }
            };
        Ok(Self { directory, directory_bytes: builder.bytes.into_inner(), next: builder.next.into_inner().map(plain) })
    }

    pub(super) fn memory_size(&self) -> usize {
        self.directory_bytes + self.next.as_deref().map_or(0, size_of_val)
    }

    pub(super) fn describe(&self) -> &'static str {
        match self.directory {
            Directory::Present(_) => "bitmap",
            Directory::Dense(..) => "direct array",
            Directory::Ranked(..) => "ranked bitmap",
            _ => "hash table",
        }
    }

    /// The set of keys, if it is held as a bitmap.
    pub(super) fn bitmap(&self) -> Option<&Arc<Bitmap>> {
        match &self.directory {
            Directory::Present(bitmap) | Directory::Dense(bitmap, _) | Directory::Ranked(bitmap, ..) => Some(bitmap),
            _ => None,
        }
    }

    /// Whether the typical row shares its key with so many. One key in a good share of the rows is enough.
    pub(super) fn has_chains_of(&self, length: usize) -> bool {
        const SAMPLED_ROWS: usize = 4096;
        let Some(next) = &self.next else { return false };
        let rows = (0..next.len() - 1).step_by(next.len().div_ceil(SAMPLED_ROWS));
        // On average, half of a chain follows a row.
        let steps = rows.len() * length / 2;
        let follow = |&row: &u32| Some(next[row as usize]).filter(|&row| row != ABSENT);
        rows.flat_map(|row| std::iter::successors(Some(row as u32), follow)).nth(steps).is_some()
    }

    /// The first row with each key in `columns`, or [`ABSENT`].
    pub(super) fn find_rows(&self, encoder: &mut Encoder, columns: &[Column], rows: usize) -> Result<Vec<u32>> {
        let (keys, coded) = encoder.try_encode(columns, rows)?;
        let mut firsts = self.find(&keys)?;
        if let Some(coded) = coded {
            (!coded.inner()).set_indices().for_each(|row| firsts[row] = ABSENT);
        }
        Ok(firsts)
    }

    fn find(&self, keys: &EncodedKeys) -> Result<Vec<u32>> {
        fn search<K: Key>(table: &Sharded<K, u32>, keys: &[K], matches: impl Fn(usize, u32) -> bool) -> Vec<u32> {
            let mut rows = vec![ABSENT; keys.len()];
            table.find_by(keys, &hash_words(keys), matches, ABSENT, &mut rows);
            rows
        }
        Ok(match &self.directory {
            Directory::Present(bitmap) if bitmap.words().len() == 1 => vec![ABSENT; keys.len()],
            Directory::Present(bitmap) => presence(bitmap.words(), keys.as_narrow()?),
            Directory::Dense(_, rows) => gather::values(rows, keys.as_narrow()?),
            Directory::Ranked(bitmap, before, rows) => {
                gather::values(rows, &ranks(bitmap.words(), before, keys.as_narrow()?, rows.len() as u32 - 1))
            }
            Directory::Narrow(table) => search(table, keys.as_narrow()?, |_, _| true),
            Directory::Word(table) => search(table, keys.as_word()?, |_, _| true),
            Directory::Wide(table) => search(table, keys.as_wide()?, |_, _| true),
            Directory::Bytes(table, texts) => {
                let sought = keys.as_bytes()?;
                let mut rows = search(table, &sought.hashes, |_, _| true);
                let mistaken = sought.false_matches(0..rows.len(), &rows, |row| text_of(texts, row));
                let is_match = |index: usize, row| sought.strings.get(mistaken[index] as usize) == text_of(texts, row);
                let found = search(table, &gather::values(&sought.hashes, &mistaken), is_match);
                mistaken.iter().zip(found).for_each(|(&probe, row)| rows[probe as usize] = row);
                rows
            }
        })
    }
}

#[inline]
fn text_of(chunks: &[ByteKeys], row: u32) -> &[u8] {
    chunks[row as usize / CHUNK_ROWS].get(row as usize % CHUNK_ROWS)
}

/// 0 for a key that is present, and [`ABSENT`] for one that is not.
fn presence(words: &[u32], keys: &[u32]) -> Vec<u32> {
    keys.iter().map(|&key| (words[key as usize / 32] >> (key % 32) & 1).wrapping_sub(1)).collect()
}

/// How many keys are less than each, or `absent` for one that is not present.
fn ranks(words: &[u32], before: &[u32], keys: &[u32], absent: u32) -> Vec<u32> {
    dispatch!(up_to_avx2: {
        let mut ranks = vec![0; keys.len()];
        for (rank, &key) in ranks.iter_mut().zip(keys) {
            let (index, bit) = (key as usize / 32, 1 << (key % 32));
            let lesser = before[index] + (words[index] & (bit - 1)).count_ones();
            *rank = std::hint::select_unpredictable(words[index] & bit != 0, lesser, absent);
        }
        ranks
    })
}

fn no_rows(workers: &dyn Workers, count: usize) -> Result<Vec<AtomicU32>> {
    parallel_vec::filled(workers, count, || AtomicU32::new(ABSENT))
}

fn plain(rows: Vec<AtomicU32>) -> Vec<u32> {
    rows.into_iter().map(AtomicU32::into_inner).collect()
}

struct Builder<'a> {
    context: &'a Context,
    chunks: &'a [Chunk],
    rows: usize,
    only_keys: bool,
    /// What the directory holds.
    bytes: AtomicUsize,
    /// Unless it is known that keys repeat, this is made by the first thread that meets one twice.
    next: std::sync::OnceLock<Vec<AtomicU32>>,
}

impl Builder<'_> {
    fn count(&self, bytes: usize) {
        self.bytes.fetch_add(bytes, Relaxed);
    }

    /// Chains each row behind its key's first row, where that is another.
    fn link(&self, rows_and_firsts: impl Iterator<Item = (u32, u32)>) {
        for (row, first) in rows_and_firsts.filter(|(row, first)| row != first) {
            let next = self.next.get_or_init(|| (0..=self.rows).map(|_| AtomicU32::new(ABSENT)).collect());
            next[row as usize].store(next[first as usize].swap(row, Relaxed), Relaxed);
        }
    }

    fn bitmap(&self, domain: usize) -> Result<Bitmap> {
        self.count(domain / 8);
        Bitmap::build(self.context, domain, (self.chunks, self.rows), |chunk, bitmap| {
            chunk.for_each(|_, key| bitmap.insert(key))
        })
    }

    fn direct(&self, domain: usize) -> Result<Directory> {
        let bitmap = Arc::new(self.bitmap(domain)?);
        if self.only_keys {
            return Ok(Directory::Present(bitmap));
        }
        let counts = bitmap.count(self.context)?;
        let distinct = counts.total;
        let is_dense = domain <= (distinct as usize * DENSE_SLOTS_PER_KEY).max(1 << 18);
        let slots = if is_dense { domain } else { distinct as usize + 1 };
        let rank_slots = if is_dense { 0 } else { bitmap.words().len() };
        self.count((slots + rank_slots) * size_of::<u32>());
        let before = if is_dense { Vec::new() } else { bitmap.ranks(self.context, &counts)? };
        let firsts = no_rows(self.context, slots)?;
        let ranked = |chunk: &Chunk| {
            let keys = EncodedKeys::Narrow(ranks(bitmap.words(), &before, chunk.keys.as_narrow()?, distinct));
            Ok(Chunk { keys, coded: chunk.coded.clone(), ..*chunk })
        };
        let ranked = self.context.map(self.chunks.iter().filter(|_| !is_dense), ranked)?;
        let chunks = if is_dense { self.chunks } else { &ranked };
        // Whichever row is stored last becomes its key's first.
        self.context.map(chunks, |chunk| chunk.for_each(|row, slot| firsts[slot as usize].store(row, Relaxed)))?;
        let firsts = plain(firsts);
        if (distinct as usize) < self.rows {
            _ = self.next.set(no_rows(self.context, self.rows + 1)?);
            let link = |row, slot: u32| self.link(std::iter::once((row, firsts[slot as usize])));
            self.context.map(chunks, |chunk| chunk.for_each(link))?;
        }
        Ok(if is_dense { Directory::Dense(bitmap, firsts) } else { Directory::Ranked(bitmap, before, firsts) })
    }

    fn words<K: Key>(&self, words: fn(&EncodedKeys) -> Result<&[K]>) -> Result<Sharded<K, u32>> {
        self.hashed(|keys| Ok(words(keys)?.into()), |_, _| true)
    }

    /// Sorts each chunk by shard, and then builds each shard on one thread.
    fn hashed<K: Key>(
        &self,
        stored: impl for<'k> Fn(&'k EncodedKeys) -> Result<std::borrow::Cow<'k, [K]>> + Sync,
        same_key: impl Fn(u32, u32) -> bool + Sync,
    ) -> Result<Sharded<K, u32>> {
        let shards = match self.rows {
            ..=UNSHARDED_KEYS => 1,
            rows => rows.div_ceil(SHARD_KEYS).max(2 * self.context.threads()).next_power_of_two().min(256),
        };
        let sorted: Vec<(Vec<K>, Vec<u32>, PartitionBounds)> = self.context.map(self.chunks, |chunk| {
            let mut keys = stored(&chunk.keys)?;
            let coded = chunk.coded.as_ref().map(|coded| gather::set_rows(coded.inner()));
            if let Some(coded) = &coded {
                keys = gather::values(&keys, coded).into();
            }
            let Partitioning { order, bounds } = Partitioning::by_hash(&hash_words(&keys), shards.ilog2());
            let keys = gather::values(&keys, &order);
            let mut rows = coded.map_or_else(|| order.clone(), |coded| gather::values(&coded, &order));
            rows.iter_mut().for_each(|row| *row += chunk.first_row);
            Ok((keys, rows, bounds))
        })?;
        let maps = self.context.map(0..shards, |shard| {
            let parts = sorted.iter().map(|(keys, rows, bounds)| (&keys[bounds.of(shard)], &rows[bounds.of(shard)]));
            let mut map = Map::with_capacity(parts.clone().map(|(keys, _)| keys.len()).sum())?;
            self.count(map.memory_size());
            for (keys, rows) in parts {
                let mut firsts = vec![ABSENT; keys.len()];
                map.resolve(keys, &hash_words(keys), &mut Rows { rows, same_key: &same_key }, &mut firsts)?;
                if !self.only_keys {
                    self.link(rows.iter().copied().zip(firsts));
                }
            }
            Ok(map)
        })?;
        Ok(Sharded::new(maps)?)
    }
}

struct Rows<'a, F> {
    rows: &'a [u32],
    same_key: F,
}

impl<F: Fn(u32, u32) -> bool> Resolver<u32> for Rows<'_, F> {
    #[inline(always)]
    fn matches(&self, index: usize, first: u32) -> bool {
        (self.same_key)(self.rows[index], first)
    }

    #[inline(always)]
    fn create(&mut self, index: usize) -> u32 {
        self.rows[index]
    }
}

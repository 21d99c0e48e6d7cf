//! The core under the set and the map: where a hash belongs, insertion and growth.

use std::sync::atomic::{AtomicU32, Ordering};

use bytemuck::Pod;

use super::line::{self, Line};
use super::{Key, Resolver};
use crate::Error;
use crate::murmur3::hash_u32;
use crate::simd::{Isa, dispatch, prefetch};

/// How many rows ahead of its use a line is requested. Measured on 8 million keys: 8 is 20% to 28% slower, and 128 no
/// faster.
pub(super) const PREFETCH_DISTANCE: usize = 32;

/// Rows whose home lines are worked out together, in vector lanes. Measured on 50,000 and 8 million keys: 128 and 2,048
/// are within 7%.
pub(super) const BLOCK: usize = 512;

/// Tables below this many bytes grow fourfold: that saves most of the moves, and wastes little. Measured on 500
/// to 8,000 keys: filling takes 9 to 14 ns a key, and 16 to 17 ns by doubling.
const SMALL_BYTES: usize = 64 << 10;

/// Maps hashes to lines.
#[derive(Clone, Copy)]
pub(super) struct Placement {
    lines: u32,
    /// Odd, and different in each table. Otherwise one table's keys, in its order, would pile up at the start of
    /// another. It also spreads hashes that share their low bits, as those of one shard do.
    salt: u32,
}

impl Placement {
    /// The first line to try, and a tag: one bit of sixteen, picked by the hash bits that the choice of line left over.
    #[inline(always)]
    pub(super) fn home(self, hash: u32) -> (usize, u16) {
        let scaled = u64::from(hash.wrapping_mul(self.salt)) * u64::from(self.lines);
        ((scaled >> 32) as usize, (1u64 << (scaled >> 28 & 15)) as u16)
    }

    /// The line `steps` after `index`, for at most one lap.
    #[inline(always)]
    pub(super) fn advance(self, index: usize, steps: usize) -> usize {
        let index = index + steps;
        if index >= self.lines as usize { index - self.lines as usize } else { index }
    }
}

/// An open-addressing table. Some slot is always free, so every walk along the lines ends.
#[derive(Clone)]
pub(super) struct RawTable<K, V> {
    /// Never empty, and exactly as many as `placement` counts.
    lines: Vec<Line<K, V>>,
    placement: Placement,
    size: usize,
    capacity: usize,
    max_load: f64,
}

impl<K: Key, V: Pod> RawTable<K, V> {
    /// Lines with fewer slots overflow sooner. At these loads about one key in twelve is away from its home line.
    pub(super) const DEFAULT_LOAD: f64 = match Line::<K, V>::SLOTS {
        ..=3 => 0.55,
        4..=5 => 0.68,
        6..=9 => 0.75,
        _ => 0.85,
    };

    pub(super) fn new(keys: usize, max_load: f64) -> Result<Self, Error> {
        static TABLES_MADE: AtomicU32 = AtomicU32::new(0);
        if !(0.01..=0.95).contains(&max_load) {
            return Err(Error::InvalidArgument(format!("a table's load must be from 0.01 to 0.95, not {max_load}")));
        }
        Self::with_salt(keys, max_load, hash_u32(TABLES_MADE.fetch_add(1, Ordering::Relaxed), 0) | 1)
    }

    fn with_salt(keys: usize, max_load: f64, salt: u32) -> Result<Self, Error> {
        // Rounding is coarse in a tiny table, where spare lines cost nothing and a collision hits every other row.
        const MIN_LINES: usize = 16;
        let per_line = Line::<K, V>::SLOTS as f64 * max_load;
        let count = ((keys as f64 / per_line).ceil() as usize).max(MIN_LINES);
        let placement = Placement { lines: count.try_into().map_err(|_| Error::TableTooLarge { keys })?, salt };
        let lines = line::allocate(count).ok_or(Error::TableTooLarge { keys })?;
        Ok(Self { lines, placement, size: 0, capacity: keys.max((count as f64 * per_line) as usize), max_load })
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    pub(super) fn capacity(&self) -> usize {
        self.capacity
    }

    pub(super) fn memory_size(&self) -> usize {
        size_of_val(self.lines.as_slice())
    }

    pub(super) fn clear(&mut self) {
        if self.size > 0 {
            self.lines.fill(Line::EMPTY);
            self.size = 0;
        }
    }

    #[inline(always)]
    pub(super) fn view(&self) -> View<'_, K, V> {
        View { lines: &self.lines, placement: self.placement }
    }

    /// Writes each row's value to `found`, first adding an entry for a row that matches none.
    pub(super) fn resolve(
        &mut self,
        keys: &[K],
        hashes: &[u32],
        resolver: &mut impl Resolver<V>,
        found: &mut [V],
    ) -> Result<(), Error> {
        Error::check_length("hashes", keys.len(), hashes.len())?;
        Error::check_length("places for results", keys.len(), found.len())?;
        let mut row = 0;
        loop {
            let (table, resolver, found) = (&mut *self, &mut *resolver, &mut *found);
            row = dispatch!(isa => table.resolve_until_full(isa, row, keys, hashes, resolver, found));
            if row == keys.len() {
                return Ok(());
            }
            let factor = if self.memory_size() < SMALL_BYTES { 4 } else { 2 };
            self.rehash(self.size.max(1).saturating_mul(factor))?;
        }
    }

    /// Resolves rows from `start`, and returns the first that needs an entry for which there is no room.
    #[inline(always)]
    fn resolve_until_full(
        &mut self,
        isa: impl Isa,
        start: usize,
        keys: &[K],
        hashes: &[u32],
        resolver: &mut impl Resolver<V>,
        found: &mut [V],
    ) -> usize {
        let (lines, placement) = (self.lines.as_mut_slice(), self.placement);
        for &hash in hashes[start..].iter().take(PREFETCH_DISTANCE) {
            prefetch(lines.as_ptr().wrapping_add(placement.home(hash).0));
        }
        let mut homes = [0; BLOCK + PREFETCH_DISTANCE];
        let mut room = self.capacity - self.size;
        for (block, (keys, found)) in keys[start..].chunks(BLOCK).zip(found[start..].chunks_mut(BLOCK)).enumerate() {
            let start = start + block * BLOCK;
            let (hashes, found) = (&hashes[start..], &mut found[..keys.len()]);
            // In bytes, which saves a shift at each of the two uses.
            for (home, &hash) in homes.iter_mut().zip(hashes) {
                *home = placement.home(hash).0 * size_of::<Line<K, V>>();
            }
            for row in 0..keys.len().min(BLOCK) {
                prefetch(lines.as_ptr().wrapping_byte_add(homes[row + PREFETCH_DISTANCE]));
                let key = keys[row];
                let mut offset = homes[row];
                found[row] = 'lines: loop {
                    // SAFETY: the offset is that of a line, as `home` and `advance` stay below the number of lines.
                    let line = unsafe { &mut *lines.as_mut_ptr().byte_add(offset) };
                    let mut slots = line.slots_of(isa, key);
                    while slots != 0 {
                        let stored = line.first_value(slots);
                        if resolver.matches(start + row, stored) {
                            break 'lines stored;
                        }
                        slots &= slots - 1;
                    }
                    if !line.is_full() {
                        if room == 0 {
                            self.size = self.capacity;
                            return start + row;
                        }
                        room -= 1;
                        let value = resolver.create(start + row);
                        line.push(key, value);
                        break value;
                    }
                    std::hint::cold_path();
                    // A needless store would stall the next wide load of this line.
                    let tag = placement.home(hashes[row]).1;
                    if !line.was_passed_by(tag) {
                        line.mark_passed_by(tag);
                    }
                    offset = placement.advance(offset / size_of_val(line), 1) * size_of_val(line);
                };
            }
        }
        self.size = self.capacity - room;
        keys.len()
    }

    /// Moves the entries to a table with room for `keys`, or for themselves if they are more.
    pub(super) fn rehash(&mut self, keys: usize) -> Result<(), Error> {
        // The salt stays, so entries keep their order and the new lines are written front to back.
        let mut moved = Self::with_salt(keys.max(self.size), self.max_load, self.placement.salt)?;
        let mut hashes = [0; ENTRIES_PER_VISIT];
        self.for_each_entries(|keys, values| {
            let hashes = &mut hashes[..keys.len()];
            K::hash_all(keys, hashes);
            let moved = &mut moved;
            dispatch!(moved.place(keys, hashes, values));
        });
        moved.size = self.size;
        *self = moved;
        Ok(())
    }

    /// Stores entries without looking for their keys. There must be room.
    #[inline(always)]
    fn place(&mut self, keys: &[K], hashes: &[u32], values: &[V]) {
        let (lines, placement) = (self.lines.as_mut_slice(), self.placement);
        for ((&key, &hash), &value) in keys.iter().zip(hashes).zip(values) {
            let (mut index, tag) = placement.home(hash);
            while lines[index].is_full() {
                lines[index].mark_passed_by(tag);
                index = placement.advance(index, 1);
            }
            lines[index].push(key, value);
        }
    }

    /// Calls `visit` with the keys and values of all entries, some hundreds at a time.
    pub(super) fn for_each_entries(&self, mut visit: impl FnMut(&[K], &[V])) {
        let slots = Line::<K, V>::SLOTS;
        let (mut keys, mut values) = ([K::zeroed(); ENTRIES_PER_VISIT], [V::zeroed(); ENTRIES_PER_VISIT]);
        for lines in self.lines.chunks(ENTRIES_PER_VISIT / slots) {
            let mut count = 0;
            for line in lines {
                // Copying the free slots too, for the next line to overwrite, avoids a branch on the length.
                let (keys, values) = (&mut keys[count..count + slots], &mut values[count..count + slots]);
                for slot in 0..slots {
                    (keys[slot], values[slot]) = (line.key(slot), line.value(slot));
                }
                count += line.len();
            }
            visit(&keys[..count], &values[..count]);
        }
    }
}

const ENTRIES_PER_VISIT: usize = 512;

/// What a search needs of a table, small enough to stay in registers.
#[derive(Clone, Copy)]
pub(super) struct View<'a, K, V> {
    lines: &'a [Line<K, V>],
    placement: Placement,
}

impl<'a, K, V> View<'a, K, V> {
    /// The first line to search for `hash`, and its tag.
    #[inline(always)]
    pub(super) fn home(self, hash: u32) -> (&'a Line<K, V>, u16) {
        let (index, tag) = self.placement.home(hash);
        // SAFETY: `home` scales a fraction below one by the number of lines, which is that of `self.lines`.
        (unsafe { self.lines.get_unchecked(index) }, tag)
    }

    /// The line `steps` after the home of `hash`.
    #[inline(always)]
    pub(super) fn after_home(self, hash: u32, steps: usize) -> &'a Line<K, V> {
        &self.lines[self.placement.advance(self.placement.home(hash).0, steps)]
    }
}

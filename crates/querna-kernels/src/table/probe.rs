//! The search loop, for one table or for shards.
//!
//! Hits and misses take the same instructions, so no hit rate is mispredicted. The few rows that their home line does
//! not settle are put aside, and their next lines load while the rest of the block is searched.

use std::hint::select_unpredictable;

use bytemuck::Pod;

use super::Key;
use super::line::Line;
use super::raw::{CACHED_BYTES, PREFETCH_DISTANCE, RawTable, View};
use crate::simd::{Isa, dispatch, prefetch};

/// Rows searched before those put aside are taken up. A row's place in a block fits a byte.
const BLOCK: usize = 256;

/// Tables that are searched as one.
pub(super) trait Tables<'a, K, V>: Copy {
    /// The table that would hold a key with this hash.
    fn table_for(self, hash: u32) -> View<'a, K, V>;
}

impl<'a, K: Key, V: Pod> Tables<'a, K, V> for View<'a, K, V> {
    #[inline(always)]
    fn table_for(self, _: u32) -> Self {
        self
    }
}

impl<K: Key, V: Pod> RawTable<K, V> {
    /// Calls [`search`] on this table alone.
    pub(super) fn search<T>(
        &self,
        keys: &[K],
        hashes: &[u32],
        matches: impl Fn(usize, V) -> bool,
        answer: impl Fn(bool, V) -> T,
        answers: &mut [T],
    ) {
        search(self.view(), self.memory_size(), keys, hashes, matches, answer, answers);
    }
}

/// The `answer` that is the value for a hit and `missing` for a miss.
#[inline(always)]
pub(super) fn value_or<V: Copy>(missing: V) -> impl Fn(bool, V) -> V {
    move |is_hit, value| select_unpredictable(is_hit, value, missing)
}

/// Writes `answer(is_hit, value)` for each key. The value means nothing after a miss.
pub(super) fn search<'a, K: Key, V: Pod, T>(
    tables: impl Tables<'a, K, V>,
    table_bytes: usize,
    keys: &[K],
    hashes: &[u32],
    matches: impl Fn(usize, V) -> bool,
    answer: impl Fn(bool, V) -> T,
    answers: &mut [T],
) {
    assert!(keys.len() == hashes.len() && keys.len() == answers.len(), "one hash and one result for each key");
    if table_bytes > CACHED_BYTES {
        dispatch!(isa => search_blocks::<_, _, _, true>(isa, tables, keys, hashes, matches, answer, answers));
    } else {
        dispatch!(isa => search_blocks::<_, _, _, false>(isa, tables, keys, hashes, matches, answer, answers));
    }
}

#[inline(always)]
fn search_blocks<'a, K: Key, V: Pod, T, const PREFETCH: bool>(
    isa: impl Isa,
    tables: impl Tables<'a, K, V>,
    keys: &[K],
    hashes: &[u32],
    matches: impl Fn(usize, V) -> bool,
    answer: impl Fn(bool, V) -> T,
    answers: &mut [T],
) {
    if PREFETCH {
        for &hash in hashes.iter().take(PREFETCH_DISTANCE) {
            prefetch(tables.table_for(hash).home(hash).0);
        }
    }
    let mut unsettled = [0u8; BLOCK];
    for (block, (keys, answers)) in keys.chunks(BLOCK).zip(answers.chunks_mut(BLOCK)).enumerate() {
        let start = block * BLOCK;
        let upcoming = hashes.get(start + PREFETCH_DISTANCE..).unwrap_or_default();
        let (hashes, answers) = (&hashes[start..][..keys.len()], &mut answers[..keys.len()]);
        let mut count = 0;
        for row in 0..keys.len() {
            if PREFETCH && let Some(&hash) = upcoming.get(row) {
                prefetch(tables.table_for(hash).home(hash).0);
            }
            let (line, tag) = tables.table_for(hashes[row]).home(hashes[row]);
            let (is_hit, value) = search_line(isa, line, keys[row], |value| matches(start + row, value));
            answers[row] = answer(is_hit, value);
            let moves_on = usize::from(!is_hit & line.was_passed_by(tag));
            unsettled[count % BLOCK] = row as u8;
            count += moves_on;
            if PREFETCH {
                prefetch(std::ptr::from_ref(line).wrapping_add(moves_on));
            }
        }
        let mut steps = 0;
        while count > 0 {
            steps += 1;
            for place in 0..std::mem::take(&mut count) {
                let row = usize::from(unsettled[place]);
                let (line, tag) = tables.table_for(hashes[row]).after_home(hashes[row], steps);
                let (is_hit, value) = search_line(isa, line, keys[row], |value| matches(start + row, value));
                answers[row] = answer(is_hit, value);
                let moves_on = usize::from(!is_hit & line.was_passed_by(tag));
                unsettled[count % BLOCK] = row as u8;
                count += moves_on;
                if PREFETCH {
                    prefetch(std::ptr::from_ref(line).wrapping_add(moves_on));
                }
            }
        }
    }
}

/// Whether `line` has a matching entry for `key`, and if so its value. Has no branch if `matches` is always true.
#[inline(always)]
fn search_line<K: Key, V: Pod>(isa: impl Isa, line: &Line<K, V>, key: K, matches: impl Fn(V) -> bool) -> (bool, V) {
    let mut slots = line.slots_of(isa, key);
    while slots != 0 && !matches(line.first_value(slots)) {
        slots &= slots - 1;
    }
    (slots != 0, line.first_value(slots))
}

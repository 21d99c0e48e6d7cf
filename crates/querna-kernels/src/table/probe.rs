//! The search loop, for one table or for shards.
//!
//! A block of rows takes three passes. The first finds each row's home line, in vector lanes. The second searches those
//! lines, with the same instructions for a hit and a miss, so no hit rate is mispredicted. It puts aside the few rows
//! that may have moved on, whose next lines have loaded by the time of the third.

use std::hint::select_unpredictable;

use bytemuck::Pod;

use super::Key;
use super::line::Line;
use super::raw::{BLOCK, PREFETCH_DISTANCE, View};
use crate::simd::{Isa, dispatch, prefetch};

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

/// The `answer` that is the value for a hit and `missing` for a miss.
#[inline(always)]
pub(super) fn value_or<V: Copy>(missing: V) -> impl Fn(bool, V) -> V {
    move |is_hit, value| select_unpredictable(is_hit, value, missing)
}

/// Writes `answer(is_hit, value)` for each key. The value means nothing after a miss.
pub(super) fn search<'a, K: Key, V: Pod, T>(
    tables: impl Tables<'a, K, V>,
    keys: &[K],
    hashes: &[u32],
    matches: impl Fn(usize, V) -> bool,
    answer: impl Fn(bool, V) -> T,
    answers: &mut [T],
) {
    assert!(keys.len() == hashes.len() && keys.len() == answers.len(), "one hash and one result for each key");
    for &hash in hashes.iter().take(PREFETCH_DISTANCE) {
        prefetch(tables.table_for(hash).home(hash).0);
    }
    dispatch!(isa => search_blocks(isa, tables, keys, hashes, matches, answer, answers));
}

#[inline(always)]
fn search_blocks<'a, K: Key, V: Pod, T>(
    isa: impl Isa,
    tables: impl Tables<'a, K, V>,
    keys: &[K],
    hashes: &[u32],
    matches: impl Fn(usize, V) -> bool,
    answer: impl Fn(bool, V) -> T,
    answers: &mut [T],
) {
    let mut homes = [tables.table_for(0).home(0).0; BLOCK + PREFETCH_DISTANCE];
    let mut tags = [0; BLOCK + PREFETCH_DISTANCE];
    let mut unsettled = [0u16; BLOCK];
    for (block, (keys, answers)) in keys.chunks(BLOCK).zip(answers.chunks_mut(BLOCK)).enumerate() {
        let start = block * BLOCK;
        let (hashes, answers) = (&hashes[start..], &mut answers[..keys.len()]);
        for ((home, tag), &hash) in homes.iter_mut().zip(&mut tags).zip(hashes) {
            (*home, *tag) = tables.table_for(hash).home(hash);
        }

        let mut count = 0;
        for row in 0..keys.len().min(BLOCK) {
            prefetch(homes[row + PREFETCH_DISTANCE]);
            let line = homes[row];
            let (is_hit, value) = search_line(isa, line, keys[row], |value| matches(start + row, value));
            answers[row] = answer(is_hit, value);
            if line.was_passed_by(tags[row]) {
                std::hint::cold_path();
                prefetch(std::ptr::from_ref(line).wrapping_add(1));
                unsettled[count % BLOCK] = row as u16;
                count += usize::from(!is_hit);
            }
        }

        let mut steps = 0;
        while count > 0 {
            steps += 1;
            for place in 0..std::mem::take(&mut count) {
                let row = usize::from(unsettled[place]);
                let line = tables.table_for(hashes[row]).after_home(hashes[row], steps);
                let (is_hit, value) = search_line(isa, line, keys[row], |value| matches(start + row, value));
                answers[row] = answer(is_hit, value);
                let moves_on = usize::from(!is_hit & line.was_passed_by(tags[row]));
                prefetch(std::ptr::from_ref(line).wrapping_add(moves_on));
                unsettled[count % BLOCK] = row as u16;
                count += moves_on;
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

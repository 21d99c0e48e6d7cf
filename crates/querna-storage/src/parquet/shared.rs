//! What the parts of one row group share, for as long as any of them is unfinished.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use hashbrown::HashMap;
use parking_lot::Mutex;
use parquet::column::page::Page;

use super::decode::SharedChunk;

pub(super) struct SharedGroup {
    part_rows: usize,
    state: Mutex<State>,
}

struct State {
    is_finished: Vec<bool>,
    unfinished: usize,
    leaves: HashMap<usize, Arc<SharedLeaf>>,
}

#[derive(Default)]
pub(super) struct SharedLeaf {
    pub chunk: Arc<SharedChunk>,
    /// For the general reader: whether the chunk's headers are sound, and its dictionary, decompressed.
    pub is_sound: OnceLock<bool>,
    pub dictionary: Mutex<Option<Page>>,
}

impl SharedGroup {
    pub(super) fn new(rows: usize, part_rows: usize) -> Self {
        let parts = rows.div_ceil(part_rows);
        let state = State { is_finished: vec![false; parts], unfinished: parts, leaves: HashMap::new() };
        Self { part_rows, state: Mutex::new(state) }
    }

    /// Frees what only finished parts need.
    fn finish(&self, part: &Range<usize>) {
        let State { is_finished, unfinished, leaves } = &mut *self.state.lock();
        let was_finished = std::mem::replace(&mut is_finished[part.start / self.part_rows], true);
        *unfinished -= usize::from(!was_finished);
        if *unfinished == 0 {
            *leaves = HashMap::new();
        }
        let is_needed = |rows: &Range<usize>| {
            let parts = is_finished.iter().take(rows.end.div_ceil(self.part_rows)).skip(rows.start / self.part_rows);
            parts.rev().any(|is_finished| !is_finished)
        };
        leaves.values().for_each(|leaf| leaf.chunk.retain_pages(is_needed));
    }
}

/// A part that is being read. It is finished when this is dropped.
pub(super) struct OpenPart {
    pub group: Arc<SharedGroup>,
    pub rows: Range<usize>,
}

impl OpenPart {
    pub(super) fn leaf(&self, leaf: usize) -> Arc<SharedLeaf> {
        self.group.state.lock().leaves.entry(leaf).or_default().clone()
    }
}

impl Drop for OpenPart {
    fn drop(&mut self) {
        self.group.finish(&self.rows);
    }
}

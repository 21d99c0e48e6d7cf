//! Encodes new chunks and those with many deleted rows, merging them with small neighbours.
//!
//! A chunk is merged only with one of less than twice its size. So single inserts leave at most 15 small chunks, as the
//! digits of a binary counter, and a row is copied about 15 times on its way into a full one.

use std::sync::Arc;

use querna_expr::Column;
use querna_source::{Result, Workers};

use super::MemoryTable;
use super::chunk::{CHUNK_ROWS, Chunk};
use super::dictionary::Dictionary;
use super::encode::{encode, encode_hidden};
use super::segment::Segment;

/// Neighbours that will be one chunk.
pub(super) struct Group {
    chunks: Vec<Arc<Chunk>>,
    rows: usize,
    is_rewritten: bool,
}

impl Group {
    /// Rows that are not encoded yet.
    pub(super) fn fresh(chunk: Arc<Chunk>) -> Self {
        Self { rows: chunk.rows, chunks: vec![chunk], is_rewritten: true }
    }

    /// A chunk of the table, which is rewritten once a quarter of its rows are deleted.
    pub(super) fn existing(chunk: Arc<Chunk>) -> Self {
        Self { is_rewritten: 4 * chunk.rows <= 3 * chunk.stored_rows, ..Self::fresh(chunk) }
    }

    fn takes_in(&self, other: &Self) -> bool {
        self.is_rewritten && (other.is_rewritten || other.rows < 2 * self.rows) && self.rows + other.rows <= CHUNK_ROWS
    }
}

impl MemoryTable {
    /// Gives some segments new chunks. Their numbers ascend, and may end with that of a new last segment.
    pub(super) fn repack(&mut self, segments: Vec<(usize, Vec<Group>)>, workers: &dyn Workers) -> Result<()> {
        let (numbers, groups): (Vec<_>, Vec<_>) = segments.into_iter().map(|(at, groups)| (at, merged(groups))).unzip();
        let counts: Vec<_> = groups.iter().map(Vec::len).collect();
        let rewritten_rows = groups.iter().flatten().filter(|group| group.is_rewritten).map(|group| group.rows).sum();
        let workers = workers.unless_few(rewritten_rows, CHUNK_ROWS);
        let mut chunks = workers.map(groups.into_iter().flatten(), |group| self.chunk_of(group))?;
        for (number, count) in numbers.into_iter().zip(counts).rev() {
            let replaced = number..self.segments.len().min(number + 1);
            self.segments.splice(replaced, Segment::cut(chunks.split_off(chunks.len() - count)));
        }
        self.rows = self.segments.iter().map(|segment| segment.rows).sum();
        Ok(())
    }

    fn chunk_of(&self, Group { chunks, rows, is_rewritten }: Group) -> Result<Arc<Chunk>> {
        let last = &chunks[chunks.len() - 1];
        if !is_rewritten {
            return Ok(last.clone());
        }
        let live: Vec<_> = chunks.iter().map(|chunk| chunk.live_positions()).collect();
        let column = |column: usize| {
            let dictionary = self.dictionary(column);
            let entries = dictionary.map(Dictionary::entries);
            let parts = chunks.iter().zip(&live).map(|(chunk, live)| chunk.read(column, live.as_deref(), entries));
            let parts: Vec<Column> = parts.collect::<Result<_>>()?;
            Ok(Arc::new(if column < self.id_column() { encode(&parts, dictionary)? } else { encode_hidden(&parts)? }))
        };
        let columns = (0..last.columns.len()).map(column).collect::<Result<_>>()?;
        Ok(Arc::new(Chunk { stored_rows: rows, rows, live: None, last_id: last.last_id, columns }))
    }
}

fn merged(groups: Vec<Group>) -> Vec<Group> {
    let mut merged: Vec<Group> = Vec::with_capacity(groups.len());
    for mut group in groups.into_iter().filter(|group| group.rows > 0) {
        while let Some(mut before) = merged.pop_if(|before| group.takes_in(before) || before.takes_in(&group)) {
            before.chunks.append(&mut group.chunks);
            group = Group { chunks: before.chunks, rows: before.rows + group.rows, is_rewritten: true };
        }
        merged.push(group);
    }
    merged
}

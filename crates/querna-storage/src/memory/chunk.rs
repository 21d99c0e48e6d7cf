//! Consecutive rows of a table in memory.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanBufferBuilder};
use arrow::buffer::{BooleanBuffer, ScalarBuffer};
use querna_expr::types::storage;
use querna_expr::{Column, gather};
use querna_source::Result;
use querna_source::prune::Zone;

use super::column::{ColumnChunk, Stored};

/// The rows in a chunk that this crate cuts: the unit of pruning, of choosing a width, and of copying on a write.
/// Measured on TPC-H: a quarter of it is 13% slower, and four times it no faster.
pub(super) const CHUNK_ROWS: usize = 1 << 15;

/// A *position* counts all of a chunk's stored rows, the deleted among them.
#[derive(Clone)]
pub(super) struct Chunk {
    pub stored_rows: usize,
    /// Those that are not deleted.
    pub rows: usize,
    /// Which those are, unless they are all.
    pub live: Option<BooleanBuffer>,
    /// No row here has a greater id, and every later chunk's rows do.
    pub last_id: i64,
    /// The table's columns, the ids and the stamps.
    pub columns: Vec<Arc<ColumnChunk>>,
}

impl Chunk {
    /// New rows, which take the next ids.
    pub(super) fn new(rows: usize, columns: Vec<ColumnChunk>, next_id: &mut i64) -> Arc<Self> {
        let hidden = [Stored::Sequence { first: *next_id, step: 1 }, Stored::Sequence { first: 0, step: 0 }];
        let columns = columns.into_iter().chain(hidden.map(ColumnChunk::from)).map(Arc::new).collect();
        *next_id += rows as i64;
        Arc::new(Self { stored_rows: rows, rows, live: None, last_id: *next_id - 1, columns })
    }

    pub(super) fn id_column(&self) -> usize {
        self.columns.len() - 2
    }

    pub(super) fn stamp_column(&self) -> usize {
        self.columns.len() - 1
    }

    pub(super) fn zone(&self, column: usize) -> &Zone {
        self.columns[column].zone(self.stored_rows)
    }

    /// A column's values at some positions, or at all.
    pub(super) fn read(&self, column: usize, positions: Option<&[u32]>, entries: Option<&ArrayRef>) -> Result<Column> {
        self.columns[column].stored.read(0..self.stored_rows, positions, entries)
    }

    /// The positions of the rows that are not deleted, unless they are all.
    pub(super) fn live_positions(&self) -> Option<Vec<u32>> {
        self.live.as_ref().map(gather::set_rows)
    }

    /// The positions of the rows with these ids, which ascend. There are none if one of the rows has been deleted, or
    /// updated since `version`.
    pub(super) fn find_unchanged(&self, ids: &[i64], version: i64) -> Result<Option<Vec<u32>>> {
        let Some(positions) = self.positions_of(ids)?.into_iter().collect::<Option<Vec<_>>>() else { return Ok(None) };
        let are_live = self.live.iter().all(|live| positions.iter().all(|&position| live.value(position as usize)));
        let stamps = self.integers(self.stamp_column(), Some(&positions))?;
        Ok((are_live && stamps.iter().all(|&stamp| stamp <= version)).then_some(positions))
    }

    /// The position of each of these ids that is stored here.
    pub(super) fn positions_of(&self, ids: &[i64]) -> Result<Vec<Option<u32>>> {
        if let Stored::Sequence { first, step: 1 } = self.columns[self.id_column()].stored {
            let stored = first..first + self.stored_rows as i64;
            return Ok(ids.iter().map(|id| stored.contains(id).then(|| (id - first) as u32)).collect());
        }
        let stored = self.ids()?;
        Ok(ids.iter().map(|id| stored.binary_search(id).ok().map(|position| position as u32)).collect())
    }

    /// The id at each position.
    pub(super) fn ids(&self) -> Result<ScalarBuffer<i64>> {
        self.integers(self.id_column(), None)
    }

    /// This chunk with the live rows at these positions deleted.
    pub(super) fn without(&self, positions: &[u32]) -> Self {
        let mut live = BooleanBufferBuilder::new(self.stored_rows);
        match &self.live {
            Some(before) => live.append_buffer(before),
            None => live.append_n(self.stored_rows, true),
        }
        positions.iter().for_each(|&position| live.set_bit(position as usize, false));
        Self { rows: self.rows - positions.len(), live: Some(live.finish()), ..self.clone() }
    }

    fn integers(&self, hidden_column: usize, positions: Option<&[u32]>) -> Result<ScalarBuffer<i64>> {
        Ok(storage::<i64>(&self.read(hidden_column, positions, None)?.to_array()?))
    }
}

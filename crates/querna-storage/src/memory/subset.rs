//! Some rows of a table as a table of their own, which shares its chunks.

use std::sync::Arc;

use arrow::array::BooleanBufferBuilder;
use querna_source::{Dependents, Result};

use super::chunk::Chunk;
use super::segment::Segment;
use super::{MemoryTable, TableColumn, new_lineage};

/// Rows of a table, by their ids.
#[derive(Clone, Debug)]
pub enum RowIds {
    /// Those with this id or a greater one.
    From(i64),
    /// These, which ascend.
    Listed(Vec<i64>),
}

impl RowIds {
    /// Every row.
    pub const ALL: Self = Self::From(0);

    pub(super) fn of(ids: impl IntoIterator<Item = i64>) -> Self {
        let mut ids = Vec::from_iter(ids);
        ids.sort_unstable();
        ids.dedup();
        Self::Listed(ids)
    }
}

impl MemoryTable {
    /// Those of these rows that this version has. It costs by the chunks that hold them.
    pub fn subset(&self, ids: &RowIds) -> Result<Self> {
        let mut chunks = Vec::new();
        match ids {
            RowIds::From(first) => {
                let segments = &self.segments[self.segments.partition_point(|segment| segment.last_id() < *first)..];
                let mut later = segments.iter().flat_map(|it| &it.chunks).filter(|chunk| chunk.last_id >= *first);
                if let Some(chunk) = later.next() {
                    let start = chunk.ids()?.partition_point(|id| id < first);
                    chunks.push(chunk.only(start..chunk.stored_rows));
                }
                chunks.extend(later.cloned());
            }
            RowIds::Listed(ids) => {
                let mut rest = &ids[..];
                while let Some((segment, place)) = rest.first().and_then(|&id| self.place_of(id)) {
                    let chunk = &self.segments[segment].chunks[place];
                    let (own, later) = rest.split_at(rest.partition_point(|&id| id <= chunk.last_id));
                    chunks.push(chunk.only(chunk.positions_of(own)?.into_iter().flatten().map(|at| at as usize)));
                    rest = later;
                }
            }
        }
        chunks.retain(|chunk| chunk.rows > 0);
        let column = |column: &TableColumn| TableColumn { dictionary: column.dictionary.clone(), ..Default::default() };
        Ok(Self {
            is_unread: false.into(),
            schema: self.schema.clone(),
            given: None,
            lineage: new_lineage(),
            rows: chunks.iter().map(|chunk| chunk.rows).sum(),
            segments: Segment::cut(chunks),
            columns: self.columns.iter().map(column).collect(),
            indexes: Vec::new(),
            dependents: Dependents::default(),
            ..*self
        })
    }

    /// The segment, and the place in it, of the one chunk that may hold an id.
    pub(super) fn place_of(&self, id: i64) -> Option<(usize, usize)> {
        let segment = self.segments.partition_point(|segment| segment.last_id() < id);
        Some((segment, self.segments.get(segment)?.chunks.partition_point(|chunk| chunk.last_id < id)))
    }
}

impl Chunk {
    /// This chunk with all rows deleted but those at these positions.
    fn only(&self, positions: impl Iterator<Item = usize>) -> Arc<Self> {
        let mut live = BooleanBufferBuilder::new(self.stored_rows);
        live.append_n(self.stored_rows, false);
        let is_live = |position: &usize| self.live.as_ref().is_none_or(|live| live.value(*position));
        let rows = positions.filter(is_live).inspect(|&position| live.set_bit(position, true)).count();
        Arc::new(Self { rows, live: (rows < self.stored_rows).then(|| live.finish()), ..self.clone() })
    }
}

//! What has become of a table's rows between two versions, as edits that can be made to a third.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use arrow::buffer::BooleanBuffer;
use hashbrown::HashSet;
use querna_expr::types::storage;
use querna_expr::{Batch, Column};
use querna_source::Result;

use super::chunk::Chunk;
use super::{Edit, MemoryTable};

impl MemoryTable {
    /// The edits that lead here from an earlier version, unless the columns have changed. An update sets all columns.
    ///
    /// It reads only the chunks that the two do not share.
    pub fn edits_since(&self, base: &Self) -> Result<Option<Vec<Edit>>> {
        if self.lineage != base.lineage {
            return Ok(None);
        }
        let (mut remaining, mut updates, mut inserts) = (HashSet::new(), Vec::new(), Vec::new());
        for chunk in self.chunks_not_in(base) {
            let mut columns = self.live_values(chunk, 0..=chunk.stamp_column())?;
            let stamps = storage::<i64>(&columns.remove(chunk.stamp_column()));
            let ids = storage::<i64>(&columns[self.id_column()]);
            let is_new = BooleanBuffer::collect_bool(ids.len(), |row| ids[row] >= base.next_id);
            let is_updated = BooleanBuffer::collect_bool(ids.len(), |row| stamps[row] > base.version);
            let batch =
                |columns: &[ArrayRef]| Batch::new(columns.iter().cloned().map(Column::Flat).collect(), ids.len());
            updates.push(batch(&columns).filter(&(&is_updated & &!&is_new))?);
            inserts.push(batch(&columns[..self.id_column()]).filter(&is_new)?);
            remaining.extend(ids.iter().copied());
        }
        let mut gone = Vec::new();
        for chunk in base.chunks_not_in(self) {
            let ids = storage::<i64>(&base.live_values(chunk, [base.id_column()].into_iter())?[0]);
            gone.extend(ids.iter().copied().filter(|id| !remaining.contains(id)));
        }
        let rows = gone.len();
        let deletes = vec![Batch::new(vec![Column::Flat(Arc::new(Int64Array::from(gone)))], rows)];
        let update = Edit::Update { columns: (0..self.id_column()).collect(), rows: updates };
        Ok(Some(
            [Edit::Delete(deletes), update, Edit::Insert(inserts)].into_iter().filter(|it| !it.is_empty()).collect(),
        ))
    }

    fn chunks_not_in(&self, other: &Self) -> impl Iterator<Item = &Arc<Chunk>> {
        let shared: HashSet<_> = other.chunks().map(Arc::as_ptr).collect();
        self.chunks().filter(move |chunk| !shared.contains(&Arc::as_ptr(chunk)))
    }
}

//! Finds the rows that an update or a delete names.

use arrow::buffer::ScalarBuffer;
use querna_expr::types::storage;
use querna_expr::{Batch, Column};
use querna_source::{Result, Workers};

use super::MemoryTable;
use crate::files::joined;

/// The rows that an edit changes in one chunk.
pub(super) struct Target {
    pub segment: usize,
    /// The chunk's place in its segment.
    pub place: usize,
    pub positions: Vec<u32>,
    /// The edit's row for each position.
    pub rows: Vec<Batch>,
}

impl MemoryTable {
    /// Shares out rows among the chunks, by the ids in their last column. Gives `None` if one of the table's rows has
    /// been deleted, or updated since `version`.
    pub(super) fn targets(&self, rows: Vec<Batch>, version: i64, workers: &dyn Workers) -> Result<Option<Vec<Target>>> {
        let mut targets: Vec<Target> = Vec::new();
        for batch in in_order(rows)? {
            let (ids, mut start) = (ids_of(&batch)?, 0);
            while let Some(&id) = ids.get(start) {
                let Some((segment, place)) = self.place_of(id) else { return Ok(None) };
                let last_id = self.segments[segment].chunks[place].last_id;
                let count = ids[start..].partition_point(|&id| id <= last_id);
                let part = batch.slice(start, count);
                match targets.last_mut() {
                    Some(last) if (last.segment, last.place) == (segment, place) => last.rows.push(part),
                    _ => targets.push(Target { segment, place, positions: Vec::new(), rows: vec![part] }),
                }
                start += count;
            }
        }
        let found = workers.map(targets, |target| {
            let mut ids = Vec::new();
            for batch in &target.rows {
                ids.extend_from_slice(&ids_of(batch)?);
            }
            let positions = self.segments[target.segment].chunks[target.place].find_unchanged(&ids, version)?;
            Ok(positions.map(|positions| Target { positions, ..target }))
        })?;
        Ok(found.into_iter().collect())
    }
}

pub(super) fn ids_of(batch: &Batch) -> Result<ScalarBuffer<i64>> {
    Ok(storage::<i64>(&batch.columns[batch.columns.len() - 1].to_array()?))
}

/// The rows in the order of their ids, as a scan gives them but a join may not. Of those with one id, the last stays.
fn in_order(batches: Vec<Batch>) -> Result<Vec<Batch>> {
    let ids = batches.iter().map(ids_of).collect::<Result<Vec<_>>>()?;
    if ids.iter().flatten().is_sorted_by(|before, after| before < after) {
        return Ok(batches);
    }
    let too_many = |_| querna_source::Error::unsupported("a change to over 4 billion rows that a join has found");
    let count = u32::try_from(ids.iter().map(|ids| ids.len()).sum::<usize>()).map_err(too_many)?;
    let mut numbered: Vec<(i64, u32)> = ids.iter().flatten().copied().zip(0..count).collect();
    numbered.sort_unstable();
    let same_ids = numbered.chunk_by(|before, after| before.0 == after.0);
    let order: Vec<_> = same_ids.map(|same| same[same.len() - 1].1).collect();
    let column = |column: usize| {
        let all = joined(batches.iter().map(|batch| &batch.columns[column]))?;
        Ok(Column::Flat(all).take(&order)?)
    };
    Ok(vec![Batch::new((0..batches[0].columns.len()).map(column).collect::<Result<_>>()?, order.len())])
}

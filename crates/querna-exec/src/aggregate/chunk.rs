//! Rows that a group-by has set aside, sorted by partition, in memory or on disk.

use std::ops::Range;
use std::sync::Arc;

use querna_expr::{Batch, Column};
use querna_source::Result;

use super::Spec;
use crate::keys::{EncodedKeys, PartitionBounds, Partitioning};
use crate::spill::{SpillFile, Spilled};

pub(super) struct Chunk {
    /// Whether its rows are groups' states, or else the calls' inputs.
    pub(super) holds_states: bool,
    /// The input's morsel that it ends in.
    pub(super) morsel: usize,
    bounds: PartitionBounds,
    place: Place,
}

enum Place {
    Memory(EncodedKeys, Batch),
    /// A batch for each partition that has rows, with the keys as its last column.
    Disk(Vec<Option<Spilled>>),
}

impl Chunk {
    pub(super) fn new(spec: &Spec, file: &Arc<SpillFile>, keys: EncodedKeys, batch: Batch, bits: u32) -> Result<Self> {
        let Partitioning { order, bounds } =
            Partitioning::by_hash(&keys.hashes(spec.context.settings().group_hash), bits);
        let place = match spec.context.try_keep(&spec.memory, &batch, keys.memory_size()) {
            Some(batch) if bits == 0 => Place::Memory(keys, batch),
            Some(batch) => Place::Memory(keys.take(&order), batch.take(&order)?),
            None => {
                let write = |rows: &[u32]| {
                    let mut part = batch.take(rows)?;
                    part.columns.push(Column::Flat(keys.take(rows).into_array()));
                    file.write(&part)
                };
                let partitions = (0..1 << bits).map(|partition| &order[bounds.of(partition)]);
                Place::Disk(
                    partitions
                        .map(|rows| (!rows.is_empty()).then(|| write(rows)).transpose())
                        .collect::<Result<_>>()?,
                )
            }
        };
        Ok(Self { holds_states: false, morsel: 0, bounds, place })
    }

    pub(super) fn is_spilled(&self) -> bool {
        matches!(self.place, Place::Disk(_))
    }

    pub(super) fn rows(&self, partition: usize) -> usize {
        self.bounds.of(partition).len()
    }

    /// What reading a partition's rows from disk would take.
    pub(super) fn spilled_bytes(&self, partition: usize) -> usize {
        match &self.place {
            Place::Disk(parts) => parts[partition].as_ref().map_or(0, |part| part.bytes),
            Place::Memory(..) => 0,
        }
    }

    /// Calls `visit` with keys, the range of them that is the partition's, and its rows, unless it has none.
    pub(super) fn visit(
        &self,
        spec: &Spec,
        partition: usize,
        visit: impl FnOnce(&EncodedKeys, Range<usize>, Batch) -> Result<()>,
    ) -> Result<()> {
        let rows = self.bounds.of(partition);
        match &self.place {
            Place::Memory(keys, batch) if !rows.is_empty() => {
                visit(keys, rows.clone(), batch.slice(rows.start, rows.len()))
            }
            Place::Disk(parts) if let Some(part) = &parts[partition] => {
                let mut batch = part.read()?;
                let keys = batch.columns.split_off(batch.columns.len() - 1);
                visit(&spec.encoder.no_keys().read_like(keys[0].values()), 0..batch.rows, batch)
            }
            _ => Ok(()),
        }
    }
}

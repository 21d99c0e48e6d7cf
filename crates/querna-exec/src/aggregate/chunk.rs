//! Rows that a group-by has set aside, sorted by partition, in memory or on disk.

use std::ops::Range;
use std::sync::Arc;

use querna_expr::{Batch, Column};
use querna_source::Result;

use super::spec::{MOST_PARTITION_BITS, Spec};
use crate::keys::{EncodedKeys, PartitionBounds, Partitioning};
use crate::spill::{SpillFile, Spilled, try_keep};

pub(super) struct Chunk {
    pub(super) origin: Origin,
    partition_bits: u32,
    bounds: PartitionBounds,
    place: Place,
}

/// What a chunk's rows are.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    /// Whether they are groups' states, or else the calls' inputs.
    pub(super) holds_states: bool,
    /// The input's morsel that they end in.
    pub(super) morsel: usize,
}

enum Place {
    Memory(EncodedKeys, Batch),
    /// A batch for each partition that has rows, with the keys as its last column.
    Disk(Vec<Option<Spilled>>),
}

impl Chunk {
    /// Makes so many bits of partitions. If there are any and it goes to disk, it makes the most, since the estimate
    /// that chose their number may be far too low.
    pub(super) fn new(
        spec: &Spec,
        file: &Arc<SpillFile>,
        (keys, batch): (EncodedKeys, Batch),
        origin: Origin,
        bits: u32,
    ) -> Result<Self> {
        if let Some(batch) = try_keep(&spec.context, &spec.memory, &batch, keys.memory_size()) {
            return Self::in_memory(keys, batch, origin, bits);
        }
        let partition_bits = if bits == 0 { 0 } else { MOST_PARTITION_BITS };
        let Partitioning { order, bounds } = partition(&keys, partition_bits);
        let write = |rows: &[u32]| {
            let mut part = batch.take(rows)?;
            part.columns.push(Column::Flat(keys.take(rows).into_array()));
            file.write(&part)
        };
        let partitions = (0..1 << partition_bits).map(|partition| &order[bounds.of(partition)]);
        let parts = partitions.map(|rows| (!rows.is_empty()).then(|| write(rows)).transpose());
        let place = Place::Disk(parts.collect::<Result<_>>()?);
        Ok(Self { origin, partition_bits, bounds, place })
    }

    fn in_memory(keys: EncodedKeys, batch: Batch, origin: Origin, partition_bits: u32) -> Result<Self> {
        let Partitioning { order, bounds } = partition(&keys, partition_bits);
        let place = match partition_bits {
            0 => Place::Memory(keys, batch),
            _ => Place::Memory(keys.take(&order), batch.take(&order)?),
        };
        Ok(Self { origin, partition_bits, bounds, place })
    }

    /// A chunk in memory, sorted into more partitions to match those on disk.
    pub(super) fn refined(self, bits: u32) -> Result<Self> {
        match self.place {
            Place::Memory(keys, batch) if self.partition_bits < bits => Self::in_memory(keys, batch, self.origin, bits),
            _ => Ok(self),
        }
    }

    pub(super) fn partition_bits(&self) -> u32 {
        self.partition_bits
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

fn partition(keys: &EncodedKeys, bits: u32) -> Partitioning {
    Partitioning::by_hash(&keys.hashes(), bits)
}

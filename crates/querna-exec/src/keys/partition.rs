//! Sorts rows by partition, so that each partition can go to a thread of its own.

use std::ops::Range;

use querna_kernels::table::shard_of;

/// An order of rows that brings those of each partition together, and otherwise keeps theirs.
pub(crate) struct Partitioning {
    pub(crate) order: Vec<u32>,
    pub(crate) bounds: PartitionBounds,
}

/// Where each partition lies once rows are in order.
pub(crate) struct PartitionBounds(Vec<u32>);

impl Partitioning {
    pub(crate) fn by_hash(hashes: &[u32], bits: u32) -> Self {
        Self::new(hashes.iter().map(|&hash| shard_of(hash, bits)), 1 << bits)
    }

    /// Where the rows take `count` partitions in turn, `rounds` times over, as the layers of a grid do.
    pub(crate) fn in_turn(count: u32, rounds: u32) -> Self {
        let mut order = Vec::with_capacity(count as usize * rounds as usize);
        (0..count).for_each(|partition| order.extend((0..rounds).map(|round| round * count + partition)));
        Self { order, bounds: PartitionBounds((0..=count).map(|partition| partition * rounds).collect()) }
    }

    /// A counting sort of each row's partition number.
    pub(crate) fn new(partitions: impl ExactSizeIterator<Item = usize> + Clone, count: usize) -> Self {
        if count == 1 {
            let rows = partitions.len() as u32;
            return Self { order: (0..rows).collect(), bounds: PartitionBounds(vec![0, rows]) };
        }
        let mut starts = vec![0; count + 1];
        partitions.clone().for_each(|partition| starts[partition + 1] += 1);
        (0..count).for_each(|partition| starts[partition + 1] += starts[partition]);

        let (mut order, mut next_places) = (vec![0; partitions.len()], starts.clone());
        for (row, partition) in partitions.enumerate() {
            let place = &mut next_places[partition];
            order[*place as usize] = row as u32;
            *place += 1;
        }
        Self { order, bounds: PartitionBounds(starts) }
    }
}

impl PartitionBounds {
    pub(crate) fn of(&self, partition: usize) -> Range<usize> {
        self.0[partition] as usize..self.0[partition + 1] as usize
    }
}

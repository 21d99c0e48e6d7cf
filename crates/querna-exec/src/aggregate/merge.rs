//! The second pass of a group-by: finishes one partition at a time.

use std::sync::Arc;

use querna_expr::Batch;
use querna_source::{Result, Serial, Workers};

use super::chunk::Chunk;
use super::spec::{OPERATOR, Spec};
use crate::keys::Grouper;
use crate::pipeline::{Batches, Producer, slices};

/// The most groups to make room for before seeing them, since the rows may hold few keys. Measured on 4 million groups:
/// a quarter of it is 3% slower, and four times it 10%.
const MOST_PRESIZED_GROUPS: usize = 1 << 17;

pub(super) struct Merge {
    pub(super) spec: Arc<Spec>,
    pub(super) chunks: Vec<Chunk>,
    partition_bits: u32,
}

impl Merge {
    pub(super) fn new(spec: Arc<Spec>, mut chunks: Vec<Chunk>, partition_bits: u32) -> Self {
        chunks.sort_by_key(|chunk| chunk.origin.morsel);
        if chunks.iter().any(Chunk::is_spilled) {
            spec.context.meter.note(|| format!("spilled into {} parts", 1 << partition_bits));
        }
        Self { spec, chunks, partition_bits }
    }
}

impl Producer for Merge {
    fn morsels(&self) -> usize {
        1 << self.partition_bits
    }

    fn open(self: Arc<Self>, partition: usize) -> Result<Batches> {
        let Spec { context, calls, encoder, key_count, .. } = &*self.spec;
        let rows = self.chunks.iter().map(|chunk| chunk.rows(partition)).sum::<usize>();
        let mut grouper = Grouper::new(encoder.clone(), rows, rows.min(MOST_PRESIZED_GROUPS))?;
        let (mut states, mut memory) = (calls.start()?, context.reserve(OPERATOR));
        if *key_count == 0 {
            // There is one group even when there are no rows.
            grouper.group(&[], 1)?;
        }
        // One partition is all of its step, and may take far longer than its input did, as in `SUMMARIZE`.
        let report = |half: usize, done: usize, all: usize| {
            if self.partition_bits == 0 {
                context.progress.report(half * all + done, 2 * all);
            }
        };
        for (number, chunk) in self.chunks.iter().enumerate() {
            context.check_cancelled()?;
            report(0, number, self.chunks.len());
            chunk.visit(&self.spec, partition, |keys, rows, batch| {
                let groups = grouper.group_encoded(keys, rows)?;
                match chunk.origin.holds_states {
                    true => states.merge(&groups, grouper.len(), &batch)?,
                    false => states.update(calls, &groups, grouper.len(), &batch)?,
                }
                memory.resize(grouper.memory_size() + states.memory_size())
            })?;
        }
        let groups = grouper.len();
        // The only partition has all threads to itself, if there is room for several calls to finish at once.
        let mut room = memory.sibling();
        let is_shared =
            self.partition_bits == 0 && rows > MOST_PRESIZED_GROUPS && room.try_resize(2 * states.memory_size());
        let workers: &dyn Workers = if is_shared { context } else { &Serial };
        let results = calls.finish_in_steps(workers, states, groups, |done, all| report(1, done, all))?;
        let result = Batch::new([grouper.into_columns()?, results].concat(), groups);
        // The results take the place of the table, and stay charged until they have been read.
        let charged = move |batch| {
            let _charge = &memory;
            Ok(batch)
        };
        Ok(Box::new(slices(result, context.settings().batch_rows).map(charged)))
    }
}

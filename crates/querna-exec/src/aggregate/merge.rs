//! The second pass of a group-by: finishes one partition at a time.

use std::sync::Arc;

use querna_expr::Batch;
use querna_plan::Result;

use super::Spec;
use super::local::Chunk;
use crate::buffer::slices;
use crate::keys::Grouper;
use crate::pipeline::{Batches, Producer};

/// The most groups to make room for before seeing them, since the rows may hold few keys.
const MOST_PRESIZED_GROUPS: usize = 1 << 17;

pub(super) struct Merge {
    spec: Arc<Spec>,
    chunks: Vec<Chunk>,
    partition_bits: u32,
}

impl Merge {
    pub(super) fn new(spec: Arc<Spec>, mut chunks: Vec<Chunk>, partition_bits: u32) -> Self {
        chunks.sort_by_key(|chunk| chunk.piece);
        Self { spec, chunks, partition_bits }
    }
}

impl Producer for Merge {
    fn pieces(&self) -> usize {
        1 << self.partition_bits
    }

    fn open(self: Arc<Self>, partition: usize) -> Result<Batches> {
        let Spec { context, calls, encoder, key_count, .. } = &*self.spec;
        let parts =
            self.chunks.iter().map(|chunk| (chunk, chunk.bounds.of(partition))).filter(|(_, rows)| !rows.is_empty());
        let rows = parts.clone().map(|(_, rows)| rows.len()).sum::<usize>();
        let mut grouper =
            Grouper::new(encoder.clone(), context.settings().group_hash, rows, rows.min(MOST_PRESIZED_GROUPS))?;
        let (mut states, mut memory) = (calls.start()?, context.reserve("a group-by"));
        if *key_count == 0 {
            // There is one group even when there are no rows.
            grouper.group(&[], 1)?;
        }
        for (chunk, rows) in parts {
            context.check_cancelled()?;
            let batch = chunk.batch.slice(rows.start, rows.len());
            let groups = grouper.group_encoded(&chunk.keys, rows)?;
            if chunk.holds_states {
                states.merge(&groups, grouper.len(), &batch)?;
            } else {
                states.update(calls, &groups, grouper.len(), &batch)?;
            }
            memory.resize(grouper.memory_size() + grouper.len() * calls.state_bytes())?;
        }
        let groups = grouper.len();
        let results = calls.finish(states, groups)?;
        let result = Batch::new([grouper.into_columns()?, results].concat(), groups);
        Ok(Box::new(slices(result, context.settings().batch_rows).map(Ok)))
    }
}

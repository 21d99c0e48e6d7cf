//! One thread's first pass of a group-by.

use std::sync::Arc;

use querna_expr::Batch;
use querna_source::{Result, Serial};

use super::Spec;
use super::calls::{Candidates, States};
use super::chunk::Chunk;
use crate::concat::concat_batches;
use crate::keys::{EncodedKeys, Encoder, Grouper};
use crate::memory::{Reservation, columns_bytes};
use crate::spill::{SpillFile, compact};

/// A table of this many groups, or as many rows of a column, still fits the second-level cache. Measured: a quarter of
/// it is 1.7 times as slow at 50,000 groups, and four times it 1.6 times at 4 million.
const CHUNK_ROWS: usize = 1 << 17;
/// A table or a search for runs that shrinks its input less than this costs more than it saves the second pass.
/// Measured: never giving up is 1.4 to 1.5 times as slow from 200,000 groups on, and 4 is no faster.
const USEFUL_REDUCTION: f32 = 1.5;

pub(super) struct Local {
    spec: Arc<Spec>,
    grouper: Grouper,
    states: States,
    /// How many rows went into `states`.
    aggregated_rows: usize,
    aggregates: bool,
    /// Uses `grouper` in place of `states`, until there are too many groups.
    candidates: Option<Candidates>,
    encoder: Encoder,
    /// Rows that wait to fill a chunk.
    waiting_keys: EncodedKeys,
    waiting: Vec<Batch>,
    waiting_bytes: usize,
    morsel: usize,
    chunks: Vec<Chunk>,
    file: Arc<SpillFile>,
    table_memory: Reservation,
    /// How large the table, or the waiting rows, may grow.
    most_bytes: usize,
}

impl Local {
    pub(super) fn new(spec: Arc<Spec>, expected_rows: usize) -> Result<Self> {
        let most_bytes = spec.memory.share() / spec.context.settings().threads / 2;
        // This bounds a direct array, which has a few slots for each expected row.
        let expected_rows = expected_rows.min(most_bytes / 64);
        let candidates = Candidates::of(&spec.calls)
            .inspect(|_| spec.context.meter.note(|| "a thread kept only candidate rows".into()));
        Ok(Self {
            grouper: Grouper::new(spec.encoder.clone(), spec.context.settings().group_hash, expected_rows, 0)?,
            states: spec.calls.start()?,
            aggregated_rows: 0,
            aggregates: spec.calls.can_merge(),
            candidates,
            encoder: spec.encoder.clone(),
            waiting_keys: spec.encoder.no_keys(),
            waiting: Vec::new(),
            waiting_bytes: 0,
            morsel: 0,
            chunks: Vec::new(),
            file: SpillFile::new(&spec.context),
            table_memory: spec.memory.sibling(),
            most_bytes,
            spec,
        })
    }

    /// Whether nothing has been set aside.
    pub(super) fn is_whole(&self) -> bool {
        self.chunks.is_empty()
    }

    /// How many groups and rows have not been set aside.
    pub(super) fn pending(&self) -> usize {
        self.grouper.len() + self.waiting_keys.len()
    }

    pub(super) fn add(&mut self, morsel: usize, mut batch: Batch) -> Result<()> {
        let bits = self.spec.partition_bits;
        batch = self.keep_candidates(batch)?;
        if batch.rows == 0 {
            return Ok(());
        }
        let keys: Vec<_> = batch.columns.drain(..self.spec.key_count).collect();
        if self.aggregates || batch.weights.is_some() {
            let groups = self.grouper.group(&keys, batch.rows)?;
            self.states.update(&self.spec.calls, &groups, self.grouper.len(), &batch)?;
            self.aggregated_rows += batch.rows;
            if !self.table_fits()? {
                self.aggregates = self.aggregated_rows as f32 / self.grouper.len() as f32 >= USEFUL_REDUCTION;
                if !self.aggregates {
                    self.spec.context.meter.note(|| "a thread gave up its first pass".into());
                }
                if self.grouper.lookups_per_group() < USEFUL_REDUCTION {
                    self.grouper.group_only_neighbours();
                }
                self.set_groups_aside(bits)?;
            }
            return Ok(());
        }
        let is_full = self.waiting_keys.len() >= CHUNK_ROWS
            || self.waiting_keys.memory_size() + self.waiting_bytes > self.most_bytes;
        if is_full || morsel != self.morsel && self.spec.calls.depends_on_order() {
            self.set_rows_aside(bits)?;
        }
        self.morsel = morsel;
        self.waiting_keys.append(&self.encoder.encode(&keys, batch.rows)?)?;
        self.waiting_bytes += columns_bytes(&batch.columns);
        self.waiting.push(batch);
        Ok(())
    }

    pub(super) fn finish(mut self, partition_bits: u32) -> Result<Vec<Chunk>> {
        // A direct array would otherwise be cleared for groups that never come.
        self.grouper.group_only_neighbours();
        self.set_groups_aside(partition_bits)?;
        self.set_rows_aside(partition_bits)?;
        Ok(self.chunks)
    }

    /// Charges for the table, and tells whether it may go on growing.
    fn table_fits(&mut self) -> Result<bool> {
        let bytes = self.grouper.memory_size() + self.states.memory_size();
        self.table_memory.resize(bytes)?;
        Ok((self.grouper.len() < CHUNK_ROWS || self.grouper.is_direct()) && bytes <= self.most_bytes)
    }

    /// Drops the rows that no result can come from.
    fn keep_candidates(&mut self, batch: Batch) -> Result<Batch> {
        let Some(candidates) = &mut self.candidates else { return Ok(batch) };
        let (keys, inputs) = batch.columns.split_at(self.spec.key_count);
        let groups = self.grouper.group(keys, batch.rows)?;
        let inputs = Batch::new(inputs.to_vec(), batch.rows);
        let needed = candidates.needed(&self.spec.calls, (&groups, self.grouper.len()), &inputs)?;
        if !self.table_fits()? {
            self.candidates = None;
            self.grouper.group_only_neighbours();
            self.grouper.take_keys();
            self.table_memory.resize(0)?;
        }
        // A few rows would otherwise keep the text of the whole batch.
        Ok(compact(batch.filter(&needed)?))
    }

    fn set_groups_aside(&mut self, bits: u32) -> Result<()> {
        if self.aggregated_rows == 0 {
            return Ok(());
        }
        self.aggregated_rows = 0;
        let states = self.states.take(self.grouper.len())?;
        let keys = self.grouper.take_keys();
        self.set_aside(keys, states, true, bits)
    }

    fn set_rows_aside(&mut self, bits: u32) -> Result<()> {
        let batches = std::mem::take(&mut self.waiting);
        self.waiting_bytes = 0;
        if batches.is_empty() {
            return Ok(());
        }
        let keys = std::mem::replace(&mut self.waiting_keys, self.encoder.no_keys());
        self.set_aside(keys, concat_batches(&Serial, &batches)?, false, bits)
    }

    fn set_aside(&mut self, keys: EncodedKeys, batch: Batch, holds_states: bool, bits: u32) -> Result<()> {
        let mut chunk = Chunk::new(&self.spec, &self.file, keys, batch, bits)?;
        (chunk.holds_states, chunk.morsel) = (holds_states, self.morsel);
        self.chunks.push(chunk);
        Ok(())
    }
}

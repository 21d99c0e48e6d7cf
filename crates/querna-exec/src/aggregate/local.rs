//! One thread's first pass of a group-by.

use querna_expr::Batch;
use querna_plan::{Result, Serial};

use super::Spec;
use super::calls::States;
use crate::concat::concat;
use crate::keys::{Bounds, Encoder, Grouper, Keys, Partitioning};
use crate::memory::Reservation;

/// A table of this many groups, or as many rows of a column, still fits the second-level cache.
const CHUNK_ROWS: usize = 1 << 17;
/// A table or a search for runs that shrinks its input less than this costs more than it saves the second pass.
const USEFUL_REDUCTION: f32 = 1.5;

/// Rows that were set aside, sorted by partition.
pub(super) struct Chunk {
    pub(super) keys: Keys,
    /// The groups' states, or the rows' inputs.
    pub(super) batch: Batch,
    pub(super) holds_states: bool,
    pub(super) bounds: Bounds,
    /// The input's piece that it ends in.
    pub(super) piece: usize,
}

pub(super) struct Local<'a> {
    spec: &'a Spec,
    grouper: Grouper,
    states: States,
    /// How many rows went into `states`.
    aggregated_rows: usize,
    aggregates: bool,
    encoder: Encoder,
    /// Rows that wait to fill a chunk.
    waiting_keys: Keys,
    waiting: Vec<Batch>,
    piece: usize,
    chunks: Vec<Chunk>,
    table_memory: Reservation,
}

impl<'a> Local<'a> {
    pub(super) fn new(spec: &'a Spec, expected_rows: usize) -> Result<Self> {
        Ok(Self {
            spec,
            grouper: Grouper::new(spec.encoder.clone(), spec.context.settings().group_hash, expected_rows, 0)?,
            states: spec.calls.start()?,
            aggregated_rows: 0,
            aggregates: spec.calls.can_merge(),
            encoder: spec.encoder.clone(),
            waiting_keys: spec.encoder.no_keys(),
            waiting: Vec::new(),
            piece: 0,
            chunks: Vec::new(),
            table_memory: spec.context.reserve("a group-by"),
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

    pub(super) fn add(&mut self, piece: usize, mut batch: Batch) -> Result<()> {
        let bits = self.spec.partition_bits;
        let keys: Vec<_> = batch.columns.drain(..self.spec.key_count).collect();
        if self.aggregates || batch.weights.is_some() {
            let groups = self.grouper.group(&keys, batch.rows)?;
            self.states.update(&self.spec.calls, &groups, self.grouper.len(), &batch)?;
            self.aggregated_rows += batch.rows;
            self.table_memory
                .resize(self.grouper.memory_size() + self.grouper.len() * self.spec.calls.state_bytes())?;
            if self.grouper.len() >= CHUNK_ROWS && !self.grouper.is_direct() {
                self.aggregates = self.aggregated_rows as f32 / self.grouper.len() as f32 >= USEFUL_REDUCTION;
                if self.grouper.lookups_per_group() < USEFUL_REDUCTION {
                    self.grouper.group_only_neighbours();
                }
                self.set_groups_aside(bits)?;
            }
            return Ok(());
        }
        if self.waiting_keys.len() >= CHUNK_ROWS || piece != self.piece && self.spec.calls.depends_on_order() {
            self.set_rows_aside(bits)?;
        }
        self.piece = piece;
        self.waiting_keys.append(&self.encoder.encode(&keys, batch.rows)?)?;
        self.waiting.push(batch);
        Ok(())
    }

    pub(super) fn finish(mut self, partition_bits: u32) -> Result<Vec<Chunk>> {
        self.set_groups_aside(partition_bits)?;
        self.set_rows_aside(partition_bits)?;
        Ok(self.chunks)
    }

    fn set_groups_aside(&mut self, bits: u32) -> Result<()> {
        if self.grouper.len() == 0 {
            return Ok(());
        }
        self.aggregated_rows = 0;
        let states = self.states.take(self.grouper.len())?;
        let keys = self.grouper.take_keys();
        self.set_aside(keys, states, true, bits)
    }

    fn set_rows_aside(&mut self, bits: u32) -> Result<()> {
        let batches = std::mem::take(&mut self.waiting);
        if batches.is_empty() {
            return Ok(());
        }
        let keys = std::mem::replace(&mut self.waiting_keys, self.encoder.no_keys());
        let columns = self.spec.calls.inputs().iter().enumerate().map(|(position, input)| {
            concat(&Serial, &input.data_type, &batches.iter().map(|batch| &batch.columns[position]).collect::<Vec<_>>())
        });
        let inputs = Batch::new(columns.collect::<Result<_>>()?, keys.len());
        self.set_aside(keys, inputs, false, bits)
    }

    fn set_aside(&mut self, keys: Keys, batch: Batch, holds_states: bool, bits: u32) -> Result<()> {
        self.spec.memory.grow(keys.memory_size())?;
        self.spec.memory.hold(&batch.columns)?;
        let Partitioning { order, bounds } =
            Partitioning::by_hash(&keys.hashes(self.spec.context.settings().group_hash), bits);
        let (keys, batch) = if bits == 0 { (keys, batch) } else { (keys.take(&order), batch.take(&order)?) };
        self.chunks.push(Chunk { keys, batch, holds_states, bounds, piece: self.piece });
        Ok(())
    }
}

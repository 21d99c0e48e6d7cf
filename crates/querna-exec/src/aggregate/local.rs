//! One thread's first pass of a group-by.

use std::sync::Arc;

use querna_expr::{Batch, Column};
use querna_source::{Result, Serial};

use super::calls::{Candidates, States};
use super::chunk::{Chunk, Origin};
use super::spec::Spec;
use crate::concat::concat_batches;
use crate::keys::{EncodedKeys, Encoder, Grouper};
use crate::memory::{Reservation, compact};
use crate::pipeline::fitting_slices;
use crate::spill::SpillFile;

/// A table of this many groups, or as many rows of a column, still fits the second-level cache. Measured: a quarter of
/// it is 1.7 times as slow at 50,000 groups, and four times it 1.6 times at 4 million.
const CHUNK_ROWS: usize = 1 << 17;
/// A table or a search for runs that shrinks its input less than this costs more than it saves the second pass.
/// Measured: never giving up is 1.4 to 1.5 times as slow from 200,000 groups on, and 4 is no faster.
const USEFUL_REDUCTION: f32 = 1.5;

pub(super) struct Local {
    pub(super) spec: Arc<Spec>,
    grouper: Grouper,
    states: States,
    table_memory: Reservation,
    /// How many rows went into `states`.
    aggregated_rows: usize,
    aggregates: bool,
    /// Uses `grouper` in place of `states`, until there are too many groups.
    candidates: Option<Candidates>,
    encoder: Encoder,
    /// Rows that wait to fill a chunk.
    waiting_keys: EncodedKeys,
    waiting: Vec<Batch>,
    waiting_origin: Origin,
    waiting_memory: Reservation,
    chunks: Vec<Chunk>,
    file: Arc<SpillFile>,
}

impl Local {
    pub(super) fn new(spec: Arc<Spec>) -> Result<Self> {
        // What is set aside is held twice for a moment.
        let own_part = || spec.memory.part(2 * spec.context.threads());
        let table_memory = own_part();
        let expected_rows = spec.expected_rows.min(Grouper::most_expected_rows(table_memory.share()));
        let candidates = Candidates::of(&spec.calls);
        if candidates.is_some() {
            spec.context.meter.note(|| "a thread kept only candidate rows".into());
        }
        Ok(Self {
            grouper: Grouper::new(spec.encoder.clone(), expected_rows, 0)?,
            states: spec.calls.start()?,
            table_memory,
            aggregated_rows: 0,
            aggregates: spec.calls.can_merge(),
            candidates,
            encoder: spec.encoder.clone(),
            waiting_keys: spec.encoder.no_keys(),
            waiting: Vec::new(),
            waiting_origin: Origin { holds_states: false, morsel: 0 },
            waiting_memory: own_part(),
            chunks: Vec::new(),
            file: SpillFile::new(&spec.context),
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

    pub(super) fn add(&mut self, morsel: usize, batch: Batch) -> Result<()> {
        let mut inputs = self.keep_candidates(batch)?;
        if inputs.rows == 0 {
            return Ok(());
        }
        let keys: Vec<_> = inputs.columns.drain(..self.spec.key_count).collect();
        if self.aggregates || inputs.weights.is_some() {
            self.aggregate(&keys, &inputs)
        } else {
            self.wait(&keys, inputs, Origin { holds_states: false, morsel })
        }
    }

    pub(super) fn finish(mut self, partition_bits: u32) -> Result<Vec<Chunk>> {
        self.drop_table();
        self.set_groups_aside(partition_bits)?;
        self.set_rows_aside(partition_bits)?;
        Ok(self.chunks)
    }

    /// The same groups and rows, with their keys as `spec` encodes them.
    pub(super) fn encoded_by(self, spec: Arc<Spec>) -> Result<Self> {
        let (old_spec, mut new) = (self.spec.clone(), Self::new(spec)?);
        for chunk in self.finish(old_spec.partition_bits)? {
            old_spec.context.check_cancelled()?;
            for partition in 0..1 << chunk.partition_bits() {
                chunk.visit(&old_spec, partition, |keys, range, rest| {
                    let keys = old_spec.encoder.decode(&keys.take_range(range))?;
                    for mut slice in fitting_slices(Batch::new([keys, rest.columns].concat(), rest.rows)) {
                        let keys: Vec<_> = slice.columns.drain(..old_spec.key_count).collect();
                        new.wait(&keys, slice, chunk.origin)?;
                    }
                    Ok(())
                })?;
            }
        }
        Ok(new)
    }

    fn aggregate(&mut self, keys: &[Column], inputs: &Batch) -> Result<()> {
        let groups = self.grouper.group(keys, inputs.rows)?;
        self.states.update(&self.spec.calls, &groups, self.grouper.len(), inputs)?;
        self.aggregated_rows += inputs.rows;
        if self.table_fits() {
            return Ok(());
        }
        let reduction = self.aggregated_rows as f32 / self.grouper.len() as f32;
        self.aggregates = reduction >= USEFUL_REDUCTION;
        if !self.aggregates {
            self.spec.context.meter.note(|| "a thread gave up its first pass".into());
        }
        if self.grouper.lookups_per_group() < USEFUL_REDUCTION {
            self.drop_table();
        }
        self.set_groups_aside(self.spec.partition_bits)
    }

    /// Charges for the table, and tells whether it may go on growing.
    fn table_fits(&mut self) -> bool {
        let fits_cache = self.grouper.len() < CHUNK_ROWS || self.grouper.is_direct();
        self.table_memory.try_resize(self.grouper.memory_size() + self.states.memory_size()) && fits_cache
    }

    /// A direct array would otherwise be cleared for groups that never come.
    fn drop_table(&mut self) {
        self.grouper.group_only_neighbours();
        self.table_memory.clear();
    }

    /// Drops the rows that no result can come from.
    fn keep_candidates(&mut self, batch: Batch) -> Result<Batch> {
        let Some(candidates) = &mut self.candidates else { return Ok(batch) };
        let (keys, inputs) = batch.columns.split_at(self.spec.key_count);
        let groups = self.grouper.group(keys, batch.rows)?;
        let inputs = Batch::new(inputs.to_vec(), batch.rows);
        let needed = candidates.needed(&self.spec.calls, (&groups, self.grouper.len()), &inputs)?;
        if !self.table_fits() {
            self.candidates = None;
            self.drop_table();
            self.grouper.take_keys();
        }
        // A few rows would otherwise keep the text of the whole batch.
        Ok(compact(batch.filter(&needed)?))
    }

    /// Keeps rows for the next chunk.
    fn wait(&mut self, keys: &[Column], batch: Batch, origin: Origin) -> Result<()> {
        let is_later = origin.morsel != self.waiting_origin.morsel && self.spec.calls.depends_on_order();
        if is_later || origin.holds_states != self.waiting_origin.holds_states {
            self.set_rows_aside(self.spec.partition_bits)?;
        }
        self.waiting_origin = origin;
        let keys = self.encoder.encode(keys, batch.rows)?;
        let kept = self.waiting_memory.try_keep(&batch, keys.memory_size());
        let is_full = kept.is_none() || self.waiting_keys.len() + keys.len() >= CHUNK_ROWS;
        self.waiting_keys.append(&keys)?;
        self.waiting.push(kept.unwrap_or(batch));
        if is_full { self.set_rows_aside(self.spec.partition_bits) } else { Ok(()) }
    }

    fn set_groups_aside(&mut self, bits: u32) -> Result<()> {
        if std::mem::take(&mut self.aggregated_rows) == 0 {
            return Ok(());
        }
        let states = self.states.take(self.grouper.len())?;
        let (keys, origin) = (self.grouper.take_keys(), Origin { holds_states: true, ..self.waiting_origin });
        self.chunks.push(Chunk::new(&self.spec, &self.file, (keys, states), origin, bits)?);
        Ok(())
    }

    fn set_rows_aside(&mut self, bits: u32) -> Result<()> {
        if self.waiting.is_empty() {
            return Ok(());
        }
        let room = self.waiting_keys.same_room();
        let keys = std::mem::replace(&mut self.waiting_keys, room);
        let rows = concat_batches(&Serial, &std::mem::take(&mut self.waiting))?;
        self.waiting_memory.clear();
        self.chunks.push(Chunk::new(&self.spec, &self.file, (keys, rows), self.waiting_origin, bits)?);
        Ok(())
    }
}

//! Rows in order, of which some are in memory and the rest on disk.

use std::sync::Arc;

use querna_expr::{Batch, Expr, Symbol, size};
use querna_source::Result;

use super::file::Spilled;
use crate::columns::{as_columns, pick, positions};
use crate::context::Context;
use crate::memory::Reservation;
use crate::pipeline::{Batches, Pipeline, Producer, slices};

/// Enough that opening a morsel costs nothing, and few enough that threads end together. Measured on TPC-H in memory: a
/// quarter of it and four times it are within 1%.
pub(super) const MORSEL_ROWS: usize = 1 << 16;
/// About what an index or a sort key adds to a row that is held.
pub(super) const BYTES_PER_HELD_ROW: usize = 16;

#[derive(Clone)]
pub(super) enum Stored {
    Memory(Batch),
    Disk(Spilled),
}

impl Stored {
    fn rows(&self) -> usize {
        match self {
            Self::Memory(batch) => batch.rows,
            Self::Disk(spilled) => spilled.rows,
        }
    }

    fn bytes_to_read(&self) -> usize {
        if let Self::Disk(spilled) = self { spilled.length } else { 0 }
    }

    /// What an operator needs to hold these rows, once each has its own values.
    fn bytes(&self) -> usize {
        let values = match self {
            Self::Memory(batch) => size::of_values(&batch.columns),
            Self::Disk(spilled) => spilled.bytes,
        };
        values + self.rows() * BYTES_PER_HELD_ROW
    }

    pub(super) fn read(&self) -> Result<Batch> {
        match self {
            Self::Memory(batch) => Ok(batch.clone()),
            Self::Disk(spilled) => spilled.read(),
        }
    }
}

/// Rows in order, which can be read any number of times.
#[derive(Clone)]
pub(crate) struct Store {
    pub(crate) columns: Vec<Symbol>,
    pub(super) batches: Arc<[Stored]>,
    pub(super) memory: Arc<Reservation>,
}

impl Store {
    /// Batches that are in memory already, with what has been charged for them.
    pub(crate) fn of(columns: Vec<Symbol>, batches: impl IntoIterator<Item = Batch>, memory: Reservation) -> Self {
        let batches = batches.into_iter().filter(|batch| batch.rows > 0).map(Stored::Memory).collect();
        Self { columns, batches, memory: Arc::new(memory) }
    }

    pub(crate) fn is_spilled(&self) -> bool {
        self.batches.iter().any(|stored| matches!(stored, Stored::Disk(_)))
    }

    pub(crate) fn rows(&self) -> usize {
        self.batch_rows().sum()
    }

    /// What an operator needs to hold these rows. It reads the lengths of the texts that are in memory.
    pub(crate) fn bytes(&self) -> usize {
        self.batches.iter().map(Stored::bytes).sum()
    }

    /// The length of each batch.
    pub(super) fn batch_rows(&self) -> impl Iterator<Item = usize> {
        self.batches.iter().map(Stored::rows)
    }

    pub(super) fn batch(&self, number: usize) -> Result<Batch> {
        self.batches[number].read()
    }

    /// Keeps what is in memory charged, for an operator that takes the batches out.
    pub(crate) fn charge(&self) -> Arc<Reservation> {
        self.memory.clone()
    }

    /// Into how many parts these rows must go for an operator to hold each. One means that they fit.
    pub(crate) fn parts_needed(&self) -> usize {
        self.bytes().div_ceil(self.memory.share().max(1)).clamp(1, self.rows().max(1))
    }

    /// Room to read the rows, join each column into one array, and build `index_bytes` on that, unless the rows should
    /// be divided first.
    pub(crate) fn try_reserve_work(&self, index_bytes: usize) -> Result<Option<Reservation>> {
        if self.is_spilled() && self.parts_needed() > 1 {
            return Ok(None);
        }
        let memory = self.memory.sibling();
        let has_room = self.rows() == 0 || memory.grow_to_work(self.joining_bytes() + index_bytes)?;
        Ok(has_room.then_some(memory))
    }

    /// As [`Self::try_reserve_work`], for rows that cannot be divided.
    pub(crate) fn reserve_work(&self, index_bytes: usize) -> Result<Reservation> {
        let memory = self.memory.sibling();
        memory.grow(self.joining_bytes() + index_bytes).map(|()| memory)
    }

    fn joining_bytes(&self) -> usize {
        let widths = self.columns.iter().map(|column| size::gathered(&column.data_type().physical()));
        let copied = match widths.sum::<Option<usize>>() {
            Some(row_bytes) => row_bytes * self.rows(),
            None => self.bytes(),
        };
        copied + self.batches.iter().map(Stored::bytes_to_read).sum::<usize>()
    }

    /// The bytes of some columns' values. For rows on disk it is those of all columns.
    pub(crate) fn value_bytes(&self, columns: &[usize]) -> usize {
        let bytes = |stored: &Stored| match stored {
            Stored::Memory(batch) => size::of_values(&pick(batch, columns).columns),
            Stored::Disk(spilled) => spilled.bytes,
        };
        self.batches.iter().map(bytes).sum()
    }

    pub(crate) fn into_pipeline(self, context: &Context) -> Pipeline {
        let morsel_rows = (self.rows() / (4 * context.threads())).clamp(MORSEL_ROWS / 8, MORSEL_ROWS);
        let reader = StoreReader {
            morsels: self.cut(morsel_rows, Stored::rows),
            batch_rows: context.settings().batch_rows,
            read_bytes: self.batches.iter().map(Stored::bytes_to_read).max().unwrap_or(0),
        };
        Pipeline::new(self.columns, reader)
    }

    /// A column for each expression, in batches of any length.
    pub(crate) fn compute(self, context: &Context, exprs: &[Expr]) -> Result<Vec<Batch>> {
        match as_columns(exprs) {
            Some(columns) if !self.is_spilled() => {
                let picked = positions(&columns, &self.columns)?;
                self.batches.iter().map(|stored| Ok(pick(&stored.read()?, &picked))).collect()
            }
            _ => self.into_pipeline(context).compute(exprs)?.collect(context),
        }
    }

    /// Consecutive stretches that each fit in memory, as far as whole batches allow.
    pub(crate) fn blocks(&self) -> Vec<Self> {
        self.blocks_with(0)
    }

    /// Likewise, for an operator that needs `bytes` more for each row.
    pub(crate) fn blocks_with(&self, bytes: usize) -> Vec<Self> {
        self.cut(self.memory.share() / 2, |stored| stored.bytes().max(stored.bytes_to_read()) + stored.rows() * bytes)
    }

    /// At most `count` batches, spread evenly.
    pub(crate) fn sample(&self, count: usize) -> impl Iterator<Item = Result<Batch>> {
        let stride = self.batches.len().div_ceil(count).max(1);
        self.batches.iter().step_by(stride).map(Stored::read)
    }

    pub(super) fn cut_by_bytes(&self, bytes: usize) -> Vec<Self> {
        self.cut(bytes, Stored::bytes)
    }

    /// Consecutive stretches that end as soon as their batches measure `enough`.
    fn cut(&self, enough: usize, measure: impl Fn(&Stored) -> usize) -> Vec<Self> {
        let mut so_far = 0;
        let ends_stretch = |stored: &Stored| {
            so_far += measure(stored);
            let is_full = so_far >= enough;
            if is_full {
                so_far = 0;
            }
            is_full
        };
        let stretches = self.batches.split_inclusive(ends_stretch);
        stretches.map(|batches| Self { batches: batches.into(), ..self.clone() }).collect()
    }
}

struct StoreReader {
    morsels: Vec<Store>,
    batch_rows: usize,
    /// The size of the largest batch that is on disk.
    read_bytes: usize,
}

impl Producer for StoreReader {
    fn morsels(&self) -> usize {
        self.morsels.len()
    }

    fn open(self: Arc<Self>, morsel: usize) -> Result<Batches> {
        Ok(Box::new((0..self.morsels[morsel].batches.len()).flat_map(move |number| -> Batches {
            match self.morsels[morsel].batch(number) {
                Ok(batch) => Box::new(slices(batch, self.batch_rows).map(Ok)),
                Err(error) => Box::new(std::iter::once(Err(error))),
            }
        })))
    }

    fn morsel_bytes(&self) -> usize {
        self.read_bytes
    }
}

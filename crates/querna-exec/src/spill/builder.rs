//! Fills a store: in memory while there is room, and on disk after that.

use std::sync::Arc;

use querna_expr::size::{self, BATCH_BYTES};
use querna_expr::{Batch, Symbol};
use querna_source::{Result, Serial, Workers};

use super::file::SpillFile;
use super::store::{BYTES_PER_HELD_ROW, Store, Stored};
use crate::concat::{FEW_ROWS, concat_batches};
use crate::context::Context;
use crate::memory::Reservation;
use crate::pipeline::{Consumer, Pipeline, Run, in_order};

/// The batch to keep in memory, if it and `extra_bytes` fit in the operator's share. Otherwise it is to be spilled.
pub(crate) fn try_keep(context: &Context, memory: &Reservation, batch: &Batch, extra_bytes: usize) -> Option<Batch> {
    if context.settings().force_spilling {
        return None;
    }
    memory.try_keep(batch, batch.rows * BYTES_PER_HELD_ROW + extra_bytes)
}

impl Store {
    /// Keeps all rows of a pipeline. `operator` is for the error if memory runs out even so.
    pub(crate) fn collecting(context: &Context, input: Pipeline, operator: &'static str) -> Run<Self> {
        let builder = StoreBuilder::new(context, input.columns.clone(), operator);
        input.feed(context, builder)
    }

    /// As [`Self::collecting`], from within a task.
    pub(crate) fn collect(context: &Context, input: Pipeline, operator: &'static str) -> Result<Self> {
        Self::collecting(context, input, operator).wait(context)
    }
}

/// The consumer that makes a store. Other consumers use it for the rows that they keep.
pub(crate) struct StoreBuilder {
    context: Context,
    columns: Vec<Symbol>,
    memory: Arc<Reservation>,
}

/// One thread's part of a store.
///
/// A selective filter leaves many batches of a few rows. They are joined here, on all threads and while they are in the
/// cache, since each later step pays for every batch, and some of those steps are serial.
pub(crate) struct LocalStore {
    /// One for each thread, since a file system writes to one file on one thread at a time.
    file: Arc<SpillFile>,
    /// With the number of their morsel.
    stored: Vec<(usize, Stored)>,
    /// Consecutive small batches of `morsel`, with their rows and the bytes of their values.
    small: Vec<Batch>,
    small_rows: usize,
    small_bytes: usize,
    small_memory: Reservation,
    morsel: usize,
}

impl StoreBuilder {
    /// `operator` is for the error if memory runs out even so.
    pub(crate) fn new(context: &Context, columns: Vec<Symbol>, operator: &'static str) -> Self {
        Self { context: context.clone(), columns, memory: Arc::new(context.reserve(operator)) }
    }

    fn store(&self, local: &mut LocalStore, batch: &Batch) -> Result<()> {
        let stored = match try_keep(&self.context, &self.memory, batch, 0) {
            Some(kept) => Stored::Memory(kept),
            None => Stored::Disk(local.file.write(batch)?),
        };
        local.stored.push((local.morsel, stored));
        Ok(())
    }

    fn store_small(&self, local: &mut LocalStore) -> Result<()> {
        if local.small.is_empty() {
            return Ok(());
        }
        let joined = concat_batches(&Serial, &std::mem::take(&mut local.small))?;
        (local.small_rows, local.small_bytes) = (0, 0);
        local.small_memory.clear();
        self.store(local, &joined)
    }
}

impl Consumer for StoreBuilder {
    type Local = LocalStore;
    type Output = Store;

    fn start(&self) -> Result<LocalStore> {
        Ok(LocalStore {
            file: SpillFile::new(&self.context),
            stored: Vec::new(),
            small: Vec::new(),
            small_rows: 0,
            small_bytes: 0,
            small_memory: self.memory.part(4 * self.context.threads()),
            morsel: 0,
        })
    }

    fn consume(&self, local: &mut LocalStore, morsel: usize, batch: Batch) -> Result<()> {
        if batch.rows == 0 {
            return Ok(());
        }
        if morsel != local.morsel {
            self.store_small(local)?;
            local.morsel = morsel;
        }
        let is_small = |rows, bytes| 2 * rows <= self.context.settings().batch_rows && 2 * bytes <= BATCH_BYTES;
        let bytes = is_small(batch.rows, 0).then(|| size::of_values(&batch.columns));
        let bytes = bytes.filter(|&bytes| is_small(0, bytes));
        let Some((bytes, kept)) = bytes.and_then(|bytes| Some((bytes, local.small_memory.try_keep(&batch, 0)?))) else {
            self.store_small(local)?;
            return self.store(local, &batch);
        };
        local.small_rows += kept.rows;
        local.small_bytes += bytes;
        local.small.push(kept);
        if is_small(local.small_rows, local.small_bytes) { Ok(()) } else { self.store_small(local) }
    }

    fn finish(&self, locals: Vec<LocalStore>) -> Result<Store> {
        let small_rows: usize = locals.iter().map(|local| local.small_rows).sum();
        let workers = <dyn Workers>::unless_few(&self.context, small_rows, FEW_ROWS);
        let stored = workers.map(locals, |mut local| self.store_small(&mut local).map(|()| local.stored))?;
        Ok(Store { columns: self.columns.clone(), batches: in_order(stored).into(), memory: self.memory.clone() })
    }
}

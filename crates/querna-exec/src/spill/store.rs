//! Rows that stay in memory while there is room, and go to disk after that.

use std::sync::Arc;

use querna_expr::{Batch, Expr, Symbol};
use querna_source::{Result, Serial, Workers};

use super::file::{SpillFile, Spilled, compact};
use crate::columns::{as_columns, pick, positions};
use crate::concat::{FEW_ROWS, concat_batches};
use crate::context::Context;
use crate::engine::Settings;
use crate::keys::Partitioning;
use crate::memory::{Reservation, columns_bytes};
use crate::pipeline::{Batches, Consumer, Pipeline, Producer, Run, in_order, slices};

/// Enough that opening a morsel costs nothing, and few enough that threads end together. Measured on TPC-H in memory: a
/// quarter of it and four times it are within 1%.
pub(super) const MORSEL_ROWS: usize = 1 << 16;
/// More would make each write too short to be worth its header.
const MOST_PARTS: usize = 128;

#[derive(Clone)]
enum Stored {
    Memory(Batch),
    Disk(Spilled),
}

impl Stored {
    fn new(context: &Context, batch: &Batch, memory: &Reservation, file: &Arc<SpillFile>) -> Result<Self> {
        Ok(match context.try_keep(memory, batch, 0) {
            Some(batch) => Self::Memory(batch),
            None => Self::Disk(file.write(batch)?),
        })
    }

    fn rows(&self) -> usize {
        match self {
            Self::Memory(batch) => batch.rows,
            Self::Disk(spilled) => spilled.rows,
        }
    }

    fn bytes(&self) -> usize {
        match self {
            Self::Memory(batch) => columns_bytes(&batch.columns),
            Self::Disk(spilled) => spilled.bytes,
        }
    }

    fn read(&self) -> Result<Batch> {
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
    batches: Arc<[Stored]>,
    memory: Arc<Reservation>,
}

impl Store {
    /// Batches that are in memory already, with what has been charged for them.
    pub(crate) fn of(columns: Vec<Symbol>, batches: impl IntoIterator<Item = Batch>, memory: Reservation) -> Self {
        let batches = batches.into_iter().filter(|batch| batch.rows > 0).map(Stored::Memory).collect();
        Self { columns, batches, memory: Arc::new(memory) }
    }

    /// Keeps all rows of a pipeline. `operator` is for the error if memory runs out even so.
    pub(crate) fn collecting(context: &Context, input: Pipeline, operator: &'static str) -> Run<Self> {
        let (columns, memory) = (input.columns.clone(), Arc::new(context.reserve(operator)));
        input.feed(context, Collecting { context: context.clone(), columns, memory })
    }

    /// As [`Self::collecting`], from within a task.
    pub(crate) fn collect(context: &Context, input: Pipeline, operator: &'static str) -> Result<Self> {
        Self::collecting(context, input, operator).wait(context)
    }

    pub(crate) fn is_spilled(&self) -> bool {
        self.batches.iter().any(|stored| matches!(stored, Stored::Disk(_)))
    }

    pub(crate) fn rows(&self) -> usize {
        self.batch_rows().sum()
    }

    /// What an operator needs to hold these rows.
    pub(crate) fn bytes(&self) -> usize {
        self.batches.iter().map(Stored::bytes).sum::<usize>() + self.rows() * Reservation::BYTES_PER_HELD_ROW
    }

    /// The length of each batch.
    pub(super) fn batch_rows(&self) -> impl Iterator<Item = usize> {
        self.batches.iter().map(Stored::rows)
    }

    pub(super) fn batch(&self, number: usize) -> Result<Batch> {
        self.batches[number].read()
    }

    /// Into how many parts these rows must go for an operator to hold each. One means that they fit.
    pub(crate) fn parts_needed(&self) -> usize {
        self.bytes().div_ceil(self.memory.share().max(1)).clamp(1, self.rows().max(1))
    }

    /// How many parts to divide into, with room for some to be larger than others.
    pub(crate) fn parts_to_make(&self) -> usize {
        (self.parts_needed() * 3).div_ceil(2).min(MOST_PARTS)
    }

    pub(crate) fn into_pipeline(self, context: &Context) -> Pipeline {
        let morsel_rows = (self.rows() / (4 * context.settings().threads)).clamp(MORSEL_ROWS / 8, MORSEL_ROWS);
        let (morsels, batch_rows) = (self.cut(morsel_rows), context.settings().batch_rows);
        let on_disk = self.batches.iter().filter(|stored| matches!(stored, Stored::Disk(_)));
        let reader = Reader { morsels, batch_rows, read_bytes: on_disk.map(Stored::bytes).max().unwrap_or(0) };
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
        self.cut(self.rows().div_ceil(2 * self.parts_needed()))
    }

    /// At most `count` batches, spread evenly.
    pub(crate) fn sample(&self, count: usize) -> impl Iterator<Item = Result<Batch>> {
        self.batches.iter().step_by(self.batches.len().div_ceil(count).max(1)).map(Stored::read)
    }

    /// Consecutive stretches that end as soon as they have `rows` rows.
    fn cut(&self, rows: usize) -> Vec<Self> {
        let mut so_far = 0;
        let ends_stretch = |stored: &Stored| {
            so_far += stored.rows();
            so_far >= rows && std::mem::take(&mut so_far) > 0
        };
        self.batches
            .split_inclusive(ends_stretch)
            .map(|batches| Self { batches: batches.into(), ..self.clone() })
            .collect()
    }

    /// Writes each row to the part that `part_of` gives it. Rows keep their order within a part.
    pub(crate) fn divide(
        self,
        context: &Context,
        parts: usize,
        part_of: impl Fn(&Batch) -> Result<Vec<usize>> + Sync,
    ) -> Result<Vec<Self>> {
        context.meter.note(|| format!("spilled {} rows into {parts} parts", self.rows()));
        let file = SpillFile::new(context);
        // Every thread holds a morsel twice, read and reordered.
        let morsel_rows = self.rows() / (self.parts_needed() * 2 * context.settings().threads);
        let written = context.map(self.cut(morsel_rows.min(MORSEL_ROWS)), |morsel| {
            let batch = concat_batches(&Serial, &morsel.batches.iter().map(Stored::read).collect::<Result<Vec<_>>>()?)?;
            let Partitioning { order, bounds } = Partitioning::new(part_of(&batch)?.into_iter(), parts);
            let write = |rows: &[u32]| (!rows.is_empty()).then(|| file.write(&batch.take(rows)?)).transpose();
            (0..parts).map(|part| write(&order[bounds.of(part)])).collect::<Result<Vec<_>>>()
        })?;
        let memory = Arc::new(self.memory.sibling());
        let part = |part: usize| {
            let batches = written.iter().filter_map(|morsel| morsel[part].clone()).map(Stored::Disk).collect();
            Self { columns: self.columns.clone(), batches, memory: memory.clone() }
        };
        Ok((0..parts).map(part).collect())
    }
}

struct Collecting {
    context: Context,
    columns: Vec<Symbol>,
    memory: Arc<Reservation>,
}

impl Consumer for Collecting {
    type Local = Collector;
    type Output = Store;

    fn start(&self) -> Result<Collector> {
        Ok(Collector::new(&self.context, &self.memory))
    }

    fn consume(&self, collector: &mut Collector, morsel: usize, batch: Batch) -> Result<()> {
        collector.add(morsel, batch)
    }

    fn finish(&self, collectors: Vec<Collector>) -> Result<Store> {
        let waiting_rows: usize = collectors.iter().map(|collector| collector.small_rows).sum();
        let workers = <dyn Workers>::unless_few(&self.context, waiting_rows, FEW_ROWS);
        let kept = workers.map(collectors, |mut collector| collector.join_small().map(|()| collector.kept))?;
        Ok(Store { columns: self.columns.clone(), batches: in_order(kept).into(), memory: self.memory.clone() })
    }
}

/// One thread's part of a store.
///
/// A selective filter leaves many batches of a few rows. They are joined here, on all threads and while they are in the
/// cache, since each later step pays for every batch, and some of those steps are serial.
struct Collector {
    context: Context,
    memory: Arc<Reservation>,
    file: Arc<SpillFile>,
    /// With the number of their morsel.
    kept: Vec<(usize, Stored)>,
    /// Consecutive batches of `morsel`, which have `small_rows` rows together.
    small: Vec<Batch>,
    small_rows: usize,
    morsel: usize,
}

impl Collector {
    fn new(context: &Context, memory: &Arc<Reservation>) -> Self {
        let (context, memory, file) = (context.clone(), memory.clone(), SpillFile::new(context));
        Self { context, memory, file, kept: Vec::new(), small: Vec::new(), small_rows: 0, morsel: 0 }
    }

    fn add(&mut self, morsel: usize, batch: Batch) -> Result<()> {
        // Text that waits here may keep pages of its file alive, which no limit sees.
        let settings = self.context.settings();
        let most_rows = if settings.memory_limit.is_some() { 0 } else { settings.batch_rows };
        if morsel != self.morsel || self.small_rows + batch.rows > most_rows {
            self.join_small()?;
        }
        (self.morsel, self.small_rows) = (morsel, self.small_rows + batch.rows);
        self.small.push(batch);
        if 2 * self.small_rows > most_rows { self.join_small() } else { Ok(()) }
    }

    fn join_small(&mut self) -> Result<()> {
        if std::mem::take(&mut self.small_rows) > 0 {
            let batch = concat_batches(&Serial, &std::mem::take(&mut self.small))?;
            self.kept.push((self.morsel, Stored::new(&self.context, &batch, &self.memory, &self.file)?));
        }
        Ok(())
    }
}

/// Makes a store from batches that come one at a time.
pub(crate) struct Keeper<'a> {
    context: &'a Context,
    columns: Vec<Symbol>,
    batches: Vec<Stored>,
    memory: Reservation,
    file: Arc<SpillFile>,
}

impl<'a> Keeper<'a> {
    pub(crate) fn new(context: &'a Context, columns: Vec<Symbol>, operator: &'static str) -> Self {
        Self { context, columns, batches: Vec::new(), memory: context.reserve(operator), file: SpillFile::new(context) }
    }

    pub(crate) fn push(&mut self, batch: &Batch) -> Result<()> {
        if batch.rows > 0 {
            self.batches.push(Stored::new(self.context, batch, &self.memory, &self.file)?);
        }
        Ok(())
    }

    pub(crate) fn finish(self) -> Store {
        Store { columns: self.columns, batches: self.batches.into(), memory: Arc::new(self.memory) }
    }
}

struct Reader {
    morsels: Vec<Store>,
    batch_rows: usize,
    /// The size of the largest batch that is on disk.
    read_bytes: usize,
}

impl Producer for Reader {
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

impl Context {
    /// The batch to keep in memory, if it and `extra_bytes` fit in the operator's share.
    pub(crate) fn try_keep(&self, memory: &Reservation, batch: &Batch, extra_bytes: usize) -> Option<Batch> {
        let bytes = columns_bytes(&batch.columns) + batch.rows * Reservation::BYTES_PER_HELD_ROW + extra_bytes;
        let Settings { force_spilling, memory_limit, .. } = self.settings();
        // Text may point into far larger buffers. Copying it out is worth its time when the user has set a limit.
        (!force_spilling && memory.try_grow(bytes))
            .then(|| if memory_limit.is_some() { compact(batch.clone()) } else { batch.clone() })
    }
}

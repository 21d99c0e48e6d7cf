//! Rows in memory with their order, and the pipeline that gathers them.

use std::ops::Range;
use std::sync::Arc;

use querna_expr::{Batch, Expr, Symbol};
use querna_source::{Error, Result};

use super::key::{Key, TASK_ROWS, cut};
use super::permutation;
use crate::columns::pick;
use crate::concat::concat_batches;
use crate::context::Context;
use crate::memory::Reservation;
use crate::pipeline::{Batches, Pipeline, Producer, gathered_ranges};
use crate::spill::Store;

/// A row's place in the order, and the words and items that finding it takes, less what its store has charged.
pub(crate) const SORTING_BYTES_PER_ROW: usize = 24;

/// Rows as they came, and their order.
pub(crate) struct Sorted {
    pub(crate) table: Batch,
    pub(crate) order: Vec<u32>,
    pub(crate) batch_rows: usize,
    pub(crate) memory: Reservation,
}

impl Sorted {
    /// `memory` has been charged for the work, and keeps what its result needs.
    pub(crate) fn new(context: &Context, rows: Store, keys: &[Key], mut memory: Reservation) -> Result<Self> {
        if u32::try_from(rows.rows()).is_err() {
            return Err(Error::unsupported("ordering more than 4 billion rows in memory"));
        }
        let (input_memory, columns) = (rows.charge(), Vec::from_iter(rows.columns.iter().map(Expr::column)));
        let table = concat_batches(context, &rows.compute(context, &columns)?)?;
        let order = permutation::of(context, &table, keys)?;
        drop(input_memory);
        memory.hold_only(&table.columns, size_of_val(&order[..]))?;
        Ok(Self { table, order, batch_rows: context.settings().batch_rows, memory })
    }

    /// Some columns of the rows at these places in the order.
    pub(crate) fn gather(&self, columns: impl IntoIterator<Item = usize>, places: Range<usize>) -> Result<Batch> {
        Ok(pick(&self.table, &Vec::from_iter(columns)).take(&self.order[places])?)
    }

    /// The places of each batch among these.
    fn batches(&self, places: Range<usize>) -> Vec<Range<usize>> {
        let by_bytes = |places: Range<usize>| {
            let ranges = gathered_ranges(&self.table.columns, &self.order[places.clone()]);
            ranges.into_iter().map(move |range| places.start + range.start..places.start + range.end)
        };
        cut(places, self.batch_rows).flat_map(by_bytes).collect()
    }
}

/// Gives the batch that `make` computes for each stretch of places in the order, when it is asked for.
pub(crate) fn gathering<T: Send + Sync + 'static>(
    columns: Vec<Symbol>,
    rows: T,
    sorted: fn(&T) -> &Sorted,
    make: impl Fn(&T, Range<usize>) -> Result<Batch> + Send + Sync + 'static,
) -> Pipeline {
    Pipeline::new(columns, Gather { rows, sorted, make }).bounded()
}

struct Gather<T, F> {
    rows: T,
    sorted: fn(&T) -> &Sorted,
    make: F,
}

impl<T, F> Producer for Gather<T, F>
where
    T: Send + Sync + 'static,
    F: Fn(&T, Range<usize>) -> Result<Batch> + Send + Sync + 'static,
{
    fn morsels(&self) -> usize {
        (self.sorted)(&self.rows).order.len().div_ceil(TASK_ROWS)
    }

    fn open(self: Arc<Self>, morsel: usize) -> Result<Batches> {
        let sorted = (self.sorted)(&self.rows);
        let batches = sorted.batches(morsel * TASK_ROWS..sorted.order.len().min((morsel + 1) * TASK_ROWS));
        Ok(Box::new(batches.into_iter().map(move |places| (self.make)(&self.rows, places))))
    }
}

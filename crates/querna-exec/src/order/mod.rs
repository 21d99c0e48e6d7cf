//! Operators that order rows: sort, top-k and windows.
//!
//! A sort moves no rows. It finds their order from [`words`] that compare as the keys do, and the next pipeline
//! gathers them a batch at a time.

mod group_cutoffs;
mod items;
mod permutation;
mod rows;
mod top;
mod top_in_groups;
mod window;
mod words;

use std::ops::Range;
use std::sync::Arc;

use arrow::compute::SortOptions;
use querna_expr::{Batch, Expr, SortKey, Symbol};
use querna_source::{Error, Result, Workers};

pub(crate) use self::group_cutoffs::GroupCutoffs;
pub(crate) use self::rows::ordered_bytes;
pub(crate) use self::window::window;
pub(crate) use self::words::leading as leading_words;
use crate::columns::{intern, pick};
use crate::concat::concat_batches;
use crate::context::Context;
use crate::cutoff::Cutoff;
use crate::limit;
use crate::memory::{Reservation, columns_bytes};
use crate::physical::MOST_TOP_ROWS;
use crate::pipeline::{Batches, Pipeline, Producer, Run};
use crate::spill::{Ranges, Store};

/// Rows in one task: enough to pay for handing it to a thread. Measured on two sorts and a window: an eighth of it is
/// within 8%, and eight times it up to 13% slower.
const TASK_ROWS: usize = 1 << 15;

/// Orders the rows of `input`, keeping those with equal keys in their order, and gives at most `limit` of them.
pub(crate) fn sort(
    context: &Context,
    input: Pipeline,
    keys: &[SortKey],
    limit: Option<usize>,
    cutoff: Option<Cutoff>,
) -> Result<Run<Pipeline>> {
    if limit == Some(0) {
        return Ok(Run::ready(Pipeline::empty(input.columns)));
    }
    let output = input.columns.clone();
    let (input, keys) = with_key_columns(input, keys)?;
    let width = output.len();
    if let Some(limit) = limit.filter(|&limit| limit <= MOST_TOP_ROWS && top_rows_fit(context, limit, &input)) {
        return Ok(top::first_rows(context, input, &keys, limit, cutoff).then(move |first| {
            Ok(Pipeline::new(output, first.into_producer(move |sorted, rows| sorted.gather(0..width, rows))))
        }));
    }
    let by_columns = keys.iter().map(|key| key.over(&input.columns)).collect();
    let in_memory = move |context: &Context, rows: Store| {
        let columns = rows.columns.clone();
        let sorted = Sorted::collect(context, rows, &keys, "a sort")?;
        let width = columns.len();
        Ok(Pipeline::new(columns, sorted.into_producer(move |sorted, rows| sorted.gather(0..width, rows))))
    };
    let ranges = Ranges {
        keys: by_columns,
        output: input.columns.clone(),
        fitting: Arc::new(in_memory),
        equal: Arc::new(|context, rows| Ok(rows.into_pipeline(context))),
    };
    let rest = context.child();
    Ok(ranges.run(context, input, "a sort").then(move |sorted| {
        let sorted = sorted.select(&output)?;
        Ok(if limit.is_some() { limit::limit(rest, sorted, 0, limit) } else { sorted })
    }))
}

/// Whether each thread has room for twice so many rows, since those cannot spill.
fn top_rows_fit(context: &Context, limit: usize, input: &Pipeline) -> bool {
    const UNSIZED_VALUE_BYTES: usize = 64;
    let widths = input
        .columns
        .iter()
        .map(|column| column.data_type().physical().primitive_width().unwrap_or(UNSIZED_VALUE_BYTES));
    2 * limit * context.threads() * widths.sum::<usize>() <= context.reserve("a sort").share()
}

/// The row numbers of `table` in ascending order of all its columns, with NULLs last.
pub(crate) fn ascending(workers: &dyn Workers, table: &Batch) -> Result<Vec<u32>> {
    let key = |position| Key { position, options: SortOptions::new(false, false) };
    permutation::of(workers, table, &(0..table.columns.len()).map(key).collect::<Vec<_>>())
}

/// A sort key that is a column.
#[derive(Clone, Copy)]
struct Key {
    position: usize,
    options: SortOptions,
}

impl Key {
    fn over(&self, columns: &[Symbol]) -> SortKey {
        let SortOptions { descending, nulls_first } = self.options;
        SortKey { expr: Expr::column(&columns[self.position]), descending, nulls_first }
    }
}

/// Adds a column for each key that is not one yet.
fn with_key_columns(input: Pipeline, keys: &[SortKey]) -> Result<(Pipeline, Vec<Key>)> {
    let mut exprs: Vec<_> = input.columns.iter().map(Expr::column).collect();
    let key = |key: &SortKey| Key {
        position: intern(&mut exprs, &key.expr),
        options: SortOptions::new(key.descending, key.nulls_first),
    };
    let keys = keys.iter().map(key).collect();
    let named =
        |expr: Expr| (expr.as_column().cloned().unwrap_or_else(|| Symbol::new("key", expr.data_type.clone())), expr);
    Ok((input.project(exprs.into_iter().map(named))?, keys))
}

/// Consecutive ranges of at most `length` that cover `all`.
fn cut(all: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> + Clone + Send {
    all.clone().step_by(length).map(move |start| start..all.end.min(start + length))
}

/// Rows as they came, and their order.
struct Sorted {
    table: Batch,
    order: Vec<u32>,
    batch_rows: usize,
    memory: Reservation,
}

impl Sorted {
    fn collect(context: &Context, rows: Store, keys: &[Key], operator: &'static str) -> Result<Self> {
        let columns: Vec<_> = rows.columns.iter().map(Expr::column).collect();
        Self::new(context, rows.compute(context, &columns)?, keys, context.reserve(operator))
    }

    fn new(context: &Context, batches: Vec<Batch>, keys: &[Key], mut memory: Reservation) -> Result<Self> {
        let rows: usize = batches.iter().map(|batch| batch.rows).sum();
        if u32::try_from(rows).is_err() {
            return Err(Error::unsupported("ordering more than 4 billion rows in memory"));
        }
        memory.resize(
            batches.iter().map(|batch| columns_bytes(&batch.columns)).sum::<usize>() + rows * size_of::<u32>(),
        )?;
        let table = concat_batches(context, &batches)?;
        drop(batches);
        let order = permutation::of(context, &table, keys)?;
        Ok(Self { table, order, batch_rows: context.settings().batch_rows, memory })
    }

    /// Some columns of the rows at these places in the order.
    fn gather(&self, columns: impl IntoIterator<Item = usize>, places: Range<usize>) -> Result<Batch> {
        Ok(pick(&self.table, &Vec::from_iter(columns)).take(&self.order[places])?)
    }

    fn into_producer(
        self,
        make: impl Fn(&Self, Range<usize>) -> Result<Batch> + Send + Sync + 'static,
    ) -> impl Producer {
        Stretches { rows: self.order.len(), batch_rows: self.batch_rows, make: move |places| make(&self, places) }
    }
}

/// Makes the batch for each stretch of so many rows when it is asked for.
struct Stretches<F> {
    rows: usize,
    batch_rows: usize,
    make: F,
}

impl<F: Fn(Range<usize>) -> Result<Batch> + Send + Sync + 'static> Producer for Stretches<F> {
    fn morsels(&self) -> usize {
        self.rows.div_ceil(TASK_ROWS)
    }

    fn open(self: Arc<Self>, morsel: usize) -> Result<Batches> {
        let stretches = cut(morsel * TASK_ROWS..self.rows.min((morsel + 1) * TASK_ROWS), self.batch_rows);
        Ok(Box::new(stretches.map(move |places| (self.make)(places))))
    }
}

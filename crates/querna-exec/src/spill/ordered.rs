//! Sorts and windows over more rows than fit in memory.

use std::sync::Arc;

use arrow::compute::SortOptions;
use arrow::row::{OwnedRow, Rows};
use querna_expr::{Batch, Evaluator, Expr, SortKey, Symbol};
use querna_plan::Result;

use super::{MOST_ROUNDS, Store, divide_by_hash, evaluate};
use crate::context::Context;
use crate::order::ordered_bytes;
use crate::pipeline::Pipeline;

const SAMPLED_BATCHES: usize = 256;
const SAMPLED_ROWS_PER_BATCH: usize = 32;

/// An operator that holds all of its input.
pub(crate) type Operator = Arc<dyn Fn(&Context, Pipeline) -> Result<Pipeline> + Send + Sync>;

/// Runs `sort` on ranges of `keys` that fit in memory, one after another.
pub(crate) fn by_range(context: &Context, input: Pipeline, keys: &[SortKey], sort: Operator) -> Result<Pipeline> {
    let rows = Store::collect(context, input, "a sort")?;
    let is_spilled = rows.is_spilled();
    Ranges { context: context.clone(), keys: keys.into(), sort }.run(rows, is_spilled)
}

#[derive(Clone)]
struct Ranges {
    context: Context,
    keys: Arc<[SortKey]>,
    sort: Operator,
}

impl Ranges {
    fn run(self, rows: Store, divide: bool) -> Result<Pipeline> {
        let (context, columns) = (&self.context, rows.columns.clone());
        if !divide {
            return (self.sort)(context, rows.into_pipeline(context))?.select(&columns);
        }
        let order = Order::new(&self.keys, &columns)?;
        let splitters = order.splitters(&rows)?;
        // Each splitter has a part of its own, which needs no sorting: so any number of rows may share a key.
        let parts = rows.divide(context, 2 * splitters.len() + 1, |batch| {
            let place = |row| splitters.binary_search_by(|splitter| splitter.row().cmp(&row));
            Ok(order
                .encode(batch)?
                .iter()
                .map(|row| place(row).map_or_else(|after| 2 * after, |equal| 2 * equal + 1))
                .collect())
        })?;
        let parts = parts.into_iter().enumerate().filter(|(_, part)| part.rows() > 0);
        Ok(parts.fold(Pipeline::empty(columns.clone()), |earlier, (number, part)| {
            let ranges = self.clone();
            earlier.chain(Pipeline::deferred(columns.clone(), move || match (number % 2, part.parts_needed()) {
                (0, needed) => ranges.run(part, needed > 1),
                _ => Ok(part.into_pipeline(&ranges.context)),
            }))
        }))
    }
}

struct Order {
    keys: Evaluator,
    options: Vec<SortOptions>,
}

impl Order {
    fn new(keys: &[SortKey], columns: &[Symbol]) -> Result<Self> {
        let exprs: Vec<_> = keys.iter().map(|key| key.expr.clone()).collect();
        let options = keys.iter().map(|key| SortOptions::new(key.descending, key.nulls_first)).collect();
        Ok(Self { keys: Evaluator::new(&exprs, columns)?, options })
    }

    fn encode(&self, batch: &Batch) -> Result<Rows> {
        ordered_bytes(&evaluate(&self.keys, batch)?, &self.options)
    }

    /// Ascending keys that cut the rows into parts of about one size.
    fn splitters(&self, rows: &Store) -> Result<Vec<OwnedRow>> {
        let mut sample = Vec::new();
        for batch in rows.sample(SAMPLED_BATCHES) {
            let batch = batch?;
            let picked: Vec<_> = (0..batch.rows as u32).step_by(batch.rows.div_ceil(SAMPLED_ROWS_PER_BATCH)).collect();
            sample.extend(self.encode(&batch.take(&picked)?)?.iter().map(|row| row.owned()));
        }
        sample.sort_unstable();
        let parts = rows.parts_to_make();
        let mut splitters: Vec<_> = (1..parts).map(|part| sample[part * sample.len() / parts].clone()).collect();
        splitters.dedup();
        Ok(splitters)
    }
}

/// Runs `window`, which gives `output`, on as many whole partitions at a time as fit in memory.
pub(crate) fn by_partition(
    context: &Context,
    input: Pipeline,
    keys: &[Expr],
    output: Vec<Symbol>,
    window: Operator,
) -> Result<Pipeline> {
    if keys.is_empty() {
        return window(context, input);
    }
    let rows = Store::collect(context, input, "a window")?;
    let is_spilled = rows.is_spilled();
    Partitions { context: context.clone(), keys: keys.into(), output, window }.run(rows, is_spilled, 0)
}

#[derive(Clone)]
struct Partitions {
    context: Context,
    keys: Arc<[Expr]>,
    output: Vec<Symbol>,
    window: Operator,
}

impl Partitions {
    fn run(self, rows: Store, divide: bool, round: u32) -> Result<Pipeline> {
        if !divide || round == MOST_ROUNDS {
            return (self.window)(&self.context, rows.into_pipeline(&self.context))?.select(&self.output);
        }
        let count = rows.parts_to_make();
        let parts = divide_by_hash(&self.context, rows, &self.keys, count, round)?;
        Ok(parts.into_iter().filter(|part| part.rows() > 0).fold(
            Pipeline::empty(self.output.clone()),
            |earlier, part| {
                let partitions = self.clone();
                earlier.chain(Pipeline::deferred(self.output.clone(), move || {
                    let divide = part.parts_needed() > 1;
                    partitions.run(part, divide, round + 1)
                }))
            },
        ))
    }
}

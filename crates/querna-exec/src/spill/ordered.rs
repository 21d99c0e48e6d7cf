//! Sorts and windows over more rows than fit in memory.

use std::sync::Arc;

use arrow::compute::SortOptions;
use arrow::row::{OwnedRow, Rows};
use querna_expr::{Batch, Evaluator, SortKey, Symbol};
use querna_source::Result;

use super::{Store, divide_by_hash, evaluate};
use crate::context::Context;
use crate::order::ordered_bytes;
use crate::pipeline::{Pipeline, Run};

const SAMPLED_BATCHES: usize = 256;
const SAMPLED_ROWS_PER_BATCH: usize = 32;

/// What to do with some of the rows.
pub(crate) type Operator = Arc<dyn Fn(&Context, Store) -> Result<Pipeline> + Send + Sync>;

/// An operator that can take ranges of its keys one after another.
#[derive(Clone)]
pub(crate) struct Ranges {
    pub(crate) keys: Arc<[SortKey]>,
    pub(crate) output: Vec<Symbol>,
    /// For rows that fit in memory.
    pub(crate) fitting: Operator,
    /// For any number of rows whose keys are equal.
    pub(crate) equal: Operator,
}

impl Ranges {
    /// `operator` is for the error if memory runs out even so.
    pub(crate) fn run(self, context: &Context, input: Pipeline, operator: &'static str) -> Run<Pipeline> {
        let (rows, context) = (Store::collecting(context, input, operator), context.clone());
        rows.then(
            move |rows| if rows.is_spilled() { self.divide(&context, rows) } else { (self.fitting)(&context, rows) },
        )
    }

    /// As [`Self::run`], where the keys may come out in any order. The first round then divides by hash, which costs less.
    pub(crate) fn run_unordered(self, context: &Context, input: Pipeline, operator: &'static str) -> Run<Pipeline> {
        if self.keys.is_empty() {
            return self.run(context, input, operator);
        }
        let (rows, context) = (Store::collecting(context, input, operator), context.clone());
        rows.then(move |rows| {
            if !rows.is_spilled() {
                return (self.fitting)(&context, rows);
            }
            let (keys, count): (Vec<_>, _) =
                (self.keys.iter().map(|key| key.expr.clone()).collect(), rows.parts_to_make());
            Ok(self.in_turn(&context, divide_by_hash(&context, rows, &keys, count, 0)?, |_| false))
        })
    }

    fn divide(self, context: &Context, rows: Store) -> Result<Pipeline> {
        if self.keys.is_empty() {
            return (self.equal)(context, rows);
        }
        let order = Order::new(&self.keys, &rows.columns)?;
        let splitters = order.splitters(&rows)?;
        // Each splitter has a part of its own, so every other part is smaller than the whole.
        let parts = rows.divide(context, 2 * splitters.len() + 1, |batch| {
            let place = |row| splitters.binary_search_by(|splitter| splitter.row().cmp(&row));
            Ok(order
                .encode(batch)?
                .iter()
                .map(|row| place(row).map_or_else(|after| 2 * after, |equal| 2 * equal + 1))
                .collect())
        })?;
        Ok(self.in_turn(context, parts, |number| number % 2 == 1))
    }

    /// Runs on each part, of which some are known by their number to have only one key.
    fn in_turn(self, context: &Context, parts: Vec<Store>, has_one_key: fn(usize) -> bool) -> Pipeline {
        let parts = parts.into_iter().enumerate().filter(|(_, part)| part.rows() > 0);
        parts.fold(Pipeline::empty(self.output.clone()), |earlier, (number, part)| {
            let (ranges, context) = (self.clone(), context.clone());
            earlier.chain(Pipeline::deferred(self.output.clone(), move || match part.parts_needed() {
                _ if has_one_key(number) => (ranges.equal)(&context, part),
                1 => (ranges.fitting)(&context, part),
                _ => ranges.divide(&context, part),
            }))
        })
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

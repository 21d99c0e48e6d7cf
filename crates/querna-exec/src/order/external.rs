//! Sorts and windows over more rows than fit in memory.

use std::sync::Arc;

use arrow::compute::SortOptions;
use arrow::row::{OwnedRow, Rows};
use querna_expr::size::BATCH_BYTES;
use querna_expr::{Batch, Evaluator, SortKey, Symbol};
use querna_source::Result;

use super::rows::ordered_bytes;
use crate::context::Context;
use crate::memory::Reservation;
use crate::pipeline::Pipeline;
use crate::spill::{Store, evaluate};

const SAMPLED_BATCHES: usize = 256;
const SAMPLED_ROWS_PER_BATCH: usize = 32;

/// An operator that can take ranges of its keys one after another.
pub(crate) trait Divisible: Send + Sync + 'static {
    fn keys(&self) -> &[SortKey];

    fn output(&self) -> Vec<Symbol>;

    /// What it builds for each row, besides one copy of the rows.
    fn index_bytes_per_row(&self) -> usize;

    /// Runs on rows that `memory` is enough for.
    fn in_memory(&self, context: &Context, rows: Store, memory: Reservation) -> Result<Pipeline>;

    /// Runs on any number of rows whose keys are equal.
    fn of_one_key(&self, context: &Context, rows: Store) -> Result<Pipeline>;

    /// Room for [`Self::in_memory`], if the rows fit.
    fn try_reserve(&self, rows: &Store) -> Result<Option<Reservation>> {
        rows.try_reserve_work(rows.rows() * self.index_bytes_per_row())
    }

    /// The same for an operator's whole input, which does not fit if any of it has spilled.
    fn try_reserve_whole(&self, rows: &Store) -> Result<Option<Reservation>> {
        if rows.is_spilled() { Ok(None) } else { self.try_reserve(rows) }
    }
}

/// Divides the rows by ranges of keys, and runs the operator on those in order.
pub(crate) fn by_ranges<D: Divisible>(operator: &Arc<D>, context: &Context, rows: Store) -> Result<Pipeline> {
    if operator.keys().is_empty() {
        return operator.of_one_key(context, rows);
    }
    let encoder = OrderEncoder::new(operator.keys(), &rows.columns)?;
    let splitters = encoder.splitters(&rows)?;
    // Each splitter has a part of its own, so every other part is smaller than the whole.
    let part_of = |key: arrow::row::Row| match splitters.binary_search_by(|splitter| splitter.row().cmp(&key)) {
        Ok(equal) => 2 * equal + 1,
        Err(before) => 2 * before,
    };
    let parts_of = |batch: &Batch| Ok(encoder.encode(batch)?.iter().map(part_of).collect());
    let parts = rows.divide(context, 2 * splitters.len() + 1, parts_of)?;
    Ok(in_turn(operator, context, parts, |number| number % 2 == 1))
}

/// As [`by_ranges`], where the keys may come out in any order. The first round then divides by hash, which costs less.
pub(crate) fn by_hash<D: Divisible>(operator: &Arc<D>, context: &Context, rows: Store) -> Result<Pipeline> {
    if operator.keys().is_empty() {
        return operator.of_one_key(context, rows);
    }
    let keys: Vec<_> = operator.keys().iter().map(|key| key.expr.clone()).collect();
    let count = rows.parts_to_make();
    Ok(in_turn(operator, context, rows.divide_by_hash(context, &keys, count, 0)?, |_| false))
}

/// Runs on each part, of which some are known by their number to have only one key.
fn in_turn<D: Divisible>(
    operator: &Arc<D>,
    context: &Context,
    parts: Vec<Store>,
    has_one_key: fn(usize) -> bool,
) -> Pipeline {
    let deferred = |(number, part): (usize, Store)| {
        let (operator, context) = (operator.clone(), context.clone());
        Pipeline::deferred(operator.output(), move || {
            if has_one_key(number) {
                return operator.of_one_key(&context, part);
            }
            match operator.try_reserve(&part)? {
                Some(memory) => operator.in_memory(&context, part, memory),
                None => by_ranges(&operator, &context, part),
            }
        })
    };
    let parts = parts.into_iter().enumerate().filter(|(_, part)| part.rows() > 0);
    parts.map(deferred).fold(Pipeline::empty(operator.output()), Pipeline::chain)
}

/// Turns rows into bytes that order as their keys do.
struct OrderEncoder {
    keys: Evaluator,
    options: Vec<SortOptions>,
}

impl OrderEncoder {
    fn new(keys: &[SortKey], columns: &[Symbol]) -> Result<Self> {
        let exprs: Vec<_> = keys.iter().map(|key| key.expr.clone()).collect();
        let options = keys.iter().map(|key| SortOptions::new(key.descending, key.nulls_first)).collect();
        Ok(Self { keys: Evaluator::new(&exprs, columns)?, options })
    }

    fn encode(&self, batch: &Batch) -> Result<Rows> {
        ordered_bytes(&evaluate(&self.keys, batch)?, &self.options)
    }

    /// Ascending keys that cut the rows, of which there is at least one, into parts of about one size.
    fn splitters(&self, rows: &Store) -> Result<Vec<OwnedRow>> {
        let row_bytes = rows.bytes().div_ceil(rows.rows());
        let affordable_rows = (2 * BATCH_BYTES).div_ceil(row_bytes);
        let batches = affordable_rows.min(SAMPLED_BATCHES);
        let rows_per_batch = (affordable_rows / batches).min(SAMPLED_ROWS_PER_BATCH);
        let mut sample = Vec::new();
        for batch in rows.sample(batches) {
            let batch = batch?;
            let picked: Vec<_> = (0..batch.rows as u32).step_by(batch.rows.div_ceil(rows_per_batch)).collect();
            sample.extend(self.encode(&batch.take(&picked)?)?.iter().map(|row| row.owned()));
        }
        sample.sort_unstable();
        let parts = rows.parts_to_make();
        let mut splitters: Vec<_> = (1..parts).map(|part| sample[part * sample.len() / parts].clone()).collect();
        splitters.dedup();
        Ok(splitters)
    }
}

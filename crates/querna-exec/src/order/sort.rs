//! `ORDER BY`, with or without a limit.

use std::sync::Arc;

use querna_expr::{SortKey, Symbol};
use querna_source::Result;

use super::external::{Divisible, by_ranges};
use super::key::{Key, with_key_columns};
use super::sorted::{SORTING_BYTES_PER_ROW, Sorted, gathering};
use super::top;
use crate::context::Context;
use crate::cutoff::Cutoff;
use crate::limit;
use crate::memory::Reservation;
use crate::physical::MOST_TOP_ROWS;
use crate::pipeline::{Pipeline, Run};
use crate::spill::Store;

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
    let (input, mut keys) = with_key_columns(input, keys)?;
    let rows = match limit {
        Some(limit @ ..=MOST_TOP_ROWS) => top::candidates(context, input, &mut keys, limit, cutoff),
        _ => Store::collecting(context, input, "a sort"),
    };
    let context = context.clone();
    Ok(rows.then(move |rows| {
        let sort_keys = keys.iter().map(|key| key.over(&rows.columns)).collect();
        let sort = Sort { keys, sort_keys, output, limit };
        if let Some(memory) = sort.try_reserve_whole(&rows)? {
            return sort.in_memory(&context, rows, memory);
        }
        let sorted = by_ranges(&Arc::new(sort), &context, rows)?;
        Ok(if limit.is_some() { limit::limit(context.child(), sorted, 0, limit) } else { sorted })
    }))
}

struct Sort {
    keys: Vec<Key>,
    sort_keys: Vec<SortKey>,
    /// The first of the input's columns.
    output: Vec<Symbol>,
    limit: Option<usize>,
}

impl Divisible for Sort {
    fn keys(&self) -> &[SortKey] {
        &self.sort_keys
    }

    fn output(&self) -> Vec<Symbol> {
        self.output.clone()
    }

    fn index_bytes_per_row(&self) -> usize {
        SORTING_BYTES_PER_ROW
    }

    fn in_memory(&self, context: &Context, rows: Store, memory: Reservation) -> Result<Pipeline> {
        let (mut sorted, width) = (Sorted::new(context, rows, &self.keys, memory)?, self.output.len());
        sorted.order.truncate(self.limit.unwrap_or(usize::MAX));
        Ok(gathering(self.output(), sorted, |sorted| sorted, move |sorted, places| sorted.gather(0..width, places)))
    }

    fn of_one_key(&self, context: &Context, rows: Store) -> Result<Pipeline> {
        rows.into_pipeline(context).select(&self.output)
    }
}

//! `LIMIT` and `OFFSET`.

use querna_expr::{Batch, Symbol};
use querna_source::Result;

use crate::context::Context;
use crate::pipeline::{BatchStream, Pipeline};

/// The input may come as fast as it is taken, and what has been taken is not charged.
const MOST_BATCHES: usize = 8;

/// Streams `input` in order, and cancels `context` as soon as enough rows have come.
pub(crate) fn limit(context: Context, input: Pipeline, offset: usize, limit: Option<usize>) -> Pipeline {
    let columns = input.columns.clone();
    let input = BatchStream::cancelling(context, input, limit.map(|limit| limit.saturating_add(offset)));
    Limit { columns, input, skip: offset, keep: limit.unwrap_or(usize::MAX) }.rest()
}

struct Limit {
    columns: Vec<Symbol>,
    input: BatchStream,
    skip: usize,
    keep: usize,
}

impl Limit {
    fn rest(self) -> Pipeline {
        match self.keep {
            0 => Pipeline::empty(self.columns),
            _ => Pipeline::deferred(self.columns.clone(), || self.next_rows()),
        }
    }

    /// Only the counting is serial: each batch that is ready becomes a morsel for the operators above.
    fn next_rows(mut self) -> Result<Pipeline> {
        let mut batches = Vec::new();
        while batches.is_empty() {
            let Some(batch) = self.input.next().transpose()? else { return Ok(Pipeline::empty(self.columns)) };
            batches.extend(self.count(&batch));
        }
        while self.keep > 0
            && batches.len() < MOST_BATCHES
            && let Some(batch) = self.input.next_ready()
        {
            batches.extend(self.count(&batch));
        }
        Ok(Pipeline::of(self.columns.clone(), batches).beside(self.rest()))
    }

    /// The rows of a batch that lie within the limit, if any do.
    fn count(&mut self, batch: &Batch) -> Option<Batch> {
        let start = self.skip.min(batch.rows);
        let rows = self.keep.min(batch.rows - start);
        self.skip -= start;
        self.keep -= rows;
        (rows > 0).then(|| batch.slice(start, rows))
    }
}

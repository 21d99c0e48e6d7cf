//! `LIMIT` and `OFFSET`.

use std::sync::Arc;

use parking_lot::Mutex;
use querna_expr::Batch;
use querna_source::{Error, Result};

use crate::Stream;
use crate::context::Context;
use crate::pipeline::{Batches, Pipeline, Producer};

/// Streams `input` in order, and stops it as soon as enough rows have come.
pub(crate) fn limit(context: &Context, input: Pipeline, offset: usize, limit: Option<usize>) -> Pipeline {
    let columns = input.columns.clone();
    let stream = Stream::new(context.clone(), input, limit.map(|limit| limit.saturating_add(offset)));
    Pipeline::new(columns, Limit(Mutex::new(Some(Range { stream, skip: offset, keep: limit.unwrap_or(usize::MAX) }))))
}

struct Limit(Mutex<Option<Range>>);

impl Producer for Limit {
    fn morsels(&self) -> usize {
        1
    }

    fn open(self: Arc<Self>, _: usize) -> Result<Batches> {
        Ok(Box::new(self.0.lock().take().ok_or_else(|| Error::internal("a limit was read twice"))?))
    }
}

struct Range {
    stream: Stream,
    skip: usize,
    keep: usize,
}

impl Iterator for Range {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.keep == 0 {
            return None;
        }
        Some(self.stream.next()?.map(|batch| {
            let start = self.skip.min(batch.rows);
            let rows = self.keep.min(batch.rows - start);
            self.skip -= start;
            self.keep -= rows;
            batch.slice(start, rows)
        }))
    }
}

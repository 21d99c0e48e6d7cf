//! Feeds a result to a sink, within the memory limit.

use std::sync::Arc;

use querna_expr::Batch;
use querna_plan::{Plan, Runner, Sink};
use querna_source::{Result, Source};

use crate::Stream;
use crate::context::Context;
use crate::memory::columns_bytes;
use crate::pipeline::Pipeline;
use crate::planner::run;
use crate::spill::{Store, Table};

const OPERATOR: &str = "a writer";
/// A sink may always hold this much: to flush sooner would fill a file with tiny parts.
const LEAST_FLUSHED_BYTES: usize = 8 << 20;

/// Gives the number of rows.
pub(crate) fn write(context: &Context, mut rows: Pipeline, sink: Box<dyn Sink>) -> Result<u64> {
    // The rows stay charged for as long as the sink holds them.
    let _kept;
    if sink.needs_all_rows() {
        let store = Store::collect(context, rows, OPERATOR)?;
        if store.is_spilled() {
            let count = store.rows() as u64;
            return sink.finish_from(Table::new(store), context).map(|()| count);
        }
        rows = store.clone().into_pipeline(context);
        _kept = store;
    }
    stream(context, rows, sink)
}

fn stream(context: &Context, rows: Pipeline, mut sink: Box<dyn Sink>) -> Result<u64> {
    let (mut count, mut memory) = (0, context.reserve(OPERATOR));
    // The rows that have come since the sink last held none, and their bytes.
    let (mut recent_rows, mut recent_bytes) = (0, 0);
    for batch in Stream::new(context.clone(), rows, None) {
        let batch = batch?;
        count += batch.rows as u64;
        recent_rows += batch.rows;
        recent_bytes += columns_bytes(&batch.columns);
        sink.write(batch, context)?;
        // It will hold them twice, as they are and encoded.
        let held = 2 * sink.waiting_rows() * recent_bytes.div_ceil(recent_rows);
        if memory.claim(held) < held && held > LEAST_FLUSHED_BYTES {
            sink.flush(context)?;
        }
        if sink.waiting_rows() == 0 {
            (recent_rows, recent_bytes) = (0, 0);
        }
    }
    sink.finish(context)?;
    Ok(count)
}

impl Runner for Context {
    fn keep(&self, plan: &Plan) -> Result<Arc<dyn Source>> {
        Ok(Table::new(Store::collect(self, run(self, plan)?, OPERATOR)?))
    }

    fn stream(&self, plan: &Plan) -> Result<Box<dyn Iterator<Item = Result<Batch>>>> {
        Ok(Box::new(Stream::new(self.clone(), run(self, plan)?, None)))
    }
}

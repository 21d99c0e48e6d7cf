//! How the engine writes a result.

use std::sync::Arc;

use querna_expr::Batch;
use querna_source::{Error, Result, Source, Workers};

use crate::Plan;

/// Where `COPY` sends rows. A sink that is dropped before it finishes leaves nothing behind.
pub trait Sink: Send {
    /// The rows to send this sink, given the query's. A sink can ask here for them sorted, or with further columns.
    fn arrange(&self, rows: Plan) -> Result<Plan> {
        Ok(rows)
    }

    /// What the user should know about this output.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    /// Takes the next batch, in the result's order.
    fn write(&mut self, batch: Batch, workers: &dyn Workers) -> Result<()>;

    /// Makes the output appear, whole.
    fn finish(self: Box<Self>, workers: &dyn Workers) -> Result<()>;

    /// How many rows it holds that [`Self::flush`] would write. They count towards the memory limit.
    fn waiting_rows(&self) -> usize {
        0
    }

    /// Writes the waiting rows now, since memory is short.
    fn flush(&mut self, _workers: &dyn Workers) -> Result<()> {
        Ok(())
    }

    /// Whether it can write nothing until it has seen every row. If the rows do not fit in memory, such a sink gets no
    /// batches, and [`Self::finish_from`] is called in place of `finish`.
    fn needs_all_rows(&self) -> bool {
        false
    }

    /// Writes a table that is like those of [`Runner::keep`], and makes the output appear.
    fn finish_from(self: Box<Self>, _rows: Arc<dyn Source>, _runner: &dyn Runner) -> Result<()> {
        Err(Error::internal("a sink that streams was given a table"))
    }
}

/// The engine's operators, for a sink that must order more rows than fit in memory. Plans run as they are written.
pub trait Runner: Workers {
    /// A plan's rows as a table, on disk as far as need be. Its estimate of their number is exact, and it has one more
    /// column than the plan: a BIGINT that numbers them from zero.
    fn keep(&self, plan: &Plan) -> Result<Arc<dyn Source>>;

    /// A plan's batches, in order.
    fn stream(&self, plan: &Plan) -> Result<Box<dyn Iterator<Item = Result<Batch>>>>;
}

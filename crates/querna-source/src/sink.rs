//! How the engine writes a result.

use std::sync::Arc;

use querna_expr::{Batch, Expr, Symbol};

use crate::{Error, Result, Source, Workers};

/// Where `COPY` sends rows. A sink that is dropped before it finishes leaves nothing behind.
pub trait Sink: Send {
    /// How it wants the rows that have these columns, unless it takes them as they are.
    fn arrangement(&self, _columns: &[Symbol]) -> Result<Option<Arrangement>> {
        Ok(None)
    }

    /// What the user should know about this output. It is asked just before the sink finishes.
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

    /// Writes a [numbered table](Runner), and makes the output appear.
    fn finish_from(self: Box<Self>, _rows: Arc<dyn Source>, _runner: &dyn Runner) -> Result<()> {
        Err(Error::internal("a sink that streams was given a table"))
    }
}

/// The columns that a sink wants, and the order of their rows.
pub struct Arrangement {
    /// Each column, and how it is computed.
    pub columns: Vec<(Symbol, Expr)>,
    /// The positions in `columns` to sort by, if any: ascending, with NULLs first.
    pub order: Vec<usize>,
}

/// Rows in order, computed as they are read.
pub type Batches = Box<dyn Iterator<Item = Result<Batch>>>;

/// The engine's operators, for a sink that must order more rows than fit in memory.
///
/// They work on numbered tables, which are on disk as far as need be. The estimate of such a table's rows is exact, and
/// it has one more column at the end: a BIGINT that numbers them from zero.
pub trait Runner: Workers {
    /// Some columns of a table.
    fn scan(&self, table: &Arc<dyn Source>, columns: &[usize]) -> Result<Batches>;

    /// A column's distinct values as a numbered table: ascending, with NULL first.
    fn distinct(&self, table: &Arc<dyn Source>, column: usize) -> Result<Arc<dyn Source>>;

    /// A table's rows, arranged by the ranks of some columns' values.
    ///
    /// `ranked` has those columns, each with what [`Self::distinct`] gave for it. `arrange` gets the table's columns and
    /// then the ranks.
    fn arrange(
        &self,
        table: &Arc<dyn Source>,
        ranked: &[(usize, Arc<dyn Source>)],
        arrange: &dyn Fn(&[Symbol], &[Symbol]) -> Arrangement,
    ) -> Result<Batches>;
}

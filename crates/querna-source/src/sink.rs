//! How the engine writes a result.

use std::iter::Sum;
use std::ops::Add;
use std::sync::Arc;

use querna_expr::{Batch, Expr, Symbol, size};

use crate::grid::{Grid, Host};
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

    /// The latest rows, which it still holds. They count towards the memory limit.
    fn backlog(&self) -> Backlog {
        Backlog::default()
    }

    /// Waits for the rows that other threads are encoding, and writes them, since memory is short.
    fn catch_up(&mut self, _workers: &dyn Workers) -> Result<()> {
        Ok(())
    }

    /// Writes its whole backlog, even if that makes a small part of the file, since memory is still short.
    fn flush(&mut self, _workers: &dyn Workers) -> Result<()> {
        Ok(())
    }

    /// Whether [`Self::write_grid`] is worth calling. The order of the rows then means nothing to it.
    fn takes_grid(&self) -> bool {
        false
    }

    /// Takes all rows at once, as the cells of a grid, and tells how many there are. It is then finished as ever.
    ///
    /// `None` declines this grid, whose rows must then be sent.
    fn write_grid(&mut self, _grid: &Arc<dyn Grid>, _host: &dyn Host) -> Result<Option<u64>> {
        Ok(None)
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

/// Rows that a sink has taken and not written.
#[derive(Clone, Copy, Debug, Default)]
pub struct Backlog {
    /// How many there are.
    pub rows: usize,
    /// The [size](querna_expr::size) of their values, which is about the most that they take when encoded.
    pub bytes: usize,
}

impl Backlog {
    /// The rows of a batch.
    pub fn of(batch: &Batch) -> Self {
        Self { rows: batch.rows, bytes: size::of_values(&batch.columns) }
    }
}

impl Add for Backlog {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { rows: self.rows + other.rows, bytes: self.bytes + other.bytes }
    }
}

impl Sum for Backlog {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Add::add)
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

    /// The distinct values of some columns as a numbered table: ascending, with NULL first.
    fn distinct(&self, table: &Arc<dyn Source>, columns: &[usize]) -> Result<Arc<dyn Source>>;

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

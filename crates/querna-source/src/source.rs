//! How the engine reads a table.
//!
//! A scan is cut into [`Morsels`], which threads read independently. A [`Cursor`] steps through a morsel one [`Span`] of
//! rows at a time, and decodes a column only when asked, for the rows asked. The engine runs the filters itself: it
//! reads the columns of one filter, narrows the rows, and goes on, so a source has no filtering to do beyond skipping
//! what cannot match.

use std::fmt::Debug;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Poll, Waker};

use arrow::array::ArrayRef;
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::SchemaRef;
use querna_expr::{Batch, Column, Expr, Symbol};

use crate::grid::Grid;
use crate::{ColumnStatistics, Dataset, Result};

/// A table that can be scanned. Its rows and statistics do not change while it lives.
pub trait Source: Debug + Send + Sync {
    /// What `EXPLAIN` calls the table, such as `parquet 'sales.parquet'`.
    fn describe(&self) -> String;

    /// The columns, in the engine's [types](querna_expr::types).
    fn schema(&self) -> SchemaRef;

    /// An estimate of the number of rows.
    fn estimated_rows(&self) -> f64;

    /// What is known about one column.
    fn statistics(&self, _column: usize) -> ColumnStatistics {
        ColumnStatistics::default()
    }

    /// About a thousand rows of these columns, spread over the table, if they cost next to nothing to get.
    fn sample(&self, _columns: &[usize]) -> Result<Option<Batch>> {
        Ok(None)
    }

    /// What the rows are kept in.
    fn backing(&self) -> Backing<'_> {
        Backing::Other
    }

    /// The other tables that a query can mean by this one, if it is the main table of a group of arrays.
    fn dataset(&self) -> Option<&dyn Dataset> {
        None
    }

    /// Whether its columns were judged by some of its rows, so that a scan may fail with
    /// [`Error::Misjudged`](crate::Error::Misjudged).
    fn may_be_misjudged(&self) -> bool {
        false
    }

    /// The rows that a [scan](Self::scan) would give as a grid, if they make one. Its columns are those of the request.
    ///
    /// This reads no more than coordinates. As in a scan, the filters only allow cells to be left out.
    fn grid(self: Arc<Self>, _request: &ScanRequest) -> Result<Option<Arc<dyn Grid>>> {
        Ok(None)
    }

    /// Starts a scan.
    fn scan(self: Arc<Self>, request: ScanRequest) -> Result<Arc<dyn Morsels>>;
}

/// What a table's rows are kept in, which decides whether a device may work on them.
#[derive(Clone, Copy)]
pub enum Backing<'a> {
    /// Memory. The same table serves query after query, so a copy on a device is worth keeping.
    Memory(&'a Dependents),
    /// Arrays, whose scans can cost far less than their rows suggest.
    Grid,
    /// Anything else.
    Other,
}

/// Values that are dropped with a table, such as the claim to its copy on a device.
#[derive(Default)]
pub struct Dependents(Mutex<Vec<Box<dyn Send>>>);

impl Dependents {
    /// Keeps `value` for as long as the table lives.
    pub fn add(&self, value: impl Send + 'static) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(Box::new(value));
    }
}

/// What a scan is for.
#[derive(Clone, Debug)]
pub struct ScanRequest {
    /// The columns that may be read: each one's position in the schema, and the symbol that filters know it by.
    pub columns: Vec<(usize, Symbol)>,
    /// Rows for which one of these is not true will be dropped, so the source may leave them out. They include ranges
    /// and `IN` lists of join keys.
    pub filters: Vec<Expr>,
    /// Only this many of the table's first rows will be used. A scan with filters has no limit.
    pub limit: Option<usize>,
    /// Whether the consumer takes [weighted](Span::weights) rows, in any order.
    pub weighted: bool,
    /// The most rows in a span.
    pub batch_rows: usize,
    /// How many threads have no other work. Up to this many morsels pay even if they repeat some of it.
    pub threads: usize,
}

impl ScanRequest {
    /// The most rows in a span, if each takes about this many bytes once it is decoded.
    pub fn rows_in_span(&self, row_bytes: usize) -> usize {
        querna_expr::size::rows_in_batch(row_bytes, self.batch_rows)
    }
}

/// A scan, cut into morsels. The table's order is that of the morsels.
pub trait Morsels: Send + Sync {
    /// How many morsels there are. A hundred thousand rows or so to a morsel keep all threads busy.
    fn count(&self) -> usize;

    /// Whether a morsel can be read without waiting for a server. If not, its requests are under way, and `waker` is
    /// woken when it can. This must not block: the thread goes on to other work meanwhile.
    fn poll(&self, _morsel: usize, _waker: &Waker) -> Poll<()> {
        Poll::Ready(())
    }

    /// Starts on one morsel.
    fn open(self: Arc<Self>, morsel: usize) -> Result<Box<dyn Cursor>>;

    /// About the most bytes that an open cursor holds. Fewer morsels are open at once when memory is short.
    fn cursor_bytes(&self) -> usize {
        0
    }

    /// Bounds on the values of `request.columns[column]` in one morsel, if its type is stored as integers.
    fn range(&self, _morsel: usize, _column: usize) -> Option<RangeInclusive<i128>> {
        None
    }

    /// The number in the table of a morsel's first row, from zero, if its spans leave out no row after that.
    fn first_row(&self, _morsel: usize) -> Option<u64> {
        None
    }

    /// Figures for `EXPLAIN ANALYZE`, such as `("row groups pruned", 3)`.
    fn counters(&self) -> Vec<(&'static str, u64)> {
        Vec::new()
    }

    /// What the user should know about this scan.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }
}

/// A position in a morsel.
pub trait Cursor: Send {
    /// Moves to the next span of rows, if there is one.
    fn advance(&mut self) -> Result<Option<Span>>;

    /// Reads `request.columns[column]` for the current span: all its rows, or those in `rows`, which ascend.
    ///
    /// A column is read at most once in a span, and in many spans not at all.
    fn read(&mut self, column: usize, rows: Option<&[u32]>) -> Result<Column>;

    /// All of the span's rows of a column that the source holds in few bytes, as they lie. This is not a read.
    fn offsets(&self, _column: usize) -> Result<Option<Offsets>> {
        Ok(None)
    }
}

/// The integers that store a column's values, each as its distance above `base`.
pub struct Offsets {
    /// What a distance of zero stands for.
    pub base: i128,
    /// Unsigned integers of up to 32 bits, with the column's NULLs.
    pub distances: ArrayRef,
}

/// Consecutive rows of a morsel.
#[derive(Clone, Debug)]
pub struct Span {
    /// How many rows there are.
    pub rows: usize,
    /// How many of the table's rows each one stands for, where they agree in all requested columns.
    pub weights: Option<ScalarBuffer<u64>>,
}

impl Span {
    /// Rows that each stand for themselves.
    pub fn of(rows: usize) -> Self {
        Self { rows, weights: None }
    }
}

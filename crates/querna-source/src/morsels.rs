//! The parts that a scan is read in.
//!
//! A scan is cut into [`Morsels`], which threads read independently. A [`Cursor`] steps through a morsel one [`Span`] of
//! rows at a time, and decodes a column only when asked, for the rows asked. The engine runs the filters itself: it
//! reads the columns of one filter, narrows the rows, and goes on, so a source has no filtering to do beyond skipping
//! what cannot match.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::task::{Poll, Waker};

use arrow::array::ArrayRef;
use arrow::buffer::ScalarBuffer;
use querna_expr::Column;

use crate::Result;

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

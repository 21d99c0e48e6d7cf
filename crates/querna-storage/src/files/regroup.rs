//! Gathers batches into groups with a fixed number of rows.

use arrow::array::ArrayRef;
use arrow::compute::concat;
use querna_expr::{Batch, Column, compact};
use querna_source::Result;

/// Parts of a column as one array. The bytes of texts are copied side by side, which frees the pages they came from.
pub(crate) fn joined<'a>(parts: impl IntoIterator<Item = &'a Column>) -> Result<ArrayRef> {
    let arrays = parts.into_iter().map(Column::to_array).collect::<Result<Vec<_>, _>>()?;
    let array = concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
    Ok(compact::array(&array)?)
}

pub(crate) struct Regrouper {
    group_rows: usize,
    full: Vec<Vec<Batch>>,
    open: Vec<Batch>,
    open_rows: usize,
}

impl Regrouper {
    pub(crate) fn new(group_rows: usize) -> Self {
        Self { group_rows, full: Vec::new(), open: Vec::new(), open_rows: 0 }
    }

    pub(crate) fn push(&mut self, batch: Batch) {
        let mut start = 0;
        while start < batch.rows {
            let rows = (batch.rows - start).min(self.group_rows - self.open_rows);
            self.open.push(batch.slice(start, rows));
            (start, self.open_rows) = (start + rows, self.open_rows + rows);
            if self.open_rows == self.group_rows {
                self.close();
            }
        }
    }

    fn close(&mut self) {
        if std::mem::take(&mut self.open_rows) > 0 {
            self.full.push(std::mem::take(&mut self.open));
        }
    }

    /// How many rows have not been taken.
    pub(crate) fn rows(&self) -> usize {
        self.full.len() * self.group_rows + self.open_rows
    }

    /// The full groups, once there are `at_least` of them.
    pub(crate) fn take_full(&mut self, at_least: usize) -> Option<Vec<Vec<Batch>>> {
        (self.full.len() >= at_least).then(|| std::mem::take(&mut self.full))
    }

    /// All groups. The last may be short.
    pub(crate) fn take_all(&mut self) -> Vec<Vec<Batch>> {
        self.close();
        std::mem::take(&mut self.full)
    }
}

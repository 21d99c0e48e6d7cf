//! Gathers batches into groups with a fixed number of rows, or fewer if they are wide.

use std::collections::VecDeque;

use arrow::array::ArrayRef;
use arrow::compute::concat;
use querna_expr::{Batch, Column, compact};
use querna_source::{Backlog, Result};

/// Parts of a column as one array. The bytes of texts are copied side by side, which frees the pages they came from.
pub(crate) fn joined<'a>(parts: impl IntoIterator<Item = &'a Column>) -> Result<ArrayRef> {
    let arrays = parts.into_iter().map(Column::to_array).collect::<Result<Vec<_>, _>>()?;
    let array = concat(&arrays.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
    Ok(compact::array(&array)?)
}

pub(crate) struct Regrouper {
    group_rows: usize,
    /// A group ends with the batch that takes it to this size. Without it, rows are not measured.
    group_bytes: Option<usize>,
    full: VecDeque<(Vec<Batch>, Backlog)>,
    open: (Vec<Batch>, Backlog),
}

impl Regrouper {
    pub(crate) fn new(group_rows: usize) -> Self {
        Self { group_rows, group_bytes: None, full: VecDeque::new(), open: Default::default() }
    }

    pub(crate) fn bounded(group_rows: usize, group_bytes: usize) -> Self {
        Self { group_bytes: Some(group_bytes), ..Self::new(group_rows) }
    }

    pub(crate) fn push(&mut self, batch: Batch) {
        let mut start = 0;
        while start < batch.rows {
            let (batches, size) = &mut self.open;
            let part = batch.slice(start, (batch.rows - start).min(self.group_rows - size.rows));
            start += part.rows;
            *size = *size + self.group_bytes.map_or(Backlog { rows: part.rows, bytes: 0 }, |_| Backlog::of(&part));
            batches.push(part);
            if size.rows == self.group_rows || self.group_bytes.is_some_and(|most| size.bytes >= most) {
                self.close();
            }
        }
    }

    /// Ends the open group, which may be short.
    pub(crate) fn close(&mut self) {
        self.full.extend(Some(std::mem::take(&mut self.open)).filter(|(_, size)| size.rows > 0));
    }

    /// The rows that have not been taken.
    pub(crate) fn backlog(&self) -> Backlog {
        self.full.iter().chain([&self.open]).map(|(_, size)| *size).sum()
    }

    /// The oldest group that has ended, with its size.
    pub(crate) fn take_full(&mut self) -> Option<(Vec<Batch>, Backlog)> {
        self.full.pop_front()
    }

    /// All groups. The last may be short.
    pub(crate) fn take_all(&mut self) -> Vec<Vec<Batch>> {
        self.close();
        self.full.drain(..).map(|(batches, _)| batches).collect()
    }
}

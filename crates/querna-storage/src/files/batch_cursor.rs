//! A cursor over the record batches that one of Arrow's readers decodes.

use std::path::PathBuf;

use querna_expr::{Batch, Column};
use querna_source::{Cursor, Result, Span};

use super::{InputFile, OpenFile};
use crate::error::{Attempt, InFile, guarded};

pub(crate) struct BatchCursor<F> {
    path: PathBuf,
    file: OpenFile,
    batch_rows: usize,
    next_batch: F,
    batch: Batch,
    start: usize,
    rows: usize,
}

impl<F: FnMut() -> Attempt<Option<Batch>> + Send + 'static> BatchCursor<F> {
    /// `next_batch` gives the requested columns, in order, from `file`.
    pub(crate) fn boxed(input: &InputFile, file: OpenFile, batch_rows: usize, next_batch: F) -> Box<dyn Cursor> {
        let path = input.path().to_owned();
        Box::new(Self { path, file, batch_rows, next_batch, batch: Batch::default(), start: 0, rows: 0 })
    }
}

impl<F: FnMut() -> Attempt<Option<Batch>> + Send> Cursor for BatchCursor<F> {
    fn advance(&mut self) -> Result<Option<Span>> {
        self.start += self.rows;
        while self.start == self.batch.rows {
            let next = guarded(&mut self.next_batch);
            self.file.check_unchanged().reading(&self.path)?;
            (self.batch, self.start, self.rows) = (Batch::default(), 0, 0);
            let Some(next) = next.reading(&self.path)? else { return Ok(None) };
            self.batch = next;
        }
        self.rows = self.batch_rows.min(self.batch.rows - self.start);
        Ok(Some(Span::of(self.rows)))
    }

    fn read(&mut self, column: usize, rows: Option<&[u32]>) -> Result<Column> {
        let column = self.batch.columns[column].slice(self.start, self.rows);
        Ok(if let Some(rows) = rows { column.take(rows)? } else { column })
    }
}

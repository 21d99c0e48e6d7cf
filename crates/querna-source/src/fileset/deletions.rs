//! Leaves out the rows of a file that a log has deleted.

use std::sync::Arc;

use querna_expr::Column;

use crate::{Cursor, Result, Span};

/// The deleted rows of one file. They are fetched only if the file is scanned.
pub trait Deletions: std::fmt::Debug + Send + Sync {
    /// Their numbers in the file, from zero and ascending.
    fn rows(&self) -> Result<Arc<[u64]>>;
}

pub(super) struct MaskedCursor {
    inner: Box<dyn Cursor>,
    deleted: Arc<[u64]>,
    /// The number in the file of the next span's first row.
    next_row: u64,
    /// The rows of the file's span that are left, unless all are.
    kept: Option<Vec<u32>>,
}

impl MaskedCursor {
    pub fn new(inner: Box<dyn Cursor>, deleted: Arc<[u64]>, first_row: u64) -> Self {
        Self { inner, deleted, next_row: first_row, kept: None }
    }
}

impl Cursor for MaskedCursor {
    fn advance(&mut self) -> Result<Option<Span>> {
        while let Some(span) = self.inner.advance()? {
            let (start, end) = (self.next_row, self.next_row + span.rows as u64);
            self.next_row = end;
            let [first, last] = [start, end].map(|bound| self.deleted.partition_point(|&row| row < bound));
            self.kept = (first < last).then(|| {
                let mut is_kept = vec![true; span.rows];
                self.deleted[first..last].iter().for_each(|row| is_kept[(row - start) as usize] = false);
                (0..).zip(is_kept).filter_map(|(row, is_kept)| is_kept.then_some(row)).collect()
            });
            let rows = self.kept.as_ref().map_or(span.rows, Vec::len);
            if rows > 0 {
                return Ok(Some(Span::of(rows)));
            }
        }
        Ok(None)
    }

    fn read(&mut self, column: usize, rows: Option<&[u32]>) -> Result<Column> {
        match (&self.kept, rows) {
            (None, rows) => self.inner.read(column, rows),
            (Some(kept), None) => self.inner.read(column, Some(kept)),
            (Some(kept), Some(rows)) => {
                let rows: Vec<_> = rows.iter().map(|&row| kept[row as usize]).collect();
                self.inner.read(column, Some(&rows))
            }
        }
    }
}

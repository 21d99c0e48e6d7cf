//! The option `file_row_number`: a file's table with one more column, which counts its rows from 0.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;
use std::task::{Poll, Waker};

use arrow::array::Int64Array;
use arrow::datatypes::{Fields, Schema, SchemaRef};
use querna_expr::{Column, Type};
use querna_source::{ColumnStatistics, Cursor, Error, Morsels, Result, ScanRequest, Source, Span};

#[derive(Debug)]
pub(super) struct Numbered {
    table: Arc<dyn Source>,
    schema: SchemaRef,
}

impl Numbered {
    pub(super) fn new(table: Arc<dyn Source>) -> Self {
        let fields = [table.schema().fields().to_vec(), vec![Type::Int64.field("file_row_number").into()]];
        Self { schema: Arc::new(Schema::new(Fields::from(fields.concat()))), table }
    }

    fn is_stored(&self, column: usize) -> bool {
        column + 1 < self.schema.fields().len()
    }
}

impl Source for Numbered {
    fn describe(&self) -> String {
        self.table.describe()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn estimated_rows(&self) -> f64 {
        self.table.estimated_rows()
    }

    fn statistics(&self, column: usize) -> ColumnStatistics {
        if self.is_stored(column) { self.table.statistics(column) } else { ColumnStatistics::default() }
    }

    fn scan(self: Arc<Self>, mut request: ScanRequest) -> Result<Arc<dyn Morsels>> {
        let mut next = 0..;
        let positions =
            request.columns.iter().map(|(column, _)| self.is_stored(*column).then(|| next.next())?).collect();
        request.columns.retain(|(column, _)| self.is_stored(*column));
        Ok(Arc::new(NumberedScan { morsels: self.table.clone().scan(request)?, positions }))
    }
}

struct NumberedScan {
    morsels: Arc<dyn Morsels>,
    /// Where each requested column is in the file's own request. The number is in none.
    positions: Arc<[Option<usize>]>,
}

impl Morsels for NumberedScan {
    fn count(&self) -> usize {
        self.morsels.count()
    }

    fn poll(&self, morsel: usize, waker: &Waker) -> Poll<()> {
        self.morsels.poll(morsel, waker)
    }

    fn open(self: Arc<Self>, morsel: usize) -> Result<Box<dyn Cursor>> {
        let first = self.morsels.first_row(morsel).ok_or_else(|| Error::internal("a morsel has no first row"))? as i64;
        let cursor = self.morsels.clone().open(morsel)?;
        Ok(Box::new(NumberedCursor { cursor, positions: self.positions.clone(), span: first..first }))
    }

    fn cursor_bytes(&self) -> usize {
        self.morsels.cursor_bytes()
    }

    fn range(&self, morsel: usize, column: usize) -> Option<RangeInclusive<i128>> {
        self.morsels.range(morsel, self.positions[column]?)
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        self.morsels.counters()
    }
}

struct NumberedCursor {
    cursor: Box<dyn Cursor>,
    positions: Arc<[Option<usize>]>,
    span: Range<i64>,
}

impl Cursor for NumberedCursor {
    fn advance(&mut self) -> Result<Option<Span>> {
        Ok(self.cursor.advance()?.inspect(|span| self.span = self.span.end..self.span.end + span.rows as i64))
    }

    fn read(&mut self, column: usize, rows: Option<&[u32]>) -> Result<Column> {
        let numbers = match (self.positions[column], rows) {
            (Some(position), _) => return self.cursor.read(position, rows),
            (None, None) => Int64Array::from_iter_values(self.span.clone()),
            (None, Some(rows)) => {
                Int64Array::from_iter_values(rows.iter().map(|&row| self.span.start + i64::from(row)))
            }
        };
        Ok(Column::Flat(Arc::new(numbers)))
    }
}

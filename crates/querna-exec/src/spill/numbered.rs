//! A store whose rows have numbers: it can be read from any row, and scanned by a plan.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::Int64Array;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use querna_expr::{Batch, Column, Symbol};
use querna_plan::{Plan, Scan};
use querna_source::{Cursor, Morsels, Result, ScanRequest, Serial, Source, Span};

use super::store::MORSEL_ROWS;
use super::store::Store;
use crate::concat::concat_batches;

pub(crate) struct NumberedStore {
    store: Store,
    /// The first row of each of the store's batches, and then the number of rows.
    starts: Vec<usize>,
}

impl NumberedStore {
    pub(crate) fn new(store: Store) -> Arc<Self> {
        let ends = store.batch_rows().scan(0, |end, rows| {
            *end += rows;
            Some(*end)
        });
        Arc::new(Self { starts: [0].into_iter().chain(ends).collect(), store })
    }

    pub(crate) fn rows(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    /// At least one row.
    pub(crate) fn read(&self, rows: Range<usize>) -> Result<Batch> {
        let part = |number: usize| {
            let own = self.starts[number]..self.starts[number + 1];
            let (start, end) = (rows.start.max(own.start), rows.end.min(own.end));
            Ok(self.store.batch(number)?.slice(start - own.start, end - start))
        };
        let parts = (self.batch_of(rows.start)..=self.batch_of(rows.end - 1)).map(part);
        concat_batches(&Serial, &parts.collect::<Result<Vec<_>>>()?)
    }

    /// A scan that gives the store's columns under their symbols, and the symbol of one more that numbers the rows.
    pub(crate) fn scan_plan(self: &Arc<Self>) -> (Plan, Symbol) {
        let number = Symbol::new("row", DataType::Int64);
        let columns = self.store.columns.iter().chain([&number]).cloned().enumerate().collect();
        (Plan::Scan(Scan::new(self.clone(), columns)), number)
    }

    fn batch_of(&self, row: usize) -> usize {
        self.starts.partition_point(|&start| start <= row) - 1
    }
}

impl fmt::Debug for NumberedStore {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.describe())
    }
}

impl Source for NumberedStore {
    fn describe(&self) -> String {
        format!("{} kept rows", self.rows())
    }

    fn schema(&self) -> SchemaRef {
        let own = self.store.columns.iter().map(Symbol::field);
        Arc::new(Schema::new(own.chain([Field::new("row", DataType::Int64, false)]).collect::<Vec<_>>()))
    }

    fn estimated_rows(&self) -> f64 {
        self.rows() as f64
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Result<Arc<dyn Morsels>> {
        Ok(Arc::new(NumberedScan { table: self, request }))
    }
}

struct NumberedScan {
    table: Arc<NumberedStore>,
    request: ScanRequest,
}

impl Morsels for NumberedScan {
    fn count(&self) -> usize {
        self.table.rows().div_ceil(MORSEL_ROWS)
    }

    fn open(self: Arc<Self>, morsel: usize) -> Result<Box<dyn Cursor>> {
        let (start, end) = (morsel * MORSEL_ROWS, self.table.rows().min((morsel + 1) * MORSEL_ROWS));
        Ok(Box::new(NumberedCursor {
            scan: self,
            span: start..start,
            end,
            batch: Batch::default(),
            held: start..start,
        }))
    }
}

struct NumberedCursor {
    scan: Arc<NumberedScan>,
    span: Range<usize>,
    end: usize,
    batch: Batch,
    /// The rows of `batch`.
    held: Range<usize>,
}

impl Cursor for NumberedCursor {
    fn advance(&mut self) -> Result<Option<Span>> {
        let (NumberedScan { table, request }, start) = (&*self.scan, self.span.end);
        if start == self.end {
            return Ok(None);
        }
        if start == self.held.end {
            let number = table.batch_of(start);
            (self.batch, self.held) = (table.store.batch(number)?, table.starts[number]..table.starts[number + 1]);
        }
        self.span = start..self.end.min(self.held.end).min(start + request.batch_rows);
        Ok(Some(Span::of(self.span.len())))
    }

    fn read(&mut self, column: usize, rows: Option<&[u32]>) -> Result<Column> {
        let all = match self.batch.columns.get(self.scan.request.columns[column].0) {
            Some(column) => column.slice(self.span.start - self.held.start, self.span.len()),
            None => Column::Flat(Arc::new(Int64Array::from_iter_values(self.span.clone().map(|row| row as i64)))),
        };
        Ok(if let Some(rows) = rows { all.take(rows)? } else { all })
    }
}

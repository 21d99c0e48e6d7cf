//! A table of evenly spaced integers.

use std::sync::Arc;

use arrow::array::Int64Array;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use querna_expr::Column;
use querna_source::{ColumnStatistics, Cursor, Morsels, Result, ScanRequest, Source, Span};

const MORSEL_ROWS: u64 = 1 << 17;

/// Morsels grow beyond their usual size rather than outnumber this.
const MAX_MORSELS: u64 = 1 << 16;

/// The table with one BIGINT column, `range`, that counts from `start` up or down to `stop`, which is left out.
pub fn range(start: i64, stop: i64, step: i64) -> Result<Arc<dyn Source>> {
    if step == 0 {
        return Err(querna_expr::Error::Value("the step of a range cannot be 0".into()).into());
    }
    let rows = if (stop > start) == (step > 0) { stop.abs_diff(start).div_ceil(step.unsigned_abs()) } else { 0 };
    Ok(Arc::new(Range { start, step, rows }))
}

#[derive(Clone, Copy, Debug)]
struct Range {
    start: i64,
    step: i64,
    rows: u64,
}

impl Range {
    /// Every value fits, so the wrapping cancels out.
    fn at(&self, row: u64) -> i64 {
        self.start.wrapping_add(self.step.wrapping_mul(row as i64))
    }

    fn morsel_rows(&self) -> u64 {
        MORSEL_ROWS.max(self.rows.div_ceil(MAX_MORSELS))
    }
}

impl Source for Range {
    fn describe(&self) -> String {
        format!("range of {} from {} by {}", self.rows, self.start, self.step)
    }

    fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(vec![Field::new("range", DataType::Int64, true)]))
    }

    fn estimated_rows(&self) -> f64 {
        self.rows as f64
    }

    fn statistics(&self, _column: usize) -> ColumnStatistics {
        let (first, last) = (i128::from(self.start), i128::from(self.at(self.rows.saturating_sub(1))));
        ColumnStatistics {
            range: Some(first.min(last)..=first.max(last)),
            never_null: true,
            unique: true,
            distinct: Some(self.rows as f64),
            ..ColumnStatistics::default()
        }
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Result<Arc<dyn Morsels>> {
        Ok(Arc::new(RangeScan { range: *self, batch_rows: request.batch_rows as u64 }))
    }
}

#[derive(Clone, Copy)]
struct RangeScan {
    range: Range,
    batch_rows: u64,
}

impl Morsels for RangeScan {
    fn count(&self) -> usize {
        self.range.rows.div_ceil(self.range.morsel_rows()) as usize
    }

    fn open(self: Arc<Self>, morsel: usize) -> Result<Box<dyn Cursor>> {
        let start = morsel as u64 * self.range.morsel_rows();
        let end = self.range.rows.min(start.saturating_add(self.range.morsel_rows()));
        Ok(Box::new(RangeCursor { scan: *self, start, rows: 0, end }))
    }
}

struct RangeCursor {
    scan: RangeScan,
    start: u64,
    rows: u64,
    end: u64,
}

impl Cursor for RangeCursor {
    fn advance(&mut self) -> Result<Option<Span>> {
        self.start += self.rows;
        self.rows = self.scan.batch_rows.min(self.end - self.start);
        Ok((self.rows > 0).then(|| Span::of(self.rows as usize)))
    }

    fn read(&mut self, _column: usize, rows: Option<&[u32]>) -> Result<Column> {
        let (range, start) = (self.scan.range, self.start);
        let values: Vec<_> = match rows {
            Some(rows) => rows.iter().map(|&row| range.at(start + u64::from(row))).collect(),
            None => (start..start + self.rows).map(|row| range.at(row)).collect(),
        };
        Ok(Column::Flat(Arc::new(Int64Array::from(values))))
    }
}

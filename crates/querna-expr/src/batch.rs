//! The unit of data that moves through a pipeline.

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::buffer::{BooleanBuffer, ScalarBuffer};
use arrow::datatypes::{FieldRef, SchemaRef};

use crate::gather::Selection;
use crate::{Column, Result, compact, gather, types};

/// Columns of equal length.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// The columns, which may be none.
    pub columns: Vec<Column>,
    /// The length of every column.
    pub rows: usize,
    /// How many equal rows each row stands for, at least one. Only a consumer that asked for weights meets them.
    pub weights: Option<ScalarBuffer<u64>>,
}

impl Batch {
    /// A batch whose rows each stand for themselves.
    pub fn new(columns: Vec<Column>, rows: usize) -> Self {
        debug_assert!(columns.iter().all(|column| column.rows() == rows));
        Self { columns, rows, weights: None }
    }

    /// Takes in an Arrow batch. See [`Column::import`].
    pub fn import(batch: &RecordBatch) -> Result<Self> {
        let columns = batch.columns().iter().zip(batch.schema_ref().fields());
        Ok(Self::new(
            columns.map(|(array, field)| Column::import_field(array, field)).collect::<Result<_>>()?,
            batch.num_rows(),
        ))
    }

    /// The Arrow batch that leaves the engine, which holds nothing but its values. See [`Column::export`].
    pub fn export(&self, schema: &SchemaRef) -> Result<RecordBatch> {
        let exported = |(column, field): (&Column, &FieldRef)| {
            types::respelled(Column::Flat(compact::column(column)?).export()?, field)
        };
        let columns = self.columns.iter().zip(schema.fields()).map(exported).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(self.rows));
        Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
    }

    /// The given rows in the given order.
    pub fn take(&self, rows: &[u32]) -> Result<Self> {
        Ok(Self {
            columns: self.columns.iter().map(|column| column.take(rows)).collect::<Result<_>>()?,
            rows: rows.len(),
            weights: self.weights.as_ref().map(|weights| gather::values(weights, rows).into()),
        })
    }

    /// The rows whose bit is set.
    pub fn filter(self, mask: &BooleanBuffer) -> Result<Self> {
        let selection = Selection::new(mask);
        if selection.count() == self.rows {
            return Ok(self);
        }
        Ok(Self {
            columns: self.columns.iter().map(|column| column.filter(&selection)).collect::<Result<_>>()?,
            rows: selection.count(),
            weights: self.weights.map(|weights| selection.values(&weights).into()),
        })
    }

    /// `rows` rows from `start` on, with no copy.
    pub fn slice(&self, start: usize, rows: usize) -> Self {
        Self {
            columns: self.columns.iter().map(|column| column.slice(start, rows)).collect(),
            rows,
            weights: self.weights.as_ref().map(|weights| weights.slice(start, rows)),
        }
    }
}

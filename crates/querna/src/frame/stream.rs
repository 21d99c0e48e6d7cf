//! A result, batch by batch.

use std::fmt;

use arrow::array::{RecordBatch, RecordBatchReader};
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use querna_sql::with_deep_stack;

use crate::Result;
use crate::error::Public;
use crate::running::Running;

/// The rows of a query in order, computed as they are read. Dropping it stops the query.
///
/// As an Arrow [`RecordBatchReader`], it wraps a [`querna::Error`](crate::Error) in [`ArrowError::ExternalError`].
pub struct Stream {
    schema: SchemaRef,
    /// `None` once the query has ended.
    query: Option<(querna_exec::Stream, Running)>,
}

impl Stream {
    pub(super) fn new(schema: SchemaRef, batches: querna_exec::Stream, running: Running) -> Self {
        Self { schema, query: Some((batches, running)) }
    }

    /// The next batch, which is never empty, or `None` at the end and after an error.
    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let Some((batches, _)) = &mut self.query else { return Ok(None) };
        let next = || batches.find(|batch| !batch.as_ref().is_ok_and(|batch| batch.rows == 0));
        let batch = with_deep_stack(next).public()?;
        let batch = batch.map(|batch| batch.public()?.export(&self.schema).public()).transpose();
        if !matches!(batch, Ok(Some(_))) {
            self.query = None;
        }
        batch
    }
}

impl Iterator for Stream {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().map_err(|error| ArrowError::ExternalError(Box::new(error))).transpose()
    }
}

impl RecordBatchReader for Stream {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("schema", &self.schema).finish_non_exhaustive()
    }
}

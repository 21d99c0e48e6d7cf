//! A result, batch by batch.

use std::collections::VecDeque;
use std::fmt;

use arrow::array::{RecordBatch, RecordBatchReader};
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use querna_plan::{Plan, Scan};
use querna_sql::with_deep_stack;

use super::layout::Layout;
use crate::error::Public;
use crate::running::Running;
use crate::{Result, Session};

/// A result from CSV files is held back up to this size, which spares most of them a second pass over their files.
const HELD_BYTES: usize = 16 << 20;

/// The rows of a query in order, computed as they are read. Dropping it stops the query.
///
/// As an Arrow [`RecordBatchReader`], it wraps a [`querna::Error`](crate::Error) in [`ArrowError::ExternalError`].
pub struct Stream {
    layout: Layout,
    /// Batches that were computed before they were asked for.
    held: VecDeque<RecordBatch>,
    /// `None` once the query has ended.
    query: Option<(querna_exec::ResultStream, Running)>,
}

impl Stream {
    /// If the query `can_start_again`, a table whose types were misjudged fails here, before any row has left.
    pub(super) fn start(session: &Session, layout: Layout, plan: Plan, can_start_again: bool) -> Result<Self> {
        let (query, running) = session.start(plan).public()?;
        let mut doubtful = streamed_scans(query.plan());
        doubtful.retain(|scan| can_start_again && scan.source.may_be_misjudged());
        let mut stream = Self { layout, held: VecDeque::new(), query: Some((query.stream().public()?, running)) };
        if !doubtful.is_empty() && !stream.hold_all()? {
            doubtful.into_iter().try_for_each(|scan| read_through(session, scan))?;
        }
        Ok(stream)
    }

    /// Computes batches ahead, and says whether the query ended within [`HELD_BYTES`].
    fn hold_all(&mut self) -> Result<bool> {
        let mut bytes = 0;
        while bytes < HELD_BYTES {
            let Some(batch) = self.compute()? else { return Ok(true) };
            bytes += batch.get_array_memory_size().max(batch.num_rows());
            self.held.push_back(batch);
        }
        Ok(false)
    }

    /// The next batch, which is never empty, or `None` at the end and after an error.
    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        self.held.pop_front().map_or_else(|| self.compute(), |batch| Ok(Some(batch)))
    }

    fn compute(&mut self) -> Result<Option<RecordBatch>> {
        let Some((batches, _)) = &mut self.query else { return Ok(None) };
        let next = || batches.find(|batch| !batch.as_ref().is_ok_and(|batch| batch.rows == 0));
        let batch = with_deep_stack(next).public()?;
        let batch = batch.map(|batch| self.layout.export(&batch.public()?).public()).transpose();
        if !matches!(batch, Ok(Some(_))) {
            self.query = None;
        }
        batch
    }
}

/// The columns of the tables that are still being read when the first row of `plan` is known.
fn streamed_scans(plan: &Plan) -> Vec<Scan> {
    match plan {
        Plan::Scan(scan) => vec![Scan::new(scan.source.clone(), scan.columns.clone())],
        Plan::Aggregate { .. } | Plan::Sort { .. } => Vec::new(),
        _ => plan.inputs().into_iter().flat_map(streamed_scans).collect(),
    }
}

fn read_through(session: &Session, scan: Scan) -> Result<()> {
    session.run(Plan::Scan(scan), |query| query.stream()?.try_for_each(|batch| batch.map(drop))).public()
}

impl Iterator for Stream {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().map_err(|error| ArrowError::ExternalError(Box::new(error))).transpose()
    }
}

impl RecordBatchReader for Stream {
    fn schema(&self) -> SchemaRef {
        self.layout.schema.clone()
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("schema", &self.layout.schema).finish_non_exhaustive()
    }
}

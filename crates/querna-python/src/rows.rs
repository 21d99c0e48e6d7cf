//! A result in memory.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyList, PyTuple};
use querna::Session;
use querna::arrow::array::{RecordBatch, RecordBatchIterator};
use querna::arrow::datatypes::SchemaRef;
use querna::text::{self, Table};

use crate::error::{DataError, exception};
use crate::{capsule, durations, objects};

#[pyclass(frozen, name = "Rows", module = "querna._native")]
pub struct PyRows {
    pub session: Session,
    pub schema: SchemaRef,
    pub batches: Arc<[RecordBatch]>,
}

impl PyRows {
    pub fn new(session: &Session, schema: SchemaRef, batches: Vec<RecordBatch>) -> Self {
        Self { session: session.clone(), schema, batches: batches.into() }
    }

    fn first(&self, mut rows: usize) -> impl Iterator<Item = RecordBatch> {
        self.batches.iter().map_while(move |batch| {
            let taken = (rows > 0).then(|| batch.slice(0, batch.num_rows().min(rows)))?;
            rows -= taken.num_rows();
            Some(taken)
        })
    }
}

#[pymethods]
impl PyRows {
    fn count(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }

    /// The same rows, with durations in place of intervals.
    fn with_durations(&self) -> PyResult<Self> {
        let schema = durations::schema(&self.schema);
        let batches = self.batches.iter().map(|batch| durations::batch(batch, &schema)).collect::<Result<_, _>>();
        Ok(Self::new(&self.session, schema, batches.map_err(|error| DataError::new_err(error.to_string()))?))
    }

    fn export_stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let batches = self.batches.clone();
        let batches = (0..batches.len()).map(move |at| Ok(batches[at].clone()));
        capsule::export_stream(py, RecordBatchIterator::new(batches, self.schema.clone()))
    }

    fn tuples<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let rows = PyList::empty(py);
        for batch in self.batches.iter() {
            py.check_signals()?;
            let columns = batch.columns().iter().zip(batch.schema_ref().fields());
            let columns =
                columns.map(|(column, field)| objects::of(py, column, field)).collect::<PyResult<Vec<_>>>()?;
            for row in 0..batch.num_rows() {
                rows.append(PyTuple::new(py, columns.iter().map(|column| &column[row]))?)?;
            }
        }
        Ok(rows)
    }

    /// The first rows, drawn as the shell draws them.
    fn draw(&self, rows: usize, width: usize) -> PyResult<String> {
        let mut table = Table::new(self.schema.clone()).max_width(width);
        self.first(rows).try_for_each(|batch| table.push(&batch)).map_err(exception)?;
        Ok(table.to_string())
    }

    /// The values of the first rows, as SQL spells them.
    fn texts(&self, rows: usize) -> PyResult<Vec<Vec<Option<String>>>> {
        let mut texts = Vec::new();
        for batch in self.first(rows) {
            let columns: Vec<_> = text::columns(&batch).map_err(exception)?;
            let mut columns: Vec<_> = columns.iter().map(|column| column.iter()).collect();
            for _ in 0..batch.num_rows() {
                texts.push(columns.iter_mut().map(|values| values.next().flatten().map(str::to_owned)).collect());
            }
        }
        Ok(texts)
    }
}

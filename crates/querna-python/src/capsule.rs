//! The Arrow PyCapsule interface, by which columns cross between libraries with no copy.

use std::ffi::CStr;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use querna::arrow::array::{
    Array, ArrayReader, AsArray, RecordBatch, RecordBatchIterator, RecordBatchOptions, RecordBatchReader, StructArray,
};
use querna::arrow::compute::nullif;
use querna::arrow::datatypes::{DataType, Schema, SchemaRef};
use querna::arrow::error::ArrowError;
use querna::arrow::ffi::FFI_ArrowSchema;
use querna::arrow::ffi_stream::{ArrayStreamReader, FFI_ArrowArrayStream};

use crate::error::DataError;

const STREAM: &CStr = c"arrow_array_stream";
const SCHEMA: &CStr = c"arrow_schema";

/// All batches of an object that has `__arrow_c_stream__`.
pub fn import(data: &Bound<'_, PyAny>) -> PyResult<(SchemaRef, Vec<RecordBatch>)> {
    let (py, mut reader) = (data.py(), open(data)?);
    let mut batches = Vec::new();
    while let Some(batch) = py.detach(|| reader.next()) {
        py.check_signals()?;
        batches.push(batch.map_err(failed)?);
    }
    Ok((reader.schema(), batches))
}

fn failed(error: ArrowError) -> PyErr {
    DataError::new_err(format!("cannot read the Arrow data: {error}"))
}

/// The batches of an object that has `__arrow_c_stream__`, none of them read yet.
pub fn open(data: &Bound<'_, PyAny>) -> PyResult<impl RecordBatchReader + Send + use<>> {
    let py = data.py();
    let Some(export) = data.getattr_opt("__arrow_c_stream__")? else {
        return Err(PyTypeError::new_err(format!(
            "expected a table that has __arrow_c_stream__, such as those of pyarrow, pandas, Polars and DuckDB, not {}",
            data.get_type().name()?
        )));
    };
    let capsule = export.call0()?.cast_into::<PyCapsule>()?;
    let pointer = capsule.pointer_checked(Some(STREAM))?;
    // SAFETY: by the interface, a capsule of this name holds an `ArrowArrayStream`, and its consumer may move that out.
    // What is left behind is marked as released, so the capsule's destructor does not release it again.
    let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.cast().as_ptr()) };

    let reader = py.detach(|| ArrayStreamReader::try_new(stream)).map_err(failed)?;
    let table = reader.field();
    let DataType::Struct(fields) = table.data_type() else {
        return Err(DataError::new_err(format!("expected a table, not a column of {}", table.data_type())));
    };
    let fields: Vec<_> = fields.iter().map(|field| field.as_ref().clone().with_nullable(true)).collect();
    let schema = SchemaRef::new(Schema::new(fields).with_metadata(table.metadata().clone()));
    let columns = schema.clone();
    Ok(RecordBatchIterator::new(reader.map(move |rows| as_batch(rows?.as_struct(), &columns)), schema))
}

/// A row that is NULL as a whole is NULL in each column, whatever lies beneath it.
fn as_batch(rows: &StructArray, schema: &SchemaRef) -> Result<RecordBatch, ArrowError> {
    let mut columns = rows.columns().to_vec();
    if let Some(nulls) = rows.nulls().filter(|nulls| nulls.null_count() > 0) {
        let is_null = (!nulls.inner()).into();
        columns = columns.iter().map(|column| nullif(column, &is_null)).collect::<Result<_, _>>()?;
    }
    RecordBatch::try_new_with_options(
        schema.clone(),
        columns,
        &RecordBatchOptions::new().with_row_count(Some(rows.len())),
    )
}

pub fn export_schema<'py>(py: Python<'py>, schema: &Schema) -> PyResult<Bound<'py, PyCapsule>> {
    PyCapsule::new_with_value(py, c_schema(schema)?, SCHEMA)
}

/// The reader's errors must not hold a NUL, at which Arrow's callbacks would abort the process.
pub fn export_stream(
    py: Python<'_>,
    reader: impl RecordBatchReader + Send + 'static,
) -> PyResult<Bound<'_, PyCapsule>> {
    // What is wrong with the schema is raised here, and not met in a callback.
    c_schema(&reader.schema())?;
    PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), STREAM)
}

fn c_schema(schema: &Schema) -> PyResult<FFI_ArrowSchema> {
    FFI_ArrowSchema::try_from(schema).map_err(|error| DataError::new_err(format!("cannot export the columns: {error}")))
}

//! Python's lazy inputs as tables. `python/querna/_sources.py` knows the libraries that they come from.

use std::ptr::NonNull;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyIterator;
use querna::arrow::array::{ArrayRef, RecordBatch, RecordBatchIterator, RecordBatchOptions, RecordBatchReader};
use querna::arrow::buffer::Buffer;
use querna::arrow::datatypes::{Schema, SchemaRef};
use querna::arrow::error::ArrowError;
use querna::{Condition, Filter, HostArray, HostCells, Nulls, Session, TableSource};

use crate::rows::PyRows;
use crate::{callbacks, capsule};

/// An object with the methods `narrow` and `read`, and the attributes `empty`, `partitions`, and perhaps `rows` and
/// `kinds`. `read` gives one part, or an iterator of them.
pub struct LazyTable {
    session: Session,
    object: Py<PyAny>,
    schema: SchemaRef,
    partitions: usize,
    rows: Option<u64>,
    /// For each column, NumPy's letter for the kind of its values if it comes from NumPy. There may be none.
    kinds: Vec<Option<char>>,
}

impl LazyTable {
    pub fn new(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        callbacks::expect();
        let (schema, _) = capsule::import(&object.getattr("empty")?)?;
        let rows = object.getattr_opt("rows")?.map(|rows| rows.extract()).transpose()?;
        let kinds = object.getattr_opt("kinds")?.map_or(Ok(Vec::new()), |kinds| kinds.extract())?;
        // The rows of a filter need a session, but not the one that holds this table, which would then never be freed.
        Ok(Self { session: Session::new(), object: object.clone().unbind(), schema, partitions: 1, rows, kinds })
    }

    /// A filter as the column's name, an operator, and the rows of its values.
    fn described(&self, filter: &Filter) -> Option<(&str, &'static str, Option<PyRows>)> {
        let (operator, values): (_, Option<&ArrayRef>) = match &filter.condition {
            Condition::Equal(value) => ("eq", Some(value)),
            Condition::NotEqual(value) => ("ne", Some(value)),
            Condition::Less(value) => ("lt", Some(value)),
            Condition::LessOrEqual(value) => ("le", Some(value)),
            Condition::Greater(value) => ("gt", Some(value)),
            Condition::GreaterOrEqual(value) => ("ge", Some(value)),
            Condition::In(values) => ("is_in", Some(values)),
            Condition::IsNull => ("is_null", None),
            Condition::IsNotNull => ("is_not_null", None),
            _ => return None,
        };
        let values = values.map(|values| RecordBatch::try_from_iter([("values", values.clone())])).transpose().ok()?;
        let values = values.map(|batch| PyRows::new(&self.session, batch.schema(), vec![batch]));
        Some((self.schema.field(filter.column).name(), operator, values))
    }
}

impl TableSource for LazyTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn partitions(&self) -> usize {
        self.partitions
    }

    fn estimated_rows(&self) -> Option<u64> {
        self.rows
    }

    fn nulls(&self, column: usize) -> Nulls {
        match self.kinds.get(column) {
            Some(Some('f')) => Nulls::NaN,
            Some(Some('b' | 'i' | 'u')) => Nulls::Never,
            _ => Nulls::Bitmap,
        }
    }

    fn narrow(&self, filters: &[Filter], limit: Option<usize>) -> Result<Option<Box<dyn TableSource>>, ArrowError> {
        let filters: Vec<_> = filters.iter().filter_map(|filter| self.described(filter)).collect();
        callbacks::call(|py| {
            let object = self.object.call_method1(py, "narrow", (filters, limit))?;
            let partitions = object.getattr(py, "partitions")?.extract(py)?;
            Ok(Some(Box::new(Self {
                session: self.session.clone(),
                object,
                schema: self.schema(),
                partitions,
                rows: self.rows,
                kinds: self.kinds.clone(),
            }) as _))
        })
    }

    fn read(&self, partition: usize, columns: &[usize]) -> Result<Box<dyn RecordBatchReader + Send>, ArrowError> {
        let schema = Arc::new(self.schema.project(columns)?);
        let names: Vec<_> = schema.fields().iter().map(|field| field.name()).collect();
        // Each call into Python costs a helper thread a new state there, so a lone part comes with the first.
        let (only, parts) = callbacks::call(|py| {
            let read = self.object.bind(py).call_method1("read", (partition, names))?;
            Ok(match read.cast::<PyIterator>() {
                Ok(parts) => (None, Some(parts.clone().unbind())),
                Err(_) => (Some(batches_of(&read)?), None),
            })
        })?;
        let next_part = move || {
            let parts = parts.as_ref()?;
            callbacks::call(|py| parts.bind(py).clone().next().map(|part| batches_of(&part?)).transpose()).transpose()
        };
        let batches = only.map(Ok).into_iter().chain(std::iter::from_fn(next_part));
        let batches =
            batches.flat_map(|part| part.map_or_else(|error| vec![Err(error)], |it| it.into_iter().map(Ok).collect()));
        Ok(Box::new(RecordBatchIterator::new(batches, schema)))
    }
}

/// A part is a table, or with no columns its number of rows.
fn batches_of(part: &Bound<'_, PyAny>) -> PyResult<Vec<RecordBatch>> {
    let Ok(rows) = part.extract::<usize>() else { return capsule::import(part).map(|(_, batches)| batches) };
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(Arc::new(Schema::empty()), Vec::new(), &options).into_iter().collect())
}

/// An array as its name, its `.zarray`, its `.zattrs`, and either its cells or a function that gives those of a chunk.
pub fn host_array(
    (name, metadata, attributes, cells): (String, String, String, Bound<'_, PyAny>),
) -> PyResult<HostArray> {
    if !cells.is_callable() {
        return Ok(HostArray { name, metadata, attributes, cells: HostCells::Held(shared_memory(&cells)?) });
    }
    callbacks::expect();
    let function = cells.unbind();
    let compute =
        move |position: &[u64]| Ok(callbacks::call(|py| shared_memory(&function.bind(py).call1((position,))?))?);
    Ok(HostArray { name, metadata, attributes, cells: HostCells::Computed(Arc::new(compute)) })
}

/// The memory of a NumPy array in C order, which the result keeps alive.
fn shared_memory(array: &Bound<'_, PyAny>) -> PyResult<Buffer> {
    let array = array.py().import("numpy")?.call_method1("ascontiguousarray", (array,))?;
    let address: usize = array.getattr("ctypes")?.getattr("data")?.extract()?;
    let len = array.getattr("nbytes")?.extract()?;
    let Some(start) = NonNull::new(address as *mut u8) else { return Ok(Buffer::default()) };
    let owner = Arc::new(std::panic::AssertUnwindSafe(array.unbind()));
    // SAFETY: a contiguous array owns, or keeps alive, `nbytes` bytes from its address, and NumPy does not resize one that
    // is referred to. To copy them would double the memory of a dataset.
    Ok(unsafe { Buffer::from_custom_allocation(start, len, owner) })
}

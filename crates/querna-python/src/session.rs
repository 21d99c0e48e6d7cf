//! Sessions.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use querna::arrow::array::{ArrayRef, RecordBatch};
use querna::arrow::compute::concat_batches;
use querna::arrow::error::ArrowError;
use querna::{CancelToken, Confinement, DataFrame, Parameters, Session};

use crate::error::{exception, exception_in};
use crate::frame::PyFrame;
use crate::rows::PyRows;
use crate::running::{brief, watched};
use crate::sources::{LazyTable, host_array};
use crate::value::{PyValue, to_options};
use crate::{callbacks, capsule};

#[pyclass(frozen, name = "Session", module = "querna._native")]
pub struct PySession(Session);

impl PySession {
    fn frame(&self, frame: DataFrame) -> PyFrame {
        PyFrame { session: self.0.clone(), frame }
    }

    fn run<T: Send + 'static>(&self, py: Python<'_>, work: impl FnOnce(Session) -> T + Send + 'static) -> PyResult<T> {
        let token = CancelToken::new();
        let session = self.0.with_cancel(&token);
        watched(py, &token, move || work(session))
    }
}

/// `finder` gives the dataframe of one of the caller's variables, or `None`.
fn finding(session: &Session, finder: Py<PyAny>) -> Session {
    session.with_table_finder(move |name| {
        callbacks::call(|py| {
            let found = finder.bind(py).call1((name,))?;
            Ok(if found.is_none() { None } else { Some(found.cast::<PyFrame>()?.get().frame.clone()) })
        })
    })
}

#[pymethods]
impl PySession {
    #[new]
    fn new() -> Self {
        Self(Session::new())
    }

    fn connect(&self, py: Python<'_>) -> Self {
        Self(py.detach(|| self.0.connect()))
    }

    /// With `collects`, it also gives the rows, which saves a small query its second trip to another thread.
    fn sql(
        &self,
        py: Python<'_>,
        sql: &str,
        parameters: (Vec<PyValue>, Vec<(String, PyValue)>),
        finder: Py<PyAny>,
        collects: bool,
    ) -> PyResult<(PyFrame, Option<PyRows>)> {
        let (positional, named) = parameters;
        let parameters = Parameters::from_iter(positional.into_iter().map(|value| value.0));
        let parameters = named.into_iter().fold(parameters, |all, (name, value)| all.with_named(&name, value.0));
        let text = sql.to_owned();
        let outcome = self.run(py, move |session| {
            let frame = finding(&session, finder).sql_with(&text, parameters)?;
            collects.then(|| frame.collect()).transpose().map(|batches| (frame, batches))
        })?;
        let (frame, batches) = outcome.map_err(|error| exception_in(sql, error))?;
        Ok((self.frame(frame), batches.map(|batches| PyRows::new(&self.0, batches[0].schema(), batches))))
    }

    fn check_syntax(&self, py: Python<'_>, sql: &str) -> PyResult<()> {
        py.detach(|| self.0.prepare(sql).map(drop)).map_err(|error| exception_in(sql, error))
    }

    fn read(&self, py: Python<'_>, path: PathBuf, options: Vec<(String, PyValue)>) -> PyResult<PyFrame> {
        let frame = self.run(py, move |session| session.read_with(path, to_options(options)))?;
        Ok(self.frame(frame.map_err(exception)?))
    }

    fn read_arrow(&self, py: Python<'_>, data: &Bound<'_, PyAny>) -> PyResult<PyFrame> {
        let (schema, batches) = capsule::import(data)?;
        Ok(self.frame(brief(py, || self.0.read_batches(&schema, batches))?))
    }

    fn read_stream(&self, py: Python<'_>, data: &Bound<'_, PyAny>) -> PyResult<PyFrame> {
        callbacks::expect();
        let reader = capsule::open(data)?;
        Ok(self.frame(py.detach(|| self.0.read_stream(reader))))
    }

    fn read_lazy(&self, py: Python<'_>, name: &str, table: &Bound<'_, PyAny>) -> PyResult<PyFrame> {
        let table = LazyTable::new(table)?;
        Ok(self.frame(py.detach(|| self.0.read_source(name, table))))
    }

    fn read_arrays(
        &self,
        py: Python<'_>,
        attributes: String,
        arrays: Vec<(String, String, String, Bound<'_, PyAny>)>,
    ) -> PyResult<PyFrame> {
        let arrays = arrays.into_iter().map(host_array).collect::<PyResult<_>>()?;
        let frame = self.run(py, move |session| session.read_arrays("xarray", &attributes, arrays))?;
        Ok(self.frame(frame.map_err(exception)?))
    }

    /// `function` takes the rows of its arguments, and gives a table of one column.
    fn create_function(
        &self,
        py: Python<'_>,
        name: &str,
        function: Py<PyAny>,
        parameters: Vec<String>,
        result: String,
    ) -> PyResult<()> {
        callbacks::expect();
        // The function's own session would hold itself.
        let session = Session::new();
        let body = move |args: &[ArrayRef]| -> Result<ArrayRef, ArrowError> {
            let args = RecordBatch::try_from_iter(args.iter().map(|arg| ("", Arc::clone(arg))))?;
            let rows = PyRows::new(&session, args.schema(), vec![args]);
            let (schema, batches) = callbacks::call(|py| capsule::import(&function.bind(py).call1((rows,))?))?;
            Ok(concat_batches(&schema, &batches)?.column(0).clone())
        };
        brief(py, || self.0.register_function(name, &parameters, result, body))
    }

    fn register(&self, py: Python<'_>, name: &str, data: &Bound<'_, PyAny>) -> PyResult<()> {
        let (schema, batches) = capsule::import(data)?;
        brief(py, || self.0.register_with_schema(name, &schema, batches))
    }

    fn table(&self, py: Python<'_>, name: String) -> PyResult<PyFrame> {
        let frame = self.run(py, move |session| session.table(&name))?;
        Ok(self.frame(frame.map_err(exception)?))
    }

    fn table_names(&self, py: Python<'_>) -> Vec<String> {
        py.detach(|| self.0.table_names())
    }

    fn set(&self, py: Python<'_>, name: &str, value: PyValue) -> PyResult<()> {
        brief(py, || self.0.set(name, value.0))
    }

    fn confine(
        &self,
        py: Python<'_>,
        read: Vec<PathBuf>,
        write: Vec<PathBuf>,
        urls: Vec<String>,
        table_changes: bool,
    ) -> PyResult<()> {
        let confinement = read.into_iter().fold(Confinement::new(), Confinement::allow_reading);
        let confinement = write.into_iter().fold(confinement, Confinement::allow_writing);
        let confinement = urls.iter().fold(confinement, |confinement, prefix| confinement.allow_url(prefix));
        brief(py, || self.0.confine(if table_changes { confinement.allow_table_changes() } else { confinement }))
    }

    fn interrupt(&self, py: Python<'_>) {
        py.detach(|| self.0.interrupt());
        callbacks::interrupt_stopped();
    }
}

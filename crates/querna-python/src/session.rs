//! Sessions.

use std::path::PathBuf;

use pyo3::prelude::*;
use querna::{CancelToken, Confinement, Parameters};

use crate::capsule;
use crate::error::{exception, exception_in};
use crate::frame::PyFrame;
use crate::running::{brief, watched};
use crate::value::{PyValue, to_options};

#[pyclass(frozen, name = "Session", module = "querna._native")]
pub struct PySession(querna::Session);

impl PySession {
    fn frame(&self, frame: querna::DataFrame) -> PyFrame {
        PyFrame { session: self.0.clone(), frame }
    }
}

#[pymethods]
impl PySession {
    #[new]
    fn new() -> Self {
        Self(querna::Session::new())
    }

    fn sql(
        &self,
        py: Python<'_>,
        sql: &str,
        positional: Vec<PyValue>,
        named: Vec<(String, PyValue)>,
    ) -> PyResult<PyFrame> {
        let parameters = positional.into_iter().fold(Parameters::new(), |all, value| all.with(value.0));
        let parameters = named.into_iter().fold(parameters, |all, (name, value)| all.with_named(&name, value.0));
        let token = CancelToken::new();
        let frame = watched(py, &token, || self.0.with_cancel(&token).sql_with(sql, parameters))?;
        Ok(self.frame(frame.map_err(|error| exception_in(sql, error))?))
    }

    fn read(&self, py: Python<'_>, path: PathBuf, options: Vec<(String, PyValue)>) -> PyResult<PyFrame> {
        let token = CancelToken::new();
        let frame = watched(py, &token, || self.0.with_cancel(&token).read_with(path, to_options(options)))?;
        Ok(self.frame(frame.map_err(exception)?))
    }

    fn read_arrow(&self, py: Python<'_>, data: &Bound<'_, PyAny>) -> PyResult<PyFrame> {
        let (schema, batches) = capsule::import(data)?;
        Ok(self.frame(brief(py, || self.0.read_batches(&schema, batches))?))
    }

    fn register(&self, py: Python<'_>, name: &str, data: &Bound<'_, PyAny>) -> PyResult<()> {
        let (schema, batches) = capsule::import(data)?;
        brief(py, || self.0.register_with_schema(name, &schema, batches))
    }

    fn table(&self, py: Python<'_>, name: &str) -> PyResult<PyFrame> {
        let token = CancelToken::new();
        let frame = watched(py, &token, || self.0.with_cancel(&token).table(name))?;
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
    }
}

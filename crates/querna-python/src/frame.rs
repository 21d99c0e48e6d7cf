//! Dataframes: their steps, and the ways to run them.

use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use querna::{CancelToken, DataFrame, JoinType, Session};

use crate::capsule;
use crate::error::exception;
use crate::expr::{PyExpr, PySortKey, exprs, sort_keys};
use crate::rows::PyRows;
use crate::running::{brief, watched};
use crate::stream::PyStream;
use crate::value::{PyValue, to_options};

#[pyclass(frozen, name = "Frame", module = "querna._native")]
pub struct PyFrame {
    pub session: Session,
    pub frame: DataFrame,
}

impl PyFrame {
    /// A mistake in the step is raised at once, so that the traceback shows its line.
    fn then(&self, py: Python<'_>, step: impl FnOnce(&DataFrame) -> DataFrame + Send) -> PyResult<Self> {
        let frame = py.detach(|| {
            let frame = step(&self.frame);
            frame.check().map(|()| frame)
        });
        Ok(Self { session: self.session.clone(), frame: frame.map_err(exception)? })
    }

    fn run<T: Send>(&self, py: Python<'_>, run: impl FnOnce(DataFrame) -> querna::Result<T> + Send) -> PyResult<T> {
        let token = CancelToken::new();
        watched(py, &token, || run(self.frame.with_cancel(&token)))?.map_err(exception)
    }
}

fn join_type(how: &str) -> PyResult<JoinType> {
    Ok(match how {
        "inner" => JoinType::Inner,
        "left" => JoinType::Left,
        "right" => JoinType::Right,
        "full" => JoinType::Full,
        "semi" => JoinType::Semi,
        "anti" => JoinType::Anti,
        _ => {
            return Err(PyValueError::new_err(format!(
                "how takes inner, left, right, full, semi or anti, not '{how}'"
            )));
        }
    })
}

#[pymethods]
impl PyFrame {
    #[staticmethod]
    fn of_rows(py: Python<'_>, rows: &PyRows) -> PyResult<Self> {
        let frame = brief(py, || rows.session.read_batches(&rows.schema, rows.batches.iter().cloned()))?;
        Ok(Self { session: rows.session.clone(), frame })
    }

    fn select(&self, py: Python<'_>, columns: Vec<PyExpr>) -> PyResult<Self> {
        self.then(py, |frame| frame.select(exprs(columns)))
    }

    fn with_columns(&self, py: Python<'_>, columns: Vec<PyExpr>) -> PyResult<Self> {
        self.then(py, |frame| frame.with_columns(exprs(columns)))
    }

    fn drop(&self, py: Python<'_>, names: Vec<String>) -> PyResult<Self> {
        self.then(py, |frame| frame.drop(names))
    }

    fn rename(&self, py: Python<'_>, names: Vec<(String, String)>) -> PyResult<Self> {
        self.then(py, |frame| frame.rename(names))
    }

    fn filter(&self, py: Python<'_>, condition: PyExpr) -> PyResult<Self> {
        self.then(py, |frame| frame.filter(condition.0))
    }

    fn aggregate(&self, py: Python<'_>, keys: Vec<PyExpr>, aggregates: Vec<PyExpr>) -> PyResult<Self> {
        self.then(py, |frame| frame.group_by(exprs(keys)).agg(exprs(aggregates)))
    }

    fn sort(&self, py: Python<'_>, keys: Vec<PySortKey>) -> PyResult<Self> {
        self.then(py, |frame| frame.sort(sort_keys(keys)))
    }

    fn slice(&self, py: Python<'_>, offset: usize, rows: usize) -> PyResult<Self> {
        self.then(py, |frame| frame.slice(offset, rows))
    }

    fn unique(&self, py: Python<'_>) -> PyResult<Self> {
        self.then(py, DataFrame::unique)
    }

    fn union(&self, py: Python<'_>, other: &Self) -> PyResult<Self> {
        self.then(py, |frame| frame.union(&other.frame))
    }

    fn join(&self, py: Python<'_>, other: &Self, left: Vec<PyExpr>, right: Vec<PyExpr>, how: &str) -> PyResult<Self> {
        let how = join_type(how)?;
        self.then(py, |frame| frame.join(&other.frame, exprs(left), exprs(right), how))
    }

    fn join_where(&self, py: Python<'_>, other: &Self, condition: PyExpr, how: &str) -> PyResult<Self> {
        let how = join_type(how)?;
        self.then(py, |frame| frame.join_where(&other.frame, condition.0, how))
    }

    /// Each column's name, and its type in SQL.
    fn columns(&self, py: Python<'_>) -> PyResult<Vec<(String, String)>> {
        let schema = py.detach(|| self.frame.schema()).map_err(exception)?;
        let fields = schema.fields().iter();
        Ok(fields.map(|field| (field.name().clone(), querna::text::type_name(field))).collect())
    }

    fn export_schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        capsule::export_schema(py, py.detach(|| self.frame.schema()).map_err(exception)?.as_ref())
    }

    fn collect(&self, py: Python<'_>) -> PyResult<PyRows> {
        self.run(py, |frame| frame.collect().map(|batches| PyRows::new(&self.session, batches[0].schema(), batches)))
    }

    /// The rows of each array, and their description.
    fn collect_arrays(&self, py: Python<'_>, dimensions: Option<Vec<usize>>) -> PyResult<(Vec<PyRows>, String)> {
        let (arrays, description) = self.run(py, |frame| frame.collect_arrays(dimensions.as_deref()))?;
        let rows = arrays.into_iter().map(|cells| PyRows::new(&self.session, cells.schema(), vec![cells]));
        Ok((rows.collect(), description))
    }

    fn stream(&self, py: Python<'_>) -> PyResult<PyStream> {
        let token = CancelToken::new();
        let batches = watched(py, &token, || self.frame.with_cancel(&token).stream())?;
        Ok(PyStream::new(&self.session, token, batches.map_err(exception)?))
    }

    fn write(&self, py: Python<'_>, path: PathBuf, options: Vec<(String, PyValue)>) -> PyResult<u64> {
        self.run(py, |frame| frame.write_with(path, to_options(options)))
    }

    fn explain(&self, py: Python<'_>) -> PyResult<String> {
        self.run(py, |frame| frame.explain())
    }

    fn create_view(&self, py: Python<'_>, name: &str) -> PyResult<()> {
        brief(py, || self.frame.create_view(name))
    }
}

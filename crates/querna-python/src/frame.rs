//! Dataframes: their steps, and the ways to run them.

use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use querna::{AsOfStrategy, CancelToken, DataFrame, JoinOptions, JoinType, Session};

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

    fn run<T: Send + 'static>(
        &self,
        py: Python<'_>,
        run: impl FnOnce(DataFrame) -> querna::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let token = CancelToken::new();
        let frame = self.frame.with_cancel(&token);
        watched(py, &token, move || run(frame))?.map_err(exception)
    }
}

fn borrowed(names: &[String]) -> Vec<&str> {
    names.iter().map(String::as_str).collect()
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

    fn aggregate(
        &self,
        py: Python<'_>,
        keys: Vec<PyExpr>,
        aggregates: Vec<PyExpr>,
        keeps_order: bool,
    ) -> PyResult<Self> {
        let groups = self.frame.group_by(exprs(keys));
        self.then(py, |_| if keeps_order { groups.maintain_order() } else { groups }.agg(exprs(aggregates)))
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

    fn tail(&self, py: Python<'_>, rows: usize) -> PyResult<Self> {
        self.then(py, |frame| frame.tail(rows))
    }

    fn reverse(&self, py: Python<'_>) -> PyResult<Self> {
        self.then(py, DataFrame::reverse)
    }

    fn with_row_index(&self, py: Python<'_>, name: &str, offset: usize) -> PyResult<Self> {
        self.then(py, |frame| frame.with_row_index(name, offset))
    }

    fn drop_nulls(&self, py: Python<'_>, columns: Vec<PyExpr>) -> PyResult<Self> {
        self.then(py, |frame| frame.drop_nulls(exprs(columns)))
    }

    fn union(&self, py: Python<'_>, other: &Self, by_name: bool) -> PyResult<Self> {
        self.then(py, |frame| if by_name { frame.union_by_name(&other.frame) } else { frame.union(&other.frame) })
    }

    fn explode(&self, py: Python<'_>, names: Vec<String>) -> PyResult<Self> {
        self.then(py, |frame| frame.explode(names))
    }

    fn unnest(&self, py: Python<'_>, names: Vec<String>) -> PyResult<Self> {
        self.then(py, |frame| frame.unnest(names))
    }

    fn pivot(
        &self,
        py: Python<'_>,
        on: String,
        index: Vec<String>,
        values: Vec<String>,
        aggregate: Option<String>,
    ) -> PyResult<Self> {
        let frame = self.run(py, move |frame| {
            let pivoted = frame.pivot(&on, &borrowed(&index), &borrowed(&values), aggregate.as_deref());
            pivoted.check().map(|()| pivoted)
        })?;
        Ok(Self { session: self.session.clone(), frame })
    }

    fn unpivot(
        &self,
        py: Python<'_>,
        on: Vec<String>,
        index: Vec<String>,
        variable: &str,
        value: &str,
    ) -> PyResult<Self> {
        self.then(py, |frame| frame.unpivot(&borrowed(&on), &borrowed(&index), [variable, value]))
    }

    fn describe(&self, py: Python<'_>) -> PyResult<Self> {
        self.then(py, DataFrame::describe)
    }

    /// `how` is a kind of join, or the strategy of an as-of join.
    fn join(
        &self,
        py: Python<'_>,
        other: &Self,
        keys: (Vec<PyExpr>, Vec<PyExpr>),
        how: &str,
        options: (String, bool, Option<bool>),
    ) -> PyResult<Self> {
        let ((left, right), (suffix, nulls_equal, coalesces)) = (keys, options);
        let options = match how {
            "backward" => JoinOptions::from(JoinType::Left).as_of(AsOfStrategy::Backward),
            "forward" => JoinOptions::from(JoinType::Left).as_of(AsOfStrategy::Forward),
            _ => join_type(how)?.into(),
        };
        let options =
            coalesces.into_iter().fold(options.suffix(&suffix).nulls_equal(nulls_equal), JoinOptions::coalesce);
        self.then(py, |frame| frame.join(&other.frame, exprs(left), exprs(right), options))
    }

    fn changed_rows(&self) -> Option<u64> {
        self.frame.changed_rows()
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
        self.run(py, |frame| frame.collect()).map(|batches| PyRows::new(&self.session, batches[0].schema(), batches))
    }

    /// The rows of each array, and their description.
    fn collect_arrays(&self, py: Python<'_>, dimensions: Option<Vec<usize>>) -> PyResult<(Vec<PyRows>, String)> {
        let (arrays, description) = self.run(py, move |frame| frame.collect_arrays(dimensions.as_deref()))?;
        let rows = arrays.into_iter().map(|cells| PyRows::new(&self.session, cells.schema(), vec![cells]));
        Ok((rows.collect(), description))
    }

    fn stream(&self, py: Python<'_>) -> PyResult<PyStream> {
        let token = CancelToken::new();
        let frame = self.frame.with_cancel(&token);
        let batches = watched(py, &token, move || frame.stream())?;
        Ok(PyStream::new(&self.session, token, batches.map_err(exception)?))
    }

    fn write(&self, py: Python<'_>, path: PathBuf, options: Vec<(String, PyValue)>) -> PyResult<u64> {
        self.run(py, move |frame| frame.write_with(path, to_options(options)))
    }

    fn explain(&self, py: Python<'_>) -> PyResult<String> {
        self.run(py, |frame| frame.explain())
    }

    fn create_view(&self, py: Python<'_>, name: &str) -> PyResult<()> {
        brief(py, || self.frame.create_view(name))
    }
}

//! Values on their way in: parameters, literals, settings and options.

use pyo3::prelude::*;
use querna::Options;
use querna::arrow::array::StringArray;
use querna::arrow::compute::{CastOptions, cast_with_options};
use querna::arrow::error::ArrowError;

use crate::error::{DataError, exception};

#[pyclass(frozen, from_py_object, name = "Value", module = "querna._native")]
#[derive(Clone)]
pub struct PyValue(pub querna::Value);

pub fn to_options(options: Vec<(String, PyValue)>) -> Options {
    options.into_iter().fold(Options::new(), |all, (name, value)| all.with(&name, value.0))
}

#[pymethods]
impl PyValue {
    #[staticmethod]
    fn null() -> Self {
        Self(querna::Value::null())
    }

    #[staticmethod]
    fn boolean(value: bool) -> Self {
        Self(value.into())
    }

    /// An INTEGER if it fits, as a literal in SQL is.
    #[staticmethod]
    fn integer(value: i64) -> Self {
        Self(i32::try_from(value).map_or_else(|_| value.into(), Into::into))
    }

    #[staticmethod]
    fn double(value: f64) -> Self {
        Self(value.into())
    }

    #[staticmethod]
    fn text(value: &str) -> Self {
        Self(value.into())
    }

    #[staticmethod]
    fn blob(value: &[u8]) -> Self {
        Self(value.into())
    }

    #[staticmethod]
    fn hugeint(digits: &str) -> PyResult<Self> {
        querna::Value::from(digits).cast("HUGEINT").map(Self).map_err(exception)
    }

    #[staticmethod]
    fn uuid(text: &str) -> PyResult<Self> {
        querna::Value::from(text).cast("UUID").map(Self).map_err(exception)
    }

    /// The value that `text` spells, in the type that Arrow calls `arrow_type`.
    #[staticmethod]
    fn parse(text: &str, arrow_type: &str) -> PyResult<Self> {
        let strictly = CastOptions { safe: false, ..CastOptions::default() };
        let array = arrow_type.parse().and_then(|to| cast_with_options(&StringArray::from(vec![text]), &to, &strictly));
        let array = array.map_err(|error: ArrowError| DataError::new_err(format!("cannot take {text}: {error}")))?;
        querna::Value::from_array(&array, 0).map(Self).map_err(exception)
    }

    #[staticmethod]
    fn items(items: Vec<Self>) -> Self {
        Self(items.into_iter().map(|item| item.0).collect::<Vec<_>>().into())
    }

    #[staticmethod]
    fn named(values: Vec<(String, Self)>) -> Self {
        Self(querna::Value::named(values.into_iter().map(|(name, value)| (name, value.0))))
    }
}

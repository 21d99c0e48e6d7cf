//! Expressions. Whatever is a function in SQL is reached through `call`.

use std::ops::Bound::{Included, Unbounded};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use querna::text::Type;
use querna::{SortKey, Window};

use crate::error::QueryError;
use crate::value::PyValue;

#[pyclass(frozen, from_py_object, name = "Expr", module = "querna._native")]
#[derive(Clone)]
pub struct PyExpr(pub querna::Expr);

/// An expression, whether it descends, and whether NULLs come last.
pub type PySortKey = (PyExpr, bool, bool);

pub fn exprs(exprs: Vec<PyExpr>) -> impl Iterator<Item = querna::Expr> {
    exprs.into_iter().map(|expr| expr.0)
}

pub fn sort_keys(keys: Vec<PySortKey>) -> impl Iterator<Item = SortKey> {
    keys.into_iter().map(|(PyExpr(expr), descending, nulls_last)| {
        let key = if descending { expr.desc() } else { expr.asc() };
        if nulls_last { key.nulls_last() } else { key }
    })
}

#[pymethods]
impl PyExpr {
    #[staticmethod]
    fn col(name: &str) -> Self {
        Self(querna::col(name))
    }

    #[staticmethod]
    fn cols(names: Vec<String>) -> Self {
        Self(querna::cols(names))
    }

    #[staticmethod]
    fn dtype_cols(types: Vec<String>) -> Self {
        Self(querna::dtype_cols(types))
    }

    #[staticmethod]
    fn row_index() -> Self {
        Self(querna::row_index())
    }

    /// The functions of any number of columns, by their names in Rust.
    #[staticmethod]
    fn across(name: &str, values: Vec<Self>, separator: &str) -> PyResult<Self> {
        let combine = match name {
            "sum_horizontal" => querna::sum_horizontal,
            "mean_horizontal" => querna::mean_horizontal,
            "min_horizontal" => querna::min_horizontal,
            "max_horizontal" => querna::max_horizontal,
            "all_horizontal" => querna::all_horizontal,
            "any_horizontal" => querna::any_horizontal,
            "coalesce" => querna::coalesce,
            "concat_list" => querna::concat_list,
            "as_struct" => querna::as_struct,
            "concat_str" => return Ok(Self(querna::concat_str(exprs(values), separator))),
            _ => return Err(PyValueError::new_err(format!("there is no function {name}"))),
        };
        Ok(Self(combine(exprs(values))))
    }

    #[staticmethod]
    fn lit(value: PyValue) -> Self {
        Self(querna::lit(value.0))
    }

    #[staticmethod]
    fn call(name: &str, args: Vec<Self>) -> Self {
        Self(querna::call(name, exprs(args)))
    }

    #[staticmethod]
    fn sql(sql: &str) -> Self {
        Self(querna::sql_expr(sql))
    }

    #[staticmethod]
    fn case(branches: Vec<(Self, Self)>, otherwise: Self) -> Self {
        let mut branches = branches.into_iter();
        let Some((condition, value)) = branches.next() else { return otherwise };
        let first = querna::when(condition.0).then(value.0);
        Self(branches.fold(first, |all, (condition, value)| all.when(condition.0).then(value.0)).otherwise(otherwise.0))
    }

    /// The operations on two expressions that are not functions in SQL, by the names of their methods.
    fn combine(&self, method: &str, other: Self) -> PyResult<Self> {
        let combine = match method {
            "eq" => querna::Expr::eq,
            "neq" => querna::Expr::neq,
            "lt" => querna::Expr::lt,
            "lt_eq" => querna::Expr::lt_eq,
            "gt" => querna::Expr::gt,
            "gt_eq" => querna::Expr::gt_eq,
            "eq_missing" => querna::Expr::eq_missing,
            "and" => querna::Expr::and,
            "or" => querna::Expr::or,
            "filter" => querna::Expr::filter,
            _ => return Err(PyValueError::new_err(format!("expressions have no method {method}"))),
        };
        Ok(Self(combine(self.0.clone(), other.0)))
    }

    fn alias(&self, name: &str) -> Self {
        Self(self.0.clone().alias(name))
    }

    fn negated(&self) -> Self {
        Self(!self.0.clone())
    }

    fn is_null(&self) -> Self {
        Self(self.0.clone().is_null())
    }

    fn is_in(&self, values: Vec<PyValue>) -> Self {
        Self(self.0.clone().is_in(values.into_iter().map(|value| value.0)))
    }

    fn method(&self, name: &str, args: Vec<Self>) -> Self {
        Self(self.0.clone().method(name, exprs(args)))
    }

    fn affixed(&self, prefix: &str, suffix: &str) -> Self {
        Self(self.0.clone().name_affixed(prefix, suffix))
    }

    fn exclude(&self, names: Vec<String>) -> Self {
        Self(self.0.clone().exclude(names))
    }

    fn unique(&self) -> Self {
        Self(self.0.clone().unique())
    }

    fn head(&self, count: usize) -> Self {
        Self(self.0.clone().head(count))
    }

    fn sort(&self, descending: bool) -> Self {
        Self(self.0.clone().sort(descending))
    }

    fn sort_by(&self, keys: Vec<PySortKey>) -> Self {
        Self(self.0.clone().sort_by(sort_keys(keys)))
    }

    fn cast(&self, to: &str, strict: bool) -> PyResult<Self> {
        // A wrong name is raised at once, so that the traceback shows its line.
        to.parse::<Type>().map_err(|error| QueryError::new_err(format!("cannot cast to '{to}': {error}")))?;
        Ok(Self(if strict { self.0.clone().cast(to) } else { self.0.clone().try_cast(to) }))
    }

    fn over(&self, partition: Vec<Self>, order: Vec<PySortKey>, first: Option<i64>, last: Option<i64>) -> Self {
        let rows = (first.map_or(Unbounded, Included), last.map_or(Unbounded, Included));
        Self(self.0.clone().over(Window::new().partition_by(exprs(partition)).order_by(sort_keys(order)).rows(rows)))
    }
}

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

    fn n_unique(&self) -> Self {
        Self(self.0.clone().n_unique())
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

//! Sort keys and windows.

use std::ops::{Bound, RangeBounds};

use querna_sql::frame::{Direction, Form};

use super::expr::{Expr, col, node};

impl Expr {
    /// Computes the aggregates and window functions in this expression for each row, over a [`Window`] or over the
    /// rows that share a list of keys.
    ///
    /// ```
    /// use querna::{Window, call, col, sum};
    ///
    /// let share = (col("price") / sum("price")).over(["shop"]);
    /// let place = call("rank", []).over(Window::new().partition_by(["shop"]).order_by([col("price").desc()]));
    /// let running_total = sum("price").over(Window::new().order_by(["day"]).rows(..=0));
    /// ```
    pub fn over(self, window: impl Into<Window>) -> Expr {
        window.into().apply(self)
    }

    /// The values in the order of these keys, for `first`, `last` or a list. It changes the rows, as `unique` does.
    pub fn sort_by(self, keys: impl IntoIterator<Item = impl Into<SortKey>>) -> Expr {
        let (keys, order): (Vec<_>, _) = keys.into_iter().map(Into::into).map(|key| (key.expr, key.direction)).unzip();
        node(Form::SortBy(order), [self].into_iter().chain(keys))
    }

    /// The values in their own order, with NULLs first.
    pub fn sort(self, descending: bool) -> Expr {
        node(Form::SortBy(vec![Direction { descending, nulls_first: true }]), [self])
    }

    /// Sorts by this, least first.
    pub fn asc(self) -> SortKey {
        SortKey::new(self, false)
    }

    /// Sorts by this, greatest first.
    pub fn desc(self) -> SortKey {
        SortKey::new(self, true)
    }
}

/// An expression and the way that it sorts, from [`Expr::asc`] or [`Expr::desc`]. NULLs come first, as in Polars.
#[derive(Clone, Debug)]
#[must_use]
pub struct SortKey {
    pub(super) expr: Expr,
    pub(super) direction: Direction,
}

impl SortKey {
    fn new(expr: Expr, descending: bool) -> Self {
        Self { expr, direction: Direction { descending, nulls_first: true } }
    }

    /// Puts NULLs last, as SQL does.
    pub fn nulls_last(mut self) -> Self {
        self.direction.nulls_first = false;
        self
    }
}

impl From<Expr> for SortKey {
    fn from(expr: Expr) -> Self {
        expr.asc()
    }
}

impl From<&str> for SortKey {
    fn from(name: &str) -> Self {
        col(name).asc()
    }
}

/// The rows that [`Expr::over`] lets each row see: by default, all of them.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Window {
    partition: Vec<Expr>,
    order: Vec<SortKey>,
    rows: [Option<i64>; 2],
}

impl Window {
    /// All rows, in no order.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only the rows that share these keys.
    pub fn partition_by(self, keys: impl IntoIterator<Item = impl Into<Expr>>) -> Self {
        Self { partition: keys.into_iter().map(Into::into).collect(), ..self }
    }

    /// In this order.
    pub fn order_by(self, keys: impl IntoIterator<Item = impl Into<SortKey>>) -> Self {
        Self { order: keys.into_iter().map(Into::into).collect(), ..self }
    }

    /// Only the rows at these distances from the current one: `..=0` for a running total, `-3..=3` for a moving mean.
    pub fn rows(self, distances: impl RangeBounds<i64>) -> Self {
        let included = |bound: Bound<&i64>, inwards: i64| match bound {
            Bound::Included(&distance) => Some(distance),
            Bound::Excluded(distance) => Some(distance.saturating_add(inwards)),
            Bound::Unbounded => None,
        };
        Self { rows: [included(distances.start_bound(), 1), included(distances.end_bound(), -1)], ..self }
    }

    fn apply(self, value: Expr) -> Expr {
        if self.order.is_empty() && self.rows != [None; 2] {
            return node(Form::Invalid("a window with rows(...) needs order_by(...)".into()), []);
        }
        let (keys, order): (Vec<_>, _) = self.order.into_iter().map(|key| (key.expr, key.direction)).unzip();
        node(Form::Over { order, rows: self.rows }, [value].into_iter().chain(self.partition).chain(keys))
    }
}

impl<T: Into<Expr>, const N: usize> From<[T; N]> for Window {
    fn from(keys: [T; N]) -> Self {
        Self::new().partition_by(keys)
    }
}

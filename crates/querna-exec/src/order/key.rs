//! Sort keys as columns, and the ranges that rows are worked on in.

use std::ops::Range;

use arrow::compute::SortOptions;
use querna_expr::{Expr, SortKey, Symbol};
use querna_source::Result;

use crate::columns::intern;
use crate::pipeline::Pipeline;

/// Rows in one task: enough to pay for handing it to a thread. Measured on two sorts and a window: an eighth of it is
/// within 8%, and eight times it up to 13% slower.
pub(crate) const TASK_ROWS: usize = 1 << 15;

/// A sort key that is a column.
#[derive(Clone, Copy)]
pub(crate) struct Key {
    pub(crate) position: usize,
    pub(crate) options: SortOptions,
}

impl Key {
    pub(crate) fn over(&self, columns: &[Symbol]) -> SortKey {
        let SortOptions { descending, nulls_first } = self.options;
        SortKey { expr: Expr::column(&columns[self.position]), descending, nulls_first }
    }
}

/// Adds a column for each key that is not one yet.
pub(crate) fn with_key_columns(input: Pipeline, keys: &[SortKey]) -> Result<(Pipeline, Vec<Key>)> {
    let mut exprs: Vec<_> = input.columns.iter().map(Expr::column).collect();
    let key = |key: &SortKey| Key {
        position: intern(&mut exprs, &key.expr),
        options: SortOptions::new(key.descending, key.nulls_first),
    };
    let keys = keys.iter().map(key).collect();
    let named = |expr: Expr| {
        let symbol = expr.as_column().cloned().unwrap_or_else(|| Symbol::new("key", expr.data_type.clone()));
        (symbol, expr)
    };
    Ok((input.project(exprs.into_iter().map(named))?, keys))
}

/// Consecutive ranges of at most `length` that cover `all`.
pub(crate) fn cut(all: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> + Clone + Send {
    all.clone().step_by(length).map(move |start| start..all.end.min(start + length))
}

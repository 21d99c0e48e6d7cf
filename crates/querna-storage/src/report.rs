//! A small table that is made of Rust values, column by column.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Int64Array, RecordBatch, StringViewArray, UInt64Array};
use querna_source::Result;

/// Each item is a row, and each method adds a column.
pub(crate) struct Report<'a, T> {
    items: &'a [T],
    columns: Vec<(&'static str, ArrayRef, bool)>,
}

impl<'a, T> Report<'a, T> {
    pub(crate) fn of(items: &'a [T]) -> Self {
        Self { items, columns: Vec::new() }
    }

    pub(crate) fn column(mut self, name: &'static str, values: ArrayRef) -> Self {
        self.columns.push((name, values, true));
        self
    }

    pub(crate) fn text<S: AsRef<str>>(self, name: &'static str, value: impl Fn(&'a T) -> Option<S>) -> Self {
        let values: StringViewArray = self.items.iter().map(value).collect();
        self.column(name, Arc::new(values))
    }

    pub(crate) fn integer(self, name: &'static str, value: impl Fn(&T) -> Option<i64>) -> Self {
        let values: Int64Array = self.items.iter().map(value).collect();
        self.column(name, Arc::new(values))
    }

    pub(crate) fn count(self, name: &'static str, value: impl Fn(&T) -> Option<u64>) -> Self {
        let values: UInt64Array = self.items.iter().map(value).collect();
        self.column(name, Arc::new(values))
    }

    pub(crate) fn flag(self, name: &'static str, value: impl Fn(&T) -> Option<bool>) -> Self {
        let values: BooleanArray = self.items.iter().map(value).collect();
        self.column(name, Arc::new(values))
    }

    pub(crate) fn finish(self) -> Result<RecordBatch> {
        Ok(RecordBatch::try_from_iter_with_nullable(self.columns)?)
    }
}

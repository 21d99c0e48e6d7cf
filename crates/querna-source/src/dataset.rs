//! A table whose rows depend on the columns that a query names.

use std::sync::Arc;

use arrow::datatypes::FieldRef;

use crate::{Error, Result, Source};

/// Arrays on differing dimensions. Take `t(time, x)`, `area(x)` and `u(time, x_edge)`:
///
/// | A query that names | has a row for each |
/// | --- | --- |
/// | `area` | `x` |
/// | `area` and `t` | `time` and `x` |
/// | `u` | `time` and `x_edge` |
///
/// As a [`Source`] it is its main table, which is what `*` stands for: here the cells of `t`, with `area` repeated.
/// Columns are numbered through that table's schema and on through [`other_columns`](Self::other_columns).
pub trait Dataset {
    /// The columns that the main table lacks.
    fn other_columns(&self) -> &[FieldRef];

    /// The other column that has just one field of a struct, if that can be read alone.
    fn field_of(&self, column: usize, position: usize) -> Option<usize>;

    /// The table of just these columns, in this order, unless they leave the rows to the main table.
    fn spanning(&self, columns: &[usize]) -> Result<Option<Arc<dyn Source>>>;

    /// Why a query on the main table cannot have one of the other columns.
    fn not_in_main_table(&self, column: usize) -> Error;

    /// Fails if a sum or a count over the main table that reads only these columns would take each cell many times.
    fn check_sum(&self, columns: &[usize]) -> Result<()>;
}

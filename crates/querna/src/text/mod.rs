//! Values, results and SQL as text.
//!
//! The shell and the Python package share this module. It is not part of the public API, and may change in any release.

mod table;

use std::borrow::Cow;

use arrow::array::{ArrayRef, AsArray, StringViewArray};
use arrow::datatypes::DataType;
use querna_expr::{Batch, Column, Evaluator, Expr, Symbol, types};

pub use self::table::Table;
use crate::Result;
use crate::error::Public;

/// Each value as `CAST(value AS VARCHAR)` spells it. NULL stays NULL.
pub fn values(array: &ArrayRef) -> Result<StringViewArray> {
    let cast = || {
        let column = Column::import(array)?;
        let symbol = Symbol::new("value", column.data_type().clone());
        let mut evaluator = Evaluator::new(&[Expr::column(&symbol).cast(&DataType::Utf8View)?], &[symbol])?;
        evaluator.evaluate(&Batch::new(vec![column], array.len()))?[0].to_array()
    };
    Ok(cast().public()?.as_string_view().clone())
}

/// The name of a type in SQL, such as `DECIMAL(12,2)`.
pub fn type_name(data_type: &DataType) -> String {
    types::sql_name(&types::internal(data_type))
}

/// Text that is safe to show on a terminal: characters that would move the cursor, start an escape sequence or reorder
/// a line are written as escapes, such as `\n` and `\u{1b}`.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if is_unsafe(c) { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    escaped.into()
}

/// The length of the first statement in `sql` with its semicolon, or `None` if that has not come yet.
///
/// ```
/// assert_eq!(querna::text::statement_length("SELECT ';'; SELECT 2"), Some(11));
/// assert_eq!(querna::text::statement_length("SELECT ';"), None);
/// ```
pub fn statement_length(sql: &str) -> Option<usize> {
    querna_sql::statement_length(sql)
}

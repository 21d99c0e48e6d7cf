//! Values, results and SQL as text.
//!
//! The shell and the Python package share this module. It is not part of the public API, and may change in any release.

mod table;
mod wrap;

use std::borrow::Cow;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringViewArray};
use arrow::datatypes::Field;
use querna_expr::{Batch, Column, Evaluator, Expr, Symbol};
pub use querna_expr::{ManualEntry, Type, function_manual};
pub use querna_parser::is_plain_name;
pub use querna_parser::lexer::{Kind, Lexeme, lexemes, statement_length};
pub use querna_storage::NonFinite;
use querna_storage::json_type;

pub use self::table::{Table, Wrap};
pub use self::wrap::wrapped;
use crate::Result;
use crate::error::Public;

/// Each value as `CAST(value AS VARCHAR)` spells it. NULL stays NULL.
pub fn values(array: &ArrayRef, field: &Field) -> Result<StringViewArray> {
    Ok(cast(array, field, Type::Text).public()?.as_string_view().clone())
}

/// The [`values`] of each column.
pub fn columns(batch: &RecordBatch) -> Result<Vec<StringViewArray>> {
    batch.columns().iter().zip(batch.schema_ref().fields()).map(|(array, field)| values(array, field)).collect()
}

/// A column for Arrow's JSON writer. Numbers, booleans, lists and structs have forms of their own there. All else is
/// spelled as in SQL.
pub fn for_json(array: &ArrayRef, field: &Field) -> Result<ArrayRef> {
    let own = Type::of(field);
    let is_native = own.is_numeric() || own.is_nested() || matches!(own, Type::Boolean | Type::UHugeInt | Type::Json);
    cast(array, field, if is_native { json_type(&own) } else { Type::Text }).public()
}

fn cast(array: &ArrayRef, field: &Field, to: Type) -> querna_expr::Result<ArrayRef> {
    let symbol = Symbol::of(field);
    let mut evaluator = Evaluator::new(&[Expr::column(&symbol).cast(to)?], &[symbol])?;
    evaluator.evaluate(&Batch::new(vec![Column::import_field(array, field)?], array.len()))?[0].export()
}

/// The names that `SET` takes.
pub fn setting_names() -> &'static [&'static str] {
    &crate::settings::NAMES
}

/// The name in SQL of a field's type, such as `DECIMAL(12,2)`.
pub fn type_name(field: &Field) -> String {
    Type::of(field).to_string()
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

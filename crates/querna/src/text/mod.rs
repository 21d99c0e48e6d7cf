//! Values, results and SQL as text, for programs that talk to people.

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

/// SQL that is safe to log: URLs lose their passwords and query strings, and S3's keys are cut from `SET`.
///
/// ```
/// let sql = "SET s3_secret_access_key = 'a;b'; FROM 'https://me:pw@example.com/a.csv?sig=1'";
/// let safe = "SET s3_secret_access_key = '...'; FROM 'https://example.com/a.csv'";
/// assert_eq!(querna::text::without_secrets(sql), safe);
/// ```
pub fn without_secrets(sql: &str) -> String {
    let (mut safe, mut rest) = (String::new(), sql);
    while !rest.is_empty() {
        let (statement, later) = rest.split_at(statement_length(rest).unwrap_or(rest.len()));
        match secret_setting(statement) {
            Some((_, end)) => safe.extend([&statement[..end], " = '...';"]),
            None => safe.push_str(statement),
        }
        rest = later;
    }
    querna_files::without_secrets(&safe).into_owned()
}

/// The secret setting that a statement gives a value, and where its name ends.
pub(crate) fn secret_setting(statement: &str) -> Option<(&'static str, usize)> {
    let lower = statement.to_ascii_lowercase();
    let ends = ["s3_access_key_id", "s3_secret_access_key", "s3_session_token"]
        .into_iter()
        .filter_map(|name| Some((name, lower.find(name)? + name.len())));
    let (name, end) = ends.min_by_key(|&(_, end)| end)?;
    let end = end + usize::from(lower[end..].starts_with('"'));
    let is_set = lower[..end].split(|c: char| !c.is_ascii_alphanumeric()).any(|word| word == "set");
    is_set.then_some((name, end))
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

//! How `COPY ... FROM` reads a file.

use querna_expr::{Symbol, Type};
use querna_source::{OptionValue, Options, Result};

use super::detect;

/// The reader's options, for a file that is to fill these columns. Text is read in their types, so none is guessed.
pub(crate) fn load_options(path: &str, mut options: Options, columns: &[Symbol]) -> Result<Options> {
    let named = options.text("format")?.map(|format| format.to_ascii_lowercase());
    let format = named.as_deref().or_else(|| detect::by_name(path.as_ref())).unwrap_or("csv");
    if format == "json" {
        // The reader sees for itself whether the rows are in an array.
        options.flag("array")?;
    }
    if matches!(format, "csv" | "json") {
        let typed = |column: &Symbol| {
            let spelled = column.data_type().to_string();
            let is_readable = spelled.parse::<Type>().is_ok_and(|read| read == *column.data_type());
            (column.name().to_owned(), if is_readable { spelled.as_str() } else { "VARCHAR" }.into())
        };
        options.set("columns", OptionValue::Map(columns.iter().map(typed).collect()));
    }
    Ok(options.with("format", format))
}

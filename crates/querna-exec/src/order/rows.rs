//! Sort keys as strings of bytes, for comparing rows of different batches.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::compute::{SortOptions, is_null};
use arrow::row::{RowConverter, Rows, SortField};
use querna_expr::canonical;
use querna_source::Result;

/// Bytes that order the rows of `keys` as a sort does.
pub(crate) fn ordered_bytes(keys: &[ArrayRef], options: &[SortOptions]) -> Result<Rows> {
    let (mut columns, mut fields) = (Vec::new(), Vec::new());
    let mut add = |column: ArrayRef, options| {
        fields.push(SortField::new_with_options(column.data_type().clone(), options));
        columns.push(column);
    };
    for (key, &(mut options)) in keys.iter().zip(options) {
        // NULLS FIRST is about the key alone. Within a list or struct, NULL is the greatest value.
        if key.data_type().is_nested() {
            add(Arc::new(is_null(key)?), SortOptions::new(options.nulls_first, false));
            options.nulls_first = options.descending;
        }
        add(canonical(key)?, options);
    }
    Ok(RowConverter::new(fields)?.convert_columns(&columns)?)
}

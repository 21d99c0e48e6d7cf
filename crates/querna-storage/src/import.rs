//! Takes in parts of an Arrow column that all have one dictionary, which is converted only once.

use std::sync::OnceLock;

use arrow::array::{Array, ArrayRef, AsArray, new_null_array};
use arrow::compute::concat;
use arrow::datatypes::Field;
use querna_expr::{Column, Type, gather};
use querna_source::Result;

/// [`Column::import`] of some rows, with the same entries for every span of a dictionary.
pub(crate) fn import(
    array: &ArrayRef,
    field: &Field,
    converted: &OnceLock<ArrayRef>,
    rows: Option<&[u32]>,
) -> Result<Column> {
    let is_coded = || matches!(Type::of(field), Type::Enum(_) | Type::TimeTz);
    let Some(dictionary) = array.as_any_dictionary_opt().filter(|_| !is_coded()) else {
        let column = Column::import_field(array, field)?;
        return Ok(if let Some(rows) = rows { column.take(rows)? } else { column });
    };
    let entries = match converted.get() {
        Some(entries) => entries,
        None => {
            let values = Column::import(dictionary.values())?.to_array()?;
            let with_null = concat(&[&values, &new_null_array(values.data_type(), 1)])?;
            converted.get_or_init(|| with_null)
        }
    };
    let codes = Column::codes_of(dictionary.keys(), entries.len() as u32 - 1)?;
    let codes = rows.map_or_else(|| codes.clone(), |rows| gather::values(&codes, rows).into());
    Ok(Column::Dictionary { codes, entries: entries.clone() })
}

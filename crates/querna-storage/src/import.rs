//! Takes in parts of an Arrow column that all have one dictionary, which is converted only once.

use std::sync::OnceLock;

use arrow::array::{Array, ArrayRef, AsArray, new_null_array};
use arrow::compute::{cast, concat};
use arrow::datatypes::{DataType, Field, UInt32Type};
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
    let keys = cast(dictionary.keys(), &DataType::UInt32)?;
    let keys = keys.as_primitive::<UInt32Type>();
    let null_code = entries.len() as u32 - 1;
    let codes = match keys.null_count() {
        0 => keys.values().clone(),
        _ => keys.iter().map(|key| key.unwrap_or(null_code)).collect(),
    };
    let codes = rows.map_or_else(|| codes.clone(), |rows| gather::values(&codes, rows).into());
    Ok(Column::Dictionary { codes, entries: entries.clone() })
}

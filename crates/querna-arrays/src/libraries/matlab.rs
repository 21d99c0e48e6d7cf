//! The variables of MATLAB's files of version 7.3, which are HDF5.

use std::sync::Arc;

use arrow::array::BooleanArray;

use super::derived::transposed;
use super::with_unreadable_cells;
use crate::element::Element;
use crate::model::Array;

pub(super) fn variable(array: Array) -> Array {
    // An empty variable stores its shape in place of its values.
    if array.attributes.text("MATLAB_empty").is_some_and(|flag| flag != "0") {
        return Array { is_void: true, ..array };
    }
    // MATLAB's first axis varies fastest, so HDF5 has it last.
    let array = transposed(array);
    let class = array.attributes.text("MATLAB_class").unwrap_or_default().to_owned();
    let is_integer = matches!(class.trim_start_matches('u'), "int8" | "int16" | "int32" | "int64");
    match class.as_str() {
        "logical" if array.element.size() == 1 => {
            Array { element: Element::Boolean, fill: Arc::new(BooleanArray::from(vec![false])), ..array }
        }
        _ if is_integer || class == "double" || class == "single" => array,
        _ => with_unreadable_cells(array, &format!("MATLAB's {class}")),
    }
}

//! Small arrays as text and as plain numbers, for attributes and fill values.

use arrow::array::{Array, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, Float64Type};
use arrow::util::display::{ArrayFormatter, FormatOptions};

use crate::error::Fault;
use crate::model::{Attribute, Number};

pub(crate) fn attribute(name: String, cells: &dyn Array) -> Result<Attribute, Fault> {
    let is_32_bit = *cells.data_type() == DataType::Float32;
    Ok(Attribute { name, text: text(cells)?, numbers: numbers(cells), is_32_bit })
}

/// One value as itself, and any other number of them as a list.
pub(crate) fn text(cells: &dyn Array) -> Result<String, Fault> {
    let formatter = ArrayFormatter::try_new(cells, &FormatOptions::new())?;
    let items = (0..cells.len()).map(|row| formatter.value(row).try_to_string()).collect::<Result<Vec<_>, _>>()?;
    Ok(if let [item] = &items[..] { item.clone() } else { format!("[{}]", items.join(", ")) })
}

/// Empty if the cells are not numbers.
pub(crate) fn numbers(cells: &dyn Array) -> Vec<Number> {
    let numbers = match cells.data_type() {
        integer if integer.is_integer() => cast(cells, &DataType::Decimal128(38, 0))
            .map(|wide| wide.as_primitive::<Decimal128Type>().iter().flatten().map(Number::Integer).collect()),
        float if float.is_floating() => cast(cells, &DataType::Float64)
            .map(|wide| wide.as_primitive::<Float64Type>().iter().flatten().map(Number::Float).collect()),
        _ => return Vec::new(),
    };
    numbers.unwrap_or_default()
}

//! Small arrays as text and as plain numbers, for attributes and fill values.

use arrow::array::{Array, ArrayRef, AsArray, Decimal128Array, Float64Array};
use arrow::buffer::Buffer;
use arrow::compute::{CastOptions, cast, cast_with_options};
use arrow::datatypes::{DataType, Decimal128Type, Float64Type};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use querna_kernels::fill::{is_fill, is_nan};

use crate::error::Fault;
use crate::model::{Attribute, AttributeKind, Number};

pub(crate) fn attribute(name: String, cells: &dyn Array) -> Result<Attribute, Fault> {
    let kind = match cells.data_type() {
        _ if cells.is_empty() => AttributeKind::Empty,
        number if number.is_integer() || number.is_floating() => AttributeKind::Numbers(number.clone()),
        _ => AttributeKind::Text,
    };
    Ok(Attribute { name, text: text(cells)?, numbers: numbers(cells), kind })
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

/// The inverse of [`numbers`], if the type holds them.
pub(crate) fn of_numbers(numbers: &[Number], data_type: &DataType) -> Option<ArrayRef> {
    if data_type.is_floating() {
        return strictly(&Float64Array::from_iter_values(numbers.iter().map(|it| it.as_f64())), data_type);
    }
    let integers: Vec<i128> = numbers.iter().map(|number| number.as_integer()).collect::<Option<_>>()?;
    strictly(&Decimal128Array::from(integers).with_precision_and_scale(38, 0).ok()?, data_type)
}

/// A cast that fails where Arrow's would turn what does not fit into NULL.
pub(crate) fn strictly(cells: &dyn Array, data_type: &DataType) -> Option<ArrayRef> {
    cast_with_options(cells, data_type, &CastOptions { safe: false, ..CastOptions::default() }).ok()
}

/// The bytes of an array's values, if all have one width.
pub(crate) fn bytes(cells: &dyn Array) -> Option<Buffer> {
    let (width, data) = (cells.data_type().primitive_width()?, cells.to_data());
    Some(data.buffers()[0].slice_with_length(data.offset() * width, data.len() * width))
}

/// Whether each of some numbers or texts, none of them NULL, has the bits of `value`. Any NaN matches a NaN.
pub(crate) fn are_all(cells: &dyn Array, value: &dyn Array) -> bool {
    let (Some(own), Some(one)) = (bytes(cells), bytes(value)) else {
        let value = value.as_string_view().value(0);
        return cells.as_string_view().iter().all(|text| text == Some(value));
    };
    let is_nan_value = value.data_type().is_floating() && is_nan(&one, one.len());
    if is_nan_value { is_nan(&own, one.len()) } else { is_fill(&own, &one) }
}

//! Values that are stored as small integers, with `scale_factor` and `add_offset`.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float32Array, Float64Array};
use arrow::compute::cast;
use arrow::datatypes::{ArrowNativeType, DataType, Float64Type};
use querna_expr::types::storage;
use querna_expr::{lanes, with_integer_storage};

use super::OWN_TYPE;
use crate::error::{Fault, fault};
use crate::model::{Attribute, Attributes};

#[derive(Clone, Copy, Debug)]
pub(super) struct Packing {
    pub scale: f64,
    offset: f64,
    is_32_bit: bool,
}

impl Packing {
    /// Unpacks in the type that xarray does, so that the results have the same bits. Times need all 64.
    pub fn of(attributes: &Attributes, packed: &DataType, is_time: bool) -> Result<Option<Self>, Fault> {
        let (scale, offset) = (attributes.get("scale_factor"), attributes.get("add_offset"));
        let has_32_bit_integers = matches!(packed, DataType::Int32 | DataType::UInt32);
        let is_32_bit = match (scale, offset) {
            (None, None) => return Ok(None),
            _ if attributes.text(OWN_TYPE) == Some("float") => true,
            (Some(scale), None) => scale.is_32_bit(),
            (Some(scale), Some(offset)) => scale.is_32_bit() && offset.is_32_bit() && !has_32_bit_integers,
            (None, Some(_)) => false,
        };
        // Adding the negative zero changes no value, not even a zero's sign.
        let (scale, offset) = (scale.map_or(Ok(1.0), number)?, offset.map_or(Ok(-0.0), number)?);
        Ok(Some(Self { scale, offset, is_32_bit: is_32_bit && !is_time }))
    }

    pub fn data_type(&self) -> DataType {
        if self.is_32_bit { DataType::Float32 } else { DataType::Float64 }
    }

    /// The inverse of [`Self::unpack`], as doubles.
    pub fn pack(&self, values: &ArrayRef, is_whole: bool) -> Option<ArrayRef> {
        let packed = |value: f64| (value - self.offset) / self.scale;
        let doubles = cast(values, &DataType::Float64).ok()?;
        let doubles = doubles.as_primitive::<Float64Type>();
        Some(Arc::new(match is_whole {
            true => doubles.unary::<_, Float64Type>(|value| packed(value).round_ties_even()),
            false => doubles.unary::<_, Float64Type>(packed),
        }))
    }

    pub fn unpack(&self, cells: &ArrayRef) -> ArrayRef {
        let nulls = cells.nulls().cloned();
        match self.is_32_bit {
            true => Arc::new(Float32Array::new(in_32_bits(cells, self.scale as f32, self.offset as f32).into(), nulls)),
            false => Arc::new(Float64Array::new(in_64_bits(cells, self.scale, self.offset).into(), nulls)),
        }
    }
}

fn number(attribute: &Attribute) -> Result<f64, Fault> {
    let Attribute { name, text, numbers, .. } = attribute;
    match numbers[..] {
        [number] => Ok(number.as_f64()),
        _ => text.trim().parse().map_err(|_| fault!("its {name} is {text}, not a number; raw => true ignores it")),
    }
}

fn each<T: ArrowNativeType, F>(cells: &ArrayRef, unpack: impl Fn(T) -> F) -> Vec<F> {
    lanes::map(&storage::<T>(cells), unpack)
}

fn in_32_bits(cells: &ArrayRef, scale: f32, offset: f32) -> Vec<f32> {
    with_integer_storage!(cells.data_type(), T => each(cells, move |cell: T| cell as f32 * scale + offset), _ => {
        match cells.data_type() {
            DataType::Float32 => each(cells, move |cell: f32| cell * scale + offset),
            _ => each(cells, move |cell: f64| cell as f32 * scale + offset),
        }
    })
}

fn in_64_bits(cells: &ArrayRef, scale: f64, offset: f64) -> Vec<f64> {
    with_integer_storage!(cells.data_type(), T => each(cells, move |cell: T| cell as f64 * scale + offset), _ => {
        match cells.data_type() {
            DataType::Float32 => each(cells, move |cell: f32| f64::from(cell) * scale + offset),
            _ => each(cells, move |cell: f64| cell * scale + offset),
        }
    })
}

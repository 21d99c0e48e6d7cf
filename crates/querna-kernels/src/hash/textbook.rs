//! The bytes that the textbook hash takes for each type: a value's own, little-endian.

use arrow::array::{Array, AsArray};
use arrow::datatypes::DataType;

use super::algorithm::{Algorithm, Murmur3};
use super::column::{Boxed, by_decimal, by_row, by_value, precision};
use crate::Error;
use crate::bits::{canonical_f32, canonical_f64};
use crate::murmur3::{hash_blocks, hash_u32, hash_u64};

type Textbook = Murmur3<false>;

pub(super) fn leaf(array: &dyn Array) -> Result<Boxed<'_, Textbook>, Error> {
    let data_type = array.data_type();
    let unsupported = || Err(Error::UnsupportedType { kernel: "murmur3", data_type: data_type.clone() });
    Ok(match data_type {
        DataType::Boolean => {
            let flags = array.as_boolean().values();
            by_row(|row, seed| Textbook::bytes(&[flags.value(row).into()], seed))
        }
        DataType::Float32 => by_value(array, |value, seed| hash_u32(canonical_f32(value), seed)),
        DataType::Float64 => by_value(array, |value, seed| hash_u64(canonical_f64(value), seed)),
        DataType::Float16 | DataType::Interval(_) => return unsupported(),
        _ => match (precision(data_type), data_type.primitive_width()) {
            (Some(..=18), _) => by_decimal(array, |unscaled, seed| hash_u64(unscaled as u64, seed)),
            (Some(19..=38), _) => {
                by_decimal(array, |unscaled, seed| hash_blocks::<4>(bytemuck::cast(unscaled.to_le()), seed))
            }
            (None, Some(1)) => by_value(array, |value: u8, seed| Textbook::bytes(&[value], seed)),
            (None, Some(2)) => by_value(array, |value: u16, seed| Textbook::bytes(&value.to_le_bytes(), seed)),
            (None, Some(4)) => by_value(array, hash_u32),
            (None, Some(8)) => by_value(array, hash_u64),
            _ => return unsupported(),
        },
    })
}

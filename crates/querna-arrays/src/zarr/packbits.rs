//! The codec `packbits` of version 3: a range of each number's bits, end to end from the least significant.
//!
//! It shares only its name with the filter of numcodecs, which packs booleans from the most significant bit.

use serde_json::Value;

use crate::element::Element;
use crate::error::{Fault, ensure, fault, unsupported};

pub(super) struct BitPacking {
    /// How the count of spare bits is stored, if at all.
    padding_encoding: String,
    first_bit: u64,
    last_bit: Option<u64>,
}

impl BitPacking {
    pub fn parse(configuration: &Value) -> Self {
        Self {
            padding_encoding: configuration["padding_encoding"].as_str().unwrap_or("none").to_owned(),
            first_bit: configuration["first_bit"].as_u64().unwrap_or(0),
            last_bit: configuration["last_bit"].as_u64(),
        }
    }

    /// The little-endian bytes of `cells` cells.
    pub fn unpack(&self, stored: &[u8], element: &Element, cells: usize) -> Result<Vec<u8>, Fault> {
        let (size, width, is_signed) = match element {
            Element::Boolean => (1, 1, false),
            Element::Integer(integer) => (integer.size, 8 * integer.size, integer.signed),
            Element::Float(float) | Element::Complex(float) => (float.size, 8 * float.size, false),
            _ => return Err(unsupported!("the codec 'packbits' is not supported for {element}")),
        };
        let (first, last) = (self.first_bit, self.last_bit.unwrap_or(width as u64 - 1));
        ensure!(first <= last && last < width as u64, "{element} has no bits {first} to {last} for 'packbits'");
        let packed = match self.padding_encoding.as_str() {
            "none" => Some(stored),
            "first_byte" | "start_byte" => stored.split_first().map(|(_, packed)| packed),
            "last_byte" | "end_byte" => stored.split_last().map(|(_, packed)| packed),
            other => return Err(unsupported!("the padding '{other}' of the codec 'packbits' is not supported")),
        };
        let (numbers, bits) = (cells * (element.size() / size), (last - first + 1) as usize);
        let packed = packed.filter(|packed| packed.len() == (numbers * bits).div_ceil(8));
        let packed =
            packed.ok_or_else(|| fault!("{} bytes do not hold {numbers} numbers of {bits} bits", stored.len()))?;

        let mut bytes = Vec::with_capacity(numbers * size);
        for start in (0..numbers).map(|number| number * bits) {
            let covering = &packed[start / 8..(start + bits).div_ceil(8)];
            let word = covering.iter().rev().fold(0, |word, &byte| word << 8 | u128::from(byte));
            let top_aligned = word >> (start % 8) << (128 - bits);
            let kept =
                if is_signed { (top_aligned as i128 >> (128 - bits)) as u128 } else { top_aligned >> (128 - bits) };
            bytes.extend_from_slice(&(kept << first).to_le_bytes()[..size]);
        }
        Ok(bytes)
    }
}

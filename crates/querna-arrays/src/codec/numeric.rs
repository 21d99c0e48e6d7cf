//! The numcodecs filters that store numbers as other numbers: delta, fixed scale and offset, and plain casts.

use half::f16;

use crate::element::Element;
use crate::error::{Fault, unsupported};
use crate::model::Number;

#[derive(Clone, Debug)]
pub(crate) struct Conversion {
    pub stored: Element,
    pub decoded: Element,
    /// Whether each stored number is the difference from the cell before.
    pub delta: bool,
    /// Cells are `stored / scale + offset`.
    pub scale_and_offset: Option<(f64, f64)>,
}

impl Conversion {
    pub(super) fn decode(&self, bytes: &[u8]) -> Result<Vec<u8>, Fault> {
        let mut decoded = Vec::with_capacity(bytes.len() / self.stored.size() * self.decoded.size());
        let mut previous = None;
        for cell in bytes.chunks_exact(self.stored.size()) {
            let mut number = read(&self.stored, cell)?;
            if let Some((scale, offset)) = self.scale_and_offset {
                number = Number::Float(number.as_f64() / scale + offset);
            }
            number = match (previous, number) {
                (None, _) => number,
                (Some(Number::Integer(previous)), Number::Integer(step)) => Number::Integer(previous + step),
                (Some(previous), step) => Number::Float(previous.as_f64() + step.as_f64()),
            };
            let start = decoded.len();
            self.decoded.append(number, &mut decoded)?;
            if self.delta {
                // The running sum wraps and rounds as the decoded type does.
                previous = Some(read(&self.decoded, &decoded[start..])?);
            }
        }
        Ok(decoded)
    }
}

fn read(element: &Element, cell: &[u8]) -> Result<Number, Fault> {
    match element {
        Element::Integer(integer) => Ok(Number::Integer(integer.read(cell))),
        Element::Instant(order, _) | Element::Duration(order, _) => {
            Ok(Number::Integer((order.read(cell) as i64).into()))
        }
        Element::Float(float) => Ok(Number::Float(float.read(cell))),
        other => Err(unsupported!("{other} is not a type of number")),
    }
}

impl Element {
    /// Appends the stored form of `number`, cast as NumPy casts.
    pub(crate) fn append(&self, number: Number, bytes: &mut Vec<u8>) -> Result<(), Fault> {
        let whole = match number {
            Number::Integer(value) => value as u128,
            Number::Float(value) => value as i128 as u128,
        };
        let (bits, order) = match self {
            Self::Integer(integer) => (whole, integer.order),
            Self::Instant(order, _) | Self::Duration(order, _) => (whole, *order),
            Self::Float(float) if float.size == 2 => (f16::from_f64(number.as_f64()).to_bits().into(), float.order),
            Self::Float(float) if float.size == 4 => ((number.as_f64() as f32).to_bits().into(), float.order),
            Self::Float(float) if float.size == 8 => (number.as_f64().to_bits().into(), float.order),
            other => return Err(unsupported!("a number cannot be stored as {other}")),
        };
        bytes.extend(order.write(bits, self.size()));
        Ok(())
    }
}

//! Floats of any bit layout, converted by integer arithmetic so that every host reads the same.

use arrow::datatypes::DataType;

use super::Order;

/// Where a binary float's fields lie, in bits from the least significant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Float {
    pub size: usize,
    pub order: Order,
    pub sign_at: u32,
    pub exponent_at: u32,
    pub exponent_bits: u32,
    pub mantissa_at: u32,
    pub mantissa_bits: u32,
    pub bias: u32,
    /// Whether the leading one is left out, as in IEEE 754. The x87 format stores it.
    pub implied_one: bool,
}

impl Float {
    /// The IEEE 754 format of 2, 4, 8 or 16 bytes.
    pub fn ieee(size: usize, order: Order) -> Option<Self> {
        let exponent_bits = match size {
            2 => 5,
            4 => 8,
            8 => 11,
            16 => 15,
            _ => return None,
        };
        let sign_at = 8 * size as u32 - 1;
        let mantissa_bits = sign_at - exponent_bits;
        let bias = (1 << (exponent_bits - 1)) - 1;
        let (exponent_at, mantissa_at, implied_one) = (mantissa_bits, 0, true);
        Some(Self { size, order, sign_at, exponent_at, exponent_bits, mantissa_at, mantissa_bits, bias, implied_one })
    }

    pub fn is_ieee(&self) -> bool {
        Self::ieee(self.size, self.order) == Some(*self)
    }

    /// Whether [`Float::read`] can convert this layout.
    pub fn is_readable(&self) -> bool {
        let bits = 8 * self.size.min(17) as u32;
        self.size <= 16
            && self.sign_at < bits
            && (1..=31).contains(&self.exponent_bits)
            && (1..=126).contains(&self.mantissa_bits)
            && self.exponent_at + self.exponent_bits <= bits
            && self.mantissa_at + self.mantissa_bits <= bits
    }

    pub fn precision(&self) -> u32 {
        1 + self.exponent_bits + self.mantissa_bits
    }

    pub(super) fn data_type(&self) -> DataType {
        if self.is_ieee() && self.size <= 4 { DataType::Float32 } else { DataType::Float64 }
    }

    /// The nearest `f64`, with ties to even.
    pub fn read(&self, bytes: &[u8]) -> f64 {
        let bits = self.order.read(bytes);
        let field = |at: u32, width: u32| bits >> at & ((1 << width) - 1);
        let exponent = field(self.exponent_at, self.exponent_bits) as i64;
        let mantissa = field(self.mantissa_at, self.mantissa_bits);
        let fraction_bits = self.mantissa_bits - u32::from(!self.implied_one);
        let magnitude = if exponent == (1 << self.exponent_bits) - 1 {
            if field(self.mantissa_at, fraction_bits) == 0 { f64::INFINITY } else { f64::NAN }
        } else {
            let one = u128::from(self.implied_one && exponent != 0) << fraction_bits;
            nearest(one | mantissa, exponent.max(1) - i64::from(self.bias) - i64::from(fraction_bits))
        };
        if field(self.sign_at, 1) == 1 { -magnitude } else { magnitude }
    }
}

/// Rounds `significand * 2^exponent` once. Scaling a converted integer would round subnormals twice.
fn nearest(significand: u128, exponent: i64) -> f64 {
    const SMALLEST_UNIT: i64 = -1074;
    let width = i64::from(128 - significand.leading_zeros());
    if significand == 0 || width + exponent < SMALLEST_UNIT {
        return 0.0;
    }
    if width + exponent > 1024 {
        return f64::INFINITY;
    }
    // The exponent of the result's last place.
    let unit = (width + exponent - 53).max(SMALLEST_UNIT);
    let units = if unit <= exponent {
        significand << (exponent - unit)
    } else {
        let dropped = unit - exponent;
        let (kept, rest, half) = (significand >> dropped, significand & ((1 << dropped) - 1), 1 << (dropped - 1));
        kept + u128::from(rest > half || rest == half && kept & 1 == 1)
    };
    // Adding lets the leading one, and any carry from rounding, step the exponent field.
    f64::from_bits((((unit - SMALLEST_UNIT) as u64) << 52) + units as u64)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(2000) })]

        #[test]
        fn ieee_layouts_read_as_the_hardware_does(single: f32, double: f64) {
            let read = |bytes: &[u8]| Float::ieee(bytes.len(), Order::Big).unwrap().read(bytes).to_bits();
            prop_assert_eq!(read(&single.to_be_bytes()), f64::from(single).to_bits());
            prop_assert_eq!(read(&double.to_be_bytes()), double.to_bits());
        }

        #[test]
        fn wide_significands_round_as_integer_casts_do(bits: u128, shift in 1..128u32, zeros in 0..100u32) {
            let significand = bits >> shift >> zeros << zeros;
            prop_assert_eq!(nearest(significand, 0), significand as f64);
        }
    }
}

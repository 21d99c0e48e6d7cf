//! Sums that never wrap.

use arrow::datatypes::*;
use bytemuck::Pod;

use super::segment::{Reduced, Segment, Validity};
use super::{Native, Reduction};
use crate::simd::Isa;

/// The sum: `Int64` for signed integers, `UInt64` for unsigned, `Float64` for floats, and `Decimal128` with precision
/// 38 for decimals.
///
/// Integer and decimal sums are exact, and an error only if the total itself does not fit. Floats are added in 64 bits,
/// in an order that is the same on every processor but not left to right.
#[derive(Clone, Copy, Debug)]
pub struct Sum;

/// A type that [`Sum`] takes. It cannot be implemented outside this crate.
pub trait Summable: ArrowPrimitiveType<Native: Addend> {
    /// The type of the sum.
    type Total: ArrowPrimitiveType;

    #[doc(hidden)]
    fn narrow(total: <Self::Native as Addend>::Wide) -> Option<Native<Self::Total>>;
}

/// A value that adds to a `Wide` total, which no array can overflow.
pub trait Addend: Pod + Default {
    type Wide: Copy + Default;

    fn add(total: Self::Wide, value: Self) -> Self::Wide;

    /// Adds a block, which is far too short for 32-bit values to overflow 64 bits.
    fn add_block(total: Self::Wide, values: &[Self]) -> Self::Wide;
}

impl<T: Summable> Reduction<T> for Sum {
    type Output = T::Total;

    fn output_type(input: &DataType) -> DataType {
        match input {
            DataType::Decimal32(_, scale) | DataType::Decimal64(_, scale) | DataType::Decimal128(_, scale) => {
                DataType::Decimal128(DECIMAL128_MAX_PRECISION, *scale)
            }
            _ => T::Total::DATA_TYPE,
        }
    }

    #[inline(always)]
    fn reduce(segment: Segment<T::Native, impl Validity, impl Isa>) -> Reduced<Native<T::Total>> {
        let (total, is_valid) = total_of(segment);
        let total = T::narrow(total);
        Reduced { value: total.unwrap_or_default(), is_valid, overflows: total.is_none() }
    }
}

/// The sum of a segment, and whether any of its values is not NULL.
#[inline(always)]
pub(super) fn total_of<N: Addend>(segment: Segment<N, impl Validity, impl Isa>) -> (N::Wide, bool) {
    let mut total = Default::default();
    let is_valid = segment.for_each_block(
        Default::default(),
        #[inline(always)]
        |_, values| total = N::add_block(total, values),
    );
    (total, is_valid)
}

/// `f32` or `f64`. It cannot be implemented outside this crate.
pub trait Float: Addend<Wide = f64> + Into<f64> {}

impl Float for f32 {}
impl Float for f64 {}

/// One of Arrow's integers of up to 128 bits. It cannot be implemented outside this crate.
pub trait Integer: Addend + Into<i128> {
    /// The low 128 bits of a total, which are all of it for values of up to 64 bits.
    #[doc(hidden)]
    fn wrapped(total: Self::Wide) -> i128;
}

macro_rules! integers {
    ($($type:ty),+ => |$total:ident| $wrapped:expr) => {$(
        impl Integer for $type {
            #[inline(always)]
            fn wrapped($total: Self::Wide) -> i128 {
                $wrapped
            }
        }
    )+};
}

integers!(i8, i16, i32, i64, u8, u16, u32, u64 => |total| total);
integers!(i128 => |total| total.0);

macro_rules! addend {
    ($($type:ty),+ => $wide:ty, |$total:ident, $values:ident| $add_block:expr) => {$(
        impl Addend for $type {
            type Wide = $wide;

            #[inline(always)]
            fn add(total: $wide, value: Self) -> $wide {
                total + <$wide>::from(value)
            }

            #[inline(always)]
            fn add_block($total: $wide, $values: &[Self]) -> $wide {
                $add_block
            }
        }
    )+};
}

addend!(i8, i16, i32, u8, u16, u32 => i128, |total, values| {
    let mut sum = 0;
    for &value in values {
        sum += i64::from(value);
    }
    total + i128::from(sum)
});

// Vector lanes have no carry. The upper halves are summed apart, and the wrapped sum then gives the lower halves' sum.
addend!(i64, u64 => i128, |total, values| {
    let (mut wrapped, mut upper) = (0u64, 0i64);
    for &value in values {
        wrapped = wrapped.wrapping_add(u64::from_ne_bytes(value.to_ne_bytes()));
        upper += i128::from(value >> 32) as i64;
    }
    total + (i128::from(upper) << 32) + i128::from(wrapped.wrapping_sub((upper as u64) << 32))
});

addend!(f32, f64 => f64, |total, values| {
    // Measured in the cache: 8 and 32 are up to 9% slower.
    const LANES: usize = 16;
    let (rows, rest) = values.as_chunks::<LANES>();
    // Adding to a negative zero changes nothing, so the compiler drops the first row's additions.
    let mut lanes = [-0.0; LANES];
    for row in rows {
        for lane in 0..LANES {
            lanes[lane] = Self::add(lanes[lane], row[lane]);
        }
    }
    let [sum] = halve(&halve::<2>(&halve::<4>(&halve::<8>(&lanes))));
    total + rest.iter().copied().fold(sum, Self::add)
});

/// Adds the second half of `lanes` to the first.
#[inline(always)]
fn halve<const HALF: usize>(lanes: &[f64]) -> [f64; HALF] {
    std::array::from_fn(|lane| lanes[lane] + lanes[HALF + lane])
}

impl Addend for i128 {
    /// The wrapped sum, and the net number of times that it wrapped.
    type Wide = (i128, i64);

    #[inline(always)]
    fn add((sum, wraps): Self::Wide, value: Self) -> Self::Wide {
        let (sum, wrapped) = sum.overflowing_add(value);
        (sum, if wrapped { wraps + value.signum() as i64 } else { wraps })
    }

    #[inline(always)]
    fn add_block(total: Self::Wide, values: &[Self]) -> Self::Wide {
        values.iter().copied().fold(total, Self::add)
    }
}

macro_rules! summable {
    ($($type:ty),+ => $total:ty, |$wide:pat_param| $narrow:expr) => {$(
        impl Summable for $type {
            type Total = $total;

            #[inline(always)]
            fn narrow($wide: <Self::Native as Addend>::Wide) -> Option<Native<$total>> {
                $narrow
            }
        }
    )+};
}

summable!(Int8Type, Int16Type, Int32Type, Int64Type => Int64Type, |total| total.try_into().ok());
summable!(UInt8Type, UInt16Type, UInt32Type, UInt64Type => UInt64Type, |total| total.try_into().ok());
summable!(Float32Type, Float64Type => Float64Type, |total| Some(total));
summable!(Decimal32Type, Decimal64Type => Decimal128Type, |total| Some(total));
summable!(Decimal128Type => Decimal128Type, |(total, wraps)| {
    (wraps == 0 && Decimal128Type::is_valid_decimal_precision(total, DECIMAL128_MAX_PRECISION)).then_some(total)
});

//! Casts among booleans, floats, and the types that are stored as integers.

use std::borrow::Cow;
use std::ops::{Add, BitOr, Div, Rem};

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{ArrowNativeTypeOp, DataType};

use super::{can_fail, cast, nulls_or_misfits};
use crate::args::Args;
use crate::coerce::{bounds, digits, per_second};
use crate::types::{NARROW_DECIMAL_DIGITS, from_storage, values};
use crate::{Error, Result, Type, lanes, with_integer_storage};

/// An integer that stored values are computed in.
pub(crate) trait Wide:
    ArrowNativeTypeOp + Into<i128> + Add<Output = Self> + Div<Output = Self> + Rem<Output = Self> + BitOr<Output = Self>
{
    /// The low bits of `value`.
    fn wrap(value: i128) -> Self;
    /// The absolute value, less one if the value is negative.
    fn magnitude_bits(self) -> Self;
}

macro_rules! wide {
    ($($T:ty),+) => {$(
        impl Wide for $T {
            #[inline(always)]
            fn wrap(value: i128) -> Self {
                value as Self
            }

            #[inline(always)]
            fn magnitude_bits(self) -> Self {
                self ^ (self >> (Self::BITS - 1))
            }
        }
    )+};
}

wide!(i32, i64, i128);

fn not_integers(data_type: impl std::fmt::Display) -> Error {
    Error::Internal(format!("{data_type} is not stored as integers"))
}

/// The stored integers of an array. Those of `W`'s own width are taken as they are.
pub(crate) fn widen<W: Wide>(array: &dyn Array) -> Result<Cow<'_, [W]>> {
    fn from<T: ArrowNativeTypeOp + Into<i128>, W: Wide>(array: &dyn Array) -> Cow<'_, [W]> {
        if const { size_of::<T>() == size_of::<W>() } {
            Cow::Borrowed(values(array))
        } else {
            Cow::Owned(lanes::map(values(array), |value: T| W::wrap(value.into())))
        }
    }
    with_integer_storage!(array.data_type(), T => Ok(from::<T, W>(array)), _ => Err(not_integers(array.data_type())))
}

/// The array of type `to` that stores the low bits of `values`.
pub(crate) fn narrow<W: Wide>(values: Vec<W>, to: &Type, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    let to = &to.physical();
    match to.primitive_width().ok_or_else(|| not_integers(to))? {
        same if same == size_of::<W>() => from_storage(to, values, nulls),
        1 => from_storage(to, lanes::map(&values, |value| value.into() as i8), nulls),
        2 => from_storage(to, lanes::map(&values, |value| value.into() as i16), nulls),
        4 => from_storage(to, lanes::map(&values, |value| value.into() as i32), nulls),
        8 => from_storage(to, lanes::map(&values, |value| value.into() as i64), nulls),
        _ => from_storage(to, lanes::map(&values, |value| -> i128 { value.into() }), nulls),
    }
}

/// Whether `i64` cannot hold this type's stored integers.
fn is_beyond_i64(data_type: &Type) -> bool {
    matches!(data_type.physical(), DataType::UInt64 | DataType::Decimal128(..))
}

/// Divides by a positive number, rounding halves away from zero.
pub(crate) fn divide_rounding<W: Wide>(value: W, divisor: W) -> W {
    let rest = (value % divisor).into();
    value / divisor + W::wrap(if rest.abs() >= divisor.into() - rest.abs() { rest.signum() } else { 0 })
}

/// Casts between two types that count the same thing in different units.
pub(super) fn rescale(args: &Args) -> Result<ArrayRef> {
    let (from, to) = (&args.types[0], args.data_type);
    let ticks_per_day = |data_type: &Type| match data_type {
        Type::Timestamp(unit, _) | Type::Time(unit) => 86_400 * i128::from(per_second(*unit)),
        _ => 1,
    };
    let (from_unit, to_unit) = match (digits(from), digits(to)) {
        (Some((_, from)), Some((_, to))) => {
            let unit = |scale: i32| 10_i128.checked_pow((scale - from.min(to)) as u32);
            unit(from).zip(unit(to)).ok_or_else(|| Error::Unsupported("a cast across more than 38 digits".into()))?
        }
        _ => (ticks_per_day(from), ticks_per_day(to)),
    };
    let (factor, divisor) = ((to_unit / from_unit).max(1), (from_unit / to_unit).max(1));
    if is_beyond_i64(from) || is_beyond_i64(to) || factor.max(divisor) > i64::MAX.into() {
        rescale_in::<i128>(args, factor, divisor)
    } else {
        rescale_in::<i64>(args, factor as i64, divisor as i64)
    }
}

fn rescale_in<W: Wide>(args: &Args, factor: W, divisor: W) -> Result<ArrayRef> {
    let (from, to) = (&args.types[0], args.data_type);
    let mut values = widen::<W>(&args.arrays[0])?;
    if divisor != W::ONE {
        let floor = |value: W| value / divisor + W::wrap(-i128::from(value % divisor < W::ZERO));
        let divide = |&value| if *to == Type::Date { floor(value) } else { divide_rounding(value, divisor) };
        values = values.iter().map(divide).collect();
    }
    let mut nulls = args.nulls.clone();
    if can_fail(from, to) {
        let (low, high) = bounds(to).ok_or_else(|| not_integers(to))?;
        let (low, high) = (W::wrap(low / factor.into()), W::wrap(high / factor.into()));
        nulls = nulls_or_misfits(args, lanes::test(&values, |value| (low <= value) & (value <= high)));
    }
    match values {
        Cow::Borrowed(_) if factor == W::ONE && to.physical().primitive_width() == Some(size_of::<W>()) => {
            from_storage(&to.physical(), crate::types::storage::<W>(&args.arrays[0]), nulls)
        }
        values if factor == W::ONE => narrow(values.into_owned(), to, nulls),
        values => narrow(lanes::map(&values, |value| value.mul_wrapping(factor)), to, nulls),
    }
}

/// Ten to the power of the type's scale.
fn unit(data_type: &Type) -> f64 {
    let scale = digits(data_type).map_or(0, |(_, scale)| scale);
    10_i128.checked_pow(scale as u32).map_or_else(|| 10_f64.powi(scale), |unit| unit as f64)
}

fn doubles<'a>(args: &Args<'a>) -> Result<Cow<'a, [f64]>> {
    let array = &args.arrays[0];
    Ok(Cow::Owned(match &args.types[0] {
        Type::Float64 => return Ok(Cow::Borrowed(values(array))),
        Type::Float32 | Type::Coordinate => lanes::map(values(array), |value: f32| value.into()),
        Type::Int32 => lanes::map(values(array), |value: i32| value.into()),
        Type::UInt64 => lanes::map(values(array), |value: u64| value as f64),
        Type::HugeInt => decimals_as_doubles::<i128>(values(array), 0),
        Type::Decimal(..=NARROW_DECIMAL_DIGITS, scale) => decimals_as_doubles::<i64>(values(array), *scale),
        Type::Decimal(_, scale) => decimals_as_doubles::<i128>(values(array), *scale),
        _ => lanes::map(&widen::<i64>(array)?, |value| value as f64),
    }))
}

/// The double that is nearest to each decimal.
///
/// One division rounds rightly where both of its sides are exact doubles, as they nearly always are.
fn decimals_as_doubles<W: Wide>(values: &[W], scale: i8) -> Vec<f64> {
    const EXACT_INTEGERS: i128 = 1 << f64::MANTISSA_DIGITS;
    const EXACT_POWERS_OF_TEN: std::ops::RangeInclusive<i8> = 0..=22;
    let by_digits = |value: W| format!("{}e{}", value.into(), -i32::from(scale)).parse().unwrap_or(f64::NAN);
    if !EXACT_POWERS_OF_TEN.contains(&scale) {
        return values.iter().map(|&value| by_digits(value)).collect();
    }
    let unit = 10_i128.pow(scale as u32) as f64;
    // The processor converts 64 bits by itself, and 128 only through a library call.
    let (mut doubles, magnitudes) = lanes::zip_fold(values, values, values.len(), |bits: &mut W, value, _| {
        *bits = *bits | value.magnitude_bits();
        value.into() as i64 as f64 / unit
    });
    if magnitudes.into() >= EXACT_INTEGERS {
        let inexact =
            doubles.iter_mut().zip(values).filter(|(_, value)| value.magnitude_bits().into() >= EXACT_INTEGERS);
        inexact.for_each(|(double, &value)| *double = long_quotient(value.into(), 5_u128.pow(scale as u32), scale));
    }
    doubles
}

/// The double nearest to `value / divisor / 2^twos`, for a value that is not zero and a divisor of up to 72 bits.
pub(crate) fn long_quotient(value: i128, divisor: u128, twos: i8) -> f64 {
    let shift = value.unsigned_abs().leading_zeros();
    let dividend = value.unsigned_abs() << shift;
    // The quotient has over 55 bits, so its lowest can stand for the remainder when it is rounded to 53.
    let quotient = (dividend / divisor) | u128::from(!dividend.is_multiple_of(divisor));
    (quotient as f64 * 0.5_f64.powi(shift as i32 + i32::from(twos))).copysign(value.signum() as f64)
}

/// Rounds anew, from the digits, where a double lies halfway between two FLOATs only because it was rounded.
fn break_float_ties(args: &Args, doubles: &mut Cow<[f64]>) -> Result<()> {
    const SPARE_BITS: u32 = f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS;
    let is_tie = |double: f64| double.to_bits() << (u64::BITS - SPARE_BITS) == 1 << 63;
    if let Type::Decimal(digits, scale) = args.types[0]
        && u32::from(digits) > f64::DIGITS
        && lanes::any(doubles, is_tie)
    {
        let stored = widen::<i128>(&args.arrays[0])?;
        for (double, value) in doubles.to_mut().iter_mut().zip(&*stored).filter(|(double, _)| is_tie(**double)) {
            *double = format!("{value}e{}", -i32::from(scale)).parse::<f32>().map_or(*double, f64::from);
        }
    }
    Ok(())
}

pub(super) fn to_float(args: &Args) -> Result<ArrayRef> {
    let mut values = doubles(args)?;
    if *args.data_type != Type::Float64 {
        break_float_ties(args, &mut values)?;
    }
    if *args.data_type == Type::Float64 {
        return args.finish(values.into_owned());
    }
    let fits = lanes::test(&values, |value| (value as f32).is_finite() | !value.is_finite());
    from_storage(&DataType::Float32, lanes::map(&values, |value| value as f32), nulls_or_misfits(args, fits))
}

/// Halves go to the even integer, but away from zero for a decimal.
pub(super) fn from_float(args: &Args) -> Result<ArrayRef> {
    let (to, unit, values) = (args.data_type, unit(args.data_type), doubles(args)?);
    let rounded = if to.is_integer() {
        lanes::map(&values, f64::round_ties_even)
    } else {
        lanes::map(&values, |value| (value * unit).round())
    };
    let (low, high) = bounds(to).ok_or_else(|| not_integers(to))?;
    let (low, end) =
        (if to.is_integer() { low as f64 } else { ((low - 1) as f64).next_up() }, high.saturating_add(1) as f64);
    let nulls = nulls_or_misfits(args, lanes::test(&rounded, |value| (low <= value) & (value < end)));
    if is_beyond_i64(to) {
        narrow(rounded.iter().map(|&value| value as i128).collect(), to, nulls)
    } else {
        narrow(lanes::map(&rounded, |value| value as i64), to, nulls)
    }
}

pub(super) fn from_boolean(args: &Args) -> Result<ArrayRef> {
    let ones = lanes::select(args.arrays[0].as_boolean().values(), &[1_i8], &[0]);
    let ones = from_storage(&DataType::Int8, ones, args.nulls.clone())?;
    cast(&ones, &Type::Int8, args.data_type, true)
}

pub(super) fn to_boolean(args: &Args) -> Result<ArrayRef> {
    args.finish_bits(lanes::test(&doubles(args)?, |value| value != 0.0))
}

//! Rounds numbers to a number of decimal places.

use arrow::array::ArrayRef;
use strength_reduce::StrengthReducedU64;

use super::arithmetic::number_type;
use crate::Type::{self, *};
use crate::args::Args;
use crate::cast::{narrow, widen};
use crate::coerce::{bounds, digits};
use crate::function::{Call, Definition, cost, define};
use crate::types;
use crate::{Error, Expr, Result, lanes};

pub(super) const FUNCTIONS: &[Definition] = &[
    define("floor", "x", "Rounds down.", |call| to_whole(call, Mode::Floor)),
    define("ceil ceiling", "x", "Rounds up.", |call| to_whole(call, Mode::Ceiling)),
    define("round", "x[, places]", "Rounds to the nearest, with halves away from zero.", |call| {
        bind(call, Mode::HalfAway)
    }),
    define("round_even roundbankers", "x[, places]", "Rounds to the nearest, with halves to the even digit.", |call| {
        bind(call, Mode::HalfEven)
    }),
    define("trunc", "x[, places]", "Rounds toward zero.", |call| bind(call, Mode::TowardZero)),
    define(
        "decimal_division",
        "a, b[, places]",
        "The quotient as a decimal, with halves rounded to even, where `/` gives a float.",
        decimal_division,
    ),
];

fn decimal_division(call: Call) -> Result<Expr> {
    let call = call.arity(2..=3)?;
    let both = digits(&call.type_of(0)).zip(digits(&call.type_of(1)));
    let ((a_digits, a_scale), (b_digits, b_scale)) = both.ok_or_else(|| call.mismatch())?;
    let scale = match call.args.get(2) {
        None => (a_scale + b_digits + 1).max(6),
        Some(places) => {
            let places = places.clone().coerce(&Int32)?.constant().and_then(|places| places.stored_integer());
            places.filter(|places| (0..=38).contains(places)).ok_or_else(|| call.mismatch())? as i32
        }
    };
    let precision = a_digits - a_scale + b_scale + scale;
    if !(1..=types::DECIMAL_DIGITS.into()).contains(&precision) {
        return Err(Error::Type(format!("the quotient needs {precision} digits; give decimal_division fewer places")));
    }
    let (gained, power) = (b_scale + scale - a_scale, |exponent: i32| 10_i128.pow(exponent.max(0) as u32));
    call.fallible().returns(Type::Decimal(precision as u8, scale as i8), move |args| {
        let (a, b) = (args.expanded(0)?, args.expanded(1)?);
        let (a, b) = (widen::<i128>(&a)?, widen::<i128>(&b)?);
        let scaled = |row: usize| a[row].checked_mul(power(gained)).zip(b[row].checked_mul(power(-gained)));
        let quotient = |row: usize| match scaled(row).filter(|&(_, b)| b != 0) {
            Some((a, b)) => Ok(Mode::HalfEven.divide(a, &Divisor::new(b.unsigned_abs())) * b.signum()),
            None if args.is_valid(row) => {
                Err(Error::Value(format!("decimal_division({}) has no result", args.show(row, ", "))))
            }
            None => Ok(0),
        };
        narrow((0..args.rows).map(quotient).collect::<Result<_>>()?, args.data_type, args.nulls.clone())
    })
}

#[derive(Clone, Copy)]
enum Mode {
    Floor,
    Ceiling,
    HalfAway,
    HalfEven,
    TowardZero,
}

impl Mode {
    fn floats(self, values: &[f64]) -> Vec<f64> {
        match self {
            Self::Floor => lanes::map(values, f64::floor),
            Self::Ceiling => lanes::map(values, f64::ceil),
            Self::HalfAway => lanes::map(values, f64::round),
            Self::HalfEven => lanes::map(values, f64::round_ties_even),
            Self::TowardZero => lanes::map(values, f64::trunc),
        }
    }

    #[inline(always)]
    fn divide(self, value: i128, divisor: &Divisor) -> i128 {
        let (quotient, rest) = divisor.div_rem(value.unsigned_abs());
        let lacking = divisor.value - rest;
        let goes_outward = match self {
            Self::Floor => (value < 0) & (rest > 0),
            Self::Ceiling => (value > 0) & (rest > 0),
            Self::HalfAway => rest >= lacking,
            Self::HalfEven => rest + quotient % 2 > lacking,
            Self::TowardZero => false,
        };
        let size = (quotient + u128::from(goes_outward)) as i128;
        if value < 0 { size.wrapping_neg() } else { size }
    }
}

/// Divides by multiplying, where both numbers fit in 64 bits.
struct Divisor {
    value: u128,
    reciprocal: Option<StrengthReducedU64>,
}

impl Divisor {
    fn new(value: u128) -> Self {
        Self { value, reciprocal: value.try_into().ok().map(StrengthReducedU64::new) }
    }

    #[inline(always)]
    fn div_rem(&self, dividend: u128) -> (u128, u128) {
        match (u64::try_from(dividend), self.reciprocal) {
            (Ok(dividend), Some(reciprocal)) => {
                let (quotient, rest) = StrengthReducedU64::div_rem(dividend, reciprocal);
                (quotient.into(), rest.into())
            }
            _ => (dividend / self.value, dividend % self.value),
        }
    }
}

fn to_whole(call: Call, mode: Mode) -> Result<Expr> {
    let call = call.arity(1..=1)?;
    bind(if number_type(&call)?.is_integer() { call.convert(0, &Float64)? } else { call }, mode)
}

fn bind(call: Call, mode: Mode) -> Result<Expr> {
    let mut call = call.arity(1..=2)?.costs(cost::SCALAR);
    if call.args.len() == 2 {
        call = call.expect(1, &Int32)?;
    }
    let (precision, scale) = match call.type_of(0).computed().clone() {
        float @ (Float32 | Float64) => return call.returns(float, move |args| floats(args, mode)),
        Null | WideDecimal(..) => return bind(call.convert(0, &Float64)?, mode),
        other => digits(&other).ok_or_else(|| call.mismatch())?,
    };
    let places = match call.args.get(1).map(Expr::constant) {
        None => 0,
        Some(Some(places)) => places.stored_integer().unwrap_or_default().clamp(-100, 100) as i32,
        Some(None) if call.type_of(0).is_integer() => return integers(call, mode),
        Some(None) => return Err(Error::Type(format!("{} needs constant places for decimals", call.name))),
    };
    let kept = places.max(0).min(scale);
    let data_type =
        if call.type_of(0).is_integer() { call.type_of(0) } else { Type::Decimal(precision as u8, kept as i8) };
    let power = |exponent: i32| 10_i128.checked_pow(exponent.max(0) as u32);
    let (step, factor) = power(scale - places).zip(power(kept - places)).unwrap_or((1, 0));
    let step = Divisor::new(step.unsigned_abs());
    call.can_fail(places < 0).returns(data_type, move |args| {
        let values = args.expanded(0)?;
        let values = widen::<i128>(&values)?;
        if places >= 0 {
            let rounded = values.iter().map(|&value| mode.divide(value, &step)).collect();
            return narrow(rounded, args.data_type, args.nulls.clone());
        }
        let (low, high) = bounds(args.data_type).unwrap_or_default();
        let round = |(row, &value)| match mode.divide(value, &step).checked_mul(factor) {
            Some(rounded) if (low..=high).contains(&rounded) => Ok(rounded),
            _ if !args.is_valid(row) => Ok(0),
            _ => Err(too_large(args, row)),
        };
        let rounded = values.iter().enumerate().map(round).collect::<Result<_>>()?;
        narrow(rounded, args.data_type, args.nulls.clone())
    })
}

/// Rounds integers to places that vary.
fn integers(call: Call, mode: Mode) -> Result<Expr> {
    let data_type = call.type_of(0);
    call.fallible().returns(data_type, move |args| {
        let (values, places, (low, high)) =
            (args.expanded(0)?, args.get::<i32>(1), bounds(args.data_type).unwrap_or_default());
        let round = |(row, &value)| {
            let step = 10_i128.checked_pow(places(row).min(0).unsigned_abs());
            let rounded =
                step.map_or(Some(0), |step| mode.divide(value, &Divisor::new(step as u128)).checked_mul(step));
            let rounded =
                rounded.filter(|rounded| (low..=high).contains(rounded)).or((!args.is_valid(row)).then_some(0));
            rounded.ok_or_else(|| too_large(args, row))
        };
        narrow(
            widen::<i128>(&values)?.iter().enumerate().map(round).collect::<Result<_>>()?,
            args.data_type,
            args.nulls.clone(),
        )
    })
}

fn too_large(args: &Args, row: usize) -> Error {
    Error::Overflow(format!("the rounding of {}: the result does not fit {}", args.scalar(0, row), args.data_type))
}

/// Multiplies by a positive unit, or divides by a negated one. A result that is a half only by rounding is moved off
/// it, toward the exact one: 2.675 is stored as a little less, so it rounds to 2.67.
#[inline(always)]
fn scale(value: f64, unit: f64) -> f64 {
    let scaled = if unit > 0.0 { value * unit } else { value / -unit };
    let error = if unit > 0.0 { value.mul_add(unit, -scaled) } else { scaled.mul_add(unit, value) };
    if scaled.fract().abs() == 0.5 && error != 0.0 { scaled + 0.25_f64.copysign(error) } else { scaled }
}

fn floats(args: &Args, mode: Mode) -> Result<ArrayRef> {
    let doubles = args.cast(0, &Float64)?;
    let values = types::values::<f64>(&doubles);
    let rounded = if args.len() == 1 {
        mode.floats(values)
    } else {
        // A power of ten is exact only with a positive exponent, so negative places divide.
        let unit = |places: i32| 10_f64.powf(places.unsigned_abs().into()).copysign(places.into());
        let units: Vec<_> = args.values(1).iter().map(|&places| unit(places)).collect();
        let scaled = lanes::zip(values, &units, args.rows, scale);
        let unscale = |whole: f64, unit: f64| {
            if unit > 0.0 {
                whole / unit
            } else if whole == 0.0 {
                whole
            } else {
                whole * -unit
            }
        };
        let rounded = lanes::zip(&mode.floats(&scaled), &units, args.rows, unscale);
        lanes::zip(values, &rounded, args.rows, |value, rounded| if rounded.is_finite() { rounded } else { value })
    };
    if *args.data_type == Float32 {
        args.finish(lanes::map(&rounded, |value| value as f32))
    } else {
        args.finish(rounded)
    }
}

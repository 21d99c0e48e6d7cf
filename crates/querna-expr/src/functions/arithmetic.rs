//! The arithmetic operators on numbers. Overflow is an error.

use arrow::array::ArrayRef;

use super::{arithmetic_ranges as ranges, time_arithmetic};
use crate::Type::{self, *};
use crate::args::Args;
use crate::cast::{Wide, narrow, widen};
use crate::coerce::{bounds, digits};
use crate::function::{Arithmetic, Call, Definition, cost, define};
use crate::types::{DECIMAL_DIGITS, NARROW_DECIMAL_DIGITS};
use crate::{Error, Expr, Result, Scalar, lanes};

pub(super) const FUNCTIONS: &[Definition] = &[
    define("+ add", "a, b", "Adds numbers, days to a date, or an interval to a time.", |call| {
        add(call.algebraic().arithmetic(Arithmetic::Add).bounded_by(ranges::add).bounded_as_real(ranges::add_reals))
    }),
    define(
        "- subtract",
        "a, b",
        "Subtracts or negates. Two dates give days, and two timestamps an interval.",
        |call| {
            subtract(
                call.algebraic()
                    .arithmetic(Arithmetic::Subtract)
                    .bounded_by(ranges::subtract)
                    .bounded_as_real(ranges::subtract_reals),
            )
        },
    ),
    define("* multiply", "a, b", "Multiplies numbers, or an interval by a number.", |call| {
        multiply(
            call.algebraic()
                .arithmetic(Arithmetic::Multiply)
                .bounded_by(ranges::multiply)
                .bounded_as_real(ranges::multiply_reals),
        )
    }),
    define("/", "a, b", "Divides as floats, or an interval by a number.", |call| {
        divide(call.arithmetic(Arithmetic::Divide).bounded_as_real(ranges::divide_reals))
    }),
    define("// divide", "a, b", "Divides integers, rounding toward zero. A divisor of zero is an error.", |call| {
        divide_whole(call.bounded_by(ranges::divide_whole))
    }),
    define("% mod", "a, b", "The remainder, with the sign of `a`.", |call| {
        remainder(call.bounded_by(ranges::remainder))
    }),
    define("abs @", "number", "The absolute value.", |call| {
        abs(call.algebraic().bounded_by(ranges::abs).bounded_as_real(|args| args[0].abs()))
    }),
];

/// Runs `$body` on the two arguments as floats of the result's type.
macro_rules! float_kernel {
    (|$a:ident, $b:ident| $body:expr) => {
        |args: &Args| match args.data_type {
            Float32 => args.finish(lanes::zip(args.values(0), args.values(1), args.rows, |$a: f32, $b| $body)),
            _ => args.finish(lanes::zip(args.values(0), args.values(1), args.rows, |$a: f64, $b| $body)),
        }
    };
}

/// Runs a kernel that is generic over [`Wide`] in the narrowest integer that holds every value of `$data_type`.
macro_rules! in_width {
    ($data_type:expr, $kernel:ident $(::<$Operator:ty>)? ($($arg:expr),*)) => {
        match $data_type {
            Int8 | Int16 | Int32 | UInt8 | UInt16 | Date => $kernel::<i32 $(, $Operator)?>($($arg),*),
            UInt64 | HugeInt => $kernel::<i128 $(, $Operator)?>($($arg),*),
            Decimal(digits, _) if *digits > NARROW_DECIMAL_DIGITS => $kernel::<i128 $(, $Operator)?>($($arg),*),
            _ => $kernel::<i64 $(, $Operator)?>($($arg),*),
        }
    };
}

fn has_time(call: &Call) -> bool {
    call.args.iter().any(|arg| arg.data_type.is_temporal())
}

/// The type in which the arguments, which must be numbers, meet.
pub(super) fn number_type(call: &Call) -> Result<Type> {
    if !call.args.iter().all(|arg| arg.data_type.is_numeric() || arg.data_type.is_null()) {
        return Err(call.mismatch());
    }
    Ok(match call.common_type()? {
        Null => Int64,
        WideDecimal(..) => Float64,
        number => number.computed().clone(),
    })
}

/// The precision and scale of each of two exact arguments.
fn both_digits(call: &Call, common: &Type) -> [(i32, i32); 2] {
    [0, 1].map(|position| digits(&call.type_of(position)).or(digits(common)).unwrap_or_default())
}

/// Converts two arguments for `+`, `-` or `%`. Decimals take one scale, and room for `carry` more digits.
fn aligned(call: Call, carry: i32) -> Result<(Call, Type)> {
    let call = call.arity(2..=2)?.costs(cost::VECTOR);
    let mut data_type = number_type(&call)?;
    let mut may_overflow = data_type.is_integer();
    if matches!(data_type, Decimal(..)) {
        let [(a_digits, a_scale), (b_digits, b_scale)] = both_digits(&call, &data_type);
        let scale = a_scale.max(b_scale);
        let needed = (a_digits - a_scale).max(b_digits - b_scale) + scale + carry;
        may_overflow = needed > DECIMAL_DIGITS.into();
        data_type = Type::Decimal(needed.min(DECIMAL_DIGITS.into()) as u8, scale as i8);
    }
    Ok((call.convert_all(&data_type)?.can_fail(may_overflow), data_type))
}

fn add(mut call: Call) -> Result<Expr> {
    if has_time(&call) {
        return time_arithmetic::add(call);
    } else if call.type_of(0).is_list() {
        return Expr::call("list_concat", call.arity(2..=2)?.args);
    }
    if call.args.len() == 1 {
        return number_type(&call).map(|_| call.args.remove(0));
    }
    match aligned(call, 1)? {
        (call, float @ (Float32 | Float64)) => call.returns(float, float_kernel!(|a, b| a + b)),
        (call, exact) => call.returns(exact, exact_kernel::<Add>),
    }
}

fn subtract(call: Call) -> Result<Expr> {
    if has_time(&call) {
        return time_arithmetic::subtract(call);
    }
    if call.args.len() == 1 {
        return negate(call);
    }
    match aligned(call, 1)? {
        (call, float @ (Float32 | Float64)) => call.returns(float, float_kernel!(|a, b| a - b)),
        (call, exact) => call.returns(exact, exact_kernel::<Subtract>),
    }
}

fn multiply(call: Call) -> Result<Expr> {
    let call = call.arity(2..=2)?;
    if has_time(&call) {
        return time_arithmetic::multiply(call);
    }
    let (data_type, call) = (number_type(&call)?, call.costs(cost::VECTOR));
    if data_type.is_floating() {
        return call.convert_all(&data_type)?.returns(data_type, float_kernel!(|a, b| a * b));
    }
    if data_type.is_integer() {
        return call.convert_all(&data_type)?.fallible().returns(data_type, exact_kernel::<Multiply>);
    }
    let [(a_digits, a_scale), (b_digits, b_scale)] = both_digits(&call, &data_type);
    let (needed, scale, narrow) = (a_digits + b_digits, a_scale + b_scale, i32::from(NARROW_DECIMAL_DIGITS));
    if !(0..=DECIMAL_DIGITS.into()).contains(&scale) {
        return Err(Error::Type(format!("the product needs a scale of {scale}; cast to DOUBLE or to a smaller scale")));
    }
    // The product of two 64-bit decimals stays in 64 bits, as in DuckDB, and is an error if it does not fit.
    let most = if a_digits.max(b_digits) <= narrow && scale < narrow { narrow } else { DECIMAL_DIGITS.into() };
    let data_type = Type::Decimal(needed.min(most) as u8, scale as i8);
    let call = call.convert(0, &Type::Decimal(a_digits as u8, a_scale as i8))?;
    let call = call.convert(1, &Type::Decimal(b_digits as u8, b_scale as i8))?;
    call.can_fail(needed > most).returns(data_type, exact_kernel::<Multiply>)
}

fn float_type(call: &Call) -> Result<Type> {
    Ok(if number_type(call)? == Float32 { Float32 } else { Float64 })
}

fn divide(call: Call) -> Result<Expr> {
    let call = call.arity(2..=2)?;
    if has_time(&call) {
        return time_arithmetic::divide(call);
    }
    let float = float_type(&call)?;
    call.convert_all(&float)?.costs(2 * cost::VECTOR).returns(float, float_kernel!(|a, b| a / b))
}

fn has_safe_divisor(call: &Call) -> bool {
    call.args[1].as_literal().and_then(Scalar::stored_integer).is_some_and(|divisor| divisor > 0)
}

fn divide_whole(call: Call) -> Result<Expr> {
    let call = call.arity(2..=2)?.costs(cost::SCALAR);
    let data_type = number_type(&call)?;
    if data_type.is_integer() {
        let call = call.convert_all(&data_type)?;
        let is_safe = has_safe_divisor(&call);
        return call.can_fail(!is_safe).returns(data_type, |args| in_width!(args.data_type, quotient(args, false)));
    }
    let float = float_type(&call)?;
    call.convert_all(&float)?.fallible().returns(float, |args| {
        let zero = Scalar::from(0.0);
        let divisors = args.cast(1, &Float64)?;
        match crate::compare::equal(&divisors, zero.array(), args.rows)?.set_indices().find(|&row| args.is_valid(row)) {
            Some(row) => Err(division_by_zero(args, row, "//")),
            None => float_kernel!(|a, b| a / b)(args),
        }
    })
}

fn remainder(call: Call) -> Result<Expr> {
    match aligned(call, 0)? {
        (call, float @ (Float32 | Float64)) => call.costs(cost::TEXT).returns(float, float_kernel!(|a, b| a % b)),
        (call, exact) => {
            let is_safe = has_safe_divisor(&call);
            call.can_fail(!is_safe)
                .costs(cost::SCALAR)
                .returns(exact, |args| in_width!(args.data_type, quotient(args, true)))
        }
    }
}

fn negate(call: Call) -> Result<Expr> {
    let data_type = number_type(&call)?;
    let call = call.convert_all(&data_type)?.costs(cost::VECTOR).can_fail(data_type.is_integer());
    call.returns(data_type, |args| match args.data_type {
        Float32 => args.map(|value: f32| -value),
        Float64 => args.map(|value: f64| -value),
        exact => in_width!(exact, flip_signs(args, true)),
    })
}

fn abs(call: Call) -> Result<Expr> {
    let data_type = number_type(&call)?;
    let call = call.arity(1..=1)?.convert_all(&data_type)?.costs(cost::VECTOR).can_fail(data_type.is_signed_integer());
    call.returns(data_type, |args| match args.data_type {
        Float32 => args.map(f32::abs),
        Float64 => args.map(f64::abs),
        exact => in_width!(exact, flip_signs(args, false)),
    })
}

/// Negates the negative values, or all of them.
fn flip_signs<W: Wide>(args: &Args, all: bool) -> Result<ArrayRef> {
    let (values, (low, high)) = (widen::<W>(&args.arrays[0])?, result_bounds(args));
    let (least, greatest) = (W::wrap(-high), W::wrap(if all { high.min(low.saturating_neg()) } else { high }));
    let misfits = lanes::test(&values, |value| (value < least) | (value > greatest));
    if let Some(row) = misfits.set_indices().find(|&row| args.is_valid(row)) {
        let (name, value) = (if all { "-" } else { "abs" }, args.scalar(0, row));
        return Err(Error::Overflow(format!("{name}({value}): the result does not fit {}", args.data_type)));
    }
    let flipped = lanes::map(&values, |value| if all | (value < W::ZERO) { value.neg_wrapping() } else { value });
    narrow(flipped, args.data_type, args.nulls.clone())
}

fn result_bounds(args: &Args) -> (i128, i128) {
    bounds(args.data_type).unwrap_or_default()
}

/// An operator on integers.
pub(super) trait Operator {
    const SYMBOL: &str;
    fn wrapping<W: Wide>(a: W, b: W) -> W;
    fn exact(a: i128, b: i128) -> Option<i128>;
    /// The greatest magnitude of a result, from those of the operands.
    fn magnitude(a: i128, b: i128) -> Option<i128> {
        a.checked_add(b)
    }
}

pub(super) struct Add;
pub(super) struct Subtract;
struct Multiply;

impl Operator for Add {
    const SYMBOL: &str = "+";
    #[inline(always)]
    fn wrapping<W: Wide>(a: W, b: W) -> W {
        a.add_wrapping(b)
    }
    fn exact(a: i128, b: i128) -> Option<i128> {
        a.checked_add(b)
    }
}

impl Operator for Subtract {
    const SYMBOL: &str = "-";
    #[inline(always)]
    fn wrapping<W: Wide>(a: W, b: W) -> W {
        a.sub_wrapping(b)
    }
    fn exact(a: i128, b: i128) -> Option<i128> {
        a.checked_sub(b)
    }
}

impl Operator for Multiply {
    const SYMBOL: &str = "*";
    #[inline(always)]
    fn wrapping<W: Wide>(a: W, b: W) -> W {
        a.mul_wrapping(b)
    }
    fn exact(a: i128, b: i128) -> Option<i128> {
        a.checked_mul(b)
    }
    fn magnitude(a: i128, b: i128) -> Option<i128> {
        a.checked_mul(b)
    }
}

/// Applies an operator to the stored integers of two arguments.
pub(super) fn exact_kernel<O: Operator>(args: &Args) -> Result<ArrayRef> {
    in_width!(args.data_type, checked::<O>(args))
}

/// The loop wraps, and ORs together the magnitudes of each side. Those nearly always prove that nothing overflowed;
/// only if they do not is each row checked.
fn checked<W: Wide, O: Operator>(args: &Args) -> Result<ArrayRef> {
    let (a, b) = (widen::<W>(&args.arrays[0])?, widen::<W>(&args.arrays[1])?);
    let (results, (a_bits, b_bits)) = lanes::zip_fold(&a, &b, args.rows, |bits: &mut (W, W), a, b| {
        *bits = (bits.0 | a.magnitude_bits(), bits.1 | b.magnitude_bits());
        O::wrapping(a, b)
    });
    let (low, high) = result_bounds(args);
    let magnitude = O::magnitude(a_bits.into().saturating_add(1), b_bits.into().saturating_add(1));
    let may_be_negative = low == 0 && O::SYMBOL == Subtract::SYMBOL;
    if may_be_negative || magnitude.is_none_or(|magnitude| magnitude >= high) {
        let fits =
            |row| O::exact(at(&a, row).into(), at(&b, row).into()).is_some_and(|result| (low..=high).contains(&result));
        if let Some(row) = (0..args.rows).find(|&row| !fits(row) && args.is_valid(row)) {
            return Err(overflow(args, row, O::SYMBOL));
        }
    }
    narrow(results, args.data_type, args.nulls.clone())
}

fn at<W: Copy>(values: &[W], row: usize) -> W {
    values[row.min(values.len() - 1)]
}

fn quotient<W: Wide>(args: &Args, remainder: bool) -> Result<ArrayRef> {
    let (a, b) = (widen::<W>(&args.arrays[0])?, widen::<W>(&args.arrays[1])?);
    let (least, minus_one) = (W::wrap(result_bounds(args).0), W::wrap(-1));
    let can_overflow = !remainder && args.data_type.is_signed_integer();
    let undefined =
        lanes::test_pairs(&a, &b, args.rows, |a, b| b.is_zero() | (can_overflow & (a == least) & (b == minus_one)));
    if let Some(row) = undefined.set_indices().find(|&row| args.is_valid(row)) {
        let symbol = if remainder { "%" } else { "//" };
        return Err(if at(&b, row).is_zero() {
            division_by_zero(args, row, symbol)
        } else {
            overflow(args, row, symbol)
        });
    }
    let divide = |row| {
        let (a, b) = (at(&a, row), at(&b, row));
        let b = if b.is_zero() { W::ONE } else { b };
        if remainder { a.mod_wrapping(b) } else { a.div_wrapping(b) }
    };
    narrow((0..args.rows).map(divide).collect(), args.data_type, args.nulls.clone())
}

pub(super) fn overflow(args: &Args, row: usize, symbol: &str) -> Error {
    Error::Overflow(format!("{}: the result does not fit {}", args.show(row, &format!(" {symbol} ")), args.data_type))
}

pub(super) fn division_by_zero(args: &Args, row: usize, symbol: &str) -> Error {
    Error::Value(format!("division by zero in {}", args.show(row, &format!(" {symbol} "))))
}

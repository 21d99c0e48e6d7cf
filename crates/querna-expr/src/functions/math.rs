//! Functions of floats, and of the bits and divisors of integers.

use std::f64::consts::PI;

use super::arithmetic::{number_type, overflow};
use super::arithmetic_ranges::power_of_reals;
use crate::Type::*;
use crate::args::Args;
use crate::cast::{narrow, widen};
use crate::coerce::bounds;
use crate::function::{Call, Definition, DeviceForm, cost, define};
use crate::random::RandomBits;
use crate::{Error, Expr, Result, lanes};

pub(super) const FUNCTIONS: &[Definition] = &[
    define("pow power ** ^", "x, y", "`x` to the power of `y`.", |call| {
        let call = call.takes(&[Float64, Float64])?.bounded_as_real(power_of_reals);
        if call.args[1].constant().and_then(|exponent| exponent.as_f64()) != Some(2.0) {
            return of_two(call, f64::powf);
        }
        // One product is rounded as `powf` is, and vectorises.
        call.costs(cost::VECTOR).on_device_as(DeviceForm::Square).returns(Float64, |args| args.map(|x: f64| x * x))
    }),
    define("sqrt", "x", "The square root.", |call| {
        let call = call.takes(&[Float64])?.bounded_as_real(|args| args[0].rising(f64::sqrt));
        call.costs(4 * cost::VECTOR).returns(Float64, |args| args.map(f64::sqrt))
    }),
    define("cbrt", "x", "The cube root.", |call| of_one(call, f64::cbrt)),
    define("exp", "x", "e to the power of `x`.", |call| of_one(call, f64::exp)),
    define("ln", "x", "The natural logarithm.", |call| of_one(call, f64::ln)),
    define("log2", "x", "The logarithm to base 2.", |call| of_one(call, f64::log2)),
    define("log log10", "[base, ]x", "The logarithm, by default to base 10.", |call| {
        if call.args.len() == 2 { of_two(call, |base, x| x.log10() / base.log10()) } else { of_one(call, f64::log10) }
    }),
    define("sin", "x", "The sine.", |call| of_one(call, f64::sin)),
    define("cos", "x", "The cosine.", |call| of_one(call, f64::cos)),
    define("tan", "x", "The tangent.", |call| of_one(call, f64::tan)),
    define("cot", "x", "The cotangent.", |call| of_one(call, |x| 1.0 / x.tan())),
    define("asin", "x", "The inverse sine.", |call| of_one(call, f64::asin)),
    define("acos", "x", "The inverse cosine.", |call| of_one(call, f64::acos)),
    define("atan", "x", "The inverse tangent.", |call| of_one(call, f64::atan)),
    define("atan2", "y, x", "The angle of the point (x, y).", |call| of_two(call, f64::atan2)),
    define("sinh", "x", "The hyperbolic sine.", |call| of_one(call, f64::sinh)),
    define("cosh", "x", "The hyperbolic cosine.", |call| of_one(call, f64::cosh)),
    define("tanh", "x", "The hyperbolic tangent.", |call| of_one(call, f64::tanh)),
    define("asinh", "x", "The inverse hyperbolic sine.", |call| of_one(call, f64::asinh)),
    define("acosh", "x", "The inverse hyperbolic cosine.", |call| of_one(call, f64::acosh)),
    define("atanh", "x", "The inverse hyperbolic tangent.", |call| of_one(call, f64::atanh)),
    define("radians", "degrees", "Degrees as radians.", |call| {
        call.takes(&[Float64])?.costs(cost::VECTOR).returns(Float64, |args| args.map(f64::to_radians))
    }),
    define("degrees", "radians", "Radians as degrees.", |call| {
        call.takes(&[Float64])?.costs(cost::VECTOR).returns(Float64, |args| args.map(f64::to_degrees))
    }),
    define("gamma", "x", "The gamma function: the factorial of `x - 1`.", |call| of_one(call, libm::tgamma)),
    define("lgamma", "x", "The logarithm of its size.", |call| of_one(call, libm::lgamma)),
    define("fdiv", "x, y", "The quotient, rounded down.", |call| of_two(call, |x, y| (x / y).floor())),
    define("fmod", "x, y", "The remainder of that, with the sign of `y`.", |call| {
        of_two(call, |x, y| if x % y != 0.0 && (x < 0.0) != (y < 0.0) { x % y + y } else { x % y })
    }),
    define("nextafter", "x, toward", "The neighbouring float.", |call| {
        if number_type(&call)? != Float32 {
            return of_two(call, libm::nextafter);
        }
        call.takes(&[Float32, Float32])?
            .returns(Float32, |args| args.each(|row| Ok(libm::nextafterf(args.get(0)(row), args.get(1)(row)))))
    }),
    define("signbit", "x", "Whether the sign is negative, as that of `-0.0` is.", |call| {
        test(call, f64::is_sign_negative)
    }),
    define("pi", "", "The ratio of a circle's circumference to its diameter.", |call| {
        call.takes(&[]).map(|_| Expr::literal(PI))
    }),
    define("random", "", "A random number from 0 up to 1.", random),
    define("even", "x", "Rounds away from zero to an even number.", |call| {
        of_one(call, |x| ((x.abs() / 2.0).ceil() * 2.0).copysign(x))
    }),
    define("sign", "x", "-1, 0 or 1.", |call| {
        let sign = |x: f64| i8::from(x > 0.0) - i8::from(x < 0.0);
        call.takes(&[Float64])?.costs(cost::VECTOR).returns(Int8, move |args| args.map(sign))
    }),
    define("isnan", "x", "Whether `x` is NaN.", |call| test(call, f64::is_nan)),
    define("isinf", "x", "Whether `x` is infinite.", |call| {
        if call.type_of(0).has_date() { is_infinite_time(call) } else { test(call, f64::is_infinite) }
    }),
    define("isfinite", "x", "Whether `x` is neither NaN nor infinite.", |call| match call.type_of(0).has_date() {
        true => Ok(Expr::boolean(crate::Op::Not, vec![is_infinite_time(call)?])),
        false => test(call, f64::is_finite),
    }),
    define("gcd greatest_common_divisor", "a, b", "The greatest common divisor.", |call| {
        of_integers(wide_pair(call)?, |a, b, _| gcd(a.unsigned_abs(), b.unsigned_abs()).try_into().ok())
    }),
    define("lcm least_common_multiple", "a, b", "The least common multiple.", |call| {
        of_integers(wide_pair(call)?, |a, b, _| {
            let (a, b) = (a.unsigned_abs(), b.unsigned_abs());
            (a / gcd(a, b).max(1)).checked_mul(b)?.try_into().ok()
        })
    }),
    define("factorial", "n", "The product of the integers from 1 to `n`.", |call| {
        call.takes(&[Int32])?.fallible().returns(HugeInt, |args| {
            let product = |row| (1..=args.get::<i32>(0)(row).into()).try_fold(1, i128::checked_mul);
            let product = |row| product(row).filter(|_| args.get::<i32>(0)(row) >= 0);
            args.each(|row| {
                product(row).ok_or_else(|| Error::Value(format!("factorial takes 0 to 33, not {}", args.show(row, ""))))
            })
        })
    }),
    define("binom", "n, k", "The ways to choose `k` of `n` things.", |call| {
        call.takes(&[Int32, Int32])?.fallible().returns(HugeInt, |args| {
            let invalid = |row| Error::Value(format!("binom({}) gives no HUGEINT", args.show(row, ", ")));
            args.each(|row| choices(args.get(0)(row), args.get(1)(row)).ok_or_else(|| invalid(row)))
        })
    }),
    define("&", "a, b", "Bitwise AND.", |call| of_integers(call, |a, b, _| Some(a & b))),
    define("|", "a, b", "Bitwise OR.", |call| of_integers(call, |a, b, _| Some(a | b))),
    define("xor", "a, b", "Bitwise exclusive OR.", |call| of_integers(call, |a, b, _| Some(a ^ b))),
    define("<<", "a, bits", "Shifts left. Losing a bit is an error.", |call| {
        let shift = |a: i128, b: i128, bits| {
            let fits = a >= 0 && b >= 0 && (a == 0 || b < i128::min(bits, a.leading_zeros().into()));
            fits.then(|| a << b.min(127))
        };
        of_integers(call.fallible(), shift)
    }),
    define(">>", "a, bits", "Shifts right.", |call| {
        of_integers(call, |a, b, bits| Some(if (0..bits).contains(&b) { a >> b } else { 0 }))
    }),
    define("~", "a", "Bitwise NOT.", |call| {
        let data_type = number_type(&call)?;
        integers(call.arity(1..=1)?)?.returns(data_type, |args| {
            narrow(lanes::map(&widen::<i128>(&args.arrays[0])?, |a| !a), args.data_type, args.nulls.clone())
        })
    }),
    define("bit_count", "a", "The number of set bits.", |call| {
        let call = integers(call.arity(1..=1)?)?;
        let data_type = if call.type_of(0) == HugeInt { Int16 } else { Int8 };
        call.returns(data_type, |args| {
            let unused = 128 - bit_width(args);
            let counts = lanes::map(&widen::<i128>(&args.arrays[0])?, |a| (a << unused).count_ones() as i32);
            narrow(counts, args.data_type, args.nulls.clone())
        })
    }),
];

fn of_one(call: Call, f: fn(f64) -> f64) -> Result<Expr> {
    call.takes(&[Float64])?.returns(Float64, move |args| args.finish(args.values(0).iter().map(|&x| f(x)).collect()))
}

fn of_two(call: Call, f: fn(f64, f64) -> f64) -> Result<Expr> {
    call.takes(&[Float64, Float64])?.returns(Float64, move |args| {
        let (a, b) = (args.get(0), args.get(1));
        args.finish((0..args.rows).map(|row| f(a(row), b(row))).collect())
    })
}

fn test(call: Call, f: impl Fn(f64) -> bool + Copy + Send + Sync + 'static) -> Result<Expr> {
    call.takes(&[Float64])?
        .costs(cost::VECTOR)
        .returns(Boolean, move |args| args.finish_bits(lanes::test(args.values(0), f)))
}

fn integers(call: Call) -> Result<Call> {
    let data_type = number_type(&call)?;
    if data_type.is_integer() { call.costs(cost::SCALAR).convert_all(&data_type) } else { Err(call.mismatch()) }
}

fn bit_width(args: &Args) -> usize {
    8 * args.arrays[0].data_type().primitive_width().unwrap_or(8)
}

/// A function of two integers and their width in bits, whose result has their type.
fn of_integers(call: Call, f: fn(i128, i128, i128) -> Option<i128>) -> Result<Expr> {
    let call = integers(call.arity(2..=2)?)?;
    let (name, data_type) = (call.name, call.type_of(0));
    let (low, high) = bounds(&data_type).unwrap_or_default();
    call.returns(data_type, move |args| {
        let (a, b) = (widen::<i128>(&args.arrays[0])?, widen::<i128>(&args.arrays[1])?);
        let result = |row: usize| match f(a[row.min(a.len() - 1)], b[row.min(b.len() - 1)], bit_width(args) as i128) {
            Some(value) if (low..=high).contains(&value) => Ok(value),
            _ if args.is_valid(row) => Err(overflow(args, row, name)),
            _ => Ok(0),
        };
        narrow((0..args.rows).map(result).collect::<Result<_>>()?, args.data_type, args.nulls.clone())
    })
}

/// Converts two integers to BIGINT, or to HUGEINT if either needs it.
fn wide_pair(call: Call) -> Result<Call> {
    let wide = if call.args.iter().any(|arg| matches!(arg.data_type, HugeInt | UInt64)) { HugeInt } else { Int64 };
    call.fallible().takes(&[wide.clone(), wide])
}

fn gcd(a: u128, b: u128) -> u128 {
    if b == 0 { a } else { gcd(b, a % b) }
}

fn choices(n: i32, k: i32) -> Option<i128> {
    let (n, k) = (u128::try_from(n).ok()?, u128::try_from(k).ok()?);
    let Some(others) = n.checked_sub(k) else { return Some(0) };
    // Dividing first keeps each step as small as its result.
    let step = |ways: u128, count: u128| {
        let shared = gcd(ways, count);
        (ways / shared).checked_mul((n - count + 1) / (count / shared))
    };
    (1..=k.min(others)).try_fold(1, step)?.try_into().ok()
}

fn random(call: Call) -> Result<Expr> {
    let random = RandomBits::default();
    call.takes(&[])?.volatile().returns(Float64, move |args| {
        let bits = random.draw(args.rows);
        args.each(|row| Ok((bits(row) >> 11) as f64 / (1_u64 << 53) as f64))
    })
}

fn is_infinite_time(call: Call) -> Result<Expr> {
    let [time] = call.into_args()?;
    Expr::in_list(time, vec![Expr::literal("infinity"), Expr::literal("-infinity")])
}

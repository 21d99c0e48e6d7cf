//! The arithmetic operators on dates, times and intervals.

use arrow::datatypes::{IntervalMonthDayNano, TimeUnit};

use super::arithmetic::{Add, Subtract, division_by_zero, exact_kernel, overflow};
use crate::Type::{self, *};
use crate::args::Args;
use crate::calendar::{self, DAY, SECOND, parts};
use crate::coerce::is_written_text;
use crate::function::{Call, cost};
use crate::{Expr, Result};

/// The timestamp of microseconds that a date or timestamp is computed in.
pub(crate) fn micros_type(data_type: &Type) -> Type {
    if let Timestamp(_, zone) = data_type { Timestamp(TimeUnit::Microsecond, zone.clone()) } else { Type::TIMESTAMP }
}

fn is_interval(data_type: &Type) -> bool {
    matches!(data_type, Interval | Duration(_))
}

pub(super) fn add(call: Call) -> Result<Expr> {
    let mut call = call.arity(2..=2)?;
    let rank = |data_type: Type| match data_type {
        Date | Timestamp(..) => 3,
        Time(_) => 2,
        other => u8::from(is_interval(&other)),
    };
    if rank(call.type_of(0)) < rank(call.type_of(1)) {
        call.args.swap(0, 1);
    }
    if let (Date, Time(_)) = (call.type_of(0), call.type_of(1)) {
        return call.takes(&[Type::TIMESTAMP, Type::TIME])?.fallible().returns(Type::TIMESTAMP, exact_kernel::<Add>);
    }
    shift(call, 1)
}

pub(super) fn subtract(call: Call) -> Result<Expr> {
    let call = call.arity(1..=2)?.fallible().costs(cost::SCALAR);
    if call.args.len() == 1 {
        return call.takes(&[Type::Interval])?.returns(Type::Interval, |args| {
            let value = args.get::<IntervalMonthDayNano>(0);
            args.each(|row| value(row).checked_neg().ok_or_else(|| overflow(args, row, "-")))
        });
    }
    if !matches!(call.type_of(1), Date | Timestamp(..)) {
        return shift(call, -1);
    }
    match call.common_type().map_err(|_| call.mismatch())? {
        Date => call.convert_all(&Date)?.can_fail(false).costs(cost::VECTOR).returns(Int64, exact_kernel::<Subtract>),
        timestamp => call.convert_all(&micros_type(&timestamp))?.returns(Type::Interval, |args| {
            let (a, b) = (args.get::<i64>(0), args.get::<i64>(1));
            let difference =
                |row| a(row).checked_sub(b(row)).and_then(|micros| calendar::interval(0, micros / DAY, micros % DAY));
            args.each(|row| difference(row).ok_or_else(|| overflow(args, row, "-")))
        }),
    }
}

/// Moves a date, time or interval forward or back by the second argument.
fn shift(call: Call, sign: i64) -> Result<Expr> {
    let (call, symbol) = (call.fallible().costs(cost::SCALAR), if sign > 0 { "+" } else { "-" });
    let step = move |args: &Args, row| {
        let (months, days, micros) = parts(args.get(1)(row));
        (sign * months, sign * days, sign * micros)
    };
    match call.type_of(0) {
        Date if !is_interval(&call.type_of(1)) && !is_written_text(&call.args[1]) => {
            let kernel = if sign > 0 { exact_kernel::<Add> } else { exact_kernel::<Subtract> };
            call.takes(&[Date, Int32])?.costs(cost::VECTOR).returns(Date, kernel)
        }
        nanos @ Timestamp(TimeUnit::Nanosecond, _) => {
            call.takes(&[nanos.clone(), Type::Interval])?.returns(nanos, move |args| {
                let start = args.get::<i64>(0);
                let moved = |row| {
                    let micros = calendar::shift(start(row).div_euclid(1000), step(args, row))?;
                    micros.checked_mul(1000)?.checked_add(start(row).rem_euclid(1000))
                };
                args.each(|row| moved(row).ok_or_else(|| overflow(args, row, symbol)))
            })
        }
        moment @ (Date | Timestamp(..)) => {
            let timestamp = micros_type(&moment);
            call.takes(&[timestamp.clone(), Type::Interval])?.returns(timestamp, move |args| {
                let start = args.get::<i64>(0);
                args.each(|row| calendar::shift(start(row), step(args, row)).ok_or_else(|| overflow(args, row, symbol)))
            })
        }
        Time(_) => call.takes(&[Type::TIME, Type::Interval])?.returns(Type::TIME, move |args| {
            args.each(|row| Ok((args.get::<i64>(0)(row) % DAY + step(args, row).2).rem_euclid(DAY)))
        }),
        _ => call.takes(&[Type::Interval, Type::Interval])?.returns(Type::Interval, move |args| {
            args.each(|row| {
                let (a, b) = (parts(args.get(0)(row)), step(args, row));
                calendar::interval(a.0 + b.0, a.1 + b.1, a.2 + b.2).ok_or_else(|| overflow(args, row, symbol))
            })
        }),
    }
}

pub(super) fn multiply(mut call: Call) -> Result<Expr> {
    if is_interval(&call.type_of(1)) {
        call.args.swap(0, 1);
    }
    call.takes(&[Type::Interval, Float64])?.fallible().returns(Type::Interval, |args| {
        let (value, factor) = (args.get(0), args.get::<f64>(1));
        args.each(|row| scaled(value(row), |part| part * factor(row)).ok_or_else(|| overflow(args, row, "*")))
    })
}

pub(super) fn divide(call: Call) -> Result<Expr> {
    call.takes(&[Type::Interval, Float64])?.fallible().returns(Type::Interval, |args| {
        let (value, divisor) = (args.get(0), args.get::<f64>(1));
        args.each(|row| match divisor(row) {
            0.0 => Err(division_by_zero(args, row, "/")),
            divisor => scaled(value(row), |part| part / divisor).ok_or_else(|| overflow(args, row, "/")),
        })
    })
}

/// Scales each part. What is left of a month spills into days, and what is left of a day into time.
fn scaled(value: IntervalMonthDayNano, scale: impl Fn(f64) -> f64) -> Option<IntervalMonthDayNano> {
    let six_places = |value: f64| (value * 1e6).round_ties_even() / 1e6;
    let (months, days, micros) = parts(value);
    let [months, days, micros] = [months, days, micros].map(|part| scale(part as f64));
    let spilled_days = six_places(months.fract() * 30.0);
    let seconds = six_places((days.fract() + spilled_days.fract()) * 86_400.0);
    let days = days.trunc() + spilled_days.trunc() + (seconds / 86_400.0).trunc();
    let micros = (micros + seconds % 86_400.0 * SECOND as f64).round_ties_even();
    calendar::interval(months as i64, days as i64, micros as i64).filter(|_| (months + days + micros).is_finite())
}

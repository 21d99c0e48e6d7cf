//! The arithmetic operators on dates, times and intervals.

use arrow::array::ArrayRef;
use arrow::datatypes::{ArrowNativeType, IntervalMonthDayNano, TimeUnit};
use querna_time::{Calendar, DAY, Interval, TimeZone};

use super::arithmetic::{Add, Subtract, division_by_zero, exact_kernel, overflow};
use crate::Type::{self, Date, Float64, Int32, Int64, Time, Timestamp};
use crate::args::Args;
use crate::coerce::is_written_text;
use crate::function::{Call, cost};
use crate::time::{self, first_infinite, keeping_infinity};
use crate::{Error, Expr, Result};

pub(super) fn add(call: Call) -> Result<Expr> {
    let mut call = call.arity(2..=2)?;
    let rank = |given: Type| (given.has_date(), matches!(given, Time(_)), given.is_interval());
    if rank(call.type_of(0)) < rank(call.type_of(1)) {
        call.args.swap(0, 1);
    }
    if let (Date, Time(_)) = (call.type_of(0), call.type_of(1)) {
        let call = call.takes(&[Type::TIMESTAMP, Type::TIME])?.fallible();
        return call.returns(Type::TIMESTAMP, |args| keeping_infinity(args, 0, exact_kernel::<Add>));
    }
    shift::<false>(call)
}

pub(super) fn subtract(call: Call) -> Result<Expr> {
    let call = call.arity(1..=2)?.fallible().costs(cost::SCALAR);
    if call.args.len() == 1 {
        return call.takes(&[Type::Interval])?.returns(Type::Interval, |args| {
            let value = args.get::<IntervalMonthDayNano>(0);
            each(args, "-", |row| value(row).checked_neg())
        });
    }
    if !call.type_of(1).has_date() {
        return shift::<true>(call);
    }
    match call.common_type().map_err(|_| call.mismatch())? {
        Date => call.convert_all(&Date)?.can_fail(false).costs(cost::VECTOR).returns(Int64, exact_kernel::<Subtract>),
        timestamp => call.convert_all(&timestamp.in_microseconds())?.returns(Type::Interval, difference),
    }
}

/// Computes each row that is not NULL. Where there is no result, the operator has overflowed.
fn each<T: ArrowNativeType>(args: &Args, symbol: &str, f: impl Fn(usize) -> Option<T>) -> Result<ArrayRef> {
    args.each(|row| f(row).ok_or_else(|| overflow(args, row, symbol)))
}

fn difference(args: &Args) -> Result<ArrayRef> {
    let (a, b) = (args.get::<i64>(0), args.get::<i64>(1));
    if let Some(row) = first_infinite(args) {
        return Err(Error::Value(format!("{} is no interval", args.show(row, " - "))));
    }
    match args.types[0].zone() {
        Some(zone) => each(args, "-", |row| time::stored(zone.elapsed(b(row), a(row))?)),
        None => each(args, "-", |row| time::stored(Interval::elapsed(a(row).checked_sub(b(row))?))),
    }
}

/// Moves a date, time or interval forward or back by the second argument.
fn shift<const BACK: bool>(call: Call) -> Result<Expr> {
    let (call, symbol) = (call.fallible().costs(cost::SCALAR), if BACK { "-" } else { "+" });
    let step = |stored| if BACK { -time::interval(stored) } else { time::interval(stored) };
    match call.type_of(0) {
        Date if !call.type_of(1).is_interval() && !is_written_text(&call.args[1]) => {
            let kernel = if BACK { exact_kernel::<Subtract> } else { exact_kernel::<Add> };
            call.takes(&[Date, Int32])?.costs(cost::VECTOR).returns(Date, move |args| keeping_infinity(args, 0, kernel))
        }
        nanos @ Timestamp(TimeUnit::Nanosecond, _) => {
            let zone = nanos.zone();
            call.takes(&[nanos.clone(), Type::Interval])?.returns(nanos, move |args| {
                let (start, by) = (args.get::<i64>(0), args.get(1));
                let moved = |row| {
                    let (whole, by) = (start(row).div_euclid(1000), step(by(row)));
                    let micros = match &zone {
                        Some(zone) => zone.shift(whole, by),
                        None => Calendar::Gregorian.shift(whole, by),
                    }?;
                    micros.checked_mul(1000)?.checked_add(start(row).rem_euclid(1000))
                };
                keeping_infinity(args, 0, |args| each(args, symbol, moved))
            })
        }
        given if given.is_instant() => {
            let (instant, zone) = (given.in_microseconds(), given.zone().unwrap_or(TimeZone::UTC));
            call.takes(&[instant.clone(), Type::Interval])?.returns(instant, move |args| {
                let (start, by) = (args.get::<i64>(0), args.get(1));
                keeping_infinity(args, 0, |args| each(args, symbol, |row| zone.shift(start(row), step(by(row)))))
            })
        }
        given if given.has_date() => {
            let (timestamp, calendar) = (given.in_microseconds(), given.calendar());
            call.takes(&[timestamp.clone(), Type::Interval])?.returns(timestamp, move |args| {
                let (start, by) = (args.get::<i64>(0), args.get(1));
                keeping_infinity(args, 0, |args| each(args, symbol, |row| calendar.shift(start(row), step(by(row)))))
            })
        }
        Time(_) => call.takes(&[Type::TIME, Type::Interval])?.returns(Type::TIME, move |args| {
            let (start, by) = (args.get::<i64>(0), args.get(1));
            args.each(|row| Ok((start(row) % DAY + step(by(row)).micros).rem_euclid(DAY)))
        }),
        _ => call.takes(&[Type::Interval, Type::Interval])?.returns(Type::Interval, move |args| {
            let (start, by) = (args.get(0), args.get(1));
            each(args, symbol, |row| time::stored(time::interval(start(row)).checked_add(step(by(row)))?))
        }),
    }
}

pub(super) fn multiply(mut call: Call) -> Result<Expr> {
    if call.type_of(1).is_interval() {
        call.args.swap(0, 1);
    }
    call.takes(&[Type::Interval, Float64])?.fallible().returns(Type::Interval, |args| {
        let (value, factor) = (args.get(0), args.get::<f64>(1));
        each(args, "*", |row| time::stored(time::interval(value(row)).scaled(|field| field * factor(row))?))
    })
}

pub(super) fn divide(call: Call) -> Result<Expr> {
    call.takes(&[Type::Interval, Float64])?.fallible().returns(Type::Interval, |args| {
        let (value, divisor) = (args.get(0), args.get::<f64>(1));
        args.each(|row| match divisor(row) {
            0.0 => Err(division_by_zero(args, row, "/")),
            divisor => {
                let quotient = time::interval(value(row)).scaled(|field| field / divisor);
                quotient.and_then(time::stored).ok_or_else(|| overflow(args, row, "/"))
            }
        })
    })
}

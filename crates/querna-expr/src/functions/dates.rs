//! Functions that make, round and subtract dates, times and intervals.

use std::time::{SystemTime, UNIX_EPOCH};

use arrow::array::ArrayRef;
use arrow::datatypes::ArrowNativeType;
use querna_time::{Calendar, DAY, Date, Interval, MILLISECOND, MINUTE, SECOND, TimeZone};

use super::date_parts::as_date;
use crate::Type::{self, CalendarTime, Float64, Int64, Text, Timestamp};
use crate::args::Args;
use crate::function::{Call, Definition, cost, define};
use crate::time::{self, keeping_infinity, null_at_infinity};
use crate::{Error, Expr, Result, Scalar};

pub(super) const FUNCTIONS: &[Definition] = &[
    define(
        "now current_timestamp get_current_timestamp transaction_timestamp",
        "",
        "The instant at which the query was planned.",
        now,
    ),
    define("today current_date", "", "Today's date in UTC.", |call| now(call)?.coerce(&Type::Date)),
    define("make_date", "year, month, day", "The date.", |call| {
        let call = call.takes(&[Int64, Int64, Int64])?.fallible();
        call.returns(Type::Date, |args| each(args, |row| date_from(args, row)))
    }),
    define("make_time", "hour, minute, seconds", "The time.", |call| {
        let call = call.takes(&[Int64, Int64, Float64])?.fallible();
        call.returns(Type::TIME, |args| each(args, |row| time_from(args, 0, row)))
    }),
    define(
        "make_timestamp",
        "year, month, day, hour, minute, seconds",
        "The timestamp; or from one argument, microseconds since 1970.",
        make_timestamp,
    ),
    define("to_timestamp", "seconds", "The instant so many seconds after the start of 1970.", |call| {
        call.takes(&[Float64])?
            .fallible()
            .returns(Type::timestamp_tz(), |args| each(args, |row| whole(args.get::<f64>(0)(row) * SECOND as f64)))
    }),
    define("days_in_month", "date", "The number of days in the month.", |call| {
        Expr::call("day", vec![Expr::call("last_day", call.args)?])
    }),
    define("last_day", "date", "The last day of the month.", last_day),
    define(
        "date_trunc datetrunc",
        "part, x",
        "The start of the year, quarter, month, week, day, hour or other part.",
        date_trunc,
    ),
    define(
        "time_bucket",
        "width, x[, origin]",
        "The start of the bucket. The third argument is a bucket's start, or an interval to shift them by.",
        time_bucket,
    ),
    define("date_add", "x, interval", "`x + interval`.", |call| Expr::call("+", call.arity(2..=2)?.args)),
    define("date_diff datediff", "part, from, to", "How many boundaries of the part lie between two times.", |call| {
        between(call, Calendar::boundaries_between)
    }),
    define("date_sub datesub", "part, from, to", "How many whole parts lie between two times.", |call| {
        between(call, Calendar::units_between)
    }),
    define("age", "[to, ]from", "The years, months, days and time since `from`, by default until today.", age),
    define(
        "timezone",
        "zone, x",
        "`x AT TIME ZONE zone`: an instant as that zone's clocks show it, or the reverse.",
        timezone,
    ),
    define("to_years", "n", "An interval of years.", to_interval),
    define("to_quarters", "n", "An interval of quarters.", to_interval),
    define("to_months", "n", "An interval of months.", to_interval),
    define("to_weeks", "n", "An interval of weeks.", to_interval),
    define("to_days", "n", "An interval of days.", to_interval),
    define("to_hours", "n", "An interval of hours.", to_interval),
    define("to_minutes", "n", "An interval of minutes.", to_interval),
    define("to_seconds", "x", "An interval of seconds.", to_interval),
    define("to_milliseconds", "x", "An interval of milliseconds.", to_interval),
    define("to_microseconds", "n", "An interval of microseconds.", to_interval),
];

/// Computes each row that is not NULL. Where there is no result, that is an error.
fn each<T: ArrowNativeType>(args: &Args, f: impl Fn(usize) -> Option<T>) -> Result<ArrayRef> {
    args.each(|row| {
        f(row).ok_or_else(|| Error::Value(format!("({}) gives no valid {}", args.show(row, ", "), args.data_type)))
    })
}

fn now(call: Call) -> Result<Expr> {
    call.takes(&[])?;
    let micros = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_micros() as i128);
    Scalar::from_stored_integer(Type::timestamp_tz(), micros)
        .map(Expr::literal)
        .ok_or_else(|| Error::Overflow("the system's clock".into()))
}

fn whole(value: f64) -> Option<i64> {
    (value.abs() < i64::MAX as f64).then(|| value.round_ties_even() as i64)
}

fn date_from(args: &Args, row: usize) -> Option<i32> {
    Calendar::Gregorian.day(Date::new(args.get(0)(row), args.get(1)(row), args.get(2)(row))?)
}

fn time_from(args: &Args, first: usize, row: usize) -> Option<i64> {
    let (hour, minute) = (args.get::<i64>(first)(row), args.get::<i64>(first + 1)(row));
    let micros = whole(args.get::<f64>(first + 2)(row) * SECOND as f64)?;
    let is_valid = (0..=24).contains(&hour) && (0..60).contains(&minute) && (0..=MINUTE).contains(&micros);
    is_valid.then(|| (hour * 60 + minute) * MINUTE + micros).filter(|&time| time <= DAY)
}

fn make_timestamp(call: Call) -> Result<Expr> {
    if call.args.len() == 1 {
        return call.takes(&[Int64])?.returns(Type::TIMESTAMP, |args| args.finish(args.values::<i64>(0).to_vec()));
    }
    call.takes(&[Int64, Int64, Int64, Int64, Int64, Float64])?.fallible().returns(Type::TIMESTAMP, |args| {
        each(args, |row| i64::from(date_from(args, row)?).checked_mul(DAY)?.checked_add(time_from(args, 3, row)?))
    })
}

/// Only the Gregorian calendar has a type for dates. In the others, the result is the start of the day.
fn last_day(call: Call) -> Result<Expr> {
    let call = as_date(call)?.fallible();
    let (data_type, calendar) = (call.type_of(0), call.type_of(0).calendar());
    let last = move |date: Date| calendar.month_start(date.months() + 1) - 1;
    call.returns(data_type, move |args| {
        null_at_infinity(args, |args| match args.data_type {
            Type::Date => each(args, |row| i32::try_from(last(calendar.date(args.get(0)(row)))).ok()),
            _ => each(args, |row| last(calendar.date_at(args.get(0)(row))).checked_mul(DAY)),
        })
    })
}

fn unit(call: &Call) -> Result<Interval> {
    let part = call.constant_text(0, "part")?;
    Interval::unit(&part).ok_or_else(|| Error::Type(format!("{} does not know the part '{part}'", call.name)))
}

fn date_trunc(call: Call) -> Result<Expr> {
    let (unit, timestamp) = (unit(&call)?, call.type_of(1).in_microseconds());
    let mut call = call.arity(2..=2)?.costs(cost::SCALAR).fallible();
    if unit.micros == 0 && matches!(call.type_of(1), Timestamp(..)) {
        call = call.convert(1, &Type::Date)?;
    }
    let calendar = timestamp.calendar();
    let origin = calendar.unit_origin(unit);
    call.expect(1, &timestamp)?.returns(timestamp, move |args| {
        let value = args.get(1);
        keeping_infinity(args, 1, |args| match calendar {
            Calendar::Gregorian => each(args, |row| Calendar::Gregorian.bucket(value(row), unit, origin)),
            _ => each(args, |row| calendar.bucket(value(row), unit, origin)),
        })
    })
}

fn time_bucket(call: Call) -> Result<Expr> {
    let (given, is_shifted) = (call.type_of(1), call.type_of(2).is_interval());
    let is_date = given == Type::Date && !matches!(call.type_of(2), Timestamp(..));
    let (timestamp, calendar) = (given.in_microseconds(), given.calendar());
    let third = if is_shifted { Type::Interval } else { timestamp.clone() };
    let call = call.takes_up_to(2, &[Type::Interval, timestamp.clone(), third])?.fallible().costs(cost::SCALAR);
    let usual_origin = calendar.bucket_origin();
    let start = call.returns(timestamp, move |args| {
        let (widths, value) = (args.get(0), args.get::<i64>(1));
        let width = |row| time::interval(widths(row));
        let is_valid =
            |width: Interval| width.span() > 0 && (width.months == 0 || (width.days, width.micros) == (0, 0));
        if (0..args.arrays[0].len()).any(|row| !args.is_null(0, row) && !is_valid(width(row))) {
            return Err(Error::Value(
                "the width of time_bucket must be positive, and either all months or none".into(),
            ));
        }
        keeping_infinity(args, 1, |args| match args.len() {
            2 => each(args, |row| calendar.bucket(value(row), width(row), usual_origin)),
            _ if is_shifted => each(args, |row| {
                let shift = time::interval(args.get(2)(row));
                calendar.shift(calendar.bucket(calendar.shift(value(row), -shift)?, width(row), usual_origin)?, shift)
            }),
            _ => null_at_infinity(args, |args| {
                each(args, |row| calendar.bucket(value(row), width(row), args.get(2)(row)))
            }),
        })
    })?;
    if is_date { start.coerce(&Type::Date) } else { Ok(start) }
}

/// The type in which the times among the arguments are subtracted.
fn common_timestamp(call: &Call) -> Type {
    let mut types = call.args.iter().map(|arg| &arg.data_type);
    types.find(|given| matches!(given, CalendarTime(_))).cloned().unwrap_or(Type::TIMESTAMP)
}

fn between(call: Call, count: fn(Calendar, Interval, i64, i64) -> Option<i64>) -> Result<Expr> {
    let moment = if matches!(call.type_of(1), Type::Time(_)) { Type::TIME } else { common_timestamp(&call) };
    let (unit, calendar) = (unit(&call)?, moment.calendar());
    call.takes(&[Text, moment.clone(), moment])?.fallible().costs(cost::SCALAR).returns(Int64, move |args| {
        let (from, to) = (args.get(1), args.get(2));
        null_at_infinity(args, |args| each(args, |row| count(calendar, unit, from(row), to(row))))
    })
}

fn age(mut call: Call) -> Result<Expr> {
    if call.args.len() == 1 {
        call.args.insert(0, Expr::call("today", Vec::new())?);
    }
    let timestamp = common_timestamp(&call);
    let calendar = timestamp.calendar();
    call.takes(&[timestamp.clone(), timestamp])?.fallible().returns(Type::Interval, move |args| {
        let (to, from) = (args.get(0), args.get(1));
        null_at_infinity(args, |args| each(args, |row| time::stored(calendar.age(from(row), to(row)))))
    })
}

fn timezone(call: Call) -> Result<Expr> {
    let (given, result) = match call.type_of(1) {
        instant @ Timestamp(_, Some(_)) => (instant.in_microseconds(), Type::TIMESTAMP),
        _ => (Type::TIMESTAMP, Type::timestamp_tz()),
    };
    let convert = if result == Type::TIMESTAMP { TimeZone::local } else { TimeZone::instant };
    call.takes(&[Text, given])?.fallible().returns(result, move |args| {
        let (name, value) = (args.text(0), args.get(1));
        let (mut last_name, mut zone) = (None, TimeZone::UTC);
        keeping_infinity(args, 1, |args| {
            args.each(|row| {
                if last_name.replace(name(row)) != Some(name(row)) {
                    zone = TimeZone::named(name(row)).map_err(|unknown| Error::Value(unknown.to_string()))?;
                }
                convert(&zone, value(row)).ok_or_else(|| Error::Overflow(format!("timezone({})", args.show(row, ", "))))
            })
        })
    })
}

/// The function's name says the unit. Only seconds and milliseconds come in fractions.
fn to_interval(call: Call) -> Result<Expr> {
    let unit = Interval::unit(call.name.trim_start_matches("to_")).ok_or_else(|| call.mismatch())?;
    if matches!(unit.micros, SECOND | MILLISECOND) {
        return call.takes(&[Float64])?.fallible().returns(Type::Interval, move |args| {
            each(args, |row| time::stored(Interval::micros(whole(args.get::<f64>(0)(row) * unit.micros as f64)?)))
        });
    }
    call.takes(&[Int64])?.fallible().returns(Type::Interval, move |args| {
        let count = args.get::<i64>(0);
        each(args, |row| time::stored(unit.checked_mul(count(row))?))
    })
}

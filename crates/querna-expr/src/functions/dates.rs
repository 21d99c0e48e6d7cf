//! Functions that make dates, times and intervals.

use std::time::{SystemTime, UNIX_EPOCH};

use arrow::array::ArrayRef;
use arrow::datatypes::{ArrowNativeType, TimeUnit};
use querna_time::{Calendar, DAY, Date, Interval, MILLISECOND, MINUTE, SECOND, TimeZone};

use super::date_parts::{as_date, of_offset};
use super::lambdas::with_value;
use crate::Type::{self, Float64, Int64, Text, Timestamp};
use crate::args::Args;
use crate::function::{Call, Definition, define};
use crate::time::{self, keeping_infinity, null_at_infinity};
use crate::{Error, Expr, Result, Scalar};

pub(super) const FUNCTIONS: &[Definition] = &[
    define(
        "now current_timestamp get_current_timestamp transaction_timestamp",
        "",
        "The instant at which the query was planned.",
        now,
    ),
    define("today current_date", "", "Today's date in the session's zone.", |call| now(call)?.coerce(&Type::Date)),
    define("ago", "interval", "The instant so long before now.", |call| {
        let [interval] = call.takes(&[Type::Interval])?.into_args()?;
        Expr::call("-", vec![Expr::call("now", Vec::new())?, interval])
    }),
    define("make_date", "year, month, day", "The date; or from a struct of those, or from days since 1970.", make_date),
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
    define("make_timestamp_ms", "milliseconds", "The timestamp so long after the start of 1970.", |call| {
        Expr::call("epoch_ms", call.takes(&[Int64])?.args)
    }),
    define("make_timestamp_ns", "nanoseconds", "Likewise, a TIMESTAMP_NS.", |call| {
        from_ticks(call, Timestamp(TimeUnit::Nanosecond, None))
    }),
    define(
        "make_timestamptz",
        "year, month, day, hour, minute, seconds[, zone]",
        "The instant at which a zone's clocks show that; or from one argument, microseconds since 1970.",
        |mut call| match call.args.len() {
            1 => from_ticks(call, Type::session_instant()),
            6 => Expr::call("make_timestamp", call.args)?.cast(Type::session_instant()),
            7 => Expr::call("timezone", vec![call.args.remove(6), Expr::call("make_timestamp", call.args)?]),
            _ => Err(call.mismatch()),
        },
    ),
    define("to_timestamp", "seconds", "The instant so many seconds after the start of 1970.", |call| {
        call.takes(&[Float64])?
            .fallible()
            .returns(Type::session_instant(), |args| each(args, |row| whole(args.get::<f64>(0)(row) * SECOND as f64)))
    }),
    define("days_in_month", "date", "The number of days in the month.", |call| {
        Expr::call("day", vec![Expr::call("last_day", call.args)?])
    }),
    define("last_day", "date", "The last day of the month.", last_day),
    define("date_add", "x, interval", "`x + interval`.", |call| Expr::call("+", call.arity(2..=2)?.args)),
    define(
        "timezone",
        "[zone, ]x",
        "`x AT TIME ZONE zone`: an instant as that zone's clocks show it, or the reverse. With no zone, the seconds by which the clocks are ahead of UTC.",
        timezone,
    ),
    define("normalized_interval", "interval", "With 24 hours carried into a day, and 30 days into a month.", |call| {
        call.takes(&[Type::Interval])?.fallible().returns(Type::Interval, |args| {
            each(args, |row| {
                let Interval { months, days, micros } = time::interval(args.get(0)(row));
                let days = days + micros.div_euclid(DAY);
                let (months, days) = (months + days.div_euclid(30), days.rem_euclid(30));
                time::stored(Interval { months, days, micros: micros.rem_euclid(DAY) })
            })
        })
    }),
    define("to_millennia", "n", "An interval of millennia.", to_interval),
    define("to_centuries", "n", "An interval of centuries.", to_interval),
    define("to_decades", "n", "An interval of decades.", to_interval),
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
pub(super) fn each<T: ArrowNativeType>(args: &Args, f: impl Fn(usize) -> Option<T>) -> Result<ArrayRef> {
    args.each(|row| {
        f(row).ok_or_else(|| Error::Value(format!("({}) gives no valid {}", args.show(row, ", "), args.data_type)))
    })
}

fn now(call: Call) -> Result<Expr> {
    call.takes(&[])?;
    let micros = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_micros() as i128);
    Scalar::from_stored_integer(Type::session_instant(), micros)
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

fn make_date(call: Call) -> Result<Expr> {
    match &call.args[..] {
        [fields] if matches!(fields.data_type, Type::Struct(_)) => with_value(fields.clone(), |fields| {
            let field = |name| Expr::call("struct_extract", vec![fields.clone(), Expr::literal(name)]);
            Expr::call("make_date", vec![field("year")?, field("month")?, field("day")?])
        }),
        [_] => call.takes(&[Type::Int32])?.returns(Type::Date, |args| args.finish(args.values::<i32>(0).to_vec())),
        _ => call
            .takes(&[Int64, Int64, Int64])?
            .fallible()
            .returns(Type::Date, |args| each(args, |row| date_from(args, row))),
    }
}

fn from_ticks(call: Call, data_type: Type) -> Result<Expr> {
    call.takes(&[Int64])?.returns(data_type, |args| args.finish(args.values::<i64>(0).to_vec()))
}

fn make_timestamp(call: Call) -> Result<Expr> {
    if call.args.len() == 1 {
        return from_ticks(call, Type::TIMESTAMP);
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

fn timezone(call: Call) -> Result<Expr> {
    if call.args.len() == 1 {
        return of_offset(call, |offset| offset / SECOND);
    }
    let (given, result) = match call.type_of(1) {
        instant @ Timestamp(_, Some(_)) => (instant.in_microseconds(), Type::TIMESTAMP),
        _ => (Type::TIMESTAMP, Type::session_instant()),
    };
    let convert = if result == Type::TIMESTAMP { TimeZone::local } else { TimeZone::instant };
    call.takes(&[Text, given])?.fallible().returns(result, move |args| {
        let (name, value) = (args.text(0), args.get(1));
        let (mut last_name, mut zone) = (None, TimeZone::UTC);
        keeping_infinity(args, 1, |args| {
            args.each(|row| {
                if last_name.replace(name(row)) != Some(name(row)) {
                    zone = time::named_zone(name(row))?;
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

//! Functions that make, round and subtract dates, times and intervals.

use std::time::{SystemTime, UNIX_EPOCH};

use arrow::array::ArrayRef;
use arrow::datatypes::ArrowNativeType;

use super::date_parts::as_date;
use super::time_arithmetic::micros_type;
use crate::Type::{self, *};
use crate::args::Args;
use crate::calendar::{self, Civil, DAY, MINUTE, SECOND, Zone, date_of, month_length, month_start, parts};
use crate::cast::interval_unit;
use crate::function::{Call, Definition, cost, define};
use crate::{Error, Expr, Result, Scalar};

/// Monday 3 January 2000, from which buckets of days and less are counted.
const BUCKET_ORIGIN: i64 = 10_959 * DAY;

pub(super) const FUNCTIONS: &[Definition] = &[
    define(
        "now current_timestamp get_current_timestamp transaction_timestamp",
        "",
        "The instant at which the query was planned.",
        now,
    ),
    define("today current_date", "", "Today's date in UTC.", |call| now(call)?.coerce(&Date)),
    define("make_date", "year, month, day", "The date.", |call| {
        call.takes(&[Int64, Int64, Int64])?.fallible().returns(Date, |args| each(args, |row| date_from(args, row)))
    }),
    define("make_time", "hour, minute, seconds", "The time.", |call| {
        call.takes(&[Int64, Int64, Float64])?
            .fallible()
            .returns(Type::TIME, |args| each(args, |row| time_from(args, 0, row)))
    }),
    define(
        "make_timestamp",
        "year, month, day, hour, minute, seconds",
        "The timestamp; or from one argument, microseconds since 1970.",
        |call| {
            if call.args.len() == 1 {
                return call
                    .takes(&[Int64])?
                    .returns(Type::TIMESTAMP, |args| args.finish(args.values::<i64>(0).to_vec()));
            }
            call.takes(&[Int64, Int64, Int64, Int64, Int64, Float64])?.fallible().returns(Type::TIMESTAMP, |args| {
                each(args, |row| {
                    i64::from(date_from(args, row)?).checked_mul(DAY)?.checked_add(time_from(args, 3, row)?)
                })
            })
        },
    ),
    define("to_timestamp", "seconds", "The instant so many seconds after the start of 1970.", |call| {
        call.takes(&[Float64])?
            .fallible()
            .returns(Type::timestamp_tz(), |args| each(args, |row| whole(args.get::<f64>(0)(row) * SECOND as f64)))
    }),
    define("days_in_month", "date", "The number of days in the month.", |call| {
        Expr::call("day", vec![Expr::call("last_day", call.args)?])
    }),
    define("last_day", "date", "The last day of the month.", |call| {
        as_date(call)?.fallible().returns(Date, |args| {
            each(args, |row| i32::try_from(month_start(Civil::of(args.get(0)(row)).months() + 1) - 1).ok())
        })
    }),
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
        between(call, |(months, days, micros), from, to| match months {
            0 if days > 0 => Some(i64::from(date_of(to) - date_of(from)) / days),
            0 => to.div_euclid(micros).checked_sub(from.div_euclid(micros)),
            _ => Some(months_of(to).div_euclid(months) - months_of(from).div_euclid(months)),
        })
    }),
    define("date_sub datesub", "part, from, to", "How many whole parts lie between two times.", |call| {
        between(call, |(months, days, micros), from, to| {
            if months == 0 {
                return Some(to.checked_sub(from)? / (days * DAY + micros));
            }
            let (early, late) = (from.min(to), from.max(to));
            let crossed = months_of(late) - months_of(early);
            let whole = crossed - i64::from(calendar::shift(early, (crossed, 0, 0))? > late);
            Some(if from <= to { whole } else { -whole } / months)
        })
    }),
    define(
        "age",
        "[to, ]from",
        "The years, months, days and time since `from`, by default until today.",
        |mut call| {
            if call.args.len() == 1 {
                call.args.insert(0, Expr::call("today", Vec::new())?);
            }
            call.takes(&[Type::TIMESTAMP, Type::TIMESTAMP])?
                .fallible()
                .returns(Type::Interval, |args| each(args, |row| age(args.get(0)(row), args.get(1)(row))))
        },
    ),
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
    calendar::date(args.get(0)(row), args.get(1)(row), args.get(2)(row))
}

fn time_from(args: &Args, first: usize, row: usize) -> Option<i64> {
    let (hour, minute) = (args.get::<i64>(first)(row), args.get::<i64>(first + 1)(row));
    let micros = whole(args.get::<f64>(first + 2)(row) * SECOND as f64)?;
    let is_valid = (0..=24).contains(&hour) && (0..60).contains(&minute) && (0..=MINUTE).contains(&micros);
    is_valid.then(|| (hour * 60 + minute) * MINUTE + micros).filter(|&time| time <= DAY)
}

fn months_of(timestamp: i64) -> i64 {
    Civil::of(date_of(timestamp)).months()
}

fn unit(call: &Call) -> Result<(i64, i64, i64)> {
    let part = call.constant_text(0, "part")?;
    interval_unit(&part).ok_or_else(|| Error::Type(format!("{} does not know the part '{part}'", call.name)))
}

/// The start of the bucket that holds a timestamp, if one bucket starts at `origin`.
fn bucket(timestamp: i64, (months, days, micros): (i64, i64, i64), origin: i64) -> Option<i64> {
    if months == 0 {
        let width = days.checked_mul(DAY)?.checked_add(micros)?;
        return timestamp.checked_sub(timestamp.checked_sub(origin)?.checked_rem_euclid(width)?);
    }
    let month = months_of(timestamp);
    month_start(month - (month - months_of(origin)).rem_euclid(months)).checked_mul(DAY)
}

fn date_trunc(call: Call) -> Result<Expr> {
    let (unit, timestamp) = (unit(&call)?, micros_type(&call.type_of(1)));
    let origin = if unit.0 > 0 { month_start(0) * DAY } else { BUCKET_ORIGIN };
    let mut call = call.arity(2..=2)?.costs(cost::SCALAR).fallible();
    if unit.2 == 0 && matches!(call.type_of(1), Timestamp(..)) {
        call = call.convert(1, &Date)?;
    }
    call.expect(1, &timestamp)?.returns(timestamp, move |args| {
        let value = args.get(1);
        each(args, |row| bucket(value(row), unit, origin))
    })
}

fn time_bucket(call: Call) -> Result<Expr> {
    let (given, is_shifted) = (call.type_of(1), matches!(call.type_of(2), Interval | Duration(_)));
    let (timestamp, is_date) = (micros_type(&given), given == Date && !matches!(call.type_of(2), Timestamp(..)));
    let call = call.takes_up_to(
        2,
        &[Type::Interval, timestamp.clone(), if is_shifted { Type::Interval } else { timestamp.clone() }],
    )?;
    let start = call.fallible().costs(cost::SCALAR).returns(timestamp, move |args| {
        let (width, value) = (args.get(0), args.get::<i64>(1));
        let is_valid = |(months, days, micros)| {
            if months == 0 {
                i128::from(days) * i128::from(DAY) + i128::from(micros) > 0
            } else {
                months > 0 && (days, micros) == (0, 0)
            }
        };
        if (0..args.arrays[0].len()).any(|row| !args.is_null(0, row) && !is_valid(parts(width(row)))) {
            return Err(Error::Value(
                "the width of time_bucket must be positive, and either all months or none".into(),
            ));
        }
        each(args, |row| {
            let origin = if args.len() == 3 && !is_shifted { args.get(2)(row) } else { BUCKET_ORIGIN };
            let (months, days, micros) = if is_shifted { parts(args.get(2)(row)) } else { (0, 0, 0) };
            let start = bucket(calendar::shift(value(row), (-months, -days, -micros))?, parts(width(row)), origin)?;
            calendar::shift(start, (months, days, micros))
        })
    })?;
    if is_date { start.coerce(&Date) } else { Ok(start) }
}

type Count = fn((i64, i64, i64), i64, i64) -> Option<i64>;

fn between(call: Call, count: Count) -> Result<Expr> {
    let unit = unit(&call)?;
    let moment = if matches!(call.type_of(1), Time(_)) { Type::TIME } else { Type::TIMESTAMP };
    call.takes(&[Text, moment.clone(), moment])?.fallible().costs(cost::SCALAR).returns(Int64, move |args| {
        let (from, to) = (args.get(1), args.get(2));
        each(args, |row| count(unit, from(row), to(row)))
    })
}

/// Subtracts field by field, borrowing the days of the earlier month.
fn age(to: i64, from: i64) -> Option<arrow::datatypes::IntervalMonthDayNano> {
    let (sign, early, late) = (if to < from { -1 } else { 1 }, from.min(to), from.max(to));
    let (first, last) = (Civil::of(date_of(early)), Civil::of(date_of(late)));
    let micros = late.rem_euclid(DAY) - early.rem_euclid(DAY);
    let days = i64::from(last.day) - i64::from(first.day) - i64::from(micros < 0);
    let months = last.months() - first.months() - i64::from(days < 0);
    calendar::interval(
        sign * months,
        sign * (days + i64::from(days < 0) * month_length(first.months())),
        sign * micros.rem_euclid(DAY),
    )
}

fn timezone(call: Call) -> Result<Expr> {
    let given = micros_type(&call.type_of(1));
    let is_instant = given != Type::TIMESTAMP;
    call.takes(&[Text, given])?.fallible().returns(
        if is_instant { Type::TIMESTAMP } else { Type::timestamp_tz() },
        move |args| {
            let (name, value, mut last) = (args.text(0), args.get(1), None);
            args.each(|row| {
                let zone = match last {
                    Some((known, zone)) if known == name(row) => zone,
                    _ => last.insert((name(row), Zone::named(name(row))?)).1,
                };
                let result = if is_instant { zone.local(value(row)) } else { zone.instant(value(row)) };
                result.ok_or_else(|| Error::Overflow(format!("timezone({})", args.show(row, ", "))))
            })
        },
    )
}

/// The function's name says the unit. Only seconds and milliseconds come in fractions.
fn to_interval(call: Call) -> Result<Expr> {
    let (months, days, micros) = interval_unit(call.name.trim_start_matches("to_")).ok_or_else(|| call.mismatch())?;
    if micros == SECOND || micros == 1000 {
        return call.takes(&[Float64])?.fallible().returns(Type::Interval, move |args| {
            each(args, |row| calendar::interval(0, 0, whole(args.get::<f64>(0)(row) * micros as f64)?))
        });
    }
    call.takes(&[Int64])?.fallible().returns(Type::Interval, move |args| {
        let count = args.get::<i64>(0);
        each(args, |row| {
            calendar::interval(
                count(row).checked_mul(months)?,
                count(row).checked_mul(days)?,
                count(row).checked_mul(micros)?,
            )
        })
    })
}

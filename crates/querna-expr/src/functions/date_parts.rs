//! The parts of dates, times and intervals.

use super::time_arithmetic::micros_type;
use crate::Type::{self, *};
use crate::calendar::{self, Civil, HOUR, MINUTE, MONTHS, SECOND, WEEKDAYS, iso_week, weekday};
use crate::cast::{divide_rounding, interval_unit};
use crate::coerce::is_written_text;
use crate::function::{Call, Definition, cost, define};
use crate::{Error, Expr, Result};

pub(super) const FUNCTIONS: &[Definition] = &[
    define(
        "date_part datepart",
        "part, x",
        "A part by its name below, also written `extract(part FROM x)`.",
        date_part,
    ),
    define("year", "x", "The year.", |call| {
        if is_text(&call) {
            return of_text(call, |year, _, _| year);
        }
        of_date(call, |date| Civil::of(date).year.into(), Some(|months, _| months / 12))
    }),
    define("quarter", "x", "The quarter, from 1.", |call| {
        if is_text(&call) {
            return of_text(call, |_, month, _| (month + 2) / 3);
        }
        of_date(call, |date| Civil::of(date).month.div_ceil(3).into(), Some(|months, _| months % 12 / 3 + 1))
    }),
    define("month", "x", "The month, from 1.", |call| {
        if is_text(&call) {
            return of_text(call, |_, month, _| month);
        }
        of_date(call, |date| Civil::of(date).month.into(), Some(|months, _| months % 12))
    }),
    define("day dayofmonth", "x", "The day of the month.", |call| {
        if is_text(&call) {
            return of_text(call, |_, _, day| day);
        }
        of_date(call, |date| Civil::of(date).day.into(), Some(|_, days| days))
    }),
    define("decade", "x", "The year divided by ten.", |call| {
        rare(call, |date| year(date) / 10, Some(|months, _| months / 120))
    }),
    define("century", "x", "The century. The 21st starts in 2001.", |call| {
        rare(call, |date| ordinal(date, 100), Some(|months, _| months / 1200))
    }),
    define("millennium", "x", "The millennium. The third starts in 2001.", |call| {
        rare(call, |date| ordinal(date, 1000), Some(|months, _| months / 12_000))
    }),
    define("era", "x", "1 from the year 1 on, and 0 before.", |call| rare(call, |date| (year(date) > 0).into(), None)),
    define("dayofweek weekday", "x", "The day of the week, with Sunday as 0.", |call| rare(call, weekday, None)),
    define("isodow", "x", "The day of the week, with Monday as 1.", |call| {
        rare(call, |date| (weekday(date) + 6) % 7 + 1, None)
    }),
    define("dayofyear", "x", "The day of the year, from 1.", |call| rare(call, calendar::day_of_year, None)),
    define("week weekofyear", "x", "The ISO week.", |call| rare(call, |date| iso_week(date).1, None)),
    define("isoyear", "x", "The year of the ISO week.", |call| rare(call, |date| iso_week(date).0, None)),
    define("yearweek", "x", "The ISO year and week, as in 202053.", |call| {
        rare(call, |date| iso_week(date).0 * 100 + iso_week(date).1 * if iso_week(date).0 > 0 { 1 } else { -1 }, None)
    }),
    define("hour", "x", "The hour.", |call| of_time(call, |micros| micros / HOUR)),
    define("minute", "x", "The minute.", |call| of_time(call, |micros| micros % HOUR / MINUTE)),
    define("second", "x", "The whole seconds.", |call| of_time(call, |micros| micros % MINUTE / SECOND)),
    define("millisecond", "x", "The seconds in milliseconds.", |call| of_time(call, |micros| micros % MINUTE / 1000)),
    define("microsecond", "x", "The seconds in microseconds.", |call| of_time(call, |micros| micros % MINUTE)),
    define("epoch", "x", "The seconds since 1970, or in a time or an interval.", |call| {
        if !matches!(call.type_of(0), Interval | Duration(_)) {
            return in_micros(call)?.returns(Float64, |args| args.map(|micros: i64| micros as f64 / SECOND as f64));
        }
        call.takes(&[Type::Interval])?.returns(Float64, |args| {
            args.each(|row| {
                let (months, days, micros) = calendar::parts(args.get(0)(row));
                let days = (months / 12) as f64 * 365.25 + (months % 12 * 30 + days) as f64;
                Ok(days * 86_400.0 + micros as f64 / SECOND as f64)
            })
        })
    }),
    define("epoch_ms", "x", "The milliseconds since 1970; or from those, the timestamp.", |call| {
        if call.type_of(0).is_integer() {
            let [millis] = call.takes(&[Int64])?.into_args()?;
            return Expr::call("make_timestamp", vec![Expr::call("*", vec![millis, Expr::literal(1000)])?]);
        }
        in_micros(call)?.returns(Int64, |args| args.each(|row| Ok(divide_rounding(args.get::<i64>(0)(row), 1000))))
    }),
    define("epoch_us", "x", "The microseconds since 1970.", |call| {
        in_micros(call)?.returns(Int64, |args| args.finish(args.values::<i64>(0).to_vec()))
    }),
    define("epoch_ns", "x", "The nanoseconds since 1970.", |call| {
        let nanos = Timestamp(arrow::datatypes::TimeUnit::Nanosecond, None);
        call.takes(&[nanos])?.returns(Int64, |args| args.finish(args.values::<i64>(0).to_vec()))
    }),
    define("dayname", "x", "The English name of the weekday.", |call| {
        named(call, |date| WEEKDAYS[weekday(date) as usize])
    }),
    define("monthname", "x", "The English name of the month.", |call| {
        named(call, |date| MONTHS[Civil::of(date).month as usize - 1])
    }),
];

fn date_part(call: Call) -> Result<Expr> {
    let part = call.constant_text(0, "part")?.to_ascii_lowercase();
    let [_, value] = call.into_args()?;
    let name = match (part.as_str(), interval_unit(&part)) {
        ("dow", _) => "dayofweek",
        ("doy", _) => "dayofyear",
        (_, Some((12_000, ..))) => "millennium",
        (_, Some((1200, ..))) => "century",
        (_, Some((120, ..))) => "decade",
        (_, Some((12, ..))) => "year",
        (_, Some((3, ..))) => "quarter",
        (_, Some((1, ..))) => "month",
        (_, Some((_, 7, _))) => "week",
        (_, Some((_, 1, _))) => "day",
        (_, Some((.., HOUR))) => "hour",
        (_, Some((.., MINUTE))) => "minute",
        (_, Some((.., SECOND))) => "second",
        (_, Some((.., 1000))) => "millisecond",
        (_, Some(_)) => "microsecond",
        (name @ ("era" | "dayofweek" | "weekday" | "isodow" | "dayofyear" | "isoyear" | "yearweek" | "epoch"), _) => {
            name
        }
        _ => return Err(Error::Type(format!("'{part}' is not a part of a date or time"))),
    };
    Expr::call(name, vec![value])
}

fn year(date: i32) -> i64 {
    Civil::of(date).year.into()
}

/// Which run of so many years holds a date. There is no run zero.
fn ordinal(date: i32, years: i64) -> i64 {
    if year(date) > 0 { (year(date) - 1) / years + 1 } else { year(date) / years - 1 }
}

/// The same part of an interval, from its months and days.
type OfInterval = Option<fn(i64, i64) -> i64>;

/// Converts the one argument, which must be a date or a timestamp, to a date.
pub(super) fn as_date(call: Call) -> Result<Call> {
    if matches!(call.type_of(0), Timestamp(..)) { call.arity(1..=1)?.convert(0, &Date) } else { call.takes(&[Date]) }
}

fn of_date(
    call: Call,
    part: impl Fn(i32) -> i64 + Copy + Send + Sync + 'static,
    of_interval: OfInterval,
) -> Result<Expr> {
    match (call.type_of(0), of_interval) {
        (Interval | Duration(_), Some(part)) => call.takes(&[Type::Interval])?.returns(Int64, move |args| {
            args.each(|row| {
                let (months, days, _) = calendar::parts(args.get(0)(row));
                Ok(part(months, days))
            })
        }),
        _ => as_date(call)?.costs(cost::SCALAR).returns(Int64, move |args| args.map(part)),
    }
}

fn is_text(call: &Call) -> bool {
    call.type_of(0) == Text && !is_written_text(&call.args[0])
}

/// A part of a date that is written out. Model calendars have dates, such as 30 February, that only text can hold.
fn of_text(call: Call, part: fn(i64, i64, i64) -> i64) -> Result<Expr> {
    let written = move |text: &str| {
        let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
        let mut fields = text.split([' ', 'T']).next()?.splitn(3, '-').map(|field| field.parse::<i64>().ok());
        let (year, month, day) = (fields.next()??, fields.next()??, fields.next()??);
        ((1..=12).contains(&month) && (1..=31).contains(&day)).then(|| part(sign * year, month, day))
    };
    call.takes(&[Text])?.fallible().returns(Int64, move |args| {
        let text = args.text(0);
        args.each(|row| written(text(row)).ok_or_else(|| Error::Value(format!("'{}' is not a date", text(row)))))
    })
}

/// Parts that are seldom wanted share one compiled loop.
fn rare(call: Call, part: fn(i32) -> i64, of_interval: OfInterval) -> Result<Expr> {
    of_date(call, part, of_interval)
}

/// Converts the one argument to a time or a timestamp, in microseconds.
fn in_micros(call: Call) -> Result<Call> {
    let data_type = match call.type_of(0) {
        Time(_) => Type::TIME,
        timestamp @ Timestamp(..) => micros_type(&timestamp),
        _ => Type::TIMESTAMP,
    };
    call.costs(cost::SCALAR).takes(&[data_type])
}

fn of_time(call: Call, part: fn(i64) -> i64) -> Result<Expr> {
    match call.type_of(0) {
        Interval | Duration(_) => call
            .takes(&[Type::Interval])?
            .returns(Int64, move |args| args.each(|row| Ok(part(calendar::parts(args.get(0)(row)).2)))),
        // The time of day is cut to microseconds, where the timestamp would be rounded.
        Timestamp(..) => of_time(call.convert(0, &Type::TIME)?, part),
        Date => of_time(call.convert(0, &Type::TIMESTAMP)?, part),
        _ => call.takes(&[Type::TIME])?.costs(cost::SCALAR).returns(Int64, move |args| args.map(part)),
    }
}

fn named(call: Call, name: fn(i32) -> &'static str) -> Result<Expr> {
    as_date(call)?
        .returns(Text, move |args| super::text::write_each(args, |row, out| out.push_str(name(args.get(0)(row)))))
}

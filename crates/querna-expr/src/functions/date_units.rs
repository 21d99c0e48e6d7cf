//! Functions that round dates and times to a unit, or count the units between them.

use arrow::array::ArrayRef;
use querna_time::{Calendar, DAY, HOUR, Interval, MINUTE, SECOND, TimeZone};

use super::dates::each;
use crate::Type::{self, CalendarTime, Int64, Text, Timestamp};
use crate::args::Args;
use crate::function::{Call, Definition, cost, define};
use crate::time::{self, keeping_infinity, null_at_infinity};
use crate::{Error, Expr, Result};

pub(super) const FUNCTIONS: &[Definition] = &[
    define(
        "date_trunc datetrunc",
        "part, x",
        "The start of the year, quarter, month, week, day, hour or other part. An interval loses its smaller parts.",
        date_trunc,
    ),
    define(
        "time_bucket",
        "width, x[, origin]",
        "The start of the bucket. The third argument is a bucket's start, an interval to shift them by, or a time zone.",
        time_bucket,
    ),
    define("date_diff datediff", "part, from, to", "How many boundaries of the part lie between two times.", date_diff),
    define("date_sub datesub", "part, from, to", "How many whole parts lie between two times.", |call| {
        between(call, Calendar::units_between, TimeZone::units_between)
    }),
    define("age", "[to, ]from", "The years, months, days and time since `from`, by default until today.", age),
];

fn is_iso_year(call: &Call) -> bool {
    call.constant_text(0, "part").is_ok_and(|part| part.eq_ignore_ascii_case("isoyear"))
}

/// The step by which a part changes.
fn unit(call: &Call) -> Result<Interval> {
    let part = call.constant_text(0, "part")?;
    let unit = match part.to_ascii_lowercase().as_str() {
        "isoyear" => Some(Interval::months(12)),
        "yearweek" => Some(Interval::days(7)),
        "dow" | "dayofweek" | "weekday" | "isodow" | "doy" | "dayofyear" | "julian" | "jd" => Some(Interval::days(1)),
        "epoch" => Some(Interval::micros(SECOND)),
        name => Interval::unit(name),
    };
    unit.ok_or_else(|| Error::Type(format!("{} does not know the part '{part}'", call.name)))
}

fn date_trunc(call: Call) -> Result<Expr> {
    let mut call = call.arity(2..=2)?.costs(cost::SCALAR).fallible();
    let result = if call.type_of(1).is_interval() { Type::Interval } else { call.type_of(1).in_microseconds() };
    if call.varies(0) {
        return call.for_each_value(0, result);
    }
    let (unit, calendar) = (unit(&call)?, result.calendar());
    if result == Type::Interval {
        return call.expect(1, &result)?.returns(result, move |args| {
            each(args, |row| time::stored(whole_units(time::interval(args.get(1)(row)), unit)))
        });
    } else if is_iso_year(&call) {
        return iso_year_start(call.expect(1, &result)?.args.remove(1))?.coerce(&result);
    } else if let Some(zone) = result.zone() {
        return call.expect(1, &result)?.returns(result, move |args| {
            let value = args.get(1);
            keeping_infinity(args, 1, |args| each(args, |row| zone.truncate(value(row), unit)))
        });
    }
    if unit.micros == 0 && matches!(call.type_of(1), Timestamp(..)) {
        call = call.convert(1, &Type::Date)?;
    }
    let origin = calendar.unit_origin(unit);
    call.expect(1, &result)?.returns(result, move |args| {
        let value = args.get(1);
        keeping_infinity(args, 1, |args| match calendar {
            _ if let Some(starts) = whole_clock_units(args.values(1), unit) => args.finish(starts),
            Calendar::Gregorian => each(args, |row| Calendar::Gregorian.bucket(value(row), unit, origin)),
            _ => each(args, |row| calendar.bucket(value(row), unit, origin)),
        })
    })
}

/// Timestamps cut to a second, a minute or an hour, unless one is so early that this might overflow.
fn whole_clock_units(values: &[i64], unit: Interval) -> Option<Vec<i64>> {
    fn cut<const WIDTH: i64>(values: &[i64]) -> Option<Vec<i64>> {
        let is_safe = values.iter().fold(true, |is_safe, &value| is_safe & (value > i64::MIN / 2));
        is_safe.then(|| values.iter().map(|value| value - value.rem_euclid(WIDTH)).collect())
    }
    match unit.micros {
        SECOND => cut::<SECOND>(values),
        MINUTE => cut::<MINUTE>(values),
        HOUR => cut::<HOUR>(values),
        _ => None,
    }
}

fn whole_units(value: Interval, unit: Interval) -> Interval {
    match unit {
        Interval { months: 0, days: 0, micros } => Interval { micros: value.micros / micros * micros, ..value },
        Interval { months: 0, days, .. } => Interval { days: value.days / days * days, micros: 0, ..value },
        Interval { months, .. } => Interval::months(value.months / months * months),
    }
}

fn iso_year_start(value: Expr) -> Result<Expr> {
    let (calendar, given) = (value.data_type.calendar(), value.data_type.clone());
    let local = if given.is_instant() { Type::TIMESTAMP } else { given };
    Call::new("iso_year_start", "x", vec![value.coerce(&local)?]).fallible().returns(local, move |args| {
        let start = |day: i32| i64::from(day) - (calendar.iso_week(day).1 - 1) * 7 - (calendar.iso_weekday(day) - 1);
        keeping_infinity(args, 0, |args| {
            each(args, |row| start(querna_time::day_of(args.get(0)(row))).checked_mul(DAY))
        })
    })
}

fn time_bucket(call: Call) -> Result<Expr> {
    let (given, third) = (call.type_of(1), call.type_of(2));
    if matches!(given, Type::Time(_)) {
        return bucket_of_day(call);
    } else if given.is_instant() && third == Text {
        return bucket_in_named_zone(call);
    }
    let is_date = given == Type::Date && !matches!(third, Timestamp(..));
    let timestamp =
        if third.is_instant() && !matches!(given, CalendarTime(_)) { &third } else { &given }.in_microseconds();
    let third = if third.is_interval() { Type::Interval } else { timestamp.clone() };
    let call = call.takes_up_to(2, &[Type::Interval, timestamp.clone(), third])?.fallible().costs(cost::SCALAR);
    let (calendar, zone) = (timestamp.calendar(), timestamp.zone());
    let start = call.returns(timestamp, move |args| match &zone {
        Some(zone) => zoned_buckets(args, zone),
        None => {
            let bucket = |at, width, origin| calendar.bucket(at, width, origin);
            buckets(args, calendar.bucket_origin(), bucket, |at, by| calendar.shift(at, by))
        }
    })?;
    if is_date { start.coerce(&Type::Date) } else { Ok(start) }
}

fn zoned_buckets(args: &Args, zone: &TimeZone) -> Result<ArrayRef> {
    let origin = zone.instant(Calendar::Gregorian.bucket_origin()).unwrap_or_default();
    buckets(args, origin, |at, width, origin| zone.bucket(at, width, origin), |at, by| zone.shift(at, by))
}

fn buckets(
    args: &Args,
    usual_origin: i64,
    bucket: impl Fn(i64, Interval, i64) -> Option<i64>,
    shift: impl Fn(i64, Interval) -> Option<i64>,
) -> Result<ArrayRef> {
    let (widths, value) = (args.get(0), args.get::<i64>(1));
    let width = |row| time::interval(widths(row));
    let is_valid = |width: Interval| width.span() > 0 && (width.months == 0 || (width.days, width.micros) == (0, 0));
    let is_constant = args.arrays[0].len() == 1;
    if (0..args.rows)
        .filter(|&row| args.is_valid(row))
        .take(if is_constant { 1 } else { args.rows })
        .any(|row| !is_valid(width(row)))
    {
        return Err(Error::Value("the width of time_bucket must be positive, and either all months or none".into()));
    }
    keeping_infinity(args, 1, |args| match args.types.get(2) {
        None => each(args, |row| bucket(value(row), width(row), usual_origin)),
        Some(Type::Interval) => each(args, |row| {
            let by = time::interval(args.get(2)(row));
            shift(bucket(shift(value(row), -by)?, width(row), usual_origin)?, by)
        }),
        Some(_) => null_at_infinity(args, |args| each(args, |row| bucket(value(row), width(row), args.get(2)(row)))),
    })
}

fn bucket_in_named_zone(call: Call) -> Result<Expr> {
    let instant = call.type_of(1).in_microseconds();
    if call.varies(2) {
        return call.arity(3..=3)?.for_each_value(2, instant);
    }
    let zone = time::named_zone(&call.constant_text(2, "zone")?)?;
    call.takes(&[Type::Interval, instant.clone(), Text])?.fallible().returns(instant, move |args| {
        zoned_buckets(
            &Args { arrays: &args.arrays[..2], types: &args.types[..2], nulls: args.nulls.clone(), ..*args },
            &zone,
        )
    })
}

/// Times count as those of the first day of 1970.
fn bucket_of_day(call: Call) -> Result<Expr> {
    let on_first_day = |arg: Expr| match arg.data_type {
        Type::Time(_) => Expr::call("+", vec![Expr::call("make_date", vec![Expr::literal(0)])?, arg]),
        _ => Ok(arg),
    };
    Expr::call("time_bucket", call.args.into_iter().map(on_first_day).collect::<Result<_>>()?)?.cast(Type::TIME)
}

/// The type in which the times among the arguments are subtracted.
fn common_timestamp(call: &Call) -> Type {
    let types = || call.args.iter().map(|arg| &arg.data_type);
    let own =
        types().find(|given| matches!(given, CalendarTime(_))).or_else(|| types().find(|given| given.is_instant()));
    own.map_or(Type::TIMESTAMP, Type::in_microseconds)
}

fn date_diff(call: Call) -> Result<Expr> {
    if is_iso_year(&call) {
        let [_, from, to] = call.into_args()?;
        return Expr::call("-", vec![Expr::call("isoyear", vec![to])?, Expr::call("isoyear", vec![from])?]);
    } else if call.varies(0) || [1, 2].iter().any(|&position| call.type_of(position) != Type::Date) {
        return between(call, Calendar::boundaries_between, TimeZone::boundaries_between);
    }
    // Dates reach further than timestamps.
    let unit = unit(&call)?;
    call.arity(3..=3)?.can_fail(unit.micros > 0).costs(cost::SCALAR).returns(Int64, move |args| {
        let (from, to) = (args.get::<i32>(1), args.get::<i32>(2));
        let period = |day| Calendar::Gregorian.date(day).months().div_euclid(unit.months);
        let count = |row| match (unit, i64::from(to(row)) - i64::from(from(row))) {
            (Interval { months: 0, days: 0, micros }, days) => days.checked_mul(DAY / micros),
            (Interval { months: 0, days: length, .. }, days) => Some(days / length),
            _ => Some(period(to(row)) - period(from(row))),
        };
        null_at_infinity(args, |args| each(args, count))
    })
}

fn between(
    call: Call,
    count: fn(Calendar, Interval, i64, i64) -> Option<i64>,
    count_in_zone: fn(&TimeZone, Interval, i64, i64) -> Option<i64>,
) -> Result<Expr> {
    if call.varies(0) {
        return call.arity(3..=3)?.for_each_value(0, Int64);
    }
    let moment = if matches!(call.type_of(1), Type::Time(_)) { Type::TIME } else { common_timestamp(&call) };
    let (unit, calendar, zone) = (unit(&call)?, moment.calendar(), moment.zone());
    call.takes(&[Text, moment.clone(), moment])?.fallible().costs(cost::SCALAR).returns(Int64, move |args| {
        let (from, to) = (args.get(1), args.get(2));
        null_at_infinity(args, |args| match &zone {
            Some(zone) => each(args, |row| count_in_zone(zone, unit, from(row), to(row))),
            None => each(args, |row| count(calendar, unit, from(row), to(row))),
        })
    })
}

fn age(mut call: Call) -> Result<Expr> {
    if call.args.len() == 1 {
        call.args.insert(0, Expr::call("today", Vec::new())?);
    }
    let timestamp = Some(common_timestamp(&call)).filter(|common| !common.is_instant()).unwrap_or(Type::TIMESTAMP);
    let calendar = timestamp.calendar();
    call.takes(&[timestamp.clone(), timestamp])?.fallible().returns(Type::Interval, move |args| {
        let (to, from) = (args.get(0), args.get(1));
        null_at_infinity(args, |args| each(args, |row| time::stored(calendar.age(from(row), to(row)))))
    })
}

//! The parts of dates, times and intervals.

use arrow::datatypes::TimeUnit;
use querna_time::parse::{self, Syntax};
use querna_time::{
    Calendar, DAY, Date, HOUR, Interval, MILLISECOND, MINUTE, MONTH_NAMES, SECOND, WEEKDAY_NAMES, day_of,
};

use super::lambdas::with_value;
use crate::Type::{self, CalendarTime, Float64, Int64, Text, Timestamp};
use crate::aggregates::is_present;
use crate::args::row_mask;
use crate::cast::divide_rounding;
use crate::coerce::is_written_text;
use crate::function::{Call, Definition, DeviceForm, cost, define};
use crate::ranges::{IntegerRange, days};
use crate::time::{self, null_at_infinity};
use crate::{Error, Expr, Result, lanes};

pub(super) const FUNCTIONS: &[Definition] = &[
    define(
        "date_part datepart",
        "part, x",
        "A part by its name below, also written `extract(part FROM x)`. A list of names gives a struct.",
        date_part,
    ),
    define("year", "x", "The year.", |call| {
        let call = call.on_device_as(DeviceForm::Year);
        of_date(call.bounded_by(years), |date| date.year.into(), |it| it.months / 12)
    }),
    define("quarter", "x", "The quarter, from 1.", |call| {
        let call = call.on_device_as(DeviceForm::Quarter);
        of_date(call.bounded_by(within::<1, 4>), |date| date.month.div_ceil(3).into(), |it| it.months % 12 / 3 + 1)
    }),
    define("month", "x", "The month, from 1.", |call| {
        let call = call.on_device_as(DeviceForm::Month);
        of_date(call.bounded_by(within::<1, 12>), |date| date.month.into(), |it| it.months % 12)
    }),
    define("day dayofmonth", "x", "The day of the month.", |call| {
        let call = call.on_device_as(DeviceForm::Day);
        of_date(call.bounded_by(within::<1, 31>), |date| date.day.into(), |it| it.days)
    }),
    define("decade", "x", "The year divided by ten.", |call| {
        of_day_or_interval(call, |calendar, day| year(calendar, day) / 10, |it| it.months / 120)
    }),
    define("century", "x", "The century. The 21st starts in 2001.", |call| {
        of_day_or_interval(call, |calendar, day| ordinal(year(calendar, day), 100), |it| it.months / 1200)
    }),
    define("millennium", "x", "The millennium. The third starts in 2001.", |call| {
        of_day_or_interval(call, |calendar, day| ordinal(year(calendar, day), 1000), |it| it.months / 12_000)
    }),
    define("era", "x", "1 from the year 1 on, and 0 before.", |call| {
        of_day(call, |calendar, day| (year(calendar, day) > 0).into())
    }),
    define("dayofweek weekday", "x", "The day of the week, with Sunday as 0.", |call| {
        of_day(call.bounded_by(within::<0, 6>), Calendar::weekday)
    }),
    define("isodow", "x", "The day of the week, with Monday as 1.", |call| {
        of_day(call.bounded_by(within::<1, 7>), Calendar::iso_weekday)
    }),
    define("dayofyear", "x", "The day of the year, from 1.", |call| {
        of_day(call.bounded_by(within::<1, 366>), Calendar::day_of_year)
    }),
    define("week weekofyear", "x", "The ISO week.", |call| {
        of_day(call.bounded_by(within::<1, 53>), |calendar, day| calendar.iso_week(day).1)
    }),
    define("isoyear", "x", "The year of the ISO week.", |call| of_day(call, |calendar, day| calendar.iso_week(day).0)),
    define("yearweek", "x", "The ISO year and week, as in 202053.", |call| {
        of_day(call, |calendar, day| {
            let (year, week) = calendar.iso_week(day);
            year * 100 + if year > 0 { week } else { -week }
        })
    }),
    define("hour", "x", "The hour.", |call| of_time(call.bounded_by(within::<0, 24>), |micros| micros / HOUR)),
    define("minute", "x", "The minute.", |call| {
        of_time(call.bounded_by(within::<0, 59>), |micros| micros % HOUR / MINUTE)
    }),
    define("second", "x", "The whole seconds.", |call| {
        of_time(call.bounded_by(within::<0, 59>), |micros| micros % MINUTE / SECOND)
    }),
    define("millisecond", "x", "The seconds in milliseconds.", |call| {
        of_time(call, |micros| micros % MINUTE / MILLISECOND)
    }),
    define("microsecond", "x", "The seconds in microseconds.", |call| of_time(call, |micros| micros % MINUTE)),
    define("nanosecond", "x", "The seconds in nanoseconds.", |call| match call.type_of(0) {
        Timestamp(TimeUnit::Nanosecond, _) | Type::Time(TimeUnit::Nanosecond) => {
            call.arity(1..=1)?.costs(cost::SCALAR).returns(Int64, |args| {
                null_at_infinity(args, |args| args.map(|nanos: i64| nanos.rem_euclid(MINUTE * 1000)))
            })
        }
        _ => of_time(call, |micros| micros % MINUTE * 1000),
    }),
    define("julian", "x", "The Julian day, with the time as its fraction.", |call| {
        const JULIAN_1970: f64 = 2_440_588.0;
        if call.type_of(0) == Type::Date {
            let call = call.arity(1..=1)?;
            return call
                .returns(Float64, |args| null_at_infinity(args, |args| args.map(|day: i32| JULIAN_1970 + day as f64)));
        }
        let julian = |at: i64| JULIAN_1970 + f64::from(day_of(at)) + at.rem_euclid(DAY) as f64 / DAY as f64;
        call.takes(&[Type::TIMESTAMP])?.returns(Float64, move |args| null_at_infinity(args, |args| args.map(julian)))
    }),
    define("timezone_hour", "x", "The hours by which the clocks are ahead of UTC.", |call| {
        of_offset(call, |offset| offset / HOUR)
    }),
    define("timezone_minute", "x", "The minutes besides those hours.", |call| {
        of_offset(call, |offset| offset % HOUR / MINUTE)
    }),
    define("epoch", "x", "The seconds since 1970, or in a time or an interval.", epoch),
    define("epoch_ms", "x", "The milliseconds since 1970; or from those, the timestamp.", |call| {
        if call.type_of(0).is_integer() {
            let [millis] = call.takes(&[Int64])?.into_args()?;
            return Expr::call("make_timestamp", vec![Expr::call("*", vec![millis, Expr::literal(1000)])?]);
        }
        if call.type_of(0).is_interval() {
            return length_in(call, |micros| micros / 1000);
        }
        in_micros(call)?.returns(Int64, |args| {
            null_at_infinity(args, |args| args.map(|micros: i64| divide_rounding(micros, MILLISECOND)))
        })
    }),
    define("epoch_us", "x", "The microseconds since 1970, or in a time or an interval.", |call| {
        if call.type_of(0).is_interval() { length_in(call, |micros| micros) } else { ticks(in_micros(call)?) }
    }),
    define("epoch_ns", "x", "Likewise, the nanoseconds.", |call| match call.type_of(0) {
        Timestamp(TimeUnit::Nanosecond, _) | Type::Time(TimeUnit::Nanosecond) => ticks(call.arity(1..=1)?),
        _ => Expr::call("*", vec![Expr::call("epoch_us", call.args)?, Expr::literal(1000)]),
    }),
    define("dayname", "x", "The English name of the weekday.", |call| {
        named(call, |calendar, day| WEEKDAY_NAMES[calendar.weekday(day) as usize])
    }),
    define("monthname", "x", "The English name of the month.", |call| {
        named(call, |calendar, day| MONTH_NAMES[calendar.date(day).month as usize - 1])
    }),
];

fn date_part(call: Call) -> Result<Expr> {
    const UNITS: &str =
        "millennium century decade year quarter month week day hour minute second millisecond microsecond";
    const OTHERS: &str =
        "era dayofweek weekday isodow dayofyear isoyear yearweek epoch julian timezone timezone_hour timezone_minute";
    let call = call.arity(2..=2)?;
    if let Some(parts) = call.constant_texts(0)? {
        return several_parts(&parts, &call.args[1]);
    } else if call.varies(0) {
        return call.for_each_value(0, Float64);
    }
    let part = call.constant_text(0, "part")?.to_ascii_lowercase();
    let [_, value] = call.into_args()?;
    let name = match part.as_str() {
        "dow" => Some("dayofweek"),
        "doy" => Some("dayofyear"),
        "jd" => Some("julian"),
        name if OTHERS.split(' ').any(|other| other == name) => Some(name),
        name => Interval::unit(name).and_then(|unit| UNITS.split(' ').find(|name| Interval::unit(name) == Some(unit))),
    };
    Expr::call(name.ok_or_else(|| Error::Type(format!("'{part}' is not a part of a date or time")))?, vec![value])
}

fn several_parts(parts: &[String], value: &Expr) -> Result<Expr> {
    with_value(value.clone(), |value| {
        let mut fields = Vec::new();
        for part in parts.iter().map(|part| Expr::literal(part.as_str())) {
            fields.extend([part.clone(), Expr::call("date_part", vec![part, value.clone()])?]);
        }
        Expr::case(vec![(is_present(value), Expr::call("named_struct", fields)?)], None)
    })
}

/// A part of the microseconds by which the clocks are ahead of UTC. What has no zone is ahead by none.
pub(super) fn of_offset(call: Call, part: fn(i64) -> i64) -> Result<Expr> {
    let call = in_micros(call)?;
    let zone = call.type_of(0).zone();
    call.returns(Int64, move |args| {
        null_at_infinity(args, |args| args.map(|at| part(zone.as_ref().map_or(0, |zone| zone.offset(at)))))
    })
}

/// The length of an interval, with 30 days to a month, in the unit that `convert` makes of microseconds.
fn length_in(call: Call, convert: fn(i128) -> i128) -> Result<Expr> {
    let name = call.name;
    call.takes(&[Type::Interval])?.fallible().returns(Int64, move |args| {
        let length = |row| i64::try_from(convert(time::interval(args.get(0)(row)).span()));
        args.each(|row| length(row).map_err(|_| Error::Overflow(format!("{name}({})", args.show(row, "")))))
    })
}

/// The bounds of a part of a date. Those of an interval's part are wider.
fn within<const LEAST: i128, const GREATEST: i128>(call: &Expr, _: &[Option<IntegerRange>]) -> Option<IntegerRange> {
    call.args[0].data_type.has_date().then_some(LEAST..=GREATEST)
}

/// The year never falls as the date rises.
fn years(call: &Expr, args: &[Option<IntegerRange>]) -> Option<IntegerRange> {
    let date_type = &call.args[0].data_type;
    let days = days(args[0].as_ref()?, date_type)?;
    let year_of = |day: i128| Some(year(date_type.calendar(), day.try_into().ok()?).into());
    Some(year_of(*days.start())?..=year_of(*days.end())?)
}

fn year(calendar: Calendar, day: i32) -> i64 {
    calendar.date(day).year.into()
}

/// Which run of so many years holds a year. There is no run zero.
fn ordinal(year: i64, run: i64) -> i64 {
    if year > 0 { (year - 1) / run + 1 } else { year / run - 1 }
}

/// Converts the one argument to a date, unless it has a calendar of its own.
pub(super) fn as_date(call: Call) -> Result<Call> {
    match call.type_of(0) {
        CalendarTime(_) => call.arity(1..=1),
        Timestamp(..) => call.arity(1..=1)?.convert(0, &Type::Date),
        _ => call.takes(&[Type::Date]),
    }
}

/// The common parts each get a vectorised loop.
fn of_date(
    call: Call,
    part: impl Fn(Date) -> i64 + Copy + Send + Sync + 'static,
    interval_part: fn(Interval) -> i64,
) -> Result<Expr> {
    match call.type_of(0) {
        given if given.is_interval() => of_interval(call, interval_part),
        Text if !is_written_text(&call.args[0]) => of_text(call, part),
        CalendarTime(calendar) => as_date(call)?.costs(cost::SCALAR).returns(Int64, move |args| {
            null_at_infinity(args, |args| args.map(|timestamp| part(calendar.date_at(timestamp))))
        }),
        _ => as_date(call)?.costs(cost::SCALAR).returns(Int64, move |args| {
            null_at_infinity(args, |args| args.map(|day| part(Calendar::Gregorian.date(day))))
        }),
    }
}

/// Parts that are seldom wanted share their loops.
fn of_day(call: Call, part: fn(Calendar, i32) -> i64) -> Result<Expr> {
    as_date(call)?.costs(cost::SCALAR).returns(Int64, move |args| {
        null_at_infinity(args, |args| match args.types[0] {
            CalendarTime(calendar) => args.map(|timestamp| part(calendar, day_of(timestamp))),
            _ => args.map(|day| part(Calendar::Gregorian, day)),
        })
    })
}

fn of_day_or_interval(call: Call, part: fn(Calendar, i32) -> i64, interval_part: fn(Interval) -> i64) -> Result<Expr> {
    if call.type_of(0).is_interval() { of_interval(call, interval_part) } else { of_day(call, part) }
}

fn of_interval(call: Call, part: impl Fn(Interval) -> i64 + Send + Sync + 'static) -> Result<Expr> {
    call.takes(&[Type::Interval])?.returns(Int64, move |args| args.map(|stored| part(time::interval(stored))))
}

/// Text has no calendar, so any date that one of them might have will do.
fn of_text(call: Call, part: impl Fn(Date) -> i64 + Send + Sync + 'static) -> Result<Expr> {
    call.takes(&[Text])?.fallible().returns(Int64, move |args| {
        let text = args.text(0);
        args.each(|row| {
            let date = parse::date_time(text(row).trim_ascii().as_bytes(), Syntax::Sql).map(|written| written.date);
            let date = date.filter(|date| date.is_plausible());
            date.map(&part).ok_or_else(|| Error::Value(format!("'{}' is not a date", text(row))))
        })
    })
}

/// Converts the one argument to a time or a timestamp, in microseconds.
fn in_micros(call: Call) -> Result<Call> {
    let given = call.type_of(0);
    call.costs(cost::SCALAR).takes(&[if matches!(given, Type::Time(_)) { Type::TIME } else { given.in_microseconds() }])
}

/// The integers that the one argument is stored as.
fn ticks(call: Call) -> Result<Expr> {
    call.returns(Int64, |args| null_at_infinity(args, |args| args.finish(args.values::<i64>(0).to_vec())))
}

fn epoch(call: Call) -> Result<Expr> {
    let seconds = |micros: i64| micros as f64 / SECOND as f64;
    if !call.type_of(0).is_interval() {
        return in_micros(call)?.returns(Float64, move |args| null_at_infinity(args, |args| args.map(seconds)));
    }
    call.takes(&[Type::Interval])?.returns(Float64, move |args| {
        args.map(|stored| {
            let Interval { months, days, micros } = time::interval(stored);
            let days = (months / 12) as f64 * 365.25 + (months % 12 * 30 + days) as f64;
            days * 86_400.0 + seconds(micros)
        })
    })
}

fn of_time(call: Call, part: fn(i64) -> i64) -> Result<Expr> {
    match call.type_of(0) {
        given if given.is_interval() => of_interval(call, move |interval| part(interval.micros)),
        given if given.zone().is_some() => of_time(call.takes(&[Type::TIMESTAMP])?, part),
        Text if call
            .constant_text(0, "")
            .is_ok_and(|text| parse::date_time(text.as_bytes(), Syntax::Sql).is_some()) =>
        {
            of_time(call.takes(&[Type::TIMESTAMP])?, part)
        }
        given if given.has_date() => in_micros(call)?.returns(Int64, move |args| {
            null_at_infinity(args, |args| args.map(|timestamp: i64| part(timestamp.rem_euclid(DAY))))
        }),
        _ => call.takes(&[Type::TIME])?.costs(cost::SCALAR).returns(Int64, move |args| args.map(part)),
    }
}

fn named(call: Call, name: fn(Calendar, i32) -> &'static str) -> Result<Expr> {
    as_date(call)?.returns(Text, move |args| {
        let (calendar, is_date) = (args.types[0].calendar(), args.types[0] == Type::Date);
        let days = if is_date { args.values(0).to_vec() } else { lanes::map(args.values(0), day_of) };
        let mask = row_mask(&args.arrays[0]);
        let day = |row| days[row & mask];
        null_at_infinity(args, |args| args.each_text_by(day, |row, out| out.push_str(name(calendar, day(row)))))
    })
}

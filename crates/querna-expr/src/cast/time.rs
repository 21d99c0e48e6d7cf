//! Casts among dates, times and timestamps of every calendar, and from text to those.

use arrow::array::ArrayRef;
use arrow::datatypes::{ArrowNativeType, TimeUnit};
use querna_time::parse::{self, DateTime, Syntax};
use querna_time::{Calendar, INFINITE_DAY, INFINITE_TIMESTAMP, SECOND, TimeZone, day_of};

use super::parse::{each, through};
use super::{Conversion, cast, number};
use crate::args::Args;
use crate::coerce::per_second;
use crate::time::{self, keeping_infinity, null_at_infinity};
use crate::{Result, Type};

pub(super) fn conversion(from: &Type, to: &Type) -> Option<Conversion> {
    use Type::*;
    Some(match (from, to) {
        (Text, Date) => |args| dates_from_text(args, INFINITE_DAY, |written| Calendar::Gregorian.day(written.date)),
        (Text, Timestamp(..) | CalendarTime(_)) => timestamps_from_text,
        (Text, Time(TimeUnit::Microsecond)) => |args| each(args, |text| parse::time(text.as_bytes(), Syntax::Sql)),
        (Text, Time(TimeUnit::Nanosecond)) => |args| each(args, |text| parse::time_in_nanos(text.as_bytes())),
        (Text, Time(_)) => |args| through(args, &Type::TIME),
        (Text, Interval) => |args| each(args, |text| time::stored(parse::interval(text.as_bytes())?)),
        (Text, Duration(_)) => |args| through(args, &Interval),
        (Timestamp(TimeUnit::Microsecond, _), Date) => |args| keeping_infinity(args, 0, |args| args.map(day_of)),
        (Date | Timestamp(..), Date | Timestamp(..)) => |args| keeping_infinity(args, 0, number::rescale),
        (Time(_), Time(_)) => number::rescale,
        (Timestamp(..) | CalendarTime(_), Time(_)) => |args| null_at_infinity(args, time_of_day),
        (from, to) if from.has_date() && to.has_date() => between_calendars,
        _ => return None,
    })
}

fn ticks_per_second(data_type: &Type) -> i64 {
    if let Type::Timestamp(unit, _) | Type::Time(unit) = data_type { per_second(*unit) } else { SECOND }
}

/// Only an instant heeds a zone in the text.
fn timestamps_from_text(args: &Args) -> Result<ArrayRef> {
    let (calendar, per_second) = (args.data_type.calendar(), ticks_per_second(args.data_type));
    match args.data_type {
        Type::Timestamp(_, Some(_)) => {
            let zone = args.data_type.zone().unwrap_or(TimeZone::UTC);
            dates_from_text(args, INFINITE_TIMESTAMP, |it| it.instant(&zone, per_second))
        }
        &Type::TIMESTAMP => dates_from_text(args, INFINITE_TIMESTAMP, |it| it.local(Calendar::Gregorian, SECOND)),
        _ => dates_from_text(args, INFINITE_TIMESTAMP, |it| it.local(calendar, per_second)),
    }
}

fn dates_from_text<T>(args: &Args, infinity: T, value: impl Fn(DateTime) -> Option<T>) -> Result<ArrayRef>
where
    T: ArrowNativeType + From<i8> + std::ops::Mul<Output = T> + std::ops::Neg<Output = T>,
{
    each(args, |text| match parse::date_time(text.as_bytes(), Syntax::Sql) {
        Some(written) => value(written).filter(|&value| -infinity < value && value < infinity),
        None => Some(T::from(parse::infinity(text.as_bytes())?) * infinity),
    })
}

fn time_of_day(args: &Args) -> Result<ArrayRef> {
    let (from, to) = (ticks_per_second(&args.types[0]), ticks_per_second(args.data_type));
    let nanos = |ticks: i64| ticks.rem_euclid(86_400 * from) * (1_000_000_000 / from);
    let times = crate::lanes::map(args.values(0), |ticks| nanos(ticks) / (1_000_000_000 / to));
    number::narrow(times, args.data_type, args.nulls.clone())
}

/// Keeps the date and the time of day, so a date that the other calendar lacks does not convert.
fn between_calendars(args: &Args) -> Result<ArrayRef> {
    let (from, to) = (args.types[0].in_microseconds(), args.data_type.in_microseconds());
    let timestamps = cast(&args.arrays[0], &args.types[0], &from, true)?;
    let converted = keeping_infinity(&Args::of(&timestamps, &from, &to), 0, |args| {
        let timestamp = args.get(0);
        args.each_or_null(|row| Ok(from.calendar().convert(timestamp(row), to.calendar())))
    })?;
    cast(&converted, &to, args.data_type, true)
}

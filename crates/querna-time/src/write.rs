//! Writes dates, times and intervals as DuckDB casts them to text.

use crate::{Calendar, Date, INFINITE_DAY, INFINITE_TIMESTAMP, Interval, SECOND, SECONDS_PER_DAY};

const PAIRS: &str = "\
    0001020304050607080910111213141516171819202122232425262728293031323334353637383940414243444546474849\
    5051525354555657585960616263646566676869707172737475767778798081828384858687888990919293949596979899";

/// `2024-01-31`, `0044-03-15 (BC)` or `infinity`.
pub fn day(day: i32, calendar: Calendar, out: &mut String) {
    if day.unsigned_abs() == INFINITE_DAY as u32 { infinity(day < 0, out) } else { date(calendar.date(day), out) }
}

/// `2024-01-31 09:30:00.25`, from ticks of which so many make a second. With an `offset` from UTC, in microseconds, the
/// timestamp is an instant: it is written as clocks there show it, and the offset follows.
///
/// Gives `None` for a time whose day is out of range.
pub fn timestamp(ticks: i64, per_second: i64, calendar: Calendar, offset: Option<i64>, out: &mut String) -> Option<()> {
    // With constants, the divisions become multiplications.
    match (per_second, calendar) {
        (SECOND, Calendar::Gregorian) => any_timestamp(ticks, SECOND, Calendar::Gregorian, offset, out),
        _ => any_timestamp(ticks, per_second, calendar, offset, out),
    }
}

#[inline(always)]
fn any_timestamp(ticks: i64, per_second: i64, calendar: Calendar, offset: Option<i64>, out: &mut String) -> Option<()> {
    if ticks.unsigned_abs() == INFINITE_TIMESTAMP as u64 {
        infinity(ticks < 0, out);
        return Some(());
    }
    let local = ticks.checked_add(offset.map_or(0, |offset| offset / SECOND * per_second))?;
    let per_day = SECONDS_PER_DAY * per_second;
    let (date, since_midnight) = (calendar.date(local.div_euclid(per_day).try_into().ok()?), local.rem_euclid(per_day));
    if per_second == SECOND && (1..=9999).contains(&date.year) {
        usual_timestamp(date, since_midnight as u64, out);
    } else {
        self::date(date, out);
        out.push(' ');
        clock(since_midnight, per_second, out);
    }
    if let Some(offset) = offset {
        self::offset(offset, out);
    }
    Some(())
}

/// Fills in a template, for a year of four digits.
#[inline(always)]
fn usual_timestamp(Date { year, month, day }: Date, micros: u64, out: &mut String) {
    let (year, seconds, micros) = (year as u32, (micros / SECOND as u64) as u32, (micros % SECOND as u64) as u32);
    let mut text = *b"0000-00-00 00:00:00.000000      ";
    let date = [(0, year / 100), (2, year % 100), (5, month), (8, day)];
    let clock = [(11, seconds / 3600), (14, seconds / 60 % 60), (17, seconds % 60)];
    let fraction = [(20, micros / 10_000), (22, micros / 100 % 100), (24, micros % 100)];
    let mut fill =
        |(at, pair): (usize, u32)| text[at..at + 2].copy_from_slice(&PAIRS.as_bytes()[2 * pair as usize..][..2]);
    date.into_iter().for_each(&mut fill);
    clock.into_iter().for_each(&mut fill);
    fraction.into_iter().for_each(&mut fill);
    let zeros = [10, 100, 1000, 10_000, 100_000].into_iter().filter(|unit| micros % unit == 0).count();
    let end =
        out.len() + if micros == 0 { "0000-00-00 00:00:00".len() } else { "0000-00-00 00:00:00.000000".len() - zeros };
    out.push_str(str::from_utf8(&text).unwrap_or_default());
    out.truncate(end);
}

/// `09:30:00.25`, with any number of hours and perhaps a sign.
#[inline(always)]
pub fn clock(ticks: i64, per_second: i64, out: &mut String) {
    if ticks < 0 {
        out.push('-');
    }
    let (seconds, fraction) = (ticks.unsigned_abs() / per_second as u64, ticks.unsigned_abs() % per_second as u64);
    number(seconds / 3600, 2, out);
    for field in [seconds / 60 % 60, seconds % 60] {
        out.push(':');
        number(field, 2, out);
    }
    self::fraction(fraction, per_second.ilog10() as usize, out);
}

/// A decimal point and so many places, less the zeros at their end. Nothing for zero.
#[inline(always)]
pub(crate) fn fraction(value: u64, places: usize, out: &mut String) {
    if value > 0 {
        out.push('.');
        number(value, places, out);
        while out.ends_with('0') {
            out.pop();
        }
    }
}

/// `1 year 2 months 3 days 04:05:06`, without the parts that are zero.
pub fn interval(Interval { months, days, micros }: Interval, out: &mut String) {
    let start = out.len();
    for (count, unit) in [(months / 12, " year"), (months % 12, " month"), (days, " day")] {
        if count != 0 {
            signed(count, 1, out);
            out.extend([unit, if count.unsigned_abs() == 1 { " " } else { "s " }]);
        }
    }
    if micros == 0 && out.len() > start {
        out.pop();
    } else {
        clock(micros, SECOND, out);
    }
}

/// `+02`, `-05:30` or `+00:53:28`, from microseconds.
pub fn offset(offset: i64, out: &mut String) {
    let seconds = (offset / SECOND).unsigned_abs();
    out.push(if offset < 0 { '-' } else { '+' });
    number(seconds / 3600, 2, out);
    for (rest, field) in [(seconds % 3600, seconds / 60 % 60), (seconds % 60, seconds % 60)] {
        if rest > 0 {
            out.push(':');
            number(field, 2, out);
        }
    }
}

pub(crate) fn infinity(is_negative: bool, out: &mut String) {
    out.push_str(if is_negative { "-infinity" } else { "infinity" });
}

#[inline(always)]
fn date(Date { year, month, day }: Date, out: &mut String) {
    number(if year > 0 { year as u64 } else { 1 + u64::from(year.unsigned_abs()) }, 4, out);
    for field in [month, day] {
        out.push('-');
        number(field.into(), 2, out);
    }
    if year <= 0 {
        out.push_str(" (BC)");
    }
}

#[inline(always)]
pub(crate) fn signed(value: i64, width: usize, out: &mut String) {
    if value < 0 {
        out.push('-');
    }
    number(value.unsigned_abs(), width, out);
}

/// With zeros in front, up to `width` digits.
#[inline(always)]
fn number(value: u64, width: usize, out: &mut String) {
    let mut pair = |value: u64| out.push_str(&PAIRS[2 * (value % 100) as usize..][..2]);
    match (width, value) {
        (2, ..100) => pair(value),
        (4, ..10_000) => [value / 100, value].into_iter().for_each(pair),
        (6, ..1_000_000) => [value / 10_000, value / 100, value].into_iter().for_each(pair),
        _ => any_number(value, width, out),
    }
}

fn any_number(mut value: u64, width: usize, out: &mut String) {
    let mut digits = [b'0'; 20];
    let mut start = digits.len();
    while value > 0 {
        start -= 1;
        digits[start] += (value % 10) as u8;
        value /= 10;
    }
    out.extend(digits[start.min(digits.len() - width)..].iter().map(|&digit| char::from(digit)));
}

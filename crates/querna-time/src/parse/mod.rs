//! Reads dates, times and intervals from text that has no spaces around it.
//!
//! Reading knows no calendar. It gives the [`Date`] as it is written, and a calendar then says which day that is.

mod customary;
mod interval;
mod sql;

pub use self::customary::Order;
pub use self::interval::interval;
use crate::scanner::Scanner;
use crate::{Calendar, DAY, Date, NANOS_PER_SECOND, SECOND, SECONDS_PER_DAY, TimeZone};

const NANOS_PER_DAY: i64 = SECONDS_PER_DAY * NANOS_PER_SECOND;

/// A set of spellings. All have those of ISO 8601.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// What SQL casts, with the year first: `2024-1-31 9:30 Europe/Berlin`, `44-03-15 (BC)`, `epoch`.
    Sql,
    /// What people write in tables: `31 Jan 2024`, `1/31/24 9:30 PM`. It decides what is a date at all, so it refuses
    /// much that [`Sql`](Self::Sql) would take.
    Customary(Order),
}

/// A date and a time of day, as they are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DateTime {
    /// The date.
    pub date: Date,
    /// The nanoseconds since midnight.
    pub nanos: i64,
    /// The microseconds by which the clock is ahead of UTC, if that is said.
    pub offset: Option<i64>,
}

impl DateTime {
    /// The start of a date.
    #[inline(always)]
    pub fn midnight(date: Date) -> Self {
        Self { date, nanos: 0, offset: None }
    }

    /// The timestamp that the clock shows, in ticks of which so many make a second.
    #[inline(always)]
    pub fn local(self, calendar: Calendar, per_second: i64) -> Option<i64> {
        let tick = NANOS_PER_SECOND / per_second;
        // DuckDB rounds to seconds and milliseconds, but cuts to microseconds.
        let half = if per_second < SECOND { tick / 2 } else { 0 };
        let midnight = i128::from(calendar.day(self.date)?) * i128::from(SECONDS_PER_DAY * per_second);
        (midnight + i128::from((self.nanos + half) / tick)).try_into().ok()
    }

    /// The instant, in ticks likewise. The clock is that of `zone`, unless the text says otherwise.
    #[inline(always)]
    pub fn instant(self, zone: &TimeZone, per_second: i64) -> Option<i64> {
        let offset = match self.offset {
            Some(offset) => offset,
            None if *zone == TimeZone::UTC => 0,
            None => self.offset_in(zone)?,
        };
        self.local(Calendar::Gregorian, per_second)?.checked_sub(offset / SECOND * per_second)
    }

    pub(crate) fn offset_in(self, zone: &TimeZone) -> Option<i64> {
        let local = i64::from(Calendar::Gregorian.day(self.date)?).checked_mul(DAY)?.checked_add(self.nanos / 1000)?;
        Some(local - zone.instant(local)?)
    }
}

/// A date alone.
#[inline(always)]
pub fn date(text: &[u8], syntax: Syntax) -> Option<Date> {
    Scanner::whole(text, |scanner| date_in(scanner, syntax))
}

/// A date, perhaps with a time of day, and perhaps then an offset from UTC or a zone.
#[inline(always)]
pub fn date_time(text: &[u8], syntax: Syntax) -> Option<DateTime> {
    Scanner::whole(text, |scanner| {
        let date = date_in(scanner, syntax)?;
        match syntax {
            _ if scanner.is_done() => Some(DateTime::midnight(date)),
            _ if let Some(time) = iso_time_after(scanner, date) => Some(time),
            Syntax::Sql => sql::time_after(scanner, date),
            Syntax::Customary(_) => customary::time_after(scanner, date),
        }
    })
}

/// A time of day, in microseconds.
pub fn time(text: &[u8], syntax: Syntax) -> Option<i64> {
    let nanos = match syntax {
        Syntax::Sql => sql::time(text),
        Syntax::Customary(_) => Scanner::whole(text, customary::time_of_day),
    };
    Some(nanos? / 1000)
}

/// A time of day as SQL spells it, in nanoseconds.
pub fn time_in_nanos(text: &[u8]) -> Option<i64> {
    sql::time(text)
}

/// A time of day as SQL spells it, and its offset from UTC, in microseconds. That of a timestamp is given in UTC.
pub fn zoned_time(text: &[u8]) -> Option<(i64, i64)> {
    let alone = Scanner::whole(text, |scanner| {
        let nanos = scanner.clock(1).filter(|&nanos| nanos <= NANOS_PER_DAY)?;
        scanner.spaces();
        Some((nanos / 1000, if scanner.is_done() { 0 } else { scanner.offset(1)? }))
    });
    alone.or_else(|| Some((date_time(text, Syntax::Sql)?.instant(&TimeZone::UTC, SECOND)?.rem_euclid(DAY), 0)))
}

/// The start of a year or a month that is written `2000` or `2000-03`.
pub fn period_start(text: &[u8]) -> Option<Date> {
    Scanner::whole(text, |scanner| {
        let year = scanner.number(4..=4)?;
        Date::new(year, if scanner.byte(b'-') { scanner.number(1..=2)? } else { 1 }, 1)
    })
}

/// 1 for `infinity`, and -1 for `-infinity`.
pub fn infinity(text: &[u8]) -> Option<i8> {
    Scanner::whole(text, |scanner| {
        let sign = if scanner.byte(b'-') { -1 } else { 1 };
        (scanner.word("infinity") || scanner.word("inf")).then_some(sign)
    })
}

/// Nearly all times are `HH:MM:SS`, perhaps with a fraction and a `Z`, which every syntax reads alike.
#[inline(always)]
fn iso_time_after(scanner: &mut Scanner, date: Date) -> Option<DateTime> {
    let [b'T' | b' ', h0, h1, b':', m0, m1, b':', s0, s1, ref rest @ ..] = *scanner.rest else { return None };
    let (rest, offset) = rest.strip_suffix(b"Z").map_or((rest, None), |rest| (rest, Some(0)));
    let mut are_digits = true;
    let mut value_of = |digits: &[u8]| {
        digits.iter().fold(0, |value, byte| {
            are_digits &= byte.is_ascii_digit();
            value * 10 + i64::from(byte & 0xF)
        })
    };
    let (hours, minutes, seconds) = (value_of(&[h0, h1]), value_of(&[m0, m1]), value_of(&[s0, s1]));
    let nanos = match rest {
        [] => 0,
        [b'.', micros @ ..] if micros.len() == 6 => value_of(&micros[..6]) * 1000,
        [b'.', fraction @ ..] if (1..=9).contains(&fraction.len()) => {
            value_of(fraction) * 10_i64.pow(9 - fraction.len() as u32)
        }
        _ => return None,
    };
    (are_digits && hours < 24 && minutes < 60 && seconds < 60).then(|| {
        scanner.rest = &[];
        DateTime { date, nanos: ((hours * 60 + minutes) * 60 + seconds) * NANOS_PER_SECOND + nanos, offset }
    })
}

#[inline(always)]
fn date_in(scanner: &mut Scanner, syntax: Syntax) -> Option<Date> {
    // Nearly all dates are `YYYY-MM-DD`. Only an era, which starts with ` (`, could change what that means.
    if let [y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1, ref rest @ ..] = *scanner.rest
        && !rest.starts_with(b" (")
    {
        let digits = [y0, y1, y2, y3, m0, m1, d0, d1].map(|byte| u32::from(byte.wrapping_sub(b'0')));
        if digits.iter().all(|&digit| digit < 10) {
            let [y0, y1, y2, y3, m0, m1, d0, d1] = digits;
            scanner.rest = rest;
            let year = (((y0 * 10 + y1) * 10 + y2) * 10 + y3) as i32;
            return Some(Date { year, month: m0 * 10 + m1, day: d0 * 10 + d1 });
        }
    }
    // A copy, so that the common path keeps its scanner in registers.
    let mut general = *scanner;
    let date = match syntax {
        Syntax::Sql => sql::date(&mut general),
        Syntax::Customary(order) => customary::date(&mut general, order),
    };
    *scanner = general;
    date
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn iso_times_are_read_as_each_syntax_reads_them(text in r"[T ][0-2][0-9]:[0-6][0-9:]:[0-6][0-9](\.[0-9]{0,10})?Z?") {
            let date = Date { year: 2024, month: 2, day: 29 };
            let read = |reader: fn(&mut Scanner, Date) -> _| Scanner::whole(text.as_bytes(), |it| reader(it, date));
            if let fast @ Some(_) = read(iso_time_after) {
                prop_assert_eq!([read(sql::time_after), read(customary::time_after)], [fast; 2]);
            }
        }
    }
}

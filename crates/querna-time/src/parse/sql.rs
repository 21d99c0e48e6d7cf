//! Dates and times as DuckDB casts them from text.

use super::{DateTime, NANOS_PER_DAY, Syntax};
use crate::scanner::Scanner;
use crate::{Date, TimeZone};

pub(super) fn date(scanner: &mut Scanner) -> Option<Date> {
    if scanner.word("epoch") {
        return Date::new(1970, 1, 1);
    }
    let sign = if scanner.byte(b'-') { -1 } else { 1 };
    let year = sign * scanner.number(1..=7)?;
    let separator = scanner.one_of(b"-/\\ ")?;
    let month = scanner.number(1..=2)?;
    scanner.one_of(&[separator])?;
    let day = scanner.number(1..=2)?;
    Date::new(if scanner.word(" (BC)") { 1 - year } else { year }, month, day)
}

/// All that follows a date.
#[inline]
pub(super) fn time_after(scanner: &mut Scanner, date: Date) -> Option<DateTime> {
    scanner.one_of(b"Tt ")?;
    scanner.spaces();
    let local = DateTime { date, nanos: time_of_day(scanner)?, offset: None };
    scanner.spaces();
    let offset = match scanner.rest {
        [] => return Some(local),
        [first, _, ..] if first.is_ascii_alphabetic() => {
            local.offset_in(&TimeZone::named(scanner.take_while(u8::is_ascii_graphic)).ok()?)?
        }
        _ => scanner.offset(2)?,
    };
    Some(DateTime { offset: Some(offset), ..local })
}

/// A time alone, whose offset is ignored, or that of a timestamp. In nanoseconds.
pub(super) fn time(text: &[u8]) -> Option<i64> {
    let alone = Scanner::whole(text, |scanner| {
        scanner
            .open_clock()
            .filter(|&nanos| nanos <= NANOS_PER_DAY && (scanner.is_done() || scanner.offset(1).is_some()))
    });
    alone.or_else(|| {
        let written = super::date_time(text, Syntax::Sql)?;
        crate::Calendar::Gregorian.day(written.date).map(|_| written.nanos)
    })
}

#[inline(always)]
fn time_of_day(scanner: &mut Scanner) -> Option<i64> {
    scanner.clock(1).filter(|&nanos| nanos <= NANOS_PER_DAY)
}

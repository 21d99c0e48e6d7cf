//! Dates and times as people write them in tables.

use super::{DateTime, NANOS_PER_DAY};
use crate::scanner::{Scanner, full_year};
use crate::{DAY, Date};

/// How to take a date like `03/04/2024` or `03-04-05`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Not at all. Only dates that leave no doubt are read.
    Unknown,
    /// Day, month, year.
    DayFirst,
    /// Month, day, year.
    MonthFirst,
    /// A year of two digits, month, day.
    YearFirst,
}

pub(super) fn date(scanner: &mut Scanner, order: Order) -> Option<Date> {
    match scanner.digits_ahead() {
        0 => month_name_first(scanner),
        4 => full_year_first(scanner),
        _ => short_number_first(scanner, order),
    }
}

/// `Jan 31, 2024`.
fn month_name_first(scanner: &mut Scanner) -> Option<Date> {
    let month = scanner.month_name()?;
    scanner.one_of(b" ")?;
    let day = scanner.number(1..=2)?;
    scanner.byte(b',');
    scanner.one_of(b" ")?;
    Date::new(scanner.number(4..=4)?, month, day)
}

/// `2024/1/31`.
fn full_year_first(scanner: &mut Scanner) -> Option<Date> {
    let year = scanner.number(4..=4)?;
    let separator = scanner.one_of(b"-/.")?;
    // Versions look like 2024.1.5.
    let least_digits = if separator == b'.' { 2 } else { 1 };
    let month = scanner.number(least_digits..=2)?;
    scanner.one_of(&[separator])?;
    Date::new(year, month, scanner.number(least_digits..=2)?)
}

/// `31.01.2024`, `1/31/24`, `31-Jan-24` or `24-01-31`.
fn short_number_first(scanner: &mut Scanner, order: Order) -> Option<Date> {
    let length = scanner.rest.len();
    let first = scanner.number(1..=2)?;
    let separator = scanner.one_of(b"-/. ")?;
    let is_named = scanner.digits_ahead() == 0;
    let second = if is_named { scanner.month_name()? } else { scanner.number(1..=2).filter(|_| separator != b' ')? };
    scanner.one_of(&[separator])?;
    let is_short = scanner.digits_ahead() == 2;
    let third = scanner.number(if is_short { 2..=2 } else { 4..=4 })?;
    let year = if is_short { full_year(third) } else { third };

    // Versions and scores look like 1.2.10 and 3-1-12.
    let is_padded = length - scanner.rest.len() == "24-01-31".len();
    if is_short && !is_named && !is_padded && separator != b'/' {
        return None;
    }
    let year_may_lead = is_short && !is_named && separator == b'-';
    match order {
        Order::YearFirst => Date::new(full_year(first), second, third).filter(|_| is_short && is_padded),
        // No country writes the month first with dots.
        _ if is_named || separator == b'.' => Date::new(year, second, first),
        Order::DayFirst => Date::new(year, second, first),
        Order::MonthFirst => Date::new(year, first, second),
        Order::Unknown => Date::new(year, second, first).filter(|_| first == second && !year_may_lead),
    }
}

/// All that follows a date.
#[inline]
pub(super) fn time_after(scanner: &mut Scanner, date: Date) -> Option<DateTime> {
    scanner.byte(b',');
    scanner.one_of(b"T ")?;
    let nanos = time_of_day(scanner)?;
    scanner.byte(b' ');
    let offset = match scanner.is_done() {
        true => None,
        false if scanner.word("UTC") => Some(0),
        false => Some(scanner.offset(2).filter(|offset| offset.abs() < DAY)?),
    };
    Some(DateTime { date, nanos, offset })
}

/// `21:30:05.25` or `9:30 PM`, in nanoseconds.
#[inline(always)]
pub(super) fn time_of_day(scanner: &mut Scanner) -> Option<i64> {
    const HALF_DAY: i64 = NANOS_PER_DAY / 2;
    // Three digits before a colon are no hour.
    if scanner.rest.get(2).is_some_and(u8::is_ascii_digit) && scanner.rest[1] != b':' {
        return None;
    }
    let nanos = scanner.clock(2).filter(|&nanos| nanos < NANOS_PER_DAY)?;
    let mut ahead = *scanner;
    ahead.byte(b' ');
    let Some(is_afternoon) = ahead.is_afternoon() else { return Some(nanos) };
    *scanner = ahead;
    let hour = nanos / (NANOS_PER_DAY / 24);
    (1..=12).contains(&hour).then_some(nanos % HALF_DAY + i64::from(is_afternoon) * HALF_DAY)
}

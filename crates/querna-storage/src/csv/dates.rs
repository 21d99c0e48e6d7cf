//! Parses dates and times as people write them.

use chrono::{DateTime, NaiveDate, NaiveDateTime};

const MICROS_PER_DAY: i64 = 86_400_000_000;

/// How to take a date like `03/04/2024`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Order {
    /// Not at all: no date in the sample said which way round it is.
    Unknown,
    DayFirst,
    MonthFirst,
}

/// The days since 1970.
#[inline(always)]
pub(super) fn date(text: &[u8], order: Order) -> Option<i32> {
    if let [y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1] = *text {
        let digits = [y0, y1, y2, y3, m0, m1, d0, d1].map(|byte| u32::from(byte.wrapping_sub(b'0')));
        let [y0, y1, y2, y3, m0, m1, d0, d1] = digits;
        let days = days(((y0 * 10 + y1) * 10 + y2) * 10 + y3, m0 * 10 + m1, d0 * 10 + d1);
        return days.filter(|_| digits.iter().all(|&digit| digit < 10));
    }
    let mut text = Text(text);
    text.date(order).filter(|_| text.0.is_empty())
}

/// The microseconds since 1970, and whether an offset from UTC was given. A date alone is its midnight.
pub(super) fn timestamp(text: &[u8], order: Order) -> Option<(i64, bool)> {
    let mut text = Text(text);
    let midnight = i64::from(text.date(order)?) * MICROS_PER_DAY;
    if text.0.is_empty() {
        return Some((midnight, false));
    }
    text.word(b",");
    text.one_of(b"T ")?;
    let local = midnight + text.time()?;
    text.word(b" ");
    let zoned = !text.0.is_empty();
    let offset = if !zoned || text.word(b"Z") || text.word(b"UTC") { 0 } else { text.offset()? };
    text.0.is_empty().then_some((local - offset, zoned))
}

/// The microseconds since midnight.
pub(super) fn time(text: &[u8]) -> Option<i64> {
    let mut text = Text(text);
    text.time().filter(|_| text.0.is_empty())
}

pub(super) fn formatted_date(text: &[u8], format: &str) -> Option<i32> {
    Some(NaiveDate::parse_from_str(str::from_utf8(text).ok()?, format).ok()?.to_epoch_days())
}

/// A timestamp in the given format. An offset in it is applied.
pub(super) fn formatted_timestamp(text: &[u8], format: &str) -> Option<i64> {
    // `%f` is a fraction of a second to other engines, but a count of nanoseconds to chrono.
    let (text, format) = (str::from_utf8(text).ok()?, format.replace(".%f", "%.f"));
    let zoned = DateTime::parse_from_str(text, &format).map(|time| time.timestamp_micros());
    let local = || NaiveDateTime::parse_from_str(text, &format).map(|time| time.and_utc().timestamp_micros());
    zoned
        .or_else(|_| local())
        .ok()
        .or_else(|| Some(i64::from(formatted_date(text.as_bytes(), &format)?) * MICROS_PER_DAY))
}

#[inline(always)]
fn days(year: u32, month: u32, day: u32) -> Option<i32> {
    Some(NaiveDate::from_ymd_opt(year as i32, month, day)?.to_epoch_days())
}

/// What is left to parse.
struct Text<'a>(&'a [u8]);

impl Text<'_> {
    fn digits_ahead(&self) -> usize {
        self.0.iter().take_while(|byte| byte.is_ascii_digit()).count()
    }

    fn number(&mut self, least_digits: usize, most_digits: usize) -> Option<u32> {
        let len = Some(self.digits_ahead().min(most_digits)).filter(|&len| len >= least_digits)?;
        Some(self.0.split_off(..len)?.iter().fold(0, |value, byte| value * 10 + u32::from(byte - b'0')))
    }

    fn one_of(&mut self, bytes: &[u8]) -> Option<u8> {
        self.0.split_off_first().copied().filter(|byte| bytes.contains(byte))
    }

    /// Takes `word`, in any letter case, if it comes next.
    fn word(&mut self, word: &[u8]) -> bool {
        let next = self.0.get(..word.len()).is_some_and(|next| next.eq_ignore_ascii_case(word));
        self.0 = &self.0[if next { word.len() } else { 0 }..];
        next
    }

    fn month_name(&mut self) -> Option<u32> {
        let months = "January February March April May June July August September October November December";
        let position =
            months.split(' ').position(|name| self.word(name.as_bytes()) || self.word(&name.as_bytes()[..3]));
        position.map(|position| position as u32 + 1)
    }

    fn date(&mut self, order: Order) -> Option<i32> {
        match self.digits_ahead() {
            0 => {
                let (month, _, day) = (self.month_name()?, self.one_of(b" ")?, self.number(1, 2)?);
                self.word(b",");
                self.one_of(b" ")?;
                days(self.number(4, 4)?, month, day)
            }
            4 => {
                let (year, separator) = (self.number(4, 4)?, self.one_of(b"-/.")?);
                // Versions look like 2024.1.5.
                let least = if separator == b'.' { 2 } else { 1 };
                let (month, _, day) = (self.number(least, 2)?, self.one_of(&[separator])?, self.number(least, 2)?);
                days(year, month, day)
            }
            _ => {
                let (first, separator) = (self.number(1, 2)?, self.one_of(b"-/. ")?);
                let named = self.digits_ahead() == 0;
                let second =
                    if named { self.month_name()? } else { self.number(1, 2).filter(|_| separator != b' ')? };
                let (_, year) = (self.one_of(&[separator])?, self.number(4, 4)?);
                match order {
                    // No country writes the month first with dots.
                    _ if named || separator == b'.' || first == second => days(year, second, first),
                    Order::DayFirst => days(year, second, first),
                    Order::MonthFirst => days(year, first, second),
                    Order::Unknown => None,
                }
            }
        }
    }

    fn time(&mut self) -> Option<i64> {
        let (mut hour, _, minute) = (self.number(1, 2)?, self.one_of(b":")?, self.number(2, 2)?);
        let (mut second, mut micros) = (0, 0);
        if self.word(b":") {
            second = self.number(2, 2)?;
            if self.word(b".") {
                let digits = self.digits_ahead().min(6);
                micros = self.number(1, 6)? * 10u32.pow(6 - digits as u32);
                self.number(0, 3)?;
            }
        }
        if let Some(half) = [b" AM", b" PM"].iter().position(|&half| self.word(half) || self.word(&half[1..])) {
            hour = Some(hour).filter(|hour| (1..=12).contains(hour))? % 12 + 12 * half as u32;
        }
        let valid = hour < 24 && minute < 60 && second < 60;
        valid.then(|| i64::from((hour * 60 + minute) * 60 + second) * 1_000_000 + i64::from(micros))
    }

    /// An offset from UTC, in microseconds.
    fn offset(&mut self) -> Option<i64> {
        let (sign, hours) = (if self.one_of(b"+-")? == b'-' { -1 } else { 1 }, self.number(2, 2)?);
        let minutes = if self.word(b":") || !self.0.is_empty() { self.number(2, 2)? } else { 0 };
        (hours < 24 && minutes < 60).then(|| sign * i64::from(hours * 60 + minutes) * 60_000_000)
    }
}

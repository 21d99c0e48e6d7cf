//! Reads dates, times and intervals from text.

use arrow::datatypes::IntervalMonthDayNano;

use super::divide_rounding;
use crate::calendar::{self, DAY, HOUR, MINUTE, SECOND, Zone};

const NANOS: i64 = 1_000_000_000;

/// The text that is still to be read.
pub(crate) struct Cursor<'a>(pub &'a str);

impl<'a> Cursor<'a> {
    /// Steps over `expected`, in any letter case, if it comes next.
    pub fn eat(&mut self, expected: &str) -> bool {
        let split = self.0.split_at_checked(expected.len()).filter(|(next, _)| next.eq_ignore_ascii_case(expected));
        split.map(|(_, rest)| self.0 = rest).is_some()
    }

    pub fn take_while(&mut self, most: usize, test: fn(&u8) -> bool) -> &'a str {
        let (taken, rest) =
            self.0.split_at(self.0.bytes().take(most).take_while(|byte| byte.is_ascii() && test(byte)).count());
        self.0 = rest;
        taken
    }

    pub fn skip_spaces(&mut self) {
        self.0 = self.0.trim_ascii_start();
    }

    /// A number of at most so many digits.
    pub fn number(&mut self, most: usize) -> Option<i64> {
        self.take_while(most, u8::is_ascii_digit).parse().ok()
    }

    /// The digits after a decimal point, as billionths.
    pub fn fraction(&mut self) -> i64 {
        let digits = self.take_while(usize::MAX, u8::is_ascii_digit).bytes().chain(std::iter::repeat(b'0'));
        digits.take(9).fold(0, |value, digit| value * 10 + i64::from(digit - b'0'))
    }

    /// `Z`, `+02`, `-0530` or `+05:30`, in microseconds.
    pub fn offset(&mut self) -> Option<i64> {
        if self.eat("Z") {
            return Some(0);
        }
        let sign = if self.eat("-") { -1 } else { self.eat("+").then_some(1)? };
        let mut offset = self.number(2)? * HOUR;
        for unit in [MINUTE, SECOND] {
            offset += if self.eat(":") { self.number(2)? } else { self.number(2).unwrap_or(0) } * unit;
        }
        Some(sign * offset)
    }

    fn date(&mut self) -> Option<i32> {
        if self.eat("epoch") {
            return Some(0);
        }
        let sign = if self.eat("-") { -1 } else { 1 };
        let year = sign * self.number(7)?;
        let separator = ["-", "/", "\\", " "].into_iter().find(|separator| self.eat(separator))?;
        let month = self.number(2)?;
        let day = self.eat(separator).then(|| self.number(2))??;
        calendar::date(if self.eat(" (BC)") { 1 - year } else { year }, month, day)
    }

    /// `H:MM[:SS[.fraction]]`, in nanoseconds.
    fn clock(&mut self) -> Option<i64> {
        let hours = self.number(9)?;
        let minutes = self.eat(":").then(|| self.number(2))??;
        let seconds = if self.eat(":") { self.number(2)? } else { 0 };
        let fraction = if self.eat(".") { self.fraction() } else { 0 };
        (minutes < 60 && seconds < 60)
            .then_some((hours * 60 + minutes) * 60 + seconds)?
            .checked_mul(NANOS)?
            .checked_add(fraction)
    }

    fn time_of_day(&mut self) -> Option<i64> {
        self.clock().filter(|&nanos| nanos <= 86_400 * NANOS)
    }
}

/// The day, the nanoseconds into it, and the microseconds by which the clock is ahead of UTC.
fn moment(text: &str) -> Option<(i32, i64, i64)> {
    let mut cursor = Cursor(text);
    let date = cursor.date()?;
    if cursor.0.is_empty() {
        return Some((date, 0, 0));
    }
    (cursor.eat("T") || cursor.eat(" ")).then(|| cursor.skip_spaces())?;
    let nanos = cursor.time_of_day()?;
    cursor.skip_spaces();
    let offset = match cursor.0 {
        "" => 0,
        name if name.len() > 1 && name.starts_with(char::is_alphabetic) => {
            let local = i64::from(date).checked_mul(DAY)?.checked_add(nanos / 1000)?;
            local - Zone::named(name).ok()?.instant(local)?
        }
        _ => cursor.offset().filter(|_| cursor.0.is_empty())?,
    };
    Some((date, nanos, offset))
}

pub(super) fn date(text: &str) -> Option<i32> {
    moment(text).map(|(date, ..)| date)
}

/// Only an instant heeds a zone in the text.
pub(super) fn timestamp(text: &str, per_second: i64, is_instant: bool) -> Option<i64> {
    let (date, nanos, offset) = moment(text)?;
    let nanos = nanos - if is_instant { offset * 1000 } else { 0 };
    let tick = NANOS / per_second;
    let ticks = if per_second < SECOND { divide_rounding(nanos, tick) } else { nanos.div_euclid(tick) };
    i64::from(date).checked_mul(86_400 * per_second)?.checked_add(ticks)
}

pub(super) fn time(text: &str) -> Option<i64> {
    let mut cursor = Cursor(text);
    let alone =
        cursor.time_of_day().filter(|_| cursor.0.is_empty() || cursor.offset().is_some() && cursor.0.is_empty());
    Some(alone.or_else(|| Some(moment(text)?.1))? / 1000)
}

/// The months, days and microseconds in one of a unit, by any of its names.
pub(crate) fn interval_unit(name: &str) -> Option<(i64, i64, i64)> {
    Some(match name.to_ascii_lowercase().as_str() {
        "millennium" | "millennia" | "millenniums" | "mil" | "mils" => (12_000, 0, 0),
        "century" | "centuries" | "cent" | "c" => (1200, 0, 0),
        "decade" | "decades" | "dec" | "decs" => (120, 0, 0),
        "year" | "years" | "yr" | "yrs" | "y" => (12, 0, 0),
        "quarter" | "quarters" => (3, 0, 0),
        "month" | "months" | "mon" | "mons" => (1, 0, 0),
        "week" | "weeks" | "w" | "weekofyear" => (0, 7, 0),
        "day" | "days" | "d" | "dayofmonth" => (0, 1, 0),
        "hour" | "hours" | "hr" | "hrs" | "h" => (0, 0, HOUR),
        "minute" | "minutes" | "min" | "mins" | "m" => (0, 0, MINUTE),
        "second" | "seconds" | "sec" | "secs" | "s" => (0, 0, SECOND),
        "millisecond" | "milliseconds" | "msec" | "msecs" | "msecond" | "mseconds" | "ms" => (0, 0, 1000),
        "microsecond" | "microseconds" | "usec" | "usecs" | "usecond" | "useconds" | "us" => (0, 0, 1),
        _ => return None,
    })
}

/// Amounts with their units, such as `1 year 2.5 days`, then perhaps a time, then perhaps `ago`.
pub(super) fn interval(text: &str) -> Option<IntervalMonthDayNano> {
    let mut cursor = Cursor(text.strip_prefix('@').unwrap_or(text).trim_ascii_start());
    let mut total = [0_i128; 3];
    let direction = loop {
        let sign = if cursor.eat("-") { -1 } else { 1 };
        let amount = if cursor.0.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(':') {
            [0, 0, i128::from(cursor.clock()? / 1000)]
        } else {
            let whole = i128::from(cursor.number(18)?);
            let fraction = if cursor.eat(".") { i128::from(cursor.fraction()) } else { 0 };
            cursor.skip_spaces();
            let unit = if cursor.0.is_empty() && total == [0; 3] {
                "s"
            } else {
                cursor.take_while(20, u8::is_ascii_alphabetic)
            };
            scaled_unit(interval_unit(unit)?, whole * i128::from(NANOS) + fraction)
        };
        total.iter_mut().zip(amount).for_each(|(total, amount)| *total += sign * amount);
        cursor.skip_spaces();
        match cursor.0 {
            "" => break 1,
            ago if ago.eq_ignore_ascii_case("ago") => break -1,
            _ => {}
        }
    };
    let [months, days, micros] = total.map(|part| i64::try_from(direction * part).ok());
    calendar::interval(months?, days?, micros?)
}

/// So many billionths of a unit. Part of a month or a quarter spills into days, and part of a day into time.
fn scaled_unit((months, days, micros): (i64, i64, i64), billionths: i128) -> [i128; 3] {
    let (nanos, times) = (i128::from(NANOS), |unit: i64| billionths * i128::from(unit));
    let spilled_days = if months < 12 { times(months) % nanos * 30 / nanos } else { 0 };
    let time = times(days) % nanos * i128::from(DAY) + times(micros);
    [times(months) / nanos, spilled_days + times(days) / nanos, divide_rounding(time, nanos)]
}

//! Units of time as the CF conventions take them from UDUNITS: `hours since 1990-1-1 6:00 -5`.

use crate::scanner::Scanner;
use crate::{Calendar, Date, NANOS_PER_SECOND, SECONDS_PER_DAY};

const SECOND: i128 = NANOS_PER_SECOND as i128;
const MINUTE: i128 = 60 * SECOND;
const HOUR: i128 = 60 * MINUTE;
const DAY: i128 = SECONDS_PER_DAY as i128 * SECOND;

/// The words that stand between a unit and its reference time.
const SHIFTS: [&str; 5] = ["since", "after", "from", "ref", "@"];

/// What stored numbers count, and from when.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Units {
    /// The nanoseconds in one unit.
    pub step: i128,
    /// The nanoseconds from the calendar's day 0 to the time that the number 0 stands for, in UTC.
    pub reference: i128,
}

impl Units {
    /// Whether a text has the form of such units, be they valid or not.
    pub fn are_meant(text: &str) -> bool {
        text.split_ascii_whitespace().skip(1).any(|word| word.eq_ignore_ascii_case(SHIFTS[0]))
    }

    /// Reads `UNIT since TIME`.
    pub fn parse(text: &str, calendar: Calendar) -> Option<Self> {
        Scanner::whole(text.trim_matches(|c: char| c.is_ascii_whitespace() || c == '\0').as_bytes(), |scanner| {
            let step = step(scanner.take_while(|&byte| byte.is_ascii_alphabetic() || byte == b'_'), calendar)?;
            scanner.spaces();
            SHIFTS.iter().find(|shift| scanner.word(shift))?;
            scanner.spaces();
            Some(Self { step, reference: reference_time(scanner, calendar)? })
        })
    }
}

/// The nanoseconds in a unit. Months and years count only where the calendar gives them one length: UDUNITS has them
/// as parts of a tropical year, which is never what a file's author means.
pub fn step(unit: &str, calendar: Calendar) -> Option<i128> {
    let unit = unit.to_ascii_lowercase();
    let singular = unit.strip_suffix('s').filter(|stem| stem.len() > 1).unwrap_or(&unit);
    Some(match (singular, calendar) {
        ("nanosecond" | "nanosec" | "nsec" | "ns", _) => 1,
        ("microsecond" | "microsec" | "usec" | "us", _) => 1000,
        ("millisecond" | "millisec" | "msec" | "ms", _) => 1_000_000,
        ("second" | "sec" | "s", _) => SECOND,
        ("minute" | "min", _) => MINUTE,
        ("hour" | "hr" | "h", _) => HOUR,
        ("day" | "d", _) => DAY,
        ("week", _) => 7 * DAY,
        ("common_year", _) | ("year" | "yr", Calendar::NoLeap) => 365 * DAY,
        ("leap_year", _) | ("year" | "yr", Calendar::AllLeap) => 366 * DAY,
        ("month", Calendar::Day360) => 30 * DAY,
        ("year" | "yr", Calendar::Day360) => 360 * DAY,
        _ => return None,
    })
}

fn reference_time(scanner: &mut Scanner, calendar: Calendar) -> Option<i128> {
    let midnight = i128::from(calendar.day(date(scanner, calendar)?)?) * DAY;
    let _ = scanner.one_of(b"Tt_").is_some() || scanner.spaces();
    let time = if scanner.digits_ahead() > 0 { clock(scanner)? } else { 0 };
    scanner.spaces();
    Some(midnight + time - offset(scanner)?)
}

/// `1990-1-1`, `1990-1`, `1990` or `19900101`.
fn date(scanner: &mut Scanner, calendar: Calendar) -> Option<Date> {
    let is_negative = scanner.one_of(b"+-") == Some(b'-');
    let is_packed = scanner.rest.get(scanner.digits_ahead()) != Some(&b'-');
    let digits = scanner.number(if is_packed { 1..=4 } else { 1..=7 })?;
    let mut field = || {
        let follows = if is_packed { scanner.digits_ahead() > 0 } else { scanner.byte(b'-') };
        if follows { scanner.number(1..=2) } else { Some(1) }
    };
    let (month, day) = (field()?, field()?);
    let year = match if is_negative { -digits } else { digits } {
        // Where -1 is the year before 1, UDUNITS takes 0 for 1.
        year @ ..=0 if !calendar.has_year_zero() => year + 1,
        year => year,
    };
    Date::new(year, month, day).filter(|_| scanner.digits_ahead() == 0)
}

/// `6`, `6:30`, `6:30:15.5` or `063015.5`. The last second of a minute may be a leap second.
fn clock(scanner: &mut Scanner) -> Option<i128> {
    let hours = scanner.number(1..=2)?;
    let mut field =
        || if scanner.byte(b':') || scanner.digits_ahead() > 0 { scanner.number(1..=2).map(Some) } else { Some(None) };
    let (minutes, seconds) = (field()?.unwrap_or(0), field()?);
    let fraction = scanner.fraction();
    let is_valid = hours <= 24 && minutes < 60 && seconds.map_or(fraction == 0, |seconds| seconds <= 60);
    let whole_seconds = (hours * 60 + minutes) * 60 + seconds.unwrap_or(0);
    (is_valid && scanner.digits_ahead() == 0).then(|| i128::from(whole_seconds) * SECOND + i128::from(fraction))
}

/// Nothing, `UTC`, `-6`, `5:30` or `+530`. Without a colon, the last two of three or four digits are minutes.
fn offset(scanner: &mut Scanner) -> Option<i128> {
    let _ = scanner.word("UTC") || scanner.word("GMT") || scanner.word("Z");
    scanner.spaces();
    if scanner.is_done() {
        return Some(0);
    }
    let sign = if scanner.one_of(b"+-") == Some(b'-') { -1 } else { 1 };
    let is_packed = scanner.digits_ahead() > 2;
    let number = i128::from(scanner.number(1..=4)?);
    let (hours, minutes) = match is_packed {
        true => (number / 100, number % 100),
        false if scanner.byte(b':') => (number, scanner.number(1..=2)?.into()),
        false => (number, 0),
    };
    scanner.spaces();
    let offset = sign * (hours * HOUR + minutes * MINUTE);
    if offset == 0 {
        scanner.word("UTC");
    }
    (hours < 24 && minutes < 60).then_some(offset)
}

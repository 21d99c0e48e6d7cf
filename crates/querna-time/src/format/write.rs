//! `strftime`: timestamps to text.

use super::{Item, UnknownSpecifier, items};
use crate::{
    Calendar, DAY, HOUR, INFINITE_TIMESTAMP, MILLISECOND, MINUTE, MONTH_NAMES, SECOND, TimeZone, WEEKDAY_NAMES, day_of,
    write,
};

const LETTERS: &str = "aAbBdfgGhHIjmMnpSuUVwWyYzZ";

/// A format that writes timestamps, such as `%d %b %Y %H:%M`.
#[derive(Clone, Debug)]
pub struct TimeFormat {
    items: Vec<Item>,
}

impl TimeFormat {
    /// Checks the specifiers.
    pub fn new(format: &str) -> Result<Self, UnknownSpecifier> {
        Ok(Self { items: items(format, LETTERS)? })
    }

    /// The microseconds for which the text stays the same, by the clock that it shows. Zero if it has fractions of a second.
    pub fn resolution(&self) -> i64 {
        let of_item = |item: &Item| match item {
            Item::Fraction | Item::Field { letter: b'f' | b'g' | b'n', .. } => 0,
            Item::Field { letter: b'S', .. } => SECOND,
            Item::Field { letter: b'M', .. } => MINUTE,
            Item::Field { letter: b'H' | b'I' | b'p', .. } => HOUR,
            _ => DAY,
        };
        self.items.iter().map(of_item).min().unwrap_or(DAY)
    }

    /// Writes a timestamp and so many nanoseconds more. With a `zone` it is an instant, shown as clocks there show it.
    pub fn write(&self, timestamp: i64, nanos: i64, calendar: Calendar, zone: Option<&TimeZone>, out: &mut String) {
        if timestamp.unsigned_abs() == INFINITE_TIMESTAMP as u64 {
            return write::infinity(timestamp < 0, out);
        }
        let offset = zone.map_or(0, |zone| zone.offset(timestamp));
        let local = timestamp.saturating_add(offset);
        let (day, time) = (day_of(local), local.rem_euclid(DAY));
        let date = calendar.date(day);
        let weekday_name = || WEEKDAY_NAMES[calendar.weekday(day) as usize];
        let month_name = || MONTH_NAMES[date.month as usize - 1];
        let weeks_begun = |days_into_week| (calendar.day_of_year(day) + 6 - days_into_week) / 7;
        for &item in &self.items {
            let (letter, is_padded) = match item {
                Item::Field { letter, is_padded } => (letter, is_padded),
                Item::Literal(character) => {
                    out.push(character);
                    continue;
                }
                Item::Fraction => {
                    write::fraction((time % SECOND * 1000 + nanos) as u64, 9, out);
                    continue;
                }
            };
            let number = |value, width, out: &mut String| write::signed(value, if is_padded { width } else { 1 }, out);
            match letter {
                b'a' => out.push_str(&weekday_name()[..3]),
                b'A' => out.push_str(weekday_name()),
                b'b' | b'h' => out.push_str(&month_name()[..3]),
                b'B' => out.push_str(month_name()),
                b'd' => number(date.day.into(), 2, out),
                b'f' => number(time % SECOND, 6, out),
                b'g' => number(time % SECOND / MILLISECOND, 3, out),
                b'G' => number(calendar.iso_week(day).0, 4, out),
                b'H' => number(time / HOUR, 2, out),
                b'I' => number((time / HOUR + 11) % 12 + 1, 2, out),
                b'j' => number(calendar.day_of_year(day), 3, out),
                b'm' => number(date.month.into(), 2, out),
                b'M' => number(time % HOUR / MINUTE, 2, out),
                b'n' => number(time % SECOND * 1000 + nanos, 9, out),
                b'p' => out.push_str(if time < 12 * HOUR { "AM" } else { "PM" }),
                b'S' => number(time % MINUTE / SECOND, 2, out),
                b'u' => number(calendar.iso_weekday(day), 1, out),
                b'U' => number(weeks_begun(calendar.weekday(day)), 2, out),
                b'V' => number(calendar.iso_week(day).1, 2, out),
                b'w' => number(calendar.weekday(day), 1, out),
                b'W' => number(weeks_begun(calendar.iso_weekday(day) - 1), 2, out),
                b'y' => number((date.year.abs() % 100).into(), 2, out),
                b'z' => write::offset(offset, out),
                b'Z' => out.push_str(zone.and_then(TimeZone::name).unwrap_or_default()),
                _ => number(date.year.into(), if date.year < 0 { 1 } else { 4 }, out),
            }
        }
    }
}

//! `strftime` and `strptime`: timestamps to and from text, by a format.

use std::fmt::{self, Write};

use arrow::datatypes::TimeUnit;

use super::lambdas::with_value;
use super::time_arithmetic::micros_type;
use crate::Type::{self, *};
use crate::calendar::{
    self, Civil, DAY, HOUR, MINUTE, MONTHS, SECOND, WEEKDAYS, Zone, date_of, day_of_year, iso_week, weekday,
};
use crate::cast::Cursor;
use crate::function::{Call, Definition, define};
use crate::{Error, Expr, Result};

pub(super) const FUNCTIONS: &[Definition] = &[
    define("strftime", "x, format", "A date or timestamp as text, by a format such as `'%d %b %Y %H:%M'`.", strftime),
    define(
        "strptime",
        "text, format",
        "The timestamp that the text spells in a format, or in the first of a list that fits.",
        |call| strptime(call, false),
    ),
    define("try_strptime", "text, format", "Like `strptime`, but NULL where the text does not fit.", |call| {
        strptime(call, true)
    }),
];

const WRITTEN: &str = "aAbBdfgGhHIjmMnpSuUVwWyYzZ";
const READ: &str = "aAbBdfghHIjmMnpSyYzZ";

#[derive(Clone, Copy, PartialEq)]
enum Item {
    Literal(char),
    Field { letter: char, padded: bool },
}

fn items(format: &str, letters: &str) -> Result<Vec<Item>> {
    let (mut items, mut characters) = (Vec::new(), format.chars());
    while let Some(c) = characters.next() {
        if c != '%' {
            items.push(Item::Literal(c));
            continue;
        }
        let padded = !characters.as_str().starts_with('-');
        match characters.nth(usize::from(!padded)) {
            Some('%') => items.push(Item::Literal('%')),
            Some('c') => items.extend(self::items("%Y-%m-%d %H:%M:%S", letters)?),
            Some('x' | 'F') => items.extend(self::items("%Y-%m-%d", letters)?),
            Some('X' | 'T') => items.extend(self::items("%H:%M:%S", letters)?),
            Some(letter) if letters.contains(letter) => items.push(Item::Field { letter, padded }),
            other => return Err(Error::Unsupported(format!("%{} in the format '{format}'", String::from_iter(other)))),
        }
    }
    Ok(items)
}

fn strftime(mut call: Call) -> Result<Expr> {
    if call.args.len() == 2 && call.type_of(1).is_temporal() {
        call.args.swap(0, 1);
    }
    let (items, given) = (items(&call.constant_text(1, "format")?, WRITTEN)?, call.type_of(0));
    let zone = if micros_type(&given) == Type::TIMESTAMP { "" } else { "UTC" };
    let (timestamp, ticks) =
        if matches!(given, Timestamp(TimeUnit::Nanosecond, _)) { (given, 1000) } else { (micros_type(&given), 1) };
    call.takes(&[timestamp, Text])?.returns(Text, move |args| {
        args.each_text(|row, out| {
            let value = args.get::<i64>(0)(row);
            Ok(items
                .iter()
                .try_for_each(|&item| write(item, value.div_euclid(ticks), value.rem_euclid(ticks), zone, out))?)
        })
    })
}

fn write(item: Item, timestamp: i64, nanos: i64, zone: &str, out: &mut String) -> fmt::Result {
    let (letter, padded) = match item {
        Item::Literal(c) => return out.write_char(c),
        Item::Field { letter, padded } => (letter, padded),
    };
    let (date, time) = (date_of(timestamp), timestamp.rem_euclid(DAY));
    let (Civil { year, month, day }, weekday) = (Civil::of(date), weekday(date));
    let (number, width) = match letter {
        'a' => return out.write_str(&WEEKDAYS[weekday as usize][..3]),
        'A' => return out.write_str(WEEKDAYS[weekday as usize]),
        'b' | 'h' => return out.write_str(&MONTHS[month as usize - 1][..3]),
        'B' => return out.write_str(MONTHS[month as usize - 1]),
        'p' => return out.write_str(if time < 12 * HOUR { "AM" } else { "PM" }),
        'z' => return out.write_str("+00"),
        'Z' => return out.write_str(zone),
        'd' => (day.into(), 2),
        'f' => (time % SECOND, 6),
        'g' => (time % SECOND / 1000, 3),
        'n' => (time % SECOND * 1000 + nanos, 9),
        'G' => (iso_week(date).0, 4),
        'H' => (time / HOUR, 2),
        'I' => ((time / HOUR + 11) % 12 + 1, 2),
        'j' => (day_of_year(date), 3),
        'm' => (month.into(), 2),
        'M' => (time % HOUR / MINUTE, 2),
        'S' => (time % MINUTE / SECOND, 2),
        'u' => ((weekday + 6) % 7 + 1, 1),
        'U' => ((day_of_year(date) + 6 - weekday) / 7, 2),
        'V' => (iso_week(date).1, 2),
        'w' => (weekday, 1),
        'W' => ((day_of_year(date) + 6 - (weekday + 6) % 7) / 7, 2),
        'y' => ((year.abs() % 100).into(), 2),
        _ => (year.into(), if year < 0 { 1 } else { 4 }),
    };
    write!(out, "{number:00$}", if padded { width } else { 1 })
}

fn strptime(call: Call, lenient: bool) -> Result<Expr> {
    if let (2, Some(formats)) = (call.args.len(), call.constant_texts(1)?) {
        let [text, _] = call.into_args()?;
        return with_value(text, |text| {
            let attempt = |(position, format): (usize, &String)| {
                let name = if lenient || position + 1 < formats.len() { "try_strptime" } else { "strptime" };
                Expr::call(name, vec![text.clone(), Expr::literal(format.as_str())])
            };
            Expr::coalesce(formats.iter().enumerate().map(attempt).collect::<Result<_>>()?)
        });
    }
    let format = call.constant_text(1, "format")?;
    let mut items = items(format.trim_ascii(), READ)?;
    items.dedup_by(|a, b| [a, b].iter().all(|item| matches!(item, Item::Literal(c) if c.is_ascii_whitespace())));
    let has_zone = items.iter().any(|item| matches!(item, Item::Field { letter: 'z' | 'Z', .. }));
    call.takes(&[Text, Text])?.can_fail(!lenient).returns(
        if has_zone { Type::timestamp_tz() } else { Type::TIMESTAMP },
        move |args| {
            let text = args.text(0);
            args.each_or_null(|row| match read(&items, text(row)) {
                None if !lenient => Err(Error::Value(format!("'{}' does not fit the format '{format}'", text(row)))),
                timestamp => Ok(timestamp),
            })
        },
    )
}

fn read(items: &[Item], text: &str) -> Option<i64> {
    let mut cursor = Cursor(text.trim_ascii());
    let (mut year, mut month, mut day, mut ordinal) = (1900, 1, 1, None);
    let (mut hour, mut micros, mut is_afternoon, mut offset, mut zone) = (0, 0, None, 0, None);
    for &item in items {
        let letter = match item {
            Item::Field { letter, .. } => letter,
            Item::Literal(c) if c.is_ascii_whitespace() => {
                cursor.0 = cursor.0.strip_prefix(|c: char| c.is_ascii_whitespace())?.trim_ascii_start();
                continue;
            }
            Item::Literal(c) => {
                cursor.0 = cursor.0.strip_prefix(c)?;
                continue;
            }
        };
        let mut name = |names: &[&str]| {
            let spelled = |name: &&str| cursor.eat(if letter.is_lowercase() { &name[..3] } else { name });
            names.iter().position(spelled).map(|place| place as i64)
        };
        match letter {
            'a' | 'A' => _ = name(&WEEKDAYS)?,
            'b' | 'B' | 'h' => month = name(&MONTHS)? + 1,
            'd' => day = cursor.number(2)?,
            'f' | 'g' | 'n' => {
                let digits = cursor.take_while(
                    if letter == 'g' {
                        3
                    } else if letter == 'f' {
                        6
                    } else {
                        9
                    },
                    u8::is_ascii_digit,
                );
                micros += Some(Cursor(digits).fraction() / 1000).filter(|_| !digits.is_empty())?;
            }
            'H' => hour = cursor.number(2).filter(|&hour| hour < 24)?,
            'I' => hour = cursor.number(2).filter(|hour| (1..=12).contains(hour))?,
            'j' => ordinal = Some(cursor.number(3)?),
            'm' => month = cursor.number(2)?,
            'M' => micros += cursor.number(2).filter(|&minute| minute < 60)? * MINUTE,
            'S' => micros += cursor.number(2).filter(|&second| second < 60)? * SECOND,
            'p' => is_afternoon = Some(cursor.eat("PM") || cursor.eat("AM").then_some(false)?),
            'y' => year = 1969 + (cursor.number(2)? + 31) % 100,
            'z' => offset = cursor.offset()?,
            'Z' => {
                zone = Some(
                    Zone::named(cursor.take_while(64, |byte| byte.is_ascii_alphanumeric() || b"/_+-".contains(byte)))
                        .ok()?,
                )
            }
            _ => year = cursor.number(4)?,
        }
    }
    let date = match ordinal {
        Some(ordinal) => Some(calendar::date(year, 1, 1)? + ordinal as i32 - 1)
            .filter(|&date| i64::from(Civil::of(date).year) == year)?,
        None => calendar::date(year, month, day)?,
    };
    let hour = match is_afternoon {
        Some(is_afternoon) => Some(hour % 12 + 12 * i64::from(is_afternoon)).filter(|_| hour <= 12)?,
        None => hour,
    };
    let local = cursor.0.is_empty().then(|| i64::from(date) * DAY + hour * HOUR + micros - offset)?;
    zone.map_or(Some(local), |zone| zone.instant(local))
}

//! `strptime`: text to dates and times.

use super::{Item, UnknownSpecifier, items};
use crate::parse::DateTime;
use crate::scanner::{Scanner, full_year};
use crate::{Calendar, Date, MONTH_NAMES, NANOS_PER_SECOND, TimeZone, WEEKDAY_NAMES};

const LETTERS: &str = "aAbBdefghHIjmMnpSyYzZ";

/// A format that reads dates and times, such as `%d/%m/%y`. White space in it stands for any amount.
#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    items: Vec<Item>,
}

/// What the fields of a text have said.
struct Fields {
    year: i64,
    month: i64,
    day: i64,
    day_of_year: Option<i64>,
    hour: i64,
    is_afternoon: Option<bool>,
    nanos_in_hour: i64,
    offset: Option<i64>,
    zone: Option<TimeZone>,
}

impl Pattern {
    /// Checks the specifiers.
    pub fn new(format: &str) -> Result<Self, UnknownSpecifier> {
        let mut items = items(format.trim_ascii(), LETTERS)?;
        let is_space = |item: &Item| matches!(item, Item::Literal(character) if character.is_ascii_whitespace());
        items.dedup_by(|a, b| is_space(a) && is_space(b));
        Ok(Self { items })
    }

    /// Whether it reads an offset or a zone, and so instants.
    pub fn has_zone(&self) -> bool {
        self.items.iter().any(|item| matches!(item, Item::Field { letter: b'z' | b'Z', .. }))
    }

    /// Whether it reads fractions that microseconds cannot hold.
    pub fn has_nanoseconds(&self) -> bool {
        self.items.iter().any(|item| matches!(item, Item::Field { letter: b'n', .. }))
    }

    /// What a text says, if all of it fits. What the format leaves out is as in the start of 1900.
    pub fn read(&self, text: &[u8]) -> Option<DateTime> {
        let mut fields = Fields {
            year: 1900,
            month: 1,
            day: 1,
            day_of_year: None,
            hour: 0,
            is_afternoon: None,
            nanos_in_hour: 0,
            offset: None,
            zone: None,
        };
        Scanner::whole(text.trim_ascii(), |scanner| {
            self.items.iter().try_for_each(|&item| fields.read(item, scanner))
        })?;
        fields.finish()
    }
}

impl Fields {
    #[inline(always)]
    fn read(&mut self, item: Item, scanner: &mut Scanner) -> Option<()> {
        let letter = match item {
            Item::Field { letter, .. } => letter,
            Item::Literal(character) if character.is_ascii_whitespace() => return scanner.spaces().then_some(()),
            Item::Literal(character) if character.is_ascii() => return scanner.byte(character as u8).then_some(()),
            Item::Literal(character) => {
                scanner.rest = scanner.rest.strip_prefix(character.encode_utf8(&mut [0; 4]).as_bytes())?;
                return Some(());
            }
            Item::Fraction => {
                self.nanos_in_hour += scanner.fraction();
                return Some(());
            }
        };
        let mut name_among = |names: &[&str]| {
            let is_short = letter.is_ascii_lowercase();
            names.iter().position(|name| scanner.word(if is_short { &name[..3] } else { name }))
        };
        match letter {
            b'a' | b'A' => _ = name_among(&WEEKDAY_NAMES)?,
            b'b' | b'B' | b'h' => self.month = name_among(&MONTH_NAMES)? as i64 + 1,
            b'd' | b'e' => self.day = scanner.number(1..=2)?,
            b'f' => self.nanos_in_hour += scanner.billionths(1..=6)?,
            b'g' => self.nanos_in_hour += scanner.billionths(1..=3)?,
            b'n' => self.nanos_in_hour += scanner.billionths(1..=9)?,
            b'H' => self.hour = scanner.number(1..=2).filter(|&hour| hour < 24)?,
            b'I' => self.hour = scanner.number(1..=2).filter(|hour| (1..=12).contains(hour))?,
            b'j' => self.day_of_year = Some(scanner.number(1..=3)?),
            b'm' => self.month = scanner.number(1..=2)?,
            b'M' => self.nanos_in_hour += scanner.number(1..=2).filter(|&minute| minute < 60)? * 60 * NANOS_PER_SECOND,
            b'S' => self.nanos_in_hour += scanner.number(1..=2).filter(|&second| second < 60)? * NANOS_PER_SECOND,
            b'p' => self.is_afternoon = Some(scanner.is_afternoon()?),
            b'y' => self.year = full_year(scanner.number(1..=2)?),
            b'z' => self.offset = Some(scanner.offset(2)?),
            b'Z' => {
                let name = scanner.take_while(|byte| byte.is_ascii_alphanumeric() || b"/_+-".contains(byte));
                self.zone = Some(TimeZone::named(name).ok()?);
            }
            _ => self.year = scanner.number(1..=4)?,
        }
        Some(())
    }

    #[inline(always)]
    fn finish(self) -> Option<DateTime> {
        let date = match self.day_of_year {
            None => Date::new(self.year, self.month, self.day)?,
            Some(count) => {
                let day = Calendar::Gregorian.month_start(self.year * 12) + count - 1;
                Some(Calendar::Gregorian.date(day as i32)).filter(|date| i64::from(date.year) == self.year)?
            }
        };
        let hour = match self.is_afternoon {
            None => self.hour,
            Some(_) if self.hour > 12 => return None,
            Some(is_afternoon) => self.hour % 12 + 12 * i64::from(is_afternoon),
        };
        let written =
            DateTime { date, nanos: hour * 3600 * NANOS_PER_SECOND + self.nanos_in_hour, offset: self.offset };
        match (&self.zone, self.offset) {
            (Some(zone), None) => Some(DateTime { offset: Some(written.offset_in(zone)?), ..written }),
            _ => Some(written),
        }
    }
}

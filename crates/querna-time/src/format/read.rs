//! `strptime`: text to dates and times.

use super::{Item, UnknownSpecifier, items};
use crate::Calendar::Gregorian;
use crate::parse::DateTime;
use crate::scanner::{Scanner, full_year};
use crate::{Date, MONTH_NAMES, NANOS_PER_SECOND, TimeZone, WEEKDAY_NAMES};

const LETTERS: &str = "aAbBdefgGhHIjmMnpSuUVwWyYzZ";

/// A format that reads dates and times, such as `%d/%m/%y`. White space in it stands for any amount.
#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    items: Vec<Item>,
}

/// What the fields of a text have said.
#[derive(Default)]
struct Fields {
    year: Option<i64>,
    month: Option<i64>,
    day: Option<i64>,
    day_of_year: Option<i64>,
    /// The week of the year, and the weekday that weeks start with. Sunday is 0.
    week: Option<(i64, i64)>,
    weekday: Option<i64>,
    iso_year: Option<i64>,
    iso_week: Option<i64>,
    iso_weekday: Option<i64>,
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
        let has = |letters: &[u8]| {
            items.iter().any(|item| matches!(item, Item::Field { letter, .. } if letters.contains(letter)))
        };
        // An ISO week belongs to the year of `%G`, which is not always that of its days.
        if has(b"V") && has(b"yY") && !has(b"dem") {
            return Err(UnknownSpecifier { specifier: "V with %Y, not %G,".into(), format: format.into() });
        }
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
        let mut fields = Fields::default();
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
            b'b' | b'B' | b'h' => self.month = Some(name_among(&MONTH_NAMES)? as i64 + 1),
            b'd' | b'e' => self.day = Some(scanner.number(1..=2)?),
            b'f' => self.nanos_in_hour += scanner.billionths(1..=6)?,
            b'g' => self.nanos_in_hour += scanner.billionths(1..=3)?,
            b'n' => self.nanos_in_hour += scanner.billionths(1..=9)?,
            b'H' => self.hour = scanner.number(1..=2).filter(|&hour| hour < 24)?,
            b'I' => self.hour = scanner.number(1..=2).filter(|hour| (1..=12).contains(hour))?,
            b'j' => self.day_of_year = Some(scanner.number(1..=3)?),
            b'm' => self.month = Some(scanner.number(1..=2)?),
            b'M' => self.nanos_in_hour += scanner.number(1..=2).filter(|&minute| minute < 60)? * 60 * NANOS_PER_SECOND,
            b'S' => self.nanos_in_hour += scanner.number(1..=2).filter(|&second| second < 60)? * NANOS_PER_SECOND,
            b'p' => self.is_afternoon = Some(scanner.is_afternoon()?),
            b'G' => self.iso_year = Some(scanner.number(1..=4)?),
            b'V' => self.iso_week = Some(scanner.number(1..=2).filter(|week| (1..=53).contains(week))?),
            b'u' => self.iso_weekday = Some(scanner.number(1..=1).filter(|day| (1..=7).contains(day))?),
            b'U' | b'W' => {
                let week = scanner.number(1..=2).filter(|&week| week <= 53 && self.week.is_none())?;
                self.week = Some((week, (letter == b'W').into()));
            }
            b'w' => self.weekday = Some(scanner.number(1..=1).filter(|&day| day <= 6)?),
            b'y' => self.year = Some(full_year(scanner.number(1..=2)?)),
            b'z' => self.offset = Some(scanner.offset(2)?),
            b'Z' => {
                let name = scanner.take_while(|byte| byte.is_ascii_alphanumeric() || b"/_+-".contains(byte));
                self.zone = Some(TimeZone::named(name).ok()?);
            }
            _ => self.year = Some(scanner.number(1..=4)?),
        }
        Some(())
    }

    /// A day of the month settles the date, whatever weeks say. Without one, two ways to count days contradict.
    #[inline(always)]
    fn date(&self) -> Option<Date> {
        let year = self.year.unwrap_or(1900);
        let has_iso = self.year.is_none() && self.iso_year.or(self.iso_week).is_some();
        let counts = [self.day_of_year.is_some(), self.week.is_some(), has_iso].into_iter().filter(|&has| has).count();
        if counts == 0 || self.day.is_some() || self.month.is_some() && self.day_of_year.is_none() {
            return Date::new(year, self.month.unwrap_or(1), self.day.unwrap_or(1));
        } else if counts > 1 {
            return None;
        }
        let new_year = |year: i64| Gregorian.month_start(year * 12);
        // The day before or on `day` that has this weekday.
        let latest = |weekday: i64, day: i64| day - (Gregorian.weekday(day as i32) - weekday).rem_euclid(7);
        let day = match (self.day_of_year, self.week) {
            (Some(count), _) => {
                Some(new_year(year) + count - 1).filter(|day| (new_year(year)..new_year(year + 1)).contains(day))?
            }
            (None, Some((week, first))) => {
                latest(first, new_year(year) - 1) + 7 * week + self.weekday.map_or(0, |day| (day - first).rem_euclid(7))
            }
            (None, None) => {
                let first_monday = latest(1, new_year(self.iso_year.unwrap_or(year)) + 3);
                first_monday + 7 * (self.iso_week.unwrap_or(1) - 1) + self.iso_weekday.unwrap_or(1) - 1
            }
        };
        Some(Gregorian.date(day as i32))
    }

    #[inline(always)]
    fn finish(self) -> Option<DateTime> {
        let date = self.date()?;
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

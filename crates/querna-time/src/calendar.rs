//! The calendars of the CF conventions: days to dates and back.

use std::fmt;

use crate::{DAY, day_of, gregorian};

/// In English, from January.
pub const MONTH_NAMES: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
/// In English, from Sunday.
pub const WEEKDAY_NAMES: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

/// The first Gregorian date of the standard calendar, and its day.
const REFORM: Date = Date { year: 1582, month: 10, day: 15 };
const REFORM_DAY: i32 = -141_427;
/// The dates just before it that never were.
const SKIPPED_DATES: u32 = 10;
/// The Julian year 1970 began so many days after the Gregorian.
const JULIAN_LAG: i64 = 13;
const MARCH_TO_JANUARY: i64 = 306;

/// A year, month and day of the month, which a calendar may or may not have. The year before 1 is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Date {
    pub year: i32,
    pub month: u32,
    pub day: u32,
}

impl Date {
    /// The date with these numbers, unless they are far out of range.
    #[inline(always)]
    pub fn new(year: i64, month: i64, day: i64) -> Option<Self> {
        Some(Self { year: year.try_into().ok()?, month: month.try_into().ok()?, day: day.try_into().ok()? })
    }

    /// The whole months since the start of the year 0.
    #[inline(always)]
    pub fn months(self) -> i64 {
        i64::from(self.year) * 12 + i64::from(self.month) - 1
    }

    /// Whether any calendar could have it: a month of 1 to 12, and a day of 1 to 31.
    pub fn is_plausible(self) -> bool {
        (1..=12).contains(&self.month) && (1..=31).contains(&self.day)
    }
}

/// A way of giving dates to days. Each counts days from its own 1 January 1970.
///
/// The methods are inlined, so that a loop over a constant calendar holds no choice among them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Calendar {
    /// Today's rules for all time, as SQL and ISO 8601 have it.
    #[default]
    Gregorian,
    /// Julian up to 4 October 1582, and Gregorian from the next day, 15 October.
    Standard,
    /// Every fourth year is a leap year.
    Julian,
    /// No year is a leap year.
    NoLeap,
    /// Every year is a leap year.
    AllLeap,
    /// Every month has 30 days.
    Day360,
}

impl Calendar {
    /// Every calendar.
    pub const ALL: [Self; 6] =
        [Self::Gregorian, Self::Standard, Self::Julian, Self::NoLeap, Self::AllLeap, Self::Day360];

    /// Its name in the CF conventions.
    pub fn name(self) -> &'static str {
        match self {
            Self::Gregorian => "proleptic_gregorian",
            Self::Standard => "standard",
            Self::Julian => "julian",
            Self::NoLeap => "noleap",
            Self::AllLeap => "all_leap",
            Self::Day360 => "360_day",
        }
    }

    /// By any of its names in the CF conventions, in any letter case. There, `gregorian` is the standard calendar.
    pub fn from_name(name: &str) -> Option<Self> {
        match name.trim().to_ascii_lowercase().as_str() {
            "gregorian" => Some(Self::Standard),
            "365_day" => Some(Self::NoLeap),
            "366_day" => Some(Self::AllLeap),
            name => Self::ALL.into_iter().find(|calendar| calendar.name() == name),
        }
    }

    /// Whether this day and all later ones have their Gregorian dates.
    #[inline(always)]
    pub fn is_gregorian_from(self, day: i32) -> bool {
        self == Self::Gregorian || self == Self::Standard && day >= REFORM_DAY
    }

    /// Whether the CF conventions give it a year 0. In the others, the year before 1 is written -1.
    pub fn has_year_zero(self) -> bool {
        !matches!(self, Self::Standard | Self::Julian)
    }

    /// The date of a day.
    #[inline(always)]
    pub fn date(self, day: i32) -> Date {
        if self.is_gregorian_from(day) { gregorian::date(day) } else { self.other_date(day.into()) }
    }

    fn other_date(self, day: i64) -> Date {
        let in_years_of = |length: i64, days: i64| (days.div_euclid(length) as i32, days.rem_euclid(length) as u32);
        match self {
            Self::Day360 => {
                let (years, days) = in_years_of(360, day);
                Date { year: 1970 + years, month: days / 30 + 1, day: days % 30 + 1 }
            }
            Self::NoLeap | Self::AllLeap => {
                let (years, days) = in_years_of(365 + i64::from(self == Self::AllLeap), day + MARCH_TO_JANUARY);
                gregorian::date_from_march(1969 + years, days)
            }
            Self::Julian => {
                let (years, quarter_days) = in_years_of(1461, 4 * (day - self.first_of_march(1968)) + 3);
                gregorian::date_from_march(1968 + years, quarter_days / 4)
            }
            Self::Gregorian | Self::Standard => Self::Julian.other_date(day - JULIAN_LAG),
        }
    }

    /// The date of a timestamp.
    #[inline(always)]
    pub fn date_at(self, timestamp: i64) -> Date {
        self.date(day_of(timestamp))
    }

    /// The day of a date, if this calendar has the date.
    #[inline(always)]
    pub fn day(self, date: Date) -> Option<i32> {
        if self == Self::Gregorian {
            return gregorian::day(date);
        }
        let day = self.first_day_from(date).try_into().ok()?;
        (self.date(day) == date).then_some(day)
    }

    /// The day of a date, or of the next date that this calendar has.
    #[inline(always)]
    pub fn first_day_from(self, date: Date) -> i64 {
        let months = date.months();
        let first_skipped = REFORM.day - SKIPPED_DATES;
        let is_reform_month = self == Self::Standard && months == REFORM.months();
        let skipped = if is_reform_month { date.day.clamp(first_skipped, REFORM.day) - first_skipped } else { 0 };
        (self.month_start(months) + i64::from(date.day - skipped) - 1).min(self.month_start(months + 1))
    }

    /// The first day of a month that is counted as in [`Date::months`].
    #[inline(always)]
    pub fn month_start(self, months: i64) -> i64 {
        let (year, from_march) = ((months - 2).div_euclid(12), (months - 2).rem_euclid(12));
        let in_year = i64::from(gregorian::days_in(from_march as u32));
        match self {
            Self::Day360 => 30 * (months - 1970 * 12),
            Self::Standard if months <= REFORM.months() => Self::Julian.first_of_march(year) + JULIAN_LAG + in_year,
            _ => self.first_of_march(year) + in_year,
        }
    }

    #[inline(always)]
    fn first_of_march(self, year: i64) -> i64 {
        match self {
            Self::Gregorian | Self::Standard => gregorian::first_of_march(year),
            Self::Julian => 365 * (year - 1969) + (year - 1968).div_euclid(4) - MARCH_TO_JANUARY,
            Self::NoLeap => 365 * (year - 1969) - MARCH_TO_JANUARY,
            Self::AllLeap => 366 * (year - 1969) - MARCH_TO_JANUARY,
            Self::Day360 => 360 * (year - 1970) + 60,
        }
    }

    /// The days in a month that is counted as in [`Date::months`].
    #[inline(always)]
    pub fn month_length(self, months: i64) -> i64 {
        self.month_start(months + 1) - self.month_start(months)
    }

    /// Sunday is 0. The weeks of the model calendars are those of the `cftime` library.
    #[inline(always)]
    pub fn weekday(self, day: i32) -> i64 {
        let of_day_zero = match self {
            Self::Gregorian | Self::Standard | Self::NoLeap => 4,
            Self::Julian | Self::Day360 => 3,
            Self::AllLeap => 0,
        };
        (i64::from(day) + of_day_zero).rem_euclid(7)
    }

    /// Monday is 1, and Sunday 7.
    #[inline(always)]
    pub fn iso_weekday(self, day: i32) -> i64 {
        (self.weekday(day) + 6) % 7 + 1
    }

    /// The first of January is 1.
    #[inline]
    pub fn day_of_year(self, day: i32) -> i64 {
        i64::from(day) - self.month_start(i64::from(self.date(day).year) * 12) + 1
    }

    /// The ISO 8601 year and week. A week belongs to the year of its Thursday.
    #[inline]
    pub fn iso_week(self, day: i32) -> (i64, i64) {
        let thursday = day.saturating_add(4 - self.iso_weekday(day) as i32);
        (self.date(thursday).year.into(), (self.day_of_year(thursday) - 1) / 7 + 1)
    }

    /// The timestamp with the same date and time of day in another calendar, if that has the date.
    pub fn convert(self, timestamp: i64, to: Self) -> Option<i64> {
        i64::from(to.day(self.date_at(timestamp))?).checked_mul(DAY)?.checked_add(timestamp.rem_euclid(DAY))
    }
}

impl fmt::Display for Calendar {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

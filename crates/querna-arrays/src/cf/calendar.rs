//! The calendars of the CF conventions: dates to day numbers and back.

use chrono::{Datelike, NaiveDate};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Calendar {
    /// Julian up to 4 October 1582, and Gregorian from the next day, 15 October.
    Standard,
    Gregorian,
    Julian,
    NoLeap,
    AllLeap,
    ThirtyDayMonths,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Date {
    pub year: i32,
    pub month: u32,
    pub day: u32,
}

/// The first Gregorian day of the standard calendar, and its number. Real calendars count days from 1970.
const REFORM: Date = Date { year: 1582, month: 10, day: 15 };
const REFORM_DAY: i64 = -141_427;
/// The number of 1 January of year 0 in the Julian calendar.
const JULIAN_START: i64 = -719_530;
const DAYS_FROM_YEAR_1_TO_1970: i64 = 719_163;

impl Calendar {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.trim().to_ascii_lowercase().as_str() {
            "standard" | "gregorian" => Self::Standard,
            "proleptic_gregorian" => Self::Gregorian,
            "julian" => Self::Julian,
            "noleap" | "365_day" => Self::NoLeap,
            "all_leap" | "366_day" => Self::AllLeap,
            "360_day" => Self::ThirtyDayMonths,
            _ => return None,
        })
    }

    /// Whether a timestamp can show this calendar's dates. The others have days such as 30 February.
    pub fn fits_timestamps(self) -> bool {
        matches!(self, Self::Standard | Self::Gregorian | Self::NoLeap)
    }

    /// Whether the day of this number has the date that it has in the Gregorian calendar.
    pub fn is_gregorian_on(self, day: i64) -> bool {
        self == Self::Gregorian || self == Self::Standard && day >= REFORM_DAY
    }

    pub fn day_number(self, date: Date) -> Option<i64> {
        match self {
            Self::Standard => if date < REFORM { Self::Julian } else { Self::Gregorian }.day_number(date),
            Self::Gregorian => {
                let date = NaiveDate::from_ymd_opt(date.year, date.month, date.day)?;
                Some(i64::from(date.num_days_from_ce()) - DAYS_FROM_YEAR_1_TO_1970)
            }
            _ => {
                let months = self.month_lengths(date.year.into());
                let (before, from) = months.split_at_checked((date.month as usize).checked_sub(1)?)?;
                let is_valid = (1..=*from.first()?).contains(&date.day.into());
                is_valid
                    .then(|| self.year_start(date.year.into()) + before.iter().sum::<i64>() + i64::from(date.day) - 1)
            }
        }
    }

    pub fn date(self, day: i64) -> Option<Date> {
        let narrow = i32::try_from(day.checked_add(DAYS_FROM_YEAR_1_TO_1970)?).ok()?;
        if self.is_gregorian_on(day) {
            let date = NaiveDate::from_num_days_from_ce_opt(narrow)?;
            return Some(Date { year: date.year(), month: date.month(), day: date.day() });
        }
        let year = match self {
            Self::NoLeap | Self::AllLeap | Self::ThirtyDayMonths => day.div_euclid(self.year_start(1)),
            _ => (4 * (day - JULIAN_START)).div_euclid(4 * 365 + 1),
        };
        let mut rest = day - self.year_start(year);
        for (month, len) in (1..).zip(self.month_lengths(year)) {
            if rest < len {
                return Some(Date { year: year.try_into().ok()?, month, day: rest as u32 + 1 });
            }
            rest -= len;
        }
        None
    }

    /// For every calendar but the Gregorian, as is the next.
    fn year_start(self, year: i64) -> i64 {
        match self {
            Self::NoLeap => 365 * year,
            Self::AllLeap => 366 * year,
            Self::ThirtyDayMonths => 360 * year,
            _ => JULIAN_START + 365 * year + (year + 3).div_euclid(4),
        }
    }

    fn month_lengths(self, year: i64) -> [i64; 12] {
        match self.year_start(year + 1) - self.year_start(year) {
            360 => [30; 12],
            days => [31, days - 337, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Calendar::*;
    use super::*;

    #[test]
    fn the_reform_skips_ten_dates_and_no_day() {
        assert_eq!(Standard.date(REFORM_DAY), Some(REFORM));
        assert_eq!(Standard.date(REFORM_DAY - 1), Some(Date { day: 4, ..REFORM }));
    }

    #[test]
    fn every_day_has_one_date() {
        for calendar in [Standard, Gregorian, Julian, NoLeap, AllLeap, ThirtyDayMonths] {
            for day in [JULIAN_START, REFORM_DAY, 0].into_iter().flat_map(|middle| middle - 1500..middle + 1500) {
                assert_eq!(calendar.date(day).and_then(|date| calendar.day_number(date)), Some(day), "{calendar:?}");
            }
        }
    }
}

//! The proleptic Gregorian calendar. Dates count days, and timestamps microseconds, from 1970.

use arrow::array::timezone::Tz;
use arrow::datatypes::IntervalMonthDayNano as Interval;
use chrono::{DateTime, Offset, TimeZone};

use crate::{Error, Result};

pub(crate) const SECOND: i64 = 1_000_000;
pub(crate) const MINUTE: i64 = 60 * SECOND;
pub(crate) const HOUR: i64 = 60 * MINUTE;
pub(crate) const DAY: i64 = 24 * HOUR;

/// The calendar repeats every 400 years.
const ERA_DAYS: i32 = 146_097;
/// From 1 March 1600 to 1970. Years that start in March end with their leap day.
const EPOCH_IN_ERA: u32 = 135_080;

pub(crate) const MONTHS: [&str; 12] = [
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
pub(crate) const WEEKDAYS: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

/// A day by its year, month and day of the month.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Civil {
    pub year: i32,
    pub month: u32,
    pub day: u32,
}

impl Civil {
    /// Has no branches and no 64-bit steps, so that loops over it vectorise.
    #[inline(always)]
    pub fn of(days: i32) -> Self {
        let quarter_days = 4 * (days.rem_euclid(ERA_DAYS) as u32 + EPOCH_IN_ERA) + 3;
        let (century, in_century) = (quarter_days / ERA_DAYS as u32, (quarter_days % ERA_DAYS as u32) | 3);
        let (year, day_of_year) = (100 * century + in_century / 1461, in_century % 1461 / 4);
        let from_march = (5 * day_of_year + 2) / 153;
        let is_next_year = u32::from(from_march >= 10);
        Self {
            year: 1600 + 400 * days.div_euclid(ERA_DAYS) + (year + is_next_year) as i32,
            month: from_march + 3 - 12 * is_next_year,
            day: day_of_year - (153 * from_march + 2) / 5 + 1,
        }
    }

    /// The months since the start of year zero.
    pub fn months(self) -> i64 {
        i64::from(self.year) * 12 + i64::from(self.month) - 1
    }
}

/// The first day of a month that is counted as in [`Civil::months`].
pub(crate) fn month_start(months: i64) -> i64 {
    let (year, from_march) = ((months - 2).div_euclid(12) - 1600, (months - 2).rem_euclid(12));
    let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    365 * year + leap_days + (153 * from_march + 2) / 5 - i64::from(EPOCH_IN_ERA)
}

pub(crate) fn month_length(months: i64) -> i64 {
    month_start(months + 1) - month_start(months)
}

/// The date, if there is one.
pub(crate) fn date(year: i64, month: i64, day: i64) -> Option<i32> {
    let months = i64::from(i32::try_from(year).ok().filter(|_| (1..=12).contains(&month))?) * 12 + month - 1;
    (1..=month_length(months)).contains(&day).then(|| month_start(months) + day - 1)?.try_into().ok()
}

#[inline(always)]
pub(crate) fn date_of(timestamp: i64) -> i32 {
    timestamp.div_euclid(DAY) as i32
}

/// Sunday is 0.
#[inline(always)]
pub(crate) fn weekday(days: i32) -> i64 {
    (i64::from(days) + 4).rem_euclid(7)
}

/// The first of January is 1.
pub(crate) fn day_of_year(days: i32) -> i64 {
    i64::from(days) - month_start(i64::from(Civil::of(days).year) * 12) + 1
}

/// The ISO 8601 year and week. A week belongs to the year of its Thursday.
pub(crate) fn iso_week(days: i32) -> (i64, i64) {
    let thursday = days.saturating_add(3 - (weekday(days) as i32 + 6) % 7);
    (Civil::of(thursday).year.into(), (day_of_year(thursday) - 1) / 7 + 1)
}

pub(crate) fn interval(months: i64, days: i64, micros: i64) -> Option<Interval> {
    Some(Interval::new(months.try_into().ok()?, days.try_into().ok()?, micros.checked_mul(1000)?))
}

/// The months, days and microseconds of an interval.
pub(crate) fn parts(interval: Interval) -> (i64, i64, i64) {
    (interval.months.into(), interval.days.into(), interval.nanoseconds / 1000)
}

/// An interval in nanoseconds, with 30 days to a month. Intervals compare by this.
pub(crate) fn span(interval: Interval) -> i128 {
    (i128::from(interval.months) * 30 + i128::from(interval.days)) * 86_400_000_000_000
        + i128::from(interval.nanoseconds)
}

/// Moves a timestamp by months, keeping within the month reached, and then by days and microseconds.
pub(crate) fn shift(timestamp: i64, (months, days, micros): (i64, i64, i64)) -> Option<i64> {
    let mut date = i64::from(date_of(timestamp));
    if months != 0 {
        let civil = Civil::of(date_of(timestamp));
        let target = civil.months() + months;
        date = month_start(target) + month_length(target).min(civil.day.into()) - 1;
    }
    (date + days).checked_mul(DAY)?.checked_add(timestamp.rem_euclid(DAY))?.checked_add(micros)
}

/// A time zone of the IANA database, or a fixed offset.
#[derive(Clone, Copy)]
pub(crate) struct Zone(Tz);

impl Zone {
    pub fn named(name: &str) -> Result<Self> {
        let known = name.parse().or_else(|_| name.to_ascii_uppercase().parse());
        known.map(Self).map_err(|_| Error::Value(format!("there is no time zone named '{name}'")))
    }

    fn offset(self, instant: i64) -> Option<i64> {
        let utc = DateTime::from_timestamp_micros(instant)?.naive_utc();
        Some(i64::from(self.0.offset_from_utc_datetime(&utc).fix().local_minus_utc()) * SECOND)
    }

    /// What clocks in the zone show at an instant.
    pub fn local(self, instant: i64) -> Option<i64> {
        instant.checked_add(self.offset(instant)?)
    }

    /// When clocks in the zone show a time: the later instant if they do twice, and by the offset before the change
    /// if they skip it.
    pub fn instant(self, local: i64) -> Option<i64> {
        let after = local - self.offset(local.checked_add(DAY)?)?;
        if self.local(after)? == local { Some(after) } else { Some(local - self.offset(local.checked_sub(DAY)?)?) }
    }
}

//! Gregorian days to dates and back, for the inner loops of queries.
//!
//! Years start in March here, so that each ends with its leap day.

use crate::Date;

/// The calendar repeats every 400 years, weekdays included.
pub(crate) const ERA_DAYS: i32 = 146_097;
/// From 1 March 1600 to 1970.
const EPOCH_IN_ERA: u32 = 135_080;

/// Has no branches and no 64-bit steps, so that loops over it vectorise.
#[inline(always)]
pub(crate) fn date(day: i32) -> Date {
    let quarter_days = 4 * (day.rem_euclid(ERA_DAYS) as u32 + EPOCH_IN_ERA) + 3;
    let (century, in_century) = (quarter_days / ERA_DAYS as u32, (quarter_days % ERA_DAYS as u32) | 3);
    let year = 1600 + 400 * day.div_euclid(ERA_DAYS) + (100 * century + in_century / 1461) as i32;
    date_from_march(year, in_century % 1461 / 4)
}

/// The date so many days after 1 March of a year, in any calendar whose months have the usual lengths.
#[inline(always)]
pub(crate) fn date_from_march(year: i32, days: u32) -> Date {
    let months = (5 * days + 2) / 153;
    let is_next_year = u32::from(months >= 10);
    Date { year: year + is_next_year as i32, month: months + 3 - 12 * is_next_year, day: days - days_in(months) + 1 }
}

/// The days in so many months from March on.
#[inline(always)]
pub(crate) fn days_in(months: u32) -> u32 {
    (153 * months + 2) / 5
}

/// The day of 1 March of a year.
#[inline(always)]
pub(crate) fn first_of_march(year: i64) -> i64 {
    let years = year - 1600;
    let centuries = years.div_euclid(100);
    365 * years + (years >> 2) - centuries + (centuries >> 2) - i64::from(EPOCH_IN_ERA)
}

/// The day of a date, if there is one.
#[inline(always)]
pub(crate) fn day(Date { year, month, day }: Date) -> Option<i32> {
    const LENGTHS: [u8; 13] = [0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    let is_leap_day = || (month, day) == (2, 29) && year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    if day.wrapping_sub(1) >= u32::from(*LENGTHS.get(month as usize)?) && !is_leap_day() {
        return None;
    }
    let is_before_march = month < 3;
    let march = first_of_march(i64::from(year) - i64::from(is_before_march));
    (march + i64::from(days_in(month + 12 * u32::from(is_before_march) - 3) + day - 1)).try_into().ok()
}

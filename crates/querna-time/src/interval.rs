//! Lengths of time in months, days and microseconds.

use std::ops::Neg;

use crate::{DAY, HOUR, MILLISECOND, MINUTE, SECOND, SECONDS_PER_DAY};

/// Months, days and microseconds, kept apart because neither months nor (in a zone) days have one length.
///
/// The fields are wider than those that columns store, so that a sum of two cannot overflow.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Interval {
    pub months: i64,
    pub days: i64,
    pub micros: i64,
}

impl Interval {
    /// So many months.
    pub const fn months(months: i64) -> Self {
        Self { months, days: 0, micros: 0 }
    }

    /// So many days.
    pub const fn days(days: i64) -> Self {
        Self { months: 0, days, micros: 0 }
    }

    /// So many microseconds.
    pub const fn micros(micros: i64) -> Self {
        Self { months: 0, days: 0, micros }
    }

    /// A difference of timestamps, as whole days and the rest.
    #[inline(always)]
    pub const fn elapsed(micros: i64) -> Self {
        Self { months: 0, days: micros / DAY, micros: micros % DAY }
    }

    /// One of a unit, by any of its names in SQL.
    pub fn unit(name: &str) -> Option<Self> {
        Some(match name.to_ascii_lowercase().as_str() {
            "millennium" | "millenium" | "milleniums" | "millenia" | "millennia" | "millenniums" | "mil" | "mils" => {
                Self::months(12_000)
            }
            "century" | "centuries" | "cent" | "c" => Self::months(1200),
            "decade" | "decades" | "dec" | "decs" => Self::months(120),
            "year" | "years" | "yr" | "yrs" | "y" => Self::months(12),
            "quarter" | "quarters" => Self::months(3),
            "month" | "months" | "mon" | "mons" => Self::months(1),
            "week" | "weeks" | "w" | "weekofyear" => Self::days(7),
            "day" | "days" | "d" | "dayofmonth" => Self::days(1),
            "hour" | "hours" | "hr" | "hrs" | "h" => Self::micros(HOUR),
            "minute" | "minutes" | "min" | "mins" | "m" => Self::micros(MINUTE),
            "second" | "seconds" | "sec" | "secs" | "s" => Self::micros(SECOND),
            "millisecond" | "milliseconds" | "msec" | "msecs" | "msecond" | "mseconds" | "ms" => {
                Self::micros(MILLISECOND)
            }
            "microsecond" | "microseconds" | "usec" | "usecs" | "usecond" | "useconds" | "us" => Self::micros(1),
            _ => return None,
        })
    }

    /// Its microseconds with 30 days to a month. Intervals compare by this.
    #[inline(always)]
    pub fn span(self) -> i128 {
        (i128::from(self.months) * 30 + i128::from(self.days)) * i128::from(DAY) + i128::from(self.micros)
    }

    /// Adds field by field.
    pub fn checked_add(self, other: Self) -> Option<Self> {
        Some(Self {
            months: self.months.checked_add(other.months)?,
            days: self.days.checked_add(other.days)?,
            micros: self.micros.checked_add(other.micros)?,
        })
    }

    /// Multiplies each field.
    pub fn checked_mul(self, count: i64) -> Option<Self> {
        Some(Self {
            months: self.months.checked_mul(count)?,
            days: self.days.checked_mul(count)?,
            micros: self.micros.checked_mul(count)?,
        })
    }

    /// Scales each field. What is left of a month spills into days, and what is left of a day into time.
    pub fn scaled(self, scale: impl Fn(f64) -> f64) -> Option<Self> {
        const DAY_SECONDS: f64 = SECONDS_PER_DAY as f64;
        let six_places = |value: f64| (value * 1e6).round_ties_even() / 1e6;
        let [months, days, micros] = [self.months, self.days, self.micros].map(|field| scale(field as f64));
        let spilled_days = six_places(months.fract() * 30.0);
        let seconds = six_places((days.fract() + spilled_days.fract()) * DAY_SECONDS);
        let days = days.trunc() + spilled_days.trunc() + (seconds / DAY_SECONDS).trunc();
        let micros = (micros + seconds % DAY_SECONDS * SECOND as f64).round_ties_even();
        let fits = [months, days, micros].iter().all(|field| field.abs() < i64::MAX as f64);
        fits.then_some(Self { months: months as i64, days: days as i64, micros: micros as i64 })
    }
}

impl Neg for Interval {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self { months: -self.months, days: -self.days, micros: -self.micros }
    }
}

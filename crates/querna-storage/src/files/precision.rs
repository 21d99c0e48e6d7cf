//! Whether the type that a text format infers for numbers or timestamps would keep all their digits.

use arrow::datatypes::TimeUnit;
use querna_time::parse::DateTime;
use querna_time::{SECOND, TimeZone};

/// From here on, a number with hundredths has more digits than a double is sure to keep.
pub(crate) const LARGE: f64 = 1e13;

pub(crate) const NANOS_PER_SECOND: i64 = 1000 * SECOND;

/// Whether a number, with a point if it has a fraction, may be read as the double `nearest`.
///
/// Any number may that is not [`LARGE`], or that has an exponent: its last digits are noise. A large one is an
/// identifier or an amount, unless it is a way to print that double.
#[inline]
pub(crate) fn suits_double(spelled: &str, nearest: f64) -> bool {
    nearest.abs() < LARGE || spelled.contains(char::is_alphabetic) || is_printed(spelled, nearest)
}

fn is_printed(spelled: &str, value: f64) -> bool {
    let scale = spelled.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    let shortest = if scale > 0 { spelled.trim_end_matches('0').trim_end_matches('.') } else { spelled };
    shortest.len() <= f64::DIGITS as usize || shortest == value.to_string() || spelled == format!("{value:.scale$}")
}

/// What some timestamps ask of their unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct TimeNeeds {
    has_nanos: bool,
    /// Whether one lies outside the years 1677 to 2262, which nanoseconds can count.
    is_distant: bool,
}

impl TimeNeeds {
    #[inline]
    pub(crate) fn of(time: DateTime) -> Self {
        let is_near =
            (1679..2261).contains(&time.date.year) || time.instant(&TimeZone::UTC, NANOS_PER_SECOND).is_some();
        Self { has_nanos: time.nanos % 1000 != 0, is_distant: !is_near }
    }

    pub(crate) fn and(self, other: Self) -> Self {
        Self { has_nanos: self.has_nanos | other.has_nanos, is_distant: self.is_distant | other.is_distant }
    }

    /// The unit that holds them all, if one does.
    pub(crate) fn unit(self) -> Option<TimeUnit> {
        if self.has_nanos { (!self.is_distant).then_some(TimeUnit::Nanosecond) } else { Some(TimeUnit::Microsecond) }
    }
}

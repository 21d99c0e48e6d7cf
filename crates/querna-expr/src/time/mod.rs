//! Where columns meet `querna_time`: the calendar of a type, and intervals as Arrow stores them.

mod infinity;
mod zone;

use arrow::datatypes::{IntervalMonthDayNano, TimeUnit};
use querna_time::{Calendar, Interval};

pub(crate) use self::infinity::{first_infinite, is_infinite, keeping_infinity, null_at_infinity};
pub use self::zone::SessionZone;
pub(crate) use self::zone::named_zone;
use crate::Type;

impl Type {
    /// The calendar by which a value of this type has a date.
    pub fn calendar(&self) -> Calendar {
        if let Self::CalendarTime(calendar) = self { *calendar } else { Calendar::Gregorian }
    }

    /// Whether this is a date, or a timestamp in any calendar.
    pub fn has_date(&self) -> bool {
        matches!(self, Self::Date | Self::Timestamp(..) | Self::CalendarTime(_))
    }

    /// The timestamp of microseconds that a date or a timestamp is computed in.
    pub(crate) fn in_microseconds(&self) -> Self {
        match self {
            Self::Timestamp(_, zone) => Self::Timestamp(TimeUnit::Microsecond, zone.clone()),
            Self::CalendarTime(_) => self.clone(),
            _ => Self::TIMESTAMP,
        }
    }

    pub(crate) fn is_interval(&self) -> bool {
        matches!(self, Self::Interval | Self::Duration(_))
    }
}

/// A column's interval, cut to microseconds.
#[inline(always)]
pub(crate) fn interval(stored: IntervalMonthDayNano) -> Interval {
    Interval { months: stored.months.into(), days: stored.days.into(), micros: stored.nanoseconds / 1000 }
}

/// An interval for a column, if it fits.
#[inline(always)]
pub(crate) fn stored(Interval { months, days, micros }: Interval) -> Option<IntervalMonthDayNano> {
    Some(IntervalMonthDayNano::new(months.try_into().ok()?, days.try_into().ok()?, micros.checked_mul(1000)?))
}

/// [`Interval::span`] in nanoseconds, which an interval from a file may have.
pub(crate) fn span(stored: IntervalMonthDayNano) -> i128 {
    interval(stored).span() * 1000 + i128::from(stored.nanoseconds % 1000)
}

//! The proleptic Gregorian calendar.

use arrow::datatypes::IntervalMonthDayNano;

/// An interval in nanoseconds, with 30 days to a month. Intervals compare by this.
pub(crate) fn span(interval: IntervalMonthDayNano) -> i128 {
    (i128::from(interval.months) * 30 + i128::from(interval.days)) * 86_400_000_000_000
        + i128::from(interval.nanoseconds)
}

//! Moves, rounds and subtracts instants by the clocks of a zone. `None` is an overflow.
//!
//! Months and days go by the calendar, so a day may have 23 or 25 hours. Smaller units are lengths of time.

use crate::Calendar::Gregorian;
use crate::{DAY, HOUR, Interval, TimeZone};

impl TimeZone {
    /// Moves an instant by months, days and microseconds. In a move back, the microseconds come first.
    pub fn shift(&self, instant: i64, by: Interval) -> Option<i64> {
        let by_calendar = |instant| self.days_later(self.months_later(instant, by.months)?, by.days);
        if by.months < 0 || by.days < 0 || by.micros < 0 {
            by_calendar(instant.checked_add(by.micros)?)
        } else {
            by_calendar(instant)?.checked_add(by.micros)
        }
    }

    fn months_later(&self, instant: i64, months: i64) -> Option<i64> {
        if months == 0 {
            return Some(instant);
        }
        self.instant(Gregorian.shift(self.local(instant)?, Interval::months(months))?)
    }

    /// A time that the clocks show twice keeps its offset, and one that they skip moves past the gap.
    fn days_later(&self, instant: i64, days: i64) -> Option<i64> {
        let moved = instant.checked_add(days.checked_mul(DAY)?)?;
        if days == 0 || *self == Self::UTC {
            return Some(moved);
        }
        let (before, after) = (self.offset(instant), self.offset(moved));
        let adjusted = moved.checked_add((before - after) % DAY)?;
        Some(if before == after || self.offset(adjusted) == after { adjusted } else { adjusted.max(moved) })
    }

    /// The whole days from one instant to another, and the time that is left.
    pub fn elapsed(&self, from: i64, to: i64) -> Option<Interval> {
        let (early, late) = (from.min(to), from.max(to));
        let mut days = late.checked_sub(early)? / DAY + 2;
        while self.days_later(early, days)? > late {
            days -= 1;
        }
        let elapsed = Interval { months: 0, days, micros: late - self.days_later(early, days)? };
        Some(if from <= to { elapsed } else { -elapsed })
    }

    /// The start of the [unit](Interval::unit) that holds an instant.
    pub fn truncate(&self, instant: i64, unit: Interval) -> Option<i64> {
        let local = self.local(instant)?;
        let start = Gregorian.bucket(local, unit, Gregorian.unit_origin(unit))?;
        if (1..HOUR).contains(&unit.micros) { instant.checked_sub(local - start) } else { self.instant(start) }
    }

    /// The start of the bucket that holds an instant, if one bucket starts at the instant `origin`. The width is
    /// positive, and either all months or none.
    pub fn bucket(&self, instant: i64, width: Interval, origin: i64) -> Option<i64> {
        if width.micros != 0 {
            return Gregorian.bucket(instant, width, origin);
        }
        self.instant(Gregorian.bucket(self.local(instant)?, width, self.local(origin)?)?)
    }

    /// How many boundaries of a [unit](Interval::unit) lie between two instants.
    pub fn boundaries_between(&self, unit: Interval, from: i64, to: i64) -> Option<i64> {
        if unit.micros == 0 {
            return Gregorian.boundaries_between(unit, self.local(from)?, self.local(to)?);
        }
        Gregorian.units_between(unit, self.truncate(from, unit)?, self.truncate(to, unit)?)
    }

    /// How many whole [units](Interval::unit) lie between two instants.
    pub fn units_between(&self, unit: Interval, from: i64, to: i64) -> Option<i64> {
        match unit {
            Interval { months: 0, days: 0, .. } => Gregorian.units_between(unit, from, to),
            Interval { months: 0, days, .. } => Some(self.elapsed(from, to)?.days / days),
            _ => Gregorian.units_between(unit, self.local(from)?, self.local(to)?),
        }
    }
}

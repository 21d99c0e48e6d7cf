//! Moves, rounds and subtracts timestamps by a calendar's rules. `None` is an overflow.

use crate::{Calendar, DAY, Date, Interval, day_of};

impl Calendar {
    /// Moves a timestamp by months, and then by days and microseconds. Where the month reached lacks the date, the last
    /// date before that is taken.
    #[inline(always)]
    pub fn shift(self, timestamp: i64, by: Interval) -> Option<i64> {
        let day = match by.months {
            0 => day_of(timestamp).into(),
            months => {
                let start = self.date_at(timestamp);
                let target = start.months().checked_add(months)?;
                let morrow = Date::new(target.div_euclid(12), target.rem_euclid(12) + 1, i64::from(start.day) + 1)?;
                self.first_day_from(morrow) - 1
            }
        };
        day.checked_add(by.days)?.checked_mul(DAY)?.checked_add(timestamp.rem_euclid(DAY))?.checked_add(by.micros)
    }

    /// The first Monday of 2000, from which buckets are counted unless an origin is given.
    #[inline(always)]
    pub fn bucket_origin(self) -> i64 {
        let new_year = self.month_start(2000 * 12);
        (new_year + (1 - self.weekday(new_year as i32)).rem_euclid(7)) * DAY
    }

    /// The start of the bucket that holds a timestamp, if one bucket starts at `origin`. The width is positive, and
    /// either all months or none.
    #[inline(always)]
    pub fn bucket(self, timestamp: i64, width: Interval, origin: i64) -> Option<i64> {
        if width.months == 0 {
            let width = width.days.checked_mul(DAY)?.checked_add(width.micros)?;
            return timestamp.checked_sub(timestamp.checked_sub(origin)?.checked_rem_euclid(width)?);
        }
        let month = self.date_at(timestamp).months();
        let into_bucket = (month - self.date_at(origin).months()).rem_euclid(width.months);
        self.month_start(month - into_bucket).checked_mul(DAY)
    }

    /// The origin from which buckets of one [unit](Interval::unit) are years, weeks, hours and so on.
    pub fn unit_origin(self, unit: Interval) -> i64 {
        if unit.months > 0 { self.month_start(0) * DAY } else { self.bucket_origin() }
    }

    /// How many boundaries of a [unit](Interval::unit) lie between two timestamps. Weeks are any seven days.
    #[inline(always)]
    pub fn boundaries_between(self, unit: Interval, from: i64, to: i64) -> Option<i64> {
        match unit {
            Interval { months: 0, days: 0, micros } => to.div_euclid(micros).checked_sub(from.div_euclid(micros)),
            Interval { months: 0, days, .. } => Some(i64::from(day_of(to) - day_of(from)) / days),
            Interval { months, .. } => {
                Some(self.date_at(to).months().div_euclid(months) - self.date_at(from).months().div_euclid(months))
            }
        }
    }

    /// How many whole [units](Interval::unit) lie between two timestamps.
    #[inline(always)]
    pub fn units_between(self, unit: Interval, from: i64, to: i64) -> Option<i64> {
        if unit.months == 0 {
            return Some(to.checked_sub(from)? / (unit.days * DAY + unit.micros));
        }
        let (early, late) = (from.min(to), from.max(to));
        let crossed = self.date_at(late).months() - self.date_at(early).months();
        let whole = crossed - i64::from(self.shift(early, Interval::months(crossed))? > late);
        Some(if from <= to { whole } else { -whole } / unit.months)
    }

    /// Subtracts field by field, borrowing the days of the earlier month.
    pub fn age(self, from: i64, to: i64) -> Interval {
        let (early, late) = (from.min(to), from.max(to));
        let (first, last) = (self.date_at(early), self.date_at(late));
        let micros = late.rem_euclid(DAY) - early.rem_euclid(DAY);
        // Days are counted, not read off the date, since October 1582 may have a gap.
        let into_month = |timestamp, date: Date| i64::from(day_of(timestamp)) - self.month_start(date.months());
        let days = into_month(late, last) - into_month(early, first) - i64::from(micros < 0);
        let age = Interval {
            months: last.months() - first.months() - i64::from(days < 0),
            days: if days < 0 { days + self.month_length(first.months()) } else { days },
            micros: micros.rem_euclid(DAY),
        };
        if from <= to { age } else { -age }
    }
}

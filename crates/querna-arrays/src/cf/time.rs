//! Numbers as times: CF's `days since 2000-01-01`, and NumPy's `datetime64` and `timedelta64`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, IntervalMonthDayNanoArray, StringViewArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, IntervalMonthDayNano, IntervalUnit, TimeUnit};
use querna_expr::types::from_storage;

use super::calendar::{Calendar, Date};
use crate::element::Tick;
use crate::error::{Fault, fault};

const MICROSECOND: i128 = 1_000;
const SECOND: i128 = 1_000_000_000;
const DAY: i128 = 86_400 * SECOND;

#[derive(Clone, Debug)]
pub(super) enum Time {
    /// `epoch` is in nanoseconds from the calendar's day zero.
    Instant {
        tick: Tick,
        epoch: i128,
        calendar: Calendar,
    },
    Duration(Tick),
}

impl Time {
    pub fn since_1970(tick: Tick) -> Self {
        Self::Instant { tick, epoch: 0, calendar: Calendar::Gregorian }
    }

    /// Reads CF `units` that have the word `since`.
    pub fn of_units(units: &str, calendar: &str) -> Option<Self> {
        let calendar = Calendar::named(calendar)?;
        let units = units.to_ascii_lowercase();
        let (unit, epoch) = units.split_once(" since ")?;
        let nanoseconds = match unit.trim() {
            "nanoseconds" | "nanosecond" | "ns" => 1,
            "microseconds" | "microsecond" | "us" => MICROSECOND,
            "milliseconds" | "millisecond" | "msec" | "ms" => 1_000_000,
            "seconds" | "second" | "secs" | "sec" | "s" => SECOND,
            "minutes" | "minute" | "mins" | "min" => 60 * SECOND,
            "hours" | "hour" | "hrs" | "hr" | "h" => 3_600 * SECOND,
            "days" | "day" | "d" => DAY,
            "months" | "month" if calendar == Calendar::ThirtyDayMonths => 30 * DAY,
            "common_years" | "common_year" if calendar == Calendar::NoLeap => 365 * DAY,
            _ => return None,
        };
        Some(Self::Instant {
            tick: Tick::Nanoseconds(nanoseconds),
            epoch: parse_epoch(epoch.trim(), calendar)?,
            calendar,
        })
    }

    pub fn data_type(&self) -> DataType {
        match self {
            Self::Duration(_) => DataType::Interval(IntervalUnit::MonthDayNano),
            Self::Instant { calendar, .. } if !calendar.fits_timestamps() => DataType::Utf8View,
            _ if self.resolution() == 1 => DataType::Timestamp(TimeUnit::Nanosecond, None),
            _ => DataType::Timestamp(TimeUnit::Microsecond, None),
        }
    }

    /// In nanoseconds. Microseconds span far more years, so they are used unless they would lose digits.
    fn resolution(&self) -> i128 {
        match self {
            Self::Instant { tick: Tick::Nanoseconds(tick), epoch, .. }
                if tick % MICROSECOND != 0 || epoch % MICROSECOND != 0 =>
            {
                1
            }
            _ => MICROSECOND,
        }
    }

    pub fn decode(&self, cells: &dyn Array) -> Result<ArrayRef, Fault> {
        let (Self::Instant { tick, .. } | Self::Duration(tick)) = self;
        let (Tick::Nanoseconds(step) | Tick::Months(step)) = *tick;
        let amounts = self.amounts(cells, step)?;
        let amounts = amounts.iter().enumerate();
        let beyond =
            |row| fault!("the time {} is out of range; raw => true reads the stored numbers", describe(cells, row));
        Ok(match *self {
            Self::Duration(_) => {
                let intervals = amounts
                    .map(|(row, amount)| amount.map(|it| interval(it, *tick).ok_or_else(|| beyond(row))).transpose());
                Arc::new(intervals.collect::<Result<IntervalMonthDayNanoArray, _>>()?)
            }
            Self::Instant { epoch, calendar, .. } if !calendar.fits_timestamps() => {
                let text = |amount: i128| text(amount.checked_add(epoch)?, calendar);
                let texts =
                    amounts.map(|(row, amount)| amount.map(|it| text(it).ok_or_else(|| beyond(row))).transpose());
                Arc::new(texts.collect::<Result<StringViewArray, _>>()?)
            }
            Self::Instant { epoch, calendar, .. } => {
                let stamp = |amount: i128| {
                    let nanoseconds = match tick {
                        Tick::Months(_) => month_start(amount)?,
                        Tick::Nanoseconds(_) => with_same_date(amount.checked_add(epoch)?, calendar)?,
                    };
                    i64::try_from(nanoseconds.div_euclid(self.resolution())).ok()
                };
                let nulls = amounts.clone().map(|(_, amount)| amount.is_some()).collect();
                let stamps =
                    amounts.map(|(row, amount)| amount.map_or(Ok(0), |it| stamp(it).ok_or_else(|| beyond(row))));
                from_storage(&self.data_type(), stamps.collect::<Result<Vec<_>, _>>()?, Some(nulls))?
            }
        })
    }

    /// Each cell times `step`, saturating. NaN and NumPy's NaT are missing.
    fn amounts(&self, cells: &dyn Array, step: i128) -> Result<Vec<Option<i128>>, Fault> {
        if cells.data_type().is_integer() {
            let counts = cast(cells, &DataType::Decimal128(38, 0))?;
            let amount = |count: i128| (count != i64::MIN.into()).then(|| count.saturating_mul(step));
            return Ok(counts.as_primitive::<Decimal128Type>().iter().map(|count| amount(count?)).collect());
        }
        // The whole part is scaled exactly, so that only the fraction rounds.
        let resolution = self.resolution();
        let amount = |count: f64| {
            let fraction = (count.fract() * (step / resolution) as f64).round() as i128 * resolution;
            (!count.is_nan()).then(|| (count as i128).saturating_mul(step).saturating_add(fraction))
        };
        Ok(cast(cells, &DataType::Float64)?.as_primitive::<Float64Type>().iter().map(|count| amount(count?)).collect())
    }
}

fn describe(cells: &dyn Array, row: usize) -> String {
    crate::values::text(&cells.slice(row, 1)).unwrap_or_default()
}

/// The Gregorian instant whose date and time of day read as those of `instant` in `calendar`.
fn with_same_date(instant: i128, calendar: Calendar) -> Option<i128> {
    let day = i64::try_from(instant.div_euclid(DAY)).ok()?;
    if calendar.is_gregorian_on(day) {
        return Some(instant);
    }
    Some(i128::from(Calendar::Gregorian.day_number(calendar.date(day)?)?) * DAY + instant.rem_euclid(DAY))
}

fn month_start(months_since_1970: i128) -> Option<i128> {
    let year = i32::try_from(1970 + months_since_1970.div_euclid(12)).ok()?;
    let day =
        Calendar::Gregorian.day_number(Date { year, month: months_since_1970.rem_euclid(12) as u32 + 1, day: 1 })?;
    Some(i128::from(day) * DAY)
}

fn text(instant: i128, calendar: Calendar) -> Option<String> {
    let Date { year, month, day } = calendar.date(instant.div_euclid(DAY).try_into().ok()?)?;
    let (seconds, fraction) = (instant.rem_euclid(DAY) / SECOND, instant.rem_euclid(SECOND));
    let fraction = format!(".{fraction:09}");
    let (hour, minute, second) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    Some(format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}{fraction}"))
}

fn interval(amount: i128, tick: Tick) -> Option<IntervalMonthDayNano> {
    Some(match tick {
        Tick::Months(_) => IntervalMonthDayNano::new(amount.try_into().ok()?, 0, 0),
        Tick::Nanoseconds(_) => IntervalMonthDayNano::new(0, (amount / DAY).try_into().ok()?, (amount % DAY) as i64),
    })
}

/// Parses a reference time as UDUNITS does: `1970-1-1`, then perhaps a time of day, then perhaps an offset from UTC.
fn parse_epoch(text: &str, calendar: Calendar) -> Option<i128> {
    let text = text.trim_end_matches("utc").trim_end_matches("gmt").trim_end_matches('z').trim_end();
    let (date, rest) = text.split_once([' ', 't', '_']).unwrap_or((text, ""));
    let (sign, date) = date.strip_prefix('-').map_or((1, date), |date| (-1, date));
    let mut fields = date.split('-');
    let year: i32 = fields.next().filter(|year| year.len() <= 6)?.parse().ok()?;
    let mut field = || fields.next().map_or(Some(1), |field| field.parse().ok());
    let day = calendar.day_number(Date { year: sign * year, month: field()?, day: field()? })?;

    let rest = rest.trim();
    let (time, zone) = rest.split_at(rest.find(['+', '-', ' ']).unwrap_or(rest.len()));
    let zone = zone.trim();
    let offset = match zone.trim_start_matches(['+', '-']) {
        packed if packed.len() == 4 && !packed.contains(':') => {
            clock(&format!("{}:{}", packed.get(..2)?, packed.get(2..)?))?
        }
        spaced => clock(spaced)?,
    };
    fields
        .next()
        .is_none()
        .then_some(i128::from(day) * DAY + clock(time)? - if zone.starts_with('-') { -offset } else { offset })
}

/// Nanoseconds in `h[:m[:s[.fraction]]]`.
fn clock(text: &str) -> Option<i128> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let mut nanoseconds = i128::from(format!("{fraction:0<9.9}").parse::<u32>().ok()?);
    let mut units = [3_600 * SECOND, 60 * SECOND, SECOND].into_iter();
    for field in whole.split_terminator(':') {
        nanoseconds += i128::from(field.parse::<u8>().ok()?) * units.next()?;
    }
    Some(nanoseconds)
}

#[cfg(test)]
mod tests {
    use arrow::array::Float64Array;

    use super::*;

    /// The expected times are those of cftime's `num2date`.
    #[test]
    fn times_match_cftime() {
        let cases = [
            ("hours since 1-1-1 00:00:0.0", "standard", 17_067_072.0, "1948-01-01T00:00:00"),
            ("days since 1582-10-01", "gregorian", 4.0, "1582-10-15T00:00:00"),
            ("days since 1582-10-01", "gregorian", 3.0, "1582-10-04T00:00:00"),
            ("days since 1582-10-01", "proleptic_gregorian", 4.0, "1582-10-05T00:00:00"),
            ("seconds since 1970-1-1 00:00:00 +02:00", "standard", 0.0, "1969-12-31T22:00:00"),
            ("Seconds since 1992-10-8 15:15:42.5 -06:00", "standard", 0.25, "1992-10-08T21:15:42.750"),
            ("minutes since 2000-01-01T12:00:00Z", "standard", -1.5, "2000-01-01T11:58:30"),
            ("days since 2000-02-28", "noleap", 1.5, "2000-03-01T12:00:00"),
            ("days since 2000-02-28", "360_day", 2.5, "2000-02-30 12:00:00"),
            ("days since 2001-02-28", "all_leap", 1.0, "2001-02-29 00:00:00"),
            ("days since 1900-02-28", "julian", 1.0, "1900-02-29 00:00:00"),
        ];
        for (units, calendar, count, expected) in cases {
            let time = Time::of_units(units, calendar).unwrap().decode(&Float64Array::from(vec![count])).unwrap();
            assert_eq!(describe(&time, 0), expected, "{units}, {calendar}");
        }
    }

    #[test]
    fn doubtful_units_are_not_times() {
        for units in
            ["months since 2000-01-01", "days since 2000-13-01", "days since launch", "days since 2000-01-01 0:0 CET"]
        {
            assert!(Time::of_units(units, "standard").is_none(), "{units}");
        }
    }
}

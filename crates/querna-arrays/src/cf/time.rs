//! Numbers as times: CF's `days since 2000-01-01`, and NumPy's `datetime64` and `timedelta64`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, Int64Array, IntervalMonthDayNanoArray};
use arrow::compute::cast;
use arrow::datatypes::{
    DataType, Decimal128Type, Float64Type, Int64Type, IntervalMonthDayNano, IntervalMonthDayNanoType, TimeUnit,
};
use querna_expr::Type;
use querna_expr::types::from_storage;
use querna_time::udunits::{self, Units};
use querna_time::{Calendar, day_of};

use crate::element::Tick;
use crate::error::{Fault, unsupported};

const MICROSECOND: i128 = 1_000;
const SECOND: i128 = 1_000_000_000;
const DAY: i128 = 86_400 * SECOND;

#[derive(Clone, Debug)]
pub(super) enum Time {
    /// `reference` is in nanoseconds from the calendar's day 0.
    Instant {
        tick: Tick,
        reference: i128,
        calendar: Calendar,
    },
    Duration(Tick),
}

impl Time {
    pub fn since_1970(tick: Tick) -> Self {
        Self::Instant { tick, reference: 0, calendar: Calendar::Gregorian }
    }

    pub fn of_units(units: &str, calendar: Calendar) -> Option<Self> {
        let Units { step, reference } = Units::parse(units, calendar)?;
        Some(Self::Instant { tick: Tick::Nanoseconds(step), reference, calendar })
    }

    pub fn duration(unit: &str) -> Option<Self> {
        Some(Self::Duration(Tick::Nanoseconds(udunits::step(unit.trim(), Calendar::Gregorian)?)))
    }

    /// Whether this is the standard calendar, and worth a look for times before it turns Gregorian: it counts from
    /// there, or in the microseconds of our own exports.
    pub fn may_reach_julian_times(&self) -> bool {
        let Self::Instant { tick, reference, calendar: calendar @ Calendar::Standard } = *self else { return false };
        let counts_from_there = !calendar.is_gregorian_from(reference.div_euclid(DAY) as i32);
        self.resolution() == MICROSECOND && (counts_from_there || tick == Tick::Nanoseconds(MICROSECOND))
    }

    /// The standard calendar is what most files name, and since 1582 it is SQL's.
    pub fn data_type(&self) -> Type {
        match *self {
            Self::Duration(_) => Type::Interval,
            _ if self.resolution() == 1 => Type::Timestamp(TimeUnit::Nanosecond, None),
            Self::Instant { calendar: Calendar::Gregorian | Calendar::Standard, .. } => Type::TIMESTAMP,
            Self::Instant { calendar, .. } => Type::CalendarTime(calendar),
        }
    }

    /// In nanoseconds. Microseconds span far more years, so they are used unless they would lose digits.
    fn resolution(&self) -> i128 {
        match self {
            Self::Instant {
                tick: Tick::Nanoseconds(tick),
                reference,
                calendar: Calendar::Gregorian | Calendar::Standard,
            } if tick % MICROSECOND != 0 || reference % MICROSECOND != 0 => 1,
            _ => MICROSECOND,
        }
    }

    pub fn decode(&self, cells: &dyn Array, data_type: &Type) -> Result<ArrayRef, Fault> {
        let (Self::Instant { tick, .. } | Self::Duration(tick)) = *self;
        let (Tick::Nanoseconds(step) | Tick::Months(step)) = tick;
        let amounts = self.amounts(cells, step)?;
        let amounts = amounts.iter().enumerate();
        let beyond = |row| {
            let number = crate::values::text(&cells.slice(row, 1)).unwrap_or_default();
            unsupported!("the time {number} is no {data_type}; raw => true reads the stored numbers")
        };
        let Self::Instant { reference, calendar, .. } = *self else {
            let intervals =
                amounts.map(|(row, amount)| amount.map(|it| interval(it, tick).ok_or_else(|| beyond(row))).transpose());
            return Ok(Arc::new(intervals.collect::<Result<IntervalMonthDayNanoArray, _>>()?));
        };
        let (resolution, shown_in) = (self.resolution(), data_type.calendar());
        let stamp = |amount: i128| {
            let nanoseconds = match tick {
                Tick::Months(_) => {
                    i128::from(calendar.month_start(1970 * 12 + i64::from(i32::try_from(amount).ok()?))) * DAY
                }
                Tick::Nanoseconds(_) => amount.checked_add(reference)?,
            };
            let ticks = i64::try_from(nanoseconds.div_euclid(resolution)).ok()?;
            let is_as_counted = resolution == 1 || calendar == shown_in || calendar.is_gregorian_from(day_of(ticks));
            if is_as_counted { Some(ticks) } else { calendar.convert(ticks, shown_in) }
        };
        let nulls = amounts.clone().map(|(_, amount)| amount.is_some()).collect();
        let stamps = amounts.map(|(row, amount)| amount.map_or(Ok(0), |it| stamp(it).ok_or_else(|| beyond(row))));
        Ok(from_storage(&data_type.physical(), stamps.collect::<Result<Vec<_>, _>>()?, Some(nulls))?)
    }

    /// The inverse of [`Self::decode`]: doubles, or else integers if each time is a whole number of steps.
    pub fn encode(&self, times: &dyn Array, is_whole: bool) -> Option<ArrayRef> {
        let (step, reference) = match *self {
            Self::Instant { tick: Tick::Nanoseconds(step), reference, .. } => (step, reference),
            Self::Duration(Tick::Nanoseconds(step)) => (step, 0),
            _ => return None,
        };
        let amounts = nanoseconds(times)?.into_iter().map(|time| time.map_or(0, |time| time - reference));
        let nulls = times.nulls().cloned();
        if !is_whole {
            let count = |amount: i128| (amount / step) as f64 + (amount % step) as f64 / step as f64;
            return Some(Arc::new(Float64Array::new(amounts.map(count).collect(), nulls)));
        }
        let count = |amount: i128| i64::try_from(amount / step).ok().filter(|&it| i128::from(it) * step == amount);
        Some(Arc::new(Int64Array::new(amounts.map(count).collect::<Option<Vec<_>>>()?.into(), nulls)))
    }

    /// Each cell times `step`, saturating. NaN and NumPy's NaT are missing.
    fn amounts(&self, cells: &dyn Array, step: i128) -> Result<Vec<Option<i128>>, Fault> {
        if cells.data_type().is_integer() {
            let counts = cast(cells, &DataType::Decimal128(38, 0))?;
            let amount = |count: i128| (count != i64::MIN.into()).then(|| count.saturating_mul(step));
            return Ok(counts.as_primitive::<Decimal128Type>().iter().map(|count| amount(count?)).collect());
        }
        let (resolution, is_32_bit) = (self.resolution(), *cells.data_type() == DataType::Float32);
        let amount = |count: f64| {
            // The whole part is scaled exactly, so that only the fraction rounds.
            let (whole, fraction) = ((count as i128).saturating_mul(step), count.fract() * step as f64);
            let size = count.abs();
            let error = match is_32_bit {
                true => (f64::from((size as f32).next_up()) - size) / 2.0,
                false => size.next_up() - size,
            };
            whole.saturating_add(intended(fraction, error * step as f64, step, resolution))
        };
        let counts = cast(cells, &DataType::Float64)?;
        let counts = counts.as_primitive::<Float64Type>().iter();
        Ok(counts.map(|count| count.filter(|count| !count.is_nan()).map(amount)).collect())
    }
}

/// Dates, times or intervals in one unit. `None` if an interval has months.
pub(super) fn nanoseconds(times: &dyn Array) -> Option<Vec<Option<i128>>> {
    if let Some(intervals) = times.as_primitive_opt::<IntervalMonthDayNanoType>() {
        let length = |it: IntervalMonthDayNano| i128::from(it.days) * DAY + i128::from(it.nanoseconds);
        let has_months = intervals.iter().flatten().any(|interval| interval.months != 0);
        return (!has_months).then(|| intervals.iter().map(|interval| interval.map(length)).collect());
    }
    let tick = match times.data_type() {
        DataType::Date32 => DAY,
        DataType::Timestamp(TimeUnit::Second, _) => SECOND,
        DataType::Timestamp(TimeUnit::Millisecond, _) => 1000 * MICROSECOND,
        DataType::Timestamp(TimeUnit::Nanosecond, _) => 1,
        _ => MICROSECOND,
    };
    let ticks = cast(times, &DataType::Int64).ok()?;
    Some(ticks.as_primitive::<Int64Type>().iter().map(|ticks| Some(i128::from(ticks?) * tick)).collect())
}

/// The nanoseconds that part of a `step` stands for, if the float that held it is off by up to `error`.
///
/// No float is a 24th of a day. Of the times that the float could mean, this takes the round one, provided that round
/// times lie too far apart for one to be near by chance.
fn intended(nanoseconds: f64, error: f64, step: i128, resolution: i128) -> i128 {
    const RARITY: f64 = 8.0;
    // Sums of floats and numbers that went through text are off by more than their last bit.
    let error = if step > SECOND { error.max(MICROSECOND as f64) } else { error };
    let rounded = |unit: i128| (nanoseconds / unit as f64).round() as i128 * unit;
    let round_units = [3600 * SECOND, 60 * SECOND, SECOND, 1000 * MICROSECOND].into_iter();
    let mut round_times = round_units.filter(|&unit| unit <= step && unit as f64 >= RARITY * error).map(rounded);
    round_times.find(|&time| (time as f64 - nanoseconds).abs() <= error).unwrap_or_else(|| rounded(resolution))
}

fn interval(amount: i128, tick: Tick) -> Option<IntervalMonthDayNano> {
    Some(match tick {
        Tick::Months(_) => IntervalMonthDayNano::new(amount.try_into().ok()?, 0, 0),
        Tick::Nanoseconds(_) => IntervalMonthDayNano::new(0, (amount / DAY).try_into().ok()?, (amount % DAY) as i64),
    })
}

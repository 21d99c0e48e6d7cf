//! Ranges of numbers and times, and round values along them.

use querna_time::{Calendar, TimeFormat};

const HOUR: f64 = 3600.0;
pub const DAY: f64 = 24.0 * HOUR;
const MONTH: f64 = 30.44 * DAY;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Real,
    Whole,
    Date,
    Time(Calendar),
}

impl Unit {
    pub fn is_time(self) -> bool {
        matches!(self, Self::Date | Self::Time(_))
    }

    fn calendar(self) -> Calendar {
        if let Self::Time(calendar) = self { calendar } else { Calendar::Gregorian }
    }
}

/// A range that is finite and not empty.
#[derive(Clone, Copy)]
pub struct Scale {
    unit: Unit,
    low: f64,
    high: f64,
}

/// A label, and its share of the way along an axis.
pub type Tick = (f64, String);

/// The timestamp that is so many seconds after 1970, to the millisecond, if timestamps reach that far.
pub fn moment(seconds: f64) -> Option<i64> {
    // Well short of `infinity`, and with room for a tick beyond the last value.
    const FARTHEST: f64 = 250_000.0 * 365.0 * DAY;
    (seconds.abs() < FARTHEST).then(|| (seconds * 1e3).round() as i64 * querna_time::MILLISECOND)
}

impl Scale {
    /// The range of the values that are not NaN, if there are any.
    pub fn over(unit: Unit, values: impl Iterator<Item = f64>) -> Option<Self> {
        let (low, high) = values.fold((f64::NAN, f64::NAN), |(low, high), value| (low.min(value), high.max(value)));
        let room = match unit {
            _ if high - low > 1e-300 => 0.0,
            Unit::Date | Unit::Time(_) => DAY,
            _ => (low.abs() * 1e-3).max(1.0),
        };
        (!low.is_nan()).then(|| Self { unit, low: (low - room).max(f64::MIN), high: (high + room).min(f64::MAX) })
    }

    /// Half the length, since the whole may overflow.
    fn half(self) -> f64 {
        self.high / 2.0 - self.low / 2.0
    }

    /// How far along the range a value lies, from 0 to 1.
    pub fn share(self, value: f64) -> f64 {
        (value / 2.0 - self.low / 2.0) / self.half()
    }

    /// Round values that cut the range into at most `parts`, which is at least 2.
    pub fn ticks(self, parts: usize) -> Vec<Tick> {
        let least_step = self.half() / parts.max(2) as f64 * 2.0;
        let ticks = match self.unit {
            Unit::Real => self.numbers(round_up(least_step)),
            Unit::Whole => self.numbers(round_up(least_step.max(1.0))),
            _ if least_step > 14.0 * DAY => self.months(least_step / MONTH),
            Unit::Date => self.times(least_step.max(DAY)),
            Unit::Time(_) => self.times(least_step.max(1e-3)),
        };
        let placed = ticks.into_iter().map(|(value, label)| (self.share(value), label));
        placed.filter(|(share, _)| (-1e-9..=1.0 + 1e-9).contains(share)).collect()
    }

    fn multiples(self, step: f64) -> impl Iterator<Item = f64> {
        ((self.low / step).floor() as i64..=(self.high / step).ceil() as i64).map(move |count| count as f64 * step)
    }

    fn numbers(self, step: f64) -> Vec<(f64, String)> {
        let exponent = |value: f64| (value.log10() + 1e-9).floor() as i32;
        let (first_digit, last_digit) = (exponent(self.low.abs().max(self.high.abs())), exponent(step));
        let label = |value: f64| match value {
            0.0 => "0".to_owned(),
            _ if (-4..7).contains(&first_digit) || (0..5).contains(&last_digit) => {
                format!("{value:.*}", (-last_digit).max(0) as usize)
            }
            _ => format!("{value:.*e}", (first_digit - last_digit).max(0) as usize),
        };
        self.multiples(step).map(|value| (value, label(value))).collect()
    }

    fn times(self, least_step: f64) -> Vec<(f64, String)> {
        let clock = [1.0, 2.0, 5.0, 15.0, 30.0].into_iter();
        let hours = [1.0, 3.0, 6.0, 12.0, 24.0, 48.0, 168.0].map(|hours| hours * HOUR);
        let mut steps = clock.clone().chain(clock.map(|minutes| minutes * 60.0)).chain(hours);
        let step = match least_step {
            ..0.5 => round_up(least_step),
            _ => steps.find(|&step| step >= least_step).unwrap_or(14.0 * DAY),
        };
        let format = match step {
            DAY.. => "%Y-%m-%d",
            _ if self.high - self.low >= DAY => "%m-%d %H:%M",
            60.0.. => "%H:%M",
            1.0.. => "%H:%M:%S",
            _ => "%H:%M:%S.%g",
        };
        self.labelled(self.multiples(step), format)
    }

    fn labelled(self, times: impl Iterator<Item = f64>, format: &str) -> Vec<(f64, String)> {
        let Ok(format) = TimeFormat::new(format) else { return Vec::new() };
        let tick = |seconds| {
            let mut label = String::new();
            format.write(moment(seconds)?, 0, self.unit.calendar(), None, &mut label);
            Some((seconds, label))
        };
        times.filter_map(tick).collect()
    }

    fn months(self, least_step: f64) -> Vec<(f64, String)> {
        let step = [1.0, 2.0, 3.0, 6.0, 12.0].into_iter().find(|&step| step >= least_step);
        let step = step.unwrap_or_else(|| 12.0 * round_up(least_step / 12.0)) as i64;
        let calendar = self.unit.calendar();
        let steps = |seconds| moment(seconds).map_or(0, |time| calendar.date_at(time).months().div_euclid(step));
        let starts = (steps(self.low)..=steps(self.high)).map(|count| calendar.month_start(count * step) as f64 * DAY);
        self.labelled(starts, if step < 12 { "%Y-%m" } else { "%Y" })
    }
}

/// The next number that is 1, 2 or 5 times a power of ten.
fn round_up(step: f64) -> f64 {
    let power = 10f64.powf(step.log10().floor());
    let round = [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power).find(|&round| round >= step);
    round.unwrap_or(10.0 * power).min(1e308)
}

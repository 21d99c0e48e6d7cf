//! Calendars, time zones, and dates and times as text.
//!
//! Values are plain integers, as columns hold them. A *day* is counted from 1 January 1970 of its [`Calendar`], and a
//! *timestamp* is the microseconds since that day began. So order and differences need no calendar, and only the step
//! to a year, month and day does.
//!
//! ```
//! use querna_time::{Calendar, Date, DAY, Interval};
//!
//! let end_of_january = Date { year: 2000, month: 1, day: 30 };
//! let a_month_later = |calendar: Calendar| {
//!     let timestamp = i64::from(calendar.day(end_of_january)?) * DAY;
//!     Some(calendar.date_at(calendar.shift(timestamp, Interval::months(1))?).day)
//! };
//! assert_eq!(a_month_later(Calendar::Gregorian), Some(29));
//! assert_eq!(a_month_later(Calendar::NoLeap), Some(28));
//! assert_eq!(a_month_later(Calendar::Day360), Some(30));
//! ```
//!
//! Nothing here has a default zone or reads the system's: whatever needs a [`TimeZone`] is given one.
//!
//! # What is ours, and why
//!
//! Zones are `jiff`'s. The rest is not, because `jiff` ends with the year 9999 and `chrono` with 262,142, while DuckDB's
//! dates reach 5,881,580; neither reads DuckDB's spellings; and neither has a 30 February. Nanoseconds for each value,
//! over 4,096 scattered ones, built for plain x86-64:
//!
//! | | Ours | `jiff` 1.1 | `chrono` 0.4 |
//! | --- | --- | --- | --- |
//! | The year of a day | 3.4 | 2.3 | 5.0 |
//! | The same with AVX2, which queries use if the processor has it | 1.2 | 2.2 | 4.7 |
//! | Reading `2024-01-31` | 6.8 | 8.0 | 44 |
//! | Reading `2024-01-31 09:30:00` | 18 | 22 | |
//! | `strptime` of the same | 25 | 51 | 67 |
//! | `strftime` of the same | 42 | 69 | 66 |

mod arithmetic;
mod calendar;
mod format;
mod gregorian;
mod interval;
pub mod parse;
mod scanner;
pub mod udunits;
pub mod write;
mod zone;
mod zone_arithmetic;

pub use self::calendar::{Calendar, Date, MONTH_NAMES, WEEKDAY_NAMES};
pub use self::format::{Pattern, TimeFormat, UnknownSpecifier};
pub use self::interval::Interval;
pub use self::zone::{TimeZone, UnknownZone};

/// A millisecond, in microseconds.
pub const MILLISECOND: i64 = 1000;
/// A second, in microseconds.
pub const SECOND: i64 = 1000 * MILLISECOND;
/// A minute, in microseconds.
pub const MINUTE: i64 = 60 * SECOND;
/// An hour, in microseconds.
pub const HOUR: i64 = 60 * MINUTE;
/// A day, in microseconds.
pub const DAY: i64 = 24 * HOUR;

/// The day `infinity`, whose negative is `-infinity`. DuckDB writes these numbers to Parquet and Arrow.
pub const INFINITE_DAY: i32 = i32::MAX;
/// The timestamp `infinity` in any unit, whose negative is `-infinity`.
pub const INFINITE_TIMESTAMP: i64 = i64::MAX;

const NANOS_PER_SECOND: i64 = 1_000_000_000;
const SECONDS_PER_DAY: i64 = DAY / SECOND;

/// The day that holds a timestamp.
#[inline(always)]
pub fn day_of(timestamp: i64) -> i32 {
    timestamp.div_euclid(DAY) as i32
}

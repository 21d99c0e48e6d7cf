//! Time zones, from the copy of the IANA database that `jiff` brings.
//!
//! `chrono-tz` lists each change of the clocks, and its lists end in 2099. `jiff` goes on by the zone's rule.

use jiff::Timestamp;
use jiff::tz::{self, Offset};

use crate::gregorian::ERA_DAYS;
use crate::scanner::Scanner;
use crate::{DAY, SECOND, SECONDS_PER_DAY};

/// A name that is no [`TimeZone`].
#[derive(Debug, thiserror::Error)]
#[error("there is no time zone named '{0}'")]
pub struct UnknownZone(String);

/// A time zone of the IANA database, or a fixed offset. Its timestamps are Gregorian.
///
/// To compute in a zone, take [`local`](Self::local), compute by the calendar, and take [`instant`](Self::instant).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimeZone(tz::TimeZone);

impl TimeZone {
    /// Coordinated Universal Time.
    pub const UTC: Self = Self(tz::TimeZone::UTC);

    /// By a name such as `Europe/Berlin`, in any letter case, or an offset such as `+05:30` or `UTC-3`.
    pub fn named(name: &str) -> Result<Self, UnknownZone> {
        let fixed = || {
            let mut scanner = Scanner::new(name.as_bytes());
            let _ = scanner.word("UTC") || scanner.word("GMT");
            let offset = scanner.offset(1).filter(|offset| scanner.is_done() && offset.abs() < DAY)?;
            Some(tz::TimeZone::fixed(Offset::from_seconds((offset / SECOND) as i32).ok()?))
        };
        let listed = || tz::TimeZone::get(name).ok().filter(|zone| !zone.is_unknown());
        fixed().or_else(listed).map(Self).ok_or_else(|| UnknownZone(name.into()))
    }

    /// Its name in the database. A fixed offset has none.
    pub fn name(&self) -> Option<&str> {
        self.0.iana_name()
    }

    /// Its name, or else its offset as Arrow spells one: `+05:30`.
    pub fn label(&self) -> String {
        self.name().map(str::to_owned).unwrap_or_else(|| {
            let mut offset = String::new();
            crate::write::offset(self.offset(0), &mut offset);
            if offset.contains(':') { offset } else { offset + ":00" }
        })
    }

    /// The microseconds by which its clocks are ahead of UTC at an instant.
    pub fn offset(&self, instant: i64) -> i64 {
        const ERA: i64 = ERA_DAYS as i64 * SECONDS_PER_DAY;
        // `jiff` ends with the year 9999. Long before that only yearly rules are left, and they repeat with the era.
        let second = match instant.div_euclid(SECOND) {
            late if late >= 10 * ERA => 9 * ERA + late % ERA,
            second => second,
        };
        let offset = self.0.to_offset(Timestamp::from_second(second).unwrap_or(Timestamp::MIN));
        i64::from(offset.seconds()) * SECOND
    }

    /// What its clocks show at an instant.
    pub fn local(&self, instant: i64) -> Option<i64> {
        instant.checked_add(self.offset(instant))
    }

    /// When its clocks show a time: the later instant if they do twice, and by the offset before the change if they
    /// skip it.
    pub fn instant(&self, local: i64) -> Option<i64> {
        let by_offset_at = |instant| local.checked_sub(self.offset(instant));
        let later = by_offset_at(local.checked_add(DAY)?)?;
        if self.local(later)? == local { Some(later) } else { by_offset_at(local.checked_sub(DAY)?) }
    }
}

//! Casts between instants and what the clocks of their zone show. In UTC, the two are the same numbers.

use arrow::array::ArrayRef;
use querna_time::{SECOND, TimeZone};

use super::{Conversion, cast};
use crate::args::Args;
use crate::time::keeping_infinity;
use crate::{Error, Result, Type, per_second};

pub(super) fn conversion(from: &Type, to: &Type) -> Option<Conversion> {
    match (from.is_instant(), to.is_instant()) {
        (true, false) if (to.has_date() || matches!(to, Type::Time(_))) && from.zone().is_some() => Some(to_local),
        (false, true) if from.has_date() && to.zone().is_some() => Some(to_instant),
        _ => None,
    }
}

/// The zone of an instant, the timestamp of the same unit without one, and its ticks in a second.
fn parts(instant: &Type) -> Result<(TimeZone, Type, i64)> {
    match (instant, instant.zone()) {
        (Type::Timestamp(unit, _), Some(zone)) => Ok((zone, Type::Timestamp(*unit, None), per_second(*unit))),
        _ => Err(Error::Internal(format!("{instant} has no zone"))),
    }
}

/// Moves each time by as much as `convert` moves its whole second.
fn moved(args: &Args, per_second: i64, convert: impl Fn(i64) -> Option<i64>) -> Result<ArrayRef> {
    let ticks = args.get::<i64>(0);
    let moved = |ticks: i64| {
        let micros = ticks.div_euclid(per_second).saturating_mul(SECOND);
        ticks.checked_add((convert(micros)? - micros) / SECOND * per_second)
    };
    keeping_infinity(args, 0, |args| args.each_or_null(|row| Ok(moved(ticks(row)))))
}

fn to_local(args: &Args) -> Result<ArrayRef> {
    let (zone, local, per_second) = parts(&args.types[0])?;
    let clocks = moved(&Args::of(&args.arrays[0], &args.types[0], &local), per_second, |at| zone.local(at))?;
    cast(&clocks, &local, args.data_type, true)
}

fn to_instant(args: &Args) -> Result<ArrayRef> {
    let (zone, local, per_second) = parts(args.data_type)?;
    let clocks = cast(&args.arrays[0], &args.types[0], &local, true)?;
    moved(&Args::of(&clocks, &local, args.data_type), per_second, |at| zone.instant(at))
}

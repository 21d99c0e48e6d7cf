//! TIME WITH TIME ZONE: a time of day and its offset from UTC, in one integer that orders by the time in UTC.

use std::borrow::Cow;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;
use querna_time::{HOUR, SECOND, parse, write};

use super::field::Mark;
use super::{Rules, Type, values};
use crate::Result;
use crate::args::Args;
use crate::cast::{Conversion, cast};

/// The greatest offset, in seconds.
const MOST_OFFSET: i64 = 16 * HOUR / SECOND - 1;
const OFFSET_BITS: u32 = 17;

/// What a clock shows, and how far it is ahead of UTC, both in microseconds.
#[derive(Clone, Copy)]
pub(crate) struct ZonedTime {
    pub local: i64,
    pub offset: i64,
}

impl ZonedTime {
    pub fn of(stored: i64) -> Self {
        let offset = (MOST_OFFSET - (stored & ((1 << OFFSET_BITS) - 1))) * SECOND;
        Self { local: (stored >> OFFSET_BITS) + offset, offset }
    }

    /// `None` if the offset is too large.
    pub fn stored(self) -> Option<i64> {
        let seconds = Some(self.offset / SECOND).filter(|seconds| seconds.abs() <= MOST_OFFSET)?;
        Some((self.local - seconds * SECOND) << OFFSET_BITS | (MOST_OFFSET - seconds))
    }
}

pub(super) struct TimeTz;

impl Rules for TimeTz {
    fn name(&self) -> Cow<'static, str> {
        "TIME WITH TIME ZONE".into()
    }

    fn physical(&self) -> DataType {
        DataType::Int64
    }

    fn mark(&self) -> Mark {
        Mark::Refinement("timetz")
    }

    fn cast_to(&self, to: &Type) -> Option<Conversion> {
        match *to {
            Type::Text => Some(to_text),
            Type::TIME => Some(|args| args.map(|stored| ZonedTime::of(stored).local)),
            _ => None,
        }
    }

    fn cast_from(&self, from: &Type) -> Option<Conversion> {
        match from {
            Type::Text => Some(from_text),
            Type::Time(_) | Type::Timestamp(..) => Some(from_time),
            _ => None,
        }
    }

    fn meets(&self, other: &Type) -> Option<Type> {
        matches!(other, Type::Time(_)).then_some(Type::TimeTz)
    }
}

fn to_text(args: &Args) -> Result<ArrayRef> {
    args.each_text(|row, out| {
        let ZonedTime { local, offset } = ZonedTime::of(args.get(0)(row));
        write::clock(local, SECOND, out);
        write::offset(offset, out);
        Ok(())
    })
}

fn from_text(args: &Args) -> Result<ArrayRef> {
    args.each_or_null(|row| {
        let written = parse::zoned_time(args.text(0)(row).trim_ascii().as_bytes());
        Ok(written.and_then(|(local, offset)| ZonedTime { local, offset }.stored()))
    })
}

fn from_time(args: &Args) -> Result<ArrayRef> {
    let times = cast(&args.arrays[0], &args.types[0], &Type::TIME, true)?;
    let local = values::<i64>(&times);
    Args::of(&times, &Type::TIME, args.data_type)
        .each_or_null(|row| Ok(ZonedTime { local: local[row], offset: 0 }.stored()))
}

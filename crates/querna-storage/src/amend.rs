//! Turns stored values into what their writer meant by them, at any depth of a column.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Decimal128Array};
use arrow::datatypes::{
    DataType, Date32Type, Decimal256Type, Field, Int32Type, IntervalMonthDayNano, IntervalMonthDayNanoType, TimeUnit,
    i256,
};
use querna_expr::types::leaves::{with_each_leaf, with_leaf_fields};
use querna_expr::{Column, Type, types};
use querna_time::{Calendar, DAY, MILLISECOND, TimeZone, day_of};

use crate::error::Attempt;

/// From 1900 on, the calendars and the zones of old and new Java agree.
const FIRST_MODERN_DAY: i32 = -25_567;

/// What must be done to the values of a field that is not nested.
#[derive(Clone, Debug)]
pub(crate) enum Amendment {
    /// Days that were counted by the Julian calendar before October 1582, as Spark 2 did.
    LegacyDate,
    /// Likewise instants, which a writer in this zone made from its local times.
    LegacyTimestamp(TimeZone),
    /// An INTEGER that is a number of months.
    Months,
    /// Sixteen bytes that are an integer, least significant first.
    WideInteger { is_signed: bool },
}

impl Amendment {
    fn field(&self, stored: &Field) -> Field {
        match self {
            Self::LegacyDate | Self::LegacyTimestamp(_) => types::internal_field(stored),
            Self::Months => Type::Interval.field(stored.name()),
            Self::WideInteger { is_signed: true } => Type::HugeInt.field(stored.name()),
            Self::WideInteger { is_signed: false } => Type::UHugeInt.field(stored.name()),
        }
        .with_nullable(stored.is_nullable())
    }

    /// Whether values from this stored integer up stay as they are.
    fn keeps_from(&self, least: i128) -> bool {
        match self {
            Self::LegacyDate => least >= FIRST_MODERN_DAY.into(),
            // In milliseconds, which errs on the safe side for microseconds.
            Self::LegacyTimestamp(_) => least >= (i64::from(FIRST_MODERN_DAY) * DAY / MILLISECOND).into(),
            _ => false,
        }
    }

    fn apply(&self, stored: &ArrayRef) -> Attempt<ArrayRef> {
        let stored = Column::import(stored)?.to_array()?;
        Ok(match self {
            Self::LegacyDate => Arc::new(stored.as_primitive::<Date32Type>().unary::<_, Date32Type>(same_date)),
            Self::LegacyTimestamp(zone) => {
                let is_millis = matches!(stored.data_type(), DataType::Timestamp(TimeUnit::Millisecond, _));
                let (unit, standard_offset) = (if is_millis { MILLISECOND } else { 1 }, standard_offset(zone));
                let amended =
                    |ticks: i64| Some(same_local_time(ticks.checked_mul(unit)?, zone, standard_offset)? / unit);
                let ticks = types::values::<i64>(&stored).iter().map(|&ticks| amended(ticks).unwrap_or(ticks));
                types::from_storage(stored.data_type(), ticks.collect::<Vec<_>>(), stored.nulls().cloned())?
            }
            Self::Months => {
                let interval = |months| IntervalMonthDayNano::new(months, 0, 0);
                Arc::new(stored.as_primitive::<Int32Type>().unary::<_, IntervalMonthDayNanoType>(interval))
            }
            Self::WideInteger { is_signed } => {
                let values = stored.as_fixed_size_binary().iter();
                let values: Decimal128Array =
                    values.map(|bytes| Some(i128::from_le_bytes(*bytes?.first_chunk()?))).collect();
                if !is_signed {
                    let unsigned = values.unary::<_, Decimal256Type>(|bits| i256::from_parts(bits as u128, 0));
                    return Ok(Arc::new(unsigned.with_data_type(Type::UHugeInt.physical())));
                }
                Arc::new(values.with_data_type(Type::HugeInt.physical()))
            }
        })
    }
}

/// The day that has in our calendar the date that this one has in the mixed one, or else the next.
fn same_date(day: i32) -> i32 {
    if day >= FIRST_MODERN_DAY {
        return day;
    }
    Calendar::Gregorian.first_day_from(Calendar::Standard.date(day)).try_into().unwrap_or(day)
}

/// `None` leaves the instant as it is.
fn same_local_time(instant: i64, zone: &TimeZone, standard_offset: i64) -> Option<i64> {
    let local = instant.checked_add(standard_offset).filter(|_| day_of(instant) < FIRST_MODERN_DAY)?;
    zone.instant(i64::from(same_date(day_of(local))).checked_mul(DAY)?.checked_add(local.rem_euclid(DAY))?)
}

/// Old Java gives all times before 1900 the offset that their zone has today, outside summer time.
fn standard_offset(zone: &TimeZone) -> i64 {
    let first_month = 12 * 2025;
    let months = (first_month..first_month + 12).map(|month| Calendar::Gregorian.month_start(month) * DAY);
    months.map(|instant| zone.offset(instant)).min().unwrap_or(0)
}

/// The amendment for each leaf of one column.
#[derive(Clone, Debug)]
pub(crate) struct Amendments {
    /// The column, amended.
    pub field: Field,
    leaves: Vec<Option<Amendment>>,
}

impl Amendments {
    /// Unless no leaf has one.
    pub(crate) fn of(stored: &Field, leaves: Vec<Option<Amendment>>) -> Option<Self> {
        let mut each = leaves.iter();
        let mut amend = |leaf: &Field| each.next().and_then(Option::as_ref).map_or(leaf.clone(), |it| it.field(leaf));
        let field = leaves.iter().any(Option::is_some).then(|| with_leaf_fields(stored, &mut amend))?;
        Some(Self { field, leaves })
    }

    /// Whether the values of a flat column stay as they are, if none is below this stored integer.
    pub(crate) fn keep_from(&self, least: i128) -> bool {
        self.leaves.iter().flatten().all(|amendment| amendment.keeps_from(least))
    }

    pub(crate) fn apply(&self, stored: &ArrayRef) -> Attempt<ArrayRef> {
        let mut amendments = self.leaves.iter();
        with_each_leaf(stored.clone(), self.field.data_type(), &mut |leaf, _| match amendments.next() {
            Some(Some(amendment)) => amendment.apply(&leaf),
            _ => Ok(leaf),
        })
    }
}

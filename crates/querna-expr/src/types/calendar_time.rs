//! A timestamp in a CF calendar: the microseconds since that calendar's 1 January 1970.

use std::borrow::Cow;

use arrow::datatypes::DataType;
use querna_time::parse::{self, Syntax};
use querna_time::{Calendar, DAY};

use super::field::Mark;
use super::{Rules, Type};
use crate::{Comparison, Expr, Scalar};

impl Rules for Calendar {
    fn name(&self) -> Cow<'static, str> {
        format!("TIMESTAMP_{}", Calendar::name(*self).to_ascii_uppercase()).into()
    }

    /// Not Arrow's timestamp, which any other reader would take for a Gregorian date.
    fn physical(&self) -> DataType {
        DataType::Int64
    }

    fn mark(&self) -> Mark {
        Mark::Extension("querna.calendar_time", Calendar::name(*self))
    }

    /// The files of one run in the standard calendar have this type before 1582, and TIMESTAMP after.
    fn meets(&self, other: &Type) -> Option<Type> {
        let is_standard = *self == Calendar::Standard && matches!(other, Type::Date | Type::Timestamp(_, None));
        is_standard.then_some(Type::CalendarTime(*self))
    }
}

/// Whether this is a constant that names a date. It belongs to no calendar, and so takes that of the time it meets.
pub(crate) fn is_written_date(expr: &Expr) -> bool {
    matches!(expr.data_type, Type::Date | Type::Timestamp(..)) && expr.symbols().next().is_none()
}

/// Restates `time comparison constant` where the constant is no time of the calendar, but still has a place among
/// them: `time <= '2000-12-31'` in years of 360 days, or `time >= '2000-03'`.
pub(crate) fn compared_by_date(
    comparison: Comparison,
    calendar: Calendar,
    constant: &Expr,
) -> Option<(Comparison, Scalar)> {
    use Comparison::*;
    let text = constant.clone().coerce(&Type::Text).ok()?.constant()?;
    let text = text.as_str()?.trim_ascii().as_bytes();
    let date = match parse::date_time(text, Syntax::Sql) {
        Some(written) => Some(written.date).filter(|&date| calendar.day(date).is_none())?,
        // With the other comparisons, it is not clear whether the start of the period or all of it is meant.
        None => parse::period_start(text).filter(|_| matches!(comparison, Less | GreaterOrEqual))?,
    };
    let next = date.is_plausible().then(|| calendar.first_day_from(date))?.checked_mul(DAY)?;
    let (comparison, bound) = match comparison {
        Less | LessOrEqual => (Less, next),
        Greater | GreaterOrEqual => (GreaterOrEqual, next),
        // No time has this number, which lies below that of `-infinity`.
        equality => (equality, i64::MIN),
    };
    Some((comparison, Scalar::from_stored_integer(Type::CalendarTime(calendar), bound.into())?))
}

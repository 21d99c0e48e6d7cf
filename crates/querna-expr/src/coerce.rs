//! Which type two types meet in, by DuckDB's rules.

use arrow::datatypes::TimeUnit;

use crate::types::{DECIMAL_DIGITS, common_nested, is_written_date};
use crate::{Error, Expr, Result, Scalar, Type};

impl Type {
    /// The type that values of both types convert to without an explicit cast, if there is one.
    pub fn common(&self, other: &Type) -> Option<Type> {
        if self == other {
            return Some(self.clone());
        }
        let by_rules = |a: &Type, b| a.rules()?.meets(b);
        by_rules(self, other)
            .or_else(|| by_rules(other, self))
            .or_else(|| common_in_order(self, other))
            .or_else(|| common_in_order(other, self))
    }

    /// The type of one column that has values of both types. At any depth, anything can be mixed with text.
    pub fn mixed(&self, other: &Type) -> Option<Type> {
        self.common(other).or_else(|| match (self, other) {
            (Type::Text, _) | (_, Type::Text) => Some(Type::Text),
            _ => common_nested(self, other, Type::mixed),
        })
    }

    /// The least and greatest integer that stores a value of this type, if it is stored as integers.
    pub fn stored_range(&self) -> Option<std::ops::RangeInclusive<i128>> {
        bounds(self).map(|(least, greatest)| least..=greatest)
    }
}

fn common_in_order(a: &Type, b: &Type) -> Option<Type> {
    use Type::*;
    Some(match (a, b) {
        (Null, other) => other.clone(),
        (Boolean, other) if other.is_integer() => other.clone(),
        (Float64, other) if other.is_numeric() => Float64,
        (WideDecimal(..), other) if other.is_numeric() => Float64,
        (Float32, other) if digits(other).is_some() => Float32,
        _ if a.is_integer() && b.is_integer() => common_integer(a, b),
        (Date, Timestamp(..)) | (Duration(_), Interval) | (FixedBlob(_), Blob) => b.clone(),
        (Timestamp(a, a_zone), Timestamp(b, b_zone)) => Timestamp(*a.max(b), a_zone.clone().or_else(|| b_zone.clone())),
        (Time(a), Time(b)) => Time(*a.max(b).max(&TimeUnit::Microsecond)),
        (Duration(_), Duration(_)) => Type::Interval,
        _ if a.is_nested() => common_nested(a, b, Type::common)?,
        _ => {
            let ((a_digits, a_scale), (b_digits, b_scale)) = (digits(a)?, digits(b)?);
            let (whole, scale) = ((a_digits - a_scale).max(b_digits - b_scale), a_scale.max(b_scale));
            let most = i32::from(DECIMAL_DIGITS);
            // Where both do not fit, a decimal's whole digits come first. An integer seldom uses all of its own.
            let scale = if a.is_integer() || b.is_integer() { scale } else { scale.min(most - whole) };
            Type::Decimal((whole + scale).min(most) as u8, scale as i8)
        }
    })
}

fn common_integer(a: &Type, b: &Type) -> Type {
    use Type::*;
    let covers = |wide: &Type, narrow| matches!((bounds(wide), bounds(narrow)), (Some(wide), Some(narrow)) if wide.0 <= narrow.0 && narrow.1 <= wide.1);
    let mut candidates = [a, b, &Int16, &Int32, &Int64].into_iter();
    candidates.find(|wide| covers(wide, a) && covers(wide, b)).cloned().unwrap_or(HugeInt)
}

/// The precision and scale of a decimal, or of the least decimal that holds an integer type. None holds
/// every HUGEINT.
pub(crate) fn digits(data_type: &Type) -> Option<(i32, i32)> {
    use Type::*;
    Some(match data_type {
        Int8 | UInt8 => (3, 0),
        Int16 | UInt16 => (5, 0),
        Int32 | UInt32 => (10, 0),
        Int64 => (19, 0),
        UInt64 => (20, 0),
        HugeInt => (DECIMAL_DIGITS.into(), 0),
        Decimal(precision, scale) => (i32::from(*precision), i32::from(*scale)),
        _ => return None,
    })
}

/// The least and greatest integer that stores a value of this type.
pub(crate) fn bounds(data_type: &Type) -> Option<(i128, i128)> {
    if let Type::Decimal(precision, _) = data_type {
        let greatest = 10_i128.checked_pow(u32::from(*precision))? - 1;
        return Some((-greatest, greatest));
    }
    fn widened(least: impl Into<i128>, greatest: impl Into<i128>) -> (i128, i128) {
        (least.into(), greatest.into())
    }
    crate::with_integer_storage!(data_type.physical(), T => Some(widened(T::MIN, T::MAX)), _ => None)
}

/// How many of a unit make a second.
pub fn per_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    }
}

/// The number that a cast multiplies stored integers by, if that is all it does.
pub(crate) fn widening_factor(from: &Type, to: &Type) -> Option<i128> {
    use Type::*;
    match (from, to) {
        _ if from.is_instant() != to.is_instant() && from.zone().or_else(|| to.zone()).is_some() => None,
        (Date, Timestamp(unit, _)) => Some(86_400 * i128::from(per_second(*unit))),
        (Timestamp(from, _), Timestamp(to, _)) if from <= to => Some((per_second(*to) / per_second(*from)).into()),
        _ => 10_i128.checked_pow(u32::try_from(digits(to)?.1 - digits(from)?.1).ok()?),
    }
}

/// The value of an integer as written in a query: INTEGER, or BIGINT if it needs to be.
fn written_integer(expr: &Expr) -> Option<i128> {
    let value = expr.as_literal()?.stored_integer()?;
    (expr.data_type == Scalar::written_type(value)).then_some(value)
}

/// Whether this is a text literal, which stands for a value of whichever type it meets.
pub(crate) fn is_written_text(expr: &Expr) -> bool {
    expr.as_literal().and_then(Scalar::as_str).is_some()
}

/// The type that all of `exprs` meet in. Literals give way to the others where they can.
pub(crate) fn common_of<'a>(exprs: impl Iterator<Item = &'a Expr> + Clone, place: &str) -> Result<Type> {
    let meet = |so_far: Type, expr: &Expr| {
        so_far.common(&expr.data_type).ok_or_else(|| {
            Error::Type(format!("cannot mix {so_far} and {} in {place}; cast one of them", expr.data_type))
        })
    };
    let has_calendar = exprs.clone().any(|expr| matches!(expr.data_type, Type::CalendarTime(_)));
    let gives_way =
        |expr: &Expr| written_integer(expr).is_some() || is_written_text(expr) || has_calendar && is_written_date(expr);
    let mut firm = exprs.clone().filter(|expr| !gives_way(expr));
    let mut result = firm.try_fold(Type::Null, meet)?;
    for (expr, value) in exprs.clone().filter_map(|expr| Some((expr, written_integer(expr)?))) {
        let fits = result.is_integer() && bounds(&result).is_some_and(|(low, high)| (low..=high).contains(&value));
        if !(fits || result == Type::UHugeInt && value >= 0) {
            result = meet(result, expr)?;
        }
    }
    let mut texts = exprs.filter_map(|expr| expr.as_literal()?.as_str());
    let is_text = match result {
        Type::Null | Type::Enum(_) => texts.next().is_some(),
        Type::Json => !texts.all(crate::json::is_valid),
        _ => false,
    };
    Ok(if is_text { Type::Text } else { result })
}

//! Which type two types meet in, by DuckDB's rules.

use arrow::datatypes::{DataType, Field, TimeUnit};

use crate::types::{self, DECIMAL_DIGITS};
use crate::{Error, Expr, Result, Scalar};

/// The type that values of both types convert to without an explicit cast, if there is one.
pub fn common(a: &DataType, b: &DataType) -> Option<DataType> {
    if a == b {
        return Some(a.clone());
    }
    common_in_order(a, b).or_else(|| common_in_order(b, a))
}

fn common_in_order(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::*;
    Some(match (a, b) {
        (Null, other) => other.clone(),
        (Boolean, other) if other.is_integer() => other.clone(),
        (Float64, other) if other.is_numeric() => Float64,
        (Decimal256(..), other) if other.is_numeric() => Float64,
        (Float32, other) if digits(other).is_some() => Float32,
        _ if a.is_integer() && b.is_integer() => common_integer(a, b),
        (Date32, Timestamp(..)) | (Duration(_), Interval(_)) | (FixedSizeBinary(_), BinaryView) => b.clone(),
        (Timestamp(a, a_zone), Timestamp(b, b_zone)) => Timestamp(*a.max(b), a_zone.clone().or_else(|| b_zone.clone())),
        (Time32(_) | Time64(_), Time32(_) | Time64(_)) => types::TIME,
        (Duration(_), Duration(_)) => types::INTERVAL,
        (Struct(a), Struct(b)) if a.len() == b.len() => {
            let fields = a.iter().zip(b).map(|(a, b)| {
                let data_type = common(&types::internal(a.data_type()), &types::internal(b.data_type()))?;
                a.name().eq_ignore_ascii_case(b.name()).then(|| Field::new(a.name(), data_type, true))
            });
            Struct(fields.collect::<Option<_>>()?)
        }
        _ if item(a).is_some() => types::list(common(&item(a)?, &item(b)?)?),
        _ => {
            let ((a_digits, a_scale), (b_digits, b_scale)) = (digits(a)?, digits(b)?);
            // Where both do not fit, whole digits matter more than fractional ones.
            let whole = (a_digits - a_scale).max(b_digits - b_scale);
            let scale = a_scale.max(b_scale).min(i32::from(DECIMAL_DIGITS) - whole);
            types::decimal((whole + scale) as u8, scale as i8)
        }
    })
}

fn common_integer(a: &DataType, b: &DataType) -> DataType {
    use DataType::*;
    let covers = |wide: &DataType, narrow| matches!((bounds(wide), bounds(narrow)), (Some(wide), Some(narrow)) if wide.0 <= narrow.0 && narrow.1 <= wide.1);
    let mut candidates = [a, b, &Int16, &Int32, &Int64].into_iter();
    candidates.find(|wide| covers(wide, a) && covers(wide, b)).cloned().unwrap_or(Decimal128(DECIMAL_DIGITS, 0))
}

/// The engine's type for the items of a list type.
pub(crate) fn item(data_type: &DataType) -> Option<DataType> {
    use DataType::*;
    let (List(item) | LargeList(item) | FixedSizeList(item, _)) = data_type else { return None };
    Some(types::internal(item.data_type()))
}

/// The precision and scale of a decimal, or of the least decimal that holds an integer type.
pub(crate) fn digits(data_type: &DataType) -> Option<(i32, i32)> {
    use DataType::*;
    Some(match data_type {
        Int8 | UInt8 => (3, 0),
        Int16 | UInt16 => (5, 0),
        Int32 | UInt32 => (10, 0),
        Int64 => (19, 0),
        UInt64 => (20, 0),
        Decimal64(precision, scale) | Decimal128(precision, scale) => (i32::from(*precision), i32::from(*scale)),
        _ => return None,
    })
}

/// The least and greatest integer that stores a value of this type.
pub(crate) fn bounds(data_type: &DataType) -> Option<(i128, i128)> {
    if let DataType::Decimal64(precision, _) | DataType::Decimal128(precision, _) = data_type {
        let greatest = 10_i128.checked_pow(u32::from(*precision))? - 1;
        return Some((-greatest, greatest));
    }
    fn widened(least: impl Into<i128>, greatest: impl Into<i128>) -> (i128, i128) {
        (least.into(), greatest.into())
    }
    crate::with_integer_storage!(data_type, T => Some(widened(T::MIN, T::MAX)), _ => None)
}

/// How many of a unit make a second.
pub(crate) fn per_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    }
}

/// The number that a cast multiplies stored integers by, if that is all it does.
pub(crate) fn widening_factor(from: &DataType, to: &DataType) -> Option<i128> {
    use DataType::*;
    match (from, to) {
        (Date32, Timestamp(unit, _)) => Some(86_400 * i128::from(per_second(*unit))),
        (Timestamp(from, _), Timestamp(to, _)) if from <= to => Some((per_second(*to) / per_second(*from)).into()),
        _ => 10_i128.checked_pow(u32::try_from(digits(to)?.1 - digits(from)?.1).ok()?),
    }
}

/// The value of an integer as written in a query: INTEGER, or BIGINT if it needs to be.
fn written_integer(expr: &Expr) -> Option<i128> {
    let value = expr.as_literal()?.stored_integer()?;
    let written = if i32::try_from(value).is_ok() { DataType::Int32 } else { DataType::Int64 };
    (expr.data_type == written).then_some(value)
}

/// Whether this is a text literal, which stands for a value of whichever type it meets.
pub(crate) fn is_written_text(expr: &Expr) -> bool {
    expr.as_literal().and_then(Scalar::as_str).is_some()
}

/// The type that all of `exprs` meet in. Literals give way to the others where they can.
pub(crate) fn common_of<'a>(exprs: impl Iterator<Item = &'a Expr> + Clone, place: &str) -> Result<DataType> {
    let meet = |so_far: DataType, expr: &Expr| {
        common(&so_far, &expr.data_type).ok_or_else(|| {
            let (a, b) = (types::sql_name(&so_far), types::sql_name(&expr.data_type));
            Error::Type(format!("cannot mix {a} and {b} in {place}; cast one of them"))
        })
    };
    let mut firm = exprs.clone().filter(|expr| written_integer(expr).is_none() && !is_written_text(expr));
    let mut result = firm.try_fold(DataType::Null, meet)?;
    for (expr, value) in exprs.clone().filter_map(|expr| Some((expr, written_integer(expr)?))) {
        if !(result.is_integer() && bounds(&result).is_some_and(|(low, high)| (low..=high).contains(&value))) {
            result = meet(result, expr)?;
        }
    }
    Ok(if result.is_null() && exprs.into_iter().any(is_written_text) { DataType::Utf8View } else { result })
}

//! The type that holds the values of two types that are not nested, with no digit lost.

use querna_expr::Type;
use querna_expr::types::DECIMAL_DIGITS;

/// Where no type holds every value of both, this is one that holds those that occur in practice, and a
/// [`Conversion`](super::Conversion) fails for any other.
pub(super) fn widened(a: &Type, b: &Type) -> Option<Type> {
    use Type::*;
    let either = |test: fn(&Type) -> bool| if test(a) { Some((a, b)) } else { test(b).then_some((b, a)) };
    if a == b {
        return Some(a.clone());
    }
    // Old writers did not mark their text as such.
    if let Some((_, Text | Blob | FixedBlob(_))) = either(|it| matches!(it, Blob | FixedBlob(_))) {
        return Some(Blob);
    }
    if either(|it| *it == Text).is_some() {
        return Some(Text);
    }
    if either(|it| matches!(it, WideDecimal(..))).is_some() {
        return None;
    }
    if let Some((float, other)) = either(Type::is_floating) {
        return match (float.computed(), other.computed()) {
            (Float32, Float32 | Int8 | Int16 | UInt8 | UInt16) => Some(Float32),
            (_, Decimal(digits, _)) => (u32::from(*digits) <= f64::DIGITS).then_some(Float64),
            _ => other.is_numeric().then_some(Float64),
        };
    }
    if either(|it| matches!(it, Decimal(..))).is_some() {
        let ((a_whole, a_scale), (b_whole, b_scale)) = (digits(a)?, digits(b)?);
        let scale = a_scale.max(b_scale);
        let precision = (a_whole.max(b_whole) + scale).clamp(1, DECIMAL_DIGITS.into());
        return Some(Decimal(precision as u8, scale as i8));
    }
    match (a, b) {
        (Time(a), Time(b)) => Some(Time(*a.max(b))),
        (Duration(a), Duration(b)) => Some(Duration(*a.max(b))),
        // The rules of SQL lose nothing for the other pairs.
        _ => a.common(b),
    }
}

/// How many digits a decimal or an integer can have before its point, and how many it has after.
fn digits(data_type: &Type) -> Option<(i32, i32)> {
    match data_type {
        Type::Decimal(precision, scale) => Some((i32::from(*precision) - i32::from(*scale), i32::from(*scale))),
        _ if data_type.is_integer() => Some((data_type.stored_range()?.end().ilog10() as i32 + 1, 0)),
        _ => None,
    }
}

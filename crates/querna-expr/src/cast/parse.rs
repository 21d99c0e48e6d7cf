//! Reads numbers, booleans and bytes from text.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray, BooleanArray};
use arrow::datatypes::ArrowNativeType;

use super::{Conversion, cast};
use crate::args::Args;
use crate::coerce::digits;
use crate::types::DECIMAL_DIGITS;
use crate::{Result, Type};

pub(super) fn from_text(to: &Type) -> Option<Conversion> {
    Some(match to {
        Type::Boolean => |args| Ok(Arc::new(BooleanArray::from_iter(rows(args).map(|text| boolean(text?))))),
        Type::Blob => |args| Ok(Arc::new(BinaryViewArray::from_iter(rows(args).map(|text| blob(text?))))),
        Type::Float32 => |args| each(args, float::<f32>),
        Type::Float64 => |args| each(args, float::<f64>),
        exact if digits(exact).is_some() => |args| {
            let scale = digits(args.data_type).map_or(0, |(_, scale)| scale);
            let is_integer = args.data_type.is_integer();
            let widest = if is_integer { Type::HugeInt } else { Type::Decimal(DECIMAL_DIGITS, scale as i8) };
            let parse = |text: &str| if is_integer { integer(text) } else { decimal(text, scale).filter(fits_decimal) };
            cast(&each(&Args::of(&args.arrays[0], &Type::Text, &widest), parse)?, &widest, args.data_type, true)
        },
        _ => return None,
    })
}

fn rows<'a>(args: &'a Args) -> impl Iterator<Item = Option<&'a str>> {
    let text = args.text(0);
    (0..args.rows).map(move |row| args.is_valid(row).then(|| text(row)))
}

pub(super) fn each<T: ArrowNativeType>(args: &Args, parse: impl Fn(&str) -> Option<T>) -> Result<ArrayRef> {
    let text = args.text(0);
    args.each_or_null(|row| Ok(parse(text(row).trim_ascii())))
}

pub(super) fn through(args: &Args, step: &Type) -> Result<ArrayRef> {
    cast(&cast(&args.arrays[0], &Type::Text, step, true)?, step, args.data_type, true)
}

fn boolean(text: &str) -> Option<bool> {
    let is_one_of = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_one_of(["true", "t", "yes", "y", "1"]) {
        Some(true)
    } else {
        is_one_of(["false", "f", "no", "n", "0"]).then_some(false)
    }
}

fn float<F: std::str::FromStr>(text: &str) -> Option<F> {
    text.parse().ok().or_else(|| without_separators(text)?.parse().ok())
}

/// `1_000` as `1000`.
fn without_separators(text: &str) -> Option<String> {
    let is_digit = |position: usize| text.as_bytes().get(position).is_some_and(u8::is_ascii_digit);
    text.match_indices('_')
        .all(|(at, _)| is_digit(at.wrapping_sub(1)) && is_digit(at + 1))
        .then(|| text.replace('_', ""))
}

fn integer(text: &str) -> Option<i128> {
    match text.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => in_radix(digits, 16),
        Some(("0b" | "0B", digits)) => in_radix(digits, 2),
        _ => crate::digits::signed(text.as_bytes()).map(i128::from).or_else(|| decimal(text, 0)),
    }
}

fn in_radix(digits: &str, radix: u32) -> Option<i128> {
    let is_grouped = digits.split('_').all(|group| group.starts_with(|digit: char| digit.is_digit(radix)));
    u128::from_str_radix(&is_grouped.then(|| digits.replace('_', ""))?, radix).ok()?.try_into().ok()
}

fn fits_decimal(value: &i128) -> bool {
    value.unsigned_abs() < 10_u128.pow(DECIMAL_DIGITS.into())
}

/// The number times ten to the power of `scale`, with halves rounded away from zero.
fn decimal(text: &str, scale: i32) -> Option<i128> {
    let value = magnitude(text, scale)?;
    if text.starts_with('-') { 0_i128.checked_sub_unsigned(value) } else { value.try_into().ok() }
}

pub(crate) fn unsigned_from_text(text: &str) -> Option<u128> {
    let text = text.trim_ascii();
    let plain = magnitude(text, 0).filter(|&value| value == 0 || !text.starts_with('-'));
    plain.or_else(|| integer(text)?.try_into().ok())
}

/// The same without its sign.
fn magnitude(text: &str, scale: i32) -> Option<u128> {
    if text.contains('_') {
        return magnitude(&without_separators(text)?, scale);
    }
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let mut digits = whole.bytes().chain(fraction.bytes());
    if whole.len() + fraction.len() == 0 || !digits.clone().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let kept = whole.len() as i64 + i64::from(exponent.parse::<i16>().ok()?) + i64::from(scale);
    let mut value = 0_u128;
    for _ in 0..kept {
        value = value.checked_mul(10)?.checked_add((digits.next().unwrap_or(b'0') - b'0').into())?;
    }
    value.checked_add(u128::from(kept >= 0 && digits.next() >= Some(b'5')))
}

/// ASCII, with other bytes written as `\xFF`.
fn blob(text: &str) -> Option<Vec<u8>> {
    let mut pieces = text.is_ascii().then(|| text.split('\\'))?;
    let mut bytes = Vec::from(pieces.next()?);
    for piece in pieces {
        let (hex, rest) = piece.strip_prefix('x')?.split_at_checked(2).filter(|(hex, _)| !hex.starts_with('+'))?;
        bytes.push(u8::from_str_radix(hex, 16).ok()?);
        bytes.extend(rest.bytes());
    }
    Some(bytes)
}

//! Reads numbers, booleans and bytes from text.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray, BooleanArray};
use arrow::datatypes::{ArrowNativeType, DataType, TimeUnit};

use super::{Conversion, cast, parse_time};
use crate::Result;
use crate::args::Args;
use crate::coerce::{digits, per_second};
use crate::types::{self, DECIMAL_DIGITS};

pub(super) fn from_text(to: &DataType) -> Option<Conversion> {
    Some(match to {
        DataType::Boolean => |args| Ok(Arc::new(BooleanArray::from_iter(rows(args).map(|text| boolean(text?))))),
        DataType::BinaryView => |args| Ok(Arc::new(BinaryViewArray::from_iter(rows(args).map(|text| blob(text?))))),
        DataType::Float32 => |args| each(args, float::<f32>),
        DataType::Float64 => |args| each(args, float::<f64>),
        DataType::Date32 => |args| each(args, parse_time::date),
        DataType::Interval(_) => |args| each(args, parse_time::interval),
        DataType::Time64(TimeUnit::Microsecond) => |args| each(args, parse_time::time),
        DataType::Time32(_) | DataType::Time64(_) => |args| through(args, &types::TIME),
        DataType::Duration(_) => |args| through(args, &types::INTERVAL),
        DataType::Timestamp(..) => |args| {
            let DataType::Timestamp(unit, zone) = args.data_type else { return super::by_arrow(args) };
            each(args, |text| parse_time::timestamp(text, per_second(*unit), zone.is_some()))
        },
        exact if digits(exact).is_some() => |args| {
            let scale = digits(args.data_type).map_or(0, |(_, scale)| scale);
            let widest = DataType::Decimal128(DECIMAL_DIGITS, scale as i8);
            let is_integer = args.data_type.is_integer();
            let parse = |text: &str| if is_integer { integer(text) } else { decimal(text, scale) };
            cast(&each(&Args::of(&args.arrays[0], &widest), parse)?, args.data_type, true)
        },
        _ => return None,
    })
}

fn rows<'a>(args: &'a Args) -> impl Iterator<Item = Option<&'a str>> {
    let text = args.text(0);
    (0..args.rows).map(move |row| args.is_valid(row).then(|| text(row)))
}

fn each<T: ArrowNativeType>(args: &Args, parse: impl Fn(&str) -> Option<T>) -> Result<ArrayRef> {
    let text = args.text(0);
    args.each_or_null(|row| Ok(parse(text(row).trim_ascii())))
}

fn through(args: &Args, step: &DataType) -> Result<ArrayRef> {
    cast(&cast(&args.arrays[0], step, true)?, args.data_type, true)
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
        Some(("0x" | "0X", digits)) => u64::from_str_radix(digits, 16).ok().map(i128::from),
        Some(("0b" | "0B", digits)) => u64::from_str_radix(digits, 2).ok().map(i128::from),
        _ => text.parse::<i64>().ok().map(i128::from).or_else(|| decimal(text, 0)),
    }
}

/// The number times ten to the power of `scale`, with halves rounded away from zero.
fn decimal(text: &str, scale: i32) -> Option<i128> {
    if text.contains('_') {
        return decimal(&without_separators(text)?, scale);
    }
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let mut digits = whole.bytes().chain(fraction.bytes());
    if whole.len() + fraction.len() == 0 || !digits.clone().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let kept = whole.len() as i64 + i64::from(exponent.parse::<i16>().ok()?) + i64::from(scale);
    let mut value = 0_i128;
    for _ in 0..kept {
        value = value.checked_mul(10)?.checked_add((digits.next().unwrap_or(b'0') - b'0').into())?;
    }
    let value = value.checked_add(i128::from(kept >= 0 && digits.next() >= Some(b'5')))?;
    (value < 10_i128.pow(DECIMAL_DIGITS.into())).then_some(if mantissa.starts_with('-') { -value } else { value })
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

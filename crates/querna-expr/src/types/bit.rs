//! BIT: a string of bits. It is held as its text of ones and zeros, which orders rightly and is what Parquet gets.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryViewArray};
use arrow::datatypes::{DataType, i256};

use super::field::Mark;
use super::{Rules, Type, values};
use crate::Result;
use crate::args::Args;
use crate::cast::{Conversion, cast, narrow, widen};

pub(super) struct Bit;

impl Rules for Bit {
    fn name(&self) -> Cow<'static, str> {
        "BIT".into()
    }

    fn physical(&self) -> DataType {
        DataType::Utf8View
    }

    fn mark(&self) -> Mark {
        Mark::Refinement("bit")
    }

    fn cast_to(&self, to: &Type) -> Option<Conversion> {
        match to {
            Type::Text => Some(|args| Ok(args.arrays[0].clone())),
            Type::Blob => Some(to_blob),
            Type::Boolean => Some(|args| cast(&as_number(args, &Type::UInt8)?, &Type::UInt8, &Type::Boolean, true)),
            _ => width(to).map(|_| (|args| as_number(args, args.data_type)) as Conversion),
        }
    }

    fn cast_from(&self, from: &Type) -> Option<Conversion> {
        match from {
            Type::Text => {
                Some(|args| args.each_text_or_null(&mut |row, out| Ok(parse(args.text(0)(row), out).is_some())))
            }
            Type::Blob => Some(from_blob),
            _ => width(from).map(|_| from_number as Conversion),
        }
    }
}

/// The bits in a number of this type.
fn width(number: &Type) -> Option<usize> {
    match number {
        Type::Boolean => Some(8),
        Type::UHugeInt => Some(128),
        _ if number.is_integer() || number.is_floating() => Some(8 * number.physical().primitive_width()?),
        _ => None,
    }
}

/// Ones and zeros, or `x` and hexadecimal digits. Empty text is one zero.
fn parse(text: &str, out: &mut String) -> Option<()> {
    match text.strip_prefix('x') {
        Some("") => None,
        Some(digits) => digits.chars().try_for_each(|digit| write!(out, "{:04b}", digit.to_digit(16)?).ok()),
        None if text.bytes().all(|bit| matches!(bit, b'0' | b'1')) => write!(out, "{text:0>1}").ok(),
        None => None,
    }
}

/// The last 128 of some bits, as a number.
fn packed(bits: &[u8]) -> u128 {
    bits.iter().fold(0, |number, bit| number << 1 | u128::from(bit & 1))
}

/// The number that is stored as these bits, with zeros in front.
fn as_number(args: &Args, to: &Type) -> Result<ArrayRef> {
    let (bits, args) = (args.text(0), Args::of(&args.arrays[0], &Type::Bit, to));
    let most = width(to).unwrap_or(0);
    let stored = |row| (bits(row).len() <= most).then(|| packed(bits(row).as_bytes()));
    if *to == Type::UHugeInt {
        return args.each_or_null(|row| Ok(stored(row).map(|value| i256::from_parts(value, 0))));
    }
    let nulls = (0..args.rows).map(|row| args.is_valid(row) && bits(row).len() <= most).collect();
    narrow((0..args.rows).map(|row| stored(row).unwrap_or(0) as i128).collect(), to, Some(nulls))
}

fn from_number(args: &Args) -> Result<ArrayRef> {
    let (array, width) = (&args.arrays[0], width(&args.types[0]).unwrap_or(128));
    let stored: Vec<u128> = match args.types[0].computed() {
        Type::Boolean => array.as_boolean().values().iter().map(u128::from).collect(),
        Type::Float32 => values::<u32>(array).iter().map(|&bits| bits.into()).collect(),
        Type::Float64 => values::<u64>(array).iter().map(|&bits| bits.into()).collect(),
        Type::UHugeInt => values::<i256>(array).iter().map(|value| value.to_parts().0).collect(),
        _ => widen::<i128>(array)?.iter().map(|&value| value as u128).collect(),
    };
    args.each_text(|row, out| Ok(write!(out, "{:0width$b}", stored[row] & u128::MAX >> (128 - width))?))
}

fn to_blob(args: &Args) -> Result<ArrayRef> {
    let bytes = |bits: &str| bits.as_bytes().rchunks(8).rev().map(|byte| packed(byte) as u8).collect::<Vec<_>>();
    Ok(Arc::new(BinaryViewArray::from_iter(args.arrays[0].as_string_view().iter().map(|bits| bits.map(bytes)))))
}

fn from_blob(args: &Args) -> Result<ArrayRef> {
    let blobs = args.arrays[0].as_binary_view();
    args.each_text_or_null(&mut |row, out| {
        blobs.value(row).iter().try_for_each(|byte| write!(out, "{byte:08b}"))?;
        Ok(!out.is_empty())
    })
}

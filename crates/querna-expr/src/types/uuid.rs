//! UUID: sixteen bytes, which order as their text does.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, FixedSizeBinaryArray};
use arrow::datatypes::DataType;

use super::field::Mark;
use super::{Rules, Type};
use crate::Result;
use crate::args::Args;
use crate::cast::{Conversion, by_arrow};
use crate::function::{Definition, define};
use crate::random::RandomBits;

const BYTES: i32 = 16;

pub(crate) const FUNCTIONS: &[Definition] =
    &[define("uuid gen_random_uuid uuidv4", "", "A random UUID, of version 4.", |call| {
        let random = RandomBits::default();
        call.takes(&[])?.volatile().returns(Type::Uuid, move |args| {
            let bits = random.draw(2 * args.rows);
            each(args, |row| Some(version_4(u128::from(bits(2 * row)) << 64 | u128::from(bits(2 * row + 1)))))
        })
    })];

pub(super) struct Uuid;

impl Rules for Uuid {
    fn name(&self) -> Cow<'static, str> {
        "UUID".into()
    }

    fn physical(&self) -> DataType {
        DataType::FixedSizeBinary(BYTES)
    }

    fn mark(&self) -> Mark {
        Mark::Extension("arrow.uuid", "")
    }

    fn cast_to(&self, to: &Type) -> Option<Conversion> {
        match to {
            Type::Text => Some(to_text),
            Type::Blob => Some(by_arrow),
            _ => None,
        }
    }

    fn cast_from(&self, from: &Type) -> Option<Conversion> {
        match from {
            Type::Text => Some(|args| each(args, |row| parse(args.text(0)(row)))),
            Type::Blob => Some(|args| each(args, |row| args.arrays[0].as_binary_view().value(row).try_into().ok())),
            Type::FixedBlob(BYTES) => Some(|args| Ok(args.arrays[0].clone())),
            _ => None,
        }
    }
}

fn each(args: &Args, uuid: impl Fn(usize) -> Option<[u8; 16]>) -> Result<ArrayRef> {
    let uuids = (0..args.rows).map(|row| if args.is_valid(row) { uuid(row) } else { None });
    Ok(Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(uuids, BYTES)?))
}

fn to_text(args: &Args) -> Result<ArrayRef> {
    let uuids = args.arrays[0].as_fixed_size_binary();
    args.each_text(|row, out| {
        write!(out, "{:032x}", uuids.value(row).iter().fold(0, |bits, &byte| bits << 8 | u128::from(byte)))?;
        [8, 13, 18, 23].into_iter().for_each(|at| out.insert(at, '-'));
        Ok(())
    })
}

/// 32 hexadecimal digits, with hyphens anywhere, and perhaps in braces.
fn parse(text: &str) -> Option<[u8; 16]> {
    let text = text.strip_prefix('{').and_then(|text| text.strip_suffix('}')).unwrap_or(text);
    let (mut bits, mut digits) = (0_u128, 0_usize);
    for digit in text.chars().filter(|&c| c != '-') {
        (bits, digits) = (bits << 4 | u128::from(digit.to_digit(16)?), digits + 1);
    }
    (digits == 32).then(|| bits.to_be_bytes())
}

/// Sets the bits that RFC 9562 fixes: the version and the variant.
fn version_4(random: u128) -> [u8; 16] {
    let mut bytes = random.to_be_bytes();
    bytes[6] = bytes[6] & 0x0f | 0x40;
    bytes[8] = bytes[8] & 0x3f | 0x80;
    bytes
}

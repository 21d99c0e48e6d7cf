//! Bytes and numbers spelled as text and read back, and digests.

use std::fmt::Write;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryViewBuilder};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use sha2::{Digest, Sha256};

use super::text::write_each;
use crate::Type::*;
use crate::args::{Args, row_mask};
use crate::cast::widen;
use crate::function::{Call, Definition, define};
use crate::stop::Pace;
use crate::{Error, Expr, Result};

const RESERVED_IN_URLS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'~').remove(b'.');
const DIGITS: &[u8; 36] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";

pub(super) const FUNCTIONS: &[Definition] = &[
    define("encode", "text", "The UTF-8 bytes as a BLOB.", |call| {
        call.takes(&[Text])?.returns(Blob, |args| Ok(arrow::compute::cast(&args.arrays[0], &Blob.physical())?))
    }),
    define(
        "decode",
        "blob[, otherwise]",
        "The text that a BLOB holds in UTF-8. Other bytes are an error, unless `'replace'` or `'ignore'` is given.",
        decode,
    ),
    define("hex to_hex", "x", "An integer, or the bytes of a text or BLOB, in hexadecimal.", |call| {
        if call.type_of(0).is_integer() {
            return in_radix(call, |value, out| write!(out, "{value:X}"));
        }
        of_bytes(call, |bytes, out| write_digits(bytes, 4, out))
    }),
    define("bin to_binary", "x", "Likewise, in binary.", |call| {
        if call.type_of(0).is_integer() {
            return in_radix(call, |value, out| write!(out, "{value:b}"));
        }
        of_bytes(call, |bytes, out| write_digits(bytes, 1, out))
    }),
    define("unhex from_hex", "text", "The BLOB that hexadecimal digits spell.", |call| from_digits(call, 4)),
    define("unbin from_binary", "text", "The BLOB that binary digits spell.", |call| from_digits(call, 1)),
    define("to_base", "n, radix[, digits]", "A number in a radix from 2 to 36, with at least so many digits.", to_base),
    define("base64 to_base64", "blob", "The bytes in Base64.", |call| {
        of_bytes(call.takes(&[Blob])?, |bytes, out| BASE64_STANDARD.encode_string(bytes, out))
    }),
    define("from_base64", "text", "The BLOB that Base64 spells.", |call| {
        call.takes(&[Text])?.fallible().returns(Blob, |args| {
            let invalid = |row| Error::Value(format!("{} is not Base64", args.show(row, "")));
            each_blob(args, |row, out| BASE64_STANDARD.decode_vec(args.text(0)(row), out).map_err(|_| invalid(row)))
        })
    }),
    define("url_encode", "text", "With `%XX` for all but letters, digits and `_-~.`.", |call| {
        call.takes(&[Text])?.returns(Text, |args| {
            write_each(args, |row, out| out.extend(utf8_percent_encode(args.text(0)(row), RESERVED_IN_URLS)))
        })
    }),
    define("url_decode", "text", "With the character for each `%XX`.", |call| {
        call.takes(&[Text])?.fallible().returns(Text, |args| {
            args.each_text(|row, out| {
                out.push_str(&percent_decode_str(args.text(0)(row)).decode_utf8().map_err(|_| not_utf8(args, row))?);
                Ok(())
            })
        })
    }),
    define("md5", "text", "The MD5 digest of a text or BLOB, in hexadecimal.", |call| {
        of_bytes(call, |bytes, out| write_digest(md5::compute(bytes).0, out))
    }),
    define("md5_number_upper", "text", "The first eight bytes of that digest, as a UBIGINT.", |call| md5_half(call, 0)),
    define("md5_number_lower", "text", "The last eight.", |call| md5_half(call, 64)),
    define("sha1", "text", "The SHA-1 digest, in hexadecimal.", |call| {
        of_bytes(call, |bytes, out| write_digest(sha1_smol::Sha1::from(bytes).digest().bytes(), out))
    }),
    define("sha256", "text", "The SHA-256 digest, in hexadecimal.", |call| {
        of_bytes(call, |bytes, out| write_digest::<32>(Sha256::digest(bytes).into(), out))
    }),
    define("format_bytes formatreadablesize pg_size_pretty", "bytes", "A size such as `1.5 KiB`.", |call| {
        size(call, 1024, ["KiB", "MiB", "GiB", "TiB", "PiB"])
    }),
    define("formatreadabledecimalsize", "bytes", "A size such as `1.5 kB`.", |call| {
        size(call, 1000, ["kB", "MB", "GB", "TB", "PB"])
    }),
    define("parse_formatted_bytes", "text", "The bytes in a size such as `1.5 KB` or `2 GiB`.", |call| {
        call.takes(&[Text])?.fallible().returns(UInt64, |args| {
            let invalid = |row| Error::Value(format!("{} is not a size, such as '2GB'", args.show(row, "")));
            args.each(|row| parse_size(args.text(0)(row)).ok_or_else(|| invalid(row)))
        })
    }),
];

/// Reads `2GB` or `1.5 GiB`.
pub fn parse_size(text: &str) -> Option<u64> {
    let text = text.trim_ascii();
    let (number, unit) = text.split_at(text.trim_end_matches(|c: char| c.is_ascii_alphabetic()).len());
    let unit = unit.to_ascii_lowercase();
    let power = "bkmgt".find(unit.chars().next()?)?;
    let base: f64 = match (power, unit[1..].trim_end_matches('s')) {
        (0, "" | "yte") => 1.0,
        (1.., "" | "b") if !unit.ends_with('s') => 1000.0,
        (1, "ilobyte") | (2, "egabyte") | (3, "igabyte") | (4, "erabyte") => 1000.0,
        (1.., "ib") if !unit.ends_with('s') => 1024.0,
        _ => return None,
    };
    let bytes = number.trim_ascii().parse::<f64>().ok()? * base.powi(power as i32);
    (0.0..u64::MAX as f64).contains(&bytes).then_some(bytes as u64)
}

/// Reads the bytes of a text or BLOB argument by row.
pub(super) fn bytes<'a>(args: &Args<'a>, position: usize) -> impl Fn(usize) -> &'a [u8] + use<'a> {
    let array = &args.arrays[position];
    let (text, mask) = (array.as_string_view_opt(), row_mask(array));
    move |row| text.map_or_else(|| array.as_binary_view().value(row & mask), |text| text.value(row & mask).as_bytes())
}

/// Writes bytes for each row that is not NULL.
pub(super) fn each_blob(args: &Args, mut write: impl FnMut(usize, &mut Vec<u8>) -> Result<()>) -> Result<ArrayRef> {
    let (mut builder, mut bytes, mut pace) = (BinaryViewBuilder::with_capacity(args.rows), Vec::new(), Pace::default());
    for row in 0..args.rows {
        pace.step();
        if args.is_valid(row) {
            bytes.clear();
            write(row, &mut bytes)?;
            builder.try_append_value(&bytes)?;
        } else {
            builder.append_null();
        }
    }
    Ok(Arc::new(builder.finish()))
}

fn text_or_blob(call: Call) -> Result<Call> {
    if matches!(call.type_of(0), Blob | FixedBlob(_)) { call.takes(&[Blob]) } else { call.takes(&[Text]) }
}

fn of_bytes(call: Call, write: fn(&[u8], &mut String)) -> Result<Expr> {
    text_or_blob(call)?.returns(Text, move |args| {
        let bytes = bytes(args, 0);
        write_each(args, |row, out| write(bytes(row), out))
    })
}

/// Each digit stands for so many bits.
fn write_digits(bytes: &[u8], bits: usize, out: &mut String) {
    let digits =
        |&byte: &u8| (0..8).step_by(bits).map(move |skipped| DIGITS[usize::from(byte << skipped >> (8 - bits))]);
    out.extend(bytes.iter().flat_map(digits).map(char::from));
}

fn write_digest<const N: usize>(digest: [u8; N], out: &mut String) {
    let digit = |value: u8| value + if value < 10 { b'0' } else { b'a' - 10 };
    let digits = digest.map(|byte| [digit(byte >> 4), digit(byte & 0xF)]);
    out.push_str(str::from_utf8(digits.as_flattened()).unwrap_or_default());
}

fn md5_half(call: Call, shift: u32) -> Result<Expr> {
    text_or_blob(call)?.returns(UInt64, move |args| {
        args.each(|row| Ok((u128::from_le_bytes(md5::compute(bytes(args, 0)(row)).0) >> shift) as u64))
    })
}

/// The first byte may have fewer digits than the others.
fn from_digits(call: Call, bits: usize) -> Result<Expr> {
    call.takes(&[Text])?.fallible().returns(Blob, move |args| {
        each_blob(args, |row, out| {
            let push = |byte: u8, &digit: &u8| Some(byte << bits | char::from(digit).to_digit(1 << bits)? as u8);
            for digits in args.text(0)(row).as_bytes().rchunks(8 / bits).rev() {
                let invalid = || Error::Value(format!("{} is not in base {}", args.show(row, ""), 1 << bits));
                out.push(digits.iter().try_fold(0, push).ok_or_else(invalid)?);
            }
            Ok(())
        })
    })
}

fn not_utf8(args: &Args, row: usize) -> Error {
    Error::Value(format!("{} is not UTF-8", args.scalar(0, row)))
}

fn decode(call: Call) -> Result<Expr> {
    let call = call.takes_up_to(1, &[Blob, Text])?.fallible();
    if call.varies(1) {
        return call.for_each_value(1, Text);
    }
    let mode = if call.args.len() == 2 { call.constant_text(1, "mode")?.to_ascii_lowercase() } else { "strict".into() };
    let stand_in = match mode.as_str() {
        "strict" => None,
        "replace" => Some("?"),
        "ignore" => Some(""),
        _ => return Err(Error::Value(format!("decode takes 'strict', 'replace' or 'ignore', not '{mode}'"))),
    };
    call.returns(Text, move |args| {
        args.each_text(|row, out| {
            for chunk in bytes(args, 0)(row).utf8_chunks() {
                out.push_str(chunk.valid());
                for _ in chunk.invalid() {
                    out.push_str(stand_in.ok_or_else(|| not_utf8(args, row))?);
                }
            }
            Ok(())
        })
    })
}

/// Writes the two's complement of a negative number in 64 bits, or for a HUGEINT in 128.
fn in_radix(call: Call, write: fn(u128, &mut String) -> std::fmt::Result) -> Result<Expr> {
    let call = if matches!(call.type_of(0), UInt64 | HugeInt) { call.arity(1..=1) } else { call.takes(&[Int64]) }?;
    let mask = if call.type_of(0) == HugeInt { u128::MAX } else { u64::MAX.into() };
    call.returns(Text, move |args| {
        let values = widen::<i128>(&args.arrays[0])?;
        args.each_text(|row, out| Ok(write(values[row] as u128 & mask, out)?))
    })
}

fn to_base(call: Call) -> Result<Expr> {
    call.takes_up_to(2, &[Int64, Int32, Int32])?.fallible().returns(Text, |args| {
        args.each_text(|row, out| {
            let (mut rest, radix) = (args.get::<i64>(0)(row), i64::from(args.get::<i32>(1)(row)));
            let least = if args.len() == 3 { args.get::<i32>(2)(row) } else { 0 };
            if rest < 0 || !(2..=36).contains(&radix) || !(0..=64).contains(&least) {
                let limits = "no negative number, a radix from 2 to 36 and up to 64 digits";
                return Err(Error::Value(format!("to_base takes {limits}, not ({})", args.show(row, ", "))));
            }
            while rest > 0 || out.len() < least.max(1) as usize {
                out.insert(0, DIGITS[(rest % radix) as usize].into());
                rest /= radix;
            }
            Ok(())
        })
    })
}

/// Tenths are cut, not rounded.
fn size(call: Call, step: u64, units: [&'static str; 5]) -> Result<Expr> {
    call.takes(&[Int64])?.returns(Text, move |args| {
        args.each_text(|row, out| {
            let bytes = args.get::<i64>(0)(row);
            let power = bytes.unsigned_abs().checked_ilog(step).unwrap_or(0).min(5);
            if power == 0 {
                return Ok(write!(out, "{bytes} {}", if bytes.abs() == 1 { "byte" } else { "bytes" })?);
            }
            let (sign, smaller) = (if bytes < 0 { "-" } else { "" }, bytes.unsigned_abs() / step.pow(power - 1));
            Ok(write!(out, "{sign}{}.{} {}", smaller / step, smaller % step * 10 / step, units[power as usize - 1])?)
        })
    })
}

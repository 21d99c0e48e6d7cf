//! Functions on BIT. Positions count from 0 at the left, but for that which `bit_position` gives.

use std::iter::repeat_n;

use super::overloads::Overload;
use crate::Type::*;
use crate::args::Args;
use crate::function::{Call, Definition, define};
use crate::{Error, Expr, Result};

/// The most bits in one value that `bitstring` makes.
const LONGEST: usize = 1 << 30;

pub(super) const FUNCTIONS: &[Definition] = &[
    define("bitstring", "bits, length", "The bits, with zeros in front up to that length.", |call| {
        let call = if call.type_of(0) == Text { call.convert(0, &Bit)? } else { call };
        call.takes(&[Bit, Int32])?.fallible().widens().returns(Bit, |args| {
            args.each_text(|row, out| {
                let (bits, length) = (args.text(0)(row), args.get::<i32>(1)(row));
                let length = usize::try_from(length).ok().filter(|length| (bits.len()..=LONGEST).contains(length));
                let misfit = || Error::Value(format!("bitstring takes a length from {} to {LONGEST}", bits.len()));
                out.extend(repeat_n("0", length.ok_or_else(misfit)? - bits.len()).chain([bits]));
                Ok(())
            })
        })
    }),
    define("get_bit", "bits, n", "The bit at a position.", |call| {
        call.takes(&[Bit, Int32])?.fallible().returns(Int32, |args| {
            args.each(|row| Ok(i32::from(args.text(0)(row).as_bytes()[position(args, row)?] & 1)))
        })
    }),
    define("set_bit", "bits, n, bit", "The bits, with 0 or 1 at a position.", |call| {
        call.takes(&[Bit, Int32, Int32])?.fallible().returns(Bit, |args| {
            args.each_text(|row, out| {
                let (changed, bit @ (0 | 1)) = (position(args, row)?, args.get::<i32>(2)(row)) else {
                    return Err(Error::Value("a bit is 0 or 1".into()));
                };
                let bits = args.text(0)(row).bytes().enumerate();
                out.extend(bits.map(|(place, old)| digit(if place == changed { bit as u8 } else { old })));
                Ok(())
            })
        })
    }),
    define("bit_position", "part, bits", "Where `part` first occurs, from 1, or 0.", |call| {
        call.takes(&[Bit, Bit])?.returns(Int32, |args| {
            args.each(|row| Ok(args.text(1)(row).find(args.text(0)(row)).map_or(0, |place| place as i32 + 1)))
        })
    }),
];

pub(super) const OVERLOADS: &[Overload] = &[
    ("&", |call| bitwise(call, |a, b| a & b)),
    ("|", |call| bitwise(call, |a, b| a | b)),
    ("xor", |call| bitwise(call, |a, b| a ^ b)),
    ("~", |call| {
        call.takes(&[Bit])?.returns(Bit, |args| {
            args.each_text(|row, out| {
                out.extend(args.text(0)(row).bytes().map(|bit| digit(!bit)));
                Ok(())
            })
        })
    }),
    ("<<", |call| shift(call, true)),
    (">>", |call| shift(call, false)),
    ("length", |call| counted(call, str::len)),
    ("bit_length", |call| counted(call, str::len)),
    ("octet_length", |call| counted(call, |bits| bits.len().div_ceil(8))),
    ("bit_count", |call| counted(call, |bits| bits.bytes().filter(|bit| bit & 1 == 1).count())),
];

/// The digit of the lowest bit.
fn digit(bit: u8) -> char {
    char::from(b'0' | bit & 1)
}

fn position(args: &Args, row: usize) -> Result<usize> {
    let (length, position) = (args.text(0)(row).len(), args.get::<i32>(1)(row));
    let within = usize::try_from(position).ok().filter(|&position| position < length);
    within.ok_or_else(|| Error::Value(format!("there is no bit {position} among {length}")))
}

fn counted(call: Call, count: fn(&str) -> usize) -> Result<Expr> {
    call.takes(&[Bit])?.returns(Int64, move |args| args.each(|row| Ok(count(args.text(0)(row)) as i64)))
}

/// Appends two strings of bits combined, which must be of one length.
pub(crate) fn combine(a: &str, b: &str, operation: impl Fn(u8, u8) -> u8, out: &mut String) -> Result<()> {
    if a.len() != b.len() {
        return Err(Error::Value(format!("cannot combine {} bits with {}", a.len(), b.len())));
    }
    out.extend(a.bytes().zip(b.bytes()).map(|(a, b)| digit(operation(a, b))));
    Ok(())
}

fn bitwise(call: Call, operation: impl Fn(u8, u8) -> u8 + Send + Sync + 'static) -> Result<Expr> {
    call.takes(&[Bit, Bit])?.fallible().returns(Bit, move |args| {
        args.each_text(|row, out| combine(args.text(0)(row), args.text(1)(row), &operation, out))
    })
}

fn shift(call: Call, is_left: bool) -> Result<Expr> {
    call.takes(&[Bit, Int32])?.fallible().returns(Bit, move |args| {
        args.each_text(|row, out| {
            let (bits, by) = (args.text(0)(row).as_bytes(), args.get::<i32>(1)(row));
            if is_left && by < 0 {
                return Err(Error::Value(format!("cannot shift left by {by}")));
            }
            let by = usize::try_from(by).map_or(bits.len(), |by| by.min(bits.len()));
            let (before, kept, after) = if is_left { (0, &bits[by..], by) } else { (by, &bits[..bits.len() - by], 0) };
            out.extend(repeat_n(&0, before).chain(kept).chain(repeat_n(&0, after)).map(|&bit| digit(bit)));
            Ok(())
        })
    })
}

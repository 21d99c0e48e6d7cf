//! UHUGEINT: an integer of 128 bits with no sign. It is held, and leaves, as a decimal of 39 digits and 256 bits.

use std::borrow::Cow;
use std::fmt::Write;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, i256};

use super::field::Mark;
use super::{DECIMAL_DIGITS, Rules, Type, from_storage, values};
use crate::Result;
use crate::args::Args;
use crate::cast::{Conversion, by_arrow, cast, unsigned_from_text};
use crate::coerce::digits;

/// The decimal that holds every integer.
pub(super) const ANY_INTEGER: Type = Type::WideDecimal(DECIMAL_DIGITS + 1, 0);

pub(super) struct UHugeInt;

impl Rules for UHugeInt {
    fn name(&self) -> Cow<'static, str> {
        "UHUGEINT".into()
    }

    fn physical(&self) -> DataType {
        ANY_INTEGER.physical()
    }

    fn mark(&self) -> Mark {
        Mark::Refinement("uhugeint")
    }

    fn cast_to(&self, to: &Type) -> Option<Conversion> {
        match to.computed() {
            Type::Text => Some(|args| args.each_text(|row, out| Ok(write!(out, "{}", args.unsigned(0)(row))?))),
            Type::Boolean => Some(|args| args.each_test(|row| args.unsigned(0)(row) != 0)),
            Type::Float32 => Some(|args| args.each(|row| Ok(args.unsigned(0)(row) as f32))),
            Type::Float64 => Some(|args| args.each(|row| Ok(args.unsigned(0)(row) as f64))),
            Type::WideDecimal(..) => Some(by_arrow),
            exact => digits(exact).map(|_| to_exact as Conversion),
        }
    }

    fn cast_from(&self, from: &Type) -> Option<Conversion> {
        match from {
            Type::Text => Some(|args| args.each_unsigned(|row| Ok(unsigned_from_text(args.text(0)(row))))),
            Type::WideDecimal(..) => Some(|args| {
                let whole = by_arrow(args)?;
                let fitting = |row: usize| Some(values::<i256>(&whole)[row].to_parts()).filter(|(_, high)| *high == 0);
                args.each_unsigned(|row| Ok(fitting(row).filter(|_| whole.is_valid(row)).map(|(low, _)| low)))
            }),
            float if float.is_floating() => Some(from_float),
            exact => (digits(exact).is_some() || *exact == Type::Boolean).then_some(from_exact),
        }
    }

    fn meets(&self, other: &Type) -> Option<Type> {
        match other {
            _ if other.is_unsigned_integer() => Some(Type::UHugeInt),
            _ if other.is_integer() || *other == ANY_INTEGER => Some(ANY_INTEGER),
            Type::Decimal(_, scale) => Some(Type::Decimal(DECIMAL_DIGITS, *scale)),
            _ => other.is_numeric().then_some(Type::Float64),
        }
    }

    fn stand_in(&self) -> Option<Type> {
        Some(Type::Float64)
    }
}

impl<'a> Args<'a> {
    /// Reads a UHUGEINT by row.
    pub(crate) fn unsigned(&self, position: usize) -> impl Fn(usize) -> u128 + Copy + use<'a> {
        let stored = self.get::<i256>(position);
        move |row| stored(row).to_parts().0
    }

    /// Computes a UHUGEINT or NULL for each row that is not NULL.
    pub(crate) fn each_unsigned(&self, f: impl Fn(usize) -> Result<Option<u128>>) -> Result<ArrayRef> {
        self.each_or_null(|row| Ok(f(row)?.map(|value| i256::from_parts(value, 0))))
    }
}

pub(crate) fn one_unsigned(value: u128) -> Result<ArrayRef> {
    from_storage(&UHugeInt.physical(), vec![i256::from_parts(value, 0)], None)
}

fn to_exact(args: &Args) -> Result<ArrayRef> {
    let signed = Args::of(&args.arrays[0], &Type::UHugeInt, &Type::HugeInt);
    let signed = signed.each_or_null(|row| Ok(i128::try_from(args.unsigned(0)(row)).ok()))?;
    cast(&signed, &Type::HugeInt, args.data_type, true)
}

fn from_exact(args: &Args) -> Result<ArrayRef> {
    let signed = cast(&args.arrays[0], &args.types[0], &Type::HugeInt, true)?;
    let signed = values::<i128>(&signed);
    args.each_unsigned(|row| Ok(signed[row].try_into().ok()))
}

fn from_float(args: &Args) -> Result<ArrayRef> {
    let doubles = args.cast(0, &Type::Float64)?;
    let rounded = |row: usize| values::<f64>(&doubles)[row].round_ties_even();
    args.each_unsigned(|row| Ok((0.0..u128::MAX as f64).contains(&rounded(row)).then(|| rounded(row) as u128)))
}

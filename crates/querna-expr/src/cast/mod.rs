//! Conversions between types, with DuckDB's rounding and text forms.

mod format;
mod json;
mod nested;
mod number;
mod parse;
mod split;
mod time;
mod union;
mod zone;

use arrow::array::{Array, ArrayRef, AsArray, new_null_array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::{CastOptions, cast_with_options, nullif};

pub(crate) use self::json::read as from_json;
pub(crate) use self::nested::{lists, position_of, structs};
pub(crate) use self::number::{Wide, divide_rounding, long_quotient, narrow, widen};
pub(crate) use self::parse::unsigned_from_text;
pub(crate) use self::union::unions;
use crate::args::Args;
use crate::coerce::{bounds, digits, widening_factor};
use crate::function::Call;
use crate::{Error, Expr, Result, Scalar, Type};

/// Converts every row, and gives NULL for those that it cannot.
pub(crate) type Conversion = fn(&Args) -> Result<ArrayRef>;

fn conversion(from: &Type, to: &Type) -> Option<Conversion> {
    use Type::*;
    let own = from.rules().and_then(|rules| rules.cast_to(to)).or_else(|| to.rules()?.cast_from(from));
    let own = own.or_else(|| zone::conversion(from, to)).or_else(|| time::conversion(from, to));
    if own.is_some() {
        return own;
    }
    let (from, to) = (from.computed(), to.computed());
    let is_exact = |data_type| digits(data_type).is_some();
    let is_number = |data_type: &Type| digits(data_type).is_some() || matches!(data_type, Float32 | Float64);
    Some(match (from, to) {
        (Null, _) => |args| Ok(new_null_array(&args.data_type.physical(), args.rows)),
        (Float32, Float32) => |args| Ok(args.arrays[0].clone()),
        (_, Text) => format::to_text,
        (Text, _) => return parse::from_text(to),
        (Boolean, to) if is_number(to) => number::from_boolean,
        (from, Boolean) if is_number(from) => number::to_boolean,
        (from, Float32 | Float64) if is_number(from) => number::to_float,
        (Float32 | Float64, to) if is_exact(to) => number::from_float,
        (from, to) if is_exact(from) && is_exact(to) => number::rescale,
        (WideDecimal(..), _) | (_, WideDecimal(..)) if from.is_numeric() && to.is_numeric() => by_arrow,
        (Duration(_), Interval | Duration(_)) | (Interval, Duration(_)) => by_arrow,
        (FixedBlob(_), Blob) => by_arrow,
        _ => return None,
    })
}

pub(crate) fn is_possible(from: &Type, to: &Type) -> bool {
    from == to || nested::conversion(from, to).is_some() || conversion(from, to).is_some()
}

/// Whether a cast may give NULL for a value or a value for NULL, as JSON's `null` and a union's NULL member do.
pub(crate) fn changes_nulls(from: &Type, to: &Type) -> bool {
    *from == Type::Json && *to != Type::Text || to.members().is_some() && !from.is_null() && !from.is_nested()
}

/// Such a cast as a call, of which rewrites assume nothing.
pub(crate) fn as_call(value: Expr, to: &Type, lenient: bool) -> Result<Expr> {
    let call = Call::new(if lenient { "try_convert" } else { "convert" }, "x", vec![value]);
    call.sees_nulls().can_fail(!lenient).returns(to.clone(), move |args| {
        let convert = nested::conversion(&args.types[0], args.data_type).ok_or_else(|| nested::unexpected(args))?;
        convert(&Args { arrays: &[args.expanded(0)?], nulls: None, ..*args }, lenient)
    })
}

/// Whether some value of `from` has no counterpart in `to`.
pub(crate) fn can_fail(from: &Type, to: &Type) -> bool {
    use Type::*;
    match (from, to) {
        (Null, _) | (_, Text) => false,
        (Float64, Float32) | (Text | Json | Enum(_) | Bit, _) => true,
        (_, Boolean | Float32 | Coordinate | Float64) => false,
        (Boolean, _) => !to.is_integer(),
        _ => {
            let fits = || {
                let (factor, (low, high), (least, greatest)) = (widening_factor(from, to)?, bounds(from)?, bounds(to)?);
                Some(least <= low.checked_mul(factor)? && high.checked_mul(factor)? <= greatest)
            };
            fits() != Some(true)
        }
    }
}

/// Converts an array. What cannot be converted is NULL if `lenient`, and else an error.
pub(crate) fn cast(array: &ArrayRef, from: &Type, to: &Type, lenient: bool) -> Result<ArrayRef> {
    if from == to {
        return Ok(array.clone());
    }
    let args = Args::of(array, from, to);
    if let Some(convert) = nested::conversion(from, to) {
        return convert(&args, lenient);
    }
    let impossible = || Error::Type(format!("cannot cast {from} to {to}"));
    let result = conversion(from, to).ok_or_else(impossible)?(&args)?;
    if !lenient && let Some(row) = first_lost(array, &result) {
        return Err(inconvertible(array, row, from, to));
    }
    Ok(result)
}

fn inconvertible(array: &ArrayRef, row: usize, from: &Type, to: &Type) -> Error {
    Error::Value(format!("cannot convert {} to {to}", Scalar::typed(array, row, from)))
}

/// The first row that has become NULL.
fn first_lost(before: &ArrayRef, after: &ArrayRef) -> Option<usize> {
    if after.logical_null_count() == before.logical_null_count() {
        return None;
    }
    (0..before.len()).find(|&row| before.is_valid(row) && after.is_null(row))
}

/// The texts that pass a test, and NULL for the others.
pub(crate) fn keeping(args: &Args, test: fn(&str) -> bool) -> Result<ArrayRef> {
    let fails = crate::stop::paced(|row| args.is_valid(row) && !test(args.text(0)(row)));
    Ok(nullif(&args.arrays[0], &BooleanBuffer::collect_bool(args.rows, fails).into())?)
}

/// The argument's NULLs, and a NULL for each row that does not fit.
fn nulls_or_misfits(args: &Args, fits: BooleanBuffer) -> Option<NullBuffer> {
    NullBuffer::union(args.nulls.as_ref(), Some(&NullBuffer::new(fits)).filter(|nulls| nulls.null_count() > 0))
}

pub(crate) fn by_arrow(args: &Args) -> Result<ArrayRef> {
    Ok(cast_with_options(&args.arrays[0], &args.data_type.physical(), &CastOptions::default())?)
}

/// One field of an array of structs, in the engine's type, and NULL where the struct is.
pub(crate) fn field(structs: &dyn Array, position: usize) -> Result<ArrayRef> {
    let values = crate::Column::import(structs.as_struct().column(position))?.to_array()?;
    Ok(match structs.nulls() {
        Some(nulls) if !values.data_type().is_null() => nullif(&values, &(!nulls.inner()).into())?,
        _ => values,
    })
}

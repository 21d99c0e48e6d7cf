//! Conversions between types, with DuckDB's rounding and text forms.

mod format;
mod nested;
mod number;
mod parse;
mod time;
mod zone;

use arrow::array::{Array, ArrayRef, AsArray, new_null_array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::{CastOptions, can_cast_types, cast_with_options, nullif};
use arrow::datatypes::FieldRef;

pub(crate) use self::nested::position_of;
pub(crate) use self::number::{Wide, divide_rounding, long_quotient, narrow, widen};
use crate::args::Args;
use crate::coerce::{bounds, digits, widening_factor};
use crate::{Error, Result, Scalar, Type};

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
        (Struct(from), Struct(to)) => {
            let possible = |(from, to): (&FieldRef, &FieldRef)| is_possible(&Type::of(from), &Type::of(to));
            let pairs = nested::sources(from, to)?.into_iter().map(|source| &from[source]).zip(to);
            return pairs.into_iter().all(possible).then_some(nested::structs);
        }
        (List(_) | LargeList(_) | FixedSizeList(..), List(_) | FixedSizeList(..))
            if is_possible(&from.item()?, &to.item()?) =>
        {
            nested::lists
        }
        (WideDecimal(..), _) | (_, WideDecimal(..)) if from.is_numeric() && to.is_numeric() => by_arrow,
        (Duration(_), Interval | Duration(_)) | (Interval, Duration(_)) => by_arrow,
        (FixedBlob(_) | List(_), Blob | LargeList(_)) if can_cast_types(&from.physical(), &to.physical()) => by_arrow,
        _ => return None,
    })
}

pub(crate) fn is_possible(from: &Type, to: &Type) -> bool {
    from == to || conversion(from, to).is_some()
}

/// Whether some value of `from` has no counterpart in `to`.
pub(crate) fn can_fail(from: &Type, to: &Type) -> bool {
    use Type::*;
    match (from, to) {
        (Null, _) | (_, Text) => false,
        (Float64, Float32) | (Text, _) => true,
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
    let impossible = || Error::Type(format!("cannot cast {from} to {to}"));
    let result = conversion(from, to).ok_or_else(impossible)?(&Args::of(array, from, to))?;
    if !lenient && let Some(row) = first_lost(array, &result)? {
        return Err(Error::Value(format!("cannot convert {} to {to}", Scalar::typed(array, row, from))));
    }
    Ok(result)
}

/// The first row that has gained a NULL, at any depth.
fn first_lost(before: &ArrayRef, after: &ArrayRef) -> Result<Option<usize>> {
    if after.data_type().is_nested() {
        return nested::first_lost(before, after);
    }
    if after.logical_null_count() == before.logical_null_count() {
        return Ok(None);
    }
    Ok((0..before.len()).find(|&row| before.is_valid(row) && after.is_null(row)))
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
        Some(nulls) => nullif(&values, &(!nulls.inner()).into())?,
        None => values,
    })
}

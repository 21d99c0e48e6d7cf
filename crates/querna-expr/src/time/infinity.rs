//! `infinity` and `-infinity` among dates and timestamps. Kernels know only finite times, and these wrappers hide the
//! others from them.

use arrow::array::{Array, ArrayRef};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::ArrowNativeType;
use querna_time::{INFINITE_DAY, INFINITE_TIMESTAMP};

use crate::args::Args;
use crate::cast::{narrow, widen};
use crate::types::values;
use crate::{Result, Scalar, Type, lanes};

fn infinity_of(data_type: &Type) -> i64 {
    if *data_type == Type::Date { INFINITE_DAY.into() } else { INFINITE_TIMESTAMP }
}

pub(crate) fn is_infinite(value: &Scalar) -> bool {
    let infinity = i128::from(infinity_of(value.data_type()));
    value.data_type().has_date() && value.stored_integer().is_some_and(|stored| stored.abs() == infinity)
}

/// The first row in which an argument is infinite.
pub(crate) fn first_infinite(args: &Args) -> Option<usize> {
    any_infinite(args)?.set_indices().next()
}

/// Runs a kernel whose result is NULL where an argument is infinite.
pub(crate) fn null_at_infinity(args: &Args, kernel: impl FnOnce(&Args) -> Result<ArrayRef>) -> Result<ArrayRef> {
    kernel(any_infinite(args).map(|rows| without(args, &rows)).as_ref().unwrap_or(args))
}

/// Runs a kernel whose result, a date or a timestamp, is infinite where the argument at `position` is.
pub(crate) fn keeping_infinity(
    args: &Args,
    position: usize,
    kernel: impl FnOnce(&Args) -> Result<ArrayRef>,
) -> Result<ArrayRef> {
    let infinite = infinite_rows(args, position);
    let finite = kernel(infinite.as_ref().map(|rows| without(args, rows)).as_ref().unwrap_or(args))?;
    match infinite {
        None => Ok(finite),
        Some(rows) => restored(&finite, &rows, &args.expanded(position)?, args.data_type),
    }
}

/// Fills in these rows with infinity, of the sign that `given` has there.
fn restored(finite: &ArrayRef, rows: &BooleanBuffer, given: &ArrayRef, data_type: &Type) -> Result<ArrayRef> {
    let (mut results, given) = (widen::<i64>(finite)?.into_owned(), widen::<i64>(given)?);
    rows.set_indices().for_each(|row| results[row] = given[row].signum() * infinity_of(data_type));
    narrow(results, data_type, finite.nulls().map(|nulls| NullBuffer::new(nulls.inner() | rows)))
}

fn any_infinite(args: &Args) -> Option<BooleanBuffer> {
    (0..args.len()).filter_map(|position| infinite_rows(args, position)).reduce(|a, b| &a | &b)
}

fn without<'a>(args: &Args<'a>, rows: &BooleanBuffer) -> Args<'a> {
    Args { nulls: NullBuffer::union(args.nulls.as_ref(), Some(&NullBuffer::new(!rows))), ..*args }
}

/// The rows that are not NULL and in which an argument is infinite, if there may be any.
fn infinite_rows(args: &Args, position: usize) -> Option<BooleanBuffer> {
    fn rows_of<T: ArrowNativeType>(array: &ArrayRef, [low, high]: [T; 2]) -> Option<BooleanBuffer> {
        let is_infinite = |value: T| (value == low) | (value == high);
        lanes::any(values(array), is_infinite).then(|| lanes::test(values(array), is_infinite))
    }
    let array = &args.arrays[position];
    let found = match &args.types[position] {
        Type::Date => rows_of(array, [-INFINITE_DAY, INFINITE_DAY]),
        other if other.has_date() => rows_of(array, [-INFINITE_TIMESTAMP, INFINITE_TIMESTAMP]),
        _ => None,
    }?;
    let rows = lanes::expand_bits(&found, args.rows);
    Some(args.nulls.as_ref().map_or_else(|| rows.clone(), |nulls| &rows & nulls.inner()))
}

//! The bytes that Spark hashes for each type.

use std::ops::Range;

use arrow::array::{Array, AsArray, GenericListArray, GenericListViewArray, OffsetSizeTrait};
use arrow::datatypes::{DataType, IntervalUnit, TimeUnit};

use super::algorithm::Algorithm;
use super::column::{self, Boxed, by_decimal, by_row, by_value, precision};
use crate::Error;
use crate::bits::{canonical_f32, canonical_f64};

const MILLISECONDS_PER_DAY: i64 = 86_400_000;

pub(super) fn leaf<A: Algorithm>(array: &dyn Array) -> Result<Boxed<'_, A>, Error> {
    let refuse = |advice| Err(Error::NotHashedBySpark { data_type: array.data_type().clone(), advice });
    Ok(match array.data_type() {
        DataType::Boolean => {
            let flags = array.as_boolean().values();
            by_row(|row, seed| A::int(flags.value(row).into(), seed))
        }
        DataType::Int8 => by_value(array, |value: i8, seed| A::int(value as u32, seed)),
        DataType::Int16 => by_value(array, |value: i16, seed| A::int(value as u32, seed)),
        DataType::UInt8 => by_value(array, |value: u8, seed| A::int(value.into(), seed)),
        DataType::UInt16 => by_value(array, |value: u16, seed| A::int(value.into(), seed)),
        DataType::Int32 | DataType::Date32 | DataType::Interval(IntervalUnit::YearMonth) => by_value(array, A::int),
        DataType::UInt32 => by_value(array, |value: u32, seed| A::long(value.into(), seed)),
        DataType::Int64 | DataType::Duration(_) | DataType::Timestamp(TimeUnit::Microsecond, _) => {
            by_value(array, A::long)
        }
        DataType::UInt64 => by_value(array, |value: u64, seed| wide_decimal::<A>(value.into(), seed)),
        DataType::Float32 => by_value(array, |value, seed| A::int(canonical_f32(value), seed)),
        DataType::Float64 => by_value(array, |value, seed| A::long(canonical_f64(value), seed)),
        DataType::Date64 => {
            by_value(array, |value: i64, seed| A::int(value.div_euclid(MILLISECONDS_PER_DAY) as u32, seed))
        }
        // An instant that overflows here is one that Spark cannot hold, and so has no hash to agree with.
        DataType::Timestamp(unit @ (TimeUnit::Second | TimeUnit::Millisecond), _) => {
            let microseconds = if *unit == TimeUnit::Second { 1_000_000 } else { 1_000 };
            by_value(array, move |value: u64, seed| A::long(value.wrapping_mul(microseconds), seed))
        }
        DataType::Struct(_) => {
            let fields = array.as_struct().columns().iter().map(|field| column::of::<A>(field, leaf));
            let fields = fields.collect::<Result<Vec<_>, _>>()?;
            by_row(move |row, seed| fields.iter().fold(seed, |seed, field| field.hash(row, seed)))
        }
        DataType::List(_) => offset_list(array.as_list::<i32>())?,
        DataType::LargeList(_) => offset_list(array.as_list::<i64>())?,
        DataType::ListView(_) => view_list(array.as_list_view::<i32>())?,
        DataType::LargeListView(_) => view_list(array.as_list_view::<i64>())?,
        DataType::FixedSizeList(_, size) => {
            let size = *size as usize;
            list(array.as_fixed_size_list().values(), move |row| row * size..(row + 1) * size)?
        }
        DataType::Timestamp(TimeUnit::Nanosecond, _) => return refuse("cast it to TIMESTAMP, which has microseconds"),
        DataType::Float16 => return refuse("cast it to FLOAT"),
        DataType::Time32(_) | DataType::Time64(_) | DataType::Interval(_) => return refuse("cast it to VARCHAR"),
        other => match precision(other) {
            Some(..=18) => by_decimal(array, |unscaled, seed| A::long(unscaled as u64, seed)),
            Some(19..=38) => by_decimal(array, wide_decimal::<A>),
            Some(_) => return refuse("cast it to a DECIMAL of at most 38 digits, or to VARCHAR"),
            None => return refuse("use its parts as separate keys"),
        },
    })
}

/// Hashes the shortest big-endian two's complement form, as Java's `BigInteger.toByteArray` gives it.
fn wide_decimal<A: Algorithm>(unscaled: i128, seed: A::State) -> A::State {
    let sign_bits = (unscaled ^ unscaled >> 127).leading_zeros() as usize;
    A::bytes(&unscaled.to_be_bytes()[(sign_bits - 1) / 8..], seed)
}

fn offset_list<A: Algorithm>(array: &GenericListArray<impl OffsetSizeTrait>) -> Result<Boxed<'_, A>, Error> {
    let offsets = array.value_offsets();
    list(array.values(), |row| offsets[row].as_usize()..offsets[row + 1].as_usize())
}

fn view_list<A: Algorithm>(array: &GenericListViewArray<impl OffsetSizeTrait>) -> Result<Boxed<'_, A>, Error> {
    let (offsets, sizes) = (array.value_offsets(), array.value_sizes());
    list(array.values(), |row| offsets[row].as_usize()..offsets[row].as_usize() + sizes[row].as_usize())
}

/// A list is its elements in order, with no length.
fn list<'a, A: Algorithm>(
    elements: &'a dyn Array,
    range: impl Fn(usize) -> Range<usize> + 'a,
) -> Result<Boxed<'a, A>, Error> {
    let elements = column::of::<A>(elements, leaf)?;
    Ok(by_row(move |row, seed| range(row).fold(seed, |seed, element| elements.hash(element, seed))))
}

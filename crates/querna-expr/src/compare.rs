//! Comparisons, as bitmaps. An array of one row is a constant.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, DynComparator, GenericByteViewArray, make_comparator};
use arrow::buffer::{BooleanBuffer, OffsetBuffer};
use arrow::compute::SortOptions;
use arrow::datatypes::{ByteViewType, DataType, IntervalMonthDayNano};

use crate::args::{any_null, row_mask};
use crate::lanes::{self, expand_bits, repeat_bit};
use crate::select::valid_rows;
use crate::types::values;
use crate::{Column, Comparison, Error, Lists, Result, Scalar, Type, coerce, time, with_integer_storage};

/// Compares two arrays of one type.
pub(crate) fn compare(comparison: Comparison, a: &ArrayRef, b: &ArrayRef, rows: usize) -> Result<ArrayRef> {
    use Comparison::*;
    let bits = match comparison {
        Equal | NotEqual => equal(a, b, rows)?,
        Less | GreaterOrEqual => less(a, b, rows)?,
        Greater | LessOrEqual => less(b, a, rows)?,
        Distinct | NotDistinct => {
            let (a_valid, b_valid) = (valid_rows(a, rows), valid_rows(b, rows));
            let same = &(&equal(a, b, rows)? & &(&a_valid & &b_valid)) | &!&(&a_valid | &b_valid);
            return Ok(Arc::new(BooleanArray::new(if comparison == Distinct { !&same } else { same }, None)));
        }
    };
    let bits = if matches!(comparison, NotEqual | GreaterOrEqual | LessOrEqual) { !&bits } else { bits };
    Ok(Arc::new(BooleanArray::new(bits, any_null(&[a.clone(), b.clone()], rows))))
}

/// Which rows are equal. The answer for a NULL is arbitrary.
pub(crate) fn equal(a: &dyn Array, b: &dyn Array, rows: usize) -> Result<BooleanBuffer> {
    macro_rules! pairs {
        ($T:ty, $test:expr) => {
            lanes::test_pairs::<$T, _>(values(a), values(b), rows, $test)
        };
    }
    Ok(match (a.data_type(), a.data_type().primitive_width()) {
        (DataType::Boolean, _) => !&(&booleans(a, rows) ^ &booleans(b, rows)),
        (DataType::Float32, _) => pairs!(f32, |a, b| (a == b) | (a.is_nan() & b.is_nan())),
        (DataType::Float64, _) => pairs!(f64, |a, b| (a == b) | (a.is_nan() & b.is_nan())),
        (DataType::Utf8View, _) => equal_views(a.as_string_view(), b.as_string_view(), rows),
        (DataType::BinaryView, _) => equal_views(a.as_binary_view(), b.as_binary_view(), rows),
        (DataType::Decimal128(..), _) => pairs!(i128, |a, b| a == b),
        (_, Some(1)) => pairs!(u8, |a, b| a == b),
        (_, Some(2)) => pairs!(u16, |a, b| a == b),
        (_, Some(4)) => pairs!(u32, |a, b| a == b),
        (_, Some(8)) => pairs!(u64, |a, b| a == b),
        _ => by_comparator(a, b, rows, Ordering::Equal)?,
    })
}

/// Which rows of `a` are less. The answer for a NULL is arbitrary.
pub(crate) fn less(a: &dyn Array, b: &dyn Array, rows: usize) -> Result<BooleanBuffer> {
    fn integers<T: arrow::datatypes::ArrowNativeType>(a: &dyn Array, b: &dyn Array, rows: usize) -> BooleanBuffer {
        lanes::test_pairs::<T, _>(values(a), values(b), rows, |a, b| a < b)
    }
    macro_rules! floats {
        ($T:ty) => {
            lanes::test_pairs::<$T, _>(values(a), values(b), rows, |a, b| (a < b) | (b.is_nan() & !a.is_nan()))
        };
    }
    Ok(match a.data_type() {
        DataType::Boolean => &!&booleans(a, rows) & &booleans(b, rows),
        DataType::Float32 => floats!(f32),
        DataType::Float64 => floats!(f64),
        DataType::Utf8View => less_views(a.as_string_view(), b.as_string_view(), rows),
        DataType::BinaryView => less_views(a.as_binary_view(), b.as_binary_view(), rows),
        other => {
            with_integer_storage!(other, T => integers::<T>(a, b, rows), _ => by_comparator(a, b, rows, Ordering::Less)?)
        }
    })
}

fn booleans(array: &dyn Array, rows: usize) -> BooleanBuffer {
    expand_bits(array.as_boolean().values(), rows)
}

/// Keeps the set bits whose row passes.
pub(crate) fn refine(candidates: &BooleanBuffer, mut test: impl FnMut(usize) -> bool) -> BooleanBuffer {
    let words = candidates.bit_chunks().iter_padded().enumerate().map(|(index, mut left)| {
        let mut kept = 0;
        while left != 0 {
            let bit = left.trailing_zeros();
            kept |= u64::from(test(index * 64 + bit as usize)) << bit;
            left &= left - 1;
        }
        kept
    });
    lanes::bitmap(words.collect(), candidates.len())
}

fn bytes<T: ByteViewType>(array: &GenericByteViewArray<T>, row: usize) -> &[u8] {
    array.value(row & row_mask(array)).as_ref()
}

/// A view starts with the length and the first four bytes, and holds all of a value of up to twelve.
fn equal_views<T: ByteViewType>(
    a: &GenericByteViewArray<T>,
    b: &GenericByteViewArray<T>,
    rows: usize,
) -> BooleanBuffer {
    let is_short = |array: &GenericByteViewArray<T>| array.data_buffers().is_empty();
    let is_short_constant = |array: &GenericByteViewArray<T>| array.len() == 1 && array.views()[0] as u32 <= 12;
    if is_short(a) || is_short(b) || is_short_constant(a) || is_short_constant(b) {
        return lanes::test_pairs(a.views(), b.views(), rows, |a, b| a == b);
    }
    let same_start = lanes::test_pairs(a.views(), b.views(), rows, |a, b| a as u64 == b as u64);
    refine(&same_start, |row| bytes(a, row) == bytes(b, row))
}

fn less_views<T: ByteViewType>(a: &GenericByteViewArray<T>, b: &GenericByteViewArray<T>, rows: usize) -> BooleanBuffer {
    let prefix = |view: u128| ((view >> 32) as u32).swap_bytes();
    let settled = lanes::test_pairs(a.views(), b.views(), rows, |a, b| prefix(a) < prefix(b));
    let tied = lanes::test_pairs(a.views(), b.views(), rows, |a, b| prefix(a) == prefix(b));
    &settled | &refine(&tied, |row| bytes(a, row) < bytes(b, row))
}

fn by_comparator(a: &dyn Array, b: &dyn Array, rows: usize, wanted: Ordering) -> Result<BooleanBuffer> {
    let (order, a_mask, b_mask) = (comparator(a, b)?, row_mask(a), row_mask(b));
    Ok(BooleanBuffer::collect_bool(rows, |row| order(row & a_mask, row & b_mask) == wanted))
}

/// Orders a row of `a` against a row of `b`, for any one type, as SQL does. NULL is greatest, at any depth.
pub fn comparator(a: &dyn Array, b: &dyn Array) -> Result<DynComparator> {
    fn by_key<T: arrow::datatypes::ArrowNativeType>(
        a: &dyn Array,
        b: &dyn Array,
        order: fn(T, T) -> Ordering,
    ) -> DynComparator {
        let (a, b) = (crate::types::storage::<T>(a), crate::types::storage::<T>(b));
        Box::new(move |i, j| order(a[i], b[j]))
    }
    fn floats(a: f64, b: f64) -> Ordering {
        a.partial_cmp(&b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
    }
    fn by_items(order: DynComparator, a: OffsetBuffer<i32>, b: OffsetBuffer<i32>) -> DynComparator {
        Box::new(move |i, j| {
            let (a, b) = (a[i] as usize..a[i + 1] as usize, b[j] as usize..b[j + 1] as usize);
            let by_length = a.len().cmp(&b.len());
            a.zip(b).map(|(i, j)| order(i, j)).find(|order| order.is_ne()).unwrap_or(by_length)
        })
    }
    let inner =
        |a: &ArrayRef, b: &ArrayRef| comparator(&Column::import(a)?.to_array()?, &Column::import(b)?.to_array()?);
    let order = match a.data_type() {
        DataType::Null => return Ok(Box::new(|_, _| Ordering::Equal)),
        DataType::Float32 => by_key::<f32>(a, b, |a, b| floats(a.into(), b.into())),
        DataType::Float64 => by_key::<f64>(a, b, floats),
        DataType::Interval(_) => by_key::<IntervalMonthDayNano>(a, b, |a, b| time::span(a).cmp(&time::span(b))),
        DataType::Struct(_) => {
            let pairs = a.as_struct().columns().iter().zip(b.as_struct().columns());
            let fields: Vec<_> = pairs.map(|(a, b)| inner(a, b)).collect::<Result<_>>()?;
            Box::new(move |i, j| {
                fields.iter().map(|order| order(i, j)).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
            })
        }
        DataType::List(_) => {
            let (a, b) = (a.as_list::<i32>(), b.as_list::<i32>());
            by_items(inner(a.values(), b.values())?, a.offsets().clone(), b.offsets().clone())
        }
        DataType::LargeList(_) | DataType::FixedSizeList(..) | DataType::Map(..) => {
            let lists = |array: &dyn Array| Lists::of(&array.slice(0, array.len()));
            let (a, b) = (lists(a)?, lists(b)?);
            by_items(comparator(&a.items, &b.items)?, a.offsets, b.offsets)
        }
        _ => return Ok(make_comparator(a, b, SortOptions { descending: false, nulls_first: false })?),
    };
    let (a_valid, b_valid) = (valid_rows(a, a.len()), valid_rows(b, b.len()));
    Ok(Box::new(move |i, j| match (a_valid.value(i), b_valid.value(j)) {
        (true, true) => order(i, j),
        (a, b) => b.cmp(&a),
    }))
}

/// The values from `low` to `high`, of a type that is stored as integers.
///
/// Any comparison with a constant is such a range or its complement, and two of them on one column are one range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Range {
    low: i128,
    high: i128,
    inside: bool,
}

impl Range {
    /// The values `x` for which `x comparison constant` holds.
    pub fn new(comparison: Comparison, constant: &Scalar) -> Option<Self> {
        let (value, (least, greatest)) = (constant.stored_integer()?, Self::storable(constant.array().data_type())?);
        let (low, high) = match comparison {
            Comparison::Equal | Comparison::NotEqual => (value, value),
            Comparison::Less => (least, value.checked_sub(1)?),
            Comparison::LessOrEqual => (least, value),
            Comparison::Greater => (value.checked_add(1)?, greatest),
            Comparison::GreaterOrEqual => (value, greatest),
            Comparison::Distinct | Comparison::NotDistinct => return None,
        };
        Some(Self { low, high, inside: comparison != Comparison::NotEqual })
    }

    fn storable(data_type: &DataType) -> Option<(i128, i128)> {
        match data_type {
            DataType::Decimal64(..) => coerce::bounds(&Type::Int64),
            DataType::Decimal128(..) => Some((i128::MIN, i128::MAX)),
            other => coerce::bounds(&other.into()),
        }
    }

    pub fn intersection(self, other: Self) -> Option<Self> {
        let (low, high) = (self.low.max(other.low), self.high.min(other.high));
        (self.inside && other.inside).then_some(Self { low, high, inside: true })
    }

    /// One subtraction and one unsigned comparison for each value.
    pub fn test(self, array: &dyn Array) -> Result<ArrayRef> {
        macro_rules! within {
            ($T:ty, $Unsigned:ty) => {{
                let (low, span) = (self.low as $T, self.high.wrapping_sub(self.low) as $Unsigned);
                lanes::test::<$T, _>(values(array), |value| value.wrapping_sub(low) as $Unsigned <= span)
            }};
        }
        let bits = match array.data_type().primitive_width() {
            _ if self.low > self.high => repeat_bit(false, array.len()),
            Some(1) => within!(i8, u8),
            Some(2) => within!(i16, u16),
            Some(4) => within!(i32, u32),
            Some(8) => within!(i64, u64),
            Some(16) => within!(i128, u128),
            _ => return Err(Error::Internal(format!("a range of {}", array.data_type()))),
        };
        Ok(Arc::new(BooleanArray::new(if self.inside { bits } else { !&bits }, array.nulls().cloned())))
    }
}

/// Compares rows of one array as `ORDER BY` does.
pub(crate) fn ordering(array: &dyn Array, options: SortOptions) -> Result<impl Fn(usize, usize) -> Ordering + use<>> {
    let (compare, nulls) = (comparator(array, array)?, array.logical_nulls());
    Ok(move |a, b| match nulls.as_ref().map_or((false, false), |nulls| (nulls.is_null(a), nulls.is_null(b))) {
        (false, false) if options.descending => compare(b, a),
        (false, false) => compare(a, b),
        (a_is_null, b_is_null) if options.nulls_first => b_is_null.cmp(&a_is_null),
        (a_is_null, b_is_null) => a_is_null.cmp(&b_is_null),
    })
}

//! [`Sum`], [`Min`], [`Max`], [`ArgMin`], [`ArgMax`] and [`Count`], over a [`whole`] array, over [`segmented`] parts
//! of it, or [`by_key`]. [`by_group`] keeps running results for rows whose groups come in any order.
//!
//! NULLs are skipped. Where no value is left, the result is NULL, or 0 for a count. Results never share memory with
//! the values, which are never changed.
//!
//! ```
//! use arrow::array::{Int32Array, Int64Array};
//! use querna_kernels::reduce::{self, ArgMax, Sum};
//!
//! let values = Int32Array::from(vec![Some(1), Some(5), None, Some(2)]);
//! assert_eq!(reduce::whole(ArgMax, &values)?, Some(1));
//! assert_eq!(reduce::segmented(Sum, &values, &[0, 2, 2, 4])?, Int64Array::from(vec![Some(6), None, Some(2)]));
//! # Ok::<(), querna_kernels::Error>(())
//! ```

pub mod by_group;
mod extreme;
mod groups;
mod runs;
mod segment;
mod sum;

use std::ops::Range;

use arrow::array::{Array, ArrayRef, BooleanArray, PrimitiveArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{ArrowNativeType, ArrowPrimitiveType, DataType, UInt64Type};

pub use self::extreme::{ArgMax, ArgMin, Max, Min, Ordered, min_and_max};
pub use self::groups::Groups;
pub use self::runs::count_runs;
use self::segment::{AllValid, Bitmap, Reduced, Segment, Validity};
pub use self::sum::{Float, Integer, Sum, Summable};
use crate::Error;
use crate::bits::pack_flags;
use crate::simd::{Isa, dispatch};

/// A way to reduce values of the type `T` to one. It cannot be implemented outside this crate.
pub trait Reduction<T: ArrowPrimitiveType> {
    /// The type of the result.
    type Output: ArrowPrimitiveType;

    #[doc(hidden)]
    fn output_type(_input: &DataType) -> DataType {
        Self::Output::DATA_TYPE
    }

    #[doc(hidden)]
    fn reduce(segment: Segment<T::Native, impl Validity, impl Isa>) -> Reduced<Native<Self::Output>>;
}

type Native<T> = <T as ArrowPrimitiveType>::Native;

/// The number of values that are not NULL.
#[derive(Clone, Copy, Debug)]
pub struct Count;

impl<T: ArrowPrimitiveType> Reduction<T> for Count {
    type Output = UInt64Type;

    #[inline(always)]
    fn reduce(segment: Segment<T::Native, impl Validity, impl Isa>) -> Reduced<u64> {
        Reduced::new(segment.count() as u64, true)
    }
}

/// Reduces all of `values`.
pub fn whole<T: ArrowPrimitiveType, R: Reduction<T>>(
    _reduction: R,
    values: &PrimitiveArray<T>,
) -> Result<Option<Native<R::Output>>, Error> {
    let reduced = match Bitmap::of(values) {
        None => dispatch!(isa => R::reduce(Segment::whole(values.values(), AllValid, isa))),
        Some(bitmap) => dispatch!(isa => R::reduce(Segment::whole(values.values(), bitmap, isa))),
    };
    if reduced.overflows {
        return Err(Error::Overflow(R::output_type(values.data_type())));
    }
    Ok(reduced.is_valid.then_some(reduced.value))
}

/// Reduces `values[offsets[i]..offsets[i + 1]]` for each `i`, as over the rows of an Arrow list.
///
/// Offsets must not decrease, and need not cover the array.
pub fn segmented<T: ArrowPrimitiveType, R: Reduction<T>>(
    _reduction: R,
    values: &PrimitiveArray<T>,
    offsets: &[impl ArrowNativeType],
) -> Result<PrimitiveArray<R::Output>, Error> {
    let position = |offset| ArrowNativeType::to_usize(offset).unwrap_or(usize::MAX);
    let ranges = offsets.windows(2).map(move |pair| position(pair[0])..position(pair[1]));
    reduce_ranges::<T, R>(values, offsets.len().saturating_sub(1), ranges)
}

/// Reduces each run of equal neighbouring keys, and returns each run's key and result.
///
/// Keys may have any type that is not nested. NULL keys are equal, as are both zeros and all NaNs. The returned keys
/// may share memory with `keys`: a dictionary's entries, a view's bytes, or everything if no key repeats.
pub fn by_key<T: ArrowPrimitiveType, R: Reduction<T>>(
    _reduction: R,
    keys: &dyn Array,
    values: &PrimitiveArray<T>,
) -> Result<(ArrayRef, PrimitiveArray<R::Output>), Error> {
    Error::check_length("keys", values.len(), keys.len())?;
    let starts = runs::starts(keys)?;
    let run_keys = arrow::compute::filter(keys, &BooleanArray::new(starts.clone(), None))?;
    let results = if run_keys.len() == keys.len() {
        reduce_ranges::<T, R>(values, keys.len(), (0..keys.len()).map(|row| row..row + 1))
    } else {
        reduce_ranges::<T, R>(values, run_keys.len(), runs::ranges(&starts))
    };
    Ok((run_keys, results?))
}

fn reduce_ranges<T: ArrowPrimitiveType, R: Reduction<T>>(
    values: &PrimitiveArray<T>,
    count: usize,
    ranges: impl Iterator<Item = Range<usize>>,
) -> Result<PrimitiveArray<R::Output>, Error> {
    let results = match Bitmap::of(values) {
        None => dispatch!(isa => collect::<T, R>(values, AllValid, isa, count, ranges)),
        Some(bitmap) => dispatch!(isa => collect::<T, R>(values, bitmap, isa, count, ranges)),
    };
    Ok(results?.with_data_type(R::output_type(values.data_type())))
}

#[inline(always)]
fn collect<T: ArrowPrimitiveType, R: Reduction<T>>(
    array: &PrimitiveArray<T>,
    validity: impl Validity,
    isa: impl Isa,
    count: usize,
    mut ranges: impl Iterator<Item = Range<usize>>,
) -> Result<PrimitiveArray<R::Output>, Error> {
    let values: &[T::Native] = array.values();
    let (mut results, mut valid_words) = (Vec::with_capacity(count), Vec::with_capacity(count.div_ceil(64)));
    let (mut block, mut is_valid) = ([Default::default(); 64], [0; 64]);
    while results.len() < count {
        let size = (count - results.len()).min(64);
        for index in 0..size {
            let Some(segment) = Segment::new(values, ranges.next().unwrap_or_default(), validity, isa) else {
                return Err(bad_segment(results.len() + index, values.len()));
            };
            let reduced = R::reduce(segment);
            if reduced.overflows {
                return Err(Error::Overflow(R::output_type(array.data_type())));
            }
            (block[index], is_valid[index]) = (reduced.value, reduced.is_valid.into());
        }
        results.extend_from_slice(&block[..size]);
        valid_words.push(pack_flags(&is_valid));
    }
    let nulls = NullBuffer::new(BooleanBuffer::new(valid_words.into(), 0, count));
    Ok(PrimitiveArray::new(results.into(), (nulls.null_count() > 0).then_some(nulls)))
}

#[cold]
fn bad_segment(index: usize, length: usize) -> Error {
    Error::InvalidArgument(format!("the offsets of segment {index} decrease, or lie outside the {length} values"))
}

//! Hashes of Arrow arrays: textbook Murmur3, and Spark's `hash()`, `xxhash64()` and bucket number.
//!
//! A hash depends on the logical values alone: never on slicing, dictionaries, runs, views, the width of offsets or of
//! a decimal's storage, or what lies under a NULL.
//!
//! ```
//! use arrow::array::{Int32Array, StringArray};
//! use querna_kernels::hash::{spark_bucket, spark_hash};
//!
//! let (ids, names) = (Int32Array::from(vec![Some(1), None]), StringArray::from(vec![Some("a"), None]));
//! assert_eq!(spark_hash(&[&ids, &names])?.value(1), 42); // NULLs leave the seed as it is.
//! assert_eq!(spark_bucket(16, &[&ids, &names])?.value(1), 42 % 16);
//! # Ok::<(), querna_kernels::Error>(())
//! ```

mod algorithm;
mod column;
mod spark;
mod textbook;

use arrow::array::{Array, Datum, Int32Array, Int64Array, UInt32Array, new_empty_array};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::datatypes::DataType;

use self::algorithm::{Algorithm, Murmur3, XxHash64};
use crate::Error;
use crate::murmur3::Variant;

const SPARK_SEED: u8 = 42;

/// The textbook 32-bit Murmur3 of each value, or NULL for a NULL.
///
/// Text and binary are hashed as they are, and other types as their little-endian bytes. A boolean is one byte, and a
/// decimal 8 bytes up to precision 18 and 16 above. `-0.0` hashes as `0.0`, and all NaNs alike.
pub fn murmur3(values: &dyn Array, seed: u32) -> Result<UInt32Array, Error> {
    let mut states = vec![seed; values.len()];
    column::of::<Murmur3<false>>(values, textbook::leaf)?.update(&mut states);
    Ok(UInt32Array::new(states.into(), values.logical_nulls()))
}

/// [`murmur3`] with a seed for each row. A NULL seed gives NULL.
pub fn murmur3_with_seeds(values: &dyn Array, seeds: &UInt32Array) -> Result<UInt32Array, Error> {
    Error::check_length("seeds", values.len(), seeds.len())?;
    let mut states = seeds.values().to_vec();
    column::of::<Murmur3<false>>(values, textbook::leaf)?.update(&mut states);
    Ok(UInt32Array::new(states.into(), NullBuffer::union(values.logical_nulls().as_ref(), seeds.nulls())))
}

/// The Murmur3 of `bytes[offsets[i]..offsets[i + 1]]` for each `i`, many strings at a time.
///
/// ```
/// use querna_kernels::{hash::murmur3_strings, murmur3::Variant};
/// assert_eq!(murmur3_strings(Variant::Standard, b"hello", &[0, 0, 5], 0), [0, 0x248b_fa47]);
/// ```
///
/// # Panics
/// If the offsets decrease, or lie outside `bytes`.
pub fn murmur3_strings(variant: Variant, bytes: &[u8], offsets: &[usize], seed: u32) -> Vec<u32> {
    assert!(offsets.is_sorted() && offsets.last() <= Some(&bytes.len()), "offsets are in order and in bounds");
    let mut hashes = vec![seed; offsets.len().saturating_sub(1)];
    match variant {
        Variant::Standard => column::update_by_offsets::<Murmur3<false>>(bytes, |row| offsets[row], &mut hashes),
        Variant::Spark => column::update_by_offsets::<Murmur3<true>>(bytes, |row| offsets[row], &mut hashes),
    }
    hashes
}

/// Spark's `hash(columns...)`, which is never NULL. A scalar stands for its value in every row.
///
/// A type that Spark lacks is hashed as the type that Spark reads it as from Parquet: unsigned integers as the next
/// wider signed type, and timestamps in seconds or milliseconds as microseconds.
pub fn spark_hash(columns: &[&dyn Datum]) -> Result<Int32Array, Error> {
    Ok(Int32Array::new(Buffer::from_vec(chain::<Murmur3<true>>(columns)?).into(), None))
}

/// Spark's `xxhash64(columns...)`, under the rules of [`spark_hash`].
pub fn spark_xxhash64(columns: &[&dyn Datum]) -> Result<Int64Array, Error> {
    Ok(Int64Array::new(Buffer::from_vec(chain::<XxHash64>(columns)?).into(), None))
}

/// Each row's bucket in a Spark table with these key columns: `pmod(hash(columns...), buckets)`.
pub fn spark_bucket(buckets: i32, columns: &[&dyn Datum]) -> Result<Int32Array, Error> {
    if buckets < 1 {
        return Err(Error::InvalidArgument(format!("the number of buckets must be positive, not {buckets}")));
    }
    Ok(spark_hash(columns)?.unary(|hash| hash.rem_euclid(buckets)))
}

/// Fails as [`spark_hash`] would on a column of this type.
pub fn check_spark_type(data_type: &DataType) -> Result<(), Error> {
    spark_hash(&[&new_empty_array(data_type)]).map(drop)
}

/// Hashes the columns in turn, each row's hash seeding that of its next value.
fn chain<A: Algorithm<State: From<u8>>>(columns: &[&dyn Datum]) -> Result<Vec<A::State>, Error> {
    let columns = columns.iter().map(|column| column.get());
    let rows = columns.clone().find(|(_, is_scalar)| !is_scalar).map_or(1, |(array, _)| array.len());
    let mut states = vec![SPARK_SEED.into(); rows];
    for (array, is_scalar) in columns {
        Error::check_length("rows", if is_scalar { 1 } else { rows }, array.len())?;
        let column = column::of::<A>(array, spark::leaf)?;
        if is_scalar {
            states.iter_mut().for_each(|state| *state = column.hash(0, *state));
        } else {
            column.update(&mut states);
        }
    }
    Ok(states)
}

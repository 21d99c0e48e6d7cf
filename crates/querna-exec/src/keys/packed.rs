//! The packed layout: each key column is a field of bits in one word.
//!
//! A column between 1 and 100 takes 7 bits, holding its value less 1. If it may be NULL, that is 100.

use std::ops::{BitAnd, BitOr, Not, Shl, Shr};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::cast;
use arrow::datatypes::{ArrowNativeType, DataType};

use querna_expr::canonical;
use querna_expr::types::{from_storage, storage};
use querna_expr::{Column, with_integer_storage};
use querna_kernels::simd::dispatch;
use querna_kernels::table::Key;
use querna_source::{Error, Result};

use super::dictionary::KeyDictionary;
use super::{KeyColumn, Memo};

/// A word that fields are packed into.
pub(super) trait Word:
    Key
    + BitOr<Output = Self>
    + BitAnd<Output = Self>
    + Not<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
    + Into<u128>
{
    fn low_bits(value: i128) -> Self;
}

/// An integer that stores a column's values.
pub(crate) trait Stored: ArrowNativeType + Ord + Into<i128> {
    const RANGE: (i128, i128);
    fn truncate(value: i128) -> Self;
}

macro_rules! words {
    ($($type:ty),+) => {$(
        impl Word for $type {
            #[inline(always)]
            fn low_bits(value: i128) -> Self {
                value as Self
            }
        }
    )+};
}
words!(u32, u64, u128);

macro_rules! stored {
    ($($type:ty),+) => {$(
        impl Stored for $type {
            const RANGE: (i128, i128) = (Self::MIN as i128, Self::MAX as i128);

            #[inline(always)]
            fn truncate(value: i128) -> Self {
                value as Self
            }
        }
    )+};
}
stored!(i8, i16, i32, i64, i128, u8, u16, u32, u64);

/// One column's bits.
#[derive(Clone)]
pub(super) struct BitField {
    data_type: DataType,
    /// The type of the integers that stand for the values.
    stored_as: DataType,
    min: i128,
    max: i128,
    null_code: Option<u128>,
    dictionary: Option<(Arc<KeyDictionary>, Memo)>,
    pub(super) bits: u32,
    pub(super) shift: u32,
}

impl BitField {
    /// None if the column's values do not map onto a range of integers.
    pub(super) fn new(column: &KeyColumn) -> Result<Option<Self>> {
        let data_type = column.data_type.clone();
        let is_coded = column.dictionary.is_some() || column.is_numbered;
        let dictionary = is_coded
            .then(|| KeyDictionary::new(&data_type, column.dictionary.as_ref(), column.nullable))
            .transpose()?;
        let (stored_as, known) = match (&data_type, &dictionary) {
            (_, Some(dictionary)) => (DataType::UInt32, Some((0, dictionary.top_code().into()))),
            (DataType::Boolean, _) => (DataType::UInt8, Some((0, 1))),
            // With all bits set it would be a NaN, but not the canonical one. That leaves a code for NULL.
            (DataType::Float32, _) => (DataType::UInt32, Some((0, (u32::MAX - 1).into()))),
            (DataType::Float64, _) => (DataType::UInt64, Some((0, (u64::MAX - 1).into()))),
            _ => (data_type.clone(), column.range.clone().map(|range| range.into_inner())),
        };
        let (least, greatest) = with_integer_storage!(&stored_as, T => T::RANGE, _ => return Ok(None));
        let (min, max) = known.unwrap_or((least, greatest));
        let (min, max) = (min.clamp(least, greatest), max.max(min).clamp(least, greatest));
        let has_null_code = column.nullable && dictionary.is_none();
        let Some(top_code) = max.abs_diff(min).checked_add(has_null_code.into()) else { return Ok(None) };
        Ok(Some(Self {
            data_type,
            stored_as,
            min,
            max,
            null_code: has_null_code.then_some(top_code),
            dictionary: dictionary.map(|dictionary| (Arc::new(dictionary), Memo::default())),
            bits: u128::BITS - top_code.leading_zeros(),
            shift: 0,
        }))
    }

    pub(super) fn memory_size(&self) -> usize {
        self.dictionary.as_ref().map_or(0, |(dictionary, _)| dictionary.memory_size())
    }

    /// The greatest code.
    pub(super) fn top_code(&self) -> u128 {
        self.null_code.unwrap_or(self.max.abs_diff(self.min))
    }

    fn mask<W: Word>(&self) -> W {
        W::low_bits(!u128::MAX.unbounded_shl(self.bits) as i128)
    }

    /// Fills in this field of each key. Gives the rows whose value has a code, unless all do.
    pub(super) fn pack<W: Word>(&mut self, column: &Column, keys: &mut [W]) -> Result<Option<NullBuffer>> {
        let integers = self.integers(column)?;
        let mut coded = with_integer_storage!(&self.stored_as, T => {
            let (values, min, max) = (storage::<T>(&integers), T::truncate(self.min), T::truncate(self.max));
            let all_inside = pack(&values, min, max, self.shift, keys);
            let is_inside = |row: usize| (min <= values[row]) & (values[row] <= max);
            (!all_inside).then(|| BooleanBuffer::collect_bool(values.len(), is_inside))
        }, _ => return Err(not_integers()));
        let nulls = integers.nulls().filter(|nulls| nulls.null_count() > 0);
        let Some((nulls, null_code)) = nulls.zip(self.null_code) else {
            return Ok(NullBuffer::union(coded.map(NullBuffer::new).as_ref(), nulls));
        };
        let is_null = !nulls.inner();
        let other_fields = !(self.mask::<W>() << self.shift);
        let null_field = W::low_bits(null_code as i128) << self.shift;
        is_null.set_indices().for_each(|row| keys[row] = keys[row] & other_fields | null_field);
        coded = coded.map(|coded| &coded | &is_null);
        Ok(coded.map(NullBuffer::new))
    }

    /// An array whose storage is `stored_as`.
    fn integers(&mut self, column: &Column) -> Result<ArrayRef> {
        if let Some((dictionary, memo)) = &mut self.dictionary {
            return Ok(Arc::new(UInt32Array::new(dictionary.codes(column, memo)?, None)));
        }
        let array = column.to_array()?;
        if self.data_type == DataType::Boolean { Ok(cast(&array, &self.stored_as)?) } else { Ok(canonical(&array)?) }
    }

    pub(super) fn unpack<W: Word>(&self, keys: &[W]) -> Result<Column> {
        let mask = self.mask::<W>();
        let code = |key: W| -> u128 { (key >> self.shift & mask).into() };
        if let Some((dictionary, _)) = &self.dictionary {
            let codes = keys.iter().map(|&key| code(key) as u32).collect();
            return Ok(Column::Dictionary { codes, entries: dictionary.entries()? });
        }
        let valid =
            |null_code| NullBuffer::new(BooleanBuffer::collect_bool(keys.len(), |row| code(keys[row]) != null_code));
        let nulls = self.null_code.map(valid).filter(|nulls| nulls.null_count() > 0);
        let is_boolean = self.data_type == DataType::Boolean;
        let array = with_integer_storage!(&self.stored_as, T => {
            let values: Vec<T> = keys.iter().map(|&key| T::truncate(self.min.wrapping_add(code(key) as i128))).collect();
            from_storage(if is_boolean { &self.stored_as } else { &self.data_type }, values, nulls)?
        }, _ => return Err(not_integers()));
        Ok(Column::Flat(if is_boolean { cast(&array, &self.data_type)? } else { array }))
    }
}

fn not_integers() -> Error {
    Error::internal("a packed key is not stored as integers")
}

/// Clamps what lies outside the bounds, so that no key is out of range, and tells whether nothing did.
fn pack<T: Stored, W: Word>(values: &[T], min: T, max: T, shift: u32, keys: &mut [W]) -> bool {
    dispatch!({
        let mut all_inside = true;
        for (key, &value) in keys.iter_mut().zip(values) {
            let inside = value.max(min).min(max);
            all_inside &= inside == value;
            *key = *key | W::low_bits(inside.into().wrapping_sub(min.into())) << shift;
        }
        all_inside
    })
}

//! Arrow arrays as the keys of a table.

use arrow::array::{Array, BooleanArray, PrimitiveArray};
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow::datatypes::{ArrowNativeType, ArrowPrimitiveType};
use bytemuck::Pod;

use super::key::for_each_batch;
use super::probe::search;
use super::{Key, Map, Set};
use crate::Error;
use crate::bits::{flatten, patterns};

/// The keys that stand for the values of `array`, and which rows are NULL.
///
/// The array holds integers, floats, decimals, dates or times as wide as `K`, and may be dictionary or run-end
/// encoded. Both zeros are one key, and so are all NaNs. The keys share the array's memory unless it is encoded or
/// holds floats. A table does not remember types, so give it arrays of one type.
pub fn keys_of<K: Key>(array: &dyn Array) -> Result<(ScalarBuffer<K>, Option<NullBuffer>), Error> {
    let array = flatten(array)?;
    let keys = patterns(&array).ok_or_else(|| Error::UnsupportedType {
        kernel: match size_of::<K>() {
            4 => "a table with 32-bit keys",
            8 => "a table with 64-bit keys",
            _ => "a table with 128-bit keys",
        },
        data_type: array.data_type().clone(),
    })?;
    Ok((keys, array.nulls().cloned()))
}

fn valid_items<T: Copy>(items: &[T], nulls: &NullBuffer) -> Vec<T> {
    nulls.valid_indices().map(|row| items[row]).collect()
}

impl<K: Key> Set<K> {
    /// Inserts each value of `array` that is not NULL. [`keys_of`] gives the types.
    pub fn insert_array(&mut self, array: &dyn Array) -> Result<(), Error> {
        match keys_of(array)? {
            (keys, None) => self.insert(&keys),
            (keys, Some(nulls)) => self.insert(&valid_items(&keys, &nulls)),
        }
    }

    /// Whether each value of `array` is present, or NULL for a NULL.
    pub fn contains_array(&self, array: &dyn Array) -> Result<BooleanArray, Error> {
        let (keys, nulls) = keys_of(array)?;
        Ok(BooleanArray::new(self.contains(&keys), nulls))
    }
}

impl<K: Key, V: Pod> Map<K, V> {
    /// Inserts each value of `array` that is not NULL, with the value beside it. [`keys_of`] gives the types.
    pub fn insert_array(&mut self, array: &dyn Array, values: &[V]) -> Result<(), Error> {
        Error::check_length("values", array.len(), values.len())?;
        match keys_of(array)? {
            (keys, None) => self.insert(&keys, values),
            (keys, Some(nulls)) => self.insert(&valid_items(&keys, &nulls), &valid_items(values, &nulls)),
        }
    }

    /// Whether each value of `array` is present, or NULL for a NULL.
    pub fn contains_array(&self, array: &dyn Array) -> Result<BooleanArray, Error> {
        let (keys, nulls) = keys_of(array)?;
        Ok(BooleanArray::new(self.contains(&keys), nulls))
    }

    /// The value stored for each value of `array`, or NULL if that is absent or NULL.
    pub fn find_array<T: ArrowPrimitiveType<Native = V>>(&self, array: &dyn Array) -> Result<PrimitiveArray<T>, Error>
    where
        V: ArrowNativeType,
    {
        let (keys, nulls) = keys_of::<K>(array)?;
        let mut found = vec![(false, V::default()); keys.len()];
        for_each_batch(&keys, |start, keys, hashes| {
            let found = &mut found[start..][..keys.len()];
            search(self.raw.view(), keys, hashes, |_, _| true, |is_hit, value| (is_hit, value), found);
        });
        let hits = BooleanBuffer::collect_bool(found.len(), |row| found[row].0).into();
        let values = found.iter().map(|&(_, value)| value).collect();
        Ok(PrimitiveArray::new(values, NullBuffer::union(nulls.as_ref(), Some(&hits))))
    }
}

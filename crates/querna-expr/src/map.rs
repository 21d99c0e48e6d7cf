//! The entries of an array of maps, taken apart and put together.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, MapArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};

use crate::stop::paced;
use crate::{Error, Lists, Result, Scalar, Type, cast, comparator, gather};

/// Every entry belongs to a row, and a NULL row has none. The arrays have the engine's types.
pub(crate) struct Entries {
    /// Where each row's entries start and end.
    pub offsets: OffsetBuffer<i32>,
    pub keys: ArrayRef,
    pub values: ArrayRef,
}

impl Entries {
    /// Opens an array of maps, or of lists of pairs.
    pub fn of(maps: &ArrayRef) -> Result<Self> {
        let Lists { offsets, items } = Lists::of(maps)?;
        Ok(Self { offsets, keys: cast::field(&items, 0)?, values: cast::field(&items, 1)? })
    }

    /// The maps of entries whose keys are known to be present and distinct.
    pub fn into_maps(self, to: &Type, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let Type::Map(field, is_sorted) = to else { return Err(Error::Internal(format!("{to} is no map"))) };
        let count = self.keys.len();
        let pairs = cast::structs(&Type::of(field), vec![self.keys, self.values], None, count)?;
        Ok(Arc::new(MapArray::try_new(field.clone(), self.offsets, pairs.as_struct().clone(), nulls, *is_sorted)?))
    }

    /// Likewise for any keys. A row with a NULL or a repeat among them is NULL if `lenient`, and else an error.
    pub fn into_checked_maps(self, to: &Type, nulls: Option<NullBuffer>, lenient: bool) -> Result<ArrayRef> {
        let (order, missing) = (comparator(&self.keys, &self.keys)?, self.keys.logical_nulls());
        let mut places = Vec::new();
        let fault = paced(|ends: &[i32]| {
            places.clear();
            places.extend(ends[0] as usize..ends[1] as usize);
            places.sort_unstable_by(|&a, &b| order(a, b));
            let repeat = || places.windows(2).find(|pair| order(pair[0], pair[1]).is_eq()).map(|pair| pair[0]);
            places.last().copied().filter(|&last| missing.as_ref().is_some_and(|it| it.is_null(last))).or_else(repeat)
        });
        let faults: Vec<_> = self.offsets.windows(2).map(fault).collect();
        let Some(&first) = faults.iter().flatten().next() else { return self.into_maps(to, nulls) };
        if !lenient {
            let key = Scalar::typed(&self.keys, first, to.entry().map_or(Type::Null, |[key, _]| key));
            let repeated = || format!("a map cannot have the key {key} twice");
            return Err(Error::Value(if key.is_null() { "a map's key cannot be NULL".into() } else { repeated() }));
        }
        let rows = self.offsets.windows(2).zip(&faults);
        let kept = rows.map(|(ends, fault)| if fault.is_none() { ends[0] as u32..ends[1] as u32 } else { 0..0 });
        let places: Vec<_> = kept.clone().flatten().collect();
        let sound = Self {
            offsets: OffsetBuffer::from_lengths(kept.map(|entries| entries.len())),
            keys: gather::array(&self.keys, &places)?,
            values: gather::array(&self.values, &places)?,
        };
        sound.into_maps(to, NullBuffer::union(nulls.as_ref(), Some(&faults.iter().map(Option::is_none).collect())))
    }
}

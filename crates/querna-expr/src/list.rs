//! Reads lists of any layout in one way.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Field};

use crate::{Column, Error, Result, Type, gather};

/// The items of an array of lists. Every item belongs to a row, and a NULL row has none.
pub struct Lists {
    /// Where each row's items start and end.
    pub offsets: OffsetBuffer<i32>,
    /// In the engine's type.
    pub items: ArrayRef,
}

impl Lists {
    /// Opens an array of any kind of list, or of maps as lists of their entries.
    pub fn of(array: &ArrayRef) -> Result<Self> {
        let array = match array.data_type() {
            DataType::LargeList(item) | DataType::FixedSizeList(item, _) => {
                arrow::compute::cast(array, &DataType::List(item.clone()))?
            }
            DataType::Null => {
                return Ok(Self { offsets: OffsetBuffer::new_zeroed(array.len()), items: array.slice(0, 0) });
            }
            DataType::Map(..) => {
                let (entry, offsets, entries, nulls, _) = array.as_map().clone().into_parts();
                Arc::new(ListArray::try_new(entry, offsets, Arc::new(entries), nulls)?)
            }
            _ => Arc::clone(array),
        };
        let lists = array.as_list::<i32>();
        let all = lists.value_offsets();
        let range = |row: usize| if lists.is_valid(row) { all[row] as u32..all[row + 1] as u32 } else { 0..0 };
        let offsets = match (lists.null_count(), all[0]) {
            (0, 0) => lists.offsets().clone(),
            _ => OffsetBuffer::<i32>::from_lengths((0..lists.len()).map(|row| range(row).len())),
        };
        let items = if lists.null_count() == 0 {
            lists.values().slice(all[0] as usize, offsets[lists.len()] as usize)
        } else {
            gather::array(lists.values(), &(0..lists.len()).flat_map(range).collect::<Vec<_>>())?
        };
        Ok(Self { offsets, items: Column::import(&items)?.to_array()? })
    }

    /// The lists of these items, as a type whose lists have any length.
    pub(crate) fn into_array(self, to: &Type, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let (Type::List(item) | Type::LargeList(item)) = to else {
            return Err(Error::Internal(format!("{to} is not a list")));
        };
        let lists = ListArray::try_new(item.clone(), self.offsets, laid_out(&self.items, item)?, nulls)?;
        Ok(if let Type::List(_) = to { Arc::new(lists) } else { arrow::compute::cast(&lists, &to.physical())? })
    }

    /// The positions of a row's items. An array of one row is a constant.
    pub fn row(&self, row: usize) -> Range<usize> {
        let row = if self.offsets.len() == 2 { 0 } else { row };
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    /// Likewise for a list that is to be a point with `length` coordinates, none of them NULL.
    pub fn vector(&self, row: usize, length: usize) -> Result<Range<usize>> {
        let items = self.row(row);
        if items.len() != length {
            return Err(Self::unequal_lengths(length, items.len()));
        }
        match self.items.nulls() {
            Some(nulls) if items.clone().any(|item| nulls.is_null(item)) => {
                Err(Error::Value("a list that is measured cannot hold NULL".into()))
            }
            _ => Ok(items),
        }
    }

    /// The error for measuring between lists of these lengths.
    pub fn unequal_lengths(first: usize, second: usize) -> Error {
        Error::Value(format!("a list of {first} items cannot be measured against one of {second}"))
    }
}

/// Values of the engine's type in the layout of a list's items or a struct's field, which may be any of Arrow's.
pub(crate) fn laid_out(values: &ArrayRef, field: &Field) -> Result<ArrayRef> {
    if values.data_type() == field.data_type() {
        return Ok(values.clone());
    }
    Ok(arrow::compute::cast(values, field.data_type())?)
}

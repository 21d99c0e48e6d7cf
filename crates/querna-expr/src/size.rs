//! How many bytes rows take once each has its own copy of its values.
//!
//! That is what encoding them as keys, spilling them or writing them needs. The memory that they hold before then may be
//! less, as with a dictionary, or more, as with a few texts that point into a large page.

use std::ops::Range;

use arrow::array::{Array, AsArray, ListArray, MAX_INLINE_VIEW_LEN, OffsetSizeTrait};
use arrow::datatypes::DataType;

use crate::Column;

/// A batch has fewer rows than usual if they would take more than this. At the default of 16,384 rows, that is from 256
/// bytes a row.
pub const BATCH_BYTES: usize = 4 << 20;

/// How many rows of this size make a batch: at least one, and at most `batch_rows`.
pub fn rows_in_batch(row_bytes: usize, batch_rows: usize) -> usize {
    (BATCH_BYTES / row_bytes.max(1)).min(batch_rows).max(1)
}

/// The bytes of each value of a type, unless they vary.
pub fn of_type(data_type: &DataType) -> Option<usize> {
    match data_type {
        DataType::Null => Some(0),
        DataType::Boolean => Some(1),
        DataType::FixedSizeBinary(length) => Some(*length as usize),
        DataType::FixedSizeList(item, length) => Some(of_type(item.data_type())?.saturating_mul(*length as usize)),
        DataType::Struct(fields) => fields.iter().map(|field| of_type(field.data_type())).sum(),
        other => other.primitive_width(),
    }
}

/// The bytes that gathering one value of a type copies, unless they vary. Of a text, only its view is copied.
pub fn gathered(data_type: &DataType) -> Option<usize> {
    match data_type {
        DataType::Utf8View | DataType::BinaryView => Some(size_of::<u128>()),
        other => of_type(other),
    }
}

/// The bytes of all rows of these columns.
pub fn of_values(columns: &[Column]) -> usize {
    let of_column = |column: &Column| match column {
        Column::Flat(array) => of_array(array),
        Column::Constant { value, rows } => of_array(value.array()) * rows,
        Column::Dictionary { codes, entries } => match common_size(entries) {
            Some(bytes) => bytes * codes.len(),
            None => of_each(entries, codes.iter().copied()).iter().sum(),
        },
    };
    columns.iter().map(of_column).sum()
}

/// The bytes of all rows of an array.
pub fn of_array(array: &dyn Array) -> usize {
    of_range(array, 0..array.len())
}

/// Adds the bytes of each of these rows of a column to `sizes`.
pub fn add_rows(column: &Column, rows: &[u32], sizes: &mut [usize]) {
    let own = match column {
        Column::Flat(array) => of_each(array, rows.iter().copied()),
        Column::Constant { value, .. } => vec![of_array(value.array()); rows.len()],
        Column::Dictionary { codes, entries } => of_each(entries, rows.iter().map(|&row| codes[row as usize])),
    };
    sizes.iter_mut().zip(own).for_each(|(size, own)| *size += own);
}

/// No row of the column takes more than this. It reads a dictionary's entries or its codes, whichever are fewer.
pub fn widest(column: &Column) -> usize {
    let values = column.values();
    if let Some(bytes) = common_size(values) {
        return bytes;
    }
    match (column, views(values)) {
        (Column::Dictionary { codes, .. }, _) if codes.len() < values.len() => {
            of_each(values, codes.iter().copied()).into_iter().max().unwrap_or(0)
        }
        (_, Some(views)) => of_text(views.iter().map(|&view| view as u32).max().unwrap_or(0)),
        _ if let Some(bytes) = values.as_list_opt::<i32>().and_then(widest_flat_list) => bytes,
        _ => (0..values.len()).map(|row| of_range(values, row..row + 1)).max().unwrap_or(0),
    }
}

/// Looks at the type of the items once, and not for each list.
fn widest_flat_list(lists: &ListArray) -> Option<usize> {
    let items = match common_size(lists.values()) {
        Some(bytes) => bytes * lists.offsets().lengths().max()?,
        None => {
            let views = views(lists.values())?;
            let of_list =
                |ends: &[i32]| views[ends[0] as usize..ends[1] as usize].iter().map(|&it| of_text(it as u32)).sum();
            lists.offsets().windows(2).map(of_list).max()?
        }
    };
    Some(size_of::<i32>() + items)
}

/// The bytes of each row, if it is plain without reading them that all have the same.
fn common_size(array: &dyn Array) -> Option<usize> {
    match array.data_type() {
        DataType::Utf8View => array.as_string_view().data_buffers().is_empty().then_some(size_of::<u128>()),
        DataType::BinaryView => array.as_binary_view().data_buffers().is_empty().then_some(size_of::<u128>()),
        other => of_type(other),
    }
}

fn views(array: &dyn Array) -> Option<&[u128]> {
    match array.data_type() {
        DataType::Utf8View => Some(array.as_string_view().views()),
        DataType::BinaryView => Some(array.as_binary_view().views()),
        _ => None,
    }
}

/// A short text lies within its view.
fn of_text(length: u32) -> usize {
    size_of::<u128>() + if length > MAX_INLINE_VIEW_LEN { length as usize } else { 0 }
}

fn of_each(array: &dyn Array, rows: impl ExactSizeIterator<Item = u32>) -> Vec<usize> {
    match (common_size(array), views(array)) {
        (Some(bytes), _) => vec![bytes; rows.len()],
        (_, Some(views)) => rows.map(|row| of_text(views[row as usize] as u32)).collect(),
        _ => rows.map(|row| of_range(array, row as usize..row as usize + 1)).collect(),
    }
}

fn of_range(array: &dyn Array, rows: Range<usize>) -> usize {
    if let Some(bytes) = common_size(array) {
        return bytes * rows.len();
    }
    if let Some(views) = views(array) {
        return views[rows].iter().map(|&view| of_text(view as u32)).sum();
    }
    match array.data_type() {
        DataType::List(_) => of_lists(array.as_list::<i32>().offsets(), array.as_list::<i32>().values(), rows),
        DataType::LargeList(_) => of_lists(array.as_list::<i64>().offsets(), array.as_list::<i64>().values(), rows),
        DataType::Map(..) => of_lists(array.as_map().offsets(), array.as_map().entries(), rows),
        DataType::FixedSizeList(_, length) => {
            let length = *length as usize;
            of_range(array.as_fixed_size_list().values(), rows.start * length..rows.end * length)
        }
        DataType::Struct(_) => array.as_struct().columns().iter().map(|field| of_range(field, rows.clone())).sum(),
        // The engine only passes the other types through, so their mean will do.
        _ => array.get_buffer_memory_size().div_ceil(array.len().max(1)) * rows.len(),
    }
}

fn of_lists<O: OffsetSizeTrait>(offsets: &[O], items: &dyn Array, rows: Range<usize>) -> usize {
    let own_items = offsets[rows.start].as_usize()..offsets[rows.end].as_usize();
    rows.len() * size_of::<O>() + of_range(items, own_items)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{ArrayRef, ListBuilder, StringViewArray, StringViewBuilder};

    use super::*;

    fn sizes(column: &Column) -> (usize, usize, Vec<usize>) {
        let mut each = vec![0; column.rows()];
        add_rows(column, &Vec::from_iter(0..column.rows() as u32), &mut each);
        (of_values(std::slice::from_ref(column)), widest(column), each)
    }

    #[test]
    fn a_dictionary_counts_an_entry_for_each_use() {
        let entries: ArrayRef = Arc::new(StringViewArray::from(vec!["short", &"x".repeat(100), &"y".repeat(900)]));
        let column = Column::Dictionary { codes: vec![1, 1].into(), entries };
        assert_eq!(sizes(&column), (232, 116, vec![116, 116]));
    }

    #[test]
    fn a_slice_of_lists_counts_only_its_own_texts() {
        let mut lists = ListBuilder::new(StringViewBuilder::new());
        for lengths in [&[1000][..], &[20, 3], &[], &[1000]] {
            lists.append_value(lengths.iter().map(|&length| Some("x".repeat(length))));
        }
        let column = Column::Flat(Arc::new(lists.finish())).slice(1, 2);
        assert_eq!(sizes(&column), (60, 56, vec![56, 4]));
    }
}

//! Makes arrays that hold their values and nothing else.
//!
//! Inside the engine an array shares memory freely: a view of text points into the block of a CSV file that also holds
//! other columns, a list's child has the items of rows that were filtered out, and a NULL lies over whatever was there
//! before. Arrow's serialisers write all of that. So every array is compacted before it is spilled, written as Arrow or
//! handed to a caller. Buffers that are tight already are shared, not copied.

mod nested;
mod views;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, FixedSizeBinaryArray, GenericByteArray, OffsetSizeTrait, PrimitiveArray,
    downcast_primitive_array,
};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow::datatypes::{
    ArrowNativeType, ArrowPrimitiveType, BinaryType, BinaryViewType, ByteArrayType, DataType, LargeBinaryType,
    LargeUtf8Type, StringViewType, ToByteSlice, Utf8Type,
};

use crate::{Column, Result, gather};

/// A column's values, one for each row, in an array that holds nothing else.
pub fn column(column: &Column) -> Result<ArrayRef> {
    match column {
        Column::Constant { value, rows } if *rows > 0 => gather::array(&array(value.array())?, &vec![0; *rows]),
        // Text is copied once for each entry, not for each row.
        Column::Dictionary { codes, entries }
            if entries.len() <= codes.len()
                && matches!(entries.data_type(), DataType::Utf8View | DataType::BinaryView) =>
        {
            let mut is_used = vec![false; entries.len()];
            codes.iter().for_each(|&code| is_used[code as usize] = true);
            gather::array(&beneath(entries, Some(&is_used.into()), true)?, codes)
        }
        _ => array(&column.to_array()?),
    }
}

/// An equal array that holds nothing else, at any depth.
pub fn array(array: &ArrayRef) -> Result<ArrayRef> {
    beneath(array, None, true)
}

/// Which of an array's rows are to keep their values, and which are to be NULL.
struct Rows {
    /// The rest get zeros or are made empty.
    kept: Option<NullBuffer>,
    /// It differs from `kept` in the child that may not be NULL of a parent that is.
    nulls: Option<NullBuffer>,
}

impl Rows {
    fn keeps(&self, row: usize) -> bool {
        self.kept.as_ref().is_none_or(|kept| kept.is_valid(row))
    }

    /// The bits of the rows that lose their values, if there are any.
    fn erased(&self) -> Option<BooleanBuffer> {
        self.kept.as_ref().map(|kept| !kept.inner())
    }
}

/// Compacts an array whose rows cannot be reached where `parents` are NULL.
fn beneath(array: &ArrayRef, parents: Option<&NullBuffer>, is_nullable: bool) -> Result<ArrayRef> {
    use DataType::*;
    let kept = NullBuffer::union(array.nulls(), parents).filter(|kept| kept.null_count() > 0);
    let nulls = if is_nullable { kept.as_ref() } else { array.nulls().filter(|nulls| nulls.null_count() > 0) };
    let rows = &Rows { nulls: nulls.map(|nulls| NullBuffer::new(own_bits(nulls.inner()))), kept };
    let values = array.as_ref();
    Ok(downcast_primitive_array!(
        values => primitives(values, rows),
        Boolean => booleans(array.as_boolean(), rows),
        Utf8View => views::compact(array.as_byte_view::<StringViewType>(), rows),
        BinaryView => views::compact(array.as_byte_view::<BinaryViewType>(), rows),
        Utf8 => bytes(array.as_bytes::<Utf8Type>(), rows)?,
        LargeUtf8 => bytes(array.as_bytes::<LargeUtf8Type>(), rows)?,
        Binary => bytes(array.as_bytes::<BinaryType>(), rows)?,
        LargeBinary => bytes(array.as_bytes::<LargeBinaryType>(), rows)?,
        FixedSizeBinary(_) => fixed_bytes(array.as_fixed_size_binary(), rows)?,
        _ => nested::compact(array, rows)?
    ))
}

/// The same bits, with none of their neighbours' in the first or last byte.
fn own_bits(bits: &BooleanBuffer) -> BooleanBuffer {
    let words: Vec<u64> = bits.bit_chunks().iter_padded().map(u64::to_le).collect();
    BooleanBuffer::new(Buffer::from_vec(words).slice_with_length(0, bits.len().div_ceil(8)), 0, bits.len())
}

/// The same values, with zeros in the rows that are not kept. Each row has `width` of them.
fn zeroed<T: ArrowNativeType>(values: &ScalarBuffer<T>, width: usize, rows: &Rows) -> ScalarBuffer<T> {
    let Some(erased) = rows.erased() else { return values.clone() };
    let of_row = |row: usize| row * width..(row + 1) * width;
    // Bytes are compared, since `-0.0` equals zero.
    let is_zero = |row| values[of_row(row)].to_byte_slice().iter().fold(0, |all, byte| all | byte) == 0;
    if erased.set_indices().all(is_zero) {
        return values.clone();
    }
    let mut values = values.to_vec();
    erased.set_indices().for_each(|row| values[of_row(row)].fill(T::default()));
    values.into()
}

fn primitives<T: ArrowPrimitiveType>(array: &PrimitiveArray<T>, rows: &Rows) -> ArrayRef {
    let compact = PrimitiveArray::<T>::new(zeroed(array.values(), 1, rows), rows.nulls.clone());
    Arc::new(compact.with_data_type(array.data_type().clone()))
}

fn booleans(array: &BooleanArray, rows: &Rows) -> ArrayRef {
    let kept = rows.kept.as_ref().map(|kept| array.values() & kept.inner());
    Arc::new(BooleanArray::new(own_bits(kept.as_ref().unwrap_or(array.values())), rows.nulls.clone()))
}

fn fixed_bytes(array: &FixedSizeBinaryArray, rows: &Rows) -> Result<ArrayRef> {
    let width = array.value_length() as usize;
    let values = zeroed(&ScalarBuffer::<u8>::new(array.values().clone(), 0, array.len() * width), width, rows);
    let data = array.to_data().into_builder().buffers(vec![values.into_inner()]).nulls(rows.nulls.clone());
    Ok(arrow::array::make_array(data.build()?))
}

fn bytes<T: ByteArrayType>(array: &GenericByteArray<T>, rows: &Rows) -> Result<ArrayRef> {
    let (offsets, stretches) = kept_items(array.offsets(), rows);
    let values = match &stretches[..] {
        [only] => array.values().slice_with_length(only.start, only.len()),
        _ => Vec::from_iter(stretches.into_iter().map(|stretch| &array.values()[stretch])).concat().into(),
    };
    Ok(Arc::new(GenericByteArray::<T>::try_new(offsets, values, rows.nulls.clone())?))
}

/// The offsets of rows that hold only the kept items, and the stretches of the old items that those are.
fn kept_items<O: OffsetSizeTrait>(offsets: &OffsetBuffer<O>, rows: &Rows) -> (OffsetBuffer<O>, Vec<Range<usize>>) {
    let len = offsets.len() - 1;
    let items = |start: usize, end: usize| offsets[start].as_usize()..offsets[end].as_usize();
    let hides_items =
        rows.erased().is_some_and(|erased| erased.set_indices().any(|row| offsets[row] < offsets[row + 1]));
    let stretches = match &rows.kept {
        Some(kept) if hides_items => kept.valid_slices().map(|(start, end)| items(start, end)).collect(),
        _ if offsets[0].as_usize() == 0 => return (offsets.clone(), vec![items(0, len)]),
        _ => vec![items(0, len)],
    };
    let lengths = (0..len).map(|row| if rows.keeps(row) { items(row, row + 1).len() } else { 0 });
    (OffsetBuffer::from_lengths(lengths), stretches)
}

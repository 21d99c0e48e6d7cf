//! Picks rows out of arrays, and turns masks into row numbers. A row number that is out of range is a bug, and panics.

#[cfg(target_arch = "x86_64")]
mod avx512;
mod groups;
mod selection;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, GenericByteViewArray, UInt32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{ArrowNativeType, ByteViewType, DataType};
use querna_kernels::reduce::min_and_max;
#[cfg(target_arch = "x86_64")]
use querna_kernels::simd::Level;
use querna_kernels::simd::{prefetch, prefetch_beyond};

pub use self::groups::groups;
pub use self::selection::Selection;
use crate::types::{self, from_storage};
use crate::{Result, lanes};

/// Reads scattered over more bytes than this miss the second-level cache. Measured: prefetching changes nothing at 2
/// MB, and saves a join 9% at 8 MB.
const CACHED_BYTES: usize = 1 << 21;
/// How many rows ahead those reads are started. Measured on a join that gathers from 32 MB: 8 to 256 are within 7%, and
/// this is the fastest.
const PREFETCH_ROWS: usize = 64;

/// `values[row]` for each of `rows`.
pub fn values<T: Copy>(values: &[T], rows: &[u32]) -> Vec<T> {
    let span = checked_span(rows, values.len());
    // SAFETY: `checked_span` has found every row to be in range. One vectorised pass costs less than a branch in the
    // loop.
    let read = |&row: &u32| unsafe { *values.get_unchecked(row as usize) };
    if rows.len() <= PREFETCH_ROWS {
        return rows.iter().map(read).collect();
    }
    if span * size_of::<T>() <= CACHED_BYTES {
        // Rows that ascend are a filter's, of a column that may not have been read yet.
        let is_streamed = size_of::<T>() >= size_of::<u64>() && rows[..PREFETCH_ROWS].is_sorted();
        let read_on = |row: &u32| {
            prefetch_beyond(values.as_ptr().wrapping_add(*row as usize), 1);
            read(row)
        };
        return if is_streamed { rows.iter().map(read_on).collect() } else { rows.iter().map(read).collect() };
    }
    let mut results = Vec::with_capacity(rows.len());
    results.extend(rows.iter().zip(&rows[PREFETCH_ROWS..]).map(|(row, &later)| {
        prefetch(values.as_ptr().wrapping_add(later as usize));
        read(row)
    }));
    results.extend(rows[rows.len() - PREFETCH_ROWS..].iter().map(read));
    results
}

/// The distance from the least of `rows` to the greatest, which must be below `length`.
fn checked_span(rows: &[u32], length: usize) -> usize {
    let Some((least, greatest)) = min_and_max(rows) else { return 0 };
    assert!((greatest as usize) < length, "row {greatest} of {length}");
    (greatest - least) as usize
}

/// `bits[row]` for each of `rows`.
pub fn bits(bits: &BooleanBuffer, rows: &[u32]) -> BooleanBuffer {
    checked_span(rows, bits.len());
    #[cfg(target_arch = "x86_64")]
    if bits.len() <= 1024
        && let Level::Avx512(isa) = Level::widest()
    {
        let mut table = [0; 16];
        table.iter_mut().zip(bits.bit_chunks().iter_padded()).for_each(|(slot, word)| *slot = word);
        return lanes::bitmap(avx512::look_up_bits(isa, table, rows), rows.len());
    }
    if bits.len() <= 64 {
        let word = bits.bit_chunks().iter_padded().next().unwrap_or(0);
        return lanes::test(rows, |row| word >> (row & 63) & 1 == 1);
    }
    let (bytes, offset) = (bits.values(), bits.offset());
    lanes::test(rows, |row| {
        let position = offset + row as usize;
        // SAFETY: `checked_span` has found every row to be one of the bits.
        unsafe { bytes.get_unchecked(position / 8) >> (position % 8) & 1 == 1 }
    })
}

/// The given rows of an array, in the given order. Text shares its bytes with the input.
pub fn array(array: &dyn Array, rows: &[u32]) -> Result<ArrayRef> {
    pick(array, rows)
}

/// The positions of the set bits, ascending.
pub fn set_rows(mask: &BooleanBuffer) -> Vec<u32> {
    Selection::new(mask).find_rows()
}

/// A way to say which rows are wanted.
trait Picker {
    fn rows(&self) -> &[u32];

    fn values<T: ArrowNativeType>(&self, all: &[T]) -> Vec<T> {
        values(all, self.rows())
    }

    fn nulls(&self, nulls: &NullBuffer) -> Option<NullBuffer> {
        Some(NullBuffer::new(bits(nulls.inner(), self.rows()))).filter(|nulls| nulls.null_count() > 0)
    }
}

impl Picker for [u32] {
    fn rows(&self) -> &[u32] {
        self
    }
}

fn pick<P: Picker + ?Sized>(array: &dyn Array, picker: &P) -> Result<ArrayRef> {
    let nulls = || picker.nulls(array.nulls().filter(|nulls| nulls.null_count() > 0)?);
    macro_rules! fixed {
        ($T:ty) => {
            from_storage(array.data_type(), picker.values::<$T>(types::values(array)), nulls())
        };
    }
    match (array.data_type(), array.data_type().primitive_width()) {
        (DataType::Boolean, _) => {
            Ok(Arc::new(BooleanArray::new(bits(array.as_boolean().values(), picker.rows()), nulls())))
        }
        (DataType::Utf8View, _) => Ok(views(array.as_string_view(), picker, nulls())),
        (DataType::BinaryView, _) => Ok(views(array.as_binary_view(), picker, nulls())),
        (DataType::Decimal128(..), _) => fixed!(i128),
        (_, Some(1)) => fixed!(u8),
        (_, Some(2)) => fixed!(u16),
        (_, Some(4)) => fixed!(u32),
        (_, Some(8)) => fixed!(u64),
        _ => Ok(arrow::compute::take(array, &UInt32Array::from(picker.rows().to_vec()), None)?),
    }
}

fn views<T: ByteViewType, P: Picker + ?Sized>(
    array: &GenericByteViewArray<T>,
    picker: &P,
    nulls: Option<NullBuffer>,
) -> ArrayRef {
    let (all, buffers, _) = array.clone().into_parts();
    // SAFETY: each view is copied whole from a valid array, whose buffers come along unchanged.
    // Validating would read every string again.
    Arc::new(unsafe { GenericByteViewArray::<T>::new_unchecked(picker.values(&all).into(), buffers, nulls) })
}

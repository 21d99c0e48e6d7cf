//! Integers stored as small offsets above a base.

use std::ops::Range;

use arrow::array::{Array, ArrayRef};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::datatypes::{ArrowNativeType, DataType};
use querna_expr::types::{from_storage, storage};
use querna_expr::{Column, gather, with_integer_storage};
use querna_kernels::simd::{dispatch, prefetch};
use querna_source::{Error, Offsets, Result};

/// An integer type that columns are stored as. Arithmetic wraps, which is exact for offsets that fit.
pub(super) trait Integer: ArrowNativeType + Ord {
    fn truncate(value: i128) -> Self;
    fn widened(self) -> i128;
    fn plus(self, offset: u32) -> Self;
    /// How far this lies above `base`, modulo 2^64.
    fn above(self, base: Self) -> u64;
}

macro_rules! integers {
    ($($T:ty),+) => {$(
        impl Integer for $T {
            fn truncate(value: i128) -> Self {
                value as Self
            }

            fn widened(self) -> i128 {
                self as i128
            }

            #[inline(always)]
            fn plus(self, offset: u32) -> Self {
                self.wrapping_add(offset as Self)
            }

            #[inline(always)]
            fn above(self, base: Self) -> u64 {
                (self as u64).wrapping_sub(base as u64)
            }
        }
    )+};
}
integers!(i8, i16, i32, i64, i128, u8, u16, u32, u64);

/// Unsigned integers in the fewest whole bytes that hold them all.
pub(super) enum Narrow {
    U8(ScalarBuffer<u8>),
    U16(ScalarBuffer<u16>),
    U32(ScalarBuffer<u32>),
}

impl Narrow {
    /// Stores `values`, none of which is above `max`.
    pub(super) fn new(values: impl Iterator<Item = u32>, max: u32) -> Self {
        match Self::width(max) {
            1 => Self::U8(values.map(|value| value as u8).collect()),
            2 => Self::U16(values.map(|value| value as u16).collect()),
            _ => Self::U32(values.collect()),
        }
    }

    fn width(max: u32) -> usize {
        match max {
            0..=0xFF => 1,
            0x100..=0xFFFF => 2,
            _ => 4,
        }
    }

    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::U8(values) => values.inner().len(),
            Self::U16(values) => values.inner().len(),
            Self::U32(values) => values.inner().len(),
        }
    }

    /// The values as dictionary codes, with no copy where they have that width.
    pub(super) fn codes(&self, span: Range<usize>, rows: Option<&[u32]>) -> ScalarBuffer<u32> {
        match (self, rows) {
            (Self::U32(codes), None) => codes.slice(span.start, span.len()),
            _ => self.widen(0, span, rows).into(),
        }
    }

    fn widen<T: Integer>(&self, base: T, span: Range<usize>, rows: Option<&[u32]>) -> Vec<T> {
        match self {
            Self::U8(offsets) => widen(&offsets[span], base, rows),
            Self::U16(offsets) => widen(&offsets[span], base, rows),
            Self::U32(offsets) => widen(&offsets[span], base, rows),
        }
    }
}

/// How far ahead of a pick its memory is requested. Measured on a sum over 15% of 100 million rows: 64 ms, against 84
/// ms with 0, 75 ms with 1 KiB and 67 ms with 16 KiB.
const PREFETCH_BYTES: usize = 4096;
const CACHE_LINE: usize = 64;

fn widen<N: Copy + Into<u32>, T: Integer>(offsets: &[N], base: T, rows: Option<&[u32]>) -> Vec<T> {
    dispatch!({
        // `collect` would not be inlined here, and so would miss the wider vectors.
        let count = rows.map_or(offsets.len(), <[u32]>::len);
        let mut values = Vec::with_capacity(count);
        let slots = values.spare_capacity_mut();
        if let Some(rows) = rows {
            let bytes = size_of_val(offsets);
            // With fewer picks than lines, most lines are not wanted.
            let mut requested = if rows.len() * CACHE_LINE > bytes { 0 } else { bytes };
            for (slots, rows) in slots.chunks_mut(32).zip(rows.chunks(32)) {
                let reach = bytes.min(rows[rows.len() - 1] as usize * size_of::<N>() + PREFETCH_BYTES);
                while requested < reach {
                    prefetch(offsets.as_ptr().wrapping_byte_add(requested));
                    requested += CACHE_LINE;
                }
                for (slot, &row) in slots.iter_mut().zip(rows) {
                    slot.write(base.plus(offsets[row as usize].into()));
                }
            }
        } else {
            for (slot, &offset) in slots.iter_mut().zip(offsets) {
                slot.write(base.plus(offset.into()));
            }
        }
        // SAFETY: either loop wrote the first `count` slots.
        unsafe { values.set_len(count) };
        values
    })
}

/// A column of any type that is stored as integers, in half its width or less.
pub(super) struct NarrowColumn {
    data_type: DataType,
    base: i128,
    offsets: Narrow,
    nulls: Option<NullBuffer>,
}

impl NarrowColumn {
    /// Narrows an array whose values lie from `min` to `max`, if that saves space.
    pub(super) fn new(array: &ArrayRef, min: i128, max: i128) -> Option<Self> {
        let spread = u32::try_from(max.checked_sub(min)?).ok()?;
        if Narrow::width(spread) >= array.data_type().primitive_width()? {
            return None;
        }
        let offsets = with_integer_storage!(array.data_type(), T => {
            let base = T::truncate(min);
            // The slot of a NULL may hold anything, and must come back within the bounds.
            Narrow::new(storage::<T>(array).iter().map(|value| (value.above(base) as u32).min(spread)), spread)
        }, _ => return None);
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0).cloned();
        Some(Self { data_type: array.data_type().clone(), base: min, offsets, nulls })
    }

    pub(super) fn bytes(&self) -> usize {
        self.offsets.bytes()
    }

    pub(super) fn offsets(&self, span: Range<usize>) -> Result<Offsets> {
        let (start, rows) = (span.start, span.len());
        let nulls = self.nulls.as_ref().map(|nulls| nulls.slice(start, rows));
        let distances = match &self.offsets {
            Narrow::U8(offsets) => from_storage(&DataType::UInt8, offsets.slice(start, rows), nulls),
            Narrow::U16(offsets) => from_storage(&DataType::UInt16, offsets.slice(start, rows), nulls),
            Narrow::U32(offsets) => from_storage(&DataType::UInt32, offsets.slice(start, rows), nulls),
        }?;
        Ok(Offsets { base: self.base, distances })
    }

    pub(super) fn read(&self, span: Range<usize>, rows: Option<&[u32]>) -> Result<Column> {
        let nulls = self.nulls.as_ref().map(|nulls| {
            let nulls = nulls.slice(span.start, span.len());
            if let Some(rows) = rows { NullBuffer::new(gather::bits(nulls.inner(), rows)) } else { nulls }
        });
        with_integer_storage!(&self.data_type, T => {
            let values = self.offsets.widen(T::truncate(self.base), span, rows);
            Ok(Column::Flat(from_storage(&self.data_type, values, nulls)?))
        }, _ => Err(Error::internal("a narrow column is not stored as integers")))
    }
}

//! Decodes values of a fixed width: numbers, dates, times, decimals and intervals.

use crate::parquet::intervals;
use arrow::buffer::NullBuffer;
use arrow::datatypes::{ArrowNativeType, DataType, ToByteSlice};
use bytemuck::Pod;
use parquet::basic::{ConvertedType, Type};
use parquet::schema::types::ColumnDescriptor;
use querna_expr::Column;
use querna_expr::types::from_storage;
use querna_kernels::reduce::min_and_max;

use super::hybrid::Hybrid;
use super::pages::{PADDING, PageBytes};
use super::{BAD_CODE, CUT_SHORT, Dictionary, Picks, Values, spread};
use crate::error::Attempt;

/// The collector for a column that is stored in a common way.
pub(super) fn values(column: &ColumnDescriptor, data_type: &DataType) -> Option<Box<dyn Values>> {
    use DataType::*;
    let width = usize::try_from(column.type_length()).unwrap_or(0);
    Some(match (column.physical_type(), data_type) {
        (Type::INT32, Int32 | UInt32 | Date32 | Time32(_)) | (Type::FLOAT, Float32) => {
            Fixed::boxed(data_type, 4, i32::from_le_bytes)
        }
        (Type::INT64, Int64 | UInt64 | Decimal64(..) | Timestamp(..) | Time64(_) | Duration(_))
        | (Type::DOUBLE, Float64) => Fixed::boxed(data_type, 8, i64::from_le_bytes),
        (Type::INT32, Int8 | UInt8) => Fixed::boxed(data_type, 4, |bytes| i32::from_le_bytes(bytes) as i8),
        (Type::INT32, Int16 | UInt16) => Fixed::boxed(data_type, 4, |bytes| i32::from_le_bytes(bytes) as i16),
        (Type::INT32, Decimal64(..)) => Fixed::boxed(data_type, 4, |bytes| i64::from(i32::from_le_bytes(bytes))),
        // A shift drops the bytes that were loaded beyond the value, and extends its sign.
        (Type::FIXED_LEN_BYTE_ARRAY, Decimal64(..)) if (1..=8).contains(&width) => {
            Fixed::boxed(data_type, width, move |bytes| i64::from_be_bytes(bytes) >> (64 - 8 * width))
        }
        (Type::FIXED_LEN_BYTE_ARRAY, Decimal128(..)) if (1..=16).contains(&width) => {
            Fixed::boxed(data_type, width, move |bytes| i128::from_be_bytes(bytes) >> (128 - 8 * width))
        }
        (Type::FIXED_LEN_BYTE_ARRAY, Interval(_)) if column.converted_type() == ConvertedType::INTERVAL => {
            Fixed::boxed(data_type, 12, |bytes| {
                bytemuck::pod_read_unaligned::<i128>(intervals::decode(bytes).to_byte_slice())
            })
        }
        _ => return None,
    })
}

/// Values that lie `width` bytes apart. `convert` gets `N` bytes from the start of each.
struct Fixed<const N: usize, T, F> {
    data_type: DataType,
    layout: Layout<N, F>,
    /// The dictionary stays in its page: most entries of a large one are used about once.
    dictionary: Option<PageBytes>,
    codes: Vec<u32>,
    values: Vec<T>,
}

struct Layout<const N: usize, F> {
    width: usize,
    convert: F,
}

impl<const N: usize, T: ArrowNativeType + Pod, F: Fn([u8; N]) -> T + Send + 'static> Fixed<N, T, F> {
    fn boxed(data_type: &DataType, width: usize, convert: F) -> Box<dyn Values> {
        let (data_type, layout) = (data_type.clone(), Layout { width, convert });
        Box::new(Self { data_type, layout, dictionary: None, codes: Vec::new(), values: Vec::new() })
    }
}

impl<const N: usize, T, F: Fn([u8; N]) -> T> Layout<N, F> {
    /// Appends the values of a page at `positions`, counted from `first`, if it has them all.
    fn gather(&self, page: &PageBytes, positions: &[u32], first: u32, values: &mut Vec<T>) -> Option<()> {
        const { assert!(N <= PADDING) };
        let Some((least, most)) = min_and_max(positions) else { return Some(()) };
        if least < first || (most - first) as usize >= page.len() / self.width {
            return None;
        }
        let stored = page.padded().as_ptr();
        // SAFETY: each value starts within the page, and padding follows that. A check for each value would take as
        // many instructions as the rest of the loop.
        let load = |offset: usize| (self.convert)(unsafe { stored.add(offset).cast::<[u8; N]>().read() });
        let positions = positions.iter().map(|position| (position - first) as usize);
        if self.width == N {
            values.extend(positions.map(|position| load(position * N)));
        } else {
            values.extend(positions.map(|position| load(position * self.width)));
        }
        Some(())
    }
}

impl<const N: usize, T: ArrowNativeType + Pod, F: Fn([u8; N]) -> T + Send> Values for Fixed<N, T, F> {
    fn decode_dictionary(&self, mut page: PageBytes, entries: usize) -> Attempt<Dictionary> {
        Ok(Dictionary::Fixed(page.split_front(entries * self.layout.width).ok_or(CUT_SHORT)?))
    }

    fn set_dictionary(&mut self, dictionary: Dictionary) {
        self.dictionary = if let Dictionary::Fixed(entries) = dictionary { Some(entries) } else { None };
    }

    fn plain(&mut self, page: &mut PageBytes, picks: Picks) -> Attempt<()> {
        let passed = page.split_front(picks.count * self.layout.width).ok_or(CUT_SHORT)?;
        let Layout { width, convert } = &self.layout;
        if let Some(chosen) = picks.chosen {
            self.layout.gather(&passed, chosen, picks.first, &mut self.values).ok_or(CUT_SHORT)?;
        } else if *width == N {
            self.values.extend(passed.bytes().as_chunks().0.iter().map(|bytes| convert(*bytes)));
        } else {
            self.values
                .extend(passed.padded().array_windows().step_by(*width).take(picks.count).map(|bytes| convert(*bytes)));
        }
        Ok(())
    }

    fn coded(&mut self, codes: &mut Hybrid, picks: Picks) -> Attempt<()> {
        self.codes.clear();
        codes.read(picks, &mut self.codes)?;
        let dictionary = self.dictionary.as_ref().ok_or(BAD_CODE)?;
        Ok(self.layout.gather(dictionary, &self.codes, 0, &mut self.values).ok_or(BAD_CODE)?)
    }

    fn reserve(&mut self, rows: usize) {
        self.values.reserve_exact(rows.next_multiple_of(8));
    }

    fn finish(&mut self, nulls: Option<NullBuffer>) -> Attempt<Column> {
        let values = spread(std::mem::take(&mut self.values), nulls.as_ref(), T::default());
        Ok(Column::Flat(from_storage(&self.data_type, values, nulls)?))
    }
}

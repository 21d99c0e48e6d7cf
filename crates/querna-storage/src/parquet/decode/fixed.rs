//! Decodes values of a fixed width: numbers, dates, times, decimals and intervals.

use arrow::buffer::NullBuffer;
use arrow::datatypes::{ArrowNativeType, DataType, IntervalMonthDayNano};
use parquet::basic::{ConvertedType, Type};
use parquet::schema::types::ColumnDescriptor;
use querna_expr::Column;
use querna_expr::types::from_storage;

use super::hybrid::Hybrid;
use super::pages::PageBytes;
use super::{BAD_CODE, CUT_SHORT, Picks, Values, spread};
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
            Fixed::boxed(data_type, 12, |bytes: [u8; 12]| {
                let [months, days, millis] = bytemuck::cast::<_, [u32; 3]>(bytes).map(u32::from_le);
                IntervalMonthDayNano::new(months as i32, days as i32, i64::from(millis) * 1_000_000)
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

impl<const N: usize, T: ArrowNativeType, F: Fn([u8; N]) -> T + Send + 'static> Fixed<N, T, F> {
    fn boxed(data_type: &DataType, width: usize, convert: F) -> Box<dyn Values> {
        let (data_type, layout) = (data_type.clone(), Layout { width, convert });
        Box::new(Self { data_type, layout, dictionary: None, codes: Vec::new(), values: Vec::new() })
    }
}

impl<const N: usize, T: Default, F: Fn([u8; N]) -> T> Layout<N, F> {
    /// Appends the values at some positions of a page, and tells whether it has them all.
    fn gather(&self, page: &PageBytes, positions: impl ExactSizeIterator<Item = usize>, values: &mut Vec<T>) -> bool {
        let mut inside = true;
        let mut convert = |bytes: Option<&[u8; N]>| {
            inside &= bytes.is_some();
            bytes.map_or_else(T::default, |bytes| (self.convert)(*bytes))
        };
        if self.width == N {
            let (stored, _) = page.bytes().as_chunks();
            values.extend(positions.map(|position| convert(stored.get(position))));
        } else {
            let stored = &page.padded()[..page.len() + N - self.width];
            let at = |position: usize| stored.get(position * self.width..)?.first_chunk();
            values.extend(positions.map(|position| convert(at(position))));
        }
        inside
    }
}

impl<const N: usize, T: ArrowNativeType, F: Fn([u8; N]) -> T + Send> Values for Fixed<N, T, F> {
    fn set_dictionary(&mut self, mut page: PageBytes, entries: usize) -> Attempt<()> {
        self.dictionary = Some(page.split_front(entries * self.layout.width).ok_or(CUT_SHORT)?);
        Ok(())
    }

    fn plain(&mut self, page: &mut PageBytes, picks: Picks) -> Attempt<()> {
        let passed = page.split_front(picks.count * self.layout.width).ok_or(CUT_SHORT)?;
        if let Some(chosen) = picks.chosen {
            self.layout.gather(&passed, chosen.iter().map(|row| (row - picks.first) as usize), &mut self.values);
        } else if self.layout.width == N {
            self.values.extend(passed.bytes().as_chunks().0.iter().map(|bytes| (self.layout.convert)(*bytes)));
        } else {
            self.layout.gather(&passed, 0..picks.count, &mut self.values);
        }
        Ok(())
    }

    fn coded(&mut self, codes: &mut Hybrid, picks: Picks) -> Attempt<()> {
        self.codes.clear();
        codes.read(picks, &mut self.codes)?;
        let positions = self.codes.iter().map(|&code| code as usize);
        let dictionary = self.dictionary.as_ref().ok_or(BAD_CODE)?;
        if self.layout.gather(dictionary, positions, &mut self.values) { Ok(()) } else { Err(BAD_CODE.into()) }
    }

    fn reserve(&mut self, rows: usize) {
        self.values.reserve_exact(rows);
    }

    fn finish(&mut self, nulls: Option<NullBuffer>) -> Attempt<Column> {
        let values = spread(std::mem::take(&mut self.values), nulls.as_ref(), T::default());
        Ok(Column::Flat(from_storage(&self.data_type, values, nulls)?))
    }
}

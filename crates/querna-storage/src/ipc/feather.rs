//! Version 1 of Feather, which R and pandas wrote before Arrow had a format for files.
//!
//! A column is one array: a bitmap if it has NULLs, offsets if it is text, and values. A FlatBuffer at the end of the
//! file says where each lies.

use std::ops::Range;
use std::sync::Arc;
use std::task::{Poll, Waker};

use arrow::array::{ArrayData, ArrayRef, Int64Array, RecordBatch, RecordBatchOptions, make_array};
use arrow::buffer::Buffer;
use arrow::compute::{TakeOptions, cast, take};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimeUnit};
use querna_expr::{Batch, types};
use querna_source::flatbuffer::Record;
use querna_source::{Cursor, Failure, Morsels, Result, ScanRequest, Source};

use crate::error::Attempt;
use crate::files::{BatchCursor, InputFile, OpenFile, Prefetch, engine_schema};

pub(super) const MAGIC: &[u8] = b"FEA1";

/// A multiple of eight, so that a morsel starts at a byte of each bitmap.
const MORSEL_ROWS: u64 = 1 << 17;

const DAMAGED: &str = "its metadata is damaged or cut short";

/// Where the parts of an array lie.
#[derive(Debug)]
struct StoredArray {
    data_type: DataType,
    len: u64,
    nulls: Option<u64>,
    /// Their place, and the width of each.
    offsets: Option<(u64, u64)>,
    values: u64,
}

impl StoredArray {
    /// `meaning` is the type of the values if they are times. From version 2 on, each part is padded.
    fn of(array: Record, meaning: Option<DataType>, is_padded: bool, file_len: u64) -> Attempt<Self> {
        use DataType::*;
        const PLAIN: [DataType; 13] =
            [Boolean, Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float32, Float64, Utf8, Binary];
        let data_type = match (meaning, array.scalar(0), array.scalar(1)) {
            (Some(data_type), _, [0]) => data_type,
            (None, [code @ 0..13], [0]) => PLAIN[usize::from(code)].clone(),
            (None, [17], [0]) => LargeUtf8,
            (None, [18], [0]) => LargeBinary,
            (_, [code], [encoding]) => {
                let cause = format!("Feather's type {code} in encoding {encoding} is not supported");
                return Err(Failure::unsupported(cause).into());
            }
        };
        let [mut next, len, null_count] = [2, 3, 4].map(|field| u64::from_le_bytes(array.scalar(field)));
        if next > file_len || len / 8 > file_len {
            return Err(DAMAGED.into());
        }
        let mut take = |bytes: u64| {
            let start = next;
            next += if is_padded { bytes.next_multiple_of(8) } else { bytes };
            start
        };
        let nulls = (null_count > 0).then(|| take(len.div_ceil(8)));
        let offset_width = match data_type {
            Utf8 | Binary => Some(4),
            LargeUtf8 | LargeBinary => Some(8),
            _ => None,
        };
        let offsets = offset_width.map(|width| (take((len + 1) * width), width));
        Ok(Self { data_type, len, nulls, offsets, values: next })
    }

    /// The bytes that these rows are read from. Those of texts are known only from their offsets.
    fn ranges(&self, rows: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let bits = |start: u64| start + rows.start / 8..start + rows.end.div_ceil(8);
        let values = match (self.offsets, self.data_type.primitive_width()) {
            (Some((start, width)), _) => start + rows.start * width..start + (rows.end + 1) * width,
            (None, Some(width)) => self.values + rows.start * width as u64..self.values + rows.end * width as u64,
            (None, None) => bits(self.values),
        };
        self.nulls.map(bits).into_iter().chain([values])
    }

    fn read(&self, file: &OpenFile, rows: Range<u64>) -> Attempt<ArrayRef> {
        let len = rows.end - rows.start;
        let bytes = |start: u64, len: u64| file.bytes_at(start, len).map(Buffer::from);
        let bits = |start: u64| bytes(start + rows.start / 8, len.div_ceil(8));
        let mut data_type = self.data_type.clone();
        let buffers = match (self.offsets, data_type.primitive_width()) {
            (Some((start, width)), _) => {
                let offsets = file.bytes_at(start + rows.start * width, (len + 1) * width)?;
                let number = |bytes: &[u8]| bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte));
                let offsets: Vec<_> = offsets.chunks(width as usize).map(number).collect();
                let from_first: Vec<_> = offsets.iter().map(|offset| offset.wrapping_sub(offsets[0])).collect();
                data_type = if data_type.is_string() { DataType::LargeUtf8 } else { DataType::LargeBinary };
                let text = bytes(self.values.saturating_add(offsets[0]), from_first[len as usize])?;
                vec![from_first.into(), text]
            }
            (None, Some(width)) => vec![bytes(self.values + rows.start * width as u64, len * width as u64)?],
            (None, None) => vec![bits(self.values)?],
        };
        let data = ArrayData::builder(data_type).len(len as usize).buffers(buffers).align_buffers(true);
        Ok(make_array(data.null_bit_buffer(self.nulls.map(bits).transpose()?).build()?))
    }
}

#[derive(Debug)]
struct StoredColumn {
    name: String,
    values: StoredArray,
    /// What the values are codes for, in a categorical column.
    levels: Option<ArrayRef>,
}

impl StoredColumn {
    fn of(column: Record, is_padded: bool, file: &OpenFile) -> Attempt<Self> {
        use TimeUnit::*;
        let (name, values) = column.text(0).zip(column.record(1)).ok_or(DAMAGED)?;
        let details = || column.record(3).ok_or(DAMAGED);
        let unit = || {
            let [code] = details()?.scalar(0);
            [Second, Millisecond, Microsecond, Nanosecond].get(usize::from(code)).copied().ok_or(DAMAGED)
        };
        let (mut meaning, mut levels) = (None, None);
        match column.scalar(2) {
            [0] => {}
            [1] => {
                let stored = StoredArray::of(details()?.record(0).ok_or(DAMAGED)?, None, is_padded, file.len())?;
                let values = stored.read(file, 0..stored.len)?;
                levels = Some(cast(&values, &types::internal(values.data_type()))?);
            }
            [2] => {
                let zone = details()?.text(1).filter(|zone| !zone.is_empty());
                meaning = Some(DataType::Timestamp(unit()?, zone.map(Into::into)));
            }
            [3] => meaning = Some(DataType::Date32),
            [4] if unit()? < Microsecond => meaning = Some(DataType::Time32(unit()?)),
            [4] => meaning = Some(DataType::Time64(unit()?)),
            _ => return Err(DAMAGED.into()),
        }
        Ok(Self { name: name.to_owned(), values: StoredArray::of(values, meaning, is_padded, file.len())?, levels })
    }

    fn field(&self) -> Field {
        let data_type = self.levels.as_ref().map_or(&self.values.data_type, |levels| levels.data_type());
        Field::new(&self.name, data_type.clone(), true)
    }

    fn read(&self, file: &OpenFile, rows: Range<u64>) -> Attempt<ArrayRef> {
        let values = self.values.read(file, rows)?;
        let Some(levels) = &self.levels else { return Ok(values) };
        let codes = Int64Array::from(cast(&values, &DataType::Int64)?.to_data());
        Ok(take(levels, &codes, Some(TakeOptions { check_bounds: true }))?)
    }
}

#[derive(Debug)]
pub(super) struct FeatherTable {
    input: InputFile,
    schema: SchemaRef,
    columns: Vec<StoredColumn>,
    rows: u64,
}

impl FeatherTable {
    pub(super) fn read(input: &InputFile, file: &OpenFile) -> Attempt<Self> {
        let end = file.len().checked_sub(8).ok_or(DAMAGED)?;
        let tail = file.bytes_at(end, 8)?;
        let len = tail.first_chunk().filter(|_| tail.ends_with(MAGIC)).ok_or(DAMAGED)?;
        let len = u64::from(u32::from_le_bytes(*len));
        let bytes = file.bytes_at(end.checked_sub(len).ok_or(DAMAGED)?, len)?;
        let table = Record::root(&bytes).ok_or(DAMAGED)?;
        let (rows, is_padded) = (u64::from_le_bytes(table.scalar(1)), i32::from_le_bytes(table.scalar(3)) >= 2);
        let columns = table.records(2).ok_or(DAMAGED)?.into_iter();
        let columns = columns.map(|column| StoredColumn::of(column, is_padded, file)).collect::<Attempt<Vec<_>>>()?;
        if columns.is_empty() || columns.iter().any(|column| column.values.len != rows) {
            return Err("it has no columns, or they differ in length".into());
        }
        let schema = engine_schema(&Schema::new(columns.iter().map(StoredColumn::field).collect::<Vec<_>>()));
        Ok(Self { input: input.clone(), schema, columns, rows })
    }

    fn rows_of(&self, morsel: usize) -> Range<u64> {
        let start = morsel as u64 * MORSEL_ROWS;
        start..self.rows.min(start + MORSEL_ROWS)
    }
}

impl Source for FeatherTable {
    fn describe(&self) -> String {
        format!("arrow '{}'", self.input.path().display())
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn estimated_rows(&self) -> f64 {
        self.rows as f64
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Result<Arc<dyn Morsels>> {
        let prefetch = |morsel| {
            let arrays = request.columns.iter().map(|(column, _)| &self.columns[*column].values);
            Prefetch::plan(&self.input, arrays.flat_map(|array| array.ranges(self.rows_of(morsel))))
        };
        let prefetches = (0..self.rows.div_ceil(MORSEL_ROWS) as usize).map(prefetch).collect();
        Ok(Arc::new(FeatherScan { table: self, request, prefetches }))
    }
}

struct FeatherScan {
    table: Arc<FeatherTable>,
    request: ScanRequest,
    /// For each morsel of a remote file.
    prefetches: Vec<Option<Prefetch>>,
}

impl FeatherScan {
    fn batch(&self, file: &OpenFile, rows: Range<u64>) -> Attempt<RecordBatch> {
        let options = RecordBatchOptions::new().with_row_count(Some((rows.end - rows.start) as usize));
        let columns =
            self.request.columns.iter().map(|(column, _)| self.table.columns[*column].read(file, rows.clone()));
        let columns = columns.collect::<Attempt<Vec<_>>>()?;
        let fields: Vec<_> = columns.iter().map(|values| Field::new("", values.data_type().clone(), true)).collect();
        Ok(RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), columns, &options)?)
    }
}

impl Morsels for FeatherScan {
    fn count(&self) -> usize {
        self.prefetches.len()
    }

    fn cursor_bytes(&self) -> usize {
        self.request.columns.len() * size_of::<u128>() * MORSEL_ROWS.min(self.table.rows) as usize
    }

    fn poll(&self, morsel: usize, waker: &Waker) -> Poll<()> {
        self.prefetches[morsel].as_ref().map_or(Poll::Ready(()), |prefetch| prefetch.poll(waker))
    }

    fn open(self: Arc<Self>, morsel: usize) -> Result<Box<dyn Cursor>> {
        let (input, mut rows) = (self.table.input.clone(), Some(self.table.rows_of(morsel)));
        let file = input.open_with(self.prefetches[morsel].as_ref())?;
        let batch_rows = self.request.batch_rows;
        Ok(BatchCursor::boxed(&input, file.clone(), batch_rows, move || {
            rows.take().map(|rows| Ok(Batch::import(&self.batch(&file, rows)?)?)).transpose()
        }))
    }
}

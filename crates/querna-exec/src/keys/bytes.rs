//! The general layout: keys of any types as strings of bytes.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray, StringViewArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use querna_expr::canonical;
use querna_kernels::hash::murmur3_strings;
use querna_kernels::murmur3::Variant;
use querna_source::Result;

/// Byte strings laid end to end.
#[derive(Clone)]
pub(crate) struct ByteKeys {
    /// Where each starts, and where the last ends.
    offsets: Vec<usize>,
    bytes: Vec<u8>,
}

impl Default for ByteKeys {
    fn default() -> Self {
        Self::with_capacity(0, 0)
    }
}

impl ByteKeys {
    pub(crate) fn len(&self) -> usize {
        self.offsets.len() - 1
    }

    pub(crate) fn memory_size(&self) -> usize {
        self.bytes.len() + size_of_val(&self.offsets[1..])
    }

    #[inline]
    pub(crate) fn get(&self, row: usize) -> &[u8] {
        &self.bytes[self.offsets[row]..self.offsets[row + 1]]
    }

    #[inline]
    pub(crate) fn push(&mut self, key: &[u8]) {
        self.bytes.extend_from_slice(key);
        self.offsets.push(self.bytes.len());
    }

    /// The keys of these rows.
    pub(crate) fn take(&self, rows: &[u32]) -> Self {
        // Finding all places first lets their cache misses overlap.
        let keys: Vec<_> = rows.iter().map(|&row| self.get(row as usize)).collect();
        let mut taken = Self::with_capacity(rows.len(), keys.iter().map(|key| key.len()).sum());
        keys.into_iter().for_each(|key| taken.push(key));
        taken
    }

    pub(crate) fn append(&mut self, other: &Self) {
        self.offsets.extend(other.offsets[1..].iter().map(|end| self.bytes.len() + end));
        self.bytes.extend_from_slice(&other.bytes);
    }

    fn with_capacity(keys: usize, bytes: usize) -> Self {
        let mut offsets = Vec::with_capacity(keys + 1);
        offsets.push(0);
        Self { offsets, bytes: Vec::with_capacity(bytes) }
    }

    pub(crate) fn iter(&self, rows: Range<usize>) -> impl Iterator<Item = &[u8]> {
        rows.map(|row| self.get(row))
    }

    pub(crate) fn hashes(&self, rows: Range<usize>, variant: Variant) -> Vec<u32> {
        self.seeded_hashes(rows, variant, 0)
    }

    pub(crate) fn seeded_hashes(&self, rows: Range<usize>, variant: Variant, seed: u32) -> Vec<u32> {
        murmur3_strings(variant, &self.bytes, &self.offsets[rows.start..=rows.end], seed)
    }
}

impl<'a> FromIterator<&'a [u8]> for ByteKeys {
    fn from_iter<I: IntoIterator<Item = &'a [u8]>>(keys: I) -> Self {
        let mut all = Self::default();
        keys.into_iter().for_each(|key| all.push(key));
        all
    }
}

/// A text's bytes, or for NULL a byte that no UTF-8 holds.
fn text_key(text: Option<&str>) -> &[u8] {
    text.map_or(&[0xFF], str::as_bytes)
}

/// How columns become bytes. Bytes order as the values do, with NULL last.
#[derive(Clone)]
pub(crate) enum ByteLayout {
    /// One text column is its own bytes.
    Text,
    /// Arrow's row format.
    Rows(Arc<RowConverter>),
}

impl ByteLayout {
    pub(crate) fn new(types: &[DataType]) -> Result<Self> {
        if types == [DataType::Utf8View] {
            return Ok(Self::Text);
        }
        let options = arrow::compute::SortOptions { descending: false, nulls_first: false };
        let fields = types.iter().map(|data_type| SortField::new_with_options(data_type.clone(), options));
        Ok(Self::Rows(Arc::new(RowConverter::new(fields.collect())?)))
    }

    pub(crate) fn encode(&self, arrays: &[ArrayRef]) -> Result<ByteKeys> {
        Ok(match self {
            Self::Text => {
                let texts = arrays[0].as_string_view();
                let bytes = texts.lengths().map(|length| length as usize).sum();
                let mut keys = ByteKeys::with_capacity(texts.len(), bytes);
                texts.iter().for_each(|text| keys.push(text_key(text)));
                keys
            }
            Self::Rows(converter) => {
                let arrays = arrays.iter().map(canonical).collect::<Result<Vec<_>, _>>()?;
                converter.convert_columns(&arrays)?.iter().map(|row| row.data()).collect()
            }
        })
    }

    /// As [`decode`](Self::decode). Text with no NULL is checked and copied in one piece.
    pub(crate) fn decode_all(&self, keys: &ByteKeys) -> Result<Vec<ArrayRef>> {
        if matches!(self, Self::Text) && keys.bytes.len() < i32::MAX as usize {
            let offsets = OffsetBuffer::new(keys.offsets.iter().map(|&offset| offset as i32).collect());
            if let Ok(texts) = StringArray::try_new(offsets, keys.bytes.clone().into(), None) {
                return Ok(vec![Arc::new(StringViewArray::from(&texts))]);
            }
        }
        self.decode(keys.iter(0..keys.len()))
    }

    pub(crate) fn decode<'a>(&self, keys: impl Iterator<Item = &'a [u8]>) -> Result<Vec<ArrayRef>> {
        Ok(match self {
            Self::Text => vec![Arc::new(keys.map(|key| str::from_utf8(key).ok()).collect::<StringViewArray>())],
            Self::Rows(converter) => {
                let parser = converter.parser();
                converter.convert_rows(keys.map(|key| parser.parse(key)))?
            }
        })
    }
}

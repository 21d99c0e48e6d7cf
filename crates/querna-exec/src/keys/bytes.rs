//! The general layout: keys of any types as strings of bytes.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, NullBufferBuilder};
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use querna_expr::canonical;
use querna_expr::padded::{Padded, PaddedTexts, SLACK};
use querna_expr::texts::from_offsets;
use querna_kernels::hash::murmur3_strings;
use querna_kernels::murmur3::Variant;
use querna_kernels::simd::prefetch;
use querna_source::{Error, Result};

use super::records::RecordLayout;

/// How many keys ahead of its copy one is requested.
const PREFETCH_KEYS: usize = 16;

/// Byte strings laid end to end.
#[derive(Clone)]
pub(crate) struct ByteKeys {
    /// Where each starts, and where the last ends.
    pub(super) offsets: Vec<usize>,
    pub(super) bytes: Vec<u8>,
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
    pub(super) fn padded(&self, row: usize) -> Padded<'_> {
        Padded::new(&self.bytes[self.offsets[row]..], self.offsets[row + 1] - self.offsets[row])
    }

    #[inline(always)]
    pub(super) fn push(&mut self, key: Padded) {
        key.append_to(&mut self.bytes);
        self.offsets.push(self.bytes.len());
    }

    /// The keys of these rows.
    pub(crate) fn take(&self, rows: &[u32]) -> Self {
        let len = |&row: &u32| self.offsets[row as usize + 1] - self.offsets[row as usize];
        let mut taken = Self::with_capacity(rows.len(), rows.iter().map(len).sum());
        for (place, &row) in rows.iter().enumerate() {
            if let Some(&later) = rows.get(place + PREFETCH_KEYS) {
                let key = self.bytes.as_ptr().wrapping_add(self.offsets[later as usize]);
                [key, key.wrapping_add(SLACK)].into_iter().for_each(prefetch);
            }
            taken.push(self.padded(row as usize));
        }
        taken
    }

    pub(crate) fn append(&mut self, other: &Self) {
        self.offsets.extend(other.offsets[1..].iter().map(|end| self.bytes.len() + end));
        self.bytes.extend_from_slice(&other.bytes);
    }

    /// No keys, and room for a few more than these.
    pub(super) fn same_room(&self) -> Self {
        Self::with_capacity(self.len() + self.len() / 8, self.bytes.len() + self.bytes.len() / 8)
    }

    pub(super) fn with_capacity(keys: usize, bytes: usize) -> Self {
        let mut offsets = Vec::with_capacity(keys + 1);
        offsets.push(0);
        Self { offsets, bytes: Vec::with_capacity(bytes + SLACK) }
    }

    pub(crate) fn iter(&self, rows: Range<usize>) -> impl Iterator<Item = &[u8]> {
        rows.map(|row| self.get(row))
    }

    pub(crate) fn hashes(&self, variant: Variant, seed: u32) -> Vec<u32> {
        murmur3_strings(variant, &self.bytes, &self.offsets, seed)
    }
}

impl<'a> FromIterator<&'a [u8]> for ByteKeys {
    fn from_iter<I: IntoIterator<Item = &'a [u8]>>(keys: I) -> Self {
        let mut all = Self::default();
        keys.into_iter().for_each(|key| all.push(key.into()));
        all
    }
}

/// The key of a text that is NULL. No UTF-8 holds this byte.
const NO_TEXT: &[u8] = &[0xFF];

pub(super) fn not_text() -> Error {
    Error::internal("a key's text is not UTF-8")
}

/// How columns become bytes.
#[derive(Clone)]
pub(crate) enum ByteLayout {
    /// One text column is its own bytes.
    Text,
    /// Arrow's row format.
    Rows(Arc<RowConverter>),
    Records(RecordLayout),
}

impl ByteLayout {
    /// For keys that are only tested for equality.
    pub(crate) fn unordered(types: &[DataType]) -> Result<Self> {
        match RecordLayout::new(types).filter(|_| types.len() > 1) {
            Some(records) => Ok(Self::Records(records)),
            None => Self::new(types),
        }
    }

    /// The bytes order as the values do, with NULL last.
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
                let (texts, rows) = (PaddedTexts::new(arrays[0].as_string_view()), arrays[0].len());
                let mut keys = ByteKeys::with_capacity(rows, texts.total_len() + arrays[0].null_count());
                for row in 0..rows {
                    keys.push(if texts.is_null(row) { NO_TEXT.into() } else { texts.get(row) });
                }
                keys
            }
            Self::Records(records) => records.encode(arrays)?,
            Self::Rows(converter) => {
                let arrays = arrays.iter().map(canonical).collect::<Result<Vec<_>, _>>()?;
                converter.convert_columns(&arrays)?.iter().map(|row| row.data()).collect()
            }
        })
    }

    /// As [`decode`](Self::decode). Text with no NULL is checked and copied in one piece.
    pub(crate) fn decode_all(&self, keys: &ByteKeys) -> Result<Vec<ArrayRef>> {
        match self {
            Self::Records(records) => records.decode(keys),
            Self::Text if let Some(texts) = from_offsets(keys.bytes.clone(), &keys.offsets, None) => Ok(vec![texts]),
            _ => self.decode(keys.iter(0..keys.len())),
        }
    }

    pub(crate) fn decode<'a>(&self, keys: impl Iterator<Item = &'a [u8]>) -> Result<Vec<ArrayRef>> {
        Ok(match self {
            Self::Text => {
                let (mut texts, mut valid) = (ByteKeys::default(), NullBufferBuilder::new(0));
                for key in keys {
                    valid.append(key != NO_TEXT);
                    texts.push(if key == NO_TEXT { &[] } else { key }.into());
                }
                vec![from_offsets(texts.bytes, &texts.offsets, valid.finish()).ok_or_else(not_text)?]
            }
            Self::Records(records) => records.decode(&keys.collect())?,
            Self::Rows(converter) => {
                let parser = converter.parser();
                converter.convert_rows(keys.map(|key| parser.parse(key)))?
            }
        })
    }
}

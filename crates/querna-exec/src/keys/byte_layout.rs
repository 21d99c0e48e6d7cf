//! The general layout, which turns columns of any types into strings of bytes, and back.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, NullBufferBuilder};
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use querna_expr::canonical;
use querna_expr::padded::PaddedTexts;
use querna_expr::texts::from_offsets;
use querna_source::Result;

use super::bytes::{ByteKeys, not_text};
use super::records::RecordLayout;

/// The key of a text that is NULL. No UTF-8 holds this byte.
const NO_TEXT: &[u8] = &[0xFF];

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

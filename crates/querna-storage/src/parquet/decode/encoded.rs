//! The values of an open page, in one of the few forms that a [`Values`] takes.

use parquet::basic::Type;
use parquet::schema::types::ColumnDescriptor;

use super::hybrid::Hybrid;
use super::pages::PageBytes;
use super::{Picks, Unsupported, Values, delta, header};
use crate::error::Attempt;

#[derive(Clone)]
pub(super) enum Encoded {
    Plain(PageBytes),
    /// Codes into the dictionary, or booleans.
    Codes(Hybrid),
    /// Texts side by side, whose lengths stand apart in four bytes each.
    Sized {
        lengths: PageBytes,
        bytes: PageBytes,
    },
}

impl Encoded {
    pub(super) fn new(column: &ColumnDescriptor, encoding: usize, mut bytes: PageBytes) -> Attempt<Self> {
        let width = match column.physical_type() {
            Type::INT32 | Type::FLOAT => 4,
            Type::INT64 | Type::DOUBLE => 8,
            Type::FIXED_LEN_BYTE_ARRAY => usize::try_from(column.type_length())?,
            _ => 0,
        };
        Ok(match (encoding, column.physical_type()) {
            // A page of NULLs may have nothing here.
            _ if bytes.len() == 0 && encoding != header::PLAIN => Self::Codes(Hybrid::new(bytes, 0)?),
            (header::PLAIN, Type::BOOLEAN) => Self::Codes(Hybrid::of_bits(bytes)),
            (header::RLE, Type::BOOLEAN) => Self::Codes(Hybrid::new(bytes.split_sized()?, 1)?),
            (_, Type::BOOLEAN) => return Err(Unsupported.into()),
            (header::PLAIN, _) => Self::Plain(bytes),
            (header::PLAIN_DICTIONARY | header::RLE_DICTIONARY, _) => {
                let bits = bytes.split_front(1).map_or(0, |bits| bits.bytes()[0]);
                Self::Codes(Hybrid::new(bytes, bits)?)
            }
            (header::DELTA_BINARY_PACKED, Type::INT32 | Type::INT64) => {
                Self::Plain(delta::integers(&mut bytes, width)?)
            }
            (header::DELTA_LENGTH_BYTE_ARRAY, Type::BYTE_ARRAY) => {
                Self::Sized { lengths: delta::integers(&mut bytes, 4)?, bytes }
            }
            (header::DELTA_BYTE_ARRAY, Type::BYTE_ARRAY) => {
                delta::prefixed(bytes).map(|(lengths, bytes)| Self::Sized { lengths, bytes })?
            }
            (header::BYTE_STREAM_SPLIT, _) if width > 0 && bytes.len().is_multiple_of(width) => {
                Self::Plain(delta::unsplit(&bytes, width))
            }
            _ => return Err(Unsupported.into()),
        })
    }

    /// Moves past the next values, and gives the picked ones to `values`.
    pub(super) fn take(&mut self, picks: Picks, values: &mut dyn Values) -> Attempt<()> {
        match self {
            Self::Plain(bytes) => values.plain(bytes, picks),
            Self::Codes(codes) if picks.wanted() == 0 => codes.read(picks, &mut Vec::new()),
            Self::Codes(codes) => values.coded(codes, picks),
            Self::Sized { lengths, bytes } => values.sized(lengths, bytes, picks),
        }
    }
}

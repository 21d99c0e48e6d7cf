//! Chooses a rung for a set of key columns, and encodes batches for it.

use std::ops::RangeInclusive;

use arrow::array::ArrayRef;
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use querna_expr::Column;
use querna_source::{ColumnStatistics, Failure, Result};

use super::packed::{Field, Word};
use super::{ByteKeys, ByteLayout, Keys, mixed_layouts};

/// The values of a key column that need a code.
#[derive(Clone)]
pub(crate) struct KeyColumn {
    pub(crate) data_type: DataType,
    pub(crate) range: Option<RangeInclusive<i128>>,
    pub(crate) dictionary: Option<ArrayRef>,
    pub(crate) nullable: bool,
    /// Whether values get codes as they come, so that text can be packed with the other columns.
    pub(crate) is_numbered: bool,
}

impl KeyColumn {
    pub(crate) fn new(data_type: &DataType, known: ColumnStatistics) -> Self {
        Self {
            data_type: data_type.clone(),
            range: known.range,
            dictionary: known.dictionary,
            nullable: !known.never_null,
            is_numbered: false,
        }
    }
}

/// Encodes key columns. Clones give equal keys for equal values.
#[derive(Clone)]
pub(crate) struct Encoder(Layout);

#[derive(Clone)]
enum Layout {
    Packed { fields: Vec<Field>, bits: u32 },
    Bytes { layout: ByteLayout, nullable: Vec<bool> },
}

impl Encoder {
    pub(crate) fn new(columns: &[KeyColumn]) -> Result<Self> {
        let fields = columns.iter().map(Field::new).collect::<Result<Option<Vec<_>>>>()?;
        if let Some(mut fields) =
            fields.filter(|fields| fields.iter().map(|field| field.bits).sum::<u32>() <= u128::BITS)
        {
            let mut bits = 0;
            for field in fields.iter_mut().filter(|field| field.bits > 0) {
                field.shift = bits;
                bits += field.bits;
            }
            return Ok(Self(Layout::Packed { fields, bits }));
        }
        let types: Vec<_> = columns.iter().map(|column| column.data_type.clone()).collect();
        let nullable = columns.iter().map(|column| column.nullable).collect();
        Ok(Self(Layout::Bytes { layout: ByteLayout::new(&types)?, nullable }))
    }

    /// A number above every key, if keys are 32-bit words.
    pub(crate) fn domain(&self) -> Option<usize> {
        let Layout::Packed { fields, bits: ..=32 } = &self.0 else { return None };
        usize::try_from(fields.iter().map(|field| field.top_code() << field.shift).sum::<u128>() + 1).ok()
    }

    /// The rung, for `EXPLAIN ANALYZE`.
    pub(crate) fn describe(&self) -> String {
        match &self.0 {
            Layout::Packed { bits, .. } => format!("keys packed into {bits} bits"),
            Layout::Bytes { .. } => "general keys".into(),
        }
    }

    pub(crate) fn no_keys(&self) -> Keys {
        self.zeroed(0)
    }

    fn zeroed(&self, rows: usize) -> Keys {
        match self.0 {
            Layout::Packed { bits: ..=32, .. } => Keys::Narrow(vec![0; rows]),
            Layout::Packed { bits: ..=64, .. } => Keys::Word(vec![0; rows]),
            Layout::Packed { .. } => Keys::Wide(vec![0; rows]),
            Layout::Bytes { .. } => Keys::Bytes(ByteKeys::default()),
        }
    }

    /// The keys, and which rows have one, unless all do. The other rows' keys are arbitrary but within the domain.
    pub(crate) fn try_encode(&mut self, columns: &[Column], rows: usize) -> Result<(Keys, Option<NullBuffer>)> {
        fn pack<W: Word>(fields: &mut [Field], columns: &[Column], keys: &mut [W]) -> Result<Option<NullBuffer>> {
            fields.iter_mut().zip(columns).try_fold(None, |coded, (field, column)| {
                Ok(NullBuffer::union(coded.as_ref(), field.pack(column, keys)?.as_ref()))
            })
        }
        let mut keys = self.zeroed(rows);
        let coded = match (&mut self.0, &mut keys) {
            (Layout::Packed { fields, .. }, Keys::Narrow(keys)) => pack(fields, columns, keys)?,
            (Layout::Packed { fields, .. }, Keys::Word(keys)) => pack(fields, columns, keys)?,
            (Layout::Packed { fields, .. }, Keys::Wide(keys)) => pack(fields, columns, keys)?,
            (Layout::Bytes { layout, nullable }, Keys::Bytes(keys)) => {
                *keys = layout.encode(&columns.iter().map(Column::to_array).collect::<Result<Vec<_>, _>>()?)?;
                let required = columns.iter().zip(nullable).filter(|(_, nullable)| !**nullable);
                required.fold(None, |coded, (column, _)| NullBuffer::union(coded.as_ref(), column.nulls().as_ref()))
            }
            _ => return Err(mixed_layouts()),
        };
        Ok((keys, coded.filter(|coded| coded.null_count() > 0)))
    }

    /// The keys of columns that were promised to fit.
    pub(crate) fn encode(&mut self, columns: &[Column], rows: usize) -> Result<Keys> {
        match self.try_encode(columns, rows)? {
            (keys, None) => Ok(keys),
            _ => Err(Failure::damaged("a key lies outside the bounds that its table's statistics give").into()),
        }
    }

    /// The columns that `keys` were made from.
    pub(crate) fn decode(&self, keys: &Keys) -> Result<Vec<Column>> {
        match (&self.0, keys) {
            (Layout::Packed { fields, .. }, Keys::Narrow(keys)) => {
                fields.iter().map(|field| field.unpack(keys)).collect()
            }
            (Layout::Packed { fields, .. }, Keys::Word(keys)) => {
                fields.iter().map(|field| field.unpack(keys)).collect()
            }
            (Layout::Packed { fields, .. }, Keys::Wide(keys)) => {
                fields.iter().map(|field| field.unpack(keys)).collect()
            }
            (Layout::Bytes { layout, .. }, Keys::Bytes(keys)) => {
                Ok(layout.decode_all(keys)?.into_iter().map(Column::Flat).collect())
            }
            _ => Err(mixed_layouts()),
        }
    }
}

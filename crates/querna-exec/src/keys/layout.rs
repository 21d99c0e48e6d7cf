//! Chooses a layout for a set of key columns, and encodes batches for it.

use std::ops::RangeInclusive;

use arrow::array::ArrayRef;
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use querna_expr::Column;
use querna_kernels::murmur3::Variant;
use querna_source::{ColumnStatistics, Failure, Result};

use super::packed::{BitField, Word};
use super::{ByteKeys, ByteLayout, EncodedKeys, HashedKeys, mixed_layouts};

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
pub(crate) struct Encoder(KeyLayout);

#[derive(Clone)]
enum KeyLayout {
    Packed { fields: Vec<BitField>, bits: u32 },
    Bytes { layout: ByteLayout, nullable: Vec<bool>, variant: Variant },
}

impl Encoder {
    /// The variants of Murmur3 differ only on byte strings.
    pub(crate) fn new(columns: &[KeyColumn], variant: Variant) -> Result<Self> {
        let fields = columns.iter().map(BitField::new).collect::<Result<Option<Vec<_>>>>()?;
        let fit_one_word = |fields: &Vec<BitField>| fields.iter().map(|field| field.bits).sum::<u32>() <= u128::BITS;
        if let Some(mut fields) = fields.filter(fit_one_word) {
            let mut bits = 0;
            for field in fields.iter_mut().filter(|field| field.bits > 0) {
                field.shift = bits;
                bits += field.bits;
            }
            return Ok(Self(KeyLayout::Packed { fields, bits }));
        }
        let types: Vec<_> = columns.iter().map(|column| column.data_type.clone()).collect();
        let nullable = columns.iter().map(|column| column.nullable).collect();
        Ok(Self(KeyLayout::Bytes { layout: ByteLayout::unordered(&types)?, nullable, variant }))
    }

    /// A number above every key, if keys are 32-bit words.
    pub(crate) fn domain(&self) -> Option<usize> {
        let KeyLayout::Packed { fields, bits: ..=32 } = &self.0 else { return None };
        let top_key: u128 = fields.iter().map(|field| field.top_code() << field.shift).sum();
        usize::try_from(top_key + 1).ok()
    }

    /// The bytes of the values that have been given codes so far. Clones share them.
    pub(crate) fn memory_size(&self) -> usize {
        let KeyLayout::Packed { fields, .. } = &self.0 else { return 0 };
        fields.iter().map(BitField::memory_size).sum()
    }

    /// The layout, for `EXPLAIN ANALYZE`.
    pub(crate) fn describe(&self) -> String {
        match &self.0 {
            KeyLayout::Packed { bits, .. } => format!("keys packed into {bits} bits"),
            KeyLayout::Bytes { .. } => "general keys".into(),
        }
    }

    pub(crate) fn no_keys(&self) -> EncodedKeys {
        self.zeroed(0)
    }

    fn zeroed(&self, rows: usize) -> EncodedKeys {
        match self.0 {
            KeyLayout::Packed { bits: ..=32, .. } => EncodedKeys::Narrow(vec![0; rows]),
            KeyLayout::Packed { bits: ..=64, .. } => EncodedKeys::Word(vec![0; rows]),
            KeyLayout::Packed { .. } => EncodedKeys::Wide(vec![0; rows]),
            KeyLayout::Bytes { variant, .. } => EncodedKeys::Bytes(HashedKeys::new(ByteKeys::default(), variant)),
        }
    }

    /// The keys, and which rows have one, unless all do. The other rows' keys are arbitrary but within the domain.
    pub(crate) fn try_encode(&mut self, columns: &[Column], rows: usize) -> Result<(EncodedKeys, Option<NullBuffer>)> {
        fn pack<W: Word>(fields: &mut [BitField], columns: &[Column], keys: &mut [W]) -> Result<Option<NullBuffer>> {
            fields.iter_mut().zip(columns).try_fold(None, |coded, (field, column)| {
                Ok(NullBuffer::union(coded.as_ref(), field.pack(column, keys)?.as_ref()))
            })
        }
        let mut keys = self.zeroed(rows);
        let coded = match (&mut self.0, &mut keys) {
            (KeyLayout::Packed { fields, .. }, EncodedKeys::Narrow(keys)) => pack(fields, columns, keys)?,
            (KeyLayout::Packed { fields, .. }, EncodedKeys::Word(keys)) => pack(fields, columns, keys)?,
            (KeyLayout::Packed { fields, .. }, EncodedKeys::Wide(keys)) => pack(fields, columns, keys)?,
            (KeyLayout::Bytes { layout, nullable, variant }, EncodedKeys::Bytes(keys)) => {
                let arrays = columns.iter().map(Column::to_array).collect::<Result<Vec<_>, _>>()?;
                *keys = HashedKeys::new(layout.encode(&arrays)?, *variant);
                let required = columns.iter().zip(nullable).filter(|(_, nullable)| !**nullable);
                required.fold(None, |coded, (column, _)| NullBuffer::union(coded.as_ref(), column.nulls().as_ref()))
            }
            _ => return Err(mixed_layouts()),
        };
        Ok((keys, coded.filter(|coded| coded.null_count() > 0)))
    }

    /// The keys of columns that were promised to fit.
    pub(crate) fn encode(&mut self, columns: &[Column], rows: usize) -> Result<EncodedKeys> {
        match self.try_encode(columns, rows)? {
            (keys, None) => Ok(keys),
            _ => Err(Failure::damaged("a key lies outside the bounds that its table's statistics give").into()),
        }
    }

    /// The columns that `keys` were made from.
    pub(crate) fn decode(&self, keys: &EncodedKeys) -> Result<Vec<Column>> {
        match (&self.0, keys) {
            (KeyLayout::Packed { fields, .. }, EncodedKeys::Narrow(keys)) => {
                fields.iter().map(|field| field.unpack(keys)).collect()
            }
            (KeyLayout::Packed { fields, .. }, EncodedKeys::Word(keys)) => {
                fields.iter().map(|field| field.unpack(keys)).collect()
            }
            (KeyLayout::Packed { fields, .. }, EncodedKeys::Wide(keys)) => {
                fields.iter().map(|field| field.unpack(keys)).collect()
            }
            (KeyLayout::Bytes { layout, .. }, EncodedKeys::Bytes(keys)) => {
                Ok(layout.decode_all(&keys.strings)?.into_iter().map(Column::Flat).collect())
            }
            _ => Err(mixed_layouts()),
        }
    }
}

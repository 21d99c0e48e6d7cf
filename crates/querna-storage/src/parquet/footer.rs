//! A file's metadata: checked once, and kept while the file is unchanged.

use std::sync::{Arc, OnceLock};

use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::basic::ConvertedType;
use parquet::file::metadata::{
    ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy,
    RowGroupMetaData,
};
use querna_source::prune::Zone;
use querna_source::{ColumnStatistics, Failure, FailureKind, Result};

use super::decode::{names_encryption, schema_depth};
use super::retype::Bytes;
use super::{intervals, retype, zones};
use crate::amend::Amendments;
use crate::error::{Attempt, InFile, guarded};
use crate::files::{FileCache, InputFile, OpenFile, engine_schema};

/// For each way to read bytes.
static FOOTERS: [FileCache<Footer>; 2] = [const { FileCache::new() }; 2];

#[derive(Debug)]
pub(super) struct Footer {
    pub arrow: ArrowReaderMetadata,
    pub schema: SchemaRef,
    pub columns: Vec<ColumnFacts>,
    /// The rows in each row group.
    pub group_rows: Vec<usize>,
    pub rows: usize,
}

#[derive(Debug, Default)]
pub(super) struct ColumnFacts {
    /// The column's position among Parquet's leaves, if it is not nested.
    pub leaf: Option<usize>,
    /// Its first leaf, if that lies within one list.
    list_leaf: Option<usize>,
    /// Whether it holds intervals, at any depth.
    pub has_intervals: bool,
    pub amendments: Option<Amendments>,
    zones: OnceLock<Vec<Zone>>,
    pub statistics: OnceLock<ColumnStatistics>,
}

impl Footer {
    pub(super) fn of(input: &InputFile, bytes: Bytes) -> Result<Arc<Self>> {
        FOOTERS[bytes as usize].get(input, || {
            let file = input.open()?;
            let footer = guarded(|| Self::read(&file, bytes)).reading(input.path())?;
            Ok((footer.metadata().memory_size(), footer))
        })
    }

    fn read(file: &OpenFile, bytes: Bytes) -> Attempt<Self> {
        let options = ParquetMetaDataOptions::new().with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
        let metadata = ParquetMetaDataReader::decode_metadata_with_options(&checked_bytes(file)?, Some(&options))
            .map_err(|error| {
                Failure::of(error, FailureKind::Damaged)
                    .within("its footer is damaged, or has fields of its writer's own")
            })?;
        file.check_unchanged()?;
        let (arrow, amendments) = retype::columns(Arc::new(metadata), bytes)?;
        let arrow = super::categoricals::with_labels(arrow, file)?;
        let (mut fields, leaves) = (arrow.schema().fields().to_vec(), arrow.parquet_schema());
        if fields.is_empty() || fields.len() != leaves.root_schema().get_fields().len() {
            return Err("it has no columns, or an empty group of them".into());
        }
        let mut columns: Vec<_> = fields.iter().map(|_| ColumnFacts::default()).collect();
        for (column, amendments) in amendments.into_iter().enumerate().filter_map(|(column, it)| Some((column, it?))) {
            fields[column] = Arc::new(amendments.field.clone());
            columns[column].amendments = Some(amendments);
        }
        for (leaf, descriptor) in leaves.columns().iter().enumerate() {
            let column = leaves.get_column_root_idx(leaf);
            columns[column].has_intervals |= descriptor.converted_type() == ConvertedType::INTERVAL;
            if leaves.get_column_root(leaf).is_primitive() && descriptor.max_rep_level() == 0 {
                columns[column].leaf = Some(leaf);
            } else if descriptor.max_rep_level() == 1 {
                columns[column].list_leaf.get_or_insert(leaf);
            }
        }
        for (field, _) in fields.iter_mut().zip(&columns).filter(|(_, column)| column.has_intervals) {
            *field = Arc::new(field.as_ref().clone().with_data_type(intervals::with_months(field.data_type())));
        }
        let group_rows = arrow.metadata().row_groups().iter().map(checked_rows).collect::<Option<Vec<_>>>();
        let group_rows =
            group_rows.ok_or("its footer is damaged: the counts or offsets of a row group are impossible")?;
        Ok(Self {
            rows: group_rows.iter().sum(),
            schema: engine_schema(&Schema::new(fields)),
            arrow,
            columns,
            group_rows,
        })
    }

    pub(super) fn metadata(&self) -> &ParquetMetaData {
        self.arrow.metadata()
    }

    /// The chunk of a flat column in one row group.
    pub(super) fn chunk(&self, group: usize, column: usize) -> Option<&ColumnChunkMetaData> {
        self.metadata().row_group(group).columns().get(self.columns[column].leaf?)
    }

    /// The leaf and the item of a column that is a list of flat values.
    pub(super) fn flat_list(&self, column: usize) -> Option<(usize, &FieldRef)> {
        let DataType::List(item) = self.stored_type(column) else { return None };
        Some((self.columns[column].list_leaf?, item)).filter(|_| !item.data_type().is_nested())
    }

    /// The leaves that hold these columns.
    pub(super) fn leaves_of(&self, columns: &[usize]) -> Vec<usize> {
        let (leaves, mut is_wanted) = (self.arrow.parquet_schema(), vec![false; self.columns.len()]);
        columns.iter().for_each(|&column| is_wanted[column] = true);
        (0..leaves.num_columns()).filter(|&leaf| is_wanted[leaves.get_column_root_idx(leaf)]).collect()
    }

    /// The chunks of these leaves in one row group.
    pub(super) fn chunks(&self, group: usize, leaves: &[usize]) -> impl Iterator<Item = &ColumnChunkMetaData> {
        let chunks = self.metadata().row_group(group).columns();
        leaves.iter().filter_map(|&leaf| chunks.get(leaf))
    }

    /// The type that a column's values have before any amendment.
    pub(super) fn stored_type(&self, column: usize) -> &DataType {
        let schema = if self.columns[column].amendments.is_some() { self.arrow.schema() } else { &self.schema };
        schema.field(column).data_type()
    }

    /// A column's zone in each row group.
    pub(super) fn zones(&self, column: usize) -> &[Zone] {
        self.columns[column].zones.get_or_init(|| {
            let zone = |group| {
                let (file, facts) = (self.metadata().file_metadata(), &self.columns[column]);
                let order = file.column_orders().and_then(|orders| orders.get(facts.leaf?).copied());
                let data_type = self.schema.field(column).data_type();
                let zone = zones::of_chunk(self.chunk(group, column)?, order, file.created_by(), data_type);
                // Statistics are of the stored values.
                let stays = |amendments: &Amendments| zone.numbers().is_some_and(|(min, _)| amendments.keep_from(min));
                Some(if facts.amendments.as_ref().is_none_or(stays) { zone } else { Zone { bounds: None, ..zone } })
            };
            (0..self.group_rows.len()).map(|group| zone(group).unwrap_or_default()).collect()
        })
    }
}

/// Whether some columns are encrypted, though the footer is not. Only a failure to decode one is worth asking.
pub(super) fn has_encrypted_columns(file: &OpenFile) -> bool {
    checked_bytes(file).is_ok_and(|footer| names_encryption(&footer))
}

/// The footer, unless its schema is too deep: the `parquet` crate walks that by recursion, and a stack that overflows
/// ends the process.
pub(super) fn checked_bytes(file: &OpenFile) -> Attempt<Vec<u8>> {
    const MAX_LEVELS: usize = 256;
    // A longer file has a longer footer, and to fetch too little of its end from a server costs a round trip.
    let likely_len = (file.len() / 4096).min(256 << 10);
    file.expect(&[file.len() - likely_len], likely_len)?;
    let end = file.len().saturating_sub(8);
    let len = match file.bytes_at(end, 8).as_deref() {
        Ok(&[a, b, c, d, b'P', b'A', b'R', b'1']) => u32::from_le_bytes([a, b, c, d]).into(),
        Ok([.., b'P', b'A', b'R', b'E']) => {
            return Err(querna_source::Failure::unsupported("it is encrypted, which is not supported").into());
        }
        _ => return Err("it is not a Parquet file, or it is cut short".into()),
    };
    let bytes = file.bytes_at(end.wrapping_sub(len), len)?;
    match schema_depth(&bytes) {
        Some(..=MAX_LEVELS) => Ok(bytes),
        Some(_) => {
            Err(Failure::new(FailureKind::TooLarge, format!("its schema is more than {MAX_LEVELS} levels deep")).into())
        }
        None => Err("the schema in its footer is damaged".into()),
    }
}

/// The rows of a row group, if its column chunks agree.
fn checked_rows(group: &RowGroupMetaData) -> Option<usize> {
    let is_sound = |chunk: &ColumnChunkMetaData| {
        let repeated = chunk.column_descr().max_rep_level() > 0;
        let places = [chunk.data_page_offset(), chunk.dictionary_page_offset().unwrap_or(0), chunk.compressed_size()];
        places.iter().all(|&place| place >= 0)
            && (chunk.num_values() == group.num_rows() || repeated && chunk.num_values() > group.num_rows())
    };
    u32::try_from(group.num_rows()).ok().filter(|_| group.columns().iter().all(is_sound)).map(|rows| rows as usize)
}

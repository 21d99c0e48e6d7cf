//! Writes Parquet, encoding the column chunks of several row groups at once.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, IntervalUnit, Schema, TimeUnit};
use parquet::arrow::arrow_writer::{ArrowRowGroupWriterFactory, ArrowWriterOptions, compute_leaves};
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter, add_encoded_arrow_schema_to_metadata};
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use querna_expr::{Batch, Column, compact, types};
use querna_files::{NewFile, Output};
use querna_source::{Options, Result, Sink, Workers};

use super::intervals;
use crate::error::{Attempt, InFile, guarded};
use crate::files::{Regrouper, with_leaf_types, with_leaves};

/// Few enough for a row group to be a good morsel, and enough for its dictionaries to pay.
const ROW_GROUP_ROWS: usize = 122_880;

pub(crate) fn create(output: &dyn Output, schema: &Schema, mut options: Options) -> Result<Box<dyn Sink>> {
    let settings = WriterSettings::take(&mut options)?;
    options.finish("FORMAT parquet")?;
    let path = output.name();
    Ok(Box::new(ParquetWriter::new(output.file().writing(path)?, path, schema, settings)?))
}

/// The options that every Parquet output takes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WriterSettings {
    pub compression: Compression,
    pub row_group_rows: usize,
}

impl WriterSettings {
    pub(crate) fn take(options: &mut Options) -> Result<Self> {
        let compression = match options.text("compression")?.map(|name| name.to_ascii_lowercase()).as_deref() {
            None | Some("snappy") => Compression::SNAPPY,
            Some("zstd") => Compression::ZSTD(Default::default()),
            Some("gzip") => Compression::GZIP(Default::default()),
            Some("brotli") => Compression::BROTLI(Default::default()),
            Some("lz4" | "lz4_raw") => Compression::LZ4_RAW,
            Some("uncompressed" | "none") => Compression::UNCOMPRESSED,
            Some(_) => return Err(Options::invalid("compression", "snappy, zstd, gzip, brotli, lz4 or uncompressed")),
        };
        let row_group_rows = match options.integer("row_group_size")? {
            None => ROW_GROUP_ROWS,
            Some(rows @ 1..=0x7FFF_FFFF) => rows as usize,
            Some(_) => return Err(Options::invalid("row_group_size", "a number of rows from 1 to 2147483647")),
        };
        Ok(Self { compression, row_group_rows })
    }
}

/// Writes one file.
pub(crate) struct ParquetWriter {
    /// The name that errors give.
    path: PathBuf,
    /// The columns as [`stored_array`] gives them, each with its number of leaves.
    fields: Vec<(Field, usize)>,
    file: SerializedFileWriter<Box<dyn NewFile>>,
    encoders: ArrowRowGroupWriterFactory,
    pending: Regrouper,
}

impl ParquetWriter {
    /// `schema` has the engine's types.
    pub(crate) fn new(
        output: Box<dyn NewFile>,
        path: &Path,
        schema: &Schema,
        settings: WriterSettings,
    ) -> Result<Self> {
        guarded(|| {
            let retyped = |convert: fn(&DataType) -> DataType| {
                let fields = schema.fields().iter();
                fields
                    .map(|field| field.as_ref().clone().with_data_type(convert(field.data_type())).with_nullable(true))
                    .collect::<Vec<_>>()
            };
            let (declared, stored) = (Schema::new(retyped(declared_type)), retyped(stored_type));
            let leaves = super::uuid::declare(ArrowSchemaConverter::new().convert(&declared)?, &declared)?;
            let mut fields: Vec<_> = stored.iter().map(|field| (field.clone(), 0)).collect();
            (0..leaves.num_columns()).for_each(|leaf| fields[leaves.get_column_root_idx(leaf)].1 += 1);

            let mut properties = WriterProperties::builder().set_compression(settings.compression).build();
            // Arrow has no interval like Parquet's, so other readers are told of bytes.
            let hint = retyped(|data_type| intervals::as_bytes(&declared_type(data_type)));
            add_encoded_arrow_schema_to_metadata(&Schema::new(hint), &mut properties);
            let options = ArrowWriterOptions::new().with_properties(properties);
            let options = options.with_skip_arrow_metadata(true).with_parquet_schema(leaves);
            let writer = ArrowWriter::try_new_with_options(output, Arc::new(Schema::new(stored)), options)?;
            let (file, encoders) = writer.into_serialized_writer()?;
            Ok(Self { path: path.to_owned(), fields, file, encoders, pending: Regrouper::new(settings.row_group_rows) })
        })
        .writing(path)
    }

    /// Takes the next rows. They are encoded once there is work for every thread.
    pub(crate) fn push(&mut self, batch: Batch, workers: &dyn Workers) -> Result<()> {
        self.pending.push(batch);
        // Columns differ in cost, so each thread should get several.
        let groups = self.pending.take_full((4 * workers.threads()).div_ceil(self.fields.len().max(4)));
        groups.map_or(Ok(()), |groups| self.write_groups(&groups, workers))
    }

    /// How many rows have not been encoded.
    pub(crate) fn pending_rows(&self) -> usize {
        self.pending.rows()
    }

    /// Ends the current row group, so that no rows are held in memory.
    pub(crate) fn flush(&mut self, workers: &dyn Workers) -> Result<()> {
        let groups = self.pending.take_all();
        self.write_groups(&groups, workers)
    }

    /// Writes the last rows and the footer, and commits the file.
    pub(crate) fn close(mut self, workers: &dyn Workers) -> Result<()> {
        self.flush(workers)?;
        self.file.into_inner().writing(&self.path)?.commit().writing(&self.path)
    }

    fn write_groups(&mut self, groups: &[Vec<Batch>], workers: &dyn Workers) -> Result<()> {
        let (path, mut tasks) = (&self.path, Vec::new());
        for (ordinal, batches) in (self.file.flushed_row_groups().len()..).zip(groups) {
            let mut encoders = self.encoders.create_column_writers(ordinal).writing(path)?.into_iter();
            for (column, (field, leaves)) in self.fields.iter().enumerate() {
                tasks.push((batches, column, field, Vec::from_iter(encoders.by_ref().take(*leaves))));
            }
        }
        let chunks = workers.map(tasks, |(batches, column, field, mut encoders)| {
            let encoded = guarded(|| {
                for batch in batches {
                    let leaves = compute_leaves(field, &stored_array(&batch.columns[column], field.data_type())?)?;
                    encoders.iter_mut().zip(&leaves).try_for_each(|(encoder, leaf)| encoder.write(leaf))?;
                }
                Ok(encoders.into_iter().map(|encoder| encoder.close()).collect::<Result<Vec<_>, _>>()?)
            });
            encoded.map_err(|cause| format!("column {:?}: {cause}", field.name())).writing(path)
        })?;
        let mut chunks = chunks.into_iter();
        for _ in groups {
            let mut group = self.file.next_row_group().writing(path)?;
            for chunk in chunks.by_ref().take(self.fields.len()).flatten() {
                chunk.append_to_row_group(&mut group).writing(path)?;
            }
            group.close().writing(path)?;
        }
        Ok(())
    }
}

impl Sink for ParquetWriter {
    fn write(&mut self, batch: Batch, workers: &dyn Workers) -> Result<()> {
        self.push(batch, workers)
    }

    fn waiting_rows(&self) -> usize {
        self.pending_rows()
    }

    fn flush(&mut self, workers: &dyn Workers) -> Result<()> {
        Self::flush(self, workers)
    }

    fn finish(self: Box<Self>, workers: &dyn Workers) -> Result<()> {
        self.close(workers)
    }
}

/// The type that the file says a column has: the one that most readers know.
fn declared_type(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Utf8View => DataType::Utf8,
        DataType::BinaryView => DataType::Binary,
        other => with_leaf_types(other, |leaf| match leaf {
            DataType::Interval(_) => DataType::Interval(IntervalUnit::DayTime),
            other => stored_type(other),
        }),
    }
}

/// The type of the arrays that the encoder gets. Parquet has no unit of seconds.
fn stored_type(data_type: &DataType) -> DataType {
    with_leaf_types(data_type, |leaf| match leaf {
        DataType::Timestamp(TimeUnit::Second, zone) => DataType::Timestamp(TimeUnit::Millisecond, zone.clone()),
        DataType::Time32(TimeUnit::Second) => DataType::Time32(TimeUnit::Millisecond),
        other => intervals::as_bytes(&types::external(other)),
    })
}

fn stored_array(column: &Column, stored: &DataType) -> Attempt<ArrayRef> {
    // Items that no row reaches would be converted too, and might not fit.
    let converts_items = stored.is_nested() && column.data_type() != stored;
    let array = if converts_items { compact::column(column)? } else { column.to_array()? };
    with_leaves(array, stored, |leaf, stored| {
        let strict = CastOptions { safe: false, ..CastOptions::default() };
        match leaf.data_type() {
            DataType::Interval(_) => {
                intervals::encode(cast_with_options(leaf, &types::INTERVAL, &strict)?.as_primitive())
            }
            _ => Ok(cast_with_options(leaf, stored, &strict)?),
        }
    })
}

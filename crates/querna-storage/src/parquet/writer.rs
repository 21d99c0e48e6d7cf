//! Writes Parquet, encoding the column chunks of several row groups at once.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, IntervalUnit, Schema, TimeUnit};
use parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowColumnWriter, ArrowRowGroupWriterFactory, ArrowWriterOptions, compute_leaves,
};
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter, add_encoded_arrow_schema_to_metadata};
use parquet::file::writer::SerializedFileWriter;
use querna_expr::types::leaves::{with_leaf_types, with_leaves};
use querna_expr::{Batch, Column, compact, types};
use querna_files::{NewFile, Output};
use querna_source::{Options, Result, Sink};

use super::intervals;
use super::settings::WriterSettings;
use super::variety::has_many_values;
use crate::error::{Attempt, InFile, guarded};
use crate::files::{Encode, GroupWriter, GroupedFile, Regrouper};

/// Few enough for a row group to be a good morsel, and enough for its dictionaries to pay.
const ROW_GROUP_ROWS: usize = 122_880;

/// A group of wide rows ends sooner, unless its size was chosen.
const ROW_GROUP_BYTES: usize = 128 << 20;

pub(crate) fn create(output: &dyn Output, schema: &Schema, mut options: Options) -> Result<Box<dyn Sink>> {
    let settings = WriterSettings::take(&mut options)?;
    options.finish("FORMAT parquet")?;
    let path = output.name();
    Ok(Box::new(ParquetFile::start(output.file().writing(path)?, path, schema, &settings)?))
}

/// Writes one file.
type ParquetWriter = GroupWriter<ParquetFile>;

pub(crate) struct ParquetFile {
    /// The name that errors give.
    path: Arc<Path>,
    /// The columns as [`stored_array`] gives them, each with its number of leaves.
    fields: Vec<(Field, usize)>,
    file: SerializedFileWriter<Box<dyn NewFile>>,
    encoders: ArrowRowGroupWriterFactory,
    /// Makes encoders that try no dictionary.
    plain_encoders: ArrowRowGroupWriterFactory,
    /// How many groups have been given to tasks.
    groups: usize,
    /// The chunks of each column that the next group has so far.
    encoded: Vec<Vec<ArrowColumnChunk>>,
}

impl ParquetFile {
    /// `schema` has the engine's types.
    pub(crate) fn start(
        output: Box<dyn NewFile>,
        path: &Path,
        schema: &Schema,
        settings: &WriterSettings,
    ) -> Result<ParquetWriter> {
        let usual_bytes = if settings.row_group_rows.is_some() { usize::MAX } else { ROW_GROUP_BYTES };
        let bytes = settings.row_group_bytes.unwrap_or(usual_bytes);
        let groups = Regrouper::bounded(settings.row_group_rows.unwrap_or(ROW_GROUP_ROWS), bytes);
        guarded(|| {
            let retyped = |convert: fn(&DataType) -> DataType| {
                let fields = schema.fields().iter().map(|field| types::text_field(field));
                fields
                    .map(|field| field.clone().with_data_type(convert(field.data_type())).with_nullable(true))
                    .collect::<Vec<_>>()
            };
            let (declared, stored) = (Schema::new(retyped(declared_type)), retyped(stored_type));
            let leaves = super::annotations::declare(ArrowSchemaConverter::new().convert(&declared)?, &declared)?;
            let mut fields: Vec<_> = stored.iter().map(|field| (field.clone(), 0)).collect();
            (0..leaves.num_columns()).for_each(|leaf| fields[leaves.get_column_root_idx(leaf)].1 += 1);

            let stored = Arc::new(Schema::new(stored));
            let mut properties = settings.properties().build();
            // Arrow has no interval like Parquet's, so other readers are told of bytes.
            let hint = retyped(|data_type| intervals::as_bytes(&declared_type(data_type)));
            add_encoded_arrow_schema_to_metadata(&Schema::new(hint), &mut properties);
            let options = ArrowWriterOptions::new().with_properties(properties);
            let options = options.with_skip_arrow_metadata(true).with_parquet_schema(leaves.clone());
            let writer = ArrowWriter::try_new_with_options(output, stored.clone(), options)?;
            let (file, encoders) = writer.into_serialized_writer()?;

            let plain = Arc::new(settings.properties().set_dictionary_enabled(false).build());
            let unused = SerializedFileWriter::new(std::io::sink(), leaves.root_schema_ptr(), plain)?;
            let plain_encoders = ArrowRowGroupWriterFactory::try_new(&unused, stored)?;
            let file =
                Self { path: path.into(), fields, file, encoders, plain_encoders, groups: 0, encoded: Vec::new() };
            Ok(GroupWriter::new(file, groups))
        })
        .writing(path)
    }
}

impl GroupedFile for ParquetFile {
    type Encoded = Vec<ArrowColumnChunk>;

    /// Columns differ in cost, so each thread should get several. One more group starts while the oldest ends.
    fn most_tasks(&self, threads: usize) -> usize {
        let columns = self.fields.len();
        columns * (4 * threads).div_ceil(columns.max(4))
    }

    fn encode(&mut self, group: Vec<Batch>) -> Result<Vec<Encode<Self::Encoded>>> {
        let create =
            |factory: &ArrowRowGroupWriterFactory| factory.create_column_writers(self.groups).writing(&self.path);
        let mut encoders = create(&self.encoders)?.into_iter().zip(create(&self.plain_encoders)?);
        self.groups += 1;
        let task = |(column, (field, leaves)): (usize, &(Field, usize))| -> Encode<Self::Encoded> {
            let parts: Vec<_> = group.iter().map(|batch| batch.columns[column].clone()).collect();
            let (path, field, encoders) = (self.path.clone(), field.clone(), encoders.by_ref().take(*leaves).collect());
            Box::new(move || {
                let chunks = guarded(|| encode_column(&field, parts, encoders));
                chunks.map_err(|cause| format!("column {:?}: {cause}", field.name())).writing(&path)
            })
        };
        Ok(self.fields.iter().enumerate().map(task).collect())
    }

    fn append(&mut self, column: Self::Encoded) -> Result<()> {
        self.encoded.push(column);
        if self.encoded.len() < self.fields.len() {
            return Ok(());
        }
        let mut group = self.file.next_row_group().writing(&self.path)?;
        for chunk in self.encoded.drain(..).flatten() {
            chunk.append_to_row_group(&mut group).writing(&self.path)?;
        }
        group.close().map(drop).writing(&self.path)
    }

    fn commit(self) -> Result<()> {
        self.file.into_inner().writing(&self.path)?.commit().writing(&self.path)
    }
}

/// The chunks of one column's leaves. Each leaf has an encoder that tries a dictionary, and one that does not.
fn encode_column(
    field: &Field,
    parts: Vec<Column>,
    encoders: Vec<(ArrowColumnWriter, ArrowColumnWriter)>,
) -> Attempt<Vec<ArrowColumnChunk>> {
    let is_plain = has_many_values(&parts);
    let mut encoders = Vec::from_iter(encoders.into_iter().map(|(usual, plain)| if is_plain { plain } else { usual }));
    for part in parts {
        let leaves = compute_leaves(field, &stored_array(&part, field)?)?;
        encoders.iter_mut().zip(&leaves).try_for_each(|(encoder, leaf)| encoder.write(leaf))?;
    }
    Ok(encoders.into_iter().map(ArrowColumnWriter::close).collect::<Result<_, _>>()?)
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

fn stored_array(column: &Column, field: &Field) -> Attempt<ArrayRef> {
    let stored = field.data_type();
    // Items that no row reaches would be converted too, and might not fit.
    let converts_items = stored.is_nested() && column.data_type() != stored;
    let array = if converts_items { compact::column(column)? } else { column.to_array()? };
    with_leaves(types::respelled(array, field)?, stored, |leaf, stored| {
        let strict = CastOptions { safe: false, ..CastOptions::default() };
        match leaf.data_type() {
            DataType::Interval(_) => {
                intervals::encode(cast_with_options(leaf, &types::INTERVAL, &strict)?.as_primitive())
            }
            _ => Ok(cast_with_options(leaf, stored, &strict)?),
        }
    })
}

//! Writes an Arrow IPC file. Arrow's own writer would compress every batch on one thread.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::{cast, concat};
use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use arrow::ipc::convert::IpcSchemaEncoder;
use arrow::ipc::writer::{DictionaryTracker, EncodedData, IpcDataGenerator, IpcWriteOptions, write_message};
use arrow::ipc::{Block, CompressionType, FooterBuilder, MetadataVersion};
use flatbuffers::FlatBufferBuilder;
use querna_expr::types::leaves::{with_leaf_types, with_leaves};
use querna_expr::{Batch, Column, types};
use querna_files::{NewFile, Output};
use querna_source::{Failure, InFile, Options, Result, Sink};

use crate::error::Attempt;
use crate::files::{Encode, GroupWriter, GroupedFile, Regrouper};

/// The rows in a record batch, unless they are wide.
const BATCH_ROWS: usize = 1 << 16;
const BATCH_BYTES: usize = 16 << 20;

const MAGIC: &[u8] = b"ARROW1";

/// Where the first message starts, so that every buffer is aligned as Arrow advises.
const ALIGNMENT: usize = 64;

const END_OF_STREAM: [u8; 8] = [0xFF, 0xFF, 0xFF, 0xFF, 0, 0, 0, 0];

pub(crate) fn create(output: &dyn Output, schema: &Schema, mut options: Options) -> Result<Box<dyn Sink>> {
    let compression = match options.text("compression")?.map(|name| name.to_ascii_lowercase()).as_deref() {
        None | Some("uncompressed" | "none") => None,
        Some("lz4") => Some(CompressionType::LZ4_FRAME),
        Some("zstd") => Some(CompressionType::ZSTD),
        Some(_) => return Err(Options::invalid("compression", "lz4, zstd or uncompressed")),
    };
    options.finish("FORMAT arrow")?;
    let stored = |field: &FieldRef| {
        let unpacked = types::external(&with_leaf_types(field.data_type(), unpacked));
        types::text_field(&field.as_ref().clone().with_data_type(unpacked)).with_nullable(true)
    };
    let fields = schema.fields().iter().map(stored);
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let (path, options) = (output.name(), IpcWriteOptions::default().try_with_compression(compression)?);
    let file = IpcFile::start(output.file().writing(path)?, path, schema, options).writing(path)?;
    Ok(Box::new(GroupWriter::new(file, Regrouper::bounded(BATCH_ROWS, BATCH_BYTES))))
}

/// A file has one dictionary for all its batches, but each of ours holds only the entries that it uses.
fn unpacked(leaf: &DataType) -> DataType {
    if let DataType::Dictionary(_, values) = leaf { with_leaf_types(values, unpacked) } else { leaf.clone() }
}

struct IpcFile {
    path: Arc<Path>,
    schema: SchemaRef,
    options: IpcWriteOptions,
    file: Box<dyn NewFile>,
    len: usize,
    blocks: Vec<Block>,
}

impl IpcFile {
    fn start(mut file: Box<dyn NewFile>, path: &Path, schema: SchemaRef, options: IpcWriteOptions) -> Attempt<Self> {
        let (generator, mut dictionaries) = (IpcDataGenerator::default(), DictionaryTracker::new(true));
        let mut head = MAGIC.to_vec();
        head.resize(ALIGNMENT, 0);
        let message = generator.schema_to_bytes_with_dictionary_tracker(&schema, &mut dictionaries, &options);
        write_message(&mut head, message, &options)?;
        if !dictionaries.dict_id().is_empty() {
            return Err(Failure::unsupported("dictionaries inside unions or runs are not supported").into());
        }
        file.write_all(&head)?;
        Ok(Self { path: path.into(), schema, options, file, len: head.len(), blocks: Vec::new() })
    }

    fn footer(&self) -> Vec<u8> {
        let mut buffer = FlatBufferBuilder::new();
        let (dictionaries, batches) = (buffer.create_vector::<Block>(&[]), buffer.create_vector(&self.blocks));
        let schema = IpcSchemaEncoder::new().schema_to_fb_offset(&mut buffer, &self.schema);
        let mut footer = FooterBuilder::new(&mut buffer);
        footer.add_version(MetadataVersion::V5);
        footer.add_schema(schema);
        footer.add_dictionaries(dictionaries);
        footer.add_recordBatches(batches);
        let root = footer.finish();
        buffer.finish(root, None);
        buffer.finished_data().to_vec()
    }
}

fn record_batch(group: Vec<Batch>, schema: &SchemaRef) -> Attempt<RecordBatch> {
    let joined = |column: usize| {
        let parts = group.iter().map(|batch| batch.columns[column].to_array()).collect::<Result<Vec<_>, _>>()?;
        let whole = concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
        let plain = with_leaf_types(whole.data_type(), unpacked);
        Ok(Column::Flat(with_leaves(whole, &plain, |leaf, to| cast(leaf, to))?))
    };
    let columns = (0..schema.fields().len()).map(joined).collect::<Attempt<_>>()?;
    Ok(Batch::new(columns, group.iter().map(|batch| batch.rows).sum()).export(schema)?)
}

impl GroupedFile for IpcFile {
    type Encoded = EncodedData;

    fn encode(&mut self, group: Vec<Batch>) -> Result<Vec<Encode<EncodedData>>> {
        let (path, schema, options) = (self.path.clone(), self.schema.clone(), self.options.clone());
        Ok(vec![Box::new(move || {
            let (batch, mut dictionaries) =
                (record_batch(group, &schema).writing(&path)?, DictionaryTracker::new(true));
            let encoded =
                IpcDataGenerator::default().encode(&batch, &mut dictionaries, &options, &mut Default::default());
            encoded.map(|(_, batch)| batch).writing(&path)
        })])
    }

    fn append(&mut self, batch: EncodedData) -> Result<()> {
        let (header, body) = write_message(&mut self.file, batch, &self.options).writing(&self.path)?;
        self.blocks.push(Block::new(self.len as i64, header as i32, body as i64));
        self.len += header + body;
        Ok(())
    }

    fn commit(mut self) -> Result<()> {
        let footer = self.footer();
        let tail = [&END_OF_STREAM, &footer[..], &(footer.len() as i32).to_le_bytes(), MAGIC].concat();
        self.file.write_all(&tail).and_then(|()| self.file.commit()).writing(&self.path)
    }
}

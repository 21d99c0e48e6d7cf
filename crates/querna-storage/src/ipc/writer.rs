//! Writes an Arrow IPC file.

use std::io::{BufWriter, IntoInnerError};
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::{cast, concat};
use arrow::datatypes::{DataType, FieldRef, Schema, SchemaRef};
use arrow::ipc::CompressionType;
use arrow::ipc::writer::{FileWriter, IpcWriteOptions};
use querna_expr::{Batch, Column, types};
use querna_files::{NewFile, Output};
use querna_source::{InFile, Options, Result, Sink, Workers};

use crate::files::{Regrouper, with_leaf_types, with_leaves};

/// The rows in a record batch.
const BATCH_ROWS: usize = 1 << 16;

pub(crate) fn create(output: &dyn Output, schema: &Schema, mut options: Options) -> Result<Box<dyn Sink>> {
    let compression = match options.text("compression")?.map(|name| name.to_ascii_lowercase()).as_deref() {
        None | Some("uncompressed" | "none") => None,
        Some("lz4") => Some(CompressionType::LZ4_FRAME),
        Some("zstd") => Some(CompressionType::ZSTD),
        Some(_) => return Err(Options::invalid("compression", "lz4, zstd or uncompressed")),
    };
    options.finish("FORMAT arrow")?;
    let stored = |field: &FieldRef| {
        let unpacked = field.as_ref().clone().with_data_type(with_leaf_types(field.data_type(), unpacked));
        types::external_field(&unpacked).with_nullable(true)
    };
    let fields = schema.fields().iter().map(stored);
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let (path, options) = (output.name(), IpcWriteOptions::default().try_with_compression(compression)?);
    let file = BufWriter::new(output.file().writing(path)?);
    let writer = FileWriter::try_new_with_options(file, &schema, options).writing(path)?;
    Ok(Box::new(IpcSink { path: path.to_owned(), schema, writer, pending: Regrouper::new(BATCH_ROWS) }))
}

/// A file has one dictionary for all its batches, but each of ours holds only the entries that it uses.
fn unpacked(leaf: &DataType) -> DataType {
    if let DataType::Dictionary(_, values) = leaf { with_leaf_types(values, unpacked) } else { leaf.clone() }
}

struct IpcSink {
    path: PathBuf,
    schema: SchemaRef,
    writer: FileWriter<BufWriter<Box<dyn NewFile>>>,
    pending: Regrouper,
}

impl IpcSink {
    fn write_groups(&mut self, groups: Vec<Vec<Batch>>, workers: &dyn Workers) -> Result<()> {
        let Self { schema, path, .. } = &*self;
        let batches: Vec<RecordBatch> = workers.map(groups, |group| {
            let joined = |column: usize| {
                let parts =
                    group.iter().map(|batch| batch.columns[column].to_array()).collect::<Result<Vec<_>, _>>()?;
                let whole = concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
                let plain = with_leaf_types(whole.data_type(), unpacked);
                with_leaves(whole, &plain, |leaf, to| Ok(cast(leaf, to)?)).map(Column::Flat).writing(path)
            };
            let columns = (0..schema.fields().len()).map(joined).collect::<Result<_>>()?;
            Ok(Batch::new(columns, group.iter().map(|batch| batch.rows).sum()).export(schema)?)
        })?;
        batches.iter().try_for_each(|batch| self.writer.write(batch)).writing(&self.path)
    }
}

impl Sink for IpcSink {
    fn write(&mut self, batch: Batch, workers: &dyn Workers) -> Result<()> {
        self.pending.push(batch);
        self.pending.take_full(workers.threads()).map_or(Ok(()), |groups| self.write_groups(groups, workers))
    }

    fn waiting_rows(&self) -> usize {
        self.pending.rows()
    }

    fn flush(&mut self, workers: &dyn Workers) -> Result<()> {
        let groups = self.pending.take_all();
        self.write_groups(groups, workers)
    }

    fn finish(mut self: Box<Self>, workers: &dyn Workers) -> Result<()> {
        self.flush(workers)?;
        let buffered = self.writer.into_inner().writing(&self.path)?;
        buffered.into_inner().map_err(IntoInnerError::into_error).and_then(NewFile::commit).writing(&self.path)
    }
}

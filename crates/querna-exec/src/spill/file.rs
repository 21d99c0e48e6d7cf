//! Batches in a temporary file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;
use parking_lot::Mutex;
use querna_expr::{Batch, Column, compact};
use querna_source::{Failure, FailureKind, Result};

use crate::context::Context;
use crate::memory::columns_bytes;

/// A file with no name, made on first use: only its owner can reach it, and it is gone however the process ends.
pub(crate) struct SpillFile {
    directory: PathBuf,
    file: Mutex<Option<File>>,
}

/// A batch on disk.
#[derive(Clone)]
pub(crate) struct Spilled {
    file: Arc<SpillFile>,
    start: u64,
    /// Zero for a batch with no columns.
    length: usize,
    pub(crate) rows: usize,
    /// Its size once read.
    pub(crate) bytes: usize,
}

impl SpillFile {
    pub(crate) fn new(context: &Context) -> Arc<Self> {
        let directory = context.settings().temp_directory.clone().unwrap_or_else(std::env::temp_dir);
        Arc::new(Self { directory, file: Mutex::new(None) })
    }

    pub(crate) fn write(self: &Arc<Self>, batch: &Batch) -> Result<Spilled> {
        let arrays = batch.columns.iter().map(compact::column).collect::<Result<Vec<_>, _>>()?;
        let bytes = columns_bytes(&arrays.iter().cloned().map(Column::Flat).collect::<Vec<_>>());
        let mut encoded = Vec::with_capacity(bytes + 1024);
        if !arrays.is_empty() {
            let arrays = RecordBatch::try_from_iter_with_nullable(arrays.into_iter().map(|array| ("", array, true)))?;
            let mut writer = StreamWriter::try_new(&mut encoded, arrays.schema_ref())?;
            writer.write(&arrays)?;
            writer.finish()?;
        }
        let start = self.with_file(|file| {
            let start = file.seek(SeekFrom::End(0))?;
            file.write_all(&encoded).map(|()| start)
        })?;
        Ok(Spilled { file: self.clone(), start, length: encoded.len(), rows: batch.rows, bytes })
    }

    fn with_file<T>(&self, work: impl FnOnce(&mut File) -> io::Result<T>) -> Result<T> {
        let result = match &mut *self.file.lock() {
            Some(file) => work(file),
            unmade => tempfile::tempfile_in(&self.directory).and_then(|file| work(unmade.insert(file))),
        };
        result.map_err(|cause| {
            let place = format!("cannot spill to {} (see the setting temp_directory)", self.directory.display());
            Failure::caused_by(FailureKind::Io, cause).within(place).into()
        })
    }
}

impl Spilled {
    pub(crate) fn read(&self) -> Result<Batch> {
        let mut encoded = vec![0; self.length];
        self.file
            .with_file(|file| file.seek(SeekFrom::Start(self.start)).and_then(|_| file.read_exact(&mut encoded)))?;
        let arrays = StreamDecoder::new().decode(&mut encoded.into())?.map(|batch| batch.into_parts().1);
        Ok(Batch::new(arrays.into_iter().flatten().map(Column::Flat).collect(), self.rows))
    }
}

/// Copies out the text and the items that a batch uses, so that keeping it does not keep the larger buffers it points into.
pub(crate) fn compact(batch: Batch) -> Batch {
    let shares_buffers = |column: &Column| matches!(column, Column::Flat(array) if !array.data_type().is_primitive());
    // This only saves memory, so a column that Arrow cannot copy stays as it is.
    let compacted = |column: Column| match shares_buffers(&column).then(|| compact::column(&column)) {
        Some(Ok(array)) => Column::Flat(array),
        _ => column,
    };
    Batch { columns: batch.columns.into_iter().map(compacted).collect(), ..batch }
}

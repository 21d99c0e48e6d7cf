//! Writes files whose rows arrive one file after another, on every thread.
//!
//! A large file is streamed, and its column chunks are encoded in parallel. Small files wait until there are several,
//! and each thread then writes whole files.

use std::path::{Path, PathBuf};

use arrow::datatypes::Schema;
use querna_expr::Batch;
use querna_files::NewFolder;
use querna_source::{Result, Serial, Workers};

use super::SUCCESS;
use crate::error::InFile;
use crate::parquet::{ParquetWriter, WriterSettings};

/// The most rows of a small file.
const SMALL_ROWS: usize = 1 << 17;

/// How many rows, or how many files, may wait for each thread.
const WAITING_ROWS: usize = 2 * SMALL_ROWS;
const WAITING_FILES: usize = 64;

pub(super) struct Files {
    /// Before the folder, so that it is closed before the folder is removed.
    large: Option<ParquetWriter>,
    /// Unless a large file is open, the last of these is the current file.
    waiting: Vec<SmallFile>,
    folder: Folder,
}

/// Where the files go, and what they have in common.
pub(super) struct Folder {
    pub output: Box<dyn NewFolder>,
    /// The name that errors give.
    pub path: PathBuf,
    pub schema: Schema,
    pub settings: WriterSettings,
}

struct SmallFile {
    name: String,
    batches: Vec<Batch>,
    rows: usize,
}

impl Files {
    pub(super) fn new(folder: Folder) -> Self {
        Self { large: None, waiting: Vec::new(), folder }
    }

    /// Writes a file beside the data.
    pub(super) fn put(&self, name: &str, contents: &[u8]) -> Result<()> {
        self.folder.output.put(name, contents).writing(&self.folder.path.join(name))
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder.path
    }

    /// Ends the current file and starts the next.
    pub(super) fn start(&mut self, name: String, workers: &dyn Workers) -> Result<()> {
        self.close_large(workers)?;
        let (threads, files) = (workers.threads(), self.waiting.len());
        let rows: usize = self.waiting.iter().map(|file| file.rows).sum();
        // Files are of much the same size, so threads finish together if each gets as many.
        if files.is_multiple_of(threads) && (rows >= threads * WAITING_ROWS || files >= threads * WAITING_FILES) {
            self.write_waiting(workers)?;
        }
        self.waiting.push(SmallFile { name, batches: Vec::new(), rows: 0 });
        Ok(())
    }

    /// Adds rows to the current file.
    pub(super) fn push(&mut self, batch: Batch, workers: &dyn Workers) -> Result<()> {
        if let Some(writer) = &mut self.large {
            return writer.push(batch, workers);
        }
        if let Some(file) = self.waiting.last_mut() {
            file.rows += batch.rows;
            file.batches.push(batch);
        }
        if let Some(file) = self.waiting.pop_if(|file| file.rows > SMALL_ROWS) {
            self.large = Some(self.folder.open(file, workers)?);
        }
        Ok(())
    }

    /// How many rows have not been written.
    pub(super) fn waiting_rows(&self) -> usize {
        self.waiting.iter().map(|file| file.rows).chain(self.large.iter().map(ParquetWriter::pending_rows)).sum()
    }

    /// Writes every row so far. The current file stays open, as a large one.
    pub(super) fn flush(&mut self, workers: &dyn Workers) -> Result<()> {
        if let Some(file) = self.waiting.pop_if(|_| self.large.is_none()) {
            self.large = Some(self.folder.open(file, workers)?);
        }
        self.write_waiting(workers)?;
        self.large.as_mut().map_or(Ok(()), |writer| writer.flush(workers))
    }

    pub(super) fn commit(mut self, workers: &dyn Workers) -> Result<()> {
        self.close_large(workers)?;
        self.write_waiting(workers)?;
        self.folder.output.commit(SUCCESS, &[]).writing(&self.folder.path)
    }

    fn close_large(&mut self, workers: &dyn Workers) -> Result<()> {
        self.large.take().map_or(Ok(()), |writer| writer.close(workers))
    }

    fn write_waiting(&mut self, workers: &dyn Workers) -> Result<()> {
        let write = |file| self.folder.open(file, &Serial)?.close(&Serial);
        workers.map(self.waiting.drain(..), write).map(drop)
    }
}

impl Folder {
    fn open(&self, file: SmallFile, workers: &dyn Workers) -> Result<ParquetWriter> {
        let path = self.path.join(&file.name);
        let output = self.output.create(&file.name).writing(&path)?;
        let mut writer = ParquetWriter::new(output, &path, &self.schema, self.settings)?;
        file.batches.into_iter().try_for_each(|batch| writer.push(batch, workers))?;
        Ok(writer)
    }
}

//! Writes a text format: groups of rows are formatted and compressed in parallel, and written in order.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use querna_expr::Batch;
use querna_files::{NewFile, Output};
use querna_source::{Result, Sink};

use super::{Compression, Encode, GroupWriter, GroupedFile, Regrouper};
use crate::error::{Attempt, InFile};

/// The rows that one task formats, unless they are wide.
const GROUP_ROWS: usize = 1 << 14;
const GROUP_BYTES: usize = 4 << 20;

/// How a format spells rows.
pub(crate) trait TextEncoder: Send + Sync {
    /// What comes before the rows.
    fn head(&self) -> Vec<u8>;

    /// Appends some rows, which may be the `first` of the file.
    fn rows(&self, batch: &Batch, first: bool, text: &mut Vec<u8>) -> Attempt<()>;

    /// What comes after the rows.
    fn tail(&self) -> Vec<u8> {
        Vec::new()
    }
}

pub(crate) struct TextSink {
    path: Arc<Path>,
    file: Box<dyn NewFile>,
    encoder: Arc<dyn TextEncoder>,
    compression: Compression,
    has_rows: bool,
}

impl TextSink {
    /// Starts a file. Its extension gives the compression, unless that is given.
    pub(crate) fn create(
        output: &dyn Output,
        compression: Option<Compression>,
        encoder: Arc<dyn TextEncoder>,
    ) -> Result<Box<dyn Sink>> {
        let path = output.name();
        let compression = compression.unwrap_or_else(|| Compression::from_path(path));
        Ok(Box::new(Self::start(output.file().writing(path)?, path, compression, encoder)?))
    }

    pub(crate) fn start(
        file: Box<dyn NewFile>,
        path: &Path,
        compression: Compression,
        encoder: Arc<dyn TextEncoder>,
    ) -> Result<GroupWriter<Self>> {
        let mut sink = Self { path: path.into(), file, encoder, compression, has_rows: false };
        sink.write_text(sink.encoder.head())?;
        Ok(GroupWriter::new(sink, Regrouper::bounded(GROUP_ROWS, GROUP_BYTES)))
    }

    fn write_text(&mut self, text: Vec<u8>) -> Result<()> {
        self.compression.compress(text).and_then(|bytes| self.file.write_all(&bytes)).writing(&self.path)
    }
}

impl GroupedFile for TextSink {
    type Encoded = Vec<u8>;

    fn encode(&mut self, group: Vec<Batch>) -> Result<Vec<Encode<Vec<u8>>>> {
        let (path, encoder, compression) = (self.path.clone(), self.encoder.clone(), self.compression);
        let is_first = !std::mem::replace(&mut self.has_rows, true);
        Ok(vec![Box::new(move || {
            let mut text = Vec::new();
            for (position, batch) in group.into_iter().enumerate() {
                encoder.rows(&batch, is_first && position == 0, &mut text).writing(&path)?;
            }
            compression.compress(text).writing(&path)
        })])
    }

    fn append(&mut self, bytes: Vec<u8>) -> Result<()> {
        self.file.write_all(&bytes).writing(&self.path)
    }

    fn commit(mut self) -> Result<()> {
        self.write_text(self.encoder.tail())?;
        self.file.commit().writing(&self.path)
    }
}

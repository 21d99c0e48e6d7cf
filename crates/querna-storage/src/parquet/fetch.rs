//! Fetches the column chunks of remote files: those of a row group together, and ahead of the scan.

use std::io;

use parking_lot::Mutex;
use parquet::file::metadata::ColumnChunkMetaData;

use super::ParquetTable;
use super::decode::{HEADER_GUESS, chunk_start};
use crate::files::{OpenFile, Prefetch};

/// The requested columns of one row group.
pub(super) struct GroupFetch {
    pub chunks: Prefetch,
    /// How many of the group's morsels have yet to open it, and the file with what the first of them fetched.
    shared: Mutex<(usize, Option<OpenFile>)>,
}

impl GroupFetch {
    /// Queues the chunks of these leaves, if the file is remote.
    pub(super) fn plan(table: &ParquetTable, group: usize, leaves: &[usize], morsels: usize) -> Option<Self> {
        // The reader of pages looks a little beyond each.
        let range = |chunk: &ColumnChunkMetaData| {
            let (start, len) = (chunk_start(chunk)?, u64::try_from(chunk.compressed_size()).ok()?);
            Some(start..(start + len).saturating_add(HEADER_GUESS as u64))
        };
        let chunks = Prefetch::plan(&table.input, table.footer.chunks(group, leaves).filter_map(range))?;
        Some(Self { chunks, shared: Mutex::new((morsels, None)) })
    }

    /// The file, holding the chunks.
    pub(super) fn complete(&self, file: OpenFile) -> io::Result<OpenFile> {
        let (morsels, shared) = &mut *self.shared.lock();
        let file = shared.take().map_or_else(|| self.chunks.complete(file), Ok)?;
        *morsels = morsels.saturating_sub(1);
        *shared = (*morsels > 0).then(|| file.clone());
        Ok(file)
    }
}

//! Fetches the column chunks of remote files: those of a row group together, and ahead of the scan.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use querna_files::{ReadAhead, Stamp};

use super::ParquetTable;
use super::decode::{HEADER_GUESS, chunk_start};
use crate::files::OpenFile;

/// A longer chunk comes over several connections. Measured on chunks of 32 MB, 20 ms away at 80 MB/s for each
/// connection: 1 MiB is within 3%, and 16 and 64 MiB take 1.3 and 1.8 times as long.
const PART_BYTES: u64 = 4 << 20;

/// The columns of a row group that are larger than this are not held, but fetched page by page.
const MOST_GROUP_BYTES: u64 = 256 << 20;

/// The queue that the files of one table share while any is scanned, so that it runs on from each into the next.
#[derive(Clone, Debug, Default)]
pub(super) struct SharedQueue(Arc<Mutex<Weak<ReadAhead>>>);

impl SharedQueue {
    fn get(&self) -> Arc<ReadAhead> {
        let mut shared = self.0.lock();
        let queue = shared.upgrade().unwrap_or_else(|| Arc::new(ReadAhead::new(1)));
        *shared = Arc::downgrade(&queue);
        queue
    }
}

/// The requested columns of one row group.
pub(super) struct GroupFetch {
    queue: Arc<ReadAhead>,
    offsets: Vec<u64>,
    tickets: Range<usize>,
    /// How many of the group's morsels have yet to open it, and the file with what the first of them fetched.
    shared: Mutex<(usize, Option<OpenFile>)>,
}

impl GroupFetch {
    /// Queues the chunks, if the file is remote.
    pub(super) fn plan(table: &ParquetTable, group: usize, columns: &[usize], morsels: usize) -> Option<Self> {
        if !table.input.is_remote() {
            return None;
        }
        let leaves = table.footer.arrow.parquet_schema();
        let chunks = table.footer.metadata().row_group(group).columns().iter().zip(0..leaves.num_columns());
        let chunks = chunks.filter(|(_, leaf)| columns.contains(&leaves.get_column_root_idx(*leaf)));
        // The reader of pages looks a little beyond each.
        let mut ranges: Vec<_> = chunks
            .map(|(chunk, _)| Some((chunk_start(chunk)?, u64::try_from(chunk.compressed_size()).ok()?)))
            .map(|place| place.map(|(start, len)| start..(start + len).saturating_add(HEADER_GUESS as u64)))
            .collect::<Option<_>>()?;
        if ranges.iter().fold(0u64, |bytes, range| bytes.saturating_add(range.end - range.start)) > MOST_GROUP_BYTES {
            return None;
        }
        ranges.sort_by_key(|range| range.start);
        let parts = ranges.into_iter().flat_map(|range| {
            range.clone().step_by(PART_BYTES as usize).map(move |offset| (offset, PART_BYTES.min(range.end - offset)))
        });
        let (offsets, extents): (_, Vec<_>) =
            parts.filter_map(|(offset, len)| Some((offset, table.input.extent(offset, len)?))).unzip();
        let queue = table.queue.get();
        Some(Self { tickets: queue.plan(extents), queue, offsets, shared: Mutex::new((morsels, None)) })
    }

    /// The file, holding the chunks.
    pub(super) fn complete(&self, file: OpenFile) -> io::Result<OpenFile> {
        let (morsels, shared) = &mut *self.shared.lock();
        let take = |(ticket, &offset)| Ok((offset, self.queue.take(ticket)?.ok_or_else(Stamp::changed)?));
        let file = match shared.take() {
            Some(file) => file,
            None => file.holding(self.tickets.clone().zip(&self.offsets).map(take).collect::<io::Result<_>>()?),
        };
        *morsels = morsels.saturating_sub(1);
        *shared = (*morsels > 0).then(|| file.clone());
        Ok(file)
    }
}

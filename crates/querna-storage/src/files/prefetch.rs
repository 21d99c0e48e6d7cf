//! Asks a server for the bytes of a morsel before it is opened, so that no thread waits for them.

use std::io::{self, Cursor, Read};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Poll, Waker};

use querna_files::{ReadAhead, Stamp};
use querna_source::{InFile, Result};

use super::{InputFile, OpenFile};

/// A longer range comes over several connections. Measured on chunks of 32 MB, 20 ms away at 80 MB/s for each
/// connection: 1 MiB is within 3%, and 16 and 64 MiB take 1.3 and 1.8 times as long.
const PART_BYTES: u64 = 4 << 20;

/// A morsel that needs more is not held, but fetched as it is read.
const MOST_HELD_BYTES: u64 = 256 << 20;

/// Ranges of a remote file that wait in its table's queue.
pub(crate) struct Prefetch {
    queue: Arc<ReadAhead>,
    /// The ticket and the offset of each part.
    tickets: Range<usize>,
    offsets: Vec<u64>,
    bytes: u64,
}

impl Prefetch {
    /// Queues what one morsel needs, if the file is remote. What lies beyond its end is left for the reader to miss.
    pub(crate) fn plan(input: &InputFile, ranges: impl IntoIterator<Item = Range<u64>>) -> Option<Self> {
        if !input.is_remote() {
            return None;
        }
        let within_file = ranges.into_iter().map(|range| range.start..range.end.min(input.len()));
        let mut ranges: Vec<_> = within_file.filter(|range| !range.is_empty()).collect();
        ranges.sort_by_key(|range| range.start);
        let bytes = ranges.iter().map(|range| range.end - range.start).fold(0, u64::saturating_add);
        (bytes <= MOST_HELD_BYTES).then(|| Self::of_ranges(input, &ranges, bytes))
    }

    fn of_ranges(input: &InputFile, ranges: &[Range<u64>], bytes: u64) -> Self {
        let (mut offsets, mut extents) = (Vec::new(), Vec::new());
        for range in ranges {
            for offset in range.clone().step_by(PART_BYTES as usize) {
                offsets.push(offset);
                extents.extend(input.extent(offset, PART_BYTES.min(range.end - offset)));
            }
        }
        let queue = input.queue();
        Self { tickets: queue.plan(extents), queue, offsets, bytes }
    }

    /// What an open morsel holds of it.
    pub(crate) fn bytes(&self) -> usize {
        self.bytes as usize
    }

    /// Starts the requests. It is ready once [`Self::complete`] would not wait.
    pub(crate) fn poll(&self, waker: &Waker) -> Poll<()> {
        self.queue.poll(self.tickets.clone(), waker)
    }

    /// The file, holding the ranges.
    pub(crate) fn complete(&self, file: OpenFile) -> io::Result<OpenFile> {
        let parts = self.tickets.clone().zip(&self.offsets).map(|(ticket, &offset)| Ok((offset, self.take(ticket)?)));
        Ok(file.holding(parts.collect::<io::Result<_>>()?))
    }

    fn take(&self, ticket: usize) -> io::Result<Vec<u8>> {
        self.queue.take(ticket)?.ok_or_else(Stamp::changed)
    }
}

impl InputFile {
    /// Opens the file, holding what has been fetched for a morsel.
    pub(crate) fn open_with(&self, prefetch: Option<&Prefetch>) -> Result<OpenFile> {
        let file = self.open()?;
        let Some(prefetch) = prefetch else { return Ok(file) };
        prefetch.complete(file).reading(self.path())
    }
}

/// A remote file that is read once, from some offset to its end.
pub(crate) struct Download {
    parts: Prefetch,
    /// How many of them have been read, or are being.
    taken: AtomicUsize,
}

impl Download {
    /// Readers plan by a size that is only the server's word, so a file beyond this is fetched as it is read.
    const LONGEST: u64 = 1 << 40;

    /// Queues the file from `start` on, if it is remote.
    pub(crate) fn plan(input: &InputFile, start: u64) -> Option<Arc<Self>> {
        let rest = start..input.len();
        let parts = || Prefetch::of_ranges(input, std::slice::from_ref(&rest), 0);
        let is_planned = input.is_remote() && input.len() <= Self::LONGEST;
        is_planned.then(|| Arc::new(Self { parts: parts(), taken: AtomicUsize::new(0) }))
    }

    /// It is ready once the next `bytes` can be read with no wait.
    pub(crate) fn poll(&self, bytes: u64, waker: &Waker) -> Poll<()> {
        let untaken = self.parts.tickets.clone().skip(self.taken.load(Ordering::Relaxed));
        self.parts.queue.poll(untaken.take(bytes.div_ceil(PART_BYTES) as usize), waker)
    }

    pub(crate) fn reader(self: Arc<Self>) -> impl Read + Send {
        DownloadReader { download: self, part: Cursor::default() }
    }
}

struct DownloadReader {
    download: Arc<Download>,
    part: Cursor<Vec<u8>>,
}

impl Read for DownloadReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Download { parts, taken } = &*self.download;
        let is_spent = self.part.position() == self.part.get_ref().len() as u64;
        if is_spent && let Some(ticket) = parts.tickets.clone().nth(taken.load(Ordering::Relaxed)) {
            self.part = Cursor::new(parts.take(ticket)?);
            taken.fetch_add(1, Ordering::Relaxed);
        }
        self.part.read(buffer)
    }
}

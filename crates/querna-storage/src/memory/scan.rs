//! Scans a table in memory.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use querna_expr::Column;
use querna_expr::gather::{self, Selection};
use querna_source::prune::{Pruner, overall_numbers};
use querna_source::{Cursor, Morsels, Offsets, Result, ScanRequest, Span};

use super::MemoryTable;
use super::chunk::{CHUNK_ROWS, Chunk};
use super::column::Stored;
use super::dictionary::Dictionary;

/// A morsel has one to four full chunks, and about one in this many of the rows that are left, so that threads end
/// together. Measured on TPC-H: 8 is no faster, and 128 is 2% slower.
const MORSELS: usize = 32;

/// The last chunks are cut into morsels of this many rows, so that no thread waits for another's whole chunk.
const LAST_MORSEL_ROWS: usize = CHUNK_ROWS / 4;

pub(super) struct MemoryScan {
    table: Arc<MemoryTable>,
    columns: Vec<usize>,
    batch_rows: usize,
    /// The chunks that may hold a match, each as its segment and its place there.
    chunks: Vec<(usize, usize)>,
    morsels: Vec<Morsel>,
    narrow_tests: AtomicU64,
}

#[derive(Clone)]
struct Morsel {
    /// A range of the scan's chunks.
    chunks: Range<usize>,
    /// The positions that it has in each, as far as those exist.
    positions: Range<usize>,
}

/// Deals out chunks that have so many rows, not counting deleted ones.
fn morsels(chunk_rows: &[usize], threads: usize) -> Vec<Morsel> {
    let mut rows_left: usize = chunk_rows.iter().sum();
    let (mut morsels, mut start, mut rows) = (Vec::new(), 0, 0);
    for (index, &own_rows) in chunk_rows.iter().enumerate() {
        rows += own_rows;
        if rows < (rows_left / MORSELS).clamp(CHUNK_ROWS, 4 * CHUNK_ROWS) && index + 1 < chunk_rows.len() {
            continue;
        }
        let chunks = start..index + 1;
        let is_cut = threads > 1 && chunk_rows.len() > 1 && chunks.len() == 1 && rows_left <= threads * CHUNK_ROWS;
        let cuts = (LAST_MORSEL_ROWS..if is_cut { rows } else { 0 }).step_by(LAST_MORSEL_ROWS);
        let edges: Vec<_> = [0].into_iter().chain(cuts).chain([usize::MAX]).collect();
        morsels.extend(edges.array_windows().map(|&[from, to]| Morsel { chunks: chunks.clone(), positions: from..to }));
        (start, rows, rows_left) = (index + 1, 0, rows_left - rows);
    }
    morsels
}

impl MemoryScan {
    pub(super) fn new(table: Arc<MemoryTable>, request: &ScanRequest) -> Self {
        let chunks = table.chunks_by_key(request).unwrap_or_else(|| chunks_by_zones(&table, request));
        let chunk_rows = chunks.iter().map(|&(segment, place)| table.segments[segment].chunk_rows[place]);
        let morsels = morsels(&Vec::from_iter(chunk_rows), request.threads);
        let columns = request.columns.iter().map(|(column, _)| *column).collect();
        Self { table, columns, batch_rows: request.batch_rows, chunks, morsels, narrow_tests: AtomicU64::new(0) }
    }

    fn chunk(&self, index: usize) -> &Chunk {
        let (segment, place) = self.chunks[index];
        &self.table.segments[segment].chunks[place]
    }
}

fn chunks_by_zones(table: &MemoryTable, request: &ScanRequest) -> Vec<(usize, usize)> {
    let filters = if table.is_unread.swap(false, Ordering::Relaxed) { &[] } else { &request.filters[..] };
    let pruner = Pruner::new(&request.columns, filters);
    let (mut chunks, mut places) = (Vec::new(), Vec::new());
    for (number, segment) in table.segments.iter().enumerate() {
        if pruner.may_match(&|column| Some(&segment.summary(column).overall)) {
            places.extend(0..segment.chunks.len());
            pruner.retain(&mut places, &|column| &segment.summary(column).zones);
            chunks.extend(places.drain(..).map(|place| (number, place)));
        }
    }
    chunks
}

impl Morsels for MemoryScan {
    fn count(&self) -> usize {
        self.morsels.len()
    }

    fn open(self: Arc<Self>, morsel: usize) -> Result<Box<dyn Cursor>> {
        let remaining = self.morsels[morsel].clone();
        Ok(Box::new(MemoryCursor { remaining, scan: self, chunk: 0, span: 0..0, end: 0, live: None }))
    }

    fn range(&self, morsel: usize, column: usize) -> Option<RangeInclusive<i128>> {
        let zones = self.morsels[morsel].chunks.clone().map(|index| self.chunk(index).zone(self.columns[column]));
        overall_numbers(zones).map(|(min, max)| min..=max)
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        let all: usize = self.table.segments.iter().map(|segment| segment.chunks.len()).sum();
        let (read, pruned) = (self.chunks.len(), all - self.chunks.len());
        let mut counters = vec![("chunks read", read as u64), ("chunks pruned", pruned as u64)];
        let narrow_tests = self.narrow_tests.load(Ordering::Relaxed);
        counters.extend((narrow_tests > 0).then_some(("tests of narrow integers", narrow_tests)));
        counters
    }
}

struct MemoryCursor {
    scan: Arc<MemoryScan>,
    remaining: Morsel,
    chunk: usize,
    /// Positions in the current chunk.
    span: Range<usize>,
    /// Where the morsel ends in the current chunk.
    end: usize,
    /// The rows of `span` that are not deleted, unless they are all.
    live: Option<Selection>,
}

impl MemoryCursor {
    fn stored(&self, column: usize) -> &Stored {
        &self.scan.chunk(self.chunk).columns[self.scan.columns[column]].stored
    }
}

impl Cursor for MemoryCursor {
    fn advance(&mut self) -> Result<Option<Span>> {
        loop {
            if self.span.end == self.end {
                let Some(next) = self.remaining.chunks.next() else { return Ok(None) };
                let Range { start, end } = self.remaining.positions;
                (self.chunk, self.span, self.end) = (next, start..start, end.min(self.scan.chunk(next).stored_rows));
            }
            self.span = self.span.end..self.end.min(self.span.end + self.scan.batch_rows);
            let live = self.scan.chunk(self.chunk).live.as_ref();
            let live = live.map(|live| Selection::new(&live.slice(self.span.start, self.span.len())));
            self.live = live.filter(|live| live.count() < self.span.len());
            let rows = self.live.as_ref().map_or(self.span.len(), Selection::count);
            if rows > 0 {
                return Ok(Some(Span::of(rows)));
            }
        }
    }

    fn read(&mut self, column: usize, rows: Option<&[u32]>) -> Result<Column> {
        let entries = self.scan.table.dictionary(self.scan.columns[column]).map(Dictionary::entries);
        let read = |rows| self.stored(column).read(self.span.clone(), rows, entries);
        match (&self.live, rows) {
            (None, _) => read(rows),
            (Some(live), None) => Ok(read(None)?.filter(live)?),
            (Some(live), Some(rows)) => read(Some(&gather::values(live.rows(), rows))),
        }
    }

    fn offsets(&self, column: usize) -> Result<Option<Offsets>> {
        let (Stored::Narrow(narrow), None) = (self.stored(column), &self.live) else { return Ok(None) };
        self.scan.narrow_tests.fetch_add(1, Ordering::Relaxed);
        narrow.offsets(self.span.clone()).map(Some)
    }
}

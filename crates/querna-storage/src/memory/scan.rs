//! Scans a table in memory.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use querna_expr::Column;
use querna_source::prune::{Pruner, overall_numbers};
use querna_source::{Cursor, Morsels, Offsets, Result, ScanRequest, Span};

use super::MemoryTable;
use super::chunk::{CHUNK_ROWS, Stored};

/// A morsel has one to four full chunks, and about one in this many of the rows that are left, so that threads end
/// together. Measured on TPC-H: 8 is no faster, and 128 is 2% slower.
const MORSELS: usize = 32;

pub(super) struct MemoryScan {
    table: Arc<MemoryTable>,
    columns: Vec<usize>,
    batch_rows: usize,
    /// The chunks that may hold a match.
    chunks: Vec<usize>,
    /// Ranges of `chunks`.
    morsels: Vec<Range<usize>>,
    narrow_tests: AtomicU64,
}

impl MemoryScan {
    pub(super) fn new(table: Arc<MemoryTable>, request: &ScanRequest) -> Self {
        let pruner = Pruner::new(&request.columns, &request.filters);
        let mut chunks: Vec<_> = (0..table.chunks.len()).collect();
        pruner.retain(&mut chunks, &|column| table.zones(column));

        let mut rows_left: usize = chunks.iter().map(|&chunk| table.chunk_rows[chunk]).sum();
        let (mut morsels, mut start, mut rows) = (Vec::new(), 0, 0);
        for (index, &chunk) in chunks.iter().enumerate() {
            rows += table.chunk_rows[chunk];
            if rows >= (rows_left / MORSELS).clamp(CHUNK_ROWS, 4 * CHUNK_ROWS) || index + 1 == chunks.len() {
                morsels.push(start..index + 1);
                (start, rows, rows_left) = (index + 1, 0, rows_left - rows);
            }
        }
        let columns = request.columns.iter().map(|(column, _)| *column).collect();
        Self { table, columns, batch_rows: request.batch_rows, chunks, morsels, narrow_tests: AtomicU64::new(0) }
    }
}

impl Morsels for MemoryScan {
    fn count(&self) -> usize {
        self.morsels.len()
    }

    fn open(self: Arc<Self>, morsel: usize) -> Result<Box<dyn Cursor>> {
        Ok(Box::new(MemoryCursor { remaining: self.morsels[morsel].clone(), scan: self, chunk: 0, span: 0..0, end: 0 }))
    }

    fn range(&self, morsel: usize, column: usize) -> Option<RangeInclusive<i128>> {
        let chunks = self.chunks[self.morsels[morsel].clone()].iter().map(|&chunk| &self.table.chunks[chunk]);
        let zones: Option<Vec<_>> = chunks.map(|chunk| chunk.zones.get(self.columns[column])).collect();
        overall_numbers(zones?).map(|(min, max)| min..=max)
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        let pruned = self.table.chunks.len() - self.chunks.len();
        let mut counters = vec![("chunks read", self.chunks.len() as u64), ("chunks pruned", pruned as u64)];
        let narrow_tests = self.narrow_tests.load(Ordering::Relaxed);
        counters.extend((narrow_tests > 0).then_some(("tests of narrow integers", narrow_tests)));
        counters
    }
}

struct MemoryCursor {
    scan: Arc<MemoryScan>,
    remaining: Range<usize>,
    chunk: usize,
    span: Range<usize>,
    /// The rows in the current chunk.
    end: usize,
}

impl MemoryCursor {
    fn stored(&self, column: usize) -> &Stored {
        &self.scan.table.chunks[self.chunk].columns[self.scan.columns[column]]
    }
}

impl Cursor for MemoryCursor {
    fn advance(&mut self) -> Result<Option<Span>> {
        if self.span.end == self.end {
            let Some(next) = self.remaining.next() else { return Ok(None) };
            self.chunk = self.scan.chunks[next];
            (self.span, self.end) = (0..0, self.scan.table.chunks[self.chunk].rows);
        }
        self.span = self.span.end..self.end.min(self.span.end + self.scan.batch_rows);
        Ok(Some(Span::of(self.span.len())))
    }

    fn read(&mut self, column: usize, rows: Option<&[u32]>) -> Result<Column> {
        self.stored(column).read(self.span.clone(), rows)
    }

    fn offsets(&self, column: usize) -> Result<Option<Offsets>> {
        let Stored::Narrow(narrow) = self.stored(column) else { return Ok(None) };
        self.scan.narrow_tests.fetch_add(1, Ordering::Relaxed);
        narrow.offsets(self.span.clone()).map(Some)
    }
}

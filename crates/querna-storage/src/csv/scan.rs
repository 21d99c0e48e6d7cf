//! Scans one file.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Poll, Waker};

use arrow::array::ArrayRef;
use querna_expr::{Column, gather};
use querna_source::{Cursor, Morsels, Result, ScanRequest, Span};

use super::CsvTable;
use super::blocks::Blocks;
use super::boundaries::Boundaries;
use super::convert::Fields;
use super::rejects::{BlockReport, Ledger};
use super::sequence::Sequence;
use super::sift::{Sieve, Sifted};
use crate::files::ThreadPools;

/// A block and the positions of its fields should stay in a core's cache. Measured on a group-by: 4 and 64 are within
/// 4%.
const BLOCKS_PER_MORSEL: usize = 16;

pub(super) struct CsvScan {
    table: Arc<CsvTable>,
    columns: Vec<usize>,
    batch_rows: usize,
    cuts: Cuts,
    pools: ThreadPools,
    empty_rows: AtomicU64,
    /// The offset of the latest block that was read, times two, and one more if it ends with a row of NULLs.
    latest_block: AtomicU64,
    bad_rows: AtomicU64,
    ledger: Option<Ledger>,
}

enum Cuts {
    Anywhere(Boundaries),
    InOrder(Box<Sequence>),
}

impl CsvScan {
    pub(super) fn new(table: Arc<CsvTable>, request: &ScanRequest) -> Result<Self> {
        Ok(Self {
            columns: request.columns.iter().map(|(column, _)| *column).collect(),
            batch_rows: request.batch_rows,
            cuts: match table.file.text.local_seekable_len() {
                Some(len) => Cuts::Anywhere(Boundaries::new(&table.file, len)),
                None => Cuts::InOrder(Box::new(Sequence::new(&table.file))),
            },
            pools: ThreadPools::default(),
            empty_rows: AtomicU64::new(0),
            latest_block: AtomicU64::new(0),
            bad_rows: AtomicU64::new(0),
            ledger: table.rejects.as_ref().map(|log| Ledger::new(log, &table)).transpose()?,
            table,
        })
    }
}

impl Morsels for CsvScan {
    fn count(&self) -> usize {
        match &self.cuts {
            Cuts::Anywhere(boundaries) => boundaries.count(),
            Cuts::InOrder(sequence) => sequence.count,
        }
    }

    fn cursor_bytes(&self) -> usize {
        // A block, the positions of its fields, and their values.
        let morsel_bytes = self.table.file.options.morsel_bytes;
        8 * (morsel_bytes / BLOCKS_PER_MORSEL) + if let Cuts::InOrder(_) = self.cuts { morsel_bytes } else { 0 }
    }

    fn poll(&self, morsel: usize, waker: &Waker) -> Poll<()> {
        match &self.cuts {
            Cuts::Anywhere(_) => Poll::Ready(()),
            Cuts::InOrder(sequence) => sequence.relay.poll(morsel, waker),
        }
    }

    fn open(self: Arc<Self>, morsel: usize) -> Result<Box<dyn Cursor>> {
        let file = &self.table.file;
        let (block_bytes, buffers) = (file.options.morsel_bytes / BLOCKS_PER_MORSEL, self.pools.own());
        let blocks = match &self.cuts {
            Cuts::Anywhere(boundaries) => Blocks::new(file, boundaries.part(file, morsel)?, block_bytes, buffers),
            Cuts::InOrder(sequence) => sequence.blocks(file, morsel, block_bytes, buffers),
        }?;
        Ok(Box::new(CsvCursor { scan: self, blocks, span: 0..0, sifted: None }))
    }

    fn counters(&self) -> Vec<(&'static str, u64)> {
        let bad_rows = ("bad rows left out", self.bad_rows.load(Ordering::Relaxed));
        self.table.file.options.ignores_errors.then_some(bad_rows).into_iter().collect()
    }

    fn warnings(&self) -> Vec<String> {
        let (titles, empty) = (self.table.file.layout.title_lines, self.empty_rows.load(Ordering::Relaxed));
        let titles = (titles > 0)
            .then(|| format!("lines above the header were left out ({titles}); the option skip sets how many"));
        let empty = (empty > 0).then(|| format!("lines of bare separators were left out ({empty})"));
        // Only the author knows whether these are data or a spreadsheet's padding.
        let may_be_padded =
            self.table.file.options.keep_empty_rows.is_none() && self.latest_block.load(Ordering::Relaxed) % 2 == 1;
        let padding =
            may_be_padded.then(|| "it ends with a row of NULLs; keep_empty_rows => false leaves such rows out".into());
        let columns = self.table.warnings.iter().filter(|(column, _)| self.columns.contains(column));
        let all = titles.into_iter().chain(empty).chain(padding).chain(columns.map(|(_, warning)| warning.clone()));
        all.map(|warning| format!("'{}': {warning}", self.table.file.text.path().display())).collect()
    }
}

struct CsvCursor {
    scan: Arc<CsvScan>,
    blocks: Blocks,
    /// Rows of the current block.
    span: Range<usize>,
    /// Where errors are ignored, the requested columns of the current block.
    sifted: Option<Vec<ArrayRef>>,
}

impl CsvCursor {
    fn leave_out_bad_rows(&mut self) -> Result<()> {
        let (scan, block) = (&*self.scan, &mut self.blocks.block);
        let sieve = Sieve { table: &scan.table, block, columns: &scan.columns };
        let Sifted { rows, columns, bad_rows } = sieve.sift()?;
        scan.bad_rows.fetch_add(bad_rows.len() as u64, Ordering::Relaxed);
        if let Some(ledger) = scan.ledger.as_ref().filter(|_| !block.text.is_empty()) {
            let (bytes, lines) = (block.text.len() as u64, block.all_records().count() as u64);
            ledger.add(block.offset, BlockReport { bytes, lines, rejects: sieve.explain(bad_rows)? });
        }
        (block.rows, self.sifted) = (rows, Some(columns));
        Ok(())
    }
}

impl Cursor for CsvCursor {
    fn advance(&mut self) -> Result<Option<Span>> {
        while self.span.end == self.blocks.block.rows.len() {
            self.span = 0..0;
            if !self.blocks.advance(&self.scan.table.file)? {
                return Ok(None);
            } else if self.scan.table.file.options.ignores_errors {
                self.leave_out_bad_rows()?;
            }
            self.scan.empty_rows.fetch_add(std::mem::take(&mut self.blocks.empty_rows), Ordering::Relaxed);
            if let Some(ends_with_nulls) = self.blocks.block.ends_with_nulls() {
                self.scan
                    .latest_block
                    .fetch_max(2 * self.blocks.block.offset + u64::from(ends_with_nulls), Ordering::Relaxed);
            }
        }
        self.span = self.span.end..self.blocks.block.rows.len().min(self.span.end + self.scan.batch_rows);
        Ok(Some(Span::of(self.span.len())))
    }

    fn read(&mut self, column: usize, rows: Option<&[u32]>) -> Result<Column> {
        if let Some(sifted) = &self.sifted {
            let values = Column::Flat(sifted[column].slice(self.span.start, self.span.len()));
            return Ok(if let Some(rows) = rows { values.take(rows)? } else { values });
        }
        let (table, column, block) = (&self.scan.table, self.scan.columns[column], &self.blocks.block);
        let all = &block.rows[self.span.clone()];
        let chosen = rows.map(|rows| gather::values(all, rows));
        let rows = chosen.as_deref().unwrap_or(all);
        Fields { file: &table.file, block, rows, column, kind: &table.kinds[column] }.convert().map(Column::Flat)
    }
}

//! Scans one file.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Poll, Waker};

use querna_expr::{Column, gather};
use querna_source::{Cursor, Morsels, Result, ScanRequest, Span};

use super::CsvTable;
use super::blocks::Blocks;
use super::boundaries::Boundaries;
use super::convert::Fields;
use super::sequence::Sequence;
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
}

enum Cuts {
    Anywhere(Boundaries),
    InOrder(Box<Sequence>),
}

impl CsvScan {
    pub(super) fn new(table: Arc<CsvTable>, request: &ScanRequest) -> Self {
        Self {
            columns: request.columns.iter().map(|(column, _)| *column).collect(),
            batch_rows: request.batch_rows,
            cuts: match table.file.text.local_seekable_len() {
                Some(len) => Cuts::Anywhere(Boundaries::new(&table.file, len)),
                None => Cuts::InOrder(Box::new(Sequence::new(&table.file))),
            },
            pools: ThreadPools::default(),
            empty_rows: AtomicU64::new(0),
            latest_block: AtomicU64::new(0),
            table,
        }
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
        Ok(Box::new(CsvCursor { scan: self, blocks, span: 0..0 }))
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
}

impl Cursor for CsvCursor {
    fn advance(&mut self) -> Result<Option<Span>> {
        while self.span.end == self.blocks.block.rows.len() {
            self.span = 0..0;
            if !self.blocks.advance(&self.scan.table.file)? {
                return Ok(None);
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
        let (table, column, block) = (&self.scan.table, self.scan.columns[column], &self.blocks.block);
        let all = &block.rows[self.span.clone()];
        let chosen = rows.map(|rows| gather::values(all, rows));
        let rows = chosen.as_deref().unwrap_or(all);
        Fields { file: &table.file, block, rows, column, kind: &table.kinds[column] }.convert().map(Column::Flat)
    }
}

//! The sorted rows of one partition, on disk, cut into pages of one length.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, UInt32Array, new_null_array};
use arrow::compute::take;
use querna_expr::{Batch, Column, Symbol, size};
use querna_source::{Result, Serial};

use crate::concat::concat;
use crate::context::Context;
use crate::memory::compact;
use crate::order::key::Key;
use crate::order::sorted::Sorted;
use crate::spill::{NumberedStore, Store};
use crate::window::layout::{Layout, Reader};

/// A thread holds its own page, some that its frames reach into, and results: about this many in all.
const PAGES_HELD: usize = 8;
/// A page's first and last batches are read twice, so it should have several.
const MOST_PAGE_BATCHES: usize = 4;

pub(in crate::window) struct Pages {
    pub(super) context: Context,
    pub(super) table: Arc<NumberedStore>,
    pub(super) columns: Vec<Symbol>,
    order: Vec<Key>,
    pub(super) page_rows: usize,
    row_bytes: usize,
}

impl Pages {
    /// `rows` are sorted by `order`, and there is at least one.
    pub(super) fn new(context: &Context, rows: Store, order: &[Key]) -> Self {
        let row_bytes = rows.bytes().div_ceil(rows.rows());
        let batch_rows = size::rows_in_batch(row_bytes, context.settings().batch_rows);
        let fitting = context.reserve("a window").share() / (context.threads() * PAGES_HELD * row_bytes);
        Self {
            context: context.clone(),
            columns: rows.columns.clone(),
            table: NumberedStore::new(rows),
            order: order.to_vec(),
            page_rows: fitting.clamp(batch_rows, batch_rows * MOST_PAGE_BATCHES),
            row_bytes,
        }
    }

    pub fn count(&self) -> usize {
        self.table.rows().div_ceil(self.page_rows)
    }

    pub fn places(&self, page: usize) -> Range<usize> {
        page * self.page_rows..self.table.rows().min((page + 1) * self.page_rows)
    }

    /// About what a thread holds while it works on a page.
    pub(super) fn working_bytes(&self) -> usize {
        PAGES_HELD * self.page_rows.min(self.table.rows()) * self.row_bytes
    }

    /// Some rows, laid out as if they were the whole partition.
    pub(super) fn layout(&self, places: Range<usize>, needs_peers: bool) -> Result<Layout> {
        let memory = self.context.reserve("a window");
        memory.grow(places.len() * self.row_bytes)?;
        let (order, batch_rows) = ((0..places.len() as u32).collect(), self.context.settings().batch_rows);
        let sorted = Sorted { table: self.table.read(places)?, order, batch_rows, memory };
        Layout::new(&Serial, sorted, self.columns.clone(), (&[], &self.order), needs_peers)
    }

    /// An expression's values on one page.
    pub fn values_of(&self, reader: &Reader, page: usize) -> Result<ArrayRef> {
        self.context.check_cancelled()?;
        Ok(reader.evaluate(&self.table.read(self.places(page))?)?.to_array()?)
    }

    /// An expression's values at any places, and NULL where there is none. Each page is read at most once.
    pub fn values_at(&self, reader: &Reader, places: &UInt32Array) -> Result<ArrayRef> {
        let mut wanted: Vec<_> = places.iter().zip(0..).filter_map(|(place, row)| Some((place?, row))).collect();
        if wanted.is_empty() {
            return Ok(new_null_array(&reader.data_type, places.len()));
        }
        wanted.sort_unstable();
        let read = |wanted: &[(u32, usize)]| {
            self.context.check_cancelled()?;
            let (first, last) = (wanted[0].0, wanted[wanted.len() - 1].0);
            let rows: Vec<_> = wanted.iter().map(|(place, _)| place - first).collect();
            let stretch = self.table.read(first as usize..last as usize + 1)?;
            let values = reader.evaluate(&stretch.take(&rows)?)?;
            // A few values would otherwise keep the text of their whole page.
            Ok(compact(Batch::new(vec![values], rows.len())).columns.remove(0))
        };
        let by_page = wanted.chunk_by(|a, b| a.0 as usize / self.page_rows == b.0 as usize / self.page_rows);
        let parts = by_page.map(read).collect::<Result<Vec<Column>>>()?;
        let found = concat(&Serial, &reader.data_type, &parts.iter().collect::<Vec<_>>())?.to_array()?;
        let mut positions = vec![0; places.len()];
        wanted.iter().zip(0..).for_each(|(&(_, row), position)| positions[row] = position);
        Ok(take(&found, &UInt32Array::new(positions.into(), places.nulls().cloned()), None)?)
    }
}

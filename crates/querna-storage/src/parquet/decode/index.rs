//! Finds the page that holds a row, for the parts of a row group. Each header is read once for them all.
//!
//! It needs no page index in the file. A header tells the rows of a flat column. Those of a list are counted in its
//! repetition levels, by whichever threads are looking for a row beyond, each in another page.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use parquet::file::metadata::ColumnChunkMetaData;

use super::Picks;
use super::header::PageKind;
use super::hybrid::Hybrid;
use super::pages::{Page, Pages};
use crate::error::Attempt;

/// A page that starts with a row.
#[derive(Clone, Copy)]
pub(in crate::parquet) struct PageStart {
    /// Where its header is.
    pub offset: u64,
    pub first_row: usize,
}

#[derive(Default)]
pub(super) struct PageIndex(Mutex<Walk>);

#[derive(Default)]
struct Walk {
    /// Where the next header is, once one has been read.
    offset: Option<u64>,
    /// It ends at the last page, or at one that is damaged. Whoever reads that one reports it.
    has_ended: bool,
    dictionary: Option<Page>,
    starts: Vec<PageStart>,
    /// The rows in the pages before `uncounted`.
    rows: usize,
    uncounted: VecDeque<Arc<Found>>,
}

struct Found {
    offset: u64,
    page: Page,
    count: OnceLock<Option<Count>>,
}

#[derive(Clone, Copy)]
struct Count {
    rows: usize,
    /// A list may go on from the page before.
    starts_with_row: bool,
}

impl PageIndex {
    /// The last page known to start at or before `row`, and the dictionary that comes before it. This moves `pages`.
    pub(super) fn locate(
        &self,
        pages: &mut Pages,
        chunk: &ColumnChunkMetaData,
        row: usize,
    ) -> Option<(PageStart, Option<Page>)> {
        loop {
            let mut walk = self.0.lock();
            walk.take_counted();
            let next = if row < walk.rows { None } else { walk.next_to_count(pages) };
            let Some(found) = next else {
                let start = walk.starts[..walk.starts.partition_point(|start| start.first_row <= row)].last()?;
                return Some((*start, walk.dictionary));
            };
            drop(walk);
            found.count.get_or_init(|| count_rows(pages, &found.page, chunk.column_descr().max_rep_level()).ok());
        }
    }
}

impl Walk {
    fn take_counted(&mut self) {
        while let Some(found) = self.uncounted.pop_front_if(|found| found.count.get().is_some()) {
            let Some(Some(Count { rows, starts_with_row })) = found.count.get() else {
                self.has_ended = true;
                return self.uncounted.clear();
            };
            self.starts.extend(starts_with_row.then_some(PageStart { offset: found.offset, first_row: self.rows }));
            self.rows += rows;
        }
    }

    /// A page that no thread has seen yet, or else the first that another is still counting.
    fn next_to_count(&mut self, pages: &mut Pages) -> Option<Arc<Found>> {
        while !self.has_ended {
            let offset = self.offset.unwrap_or(pages.extent().start);
            pages.seek(offset);
            let Some(page) = pages.next_in_chunk() else { break };
            match (page.header.kind, self.offset.replace(page.end())) {
                (PageKind::Dictionary, None) => self.dictionary = Some(page),
                (PageKind::Dictionary, Some(_)) => break,
                (PageKind::Other, _) => {}
                (PageKind::DataV1 { .. } | PageKind::DataV2 { .. }, _) => {
                    self.uncounted.push_back(Arc::new(Found { offset, page, count: OnceLock::new() }));
                    return self.uncounted.back().cloned();
                }
            }
        }
        self.has_ended = true;
        self.uncounted.front().cloned()
    }
}

/// A row starts at each repetition level of 0.
fn count_rows(pages: &mut Pages, page: &Page, max_level: i16) -> Attempt<Count> {
    const STEP: usize = 1 << 14;
    let values = page.header.values;
    if max_level <= 0 {
        return Ok(Count { rows: values, starts_with_row: true });
    }
    let mut encoded = Hybrid::new(pages.repetition_levels(page)?, max_level.ilog2() as u8 + 1)?;
    let (mut count, mut levels) = (Count { rows: 0, starts_with_row: false }, Vec::new());
    for first in (0..values).step_by(STEP) {
        levels.clear();
        encoded.read(Picks::all(STEP.min(values - first)), &mut levels)?;
        count.starts_with_row |= first == 0 && levels.first() == Some(&0);
        count.rows += levels.iter().filter(|&&level| level == 0).count();
    }
    Ok(count)
}

//! Moves forward through one column chunk, or through the part of it that a morsel has.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::NullBufferBuilder;
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::DataType;
use parking_lot::Mutex;
use parquet::basic::Type;
use parquet::file::metadata::{ColumnChunkMetaData, FileMetaData};
use parquet::schema::types::ColumnDescPtr;
use querna_expr::{Column, gather};
use querna_kernels::simd::dispatch;

use super::encoded::Encoded;
use super::header::PageKind;
use super::hybrid::Hybrid;
use super::index::{PageIndex, PageStart};
use super::pages::{Page, Pages, has_common_codec};
use super::{Dictionary, Picks, Values, boolean, fixed, text};
use crate::error::Attempt;
use crate::files::{BufferPool, OpenFile};

/// Levels are skipped in steps of this many rows, since a few bytes can stand for billions.
const STEP: usize = 1 << 14;

/// What the parts of a row group share of one chunk, so that none decompresses what another has.
///
/// A lock is held only while its contents are being made, and never between reads.
#[derive(Default)]
pub(in crate::parquet) struct SharedChunk {
    index: PageIndex,
    dictionary: Mutex<Option<Dictionary>>,
    /// The pages that reach into several parts, each with its rows.
    pages: Mutex<Vec<(Range<usize>, Arc<Bookmarks>)>>,
}

/// A page at its first row and then at each [`STEP`], as far as any part has gone, so that none skips from the start.
type Bookmarks = Mutex<Vec<OpenPage>>;

impl SharedChunk {
    /// Where a reader of `row` may start, unless that is the start of the chunk, and whether a dictionary comes first.
    pub(in crate::parquet) fn locate(
        &self,
        file: &OpenFile,
        chunk: &ColumnChunkMetaData,
        row: usize,
    ) -> Option<(PageStart, bool)> {
        let (start, dictionary) =
            self.index.locate(&mut Pages::new(file.clone(), chunk, Arc::default())?, chunk, row)?;
        Some((start, dictionary.is_some()))
    }

    /// Frees the pages whose rows are no longer needed.
    pub(in crate::parquet) fn retain_pages(&self, is_needed: impl Fn(&Range<usize>) -> bool) {
        self.pages.lock().retain(|(rows, _)| is_needed(rows));
    }

    fn bookmarks(&self, rows: Range<usize>) -> Arc<Bookmarks> {
        let mut pages = self.pages.lock();
        if let Some((_, known)) = pages.iter().find(|(known, _)| *known == rows) {
            return known.clone();
        }
        let bookmarks = Arc::<Bookmarks>::default();
        pages.push((rows, bookmarks.clone()));
        bookmarks
    }
}

pub(in crate::parquet) struct ChunkDecoder {
    pub(super) pages: Pages,
    pub(super) values: Box<dyn Values>,
    pub(super) column: ColumnDescPtr,
    /// The rows of this part, if the chunk has several.
    part: Option<(Range<usize>, Arc<SharedChunk>)>,
    has_dictionary: bool,
    /// The dictionary page, from when it is passed until it is needed.
    unread_dictionary: Option<Page>,
    page: Option<OpenPage>,
    /// The first row after the pages that were passed or opened.
    pub(super) page_end: usize,
    positions: Vec<u32>,
}

#[derive(Clone)]
struct OpenPage {
    next_row: usize,
    /// For each row of an optional column, 1 if it has a value.
    levels: Option<Hybrid>,
    values: Encoded,
}

fn values(chunk: &ColumnChunkMetaData, data_type: &DataType) -> Option<Box<dyn Values>> {
    match (chunk.column_type(), data_type) {
        _ if !has_common_codec(chunk) => None,
        (Type::BYTE_ARRAY, DataType::Utf8View | DataType::BinaryView) => Some(text::values(chunk, data_type)),
        (Type::BOOLEAN, DataType::Boolean) => Some(boolean::values()),
        _ => fixed::values(chunk.column_descr(), data_type),
    }
}

impl ChunkDecoder {
    /// Whether it can read all of a flat column's chunk, going by the footer.
    pub(in crate::parquet) fn suits(chunk: &ColumnChunkMetaData, data_type: &DataType) -> bool {
        values(chunk, data_type).is_some()
    }

    /// A decoder for the chunk of a flat column, unless its type or compression is an uncommon one.
    pub(in crate::parquet) fn new(
        file: &OpenFile,
        metadata: &FileMetaData,
        chunk: &ColumnChunkMetaData,
        data_type: &DataType,
        buffers: &Arc<BufferPool>,
    ) -> Option<Self> {
        let values = values(chunk, data_type)?;
        Some(Self {
            pages: Pages::new(file.clone(), chunk, buffers.clone())?.written_as(metadata),
            values,
            column: chunk.column_descr_ptr(),
            part: None,
            has_dictionary: false,
            unread_dictionary: None,
            page: None,
            page_end: 0,
            positions: Vec::new(),
        })
    }

    /// Has a new decoder start at the page in which `rows` do, and share its work with the chunk's other parts.
    pub(in crate::parquet) fn join(
        &mut self,
        shared: Arc<SharedChunk>,
        chunk: &ColumnChunkMetaData,
        rows: Range<usize>,
    ) {
        let mut offset = self.pages.extent().start;
        if let Some((start, dictionary)) = shared.index.locate(&mut self.pages, chunk, rows.start) {
            (offset, self.page_end) = (start.offset, start.first_row);
            (self.has_dictionary, self.unread_dictionary) = (dictionary.is_some(), dictionary);
        }
        self.pages.seek(offset);
        self.part = Some((rows, shared));
    }

    /// Reads the rows of `span`, or those at the offsets `rows` within it. Spans must come in order.
    pub(in crate::parquet) fn read(&mut self, span: Range<usize>, mut rows: Option<&[u32]>) -> Attempt<Column> {
        let wanted = rows.map_or(span.len(), <[u32]>::len);
        let mut nulls = NullBufferBuilder::new(wanted);
        self.values.reserve(wanted);
        let mut offset = 0;
        while offset < span.len() && rows != Some(&[]) {
            offset = rows.map_or(offset, |rows| rows[0] as usize);
            let mut page = self.seek(span.start + offset)?;
            let end = self.page_end.min(span.end) - span.start;
            let chosen = rows.as_mut().and_then(|rows| {
                let in_page = rows.partition_point(|&row| (row as usize) < end);
                rows.split_off(..in_page)
            });
            let end = chosen.and_then(<[u32]>::last).map_or(end, |&last| last as usize + 1);
            self.take(&mut page, Picks { count: end - offset, chosen, first: offset as u32 }, &mut nulls)?;
            (self.page, offset) = (Some(page), end);
        }
        self.values.finish(nulls.finish().filter(|nulls| nulls.null_count() > 0))
    }

    /// The page that holds `row`, moved on to that row.
    fn seek(&mut self, row: usize) -> Attempt<OpenPage> {
        let mut page = match self.page.take().filter(|_| row < self.page_end) {
            Some(page) => page,
            None => self.open_page_of(row)?,
        };
        while page.next_row < row {
            let rows = (row - page.next_row).min(STEP);
            self.skip(&mut page, rows)?;
        }
        Ok(page)
    }

    fn open_page_of(&mut self, row: usize) -> Attempt<OpenPage> {
        loop {
            let (page, first_row) = (self.next_data_page()?, self.page_end);
            self.page_end += page.header.values;
            if row < self.page_end {
                let page = self.open_near(&page, first_row, row)?;
                return self.prepare_for(&page.values).map(|()| page);
            }
        }
    }

    pub(super) fn next_data_page(&mut self) -> Attempt<Page> {
        loop {
            let page = self.pages.next()?;
            match page.header.kind {
                PageKind::Dictionary if self.has_dictionary => return Err("it has two dictionaries".into()),
                PageKind::Dictionary => (self.has_dictionary, self.unread_dictionary) = (true, Some(page)),
                PageKind::Other => {}
                PageKind::DataV1 { .. } | PageKind::DataV2 { .. } => return Ok(page),
            }
        }
    }

    /// The page that starts at `first_row`, no further on than `row`.
    fn open_near(&mut self, page: &Page, first_row: usize, row: usize) -> Attempt<OpenPage> {
        let bookmarks = match &self.part {
            Some((own, shared)) if first_row < own.start || own.end < self.page_end => {
                shared.bookmarks(first_row..self.page_end)
            }
            _ => return self.open(page, first_row),
        };
        let (mut bookmarks, wanted) = (bookmarks.lock(), (row - first_row) / STEP);
        while bookmarks.len() <= wanted {
            let next = match bookmarks.last().cloned() {
                Some(mut last) => self.skip(&mut last, STEP).map(|()| last),
                None => self.open(page, first_row),
            };
            bookmarks.push(next?);
        }
        Ok(bookmarks[wanted].clone())
    }

    /// Reads the dictionary, if these values are the first to need it.
    pub(super) fn prepare_for(&mut self, values: &Encoded) -> Attempt<()> {
        let Some(page) = self.unread_dictionary.take_if(|_| matches!(values, Encoded::Codes(_))) else { return Ok(()) };
        let own = Mutex::new(None);
        let mut decoded = self.part.as_ref().map_or(&own, |(_, shared)| &shared.dictionary).lock();
        let dictionary = match decoded.clone() {
            Some(dictionary) => dictionary,
            None => self.values.decode_dictionary(self.pages.dictionary(&page)?, page.header.values)?,
        };
        self.values.set_dictionary(decoded.insert(dictionary).clone());
        Ok(())
    }

    fn open(&mut self, page: &Page, first_row: usize) -> Attempt<OpenPage> {
        let ([_, levels], bytes) = self.pages.data(page, &self.column)?;
        Ok(OpenPage { next_row: first_row, levels, values: Encoded::new(&self.column, page.header.encoding, bytes)? })
    }

    fn skip(&mut self, page: &mut OpenPage, rows: usize) -> Attempt<()> {
        self.take(page, Picks::none(rows), &mut NullBufferBuilder::new(0))
    }

    /// Moves past the next rows of a page, and takes the picked ones.
    fn take(&mut self, page: &mut OpenPage, rows: Picks, nulls: &mut NullBufferBuilder) -> Attempt<()> {
        page.next_row += rows.count;
        let mut picks = rows;
        if let Some(levels) = &mut page.levels
            && !levels.skip_if_all(1, rows.count)?
        {
            picks = present_values(levels.read_bits(rows.count)?, rows, &mut self.positions, nulls);
        } else {
            nulls.append_n_non_nulls(rows.wanted());
        }
        page.values.take(picks, &mut *self.values)
    }
}

/// Turns picks among rows into picks among the values that are stored, and notes which picked rows are NULL.
fn present_values<'a>(
    present: BooleanBuffer,
    rows: Picks,
    positions: &'a mut Vec<u32>,
    nulls: &mut NullBufferBuilder,
) -> Picks<'a> {
    let count = present.count_set_bits();
    let Some(chosen) = rows.chosen else {
        nulls.append_buffer(&NullBuffer::new(present));
        return Picks::all(count);
    };
    // Where each word of 64 rows starts among the values.
    let words: Vec<_> = present.bit_chunks().iter_padded().collect();
    let starts = words.iter().scan(0, |start, word| Some(std::mem::replace(start, *start + word.count_ones())));
    let starts: Vec<_> = starts.collect();

    let chosen: Vec<_> = chosen.iter().map(|row| row - rows.first).collect();
    let has_value = gather::bits(&present, &chosen);
    *positions = ranks(&gather::Selection::new(&has_value).values(&chosen), &words, &starts);
    nulls.append_buffer(&NullBuffer::new(has_value));
    Picks { count, chosen: Some(positions), first: 0 }
}

/// How many bits of `words` are set before each of `rows`.
fn ranks(rows: &[u32], words: &[u64], starts: &[u32]) -> Vec<u32> {
    dispatch!(up_to_avx2: {
        let mut ranks = vec![0; rows.len()];
        for (rank, &row) in ranks.iter_mut().zip(rows) {
            let word = row as usize / 64;
            *rank = starts[word] + (words[word] & !(u64::MAX << (row % 64))).count_ones();
        }
        ranks
    })
}

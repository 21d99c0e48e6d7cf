//! Decodes flat columns in the plain and dictionary encodings, for chosen rows only.
//!
//! A [`ChunkDecoder`] moves forward through one column chunk. It reads only the header of a page in which no row is
//! chosen, and the dictionary only when a code refers to it. Within a page it turns the chosen rows into [`Picks`]
//! among the values that are not NULL, which a [`Values`] collects.

mod fixed;
mod header;
mod hybrid;
mod pages;
mod snappy;
mod text;
mod unpack;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::NullBufferBuilder;
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::DataType;
use parquet::basic::{Encoding, Type};
use parquet::file::metadata::{ColumnChunkMetaData, FileMetaData};
use querna_expr::{Column, gather};
use querna_kernels::simd::dispatch;

use self::header::PageKind;
pub(super) use self::header::{names_encryption, schema_depth, varint};
use self::hybrid::Hybrid;
pub(super) use self::pages::{
    HEADER_GUESS, chunk_start, first_page_values, has_page_labelled_raw, has_possible_sizes, mislabels_compression,
};
use self::pages::{Page, PageBytes, Pages};
use crate::error::Attempt;
use crate::files::{BufferPool, OpenFile};

/// A valid page that this decoder leaves to the general reader.
#[derive(Debug, thiserror::Error)]
#[error("the encoding is not supported")]
pub(super) struct Unsupported;

const CUT_SHORT: &str = "a page ends before its values do";
const BAD_CODE: &str = "a code lies outside the dictionary";

/// Some of the next `count` values of a page.
#[derive(Clone, Copy)]
struct Picks<'a> {
    count: usize,
    /// Which of them are wanted, ascending and counted from `first`. Without this, all are.
    chosen: Option<&'a [u32]>,
    first: u32,
}

impl Picks<'_> {
    fn all(count: usize) -> Self {
        Self { count, chosen: None, first: 0 }
    }

    fn none(count: usize) -> Self {
        Self { count, chosen: Some(&[]), first: 0 }
    }

    fn wanted(&self) -> usize {
        self.chosen.map_or(self.count, <[u32]>::len)
    }
}

/// Collects the values of one read, which may come from several pages.
trait Values: Send {
    fn set_dictionary(&mut self, page: PageBytes, entries: usize) -> Attempt<()>;

    /// Starts a read of this many rows.
    fn reserve(&mut self, rows: usize);

    /// Takes plain values from the front of `page`.
    fn plain(&mut self, page: &mut PageBytes, picks: Picks) -> Attempt<()>;

    /// Takes the entries that the next codes stand for.
    fn coded(&mut self, codes: &mut Hybrid, picks: Picks) -> Attempt<()>;

    /// The values taken since the last call, with NULLs between them.
    fn finish(&mut self, nulls: Option<NullBuffer>) -> Attempt<Column>;
}

pub(super) struct ChunkDecoder {
    pages: Pages,
    values: Box<dyn Values>,
    optional: bool,
    /// The dictionary page, from when it is passed until it is needed.
    unread_dictionary: Option<Page>,
    page: Option<OpenPage>,
    /// The first row after the pages that were passed or opened.
    page_end: usize,
    positions: Vec<u32>,
}

struct OpenPage {
    next_row: usize,
    /// For each row of an optional column, 1 if it has a value.
    levels: Option<Hybrid>,
    values: Encoded,
}

enum Encoded {
    Plain(PageBytes),
    Codes(Hybrid),
}

impl ChunkDecoder {
    /// A decoder for the chunk of a flat column, unless its type or compression is an uncommon one.
    pub(super) fn new(
        file: &OpenFile,
        metadata: &FileMetaData,
        chunk: &ColumnChunkMetaData,
        data_type: &DataType,
        buffers: &Arc<BufferPool>,
    ) -> Option<Self> {
        let values = match (chunk.column_type(), data_type) {
            (Type::BYTE_ARRAY, DataType::Utf8View | DataType::BinaryView) => text::values(chunk, data_type),
            _ => fixed::values(chunk.column_descr(), data_type)?,
        };
        Some(Self {
            pages: Pages::new(file.clone(), chunk, buffers.clone())?.written_as(metadata),
            values,
            optional: chunk.column_descr().max_def_level() > 0,
            unread_dictionary: None,
            page: None,
            page_end: 0,

            positions: Vec::new(),
        })
    }

    /// Reads the rows of `span`, or those at the offsets `rows` within it. Spans must come in order.
    pub(super) fn read(&mut self, span: Range<usize>, mut rows: Option<&[u32]>) -> Attempt<Column> {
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
        /// Levels are skipped in steps, since a few bytes can stand for billions.
        const STEP: usize = 1 << 14;
        let mut page = match self.page.take().filter(|_| row < self.page_end) {
            Some(page) => page,
            None => self.open_page_of(row)?,
        };
        while page.next_row < row {
            let skipped = Picks::none((row - page.next_row).min(STEP));
            self.take(&mut page, skipped, &mut NullBufferBuilder::new(0))?;
        }
        Ok(page)
    }

    fn open_page_of(&mut self, row: usize) -> Attempt<OpenPage> {
        loop {
            let page = self.pages.next()?;
            match page.header.kind {
                PageKind::Dictionary => self.unread_dictionary = Some(page),
                PageKind::Other => {}
                PageKind::DataV1 { .. } | PageKind::DataV2 { .. } => {
                    let first_row = self.page_end;
                    self.page_end += page.header.values;
                    if row < self.page_end {
                        return self.open(&page, first_row);
                    }
                }
            }
        }
    }

    fn open(&mut self, page: &Page, first_row: usize) -> Attempt<OpenPage> {
        let coded = match page.header.encoding {
            header::PLAIN => false,
            header::PLAIN_DICTIONARY | header::RLE_DICTIONARY => true,
            _ => return Err(Unsupported.into()),
        };
        let (levels, mut bytes) = self.pages.data(page, self.optional)?;
        let values = if coded {
            if let Some(dictionary) = self.unread_dictionary.take() {
                self.values.set_dictionary(self.pages.dictionary(&dictionary)?, dictionary.header.values)?;
            }
            // A page of NULLs may have nothing here.
            let width = bytes.split_front(1).map_or(0, |width| width.bytes()[0]);
            Encoded::Codes(Hybrid::new(bytes, width)?)
        } else {
            Encoded::Plain(bytes)
        };
        Ok(OpenPage { next_row: first_row, levels: levels.map(|bytes| Hybrid::new(bytes, 1)).transpose()?, values })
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
        match &mut page.values {
            Encoded::Plain(bytes) => self.values.plain(bytes, picks),
            Encoded::Codes(codes) if picks.wanted() == 0 => codes.read(picks, &mut Vec::new()),
            Encoded::Codes(codes) => self.values.coded(codes, picks),
        }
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

/// Moves values apart, to the rows that are not NULL.
fn spread<T: Copy>(mut values: Vec<T>, nulls: Option<&NullBuffer>, filler: T) -> Vec<T> {
    let Some(nulls) = nulls else { return values };
    // With a whole word of values always ahead, the loop has neither a branch nor a check of bounds.
    values.resize(nulls.len() - nulls.null_count() + 64, filler);
    let (mut spread, mut taken) = (Vec::with_capacity(nulls.len() + 64), 0);
    for word in nulls.inner().bit_chunks().iter_padded() {
        let (ahead, mut next) = (&values[taken..][..64], 0);
        spread.extend((0..64).map(|row| {
            let is_valid = word >> row & 1;
            let value = std::hint::select_unpredictable(is_valid == 1, ahead[next % 64], filler);
            next += is_valid as usize;
            value
        }));
        taken += next;
    }
    spread.truncate(nulls.len());
    spread
}

/// Whether the footer says that some data pages of a chunk hold plain values.
pub(super) fn has_plain_pages(chunk: &ColumnChunkMetaData) -> bool {
    chunk.page_encoding_stats_mask().is_some_and(|encodings| encodings.is_set(Encoding::PLAIN))
}

/// The number of entries in a chunk's dictionary, from its header alone.
pub(super) fn dictionary_len(file: OpenFile, chunk: &ColumnChunkMetaData) -> Option<usize> {
    let header = Pages::new(file, chunk, Arc::default())?.next().ok()?.header;
    (header.kind == PageKind::Dictionary).then_some(header.values)
}

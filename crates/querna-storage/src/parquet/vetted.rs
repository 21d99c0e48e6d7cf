//! Pages for the `parquet` crate's reader, which allocates by whatever counts they declare. Those are checked first.

use std::io::BufReader;
use std::sync::Arc;

use bytes::Bytes;
use parquet::arrow::arrow_reader::RowGroups;
use parquet::basic::Encoding;
use parquet::column::page::{Page, PageIterator, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescPtr;
use querna_source::Failure;

use super::decode::{chunk_start, has_page_labelled_raw, has_possible_sizes, mislabels_compression, varint};
use super::shared::{OpenPart, SharedLeaf};
use crate::files::{FileStream, OpenFile};

/// Values of a fixed length may be this wide even in a chunk that is too small to hold one, since NULLs take no room.
const WIDEST_NULL: i64 = 1 << 20;

/// One row group.
pub(super) struct VettedGroup<'a> {
    pub file: &'a OpenFile,
    pub metadata: &'a ParquetMetaData,
    pub group: &'a RowGroupMetaData,
    /// The part to read, if the group has several. The reader must skip the rows before it.
    pub part: Option<&'a OpenPart>,
}

impl VettedGroup<'_> {
    fn pages(&self, chunk: &ColumnChunkMetaData) -> Result<SerializedPageReader<Reader>> {
        SerializedPageReader::new(Arc::new(Reader(self.file.clone())), chunk, self.num_rows(), None)
    }

    /// Moves new pages on to the one that holds `row`, with the dictionary that all parts share.
    fn jump(
        &self,
        pages: &mut VettedPages,
        chunk: &ColumnChunkMetaData,
        shared: &SharedLeaf,
        row: usize,
    ) -> Result<()> {
        let Some((start, has_dictionary)) = shared.chunk.locate(self.file, chunk, row) else { return Ok(()) };
        if has_dictionary {
            let mut dictionary = shared.dictionary.lock();
            if dictionary.is_none() {
                *dictionary = pages.get_next_page()?;
            }
            pages.dictionary = dictionary.clone();
        }
        let bytes_before = start.offset - chunk_start(chunk).ok_or_else(impossible)?;
        let rest = chunk.clone().into_builder().set_dictionary_page_offset(None);
        let rest = rest.set_data_page_offset(start.offset as i64);
        let rest = rest.set_total_compressed_size(chunk.compressed_size() - bytes_before as i64);
        (pages.pages, pages.rows_before) = (self.pages(&rest.build()?)?, start.first_row);
        Ok(())
    }
}

impl RowGroups for VettedGroup<'_> {
    fn num_rows(&self) -> usize {
        self.group.num_rows() as usize
    }

    fn column_chunks(&self, leaf: usize) -> Result<Box<dyn PageIterator>> {
        let chunk = self.group.column(leaf);
        let width = i64::from(chunk.column_descr().type_length());
        let shared = self.part.map_or_else(Arc::default, |part| part.leaf(leaf));
        let is_sound = *shared.is_sound.get_or_init(|| has_possible_sizes(self.file, chunk));
        if width > chunk.uncompressed_size().max(WIDEST_NULL) || !is_sound {
            return Err(impossible());
        }
        // That reader believes the label, and would take compressed bytes for values.
        if mislabels_compression(self.metadata.file_metadata()) && has_page_labelled_raw(self.file, chunk) {
            let cause = "the compressed version 2 pages of parquet-cpp 1 are not supported for a column of this kind";
            return Err(ParquetError::External(Box::new(Failure::unsupported(cause))));
        }
        let (column, most_values) = (chunk.column_descr_ptr(), chunk.num_values() as u64);
        let mut pages =
            VettedPages { dictionary: None, rows_before: 0, pages: self.pages(chunk)?, column, most_values };
        if let Some(part) = self.part {
            self.jump(&mut pages, chunk, &shared, part.rows.start)?;
        }
        Ok(Box::new(OneChunk(Some(Box::new(pages)))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.group))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.metadata
    }
}

fn impossible() -> ParquetError {
    ParquetError::General("a page declares more than it can hold".into())
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = Result<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}

/// The pages from the one that a part starts in. The reader is shown those before as one page, which it skips.
struct VettedPages {
    /// These two come first, and are cleared when they have been passed.
    dictionary: Option<Page>,
    rows_before: usize,
    pages: SerializedPageReader<Reader>,
    column: ColumnDescPtr,
    most_values: u64,
}

impl VettedPages {
    fn vet(&self, page: &Page) -> Option<()> {
        let (mut bytes, values) = (&page.buffer()[..], u64::from(page.num_values()));
        let lists_of_lengths = match page.encoding() {
            // An entry takes at least a bit.
            _ if page.is_dictionary_page() => return (values <= 8 * bytes.len() as u64).then_some(()),
            Encoding::DELTA_LENGTH_BYTE_ARRAY => 1,
            Encoding::DELTA_BYTE_ARRAY => 2,
            _ => return Some(()),
        };
        match *page {
            Page::DataPageV2 { rep_levels_byte_len, def_levels_byte_len, .. } => {
                bytes = bytes.get(rep_levels_byte_len as usize..)?.get(def_levels_byte_len as usize..)?;
            }
            Page::DataPage { rep_level_encoding, def_level_encoding, .. } => {
                skip_levels(&mut bytes, values, self.column.max_rep_level(), rep_level_encoding)?;
                skip_levels(&mut bytes, values, self.column.max_def_level(), def_level_encoding)?;
            }
            Page::DictionaryPage { .. } => {}
        }
        // A page of NULLs may have nothing here.
        let lists = if bytes.is_empty() { 0 } else { lists_of_lengths };
        (0..lists).try_for_each(|_| skip_deltas(&mut bytes, values.min(self.most_values)))
    }
}

fn skip_levels(bytes: &mut &[u8], values: u64, max_level: i16, encoding: Encoding) -> Option<()> {
    let len = match encoding {
        _ if max_level <= 0 => 0,
        Encoding::RLE => u32::from_le_bytes(*bytes.split_off(..4)?.first_chunk()?).into(),
        _ => (values * u64::from(max_level.ilog2() + 1)).div_ceil(8),
    };
    bytes.split_off(..usize::try_from(len).ok()?).map(drop)
}

/// Moves past integers in the encoding `DELTA_BINARY_PACKED`, unless there are more than `most`.
fn skip_deltas(bytes: &mut &[u8], most: u64) -> Option<()> {
    let (block, miniblocks, count, _first) = (varint(bytes)?, varint(bytes)?, varint(bytes)?, varint(bytes)?);
    let miniblock = block.checked_div(miniblocks).filter(|&values| values > 0 && count <= most)?;
    let mut left = count.saturating_sub(1);
    while left > 0 {
        let (_least, widths) = (varint(bytes)?, bytes.split_off(..usize::try_from(miniblocks).ok()?)?);
        for &width in widths.iter().take(left.div_ceil(miniblock) as usize) {
            // Some writers do not pad the last one.
            let len = usize::try_from(miniblock.checked_mul(width.into())? / 8).ok()?;
            *bytes = bytes.get(len..).unwrap_or_default();
        }
        left = left.saturating_sub(block);
    }
    Some(())
}

impl PageReader for VettedPages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        if self.dictionary.is_some() {
            return Ok(self.dictionary.take());
        } else if self.rows_before > 0 {
            return Err(ParquetError::General("the rows before a part were not skipped".into()));
        }
        let page = self.pages.get_next_page()?;
        page.map(|page| self.vet(&page).map(|()| page).ok_or_else(impossible)).transpose()
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        match (&self.dictionary, self.rows_before) {
            (Some(_), _) => Ok(Some(PageMetadata { num_rows: None, num_levels: None, is_dict: true })),
            (None, 0) => self.pages.peek_next_page(),
            (None, rows) => Ok(Some(PageMetadata { num_rows: Some(rows), num_levels: None, is_dict: false })),
        }
    }

    fn skip_next_page(&mut self) -> Result<()> {
        let was_before = self.dictionary.take().is_some() || std::mem::take(&mut self.rows_before) > 0;
        if was_before { Ok(()) } else { self.pages.skip_next_page() }
    }

    fn at_record_boundary(&mut self) -> Result<bool> {
        self.pages.at_record_boundary()
    }
}

impl Iterator for VettedPages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

/// A file as the `parquet` crate reads it.
struct Reader(OpenFile);

impl Length for Reader {
    fn len(&self) -> u64 {
        self.0.len()
    }
}

impl ChunkReader for Reader {
    type T = BufReader<FileStream>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        Ok(BufReader::new(self.0.stream(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        Ok(self.0.bytes_at(start, length as u64)?.into())
    }
}

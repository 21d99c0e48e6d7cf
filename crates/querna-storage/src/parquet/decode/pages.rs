//! Walks the pages of a column chunk, and reads and decompresses those that are asked for.

use std::ops::Range;
use std::sync::Arc;

use arrow::buffer::Buffer;
use arrow::datatypes::ArrowNativeType;
use parquet::basic::{Compression, Type};
use parquet::file::metadata::{ColumnChunkMetaData, FileMetaData};
use parquet::schema::types::ColumnDescriptor;

use super::header::{self, PageHeader, PageKind};
use super::hybrid::Hybrid;
use super::snappy::{self, Content};
use super::{CUT_SHORT, Unsupported};
use crate::error::Attempt;
use crate::files::{BufferPool, OpenFile};

/// The bytes that can be loaded beyond the end of a page, so that wide loads need no special case there.
pub(super) const PADDING: usize = 64;

/// What is read in the hope that it holds a whole header. Those with the statistics of long texts are larger.
pub(in crate::parquet) const HEADER_GUESS: usize = 256;

const MAX_HEADER: usize = 16 << 20;

/// Part of a page, followed by at least [`PADDING`] bytes of no meaning.
#[derive(Clone)]
pub(super) struct PageBytes {
    buffer: Buffer,
    start: usize,
    end: usize,
}

impl PageBytes {
    #[cfg(test)]
    pub(super) fn copy_of(bytes: &[u8]) -> Self {
        Self { buffer: [bytes, &[0xA5; PADDING]].concat().into(), start: 0, end: bytes.len() }
    }

    /// Values that were decoded, and which best have room for the padding.
    pub(super) fn of<T: ArrowNativeType>(mut values: Vec<T>) -> Self {
        let end = size_of_val(values.as_slice());
        values.resize(values.len() + PADDING, T::default());
        Self { buffer: values.into(), start: 0, end }
    }

    pub(super) fn len(&self) -> usize {
        self.end - self.start
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    pub(super) fn padded(&self) -> &[u8] {
        &self.buffer[self.start..self.end + PADDING]
    }

    /// The bytes, shared.
    pub(super) fn to_buffer(&self) -> Buffer {
        self.buffer.slice_with_length(self.start, self.len())
    }

    /// Takes away the first `len` bytes, if there are as many.
    pub(super) fn split_front(&mut self, len: usize) -> Option<Self> {
        let front = (len <= self.len()).then(|| Self { end: self.start + len, ..self.clone() })?;
        self.start += len;
        Some(front)
    }

    /// Takes away the runs that follow their length, as the levels at the front of a page of version 1 do.
    pub(super) fn split_sized(&mut self) -> Attempt<Self> {
        let len = u32::from_le_bytes(self.split_front(4).ok_or(CUT_SHORT)?.bytes().try_into()?);
        Ok(self.split_front(len as usize).ok_or(CUT_SHORT)?)
    }
}

/// A page that has been found but not read.
#[derive(Clone, Copy)]
pub(super) struct Page {
    pub header: PageHeader,
    /// Where its contents start in the file.
    offset: u64,
}

impl Page {
    /// Where the next header starts.
    pub(super) fn end(&self) -> u64 {
        self.offset + self.header.stored_len as u64
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Codec {
    None,
    Snappy(Content),
    Lz4,
    Gzip,
    Zstd,
    /// One that only the general reader knows.
    Other,
}

impl Codec {
    fn of(chunk: &ColumnChunkMetaData) -> Self {
        match chunk.compression() {
            Compression::UNCOMPRESSED => Self::None,
            Compression::SNAPPY if chunk.column_type() == Type::BYTE_ARRAY => Self::Snappy(Content::Text),
            Compression::SNAPPY => Self::Snappy(Content::Numbers),
            Compression::LZ4_RAW => Self::Lz4,
            Compression::GZIP(_) => Self::Gzip,
            Compression::ZSTD(_) => Self::Zstd,
            _ => Self::Other,
        }
    }

    /// The most bytes that one compressed byte can stand for.
    fn max_ratio(self) -> usize {
        match self {
            Self::None => 1,
            Self::Snappy(_) => 22,
            Self::Lz4 => 255,
            Self::Gzip => 1032,
            Self::Zstd => 1 << 15,
            Self::Other => usize::MAX,
        }
    }
}

pub(super) fn has_common_codec(chunk: &ColumnChunkMetaData) -> bool {
    Codec::of(chunk) != Codec::Other
}

/// Where the first page of a chunk starts. Some writers give 0 for a dictionary that is absent.
pub(in crate::parquet) fn chunk_start(chunk: &ColumnChunkMetaData) -> Option<u64> {
    chunk.dictionary_page_offset().filter(|&offset| offset > 0).unwrap_or(chunk.data_page_offset()).try_into().ok()
}

/// Whether each large page of a chunk could decompress to the size in its header, going by its codec and the footer.
pub(in crate::parquet) fn has_possible_sizes(file: &OpenFile, chunk: &ColumnChunkMetaData) -> bool {
    const LARGE: usize = 64 << 20;
    let ratio = Codec::of(chunk).max_ratio();
    let Some(headers) = headers(file, chunk) else { return false };
    headers.filter(|header| header.uncompressed_len > LARGE).all(|header| {
        header.uncompressed_len / ratio <= header.stored_len
            && header.uncompressed_len as i64 <= chunk.uncompressed_size()
    })
}

/// Whether the writer compressed every page of version 2, though their headers say that it did not.
pub(in crate::parquet) fn mislabels_compression(file: &FileMetaData) -> bool {
    file.created_by().is_some_and(|writer| writer.starts_with("parquet-cpp version 1."))
}

/// Whether a chunk has a codec, and a page that says that it is stored without it.
pub(in crate::parquet) fn has_page_labelled_raw(file: &OpenFile, chunk: &ColumnChunkMetaData) -> bool {
    let is_raw = |header: PageHeader| matches!(header.kind, PageKind::DataV2 { compressed: false, .. });
    chunk.compression() != Compression::UNCOMPRESSED && headers(file, chunk).into_iter().flatten().any(is_raw)
}

/// The headers of a chunk's pages, up to a damaged one, which whoever reads the pages will report.
fn headers(file: &OpenFile, chunk: &ColumnChunkMetaData) -> Option<impl Iterator<Item = PageHeader>> {
    let mut pages = Pages::new(file.clone(), chunk, Arc::default())?;
    Some(std::iter::from_fn(move || Some(pages.next_in_chunk()?.header)))
}

/// The values in the first data page of a chunk, unless its header cannot be read.
pub(in crate::parquet) fn first_page_values(file: &OpenFile, chunk: &ColumnChunkMetaData) -> Option<usize> {
    let mut pages = Pages::new(file.clone(), chunk, Arc::default())?;
    let headers = std::iter::from_fn(|| Some(pages.next().ok()?.header));
    headers.take(2).find(|header| header.kind != PageKind::Dictionary).map(|header| header.values)
}

pub(super) struct Pages {
    file: OpenFile,
    codec: Codec,
    /// See [`mislabels_compression`].
    is_always_compressed: bool,
    buffers: Arc<BufferPool>,
    /// The bytes of the chunk, by the footer.
    extent: Range<u64>,
    /// Where the next header starts.
    offset: u64,
    /// The bytes there, if they came with the page before.
    ahead: Vec<u8>,
    zstd: Option<zstd::bulk::Decompressor<'static>>,
}

impl Pages {
    pub(super) fn new(file: OpenFile, chunk: &ColumnChunkMetaData, buffers: Arc<BufferPool>) -> Option<Self> {
        let offset = chunk_start(chunk)?;
        Some(Self {
            file,
            codec: Codec::of(chunk),
            is_always_compressed: false,
            buffers,
            extent: offset..offset.saturating_add(chunk.compressed_size() as u64),
            offset,
            ahead: Vec::new(),
            zstd: None,
        })
    }

    pub(super) fn written_as(self, file: &FileMetaData) -> Self {
        Self { is_always_compressed: mislabels_compression(file), ..self }
    }

    pub(super) fn extent(&self) -> &Range<u64> {
        &self.extent
    }

    /// Moves to the header at `offset`.
    pub(super) fn seek(&mut self, offset: u64) {
        if std::mem::replace(&mut self.offset, offset) != offset {
            self.ahead.clear();
        }
    }

    /// The next page, unless it is damaged or lies beyond what the footer says is the chunk's end.
    pub(super) fn next_in_chunk(&mut self) -> Option<Page> {
        if self.has_ended() { None } else { self.next().ok() }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.offset >= self.extent.end
    }

    pub(super) fn next(&mut self) -> Attempt<Page> {
        let left = self.file.len().saturating_sub(self.offset);
        let (header, len) = loop {
            if let Some(parsed) = PageHeader::parse(&self.ahead) {
                break parsed;
            } else if self.ahead.len() >= MAX_HEADER || self.ahead.len() as u64 >= left {
                return Err(format!("the page header at byte {} is damaged", self.offset).into());
            }
            self.ahead = self.file.bytes_at(self.offset, left.min(HEADER_GUESS.max(16 * self.ahead.len()) as u64))?;
        };
        if (len + header.stored_len) as u64 > left {
            return Err(format!("the page at byte {} goes beyond the end of the file", self.offset).into());
        }
        let page = Page { header, offset: self.offset + len as u64 };
        self.offset = page.end();
        self.ahead.drain(..self.ahead.len().min(len + header.stored_len));
        Ok(page)
    }

    pub(super) fn dictionary(&mut self, page: &Page) -> Attempt<PageBytes> {
        if !matches!(page.header.encoding, header::PLAIN | header::PLAIN_DICTIONARY) {
            return Err(Unsupported.into());
        }
        let stored = self.read(page)?;
        self.decompress(stored, page.header.uncompressed_len)
    }

    /// The repetition and the definition levels of a data page, as far as its column has them, and its values.
    pub(super) fn data(&mut self, page: &Page, column: &ColumnDescriptor) -> Attempt<([Option<Hybrid>; 2], PageBytes)> {
        let mut bytes = self.read(page)?;
        let (repetition, definition) = (column.max_rep_level(), column.max_def_level());
        let levels = match page.header.kind {
            PageKind::DataV2 { repetition_len, definition_len, compressed } => {
                let levels = [bytes.split_front(repetition_len), bytes.split_front(definition_len)];
                let len = page.header.uncompressed_len.checked_sub(repetition_len + definition_len);
                let len = len.filter(|_| levels.iter().all(Option::is_some)).ok_or(CUT_SHORT)?;
                if compressed || self.is_always_compressed {
                    bytes = self.decompress(bytes, len)?;
                }
                levels
            }
            PageKind::DataV1 { repetition_encoding, definition_encoding }
                if (repetition == 0 || repetition_encoding == Some(header::RLE))
                    && (definition == 0 || definition_encoding == header::RLE) =>
            {
                bytes = self.decompress(bytes, page.header.uncompressed_len)?;
                let mut split = |most: i16| (most > 0).then(|| bytes.split_sized()).transpose();
                [split(repetition)?, split(definition)?]
            }
            _ => return Err(Unsupported.into()),
        };
        let runs = |bytes: Option<PageBytes>, most: i16| {
            bytes.filter(|_| most > 0).map(|bytes| Hybrid::new(bytes, most.ilog2() as u8 + 1)).transpose()
        };
        let [repeats, definitions] = levels;
        Ok(([runs(repeats, repetition)?, runs(definitions, definition)?], bytes))
    }

    /// The repetition levels of a data page, which must have them.
    pub(super) fn repetition_levels(&mut self, page: &Page) -> Attempt<PageBytes> {
        let mut stored = self.read(page)?;
        match page.header.kind {
            PageKind::DataV2 { repetition_len, .. } => Ok(stored.split_front(repetition_len).ok_or(CUT_SHORT)?),
            PageKind::DataV1 { repetition_encoding: Some(header::RLE), .. } => {
                self.decompress(stored, page.header.uncompressed_len)?.split_sized()
            }
            _ => Err(Unsupported.into()),
        }
    }

    /// Reads a page as it is stored, and the next header with the same call.
    fn read(&mut self, page: &Page) -> Attempt<PageBytes> {
        let len = page.header.stored_len;
        let mut bytes = self.buffers.lend(len + HEADER_GUESS.max(PADDING));
        let available = (self.file.len() - page.offset).min((len + HEADER_GUESS) as u64) as usize;
        self.file.read_at(page.offset, &mut bytes[..available])?;
        if page.header.checksum.is_some_and(|checksum| checksum != crc32fast::hash(&bytes[..len])) {
            return Err(format!("the page at byte {} fails its checksum", page.offset).into());
        }
        if page.offset + len as u64 == self.offset {
            bytes[len..available].clone_into(&mut self.ahead);
        }
        Ok(PageBytes { buffer: bytes.freeze(), start: 0, end: len })
    }

    fn decompress(&mut self, mut stored: PageBytes, len: usize) -> Attempt<PageBytes> {
        const WRONG_SIZE: &str = "a page does not have the size that its header gives";
        if self.codec == Codec::None {
            return Ok(stored);
        } else if len == 0 {
            return Ok(PageBytes { end: stored.start, ..stored });
        } else if len / self.codec.max_ratio() > stored.len() {
            return Err(WRONG_SIZE.into());
        } else if matches!(self.codec, Codec::Snappy(_)) && snappy::is_verbatim(stored.bytes(), len) {
            stored.start = stored.end - len;
            return Ok(stored);
        }
        let mut bytes = self.buffers.lend(len + PADDING);
        let (input, output) = (stored.bytes(), &mut bytes[..len]);
        let written = match self.codec {
            Codec::None | Codec::Other => return Err(Unsupported.into()),
            Codec::Snappy(content) => snappy::decompress(input, output, content)?,
            Codec::Lz4 => lz4_flex::block::decompress_into(input, output).map_err(|error| error.to_string())?,
            Codec::Gzip => match libdeflater::Decompressor::new().gzip_decompress(input, output)? {
                // The page has several gzip members.
                written if written < len => return Err(Unsupported.into()),
                written => written,
            },
            Codec::Zstd => self.zstd.get_or_insert_default().decompress_to_buffer(input, output)?,
        };
        if written == len {
            Ok(PageBytes { buffer: bytes.freeze(), start: 0, end: len })
        } else {
            Err(WRONG_SIZE.into())
        }
    }
}

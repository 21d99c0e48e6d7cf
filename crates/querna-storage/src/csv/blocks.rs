//! Reads part of a file as blocks of whole records, and checks their shape.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use arrow::buffer::Buffer;
use querna_source::Result;

use super::lessons::Lessons;
use super::options::Escape;
use super::records::{Dialect, Field, Record, Records, is_line_break};
use super::{CsvFile, unsuited};
use crate::error::InFile;
use crate::files::{BufferPool, NOT_UTF8, OpenFile};

/// A longer record is taken for a quote that was never closed.
pub(super) const MAX_RECORD: usize = 64 << 20;

pub(super) const UNCLOSED: &str = "a quote is never closed, or a record is longer than 64 MiB; if quotes mean nothing in \
                                   this file, pass quote => ''";

/// Whole records, in valid UTF-8.
pub(super) struct Block {
    pub text: Buffer,
    /// Where it starts in the file's text.
    pub offset: u64,
    /// The records that are rows of the table.
    pub rows: Vec<Record>,
    records: Records,
    dialect: Dialect,
}

impl Block {
    #[inline(always)]
    pub(super) fn field(&self, row: Record, column: usize) -> Field<'_> {
        self.records.field(&self.text, row, column, self.dialect)
    }

    /// Whether its last row has several fields and no value. `None` if it has no rows.
    pub(super) fn ends_with_nulls(&self) -> Option<bool> {
        let row = *self.rows.last()?;
        Some(row.fields() > 1 && (0..row.fields()).all(|column| self.field(row, column).is_blank()))
    }

    /// Where a row starts in the file's text.
    pub(super) fn offset_of(&self, row: Record) -> u64 {
        self.offset + self.records.span(row).start as u64
    }
}

pub(super) struct Blocks {
    file: OpenFile,
    stream: Box<dyn Read + Send>,
    buffers: Arc<BufferPool>,
    block_bytes: usize,
    /// The start of a record that the last block did not hold whole.
    carried: Vec<u8>,
    exhausted: bool,
    pub block: Block,
    /// Rows of bare delimiters that were left out.
    pub empty_rows: u64,
}

impl Blocks {
    /// `part` starts and ends at record boundaries.
    pub(super) fn new(csv: &CsvFile, part: Range<u64>, block_bytes: usize, buffers: Arc<BufferPool>) -> Result<Self> {
        let file = csv.text.input.open()?;
        let stream = csv.text.stream(&file, part.clone()).reading(csv.text.path())?;
        Ok(Self::of_stream(csv, file, (stream, part.start), block_bytes, buffers))
    }

    /// `stream` gives whole records of `file`, from `offset` in its text.
    pub(super) fn of_stream(
        csv: &CsvFile,
        file: OpenFile,
        (stream, offset): (Box<dyn Read + Send>, u64),
        block_bytes: usize,
        buffers: Arc<BufferPool>,
    ) -> Self {
        let block_bytes = csv.text.seekable_len().map_or(block_bytes, |len| (len + 1).min(block_bytes as u64) as usize);
        let dialect = csv.layout.dialect;
        let block = Block { text: Buffer::default(), offset, rows: Vec::new(), records: Records::default(), dialect };
        Self { file, stream, buffers, block_bytes, carried: Vec::new(), exhausted: false, block, empty_rows: 0 }
    }

    /// Moves to the next block, which may have no rows, and tells whether there is one.
    pub(super) fn advance(&mut self, csv: &CsvFile) -> Result<bool> {
        self.block.offset += std::mem::take(&mut self.block.text).len() as u64;
        self.block.rows.clear();
        if self.carried.len() > MAX_RECORD || self.exhausted && !self.carried.is_empty() {
            return Err(csv.text.fault_at(self.block.offset, UNCLOSED));
        } else if self.exhausted {
            return Ok(false);
        }
        let text = self.read().reading(csv.text.path())?;
        self.block.records.find(&text, self.block.dialect, false);
        if self.block.records.may_have_escapes {
            self.check_escapes(csv, &text)?;
        }
        let mut len = self.block.records.len();
        if !self.exhausted && len == text.len() && text.ends_with(b"\r") {
            // The next byte may be the rest of a CRLF, so this record waits for it.
            len = self.block.records.iter(&text).last().map_or(0, |last| self.block.records.span(last).start);
        }
        text[len..].clone_into(&mut self.carried);
        self.block.text = text.slice_with_length(0, len);
        if !self.block.text.is_ascii()
            && let Err(error) = simdutf8::compat::from_utf8(&self.block.text)
        {
            return Err(csv.text.fault_at(self.block.offset + error.valid_up_to() as u64, NOT_UTF8));
        }
        self.choose_rows(csv, &text).map(|()| true)
    }

    /// Fails if this block is the first to show that backslashes escape quotes.
    #[cold]
    fn check_escapes(&self, csv: &CsvFile, text: &[u8]) -> Result<()> {
        let (dialect, offset) = (self.block.dialect, self.block.offset);
        let is_undecided = csv.options.escape == Escape::Detected && dialect.escape.is_none();
        if !(is_undecided && dialect.reads_better_with_backslashes(text, self.exhausted)) {
            return Ok(());
        }
        let first = dialect.quote.and_then(|quote| memchr::memmem::find(text, &[b'\\', quote])).unwrap_or(0);
        let cause =
            "a backslash seems to escape a quote, unlike in the first rows; pass escape => '\\' or escape => ''";
        let failure = unsuited(&csv.text, offset + first as u64, cause);
        Err(match csv.lessons.escapes_at == Some(offset) {
            true => failure.into(),
            false => Lessons::learn(&csv.text, |lessons| lessons.escapes_at = Some(offset), failure),
        })
    }

    /// What was carried and what comes next, with a line break at the end of the part.
    fn read(&mut self) -> io::Result<Buffer> {
        let wanted = self.block_bytes.max(2 * self.carried.len());
        let mut bytes = self.buffers.lend(wanted + 1);
        let mut len = self.carried.len();
        bytes[..len].copy_from_slice(&self.carried);
        while len < wanted && !self.exhausted {
            let read = self.stream.read(&mut bytes[len..wanted])?;
            (len, self.exhausted) = (len + read, read == 0);
        }
        self.file.check_unchanged()?;
        if self.exhausted && len > 0 && !is_line_break(bytes[len - 1]) {
            bytes[len] = b'\n';
            len += 1;
        }
        Ok(bytes.freeze().slice_with_length(0, len))
    }

    fn choose_rows(&mut self, csv: &CsvFile, text: &[u8]) -> Result<()> {
        let (block, columns) = (&mut self.block, csv.layout.names.len());
        for record in block.records.iter(text) {
            if block.records.span(record).start >= block.text.len() {
                break;
            }
            let blank_from = |first| (first..record.fields()).all(|column| block.field(record, column).is_blank());
            // With one column, an empty line is how a NULL is written.
            let is_row_of_nulls = record.fields() >= columns && csv.options.keep_empty_rows != Some(false);
            if columns > 1 && !is_row_of_nulls && blank_from(0) {
                self.empty_rows += u64::from(record.fields() > 1);
            } else if blank_from(columns) && (record.fields() >= columns || csv.options.pad_short_rows) {
                block.rows.push(record);
            } else {
                let (found, delimiter) = (record.fields(), char::from(block.dialect.delimiter));
                let padding = if found < columns { ", or null_padding => true" } else { "" };
                let cause = format!(
                    "expected {columns} fields separated by {delimiter:?}, but found {found}; see the options delim, \
                     quote and skip{padding}"
                );
                return Err(csv.text.fault_at(block.offset_of(record), cause));
            }
        }
        Ok(())
    }
}

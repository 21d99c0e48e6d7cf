//! Reads part of a file as blocks of whole records, and checks their shape.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use arrow::buffer::Buffer;
use querna_source::Result;

use super::lessons::Lessons;
use super::options::Escape;
use super::records::{Dialect, Field, Record, Records, is_line_break};
use super::respell::is_comment;
use super::{CsvFile, unsuited};
use crate::error::InFile;
use crate::files::{BufferPool, NOT_UTF8, OpenFile};

/// A longer record is taken for a quote that was never closed.
pub(super) const MAX_RECORD: usize = 64 << 20;

pub(super) const UNCLOSED: &str = "a quote is never closed, or a record is longer than 64 MiB; if quotes mean nothing in \
                                   this file, pass quote => ''";

pub(super) const SETTING_ASIDE: &str = "; ignore_errors => true or store_rejects => true leaves bad rows out";

/// Whole records, in valid UTF-8.
pub(super) struct Block {
    pub text: Buffer,
    /// Where it starts in the file's text.
    pub offset: u64,
    /// The records that are rows of the table.
    pub rows: Vec<Record>,
    /// Where errors are ignored, the records that have too few or too many fields, or a quote that goes wrong.
    pub misshapen: Vec<Record>,
    /// Where errors are ignored, the positions of the bytes that were not UTF-8, and now are `?`.
    pub replaced: Vec<usize>,
    pub records: Records,
    pub dialect: Dialect,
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

    /// The records, blank ones too.
    pub(super) fn all_records(&self) -> impl Iterator<Item = Record> {
        self.records.iter(&self.text)
    }

    /// The first field of a record whose quotes go wrong.
    pub(super) fn stray_quote(&self, record: Record, quote: Option<u8>) -> Option<usize> {
        memchr::memchr(quote?, &self.text[self.records.span(record)])?;
        let dialect = Dialect { quote, ..self.dialect };
        (0..record.fields())
            .find(|&column| dialect.has_stray_quote(&self.text[self.records.field_span(record, column)]))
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
        let (text, rows, misshapen, replaced, records) = Default::default();
        let block = Block { text, offset, rows, misshapen, replaced, records, dialect };
        Self { file, stream, buffers, block_bytes, carried: Vec::new(), exhausted: false, block, empty_rows: 0 }
    }

    /// Moves to the next block, which may have no rows, and tells whether there is one.
    pub(super) fn advance(&mut self, csv: &CsvFile) -> Result<bool> {
        self.block.offset += std::mem::take(&mut self.block.text).len() as u64;
        self.block.rows.clear();
        self.block.misshapen.clear();
        self.block.replaced.clear();
        if self.carried.len() > MAX_RECORD || self.exhausted && !self.carried.is_empty() {
            return self.pass_unclosed_quote(csv).map(|()| true);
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
        self.block.records.truncate(len);
        text[len..].clone_into(&mut self.carried);
        self.block.text = text.slice_with_length(0, len);
        if !self.block.text.is_ascii()
            && let Err(error) = simdutf8::compat::from_utf8(&self.block.text)
        {
            if !csv.options.ignores_errors {
                return Err(csv.text.fault_at(self.block.offset + error.valid_up_to() as u64, NOT_UTF8));
            }
            self.replace_bad_bytes();
        }
        self.choose_rows(csv, &text)?;
        if csv.options.ignores_errors && !csv.options.cut_long_rows {
            self.set_stray_quotes_aside(csv);
        }
        Ok(true)
    }

    /// Makes a block of the line on which a quote opens for good, so that the lines after it are read as usual.
    #[cold]
    fn pass_unclosed_quote(&mut self, csv: &CsvFile) -> Result<()> {
        let end = memchr::memchr2(b'\n', b'\r', &self.carried).filter(|_| csv.options.ignores_errors);
        let end = end.ok_or_else(|| csv.text.fault_at(self.block.offset, UNCLOSED))?;
        let rest = self.carried.split_off(end + 1 + usize::from(self.carried[end..].starts_with(b"\r\n")));
        self.block.text = std::mem::take(&mut self.carried).into();
        let stream = std::mem::replace(&mut self.stream, Box::new(io::empty()));
        let rest = io::Cursor::new(rest);
        self.stream = if std::mem::take(&mut self.exhausted) { Box::new(rest) } else { Box::new(rest.chain(stream)) };
        self.replace_bad_bytes();
        let block = &mut self.block;
        block.records.find(&block.text, Dialect { quote: None, ..block.dialect }, false);
        block.misshapen.extend(block.records.iter(&block.text));
        Ok(())
    }

    #[cold]
    fn replace_bad_bytes(&mut self) {
        let mut text = Vec::with_capacity(self.block.text.len());
        for chunk in self.block.text.utf8_chunks() {
            text.extend_from_slice(chunk.valid().as_bytes());
            self.block.replaced.extend(text.len()..text.len() + chunk.invalid().len());
            text.resize(text.len() + chunk.invalid().len(), b'?');
        }
        self.block.text = text.into();
    }

    /// A quote that is not closed on its line takes in the next ones, as far as the first quote of another field.
    fn set_stray_quotes_aside(&mut self, csv: &CsvFile) {
        let mut rows = std::mem::take(&mut self.block.rows);
        let stray = rows.extract_if(.., |row| self.block.stray_quote(*row, csv.options.quote).is_some());
        let stray: Vec<_> = stray.collect();
        self.block.misshapen.extend(stray);
        self.block.rows = rows;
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
            if csv.options.comment.is_some_and(|comment| is_comment(&text[block.records.span(record)], comment)) {
                continue;
            }
            let blank_from = |first| (first..record.fields()).all(|column| block.field(record, column).is_blank());
            // With one column, an empty line is how a NULL is written.
            let is_row_of_nulls = record.fields() >= columns && csv.options.keep_empty_rows != Some(false);
            if columns > 1 && !is_row_of_nulls && blank_from(0) {
                self.empty_rows += u64::from(record.fields() > 1);
            } else if (blank_from(columns) || csv.options.cut_long_rows)
                && (record.fields() >= columns || csv.options.pad_short_rows)
            {
                block.rows.push(record);
            } else if csv.options.ignores_errors {
                block.misshapen.push(record);
            } else {
                let (found, delimiter) = (record.fields(), csv.delimiter());
                let padding = if found < columns { ", or null_padding => true" } else { "" };
                let cause = format!(
                    "expected {columns} fields separated by '{}', but found {found}; see the options delim, \
                     quote and skip{padding}{SETTING_ASIDE}",
                    delimiter.escape_debug()
                );
                return Err(csv.text.fault_at(block.offset_of(record), cause));
            }
        }
        Ok(())
    }
}

//! A file of text, which may be compressed or in another encoding than UTF-8.

use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use querna_source::{Error, Options, Result};

use super::mend::Mended;
use super::{Compression, InputFile, Mending, OpenFile};
use crate::error::{InFile, cannot_read};

pub(crate) const NOT_UTF8: &str = "the text is not UTF-8: name its encoding, as in encoding => 'windows-1252'";

/// The options that say how to get text out of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TextOptions {
    compression: Option<Compression>,
    encoding: Option<&'static Encoding>,
}

impl TextOptions {
    pub(crate) const NONE: Self = Self { compression: None, encoding: None };

    pub(crate) fn take(options: &mut Options) -> Result<Self> {
        let encoding = options.text("encoding")?.map(|label| {
            Encoding::for_label_no_replacement(label.replace("latin-", "latin").as_bytes())
                .ok_or_else(|| Options::invalid("encoding", "a name such as 'utf-16le', 'latin1' or 'shift_jis'"))
        });
        let encoding = encoding.transpose()?.filter(|&encoding| encoding != UTF_8);
        Ok(Self { compression: Compression::take(options)?, encoding })
    }
}

/// Offsets in a text count the bytes of UTF-8 after any byte order mark.
#[derive(Clone, Debug)]
pub(crate) struct TextFile {
    pub input: InputFile,
    compression: Compression,
    encoding: Option<&'static Encoding>,
    /// Where the text starts in the file, if it is stored as it is.
    start: Option<u64>,
    mending: Option<Arc<dyn Mending>>,
}

impl TextFile {
    pub(crate) fn new(input: InputFile, options: TextOptions) -> Result<Self> {
        let head = input.open()?.bytes_at(0, input.len().min(Compression::MARK_BYTES)).reading(input.path())?;
        let compression = options.compression.map_or_else(|| Compression::of(input.path(), &head), Ok);
        let compression = compression.reading(input.path())?;
        let (marked, mark_len) = Encoding::for_bom(&head).unwrap_or((UTF_8, 0));
        let as_it_is = compression == Compression::None && options.encoding.is_none() && marked == UTF_8;
        let start = as_it_is.then_some(mark_len as u64);
        Ok(Self { input, compression, encoding: options.encoding, start, mending: None })
    }

    /// The text that a mending makes of this one.
    pub(crate) fn mended(self, mending: Arc<dyn Mending>) -> Self {
        Self { start: None, mending: Some(mending), ..self }
    }

    pub(crate) fn path(&self) -> &Path {
        self.input.path()
    }

    /// The length of a text that can be read from any offset. Others must be read from their start.
    pub(crate) fn seekable_len(&self) -> Option<u64> {
        self.start.map(|start| self.input.len() - start)
    }

    /// The length of a text whose morsels are best read apart. One on a server comes in order, many requests ahead.
    pub(crate) fn local_seekable_len(&self) -> Option<u64> {
        self.seekable_len().filter(|_| !self.input.is_remote())
    }

    /// About how long the text is.
    pub(crate) fn estimated_len(&self) -> f64 {
        self.input.len() as f64 * if self.compression == Compression::None { 1.0 } else { 4.0 }
    }

    /// Reads part of the text from the opened `file`.
    pub(crate) fn stream(&self, file: &OpenFile, part: Range<u64>) -> io::Result<Box<dyn Read + Send>> {
        let len = part.end.saturating_sub(part.start);
        if let Some(start) = self.start {
            let first = start + part.start;
            return Ok(Box::new(file.stream_part(first..first.saturating_add(len))));
        }
        Ok(Box::new(self.decoded(file.stream(0), part.start)?.take(len)))
    }

    /// Where to start reading the file, for the text from `offset` on.
    pub(super) fn stored_start(&self, offset: u64) -> u64 {
        self.start.map_or(0, |start| start + offset)
    }

    /// The text from `offset` on, given the file from [`Self::stored_start`] on.
    pub(super) fn decoded(&self, stored: impl Read + Send + 'static, offset: u64) -> io::Result<Box<dyn Read + Send>> {
        if self.start.is_some() {
            return Ok(Box::new(stored));
        }
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(self.encoding).bom_override(true).utf8_passthru(true).strip_bom(true);
        let text = decoder.build(self.compression.decoder(stored)?);
        let mut text: Box<dyn Read + Send> = match &self.mending {
            Some(mending) => Box::new(Mended::new(text, &**mending)),
            None => Box::new(text),
        };
        io::copy(&mut text.by_ref().take(offset), &mut io::sink())?;
        Ok(text)
    }

    /// The error for something wrong at `offset`.
    pub(crate) fn fault_at(&self, offset: u64, cause: impl Display) -> Error {
        self.line_at(offset)
            .map_or_else(|error| error, |line| cannot_read(self.path(), format!("line {line}: {cause}")))
    }

    /// The number of the line that holds `offset`, counted from 1. It reads all that comes before.
    pub(crate) fn line_at(&self, offset: u64) -> Result<usize> {
        let mut text = BufReader::new(self.stream(&self.input.open()?, 0..offset).reading(self.path())?);
        let (mut line, mut previous) = (1, 0);
        while let bytes @ [_, ..] = text.fill_buf().reading(self.path())? {
            for &byte in bytes {
                line += usize::from(byte == b'\r' || byte == b'\n' && previous != b'\r');
                previous = byte;
            }
            let len = bytes.len();
            text.consume(len);
        }
        Ok(line)
    }
}

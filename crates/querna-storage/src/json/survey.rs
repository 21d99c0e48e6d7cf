//! Reads a whole file once, to find its columns, so that no late key or value is lost, and where it can be cut.

use std::fmt::Display;
use std::io::{self, Read};
use std::ops::Range;

use arrow::datatypes::Schema;
use querna_plan::{Error, Result};
use serde::de::{Deserializer, IgnoredAny};

use super::READ_BYTES;
use super::infer::{Keys, Row};
use crate::error::{InFile, cannot_read};
use crate::files::{NOT_UTF8, TextFile};

const PIECE_BYTES: u64 = 4 << 20;

const MAX_ROW_BYTES: usize = 256 << 20;

#[derive(Debug)]
pub(super) struct Survey {
    pub schema: Schema,
    pub rows: u64,
    pub pieces: Vec<Piece>,
}

/// Whole rows of a text. It is JSON by itself once the arrays that it starts and ends in are opened and closed.
#[derive(Debug)]
pub(super) struct Piece {
    pub part: Range<u64>,
    pub starts_in_array: bool,
    pub ends_in_array: bool,
}

/// A place between rows.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Outside,
    AfterBracket,
    AfterRow,
    AfterComma,
}

impl Survey {
    pub(super) fn of(text: &TextFile) -> Result<Self> {
        let stream = text.stream(&text.input.open()?, 0..u64::MAX).reading(text.path())?;
        let mut window = Window { text, stream, bytes: Vec::new(), position: 0, offset: 0 };
        let piece_bytes = if text.seekable_len().is_some() { PIECE_BYTES } else { u64::MAX };
        let (mut keys, mut rows, mut pieces, mut place) = (Keys::default(), 0, Vec::<Piece>::new(), Place::Outside);
        while let Some(byte) = window.peek()? {
            place = match (place, byte) {
                (Place::Outside, b'[') => window.pass(Place::AfterBracket),
                (Place::AfterRow, b',') => window.pass(Place::AfterComma),
                (Place::AfterRow | Place::AfterBracket, b']') => window.pass(Place::Outside),
                (Place::AfterComma, b']') => return Err(window.fault(0, "a trailing comma ends the array")),
                (Place::AfterRow, _) => return Err(window.fault(0, "expected `,` or `]`")),
                _ => {
                    let (part, in_array) = (window.row(&mut keys)?, place != Place::Outside);
                    match pieces.last_mut().filter(|piece| part.start - piece.part.start < piece_bytes) {
                        Some(piece) => (piece.part.end, piece.ends_in_array) = (part.end, in_array),
                        None => pieces.push(Piece { part, starts_in_array: in_array, ends_in_array: in_array }),
                    }
                    rows += 1;
                    if in_array { Place::AfterRow } else { Place::Outside }
                }
            };
        }
        let fields = keys.fields();
        if place != Place::Outside {
            return Err(window.fault(0, "the array is never closed"));
        } else if fields.is_empty() {
            return Err(cannot_read(text.path(), "it holds no JSON object with a key"));
        }
        Ok(Self { schema: Schema::new(fields), rows, pieces })
    }

    /// About how much memory this takes.
    pub(super) fn bytes(&self) -> usize {
        self.schema.fields().size() + size_of_val(self.pieces.as_slice())
    }
}

/// The part of a text that is in memory. Parsing from memory is several times as fast as from a reader.
struct Window<'a> {
    text: &'a TextFile,
    stream: Box<dyn Read + Send>,
    bytes: Vec<u8>,
    position: usize,
    /// Where `bytes` start in the text.
    offset: u64,
}

impl Window<'_> {
    /// Drops what was parsed, and tells whether more could be read.
    fn extend(&mut self) -> io::Result<bool> {
        self.offset += self.bytes.drain(..std::mem::take(&mut self.position)).len() as u64;
        let wanted = READ_BYTES.max(self.bytes.len()) as u64;
        Ok(self.stream.by_ref().take(wanted).read_to_end(&mut self.bytes)? > 0)
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            match self.bytes.get(self.position).copied() {
                Some(b' ' | b'\t' | b'\r' | b'\n') => self.position += 1,
                None if self.extend().reading(self.text.path())? => {}
                next => return Ok(next),
            }
        }
    }

    fn pass(&mut self, next: Place) -> Place {
        self.position += 1;
        next
    }

    /// Parses a row and gives its place. It starts again if the row goes on beyond the window.
    fn row(&mut self, keys: &mut Keys) -> Result<Range<u64>> {
        loop {
            let mut parser = serde_json::Deserializer::from_slice(&self.bytes[self.position..]);
            let parsed = parser.deserialize_map(Row(keys));
            let (start, len) = (self.offset + self.position as u64, parser.into_iter::<IgnoredAny>().byte_offset());
            match parsed {
                Ok(()) => {
                    self.position += len;
                    return Ok(start..start + len as u64);
                }
                Err(_) if len > MAX_ROW_BYTES => return Err(self.fault(0, "a row is longer than 256 MiB")),
                Err(error) if error.is_eof() && self.extend().reading(self.text.path())? => {}
                Err(error) => {
                    // The parser counts lines from the start of the row.
                    let message = error.to_string();
                    let cause = message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause);
                    return Err(self.fault(len, if cause == "invalid unicode code point" { NOT_UTF8 } else { cause }));
                }
            }
        }
    }

    fn fault(&self, ahead: usize, cause: impl Display) -> Error {
        self.text.fault_at(self.offset + (self.position + ahead) as u64, format!("not a table in JSON: {cause}"))
    }
}

//! Rewrites a text line by line on its way to a parser, for the options that the parsers' fast loops know nothing of.

use std::fmt::Debug;
use std::io::{self, BufRead, BufReader, Read};

/// A longer line is not held in memory.
const LONGEST_LINE: usize = 256 << 20;

/// How much is mended at a time.
const PIECE_BYTES: usize = 64 << 10;

/// Appends what a line, with its line break, is to become. It gets the lines in order.
pub(crate) type MendLine = Box<dyn FnMut(&[u8], &mut Vec<u8>) -> io::Result<()> + Send>;

/// A way to rewrite lines.
pub(crate) trait Mending: Debug + Send + Sync {
    /// Starts at a text's first line.
    fn start(&self) -> MendLine;
}

pub(super) struct Mended<R> {
    text: BufReader<R>,
    mend: MendLine,
    line: Vec<u8>,
    piece: io::Cursor<Vec<u8>>,
}

impl<R: Read> Mended<R> {
    pub(super) fn new(text: R, mending: &dyn Mending) -> Self {
        let text = BufReader::with_capacity(PIECE_BYTES, text);
        Self { text, mend: mending.start(), line: Vec::new(), piece: io::Cursor::default() }
    }

    /// Reads on to the next CR or LF, and tells whether there was anything.
    fn next_line(&mut self) -> io::Result<bool> {
        self.line.clear();
        while let bytes @ [_, ..] = self.text.fill_buf()? {
            let end = memchr::memchr2(b'\n', b'\r', bytes);
            let len = end.map_or(bytes.len(), |end| end + 1);
            self.line.extend_from_slice(&bytes[..len]);
            self.text.consume(len);
            if end.is_some() {
                break;
            } else if self.line.len() > LONGEST_LINE {
                return Err(io::Error::new(io::ErrorKind::InvalidData, "a line is longer than 256 MiB"));
            }
        }
        Ok(!self.line.is_empty())
    }
}

impl<R: Read> Read for Mended<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.piece.fill_buf()?.is_empty() {
            self.piece.set_position(0);
            self.piece.get_mut().clear();
            while self.piece.get_ref().len() < PIECE_BYTES && self.next_line()? {
                (self.mend)(&self.line, self.piece.get_mut())?;
            }
        }
        self.piece.read(buffer)
    }
}

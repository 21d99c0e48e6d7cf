//! Cuts a text that is read in order into morsels of whole records.

use std::io::{self, BufRead, Read};
use std::sync::Arc;

use querna_source::Result;

use super::CsvFile;
use super::blocks::Blocks;
use super::records::Quoting;
use crate::error::InFile;
use crate::files::{BufferPool, Reach, Relay};

/// Where the length of the text is not known, there are morsels for four times the estimate. The last takes all the rest.
const ALLOWANCE: f64 = 4.0;

/// How far a morsel's end is sought. Beyond that it takes the rest, as in a file whose lines end with CR.
const LONGEST_OVERRUN: u64 = 4 << 20;

pub(super) struct Sequence {
    pub count: usize,
    pub relay: Relay,
}

impl Sequence {
    pub(super) fn new(csv: &CsvFile) -> Self {
        let (text, morsel_bytes) = (&csv.text, csv.options.morsel_bytes);
        let longest = text.seekable_len().unwrap_or((ALLOWANCE * text.estimated_len()) as u64);
        let count = 1 + longest as usize / morsel_bytes;
        Self { count, relay: Relay::new(text, csv.layout.body_start, morsel_bytes) }
    }

    pub(super) fn blocks(
        &self,
        csv: &CsvFile,
        morsel: usize,
        block_bytes: usize,
        buffers: Arc<BufferPool>,
    ) -> Result<Blocks> {
        let file = csv.text.input.open()?;
        let read = |morsel, text: &mut dyn BufRead, bytes: &mut Vec<u8>| match morsel + 1 < self.count {
            true => whole_records(csv, text, bytes),
            false => Ok(Reach::End),
        };
        let taken = self.relay.take(morsel, &file, &read).reading(csv.text.path())?;
        Ok(Blocks::of_stream(csv, file, taken, block_bytes, buffers))
    }
}

/// Reads the length of a morsel, and on to a line break outside quotes.
fn whole_records(csv: &CsvFile, text: &mut dyn BufRead, bytes: &mut Vec<u8>) -> io::Result<Reach> {
    let (dialect, mut quoting, mut scanned) = (csv.layout.dialect, Quoting::new(false), 0);
    bytes.reserve(csv.options.morsel_bytes + csv.options.morsel_bytes / 16);
    text.take(csv.options.morsel_bytes as u64).read_to_end(bytes)?;
    let mut overrun = text.take(LONGEST_OVERRUN);
    while overrun.read_until(b'\n', bytes)? > 0 && bytes.ends_with(b"\n") {
        if let Some(quote) = dialect.quote {
            for position in memchr::memchr_iter(quote, &bytes[scanned..]) {
                quoting.pass_quote(bytes, scanned + position, dialect);
            }
        }
        if !quoting.inside {
            return Ok(Reach::Read);
        }
        scanned = bytes.len();
    }
    Ok(Reach::End)
}

//! Finds where records start in the middle of a file, exactly, without reading it from its start.
//!
//! The text is cut after line breaks at even distances. A cut may lie within quotes. To know, the stretch before it is
//! scanned under both assumptions about its own start. They soon agree in a file that has quotes, and that settles it.
//! Otherwise the answer depends on the cut before, which is remembered.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::OnceLock;

use querna_source::Result;

use super::CsvFile;
use super::blocks::{MAX_RECORD, UNCLOSED};
use super::records::{Quoting, Records, is_line_break};
use crate::error::InFile;
use crate::files::OpenFile;

/// What is read first, around a cut.
const GLANCE: u64 = 4096;

pub(super) struct Boundaries {
    /// The part of the text that holds the rows.
    body: Range<u64>,
    morsel_bytes: u64,
    /// For each morsel, whether the cut before it is within quotes.
    inside: Vec<OnceLock<bool>>,
}

impl Boundaries {
    /// `len` is that of the text.
    pub(super) fn new(csv: &CsvFile, len: u64) -> Self {
        let (start, morsel_bytes) = (csv.layout.body_start, csv.options.morsel_bytes as u64);
        let morsels = len.saturating_sub(start).div_ceil(morsel_bytes);
        let inside = (0..morsels).map(|morsel| if morsel == 0 { false.into() } else { OnceLock::new() }).collect();
        Self { body: start..len, morsel_bytes, inside }
    }

    pub(super) fn count(&self) -> usize {
        self.inside.len()
    }

    /// The whole records of a morsel.
    pub(super) fn part(&self, csv: &CsvFile, morsel: usize) -> Result<Range<u64>> {
        let search = Search { boundaries: self, csv, file: csv.text.input.open()? };
        Ok(search.first_record(morsel)?..search.first_record(morsel + 1)?)
    }
}

/// The start of a record in the `last` bytes of a text, if they show one for certain.
pub(super) fn record_near_end(csv: &CsvFile, last: Range<u64>) -> Option<u64> {
    let (dialect, mut bytes) = (csv.layout.dialect, Vec::new());
    csv.text.stream(&csv.text.input.open().ok()?, last.clone()).ok()?.read_to_end(&mut bytes).ok()?;
    let cut = memchr::memchr(b'\n', &bytes)? + 1;
    let (text, start) = (&bytes[cut..], last.start + cut as u64);
    let Some(quote) = dialect.quote else { return Some(start) };
    let mut states = [false, true].map(Quoting::new);
    for position in memchr::memchr2_iter(quote, b'\n', text) {
        if text[position] == quote {
            states.iter_mut().for_each(|state| _ = state.pass_quote(text, position, dialect));
        } else if states.iter().all(|state| !state.inside) {
            return Some(start + position as u64 + 1);
        }
    }
    // No text ends within quotes.
    (states.map(|state| state.inside) == [false, true]).then_some(start)
}

struct Search<'a> {
    boundaries: &'a Boundaries,
    csv: &'a CsvFile,
    file: OpenFile,
}

impl Search<'_> {
    fn first_record(&self, morsel: usize) -> Result<u64> {
        if morsel == self.boundaries.count() {
            return Ok(self.boundaries.body.end);
        }
        let cut = self.cut(morsel)?;
        if !self.is_inside(morsel)? {
            return Ok(cut);
        }
        let mut records = Records::default();
        self.after_line_break(cut, |text| {
            records.find(text, self.csv.layout.dialect, true);
            records.iter(text).next().map(|record| records.span(record).end)
        })
    }

    fn cut(&self, morsel: usize) -> Result<u64> {
        let even = self.boundaries.body.start + morsel as u64 * self.boundaries.morsel_bytes;
        if morsel == 0 { Ok(even) } else { self.after_line_break(even, |text| memchr::memchr2(b'\n', b'\r', text)) }
    }

    /// The offset after the line break that `find` finds in the text from `start` on, or else the end.
    fn after_line_break(&self, start: u64, mut find: impl FnMut(&[u8]) -> Option<usize>) -> Result<u64> {
        let mut len = GLANCE;
        while len <= 4 * MAX_RECORD as u64 {
            let text = self.read(start..start + len)?;
            match find(&text).map(|position| (start + position as u64, &text[position..])) {
                Some((position, [b'\r', b'\n', ..])) => return Ok(position + 2),
                Some((position, [_, _, ..])) => return Ok(position + 1),
                _ if start + len >= self.boundaries.body.end => return Ok(self.boundaries.body.end),
                _ => len *= 4,
            }
        }
        Err(self.csv.text.fault_at(start, UNCLOSED))
    }

    fn is_inside(&self, morsel: usize) -> Result<bool> {
        let known = &self.boundaries.inside;
        let mut open = Vec::new();
        let mut inside = loop {
            let morsel = morsel - open.len();
            if let Some(&inside) = known[morsel].get() {
                break inside;
            }
            match self.outcomes(self.cut(morsel - 1)?..self.cut(morsel)?)? {
                [outside, inside] if outside == inside => break *known[morsel].get_or_init(|| inside),
                outcomes => open.push((morsel, outcomes)),
            }
        };
        for (morsel, outcomes) in open.into_iter().rev() {
            inside = *known[morsel].get_or_init(|| outcomes[usize::from(inside)]);
        }
        Ok(inside)
    }

    /// Whether `stretch` ends within quotes: if it starts outside them, and if it starts inside.
    fn outcomes(&self, stretch: Range<u64>) -> Result<[bool; 2]> {
        let dialect = self.csv.layout.dialect;
        let Some(quote) = dialect.quote else { return Ok([false; 2]) };
        let scan = |text: &[u8]| {
            let mut states = [false, true].map(Quoting::new);
            for position in memchr::memchr_iter(quote, text) {
                for state in &mut states {
                    state.pass_quote(text, position, dialect);
                }
            }
            states.map(|state| state.inside)
        };
        let tail = self.read(stretch.end.saturating_sub(GLANCE).max(stretch.start)..stretch.end)?;
        match scan(&tail[tail.iter().position(|&byte| is_line_break(byte)).unwrap_or(tail.len())..]) {
            [outside, inside] if outside == inside => Ok([inside; 2]),
            _ if !self.has(quote, stretch.clone()).reading(self.csv.text.path())? => Ok([false, true]),
            _ => Ok(scan(&self.read(stretch)?)),
        }
    }

    /// Whether a byte occurs in a stretch, which passes through a buffer that stays in the cache.
    fn has(&self, byte: u8, stretch: Range<u64>) -> io::Result<bool> {
        let (mut stream, mut buffer) = (self.csv.text.stream(&self.file, stretch)?, vec![0; 16 * GLANCE as usize]);
        loop {
            match stream.read(&mut buffer)? {
                0 => return Ok(false),
                len if memchr::memchr(byte, &buffer[..len]).is_some() => return Ok(true),
                _ => {}
            }
        }
    }

    fn read(&self, part: Range<u64>) -> Result<Vec<u8>> {
        let mut text = vec![0; part.end.min(self.boundaries.body.end).saturating_sub(part.start) as usize];
        let stream = self.csv.text.stream(&self.file, part);
        stream.and_then(|mut stream| stream.read_exact(&mut text)).reading(self.csv.text.path())?;
        Ok(text)
    }
}

//! Reads a whole file once, to find its columns, so that no late key or value is lost, and where it can be cut.
//!
//! Threads take stretches that start where the text looks as it did between two earlier rows. That is a guess, and
//! what a thread found counts only if the stretch before its own ended there, between rows.

use std::io::Read;
use std::ops::Range;

use memchr::memmem;
use parking_lot::Mutex;
use querna_expr::json::{NoValue, check};
use querna_source::{Result, Workers};

use super::infer::{Keys, Shape};
use crate::error::InFile;
use crate::files::{NOT_UTF8, TextFile};

/// What one task of a scan reads, and passes over once for each column. So it should stay in the cache.
pub(super) const MORSEL_BYTES: usize = 1 << 20;

/// What one task of a survey reads. Measured on 240 MB of flat rows: 64 KiB and 1 MiB are within 7%.
const STRETCH_BYTES: usize = 256 << 10;
/// Measured likewise: 2 and 32 are within 7%.
const STRETCHES_PER_THREAD: usize = 8;
const MOST_STRETCHES: usize = 256;

/// After so many wrong guesses, the file is taken to be one that misleads.
const MOST_WRONG_GUESSES: usize = 8;

const MAX_ROW_BYTES: usize = 256 << 20;

#[derive(Debug)]
pub(super) struct Survey {
    pub keys: Keys,
    pub rows: u64,
    pub morsels: Vec<Morsel>,
}

/// Whole rows of a text, with the commas and brackets between them.
#[derive(Debug)]
pub(super) struct Morsel {
    pub part: Range<u64>,
    pub starts_in_array: bool,
}

/// A place between rows.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Place {
    #[default]
    Outside,
    AfterBracket,
    AfterRow,
    AfterComma,
}

/// What a survey takes in.
#[derive(Clone, Copy, Default)]
pub(super) struct Looking {
    pub for_keys: bool,
    /// Whether `null` may stand for a row.
    pub past_nulls: bool,
}

impl Survey {
    pub(super) fn of(text: &TextFile, looking: Looking, workers: &dyn Workers) -> Result<Self> {
        let stream = Mutex::new(text.stream(&text.input.open()?, 0..u64::MAX).reading(text.path())?);
        let read = |len: usize, bytes: &mut Vec<u8>| {
            stream.lock().by_ref().take(len as u64).read_to_end(bytes).reading(text.path())
        };
        let fault = |offset, cause: &str| text.fault_at(offset, format!("not a table in JSON: {cause}"));
        let wave_bytes = STRETCH_BYTES * MOST_STRETCHES.min(STRETCHES_PER_THREAD * workers.threads());
        let (mut all, mut window, ahead) = (Findings::default(), Vec::new(), Mutex::new(Vec::new()));
        let (mut wrong_guesses, mut is_stuck) = (0, false);
        while !window.is_empty() || read(STRETCH_BYTES, &mut window)? > 0 {
            let seam = all.seam.as_ref().filter(|_| !is_stuck && wrong_guesses < MOST_WRONG_GUESSES);
            let stretches = seam.map_or_else(|| std::iter::once(0..window.len()).collect(), |seam| seam.cut(&window));
            let (start, place, guess) = (all.end, all.place, seam.map_or(all.place, |seam| seam.place));
            // One task reads on, since that may mean decompressing. A row that outgrows the window doubles it.
            let wanted = match is_stuck {
                true => window.len().max(STRETCH_BYTES),
                false => (3 * wave_bytes).saturating_sub(window.len()).min(wave_bytes),
            };
            let found = workers.map([None].into_iter().chain(stretches.iter().map(Some)), |stretch| {
                let Some(stretch) = stretch else { return read(wanted, &mut ahead.lock()).map(|_| None) };
                let place = if stretch.start == 0 { place } else { guess };
                Ok(Some(Findings::of(&window[stretch.clone()], start + stretch.start as u64, place, looking)))
            })?;
            for (stretch, found) in stretches.iter().zip(found.into_iter().flatten()) {
                if stretch.start > 0 && (all.end, all.place) != (start + stretch.start as u64, guess) {
                    wrong_guesses += 1;
                    break;
                }
                all.add(found).map_err(|(offset, cause)| fault(offset, &cause))?;
            }
            let (parsed, ahead) = ((all.end - start) as usize, &mut *ahead.lock());
            if is_stuck && parsed == 0 && window.len() > MAX_ROW_BYTES {
                return Err(fault(start, "a row is longer than 256 MiB"));
            } else if is_stuck && parsed == 0 && ahead.is_empty() {
                return Err(fault(start + window.len() as u64, &all.unfinished));
            }
            is_stuck = parsed == 0;
            window.drain(..parsed);
            window.append(ahead);
        }
        if all.place != Place::Outside {
            return Err(fault(all.end, "the array is never closed"));
        }
        Ok(Self { keys: all.keys, rows: all.rows, morsels: all.morsels })
    }

    /// About how much memory this takes.
    pub(super) fn bytes(&self) -> usize {
        self.keys.fields().size() + size_of_val(self.morsels.as_slice())
    }
}

/// What stood between two rows: from the last byte of one to the end of the first key of the next.
struct Seam {
    bytes: Vec<u8>,
    /// The place after the first of them.
    place: Place,
}

impl Seam {
    /// Cuts `window` after what look like the ends of rows.
    fn cut(&self, window: &[u8]) -> Vec<Range<usize>> {
        let (finder, mut stretches, mut start) = (memmem::Finder::new(&self.bytes), Vec::new(), 0);
        while let Some(found) = window.get(start + STRETCH_BYTES..).and_then(|rest| finder.find(rest)) {
            let end = start + STRETCH_BYTES + found + 1;
            stretches.push(std::mem::replace(&mut start, end)..end);
        }
        stretches.push(start..window.len());
        stretches
    }
}

/// Where a text is wrong, and how.
type Fault = (u64, String);

/// What the whole rows in a stretch of the text show.
#[derive(Default)]
struct Findings {
    looking: Looking,
    keys: Keys,
    rows: u64,
    morsels: Vec<Morsel>,
    seam: Option<Seam>,
    /// How far the text was taken in, and the place there.
    end: u64,
    place: Place,
    /// What is wrong with the row at `end`, unless more of it follows.
    unfinished: String,
    fault: Option<Fault>,
}

impl Findings {
    fn of(bytes: &[u8], start: u64, place: Place, looking: Looking) -> Self {
        // Checking all of it at once is much faster than the parser's check of each string.
        let (text, is_damaged) = match simdutf8::compat::from_utf8(bytes) {
            Ok(text) => (text, false),
            Err(error) => {
                (str::from_utf8(&bytes[..error.valid_up_to()]).unwrap_or_default(), error.error_len().is_some())
            }
        };
        let mut findings = Self { end: start, place, looking, ..Self::default() };
        let mut shape = if looking.for_keys { Shape::Unseen } else { Shape::Mixed };
        findings.fault = findings.scan(text, start, &mut shape).err();
        findings.keys = shape.into_keys();
        if text.len() < bytes.len() {
            findings.unfinished = NOT_UTF8.into();
            findings.fault = findings.fault.or(is_damaged.then(|| (start + text.len() as u64, NOT_UTF8.into())));
        }
        findings
    }

    fn scan(&mut self, text: &str, start: u64, shape: &mut Shape) -> Result<(), Fault> {
        let (mut position, mut last_row_end) = (0, None);
        while let Some(&byte) = text.as_bytes().get(position) {
            let len;
            (self.place, len) = match (self.place, byte) {
                (place, b' ' | b'\t' | b'\r' | b'\n') => (place, 1),
                (Place::Outside, b'[') => (Place::AfterBracket, 1),
                (Place::AfterRow, b',') => (Place::AfterComma, 1),
                (Place::AfterRow | Place::AfterBracket, b']') => (Place::Outside, 1),
                (Place::AfterComma, b']') => return Err((self.end, "a trailing comma ends the array".into())),
                (Place::AfterRow, _) => return Err((self.end, "expected `,` or `]`".into())),
                (place, _) => {
                    let Some(len) = self.row(&text[position..], shape)? else { break };
                    let after = if place == Place::Outside { Place::Outside } else { Place::AfterRow };
                    if let (None, Some(end)) = (&self.seam, last_row_end.replace(position + len)) {
                        let key = text[position..][..len].match_indices('"').nth(1).map_or(0, |(quote, _)| quote);
                        self.seam =
                            Some(Seam { bytes: text.as_bytes()[end - 1..=position + key].to_vec(), place: after });
                    }
                    (after, len)
                }
            };
            position += len;
            self.end = start + position as u64;
        }
        Ok(())
    }

    /// Takes in the row that `text` starts with, and gives its length if it ends there.
    fn row(&mut self, text: &str, shape: &mut Shape) -> Result<Option<usize>, Fault> {
        let checked = match self.looking.past_nulls {
            _ if text.starts_with('{') => check(text, shape),
            true if text.starts_with("null") => Ok("null".len()),
            true if "null".starts_with(text) => Err(NoValue::CutShort),
            _ => Err(NoValue::Wrong(0, "expected an object for each row".into())),
        };
        match checked {
            Ok(len) => {
                let part = self.end..self.end + len as u64;
                self.add_morsel(Morsel { part, starts_in_array: self.place != Place::Outside });
                self.rows += 1;
                Ok(Some(len))
            }
            Err(NoValue::CutShort) => {
                self.unfinished = "the text ends within a row".into();
                Ok(None)
            }
            Err(NoValue::Wrong(position, cause)) => Err((self.end + position as u64, cause.into_owned())),
        }
    }

    fn add_morsel(&mut self, next: Morsel) {
        match self.morsels.last_mut().filter(|last| next.part.end - last.part.start <= MORSEL_BYTES as u64) {
            Some(last) => last.part.end = next.part.end,
            None => self.morsels.push(next),
        }
    }

    /// Takes in the stretch that comes next.
    fn add(&mut self, next: Self) -> Result<(), Fault> {
        next.fault.map_or(Ok(()), Err)?;
        self.keys.merge(next.keys).map_err(|cause| (next.end, cause))?;
        next.morsels.into_iter().for_each(|morsel| self.add_morsel(morsel));
        self.seam = next.seam.or(self.seam.take());
        (self.rows, self.end, self.place, self.unfinished) =
            (self.rows + next.rows, next.end, next.place, next.unfinished);
        Ok(())
    }
}

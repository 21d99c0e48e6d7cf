//! Hands out the morsels of a text that is read in order, so that threads parse while one decompresses or downloads.
//!
//! Whoever opens a morsel cuts the text as far as that one, and parks those before it. An open morsel owns its bytes.
//! So morsels may be opened in any order, and none waits for another that is paused or that no thread has taken.

use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::sync::Arc;
use std::task::{Poll, Waker};

use hashbrown::HashMap;
use parking_lot::Mutex;
use querna_files::{RaiseOnDrop, Signal};

use super::{Download, OpenFile, TextFile};

type Stream = Box<dyn Read + Send>;

/// A morsel's text, and where it starts in the whole.
type Morsel = io::Result<(Stream, u64)>;

/// Moves a morsel, given by its number, from the text into a buffer.
pub(crate) type Cut<'a> = &'a dyn Fn(usize, &mut dyn BufRead, &mut Vec<u8>) -> io::Result<Reach>;

/// How far a morsel reaches.
pub(crate) enum Reach {
    /// It is what was read.
    Read,
    /// It goes on to the end of the text, and later morsels are empty.
    End,
}

pub(crate) struct Relay {
    text: TextFile,
    /// About how long a morsel is.
    morsel_bytes: usize,
    download: Option<Arc<Download>>,
    /// Locked while a morsel is cut.
    position: Mutex<Position>,
    /// Never locked for long.
    progress: Mutex<Progress>,
}

struct Position {
    rest: Rest,
    offset: u64,
}

enum Rest {
    Unopened,
    Open(BufReader<Stream>),
    Ended,
    /// A cut failed or was stopped, and the text after it cannot be found.
    Lost(io::ErrorKind, String),
}

#[derive(Default)]
struct Progress {
    /// How many morsels have been cut.
    cut: usize,
    /// Those that have not been opened. An error stays with its morsel.
    parked: HashMap<usize, Morsel>,
    /// Raised when the latest cut ends.
    cutting: Option<Arc<Signal>>,
}

impl Relay {
    /// The morsels of a text from `start` on.
    pub(crate) fn new(text: &TextFile, start: u64, morsel_bytes: usize) -> Self {
        Self {
            text: text.clone(),
            morsel_bytes,
            download: Download::plan(&text.input, text.stored_start(start)),
            position: Mutex::new(Position { rest: Rest::Unopened, offset: start }),
            progress: Mutex::default(),
        }
    }

    /// It is ready once [`Self::take`] would wait neither for a server nor for a thread that is cutting.
    pub(crate) fn poll(&self, morsel: usize, waker: &Waker) -> Poll<()> {
        let progress = self.progress.lock();
        let Some(before) = morsel.checked_sub(progress.cut) else { return Poll::Ready(()) };
        let cutting = progress.cutting.clone();
        drop(progress);
        std::task::ready!(cutting.map_or(Poll::Ready(()), |cutting| cutting.poll(waker)));

        // A morsel goes on to the end of a record, and one text compresses worse than another.
        let stored_share = self.text.input.len() as f64 / self.text.estimated_len();
        let stored_bytes = ((before + 2) * self.morsel_bytes) as f64 * stored_share;
        self.download.as_ref().map_or(Poll::Ready(()), |download| download.poll(stored_bytes.ceil() as u64, waker))
    }

    /// Takes a morsel, once. `file` is the opened text.
    pub(crate) fn take(&self, morsel: usize, file: &OpenFile, cut: Cut) -> Morsel {
        while self.progress.lock().cut <= morsel {
            let ended = RaiseOnDrop(Arc::default());
            let mut position = self.position.lock();
            let Some(number) = self.begin_cut(morsel, &ended.0) else { break };
            let start = position.offset;
            let text = self.cut_next(&mut position, number, file, cut);
            if let Err(error) = &text {
                position.rest = Rest::Lost(error.kind(), error.to_string());
            }
            let mut progress = self.progress.lock();
            progress.parked.insert(number, text.map(|text| (text, start)));
            progress.cut += 1;
        }
        self.progress
            .lock()
            .parked
            .remove(&morsel)
            .unwrap_or_else(|| Err(io::Error::other("a morsel was opened twice")))
    }

    /// The number of the next morsel to cut, unless `wanted` has been cut meanwhile.
    fn begin_cut(&self, wanted: usize, ended: &Arc<Signal>) -> Option<usize> {
        let mut progress = self.progress.lock();
        (progress.cut <= wanted).then(|| {
            progress.cutting = Some(ended.clone());
            progress.cut
        })
    }

    fn cut_next(&self, position: &mut Position, number: usize, file: &OpenFile, cut: Cut) -> io::Result<Stream> {
        let stopped = Rest::Lost(io::ErrorKind::Other, "its reading was stopped".into());
        let mut rest = match std::mem::replace(&mut position.rest, stopped) {
            Rest::Open(rest) => rest,
            Rest::Unopened => BufReader::new(match &self.download {
                Some(download) => self.text.decoded(download.clone().reader(), position.offset)?,
                None => self.text.stream(file, position.offset..u64::MAX)?,
            }),
            Rest::Ended => {
                position.rest = Rest::Ended;
                return Ok(Box::new(io::empty()));
            }
            Rest::Lost(kind, cause) => return Err(io::Error::new(kind, cause)),
        };
        let mut bytes = Vec::new();
        let reach = cut(number, &mut rest, &mut bytes)?;
        position.offset += bytes.len() as u64;
        let head = Cursor::new(bytes);
        if let Reach::End = reach {
            position.rest = Rest::Ended;
            return Ok(Box::new(head.chain(rest)));
        }
        position.rest = Rest::Open(rest);
        Ok(Box::new(head))
    }
}

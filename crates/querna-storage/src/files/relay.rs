//! Hands out the pieces of a text that can be read only from its start, so that threads parse while one decompresses.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use hashbrown::HashMap;
use parking_lot::Mutex;

type Stream = Box<dyn Read + Send>;

/// A piece's text, and where it starts in the whole.
type Piece = io::Result<(Stream, u64)>;

/// Whoever asks for a piece reads as far as that one, so nobody waits for a thread that may never come.
#[derive(Default)]
pub(crate) struct Relay(Mutex<State>);

#[derive(Default)]
struct State {
    /// Absent before the first piece and after the last.
    rest: Option<BufReader<Stream>>,
    offset: u64,
    next: usize,
    /// The pieces that were read on the way to later ones. An error stays with its piece.
    parked: HashMap<usize, Piece>,
}

/// How far a piece reaches.
pub(crate) enum Reach {
    /// It is what was read.
    Read,
    /// It goes on to the end of the text, and later pieces are empty.
    End,
}

impl Relay {
    /// Takes a piece, once. `read` moves a piece, given by its number, from the text that `open` gave into a buffer.
    pub(crate) fn take(
        &self,
        piece: usize,
        open: impl Fn() -> io::Result<Stream>,
        read: impl Fn(usize, &mut dyn BufRead, &mut Vec<u8>) -> io::Result<Reach>,
    ) -> Piece {
        let state = &mut *self.0.lock();
        while state.next <= piece {
            let (number, start, mut bytes) = (state.next, state.offset, Vec::new());
            let mut cut = || -> io::Result<Stream> {
                let rest = if number == 0 { Some(BufReader::new(open()?)) } else { state.rest.take() };
                let Some(mut rest) = rest else { return Ok(Box::new(io::empty())) };
                let reach = read(number, &mut rest, &mut bytes)?;
                state.offset += bytes.len() as u64;
                let head = Cursor::new(std::mem::take(&mut bytes));
                if let Reach::End = reach {
                    return Ok(Box::new(head.chain(rest)));
                }
                state.rest = Some(rest);
                Ok(Box::new(head))
            };
            let text = cut().map(|text| (text, start));
            state.parked.insert(number, text);
            state.next += 1;
        }
        state.parked.remove(&piece).unwrap_or_else(|| Err(io::Error::other("a piece was opened twice")))
    }
}

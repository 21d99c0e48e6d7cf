//! Hands out the morsels of a text that can be read only from its start, so that threads parse while one decompresses.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use hashbrown::HashMap;
use parking_lot::Mutex;

type Stream = Box<dyn Read + Send>;

/// A morsel's text, and where it starts in the whole.
type Morsel = io::Result<(Stream, u64)>;

/// Whoever asks for a morsel reads as far as that one, so nobody waits for a thread that may never come.
#[derive(Default)]
pub(crate) struct Relay(Mutex<State>);

#[derive(Default)]
struct State {
    /// Absent before the first morsel and after the last.
    rest: Option<BufReader<Stream>>,
    offset: u64,
    next: usize,
    /// The morsels that were read on the way to later ones. An error stays with its morsel.
    parked: HashMap<usize, Morsel>,
}

/// How far a morsel reaches.
pub(crate) enum Reach {
    /// It is what was read.
    Read,
    /// It goes on to the end of the text, and later morsels are empty.
    End,
}

impl Relay {
    /// Takes a morsel, once. `read` moves a morsel, given by its number, from the text that `open` gave into a buffer.
    pub(crate) fn take(
        &self,
        morsel: usize,
        open: impl Fn() -> io::Result<Stream>,
        read: impl Fn(usize, &mut dyn BufRead, &mut Vec<u8>) -> io::Result<Reach>,
    ) -> Morsel {
        let state = &mut *self.0.lock();
        while state.next <= morsel {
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
        state.parked.remove(&morsel).unwrap_or_else(|| Err(io::Error::other("a morsel was opened twice")))
    }
}

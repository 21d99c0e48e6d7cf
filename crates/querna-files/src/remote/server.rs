//! What is asked of a server, and how a thread waits for the answer.

#![cfg_attr(not(feature = "remote"), allow(dead_code))]

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use super::store::Store;
use crate::damage::beyond_end;
use crate::{Access, Signal};

/// How often a waiting thread looks whether its query has been stopped.
const GLANCE: Duration = Duration::from_millis(10);

/// Each call starts a request. `None` is a key that the server says it does not have.
pub(crate) trait Server: Send + Sync {
    /// Equal for two servers only if equal keys name the same objects.
    fn identity(&self) -> u64;

    /// A range may reach beyond the end. Redirects go only where `access` allows.
    fn get(&self, key: &str, part: Part, access: &Access) -> InFlight<Option<Reply>>;

    /// The means to list, if the protocol has them.
    fn index(&self) -> Option<&dyn Index>;

    /// The means to write, if the protocol has them.
    fn store(&self) -> Option<Arc<dyn Store>> {
        None
    }
}

pub(crate) trait Index {
    fn head(&self, key: &str) -> InFlight<Option<Version>>;

    /// What starts with `prefix`, page after page, until there are `enough` names.
    fn list(&self, prefix: &str, depth: Depth, enough: usize) -> InFlight<Listing>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Depth {
    /// Names end at the next slash.
    Shallow,
    Deep,
}

#[derive(Default)]
pub(crate) struct Listing {
    pub objects: Vec<(String, Version)>,
    pub folders: Vec<String>,
    pub is_complete: bool,
}

#[derive(Clone, Debug, Hash)]
pub(crate) struct Version {
    pub len: u64,
    /// The ETag, or failing that the time of the last change.
    pub tag: Option<String>,
}

impl Version {
    /// Listings, headers and caches spell one tag in different ways.
    pub fn new(len: u64, tag: Option<&str>) -> Self {
        Self { len, tag: tag.map(|tag| tag.trim_start_matches("W/").trim_matches('"').to_owned()) }
    }

    pub fn contradicts(&self, other: &Self) -> bool {
        self.len != other.len || self.tag.as_ref().zip(other.tag.as_ref()).is_some_and(|(own, other)| own != other)
    }
}

/// Bytes of an object: those that were asked for, or all if the server ignores ranges.
pub(crate) struct Reply {
    pub version: Version,
    pub offset: u64,
    pub bytes: Vec<u8>,
}

impl Reply {
    /// The offset after its last byte.
    pub fn end(&self) -> u64 {
        self.offset.saturating_add(self.bytes.len() as u64)
    }
}

/// Which bytes of a file to read.
#[derive(Clone, Copy, Debug)]
pub enum Part {
    /// All.
    Whole,
    /// Some.
    Range {
        /// Where they start.
        offset: u64,
        /// How many there are.
        len: u64,
    },
    /// So many at the end.
    Last(u64),
}

impl Part {
    /// The offset and length of this part in a file of `total` bytes, which must hold it.
    pub fn locate(self, total: u64) -> io::Result<(u64, u64)> {
        let (offset, len) = match self {
            Self::Whole => (0, total),
            Self::Range { offset, len } => (offset, len),
            Self::Last(len) => (total.saturating_sub(len), len),
        };
        if offset.checked_add(len).is_some_and(|end| end <= total) {
            Ok((offset, len))
        } else {
            Err(beyond_end(offset, len, total))
        }
    }

    /// This part of a whole file.
    pub fn cut(self, bytes: Vec<u8>) -> io::Result<Vec<u8>> {
        let (offset, len) = self.locate(bytes.len() as u64)?;
        Ok(if len == bytes.len() as u64 { bytes } else { bytes[offset as usize..][..len as usize].to_vec() })
    }
}

/// A request in flight. Dropping it ends the request.
pub(crate) struct InFlight<T> {
    pub answer: Receiver<io::Result<T>>,
    /// Raised once `wait` would return at once.
    pub ended: Arc<Signal>,
    pub abort: Box<dyn Fn() + Send>,
}

impl<T> InFlight<T> {
    /// Blocks on a plain channel, which a thread of the host's own runtime may do too.
    pub fn wait(&self, access: &Access) -> io::Result<T> {
        loop {
            access.checkpoint();
            if let Some(answer) = self.wait_for(GLANCE) {
                return answer;
            }
        }
    }

    /// The answer, if it comes within this time. It is given only once.
    pub fn wait_for(&self, time: Duration) -> Option<io::Result<T>> {
        match self.answer.recv_timeout(time) {
            Ok(answer) => Some(answer),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => Some(Err(io::Error::other("the request could not be made"))),
        }
    }
}

impl<T> Drop for InFlight<T> {
    fn drop(&mut self) {
        (self.abort)();
    }
}

/// The answers to a request for each item, in order, with a bounded number under way.
pub(crate) fn ask_each<I, T>(
    items: impl IntoIterator<Item = I>,
    access: &Access,
    start: impl Fn(I) -> InFlight<T>,
) -> io::Result<Vec<T>> {
    ask_each_with(items, start, |request| request.wait(access))
}

/// Like [`ask_each`], with another way to wait.
pub(crate) fn ask_each_with<I, T>(
    items: impl IntoIterator<Item = I>,
    start: impl Fn(I) -> InFlight<T>,
    wait: impl Fn(&InFlight<T>) -> io::Result<T>,
) -> io::Result<Vec<T>> {
    const UNDER_WAY: usize = 128;
    let mut requests = items.into_iter().map(start);
    let mut window: std::collections::VecDeque<_> = requests.by_ref().take(UNDER_WAY).collect();
    let mut answers = Vec::new();
    while let Some(request) = window.pop_front() {
        answers.push(wait(&request)?);
        window.extend(requests.next());
    }
    Ok(answers)
}

/// What one table may hold of files whose server ignores ranges.
pub(super) const MOST_WHOLE_BYTES: usize = 256 << 20;

pub(super) fn too_much_whole() -> io::Error {
    io::Error::other(format!(
        "the server does not send parts of files, and whole ones are held only up to {} MiB; download the data first",
        MOST_WHOLE_BYTES >> 20
    ))
}

pub(super) fn other_bytes() -> io::Error {
    io::Error::other("the server sent other bytes than were asked for")
}

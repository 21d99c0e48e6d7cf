//! Requests for the objects of one folder in a store, and the ways to wait for them.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use crate::Access;
use crate::listing::MOST_NAMES;
use crate::remote::server::{Depth, InFlight, Listing, Part, Reply, ask_each_with};
use crate::remote::store::Store;

/// How long the tidying after a failure or a cancel waits for one reply.
pub(super) const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub(super) enum Wait<'a> {
    /// Unwinds if the query is stopped.
    Query(&'a Access),
    /// Until the request succeeds or is given up.
    ToEnd,
    /// Fails soon if the server is silent.
    Briefly,
}

impl Wait<'_> {
    pub fn on<T>(self, request: &InFlight<T>) -> io::Result<T> {
        match self {
            Self::Query(access) => request.wait(access),
            Self::ToEnd => request.wait(&Access::default()),
            Self::Briefly => request.wait_for(PATIENCE).unwrap_or_else(|| Err(io::ErrorKind::TimedOut.into())),
        }
    }

    /// Makes a request for each item, many at once.
    pub fn each<I, T>(
        self,
        items: impl IntoIterator<Item = I>,
        start: impl Fn(I) -> InFlight<T>,
    ) -> io::Result<Vec<T>> {
        ask_each_with(items, start, |request| self.on(request))
    }
}

/// A folder. Its methods take and give keys that count from it, and see the objects as they are, through no journal.
#[derive(Clone)]
pub(super) struct Prefix {
    pub store: Arc<dyn Store>,
    pub origin: String,
    /// What the keys in it start with.
    pub start: String,
}

impl Prefix {
    pub fn key(&self, key: &str) -> String {
        format!("{}{key}", self.start)
    }

    /// For messages.
    pub fn url(&self) -> String {
        format!("{}/{}", self.origin, self.start)
    }

    pub fn read(&self, key: &str, wait: Wait) -> io::Result<Option<Reply>> {
        wait.on(&self.store.get(&self.key(key), Part::Whole, &Access::default()))
    }

    pub fn write(&self, key: &str, bytes: Vec<u8>, wait: Wait) -> io::Result<()> {
        wait.on(&self.store.put(&self.key(key), bytes))
    }

    pub fn has_any(&self, keys: &[&str], wait: Wait) -> io::Result<bool> {
        Ok(wait.each(keys, |key| self.store.head(&self.key(key)))?.iter().any(Option::is_some))
    }

    /// The keys that start with `start`, at any depth: all, or at least `enough`.
    pub fn some_keys(&self, start: &str, enough: usize, wait: Wait) -> io::Result<(Vec<String>, bool)> {
        let Listing { objects, is_complete, .. } = wait.on(&self.store.list(&self.key(start), Depth::Deep, enough))?;
        Ok((objects.into_iter().map(|(key, _)| key[self.start.len()..].to_owned()).collect(), is_complete))
    }

    pub fn keys(&self, start: &str, wait: Wait) -> io::Result<Vec<String>> {
        let (keys, is_complete) = self.some_keys(start, MOST_NAMES, wait)?;
        if is_complete { Ok(keys) } else { Err(io::Error::other(format!("it holds more than {MOST_NAMES} objects"))) }
    }

    pub fn remove(&self, keys: impl IntoIterator<Item = impl AsRef<str>>, wait: Wait) -> io::Result<()> {
        wait.each(keys, |key| self.store.delete(&self.key(key.as_ref()))).map(drop)
    }
}

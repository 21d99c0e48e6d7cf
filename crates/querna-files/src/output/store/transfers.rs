//! The uploads of one output that are under way. Their bytes are bounded, so a slow network holds the query back.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use parking_lot::Mutex;

use super::prefix::Wait;
use crate::Access;
use crate::remote::server::InFlight;
use crate::remote::store::{Store, Upload};

/// Fewer than a host's connections, which leaves some for the lock and for what the query reads.
const MOST_REQUESTS: usize = 48;

pub(super) struct Transfers {
    store: Arc<dyn Store>,
    access: Access,
    most_bytes: usize,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    /// Oldest first, each with its bytes.
    under_way: VecDeque<(InFlight<()>, usize)>,
    bytes: usize,
    /// The first failure, which every later call gives too.
    failure: Option<(ErrorKind, String)>,
    uploads: Vec<Arc<dyn Upload>>,
}

impl Transfers {
    pub fn new(store: Arc<dyn Store>, access: Access, most_bytes: usize) -> Self {
        Self { store, access, most_bytes, queue: Mutex::default() }
    }

    pub fn put(&self, key: &str, bytes: Vec<u8>) -> io::Result<()> {
        self.start(bytes.capacity(), || self.store.put(key, bytes))
    }

    /// Its parts are freed unless it has been finished when this ends.
    pub fn upload(&self, key: &str) -> Arc<dyn Upload> {
        let upload = Arc::<dyn Upload>::from(self.store.upload(key));
        self.queue.lock().uploads.push(upload.clone());
        upload
    }

    /// Starts a request that holds so many bytes, once there is room.
    pub fn start(&self, bytes: usize, request: impl FnOnce() -> InFlight<()>) -> io::Result<()> {
        let mut queue = self.queue.lock();
        let is_full = |queue: &Queue| queue.bytes + bytes > self.most_bytes || queue.under_way.len() >= MOST_REQUESTS;
        queue.wait_while(&self.access, is_full)?;
        queue.under_way.push_back((request(), bytes));
        queue.bytes += bytes;
        Ok(())
    }

    /// Waits until all has arrived.
    pub fn finish(&self) -> io::Result<()> {
        let mut queue = self.queue.lock();
        queue.wait_while(&self.access, |_| true)?;
        queue.uploads.clear();
        Ok(())
    }

    /// Ends an output that has failed. Tells whether every request has ended, so that none can arrive later.
    pub fn abandon(&self) -> bool {
        let Queue { under_way, uploads, .. } = std::mem::take(&mut *self.queue.lock());
        let has_ended =
            |request: &InFlight<()>| !Wait::Briefly.on(request).is_err_and(|it| it.kind() == ErrorKind::TimedOut);
        let have_ended = under_way.into_iter().all(|(request, _)| has_ended(&request));
        _ = Wait::Briefly.each(&uploads, |upload| upload.abandon());
        have_ended
    }
}

impl Queue {
    fn wait_while(&mut self, access: &Access, must_wait: impl Fn(&Self) -> bool) -> io::Result<()> {
        // A request stays in the queue while it is waited for, since a stopped query must still see it end.
        while let Some((oldest, bytes)) = self.under_way.front().filter(|_| self.failure.is_none() && must_wait(self)) {
            self.failure = oldest.wait(access).err().map(|error| (error.kind(), error.to_string()));
            self.bytes -= bytes;
            self.under_way.pop_front();
        }
        self.failure.clone().map_or(Ok(()), |(kind, cause)| Err(io::Error::new(kind, cause)))
    }
}

impl Drop for Transfers {
    fn drop(&mut self) {
        self.abandon();
    }
}

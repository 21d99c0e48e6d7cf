//! Fetches what a scan will need before it asks, so that a few threads keep many requests in flight.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::{fmt, io};

use parking_lot::Mutex;

use super::object::{Fetch, Object};
use super::server::Part;
use crate::{Signal, Stamp};

/// How far a scan fetches beyond what it has asked for. It holds at most as much again of what it has passed over.
const AHEAD_BYTES: u64 = 48 << 20;
const AHEAD_REQUESTS: usize = 64;

/// So many requests start at first and after a jump, since the scan may need little more.
const FIRST_REQUESTS: usize = 32;

/// Neighbours are merged up to this size. Beyond it, more connections are faster than one.
const MERGED_BYTES: u64 = 4 << 20;

/// A gap is fetched with its neighbours if it is no longer than this, or than an eighth of the part after it.
const FREE_GAP: u64 = 512;

/// Parts are merged only with those that are needed about as soon.
const BATCH_BYTES: u64 = 16 << 20;

/// Part of an object on a server.
#[derive(Clone)]
pub struct Extent {
    object: Arc<Object>,
    part: Part,
    /// Its length, or a guess.
    size: u64,
}

impl Extent {
    pub(crate) fn new(object: Arc<Object>, part: Part, guess: u64) -> Self {
        let size = match part {
            Part::Range { len, .. } | Part::Last(len) => len,
            Part::Whole => object.version.get().map_or(guess, |version| version.len),
        };
        Self { object, part, size }
    }

    /// Whether a listing or a reply has shown that the object exists. If so, its loss is an error.
    pub fn is_certain(&self) -> bool {
        self.object.version.get().is_some()
    }

    /// The bytes, unless the server has no such object.
    pub fn fetch(&self) -> io::Result<Option<Vec<u8>>> {
        self.start()()
    }

    /// Sends the request now. The result waits for what [`fetch`](Self::fetch) would give.
    pub fn start(&self) -> impl FnOnce() -> io::Result<Option<Vec<u8>>> + Send + use<> {
        let fetch = self.object.start(self.part);
        move || fetch.bytes()
    }

    /// The bytes that it covers, if it can be merged: one that lies beyond the end must fail alone.
    fn range(&self) -> Option<Range<u64>> {
        let (offset, len) = self.part.locate(self.object.version.get()?.len).ok()?;
        Some(offset..offset + len)
    }

    /// Grows to cover a part that starts no earlier, if that is close.
    fn absorb(&mut self, next: &Self) -> bool {
        let Some((own, other)) = self.range().zip(next.range()) else { return false };
        let len = own.end.max(other.end) - own.start.min(other.start);
        let is_close = other.start.saturating_sub(own.end) <= FREE_GAP.max(next.size / 8);
        let merges = Arc::ptr_eq(&self.object, &next.object) && is_close && len <= MERGED_BYTES;
        if merges {
            (self.part, self.size) = (Part::Range { offset: own.start, len }, len);
        }
        merges
    }
}

impl fmt::Debug for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} of {}", self.part, self.object.address)
    }
}

/// The extents that a scan will read, in about the order that it will. Any may be skipped, or read again.
///
/// Polling or taking one starts those after it. Dropping this ends the requests.
pub struct ReadAhead(Mutex<Queue>);

#[derive(Default)]
struct Queue {
    /// Each with the number of its request.
    extents: Vec<(Extent, usize)>,
    requests: Vec<Request>,
    /// The requests that have been started, oldest first.
    started: VecDeque<usize>,
    /// The size of those that are held, and not awaited.
    held_bytes: u64,
    /// How many requests to be ahead by.
    depth: usize,
    most_requests: usize,
    most_bytes: u64,
}

struct Request {
    extent: Extent,
    /// How many extents it serves, and how many of them have not been taken.
    serves: usize,
    untaken: usize,
    slot: Option<Arc<Mutex<Slot>>>,
    ended: Option<Arc<Signal>>,
    was_started: bool,
    /// Whether a reader has polled it. It is then held until it is taken or passed over, however much else is.
    is_awaited: bool,
}

/// The first thread to need a reply waits for it, and any others for that thread.
enum Slot {
    Waiting(Fetch),
    Ready(Vec<u8>),
    Spent,
}

impl ReadAhead {
    /// One of `queues` that share a scan's allowance of memory and requests.
    pub fn new(queues: usize) -> Self {
        let queues = queues.max(1);
        let (most_requests, most_bytes) = ((AHEAD_REQUESTS / queues).max(4), AHEAD_BYTES / queues as u64);
        Self(Mutex::new(Queue { most_requests, most_bytes, ..Queue::default() }))
    }

    /// Adds extents, and gives the tickets by which to [`take`](Self::take) them. Nothing is fetched yet.
    pub fn plan(&self, extents: impl IntoIterator<Item = Extent>) -> Range<usize> {
        let queue = &mut *self.0.lock();
        let first = queue.extents.len();
        let (mut batch, mut bytes) = (first, 0u64);
        for extent in extents {
            bytes = bytes.saturating_add(extent.size);
            queue.extents.push((extent, 0));
            if bytes >= BATCH_BYTES.min(queue.most_bytes / 2) {
                queue.merge_from(batch);
                (batch, bytes) = (queue.extents.len(), 0);
            }
        }
        queue.merge_from(batch);
        first..queue.extents.len()
    }

    /// Starts the requests for these extents. It is ready once they can be taken with no wait, even if they failed.
    pub fn poll(&self, tickets: impl IntoIterator<Item = usize>, waker: &Waker) -> Poll<()> {
        let mut queue = self.0.lock();
        let signals: Vec<_> = tickets.into_iter().filter_map(|ticket| queue.begin_awaiting(ticket)).collect();
        drop(queue);
        if signals.iter().all(|ended| ended.poll(waker).is_ready()) { Poll::Ready(()) } else { Poll::Pending }
    }

    /// Says that a reader who polled these extents is done with them, so that any that it left need not be held.
    pub fn pass_over(&self, tickets: impl IntoIterator<Item = usize>) {
        let queue = &mut *self.0.lock();
        for ticket in tickets {
            let number = queue.extents[ticket].1;
            let request = &mut queue.requests[number];
            if std::mem::take(&mut request.is_awaited) && request.slot.is_some() {
                queue.hold(number);
            }
        }
    }

    /// The bytes of an extent, unless the server has no such object.
    pub fn take(&self, ticket: usize) -> io::Result<Option<Vec<u8>>> {
        let (extent, claim) = self.0.lock().claim(ticket);
        let Some((slot, merged)) = claim else { return extent.fetch() };
        let mut slot = slot.lock();
        let bytes = match std::mem::replace(&mut *slot, Slot::Spent) {
            Slot::Waiting(fetch) => fetch.bytes()?,
            Slot::Ready(bytes) => Some(bytes),
            Slot::Spent => return extent.fetch(),
        };
        let Some((all, own)) = merged.zip(extent.range()) else { return Ok(bytes) };
        let bytes = bytes.ok_or_else(Stamp::changed)?;
        let own = bytes[(own.start - all.start) as usize..(own.end - all.start) as usize].to_vec();
        *slot = Slot::Ready(bytes);
        Ok(Some(own))
    }

    /// The bytes of each extent in turn.
    pub fn each(extents: impl IntoIterator<Item = Extent>) -> impl Iterator<Item = io::Result<Option<Vec<u8>>>> {
        let ahead = Self::new(1);
        ahead.plan(extents).map(move |ticket| ahead.take(ticket))
    }
}

/// Where a reply will be, and what it covers if that is several extents.
type Claim = (Arc<Mutex<Slot>>, Option<Range<u64>>);

impl Queue {
    /// Makes the requests for the extents from `first` on, in the order in which they are first needed.
    fn merge_from(&mut self, first: usize) {
        let mut tickets: Vec<_> = (first..self.extents.len()).collect();
        tickets.sort_by_key(|&ticket| {
            let extent = &self.extents[ticket].0;
            (extent.object.number, extent.range().map(|range| range.start))
        });
        let mut merged: Vec<(Extent, Vec<usize>)> = Vec::new();
        for ticket in tickets {
            let extent = &self.extents[ticket].0;
            match merged.last_mut().and_then(|(last, served)| last.absorb(extent).then_some(served)) {
                Some(served) => served.push(ticket),
                None => merged.push((extent.clone(), vec![ticket])),
            }
        }
        merged.sort_by_cached_key(|(_, served)| served.iter().copied().min());
        for (extent, served) in merged {
            served.iter().for_each(|&ticket| self.extents[ticket].1 = self.requests.len());
            self.requests.push(Request {
                extent,
                serves: served.len(),
                untaken: served.len(),
                slot: None,
                ended: None,
                was_started: false,
                is_awaited: false,
            });
        }
    }

    /// Starts the request for an extent that has not been taken, and gives what tells of its end.
    fn begin_awaiting(&mut self, ticket: usize) -> Option<Arc<Signal>> {
        let number = self.extents[ticket].1;
        let request = &mut self.requests[number];
        if request.untaken > 0 && !request.is_awaited {
            // It may have been dropped to make room.
            request.was_started = request.slot.is_some();
            self.start_from(number);
            self.requests[number].is_awaited = true;
            self.held_bytes = self.held_bytes.saturating_sub(self.requests[number].extent.size);
            self.make_room();
        }
        self.requests[number].ended.clone()
    }

    fn claim(&mut self, ticket: usize) -> (Extent, Option<Claim>) {
        let (extent, number) = self.extents[ticket].clone();
        if !self.requests[number].is_awaited {
            self.start_from(number);
        }
        let request = &mut self.requests[number];
        let claim = request.slot.clone().map(|slot| (slot, request.extent.range().filter(|_| request.serves > 1)));
        request.untaken = request.untaken.saturating_sub(1);
        if request.untaken == 0 {
            self.release(number);
        }
        self.make_room();
        (extent, claim)
    }

    /// Starts a request that is needed now, and some after it: the more, the longer the scan has gone in order.
    fn start_from(&mut self, number: usize) {
        let was_expected = self.requests[number].was_started;
        self.depth = if was_expected { self.depth + 2 } else { FIRST_REQUESTS }.min(self.most_requests);
        self.start(number);
        let mut bytes = 0u64;
        for later in (number + 1..self.requests.len()).take(self.depth) {
            bytes = bytes.saturating_add(self.requests[later].extent.size);
            if bytes > self.most_bytes {
                break;
            }
            self.start(later);
        }
    }

    fn start(&mut self, number: usize) {
        let request = &mut self.requests[number];
        if !std::mem::replace(&mut request.was_started, true) {
            let fetch = request.extent.object.start(request.extent.part);
            request.ended = fetch.ended();
            request.slot = Some(Arc::new(Mutex::new(Slot::Waiting(fetch))));
            self.hold(number);
        }
    }

    fn hold(&mut self, number: usize) {
        self.held_bytes = self.held_bytes.saturating_add(self.requests[number].extent.size);
        self.started.push_back(number);
    }

    /// Drops the oldest replies that nobody awaits, while too many are held.
    fn make_room(&mut self) {
        while let Some(&oldest) = self.started.front() {
            let request = &self.requests[oldest];
            if request.slot.is_some() && !request.is_awaited {
                if self.held_bytes <= 2 * self.most_bytes {
                    break;
                }
                self.release(oldest);
            }
            self.started.pop_front();
        }
    }

    fn release(&mut self, number: usize) {
        let request = &mut self.requests[number];
        if request.slot.take().is_some() && !request.is_awaited {
            self.held_bytes = self.held_bytes.saturating_sub(request.extent.size);
        }
    }
}

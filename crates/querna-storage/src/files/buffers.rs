//! Byte buffers that a scan uses again, so that it neither zeroes nor faults in fresh pages.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Weak};
use std::thread::{self, ThreadId};

use arrow::buffer::Buffer;
use parking_lot::Mutex;

/// Each power of two is split into this many sizes, so a buffer is at most a quarter larger than was asked.
const SIZES_PER_DOUBLING: usize = 4;

const SMALLEST: usize = 4096;

/// More idle buffers than this are freed.
const MAX_IDLE: usize = 256;

#[derive(Default)]
pub(crate) struct BufferPool {
    idle: Mutex<Vec<(Vec<u8>, ThreadId)>>,
}

impl BufferPool {
    /// The pool of all scans under way, or else a table would keep idle buffers for each of its files.
    pub(crate) fn shared() -> Arc<Self> {
        static SHARED: Mutex<Weak<BufferPool>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock();
        let pool = shared.upgrade().unwrap_or_default();
        *shared = Arc::downgrade(&pool);
        pool
    }

    /// Lends `len` bytes, which hold whatever they held before.
    pub(crate) fn lend(self: &Arc<Self>, len: usize) -> Lease {
        let size = len.next_multiple_of((len.next_power_of_two() / 2 / SIZES_PER_DOUBLING).max(SMALLEST));
        let reused = {
            let mut idle = self.idle.lock();
            // The one that this thread had last is the likeliest to be in its core's cache.
            let (fits, me) = (|bytes: &Vec<u8>| bytes.len() == size, thread::current().id());
            let own = idle.iter().rposition(|(bytes, user)| fits(bytes) && *user == me);
            own.or_else(|| idle.iter().position(|(bytes, _)| fits(bytes))).map(|position| idle.remove(position).0)
        };
        Lease { bytes: reused.unwrap_or_else(|| vec![0; size]), len, pool: Arc::downgrade(self) }
    }
}

/// Bytes that go back to their pool when dropped, if it still lives.
pub(crate) struct Lease {
    bytes: Vec<u8>,
    len: usize,
    pool: Weak<BufferPool>,
}

impl Lease {
    /// Shares the bytes. They go back when the last array that points into them is dropped.
    pub(crate) fn freeze(self) -> Buffer {
        bytes::Bytes::from_owner(self).into()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some(pool) = self.pool.upgrade() else { return };
        let mut idle = pool.idle.lock();
        if idle.len() == MAX_IDLE {
            idle.remove(0);
        }
        idle.push((std::mem::take(&mut self.bytes), thread::current().id()));
    }
}

impl Deref for Lease {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

impl DerefMut for Lease {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[..self.len]
    }
}

impl AsRef<[u8]> for Lease {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

//! Byte buffers that a scan uses again, so that it neither zeroes nor faults in fresh pages.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Weak};

use arrow::buffer::Buffer;
use parking_lot::Mutex;

/// Each power of two is split into this many sizes, so a buffer is at most a quarter larger than was asked.
const SIZES_PER_DOUBLING: usize = 4;

const SMALLEST: usize = 4096;

/// A pool frees its oldest idle buffers beyond these.
const MOST_IDLE: usize = 128;
const MOST_IDLE_BYTES: usize = 16 << 20;

thread_local! {
    /// One pool serves all the scans of a thread, or else a table would keep idle buffers for each of its files.
    static POOL: RefCell<Weak<BufferPool>> = const { RefCell::new(Weak::new()) };
}

/// Keeps alive the pools of the threads that have worked on a scan. A thread with no scan under way holds no buffers.
#[derive(Default)]
pub(crate) struct ThreadPools(Mutex<Vec<Arc<BufferPool>>>);

impl ThreadPools {
    /// The calling thread's pool, for one morsel.
    pub(crate) fn own(&self) -> Arc<BufferPool> {
        let pool = POOL.with_borrow_mut(|own| {
            let pool = own.upgrade().unwrap_or_default();
            *own = Arc::downgrade(&pool);
            pool
        });
        let mut kept = self.0.lock();
        if !kept.iter().any(|known| Arc::ptr_eq(known, &pool)) {
            kept.push(pool.clone());
        }
        pool
    }
}

/// One thread's idle buffers, oldest first. Another takes the lock only to give one back, or to go on with a morsel.
#[derive(Default)]
pub(crate) struct BufferPool(Mutex<Vec<Vec<u8>>>);

impl BufferPool {
    /// Lends `len` bytes, which hold whatever they held before.
    pub(crate) fn lend(self: &Arc<Self>, len: usize) -> Lease {
        let size = len.next_multiple_of((len.next_power_of_two() / 2 / SIZES_PER_DOUBLING).max(SMALLEST));
        let bytes = self.take_idle(size).unwrap_or_else(|| vec![0; size]);
        Lease { bytes, len, pool: Arc::downgrade(self) }
    }

    /// The newest is the likeliest to be in the core's cache.
    fn take_idle(&self, size: usize) -> Option<Vec<u8>> {
        let mut idle = self.0.lock();
        let newest = idle.iter().rposition(|bytes| bytes.len() == size)?;
        Some(idle.remove(newest))
    }

    fn give_back(&self, bytes: Vec<u8>) {
        let mut idle = self.0.lock();
        let mut idle_bytes: usize = idle.iter().map(Vec::len).sum();
        while idle.len() >= MOST_IDLE || idle_bytes > MOST_IDLE_BYTES {
            idle_bytes -= idle.remove(0).len();
        }
        idle.push(bytes);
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
        if let Some(pool) = self.pool.upgrade() {
            pool.give_back(std::mem::take(&mut self.bytes));
        }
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

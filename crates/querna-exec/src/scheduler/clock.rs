//! A query's work and critical path, from the times of its tasks and the order that they must keep.
//!
//! Each task has a depth: when it could start if threads were without number. Take a scan of three morsels, of 2, 3 and
//! 4 ms, and then 1 ms to merge them. All morsels start at depth 0, and the merge at 4. The work is 10 ms and the
//! critical path 5, so no number of cores could make this more than twice as fast as one.
//!
//! Times are those that a thread spent on a processor, so they hold with more threads than cores.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use cpu_time::ThreadTime;

/// The length of the longest chain of work that leads to some moment, in nanoseconds.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Depth(u64);

impl From<Depth> for Duration {
    fn from(depth: Depth) -> Self {
        Self::from_nanos(depth.0)
    }
}

thread_local! {
    /// The depth of this thread's task, and when that was so.
    static READING: Cell<Option<(Depth, ThreadTime)>> = const { Cell::new(None) };
}

/// Adds up a query's work. The default measures nothing.
#[derive(Clone, Default)]
pub(crate) struct Clock(Option<Arc<AtomicU64>>);

impl Clock {
    pub(crate) fn measuring() -> Self {
        Self(Some(Arc::default()))
    }

    pub(crate) fn work(&self) -> Duration {
        Duration::from_nanos(self.0.as_ref().map_or(0, |work| work.load(Relaxed)))
    }

    /// The depth that this thread's task has reached.
    pub(crate) fn now(&self) -> Depth {
        let Some((work, (depth, since))) = self.0.as_ref().zip(READING.get()) else { return Depth::default() };
        let now = ThreadTime::now();
        let elapsed = now.duration_since(since).as_nanos() as u64;
        let reached = Depth(depth.0 + elapsed);
        work.fetch_add(elapsed, Relaxed);
        READING.set(Some((reached, now)));
        reached
    }

    /// Notes that what this thread's task does next could not have begun before `depth`.
    pub(crate) fn follow(&self, depth: Depth) {
        if let Some((_, (own, since))) = self.0.as_ref().zip(READING.get()) {
            READING.set(Some((own.max(depth), since)));
        }
    }

    /// Runs a task that could begin at `start`, and gives the depth at its end.
    pub(crate) fn task<T>(&self, start: Depth, task: impl FnOnce() -> T) -> (T, Depth) {
        if self.0.is_none() {
            return (task(), start);
        }
        self.paused(|| {
            READING.set(Some((start, ThreadTime::now())));
            (task(), self.now())
        })
    }

    /// Runs what is no part of this thread's task, such as a wait.
    pub(crate) fn paused<T>(&self, meanwhile: impl FnOnce() -> T) -> T {
        if self.0.is_none() {
            return meanwhile();
        }
        self.now();
        let interrupted = READING.take();
        let result = meanwhile();
        READING.set(interrupted.map(|(depth, _)| (depth, ThreadTime::now())));
        result
    }
}

/// The greatest depth at which any of some tasks has ended.
pub(crate) struct Stage(AtomicU64);

impl Stage {
    pub(crate) fn starting(start: Depth) -> Self {
        Self(AtomicU64::new(start.0))
    }

    pub(crate) fn extend(&self, end: Depth) {
        if end != Depth::default() {
            self.0.fetch_max(end.0, Relaxed);
        }
    }

    pub(crate) fn end(&self) -> Depth {
        Depth(self.0.load(Relaxed))
    }
}

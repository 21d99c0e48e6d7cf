//! What the scheduler runs.

use std::panic::{AssertUnwindSafe, catch_unwind};

use querna_source::{Error, Result};

/// Tasks that any thread may take.
pub(crate) trait Job: Send + Sync {
    /// Runs tasks until none is ready or `should_leave` says so, and tells whether it ran any. It never panics, and
    /// never waits for a task that another job or thread has yet to start.
    fn work(&self, should_leave: &dyn Fn() -> bool) -> bool;
}

/// Which of a query's jobs a thread tries first. Those of one priority go in the order that they came.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Priority {
    /// Starting and finishing pipelines, which makes more work ready.
    Pipelines,
    /// Tasks that some thread is waiting for.
    Tasks,
    /// Morsels.
    Morsels,
}

/// Turns a panic, ours or a dependency's, into an error, so that it cannot take the host down.
pub(crate) fn contain_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        // A checkpoint throws the error that stops its query.
        let panic = match panic.downcast::<Error>() {
            Ok(stop) => return Err(*stop),
            Err(panic) => panic,
        };
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Error::internal(message.unwrap_or("a panic")))
    })
}

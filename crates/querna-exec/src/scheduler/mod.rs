//! The one scheduler, which shares an engine's threads among its running queries.
//!
//! A query's work is a [`Queue`] of [`Job`]s, and a job is any number of tasks: the morsels of a pipeline, say, or the
//! buckets of a sort. Two kinds of thread take those tasks.
//!
//! - Whoever waits for a job works on it, and on the jobs that its tasks submit. So a query needs no thread but its
//!   caller's, and a short one never waits for a long one.
//! - The [`Pool`]'s helpers work wherever there are fewest of them, and choose again every few milliseconds.
//!
//! This module knows nothing of plans or batches.

mod clock;
mod dice;
mod job;
mod pool;
mod queue;
mod tasks;

pub(crate) use self::clock::{Clock, Depth, Stage};
pub(crate) use self::job::{Job, Priority, contain_panic};
pub(crate) use self::pool::Scheduler;
pub(crate) use self::queue::{Queue, Ticket};

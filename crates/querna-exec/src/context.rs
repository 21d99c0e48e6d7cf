//! What an operator needs of its query: threads, memory, cancellation and a clock.

use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use querna_expr::{Batch, stop};
use querna_source::{Error, Result, Workers};

use crate::engine::contain_panic;
use crate::explain::Meter;
use crate::memory::{Reservation, columns_bytes};
use crate::spill::compact;
use crate::{Engine, Settings};

/// Stops a query from any thread.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// Makes the query fail at its next batch or checkpoint.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// What stops a query, besides its own handle.
#[derive(Clone, Debug, Default)]
pub struct Stops {
    /// A handle that other queries may share.
    pub cancel: Option<Cancel>,
    /// When the query began, and how long it may take.
    pub timeout: Option<(Instant, Duration)>,
}

/// What a query's scans want the user to know.
#[derive(Clone, Debug, Default)]
pub struct Warnings(Arc<Mutex<Vec<String>>>);

impl Warnings {
    /// The warnings since the last call.
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock())
    }

    pub(crate) fn extend(&self, warnings: Vec<String>) {
        self.0.lock().extend(warnings);
    }
}

/// How far a query's running pipeline has got, for any thread to see.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<AtomicU64>);

impl Progress {
    /// The share of the pipeline's morsels that are done, from 0 to 1.
    pub fn share(&self) -> f64 {
        f64::from_bits(self.0.load(Ordering::Relaxed))
    }

    pub(crate) fn report(&self, done: usize, morsels: usize) {
        self.0.store((done as f64 / morsels.max(1) as f64).to_bits(), Ordering::Relaxed);
    }
}

/// One operator's view of its query.
#[derive(Clone)]
pub(crate) struct Context {
    pub(crate) engine: Engine,
    pub(crate) cancel: Cancel,
    pub(crate) stops: Stops,
    pub(crate) warnings: Warnings,
    pub(crate) progress: Progress,
    /// Where this operator's time goes under `EXPLAIN ANALYZE`.
    pub(crate) meter: Meter,
}

impl Context {
    pub(crate) fn new(engine: Engine) -> Self {
        Self {
            engine,
            cancel: Cancel::default(),
            stops: Stops::default(),
            warnings: Warnings::default(),
            progress: Progress::default(),
            meter: Meter::default(),
        }
    }

    pub(crate) fn settings(&self) -> &Settings {
        self.engine.settings()
    }

    pub(crate) fn check_cancelled(&self) -> Result<()> {
        if self.cancel.is_cancelled() || self.stops.cancel.as_ref().is_some_and(Cancel::is_cancelled) {
            return Err(Error::Cancelled);
        }
        match self.stops.timeout {
            Some((start, timeout)) if start.elapsed() > timeout => Err(Error::TimedOut(timeout)),
            _ => Ok(()),
        }
    }

    /// What ends this query's work at a checkpoint, once the query is stopped.
    fn stop_check(&self) -> stop::Check {
        let context = self.clone();
        Arc::new(move || context.check_cancelled().unwrap_or_else(|error| resume_unwind(Box::new(error))))
    }

    /// Runs work that may panic, or be stopped at a checkpoint.
    pub(crate) fn guard<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        contain_panic(|| stop::with(Some(self.stop_check()), work))
    }

    /// An empty share of the memory budget. `operator` is for the error when it runs out.
    pub(crate) fn reserve(&self, operator: &'static str) -> Reservation {
        Reservation::new(self.engine.budget().clone(), operator)
    }

    /// The batch to keep in memory, if it and `extra_bytes` fit in the operator's share.
    pub(crate) fn try_keep(&self, memory: &Reservation, batch: &Batch, extra_bytes: usize) -> Option<Batch> {
        let bytes = columns_bytes(&batch.columns) + batch.rows * Reservation::BYTES_PER_HELD_ROW + extra_bytes;
        let Settings { force_spilling, memory_limit, .. } = self.settings();
        // Text may point into far larger buffers. Copying it out is worth its time when the user has set a limit.
        (!force_spilling && memory.try_grow(bytes))
            .then(|| if memory_limit.is_some() { compact(batch.clone()) } else { batch.clone() })
    }

    /// Applies `task` to each item in parallel, keeping their order.
    pub(crate) fn map<T: Send, U: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        task: impl Fn(T) -> Result<U> + Sync,
    ) -> Result<Vec<U>> {
        (self as &dyn Workers).map(items, task)
    }
}

impl Workers for Context {
    fn threads(&self) -> usize {
        self.engine.threads()
    }

    fn run(&self, tasks: usize, task: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
        self.engine.run(tasks, &|index| {
            self.check_cancelled()?;
            self.meter.time(|| task(index))
        })
    }
}

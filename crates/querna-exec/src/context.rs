//! What an operator needs of its query: threads, memory, cancellation and a clock.

use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use querna_expr::{Batch, Scalar, stop};
use querna_plan::Plan;
use querna_source::{Error, Result, Workers};

use crate::cancel::{Cancel, Stops};
use crate::engine::{Engine, Settings};
use crate::memory::{Account, Reservation};
use crate::meter::Meter;
use crate::scheduler::{Clock, Queue, contain_panic};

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

/// Batches in order, computed as they are read.
pub(crate) type Batches = Box<dyn Iterator<Item = Result<Batch>> + Send>;

/// Adds the pipelines of a plan to a running query.
pub(crate) type RunSubplan = fn(&Context, &Plan) -> Result<Batches>;

/// One operator's view of its query.
#[derive(Clone)]
pub(crate) struct Context {
    pub(crate) engine: Engine,
    pub(crate) queue: Arc<Queue>,
    pub(crate) account: Arc<Account>,
    pub(crate) clock: Clock,
    pub(crate) cancel: Cancel,
    pub(crate) stops: Stops,
    pub(crate) warnings: Warnings,
    pub(crate) progress: Progress,
    /// Where this operator's time goes under `EXPLAIN ANALYZE`.
    pub(crate) meter: Meter,
    /// Given from above, since it knows every operator and they must not know it.
    pub(crate) run_subplan: RunSubplan,
}

impl Context {
    pub(crate) fn new(engine: Engine, run_subplan: RunSubplan) -> Self {
        let cancel = Cancel::default();
        Self {
            account: account(&engine, &cancel, &Stops::default()),
            queue: Queue::new(engine.scheduler(), engine.settings().schedule_seed),
            engine,
            clock: Clock::default(),
            cancel,
            stops: Stops::default(),
            warnings: Warnings::default(),
            progress: Progress::default(),
            meter: Meter::default(),
            run_subplan,
        }
    }

    /// Gives a query that has not started more ways to be stopped.
    pub(crate) fn stopped_by(self, stops: Stops) -> Self {
        Self { account: account(&self.engine, &self.cancel, &stops), stops, ..self }
    }

    pub(crate) fn settings(&self) -> &Settings {
        self.engine.settings()
    }

    /// The context of a part of the work, which can be cancelled by itself.
    pub(crate) fn child(&self) -> Self {
        Self { cancel: self.cancel.child(), ..self.clone() }
    }

    pub(crate) fn threads(&self) -> usize {
        self.engine.threads()
    }

    pub(crate) fn check_cancelled(&self) -> Result<()> {
        check_stopped(&self.cancel, &self.stops)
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

    /// The rows of a plan that an operator has made for its own use.
    pub(crate) fn rows_of(&self, plan: &Plan) -> Result<Batches> {
        (self.run_subplan)(self, plan)
    }

    /// The one value of such a plan, as of an aggregate with no keys.
    pub(crate) fn value_of(&self, plan: &Plan) -> Result<Scalar> {
        let batch = self.rows_of(plan)?.next().ok_or_else(|| Error::internal("a subplan gave no row"))??;
        Ok(Scalar::at(&batch.columns[0].to_array()?, 0))
    }

    /// An empty share of the memory budget. `operator` is for the error when it runs out.
    pub(crate) fn reserve(&self, operator: &'static str) -> Reservation {
        Reservation::new(self.account.clone(), operator)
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

fn check_stopped(cancel: &Cancel, stops: &Stops) -> Result<()> {
    if cancel.is_cancelled() { Err(Error::Cancelled) } else { stops.check() }
}

fn account(engine: &Engine, cancel: &Cancel, stops: &Stops) -> Arc<Account> {
    let (cancel, stops) = (cancel.clone(), stops.clone());
    Account::new(engine.budget().clone(), move || check_stopped(&cancel, &stops))
}

impl Workers for Context {
    fn threads(&self) -> usize {
        self.engine.threads()
    }

    fn run(&self, tasks: usize, task: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
        self.queue.run_tasks(&self.clock, tasks, &|index| {
            self.check_cancelled()?;
            self.account.note_progress();
            self.meter.time(|| task(index))
        })
    }

    fn offer(&self, task: Box<dyn FnOnce() + Send>) -> Box<dyn Send> {
        Box::new(self.queue.offer(task))
    }

    fn work_until(&self, is_done: &dyn Fn() -> bool) -> Result<()> {
        self.clock.paused(|| self.queue.work_until(&|| is_done() || self.check_cancelled().is_err()));
        self.check_cancelled()
    }
}

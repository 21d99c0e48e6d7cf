//! How work is given to the engine's scheduler.

use std::sync::{Arc, Mutex, PoisonError, TryLockError};

use crate::{Error, Result};

/// The engine's threads, for code that starts none of its own.
pub trait Workers: Sync {
    /// How many tasks can run at once.
    fn threads(&self) -> usize;

    /// Runs `task` on each number below `tasks`, and waits. The first error stops the rest.
    fn run(&self, tasks: usize, task: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()>;

    /// Lets an idle thread run `task`. Dropping the result withdraws the task, or waits for it if it has begun.
    fn offer(&self, task: Box<dyn FnOnce() + Send>) -> Box<dyn Send> {
        task();
        Box::new(())
    }

    /// Does other work of the query until `is_done`, which an offered task is to bring about.
    fn work_until(&self, _is_done: &dyn Fn() -> bool) -> Result<()> {
        Ok(())
    }
}

impl dyn Workers + '_ {
    /// These, or the calling thread alone if there are no more rows than `few`, which are not worth waking a thread for.
    pub fn unless_few(&self, rows: usize, few: usize) -> &dyn Workers {
        if rows > few { self } else { &Serial }
    }

    /// Starts a task that the caller need not wait for yet.
    pub fn spawn<T: Send + 'static>(&self, task: impl FnOnce() -> Result<T> + Send + 'static) -> Spawned<T> {
        let outcome = Arc::new(Mutex::new(Outcome::Unstarted(Box::new(task))));
        let shared = outcome.clone();
        let run = Box::new(move || shared.lock().unwrap_or_else(PoisonError::into_inner).run());
        let offer = if self.threads() > 1 { self.offer(run) } else { Serial.offer(run) };
        Spawned { _offer: offer, outcome }
    }

    /// Applies `task` to each item in parallel, keeping their order.
    pub fn map<T: Send, U: Send>(
        &self,
        items: impl IntoIterator<Item = T>,
        task: impl Fn(T) -> Result<U> + Sync,
    ) -> Result<Vec<U>> {
        let skipped = || Error::internal("a parallel task did not run exactly once");
        let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
        self.run(slots.len(), &|index| {
            let (item, result) = &mut *slots[index].lock().map_err(|_| skipped())?;
            *result = Some(task(item.take().ok_or_else(skipped)?)?);
            Ok(())
        })?;
        slots
            .into_iter()
            .map(|slot| slot.into_inner().ok().and_then(|(_, result)| result).ok_or_else(skipped))
            .collect()
    }
}

/// The result of a spawned task. Dropping it withdraws the task, or waits for it if it has begun.
pub struct Spawned<T> {
    _offer: Box<dyn Send>,
    /// Locked while the task runs.
    outcome: Arc<Mutex<Outcome<T>>>,
}

enum Outcome<T> {
    Unstarted(Box<dyn FnOnce() -> Result<T> + Send>),
    Ended(Result<T>),
    /// The task has unwound, or its result has been taken.
    Lost,
}

impl<T> Outcome<T> {
    fn run(&mut self) {
        *self = match std::mem::replace(self, Self::Lost) {
            Self::Unstarted(task) => Self::Ended(task()),
            other => other,
        };
    }
}

impl<T> Spawned<T> {
    /// Whether [`Self::wait`] would return at once.
    pub fn is_ready(&self) -> bool {
        match self.outcome.try_lock() {
            Ok(outcome) => !matches!(*outcome, Outcome::Unstarted(_)),
            Err(error) => matches!(error, TryLockError::Poisoned(_)),
        }
    }

    /// Runs the task if no thread has begun it, and otherwise does other work until it has ended.
    pub fn wait(self, workers: &dyn Workers) -> Result<T> {
        if let Ok(mut outcome) = self.outcome.try_lock() {
            outcome.run();
        }
        workers.work_until(&|| self.is_ready())?;
        let mut outcome = self.outcome.lock().unwrap_or_else(PoisonError::into_inner);
        match std::mem::replace(&mut *outcome, Outcome::Lost) {
            Outcome::Ended(result) => result,
            _ => Err(Error::internal("a task ended in a panic")),
        }
    }
}

/// Runs every task on the calling thread.
#[derive(Clone, Copy, Debug)]
pub struct Serial;

impl Workers for Serial {
    fn threads(&self) -> usize {
        1
    }

    fn run(&self, tasks: usize, task: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
        (0..tasks).inspect(|_| querna_expr::stop::checkpoint()).try_for_each(task)
    }
}

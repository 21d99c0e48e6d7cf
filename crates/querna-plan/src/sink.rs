//! How the engine writes a result, and lends its threads.

use std::sync::Mutex;

use querna_expr::Batch;

use crate::{Error, Plan, Result};

/// Where `COPY` sends rows. A sink that is dropped before it finishes leaves nothing behind.
pub trait Sink: Send {
    /// The rows to send this sink, given the query's. A sink can ask here for them sorted, or with further columns.
    fn arrange(&self, rows: Plan) -> Result<Plan> {
        Ok(rows)
    }

    /// What the user should know about this output.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whether it holds all rows until it finishes. They then count towards the memory limit.
    fn holds_rows(&self) -> bool {
        false
    }

    /// Takes the next batch, in the result's order.
    fn write(&mut self, batch: Batch, workers: &dyn Workers) -> Result<()>;

    /// Makes the output appear, whole.
    fn finish(self: Box<Self>, workers: &dyn Workers) -> Result<()>;
}

/// The engine's threads, for code that starts none of its own.
pub trait Workers: Sync {
    /// How many tasks can run at once.
    fn threads(&self) -> usize;

    /// Runs `task` on each number below `tasks`, and waits. The first error stops the rest.
    fn run(&self, tasks: usize, task: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()>;
}

impl dyn Workers + '_ {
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

/// Runs every task on the calling thread.
#[derive(Clone, Copy, Debug)]
pub struct Serial;

impl Workers for Serial {
    fn threads(&self) -> usize {
        1
    }

    fn run(&self, tasks: usize, task: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
        (0..tasks).try_for_each(task)
    }
}

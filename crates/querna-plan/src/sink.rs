//! How the engine writes a result, and lends its threads.

use std::sync::{Arc, Mutex};

use querna_expr::Batch;

use crate::{Error, Plan, Result, Source};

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

    /// Takes the next batch, in the result's order.
    fn write(&mut self, batch: Batch, workers: &dyn Workers) -> Result<()>;

    /// Makes the output appear, whole.
    fn finish(self: Box<Self>, workers: &dyn Workers) -> Result<()>;

    /// How many rows it holds that [`Self::flush`] would write. They count towards the memory limit.
    fn waiting_rows(&self) -> usize {
        0
    }

    /// Writes the waiting rows now, since memory is short.
    fn flush(&mut self, _workers: &dyn Workers) -> Result<()> {
        Ok(())
    }

    /// Whether it can write nothing until it has seen every row. If the rows do not fit in memory, such a sink gets no
    /// batches, and [`Self::finish_from`] is called in place of `finish`.
    fn needs_all_rows(&self) -> bool {
        false
    }

    /// Writes a table that is like those of [`Runner::keep`], and makes the output appear.
    fn finish_from(self: Box<Self>, _rows: Arc<dyn Source>, _runner: &dyn Runner) -> Result<()> {
        Err(Error::internal("a sink that streams was given a table"))
    }
}

/// The engine's operators, for a sink that must order more rows than fit in memory. Plans run as they are written.
pub trait Runner: Workers {
    /// A plan's rows as a table, on disk as far as need be. Its estimate of their number is exact, and it has one more
    /// column than the plan: a BIGINT that numbers them from zero.
    fn keep(&self, plan: &Plan) -> Result<Arc<dyn Source>>;

    /// A plan's batches, in order.
    fn stream(&self, plan: &Plan) -> Result<Box<dyn Iterator<Item = Result<Batch>>>>;
}

/// The engine's threads, for code that starts none of its own.
pub trait Workers: Sync {
    /// How many tasks can run at once.
    fn threads(&self) -> usize;

    /// Runs `task` on each number below `tasks`, and waits. The first error stops the rest.
    fn run(&self, tasks: usize, task: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()>;
}

impl dyn Workers + '_ {
    /// These, or the calling thread alone if there are no more rows than `few`, which are not worth waking a thread for.
    pub fn unless_few(&self, rows: usize, few: usize) -> &dyn Workers {
        if rows > few { self } else { &Serial }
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

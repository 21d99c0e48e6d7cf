//! How the engine lends its threads.

use std::sync::Mutex;

use crate::{Error, Result};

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

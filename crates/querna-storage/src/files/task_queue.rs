//! The tasks that a writer has running ahead of it, whose results it takes in order.

use std::collections::VecDeque;

use querna_source::{Backlog, Result, Spawned, Workers};

/// Beyond this for each thread, or [`LEAST_BYTES`] in all, a writer waits for the oldest task.
const BYTES_PER_THREAD: usize = 32 << 20;
const LEAST_BYTES: usize = 256 << 20;

pub(crate) struct TaskQueue<T> {
    /// Each with the rows that are no longer held once its result has been taken.
    tasks: VecDeque<(Spawned<T>, Backlog)>,
    backlog: Backlog,
}

impl<T: Send + 'static> TaskQueue<T> {
    pub(crate) fn new() -> Self {
        Self { tasks: VecDeque::new(), backlog: Backlog::default() }
    }

    pub(crate) fn spawn(
        &mut self,
        workers: &dyn Workers,
        rows: Backlog,
        task: impl FnOnce() -> Result<T> + Send + 'static,
    ) {
        self.tasks.push_back((workers.spawn(task), rows));
        self.backlog = self.backlog + rows;
    }

    pub(crate) fn len(&self) -> usize {
        self.tasks.len()
    }

    pub(crate) fn backlog(&self) -> Backlog {
        self.backlog
    }

    /// The result of the oldest task, if it has ended. It is waited for while there are more than `most` tasks, or
    /// they hold too much.
    pub(crate) fn take(&mut self, most: usize, workers: &dyn Workers) -> Result<Option<T>> {
        let most_bytes = LEAST_BYTES.max(BYTES_PER_THREAD * workers.threads());
        let is_full = self.tasks.len() > most || self.backlog.bytes > most_bytes;
        let Some((oldest, rows)) = self.tasks.pop_front_if(|(oldest, _)| is_full || oldest.is_ready()) else {
            return Ok(None);
        };
        self.backlog = Backlog { rows: self.backlog.rows - rows.rows, bytes: self.backlog.bytes - rows.bytes };
        oldest.wait(workers).map(Some)
    }
}

//! Writes a file as groups of rows. Other threads encode them while more rows arrive, and they are appended in order.

use querna_expr::Batch;
use querna_source::{Backlog, Result, Sink, Workers};

use super::{Regrouper, TaskQueue};

/// Encodes a group of rows, or a part of one.
pub(crate) type Encode<T> = Box<dyn FnOnce() -> Result<T> + Send>;

/// A file in a format whose groups of rows can be encoded apart.
pub(crate) trait GroupedFile: Send {
    type Encoded: Send + 'static;

    /// How many tasks may be under way.
    fn most_tasks(&self, threads: usize) -> usize {
        // Several for each thread even out their lengths.
        2 * threads
    }

    /// The tasks that encode the next group.
    fn encode(&mut self, group: Vec<Batch>) -> Result<Vec<Encode<Self::Encoded>>>;

    /// Takes the result of the next task.
    fn append(&mut self, encoded: Self::Encoded) -> Result<()>;

    /// Ends the file, and commits it.
    fn commit(self) -> Result<()>;
}

pub(crate) struct GroupWriter<F: GroupedFile> {
    groups: Regrouper,
    tasks: TaskQueue<F::Encoded>,
    file: F,
}

impl<F: GroupedFile> GroupWriter<F> {
    pub(crate) fn new(file: F, groups: Regrouper) -> Self {
        Self { groups, tasks: TaskQueue::new(), file }
    }

    /// Starts to encode all rows so far, though they may make a short group.
    pub(crate) fn end_group(&mut self, workers: &dyn Workers) -> Result<()> {
        self.groups.close();
        self.advance(workers)
    }

    /// Appends what has been encoded, and tells how many tasks are left.
    pub(crate) fn append_ready(&mut self, workers: &dyn Workers) -> Result<usize> {
        self.append(usize::MAX, workers).map(|()| self.tasks.len())
    }

    /// Writes the last rows, and commits the file.
    pub(crate) fn close(mut self, workers: &dyn Workers) -> Result<()> {
        self.flush(workers)?;
        self.file.commit()
    }

    /// Starts to encode the full groups, and appends what has been encoded.
    fn advance(&mut self, workers: &dyn Workers) -> Result<()> {
        let most_tasks = self.file.most_tasks(workers.threads());
        while let Some((group, rows)) = self.groups.take_full() {
            let mut tasks = self.file.encode(group)?.into_iter().peekable();
            while let Some(task) = tasks.next() {
                let is_last = tasks.peek().is_none();
                self.tasks.spawn(workers, if is_last { rows } else { Backlog::default() }, task);
            }
            self.append(most_tasks, workers)?;
        }
        self.append(most_tasks, workers)
    }

    fn append(&mut self, most_tasks: usize, workers: &dyn Workers) -> Result<()> {
        while let Some(encoded) = self.tasks.take(most_tasks, workers)? {
            self.file.append(encoded)?;
        }
        Ok(())
    }
}

impl<F: GroupedFile> Sink for GroupWriter<F> {
    fn write(&mut self, batch: Batch, workers: &dyn Workers) -> Result<()> {
        self.groups.push(batch);
        self.advance(workers)
    }

    fn backlog(&self) -> Backlog {
        self.groups.backlog() + self.tasks.backlog()
    }

    fn catch_up(&mut self, workers: &dyn Workers) -> Result<()> {
        self.append(0, workers)
    }

    fn flush(&mut self, workers: &dyn Workers) -> Result<()> {
        self.end_group(workers)?;
        self.catch_up(workers)
    }

    fn finish(self: Box<Self>, workers: &dyn Workers) -> Result<()> {
        self.close(workers)
    }
}

//! Writes files whose rows arrive one file after another, on every thread.
//!
//! A small file is one task. A large one is streamed, with a task for each column chunk, and its last chunks are still
//! being encoded while the next file begins.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use querna_expr::Batch;
use querna_files::{Keep, NewFile, NewFolder};
use querna_source::{Backlog, Error, Result, Serial, Sink, Workers};

use super::SUCCESS;
use crate::error::InFile;
use crate::files::{GroupWriter, GroupedFile, TaskQueue};

/// The most that a small file holds.
const SMALL_ROWS: usize = 1 << 17;
const SMALL_BYTES: usize = 32 << 20;

/// How many small files may be under way for each thread.
const SMALL_FILES_PER_THREAD: usize = 4;

/// The folder comes last, so that it is removed only once nothing is being written to it.
pub(super) struct Files<F: GroupedFile> {
    current: Current<F>,
    small: TaskQueue<()>,
    /// The large files that have all their rows, oldest first.
    closing: VecDeque<GroupWriter<F>>,
    folder: Arc<Folder<F>>,
}

enum Current<F: GroupedFile> {
    None,
    Small(SmallFile),
    Large(Box<GroupWriter<F>>),
}

/// Starts a file of the folder's format. Errors give it the path.
pub(super) type Start<F> = Box<dyn Fn(Box<dyn NewFile>, &Path) -> Result<GroupWriter<F>> + Send + Sync>;

/// Where the files go, and what they have in common.
pub(super) struct Folder<F: GroupedFile> {
    pub output: Box<dyn NewFolder>,
    /// The name that errors give.
    pub path: PathBuf,
    pub start: Start<F>,
}

struct SmallFile {
    name: String,
    batches: Vec<Batch>,
    size: Backlog,
}

impl<F: GroupedFile + 'static> Files<F> {
    pub(super) fn new(folder: Folder<F>) -> Self {
        Self { current: Current::None, small: TaskQueue::new(), closing: VecDeque::new(), folder: Arc::new(folder) }
    }

    /// Writes a file beside the data.
    pub(super) fn put(&self, name: &str, contents: &[u8]) -> Result<()> {
        self.folder.output.put(name, contents).writing(&self.folder.path.join(name))
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder.path
    }

    /// Ends the current file and starts the next.
    pub(super) fn start(&mut self, name: String, workers: &dyn Workers) -> Result<()> {
        self.end_current(workers)?;
        self.current = Current::Small(SmallFile { name, batches: Vec::new(), size: Backlog::default() });
        self.finish_ended(workers.threads(), workers)
    }

    /// Adds rows to the current file.
    pub(super) fn push(&mut self, batch: Batch, workers: &dyn Workers) -> Result<()> {
        match &mut self.current {
            Current::None => return Err(Error::internal("rows came before their file")),
            Current::Large(writer) => writer.write(batch, workers)?,
            Current::Small(file) => {
                file.size = file.size + Backlog::of(&batch);
                file.batches.push(batch);
                if file.size.rows > SMALL_ROWS || file.size.bytes > SMALL_BYTES {
                    self.stream_current(workers)?;
                }
            }
        }
        self.finish_ended(workers.threads(), workers)
    }

    pub(super) fn backlog(&self) -> Backlog {
        let current = match &self.current {
            Current::None => Backlog::default(),
            Current::Small(file) => file.size,
            Current::Large(writer) => writer.backlog(),
        };
        current + self.small.backlog() + self.closing.iter().map(Sink::backlog).sum()
    }

    /// Waits for every task.
    pub(super) fn catch_up(&mut self, workers: &dyn Workers) -> Result<()> {
        self.finish_ended(0, workers)?;
        if let Current::Large(writer) = &mut self.current { writer.catch_up(workers) } else { Ok(()) }
    }

    /// Writes every row so far. The current file stays open, as a large one.
    pub(super) fn flush(&mut self, workers: &dyn Workers) -> Result<()> {
        self.stream_current(workers)?;
        if let Current::Large(writer) = &mut self.current {
            writer.end_group(workers)?;
        }
        self.catch_up(workers)
    }

    pub(super) fn commit(mut self, keep: Option<Keep>, workers: &dyn Workers) -> Result<()> {
        self.end_current(workers)?;
        self.catch_up(workers)?;
        let mut folder =
            Arc::into_inner(self.folder).ok_or_else(|| Error::internal("a file is still being written"))?;
        keep.into_iter().try_for_each(|keep| folder.output.keep_old(keep)).writing(&folder.path)?;
        folder.output.commit(SUCCESS, &[]).writing(&folder.path)
    }

    fn stream_current(&mut self, workers: &dyn Workers) -> Result<()> {
        self.current = match std::mem::replace(&mut self.current, Current::None) {
            Current::Small(file) => Current::Large(Box::new(self.folder.open(file, workers)?)),
            other => other,
        };
        Ok(())
    }

    fn end_current(&mut self, workers: &dyn Workers) -> Result<()> {
        match std::mem::replace(&mut self.current, Current::None) {
            Current::None => {}
            Current::Small(file) => {
                let folder = self.folder.clone();
                self.small.spawn(workers, file.size, move || folder.open(file, &Serial)?.close(&Serial));
            }
            Current::Large(mut writer) => {
                writer.end_group(workers)?;
                self.closing.push_back(*writer);
            }
        }
        Ok(())
    }

    /// Closes the ended files whose tasks are done. It waits for the oldest while there are more than `threads` need.
    fn finish_ended(&mut self, threads: usize, workers: &dyn Workers) -> Result<()> {
        while self.small.take(SMALL_FILES_PER_THREAD * threads, workers)?.is_some() {}
        while let Some(mut oldest) = self.closing.pop_front() {
            if oldest.append_ready(workers)? > 0 && self.closing.len() < threads.div_ceil(2) {
                self.closing.push_front(oldest);
                break;
            }
            oldest.close(workers)?;
        }
        Ok(())
    }
}

impl<F: GroupedFile> Folder<F> {
    fn open(&self, file: SmallFile, workers: &dyn Workers) -> Result<GroupWriter<F>> {
        let path = self.path.join(&file.name);
        let output = self.output.create(&file.name).writing(&path)?;
        let mut writer = (self.start)(output, &path)?;
        file.batches.into_iter().try_for_each(|batch| writer.write(batch, workers))?;
        Ok(writer)
    }
}

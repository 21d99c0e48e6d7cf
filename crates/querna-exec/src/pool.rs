//! A thread pool that starts when it is first needed, and again after a fork.

use std::sync::Arc;

use parking_lot::Mutex;
use querna_plan::{Error, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};

/// As much as a main thread has, since workers recurse over the same expressions.
const WORKER_STACK_BYTES: usize = 8 << 20;

#[derive(Default)]
pub(crate) struct Pool(Mutex<Option<Started>>);

struct Started {
    process: u32,
    threads: Arc<ThreadPool>,
}

impl Pool {
    /// The threads that help a caller, so that `threads` work in all.
    pub fn helpers(&self, threads: usize) -> Result<Arc<ThreadPool>> {
        let (mut started, process) = (self.0.lock(), std::process::id());
        if let Some(started) = started.as_ref().filter(|started| started.process == process) {
            return Ok(started.threads.clone());
        }
        let builder = ThreadPoolBuilder::new().num_threads(threads - 1);
        let builder = builder.thread_name(|index| format!("querna-{index}")).stack_size(WORKER_STACK_BYTES);
        let failed = |error| Error::External(format!("cannot start {threads} threads: {error}").into());
        Ok(started.insert(Started { process, threads: Arc::new(builder.build().map_err(failed)?) }).threads.clone())
    }
}

impl Drop for Started {
    /// A forked child has none of its parent's threads, and would wait for ever on a lock that one of them held.
    fn drop(&mut self) {
        if self.process != std::process::id() {
            std::mem::forget(self.threads.clone());
        }
    }
}

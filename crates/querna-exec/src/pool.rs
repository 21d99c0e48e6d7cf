//! A thread pool that starts when it is first needed, and again after a fork.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use querna_source::{Failure, FailureKind, Result};
use rayon::{ThreadPool, ThreadPoolBuilder, Yield};

/// As much as a main thread has, since workers recurse over the same expressions.
const WORKER_STACK_BYTES: usize = 8 << 20;

/// A query is many parallel steps with short gaps, and waking a thread takes longer than most of those. So a thread
/// with nothing to do waits this long before it sleeps. Measured: it saves 5% of TPC-H in memory, and 2,000 saves no
/// more.
const PATIENCE_MICROSECONDS: u64 = 300;

thread_local! {
    static SHARED_TIME: Cell<Duration> = const { Cell::new(Duration::ZERO) };
    /// When this helper last had work, while it waits for more.
    static IDLE_SINCE: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// For how long this thread has had others working beside it, since it started.
pub(crate) fn shared_time() -> Duration {
    SHARED_TIME.get()
}

fn is_patient(since: Instant) -> bool {
    since.elapsed() < Duration::from_micros(PATIENCE_MICROSECONDS)
}

fn wait_awake(is_done: impl Fn() -> bool) {
    let began = Instant::now();
    while !is_done() && is_patient(began) {
        std::thread::yield_now();
    }
}

/// Has a helper look out for further work, once the current task has ended.
fn stay_awake() {
    if IDLE_SINCE.get().is_some() {
        return IDLE_SINCE.set(Some(Instant::now()));
    }
    // On a helper this goes to its own pool. Any of its threads may take it, even one that is looking out already.
    rayon::spawn(|| {
        if IDLE_SINCE.replace(Some(Instant::now())).is_none() {
            while IDLE_SINCE.get().is_some_and(is_patient) {
                if rayon::yield_now() != Some(Yield::Executed) {
                    std::thread::yield_now();
                }
            }
            IDLE_SINCE.set(None);
        }
    });
}

#[derive(Default)]
pub(crate) struct Pool(Mutex<Option<Started>>);

struct Started {
    process: u32,
    threads: Arc<ThreadPool>,
}

impl Pool {
    /// Runs `work` on the calling thread and on `helping` others, of a pool that lets `threads` work in all.
    pub fn share(&self, threads: usize, helping: usize, work: &(dyn Fn() + Sync)) -> Result<()> {
        let (helpers, unfinished) = (self.helpers(threads)?, AtomicUsize::new(helping));
        let (began, earlier) = (Instant::now(), SHARED_TIME.get());
        helpers.in_place_scope(|scope| {
            for _ in 0..helping {
                scope.spawn(|_| {
                    work();
                    stay_awake();
                    unfinished.fetch_sub(1, Ordering::Relaxed);
                });
            }
            work();
            wait_awake(|| unfinished.load(Ordering::Relaxed) == 0);
        });
        SHARED_TIME.set(earlier + began.elapsed());
        Ok(())
    }

    fn helpers(&self, threads: usize) -> Result<Arc<ThreadPool>> {
        let (mut started, process) = (self.0.lock(), std::process::id());
        if let Some(started) = started.as_ref().filter(|started| started.process == process) {
            return Ok(started.threads.clone());
        }
        let builder = ThreadPoolBuilder::new().num_threads(threads - 1);
        let builder = builder.thread_name(|index| format!("querna-{index}")).stack_size(WORKER_STACK_BYTES);
        let failed =
            |error| Failure::caused_by(FailureKind::Io, error).within(format_args!("cannot start {threads} threads"));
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

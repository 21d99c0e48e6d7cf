//! Runs the engine without the GIL, and stops it on Ctrl-C.
//!
//! Every call into a session lets go of the GIL, however short. Another thread may hold one of the session's locks while
//! it drops a table of Python's memory, or wait for a task that runs Python's code, and those take the GIL.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use querna::CancelToken;

use crate::callbacks;
use crate::error::exception;

/// How often signals are looked for.
pub const TICK: Duration = Duration::from_millis(50);

/// Waking a thread takes as long as a small query, so each side of a hand-over waits this long before it sleeps.
const PATIENCE: Duration = Duration::from_micros(200);

/// A query that has been stopped is waited for this long. It can only be held up by Python's code, such as a `sleep`.
const GRACE: Duration = Duration::from_secs(1);

/// As much as a main thread has, so that the engine need not grow it for each batch.
const STACK_BYTES: usize = 8 << 20;

const MOST_IDLE_THREADS: usize = 4;

type Job = Box<dyn FnOnce() + Send>;

/// Threads that wait for a job, each with its process. Nothing waits for this lock, since after a fork its holder is gone.
static IDLE: Mutex<Vec<(u32, Sender<Job>)>> = Mutex::new(Vec::new());

/// Runs work that takes no time to speak of.
pub fn brief<T: Send>(py: Python<'_>, work: impl FnOnce() -> querna::Result<T> + Send) -> PyResult<T> {
    py.detach(work).map_err(exception)
}

/// Runs `work`, which `token` stops. The error is what a signal handler or a filter of warnings raised.
///
/// Python runs signal handlers only when its main thread asks, so the work goes to another thread.
pub fn watched<T: Send + 'static>(
    py: Python<'_>,
    token: &CancelToken,
    work: impl FnOnce() -> T + Send + 'static,
) -> PyResult<T> {
    py.check_signals()?;
    let (result, warnings) = py.detach(|| {
        let (done, outcome) = mpsc::channel();
        let worker = start(Box::new(move || _ = done.send(catch_unwind(AssertUnwindSafe(work)))))?;
        let result = wait(&outcome, token);
        if result.is_ok()
            && let Some(mut idle) = IDLE.try_lock().ok().filter(|idle| idle.len() < MOST_IDLE_THREADS)
        {
            idle.push((std::process::id(), worker));
        }
        PyResult::Ok((result?.unwrap_or_else(|panic| resume_unwind(panic)), token.take_warnings()))
    })?;
    for warning in warnings {
        py.import("querna._errors")?.call_method1("warn", (warning,))?;
    }
    Ok(result)
}

/// Gives a job to a thread, which ends when the result is dropped.
fn start(job: Job) -> std::io::Result<Sender<Job>> {
    let own = |idle: &mut Vec<(u32, Sender<Job>)>| {
        // A forked child has none of its parent's threads, and must not touch their channels.
        idle.extract_if(.., |(process, _)| *process != std::process::id()).for_each(std::mem::forget);
        idle.pop()
    };
    let worker = match IDLE.try_lock().ok().and_then(|mut idle| own(&mut idle)) {
        Some((_, worker)) => worker,
        None => {
            let (worker, jobs) = mpsc::channel::<Job>();
            let serve = move || std::iter::from_fn(|| soon(&jobs).or_else(|| jobs.recv().ok())).for_each(|job| job());
            thread::Builder::new().name("querna".into()).stack_size(STACK_BYTES).spawn(serve)?;
            worker
        }
    };
    worker.send(job).map_err(|_| std::io::Error::other("querna's thread has ended"))?;
    Ok(worker)
}

/// What comes within [`PATIENCE`].
fn soon<T>(channel: &Receiver<T>) -> Option<T> {
    let began = Instant::now();
    while began.elapsed() < PATIENCE {
        if let Ok(item) = channel.try_recv() {
            return Some(item);
        }
        thread::yield_now();
    }
    None
}

fn wait<T>(outcome: &Receiver<T>, token: &CancelToken) -> PyResult<T> {
    if let Some(result) = soon(outcome) {
        return Ok(result);
    }
    let mut bar = ProgressBar::default();
    let result = loop {
        match outcome.recv_timeout(TICK) {
            Ok(result) => break Ok(result),
            Err(RecvTimeoutError::Disconnected) => break Err(std::io::Error::other("querna's thread has ended").into()),
            Err(RecvTimeoutError::Timeout) => {}
        }
        // A timeout may have stopped the query.
        callbacks::interrupt_stopped();
        let progress = token.progress();
        if let Some(Err(signal)) = Python::try_attach(|py| py.check_signals().and_then(|()| bar.show(py, progress))) {
            token.cancel();
            callbacks::interrupt_stopped();
            if callbacks::exist() {
                drop(outcome.recv_timeout(GRACE))
            } else {
                drop(outcome.recv())
            }
            break Err(signal);
        }
    };
    bar.close();
    result
}

/// Shows in a notebook how far a long query has got.
#[derive(Default)]
struct ProgressBar(Option<Py<PyAny>>);

impl ProgressBar {
    fn show(&mut self, py: Python<'_>, progress: Option<f64>) -> PyResult<()> {
        let bar = match &self.0 {
            Some(bar) => bar,
            None => self.0.insert(py.import("querna._display")?.call_method0("ProgressBar")?.unbind()),
        };
        bar.call_method1(py, "show", (progress,)).map(drop)
    }

    fn close(self) {
        // A bar that cannot be taken down must not cost the result.
        self.0.and_then(|bar| Python::try_attach(move |py| bar.call_method0(py, "close").is_ok()));
    }
}

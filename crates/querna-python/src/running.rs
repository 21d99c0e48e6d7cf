//! Runs the engine without the GIL, and stops it on Ctrl-C.
//!
//! Every call into a session lets go of the GIL, however short. Another thread may hold one of the session's locks while
//! it drops a table of Python's memory, and that takes the GIL.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use pyo3::prelude::*;
use querna::CancelToken;

use crate::error::exception;

/// How often signals are looked for.
pub const TICK: Duration = Duration::from_millis(50);

/// As much as a main thread has, so that the engine need not grow it for each batch.
const STACK_BYTES: usize = 8 << 20;

/// Runs work that takes no time to speak of.
pub fn brief<T: Send>(py: Python<'_>, work: impl FnOnce() -> querna::Result<T> + Send) -> PyResult<T> {
    py.detach(work).map_err(exception)
}

/// Runs `work`, which `token` stops. The error is what a signal handler or a filter of warnings raised.
///
/// Python runs signal handlers only when its main thread asks, so the work gets a thread of its own.
pub fn watched<T: Send>(py: Python<'_>, token: &CancelToken, work: impl FnOnce() -> T + Send) -> PyResult<T> {
    py.check_signals()?;
    let (result, warnings) = py.detach(|| {
        let result = thread::scope(|scope| {
            let (alive, ended) = mpsc::channel::<()>();
            let builder = thread::Builder::new().name("querna".into()).stack_size(STACK_BYTES);
            let worker = builder.spawn_scoped(scope, move || {
                let _alive = alive;
                work()
            })?;
            let mut signals = Ok(());
            while signals.is_ok() && ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                signals = Python::try_attach(|py| py.check_signals()).unwrap_or(Ok(())).inspect_err(|_| token.cancel());
            }
            let result = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            signals.map(|()| result)
        });
        (result, token.take_warnings())
    });
    let result = result?;
    for warning in warnings {
        py.import("querna._errors")?.call_method1("warn", (warning,))?;
    }
    Ok(result)
}

//! Calls from the engine's threads into Python: users' functions, and the readers of lazy inputs.

use std::ffi::c_long;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use querna::arrow::error::ArrowError;
use querna_expr::stop::{self, Check};

static EXIST: AtomicBool = AtomicBool::new(false);

/// The calls that are under way. It is locked only with the GIL.
static CALLS: Mutex<Vec<Callback>> = Mutex::new(Vec::new());

struct Callback {
    /// As Python numbers it.
    thread: u64,
    /// Tells that its query has been stopped.
    check: Option<Check>,
    is_interrupted: bool,
}

/// Notes that from now on a query of this process may need the GIL.
pub fn expect() {
    EXIST.store(true, Ordering::Relaxed);
}

/// Whether a query may need the GIL, so that no thread may wait for one while it holds that.
pub fn exist() -> bool {
    EXIST.load(Ordering::Relaxed)
}

/// Runs Python's code for a query. Its exception becomes the error's source.
pub fn call<T>(work: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T, ArrowError> {
    let check = stop::current();
    let outcome = Python::try_attach(|py| {
        let thread: u64 = py.import("threading")?.call_method0("get_ident")?.extract()?;
        calls().push(Callback { thread, check, is_interrupted: false });
        let outcome = work(py);
        if end_call(thread).is_some_and(|call| call.is_interrupted) {
            // The exception may still wait for an instruction. To withdraw it would hang Python 3.11 under a profiler.
            _ = py.run(c"pass", None, None);
        }
        outcome
    });
    let outcome = outcome.ok_or_else(|| ArrowError::ExternalError("Python has been shut down".into()))?;
    outcome.map_err(|error: PyErr| ArrowError::ExternalError(Box::new(error)))
}

/// Raises `KeyboardInterrupt` in the calls whose queries have been stopped.
pub fn interrupt_stopped() {
    if exist() {
        Python::try_attach(|py| {
            for call in calls().iter_mut().filter(|call| call.check.as_ref().is_some_and(is_stopped)) {
                call.is_interrupted = true;
                interrupt(py, call.thread);
            }
        });
    }
}

fn is_stopped(check: &Check) -> bool {
    catch_unwind(AssertUnwindSafe(|| check())).is_err()
}

fn calls() -> std::sync::MutexGuard<'static, Vec<Callback>> {
    CALLS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn end_call(thread: u64) -> Option<Callback> {
    let mut calls = calls();
    let innermost = calls.iter().rposition(|call| call.thread == thread)?;
    Some(calls.remove(innermost))
}

/// Has a thread raise `KeyboardInterrupt` at its next instruction of Python.
fn interrupt(py: Python<'_>, thread: u64) {
    let class = py.get_type::<PyKeyboardInterrupt>();
    // SAFETY: the GIL is held, and the function takes its own reference to the class.
    unsafe { pyo3::ffi::PyThreadState_SetAsyncExc(thread as c_long, class.as_ptr()) };
}

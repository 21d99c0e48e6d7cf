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

/// The calls that are under way: the number of each one's thread in Python, and what tells that its query has been
/// stopped. It is locked only with the GIL.
static CALLS: Mutex<Vec<(u64, Option<Check>)>> = Mutex::new(Vec::new());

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
        calls().push((thread, check));
        let outcome = work(py);
        let mut calls = calls();
        if let Some(own) = calls.iter().rposition(|(other, _)| *other == thread) {
            calls.remove(own);
        }
        raise_in(thread, None);
        outcome
    });
    let outcome = outcome.ok_or_else(|| ArrowError::ExternalError("Python has been shut down".into()))?;
    outcome.map_err(|error: PyErr| ArrowError::ExternalError(Box::new(error)))
}

/// Raises `KeyboardInterrupt` in the calls whose queries have been stopped.
pub fn interrupt_stopped() {
    if exist() {
        Python::try_attach(|py| {
            for (thread, _) in calls().iter().filter(|(_, check)| check.as_ref().is_some_and(is_stopped)) {
                raise_in(*thread, Some(py.get_type::<PyKeyboardInterrupt>().into_any()));
            }
        });
    }
}

fn is_stopped(check: &Check) -> bool {
    catch_unwind(AssertUnwindSafe(|| check())).is_err()
}

fn calls() -> std::sync::MutexGuard<'static, Vec<(u64, Option<Check>)>> {
    CALLS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Has a thread raise an exception at its next instruction of Python, or with none withdraws that. The caller holds the GIL.
fn raise_in(thread: u64, exception: Option<Bound<'_, PyAny>>) {
    let exception = exception.as_ref().map_or(std::ptr::null_mut(), Bound::as_ptr);
    // SAFETY: the GIL is held, and the function takes its own reference to the class, which may be null.
    unsafe { pyo3::ffi::PyThreadState_SetAsyncExc(thread as c_long, exception) };
}

//! A result that is computed as it is read, by Python or by a consumer of Arrow's C stream.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, ThreadId};
use std::time::Instant;

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use querna::arrow::array::{RecordBatch, RecordBatchReader};
use querna::arrow::datatypes::SchemaRef;
use querna::arrow::error::ArrowError;
use querna::{CancelToken, Session};

use crate::error::{QueryError, exception};
use crate::rows::PyRows;
use crate::running::{TICK, watched};
use crate::{callbacks, capsule};

/// Batches are fetched until they have this many rows, since each fetch is a trip to another thread.
const ROWS_AT_ONCE: usize = 1 << 18;

#[pyclass(frozen, name = "Stream", module = "querna._native")]
pub struct PyStream(Arc<Source>);

struct Source {
    session: Session,
    token: CancelToken,
    schema: SchemaRef,
    /// Locked only without the GIL.
    batches: Mutex<Option<querna::Stream>>,
    has_begun: AtomicBool,
    /// Keeps a stream that has failed from seeming to have ended.
    has_failed: AtomicBool,
}

impl Source {
    /// The next batches, which are none at the end.
    fn fetch(&self) -> querna::Result<Vec<RecordBatch>> {
        self.has_begun.store(true, Ordering::Relaxed);
        let mut batches = self.batches.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut fetched, mut rows, start) = (Vec::new(), 0, Instant::now());
        while (rows == 0 || rows < ROWS_AT_ONCE && start.elapsed() < TICK)
            && let Some(batches) = &mut *batches
            && let Some(batch) = batches.next_batch().inspect_err(|_| self.fail())?
        {
            rows += batch.num_rows();
            fetched.push(batch);
        }
        Ok(fetched)
    }

    fn fetch_watched(self: &Arc<Self>, py: Python<'_>) -> PyResult<querna::Result<Vec<RecordBatch>>> {
        let source = self.clone();
        watched(py, &self.token, move || source.fetch()).inspect_err(|_| self.fail())
    }

    fn fail(&self) {
        self.has_failed.store(true, Ordering::Relaxed);
    }

    fn check(&self) -> Result<(), &'static str> {
        if self.has_failed.load(Ordering::Relaxed) { Err("the stream was stopped by an earlier error") } else { Ok(()) }
    }
}

impl Drop for Source {
    /// Stopping a query waits for its tasks. They may be waiting for the GIL, which whoever drops this may hold.
    fn drop(&mut self) {
        if callbacks::exist() {
            self.token.cancel();
            let batches = self.batches.get_mut().unwrap_or_else(PoisonError::into_inner).take();
            _ = thread::Builder::new().name("querna".into()).spawn(move || drop(batches));
        }
    }
}

impl PyStream {
    pub fn new(session: &Session, token: CancelToken, batches: querna::Stream) -> Self {
        let (session, schema, (has_begun, has_failed)) = (session.clone(), batches.schema(), Default::default());
        Self(Arc::new(Source { session, token, schema, batches: Mutex::new(Some(batches)), has_begun, has_failed }))
    }
}

#[pymethods]
impl PyStream {
    fn fetch(&self, py: Python<'_>) -> PyResult<Option<PyRows>> {
        self.0.check().map_err(QueryError::new_err)?;
        let batches = self.0.fetch_watched(py)?.map_err(exception)?;
        Ok((!batches.is_empty()).then(|| PyRows::new(&self.0.session, self.0.schema.clone(), batches)))
    }

    fn export_schema<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        capsule::export_schema(py, &self.0.schema)
    }

    /// Some consumers ask for a stream just to see its schema, so only reading uses it up.
    fn export_stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        if self.0.has_begun.load(Ordering::Relaxed) {
            return Err(QueryError::new_err(READ_TWICE));
        }
        capsule::export_stream(py, Reader { source: self.0.clone(), home: thread::current().id(), fetched: None })
    }
}

const READ_TWICE: &str = "a stream can be read only once; call stream() again, or use the dataframe itself";

struct Reader {
    source: Arc<Source>,
    /// The Python thread that asked for it. Any other might wait for ever for the GIL, and could not handle signals.
    home: ThreadId,
    /// `None` until it is first read.
    fetched: Option<std::vec::IntoIter<RecordBatch>>,
}

impl Reader {
    fn fetch(&self) -> Result<Vec<RecordBatch>, String> {
        self.source.check()?;
        if self.fetched.is_none() && self.source.has_begun.swap(true, Ordering::Relaxed) {
            return Err(READ_TWICE.into());
        }
        let from_python = |py: Python<'_>| {
            self.source.fetch_watched(py).map_err(|error| {
                let message = format!("the query was stopped by {error}");
                if !error.is_instance_of::<PyException>(py) && thread::current().id() == self.home {
                    raise_later(error);
                }
                message
            })
        };
        // Where the query needs the GIL, a reader that holds it must let go.
        let minds_gil = thread::current().id() == self.home || callbacks::exist();
        let watched = if minds_gil { Python::try_attach(from_python) } else { None };
        watched.unwrap_or_else(|| Ok(self.source.fetch()))?.map_err(|error| error.to_string())
    }
}

impl Iterator for Reader {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        if let Some(batch) = self.fetched.as_mut().and_then(Iterator::next) {
            return Some(Ok(batch));
        }
        match self.fetch() {
            Ok(batches) => self.fetched.insert(batches.into_iter()).next().map(Ok),
            Err(message) => Some(Err(ArrowError::ExternalError(message.replace('\0', "\\0").into()))),
        }
    }
}

impl RecordBatchReader for Reader {
    fn schema(&self) -> SchemaRef {
        self.source.schema.clone()
    }
}

/// Raises `KeyboardInterrupt` or its like as soon as Python code runs again.
///
/// The C stream carries only a message, of which the consumer makes an ordinary exception that a program may well catch.
fn raise_later(error: PyErr) {
    extern "C" fn raise(error: *mut c_void) -> c_int {
        // SAFETY: this is the box from below, and Python makes each pending call once.
        let error = unsafe { Box::from_raw(error.cast::<PyErr>()) };
        Python::try_attach(|py| error.restore(py)).map_or(0, |()| -1)
    }

    // SAFETY: `raise` takes what it is given for a boxed error. If the queue is full, the box only leaks.
    unsafe { pyo3::ffi::Py_AddPendingCall(Some(raise), Box::into_raw(Box::new(error)).cast()) };
}

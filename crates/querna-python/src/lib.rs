//! `querna._native`, the native module of querna's Python package.
//!
//! It does what only native code can: it calls the engine without the GIL, watches for Ctrl-C, and passes Arrow data
//! through capsules. What users see, with its argument forms and its documentation, is Python, in `python/querna`.
//! `_native.pyi` there describes this module, and the tests are in `tests/python`.

// A test program would have no Python to link to.
#![cfg(not(test))]

mod callbacks;
mod capsule;
mod durations;
mod error;
mod expr;
mod frame;
mod objects;
mod rows;
mod running;
mod session;
mod sources;
mod stream;
mod value;

// The shell's allocator, for this module's own memory only. Python and other modules keep theirs.
use querna_allocator as _;
// This module is the ADBC driver too, for `querna.dbapi`.
use querna_adbc as _;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{expr::PyExpr, frame::PyFrame, rows::PyRows, session::PySession, stream::PyStream, value::PyValue};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

//! Turns querna's errors into the exceptions of `python/querna/_errors.py`.

use std::error::Error as _;

use pyo3::prelude::*;
use querna::{Error, ErrorKind};

pyo3::import_exception!(querna._errors, QueryError);
pyo3::import_exception!(querna._errors, UnsupportedError);
pyo3::import_exception!(querna._errors, DataError);
pyo3::import_exception!(querna._errors, StorageError);
pyo3::import_exception!(querna._errors, DamagedFileError);
pyo3::import_exception!(querna._errors, ConflictError);
pyo3::import_exception!(querna._errors, OutOfMemoryError);
pyo3::import_exception!(querna._errors, CancelledError);
pyo3::import_exception!(querna._errors, DeniedError);
pyo3::import_exception!(querna._errors, InternalError);

/// The characters of SQL that are shown on either side of a mistake.
const CONTEXT: usize = 60;

/// An exception of Python's own code that lies beneath the error is its cause.
pub fn exception(error: Error) -> PyErr {
    let exception = of_kind(error.kind(), error.to_string());
    let mut sources = std::iter::successors(error.source(), |&source| source.source());
    if let Some(cause) = sources.find_map(|source| source.downcast_ref::<PyErr>()) {
        Python::attach(|py| exception.set_cause(py, Some(cause.clone_ref(py))));
    }
    exception
}

/// Like [`exception`], with the line of `sql` that the error is about.
pub fn exception_in(sql: &str, error: Error) -> PyErr {
    let Some((before, after)) =
        error.place().filter(|_| error.source().is_none()).and_then(|place| sql.split_at_checked(place.start))
    else {
        return exception(error);
    };
    let shown = |c: char| if c.is_control() { ' ' } else { c };
    let left: Vec<_> = before.chars().rev().take_while(|&c| c != '\n').take(CONTEXT).collect();
    let right = after.chars().take_while(|&c| c != '\n').take(CONTEXT);
    let line: String = left.iter().rev().copied().chain(right).map(shown).collect();
    let label = format!("line {}: ", before.matches('\n').count() + 1);
    of_kind(error.kind(), format!("{error}\n{label}{line}\n{}^", " ".repeat(label.len() + left.len())))
}

fn of_kind(kind: ErrorKind, message: String) -> PyErr {
    match kind {
        ErrorKind::Syntax | ErrorKind::Invalid | ErrorKind::TooLarge => QueryError::new_err(message),
        ErrorKind::Unsupported => UnsupportedError::new_err(message),
        ErrorKind::Value => DataError::new_err(message),
        ErrorKind::Io => StorageError::new_err(message),
        ErrorKind::Damaged => DamagedFileError::new_err(message),
        ErrorKind::Conflict => ConflictError::new_err(message),
        ErrorKind::OutOfMemory => OutOfMemoryError::new_err(message),
        ErrorKind::Cancelled | ErrorKind::TimedOut => CancelledError::new_err(message),
        ErrorKind::Denied => DeniedError::new_err(message),
        _ => InternalError::new_err(message),
    }
}

//! What goes wrong, and where.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why arrays could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file or store could not be opened or written.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file or store.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// An array or group could not be read.
    #[error("'{object}' in {}: {cause}", path.display())]
    Object {
        /// The file or store.
        path: PathBuf,
        /// The array or group.
        object: String,
        /// What is wrong with it.
        cause: String,
    },
    /// A stored chunk could not be read.
    #[error("chunk {chunk:?} of '{array}' in {}: {cause}", path.display())]
    Chunk {
        /// The file or store.
        path: PathBuf,
        /// The array.
        array: String,
        /// The chunk's position in the array's grid of chunks.
        chunk: Vec<u64>,
        /// What is wrong with it.
        cause: String,
    },
    /// The arguments of a call, or the rows given to a writer, do not describe a grid.
    #[error("{0}")]
    Invalid(String),
}

/// A cause that does not yet know its place. The layer that knows turns it into an [`Error`].
#[derive(Clone, Debug)]
pub(crate) struct Fault(pub String);

impl Fault {
    pub fn in_file(self, path: &Path) -> Error {
        Error::File { path: path.to_owned(), cause: self.0 }
    }

    pub fn in_object(self, path: &Path, object: &str) -> Error {
        let object = if object.is_empty() { "/" } else { object };
        Error::Object { path: path.to_owned(), object: object.to_owned(), cause: self.0 }
    }

    /// Names the part of an object that was being read.
    pub fn within(self, part: impl Display) -> Self {
        Self(format!("{part}: {}", self.0))
    }
}

impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl<E: std::error::Error> From<E> for Fault {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

macro_rules! fault {
    ($($format:tt)*) => { $crate::error::Fault(format!($($format)*)) };
}

macro_rules! ensure {
    ($condition:expr, $($format:tt)*) => {
        if !$condition {
            return Err($crate::error::fault!($($format)*));
        }
    };
}

pub(crate) use {ensure, fault};

impl From<Error> for querna_source::Error {
    fn from(error: Error) -> Self {
        querna_source::Failure::caused_by(querna_source::FailureKind::Io, error).into()
    }
}

//! What can go wrong with a file.

use std::fmt::Display;
use std::path::{Path, PathBuf};

/// A failure to read or write a file. It reaches callers inside [`querna_plan::Error::External`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file is missing, unreadable, damaged or not of the expected format.
    #[error("cannot read '{}': {cause}", path.display())]
    Read {
        /// The file, folder or glob.
        path: PathBuf,
        /// What is wrong, and where.
        cause: String,
    },
    /// A file cannot be written.
    #[error("cannot write '{}': {cause}", path.display())]
    Write {
        /// The file or folder.
        path: PathBuf,
        /// What is wrong.
        cause: String,
    },
}

impl From<Error> for querna_plan::Error {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
    }
}

pub(crate) fn cannot_read(path: &Path, cause: impl Display) -> querna_plan::Error {
    Error::Read { path: path.to_owned(), cause: cause.to_string() }.into()
}

pub(crate) fn cannot_write(path: &Path, cause: impl Display) -> querna_plan::Error {
    Error::Write { path: path.to_owned(), cause: cause.to_string() }.into()
}

/// The cause of a failure, on its way to the code that knows which file it concerns.
pub(crate) type Cause = Box<dyn std::error::Error + Send + Sync>;

/// The result of work on a file whose name is not at hand.
pub(crate) type Attempt<T> = Result<T, Cause>;

/// Adds the name of the file to a failure.
pub(crate) trait InFile<T> {
    fn reading(self, path: &Path) -> querna_plan::Result<T>;
    fn writing(self, path: &Path) -> querna_plan::Result<T>;
}

impl<T, E: Display> InFile<T> for Result<T, E> {
    fn reading(self, path: &Path) -> querna_plan::Result<T> {
        self.map_err(|cause| cannot_read(path, cause))
    }

    fn writing(self, path: &Path) -> querna_plan::Result<T> {
        self.map_err(|cause| cannot_write(path, cause))
    }
}

/// Runs another crate's decoder, which may panic on a damaged file.
pub(crate) fn guarded<T>(decode: impl FnOnce() -> Attempt<T>) -> Attempt<T> {
    querna_files::guarded(decode)
}

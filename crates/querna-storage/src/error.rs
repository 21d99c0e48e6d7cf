//! What can go wrong with a file.

use std::path::Path;

pub(crate) use querna_source::{Cause, InFile};
use querna_source::{Error, Failure, FailureKind};

/// A cause that is only a message means that the file is damaged. Any other kind is given as a [`Failure`].
pub(crate) fn cannot_read(path: &Path, cause: impl Into<Cause>) -> Error {
    Failure::of(cause, FailureKind::Damaged).reading(path).into()
}

/// The result of work on a file whose name is not at hand.
pub(crate) type Attempt<T> = Result<T, Cause>;

/// Runs another crate's decoder, which may panic on a damaged file.
pub(crate) fn guarded<T>(decode: impl FnOnce() -> Attempt<T>) -> Attempt<T> {
    querna_files::guarded(decode)
}

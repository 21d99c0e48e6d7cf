//! Tells a path that leads nowhere from one that cannot be examined, which `Path::exists` and its kin do not.

use std::path::Path;
use std::{fs, io};

/// What was found at a path, or `None` if nothing is there. To skip any other failure would give part of a table.
pub fn if_present<T>(found: io::Result<T>) -> io::Result<Option<T>> {
    use io::ErrorKind::{InvalidFilename, NotADirectory, NotFound};
    match found {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory | InvalidFilename) => Ok(None),
        #[cfg(unix)]
        Err(error) if rustix::io::Errno::from_io_error(&error) == Some(rustix::io::Errno::LOOP) => Ok(None),
        found => found.map(Some),
    }
}

pub(crate) fn is_folder(path: &Path) -> io::Result<bool> {
    Ok(if_present(fs::metadata(path))?.is_some_and(|found| found.is_dir()))
}

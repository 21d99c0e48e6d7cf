//! Output to a path: it is built in a hidden folder, given the old one's rights, synced, and renamed into place.

mod amendment;
mod file;
mod folder;
mod hidden;
mod mounted;
mod rights;
mod sync;
mod target;

use std::io;
use std::path::{Path, PathBuf};

use self::amendment::DiskAmendment;
use self::file::{DirectFile, FileAtPath};
use self::folder::Folder;
use self::target::Target;
use super::{Amendment, NewFile, NewFolder, Output, Replacing, SeekableFile};
use crate::{Access, Location};

/// A path on a disk, or that of a pipe, a device or an open descriptor.
pub struct DiskOutput {
    path: PathBuf,
    access: Access,
}

impl DiskOutput {
    /// Nothing is touched until a writer starts.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), access: Access::default() }
    }

    /// Fails unless `access` allows replacing it. Writers then read nothing around it that `access` does not allow.
    pub fn within(path: &Path, access: &Access) -> io::Result<Self> {
        access.check_target(path).map(|()| Self { path: path.to_owned(), access: access.clone() })
    }
}

impl Output for DiskOutput {
    fn name(&self) -> &Path {
        &self.path
    }

    fn location(&self) -> io::Result<Option<Location>> {
        let is_entry = matches!(Target::find(&self.path)?, Target::Entry(_));
        Ok(is_entry.then_some(Location::local(&std::path::absolute(&self.path)?, &self.access)))
    }

    fn file(&self) -> io::Result<Box<dyn NewFile>> {
        match Target::find(&self.path)? {
            Target::Entry(path) => file::start(path),
            Target::Stream(stream) => Ok(Box::new(DirectFile(stream.open()?))),
        }
    }

    fn seekable_file(&self) -> io::Result<Box<dyn SeekableFile>> {
        Ok(Box::new(FileAtPath::start(Target::find(&self.path)?)?))
    }

    fn folder(&self, replacing: Replacing) -> io::Result<Box<dyn NewFolder>> {
        match Target::find(&self.path)? {
            Target::Entry(path) => Ok(Box::new(Folder::start(path, replacing)?)),
            Target::Stream(_) => {
                Err(io::Error::new(io::ErrorKind::NotADirectory, "a folder cannot be written to a pipe or a device"))
            }
        }
    }

    fn amendment(&self) -> io::Result<Box<dyn Amendment>> {
        Ok(Box::new(DiskAmendment::start(&self.path)?))
    }
}

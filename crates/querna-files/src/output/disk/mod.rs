//! Output to a path: it is built in a hidden folder, given the old one's rights, synced, and renamed into place.

mod file;
mod folder;
mod hidden;
mod mounted;
mod rights;
mod sync;
mod target;

use std::io;
use std::path::{Path, PathBuf};

use self::file::{DirectFile, FileAtPath};
use self::folder::Folder;
use self::target::Target;
use super::{NewFile, NewFolder, Output, Replacing, SeekableFile};

/// A path on a disk, or that of a pipe, a device or an open descriptor.
#[derive(Clone, Debug)]
pub struct DiskOutput(PathBuf);

impl DiskOutput {
    /// Nothing is touched until a writer starts.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }
}

impl Output for DiskOutput {
    fn name(&self) -> &Path {
        &self.0
    }

    fn file(&self) -> io::Result<Box<dyn NewFile>> {
        match Target::find(&self.0)? {
            Target::Entry(path) => file::start(path),
            Target::Stream(stream) => Ok(Box::new(DirectFile(stream.open()?))),
        }
    }

    fn seekable_file(&self) -> io::Result<Box<dyn SeekableFile>> {
        Ok(Box::new(FileAtPath::start(Target::find(&self.0)?)?))
    }

    fn folder(&self, replacing: Replacing) -> io::Result<Box<dyn NewFolder>> {
        match Target::find(&self.0)? {
            Target::Entry(path) => Ok(Box::new(Folder::start(path, replacing)?)),
            Target::Stream(_) => {
                Err(io::Error::new(io::ErrorKind::NotADirectory, "a folder cannot be written to a pipe or a device"))
            }
        }
    }
}

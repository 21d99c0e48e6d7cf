//! Reads parts of one version of a file, without moving a cursor that other threads share.
//!
//! Every HDF5 and NetCDF file is opened here, and so is every file that one of them names.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use querna_files::{Access, Stamp};

use crate::error::{Fault, ensure};

/// A file that must be the same each time it is opened. It holds no descriptor, so a table can have thousands.
#[derive(Clone)]
pub(crate) struct PinnedFile {
    pub path: Arc<Path>,
    pub access: Access,
    stamp: Arc<OnceLock<Stamp>>,
}

impl PinnedFile {
    pub fn new(path: &Path, access: &Access) -> Self {
        Self { path: path.into(), access: access.clone(), stamp: Arc::default() }
    }

    pub fn open(&self) -> Result<PositionedFile, Fault> {
        let file = PositionedFile::new(self.access.open(&self.path)?)?;
        if *self.stamp.get_or_init(|| file.stamp) != file.stamp {
            return Err(Stamp::changed().into());
        }
        Ok(file)
    }

    /// A file that this one names. Relative names count from its folder, as do absolute ones that have since moved.
    pub fn beside(&self, name: &str) -> Self {
        let folder = self.path.parent().unwrap_or(Path::new(""));
        let path = folder.join(name);
        let is_there = |path: &Path| self.access.allows(path) && path.exists();
        let moved = path.file_name().map(|last| folder.join(last));
        let moved = moved.filter(|moved| Path::new(name).is_absolute() && !is_there(&path) && is_there(moved));
        Self::new(&moved.unwrap_or(path), &self.access)
    }
}

pub(crate) struct PositionedFile {
    file: File,
    stamp: Stamp,
}

impl PositionedFile {
    pub fn new(file: File) -> Result<Self, Fault> {
        let metadata = file.metadata()?;
        ensure!(metadata.is_file(), "it is not a regular file");
        Ok(Self { stamp: Stamp::of(&metadata), file })
    }

    pub fn len(&self) -> u64 {
        self.stamp.len
    }

    pub fn modified(&self) -> Option<SystemTime> {
        self.stamp.modified
    }

    /// The bounds are checked first, so a damaged size never becomes an allocation.
    pub fn read(&self, offset: u64, len: u64) -> Result<Vec<u8>, Fault> {
        ensure!(
            offset.checked_add(len).is_some_and(|end| end <= self.len()),
            "{len} bytes at offset {offset} lie beyond the end of the file, which has {}: it is cut short or damaged",
            self.len()
        );
        let mut bytes = vec![0; usize::try_from(len)?];
        let read = self.stream(offset).read_exact(&mut bytes);
        self.stamp.check(&self.file.metadata()?)?;
        Ok(read.map(|()| bytes)?)
    }

    /// Reads from `offset` to the end.
    pub fn stream(&self, offset: u64) -> FileStream<'_> {
        FileStream { file: &self.file, offset }
    }
}

pub(crate) struct FileStream<'a> {
    file: &'a File,
    offset: u64,
}

impl Read for FileStream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let read = std::os::unix::fs::FileExt::read_at(self.file, buffer, self.offset)?;
        #[cfg(windows)]
        let read = std::os::windows::fs::FileExt::seek_read(self.file, buffer, self.offset)?;
        self.offset += read as u64;
        Ok(read)
    }
}

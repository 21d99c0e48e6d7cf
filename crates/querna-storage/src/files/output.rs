//! Writes a file that appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use querna_files::HiddenFile;
use querna_source::Result;

use crate::error::InFile;

/// A file that is written unseen beside its target, and removed if it is dropped before it is committed.
pub(crate) struct AtomicFile {
    file: File,
    /// A pipe or a device has none, and is written directly.
    staged: Option<HiddenFile>,
    path: PathBuf,
}

impl AtomicFile {
    pub(crate) fn create(path: &Path) -> Result<Self> {
        Self::stage(path).writing(path)
    }

    fn stage(path: &Path) -> io::Result<Self> {
        let existing = querna_files::if_present(fs::metadata(path))?;
        // A file that a descriptor leads to is still in use, and may hold earlier output.
        let descriptor =
            ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"].iter().any(|name| path.starts_with(name));
        if descriptor || existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return Ok(Self { file: File::options().append(true).open(path)?, staged: None, path: path.to_owned() });
        }
        // A link keeps pointing at the file that it names.
        let target = if existing.is_some() { path.canonicalize()? } else { std::path::absolute(path)? };
        let (file, hidden) = HiddenFile::create(target)?;
        if let Some(existing) = existing {
            file.set_permissions(existing.permissions())?;
        }
        Ok(Self { file, staged: Some(hidden), path: path.to_owned() })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Puts the file in the place of whatever was there.
    pub(crate) fn commit(self) -> Result<()> {
        let Some(hidden) = self.staged else { return Ok(()) };
        // Otherwise a power cut could leave the new name on a file with no contents.
        self.file.sync_data().writing(&self.path)?;
        hidden.reveal(self.file).writing(&self.path)
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

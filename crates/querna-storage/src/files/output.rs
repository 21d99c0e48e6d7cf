//! Writes a file that appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use querna_plan::Result;
use tempfile::TempPath;

use crate::error::InFile;

/// A file that is written under a hidden name beside its target, and removed if it is dropped before it is committed.
pub(crate) struct AtomicFile {
    file: File,
    /// The hidden file and where it goes. A pipe or a device has neither, and is written directly.
    staged: Option<(TempPath, PathBuf)>,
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
        let folder = target.parent().ok_or(io::ErrorKind::InvalidInput)?;
        let mut builder = tempfile::Builder::new();
        let hidden = builder.prefix(".querna-").suffix(".tmp").make_in(folder, |path| File::create_new(path))?;
        let (file, hidden) = hidden.into_parts();
        if let Some(existing) = existing {
            file.set_permissions(existing.permissions())?;
        }
        Ok(Self { file, staged: Some((hidden, target)), path: path.to_owned() })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Puts the file in the place of whatever was there.
    pub(crate) fn commit(self) -> Result<()> {
        let Some((hidden, target)) = self.staged else { return Ok(()) };
        // Otherwise a power cut could leave the new name on a file with no contents.
        self.file.sync_data().writing(&self.path)?;
        drop(self.file);
        hidden.persist(target).map_err(|failure| failure.error).writing(&self.path)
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

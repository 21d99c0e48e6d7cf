//! A folder that appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use querna_plan::Result;
use tempfile::TempDir;

use crate::error::{Attempt, InFile};

/// A folder that is built under a hidden name beside its target, and removed if it is dropped before it is committed.
pub(super) struct StagedFolder {
    /// Holds the folder being built, and at the end the one that it replaces.
    hidden: TempDir,
    target: PathBuf,
    /// The target as the user wrote it.
    path: PathBuf,
    overwrite: bool,
}

impl StagedFolder {
    pub(super) fn new(path: &Path, overwrite: bool) -> Result<Self> {
        Self::stage(path, overwrite).writing(path)
    }

    fn stage(path: &Path, overwrite: bool) -> Attempt<Self> {
        // A link keeps pointing at the folder that it names.
        let target =
            if path.exists() { path.canonicalize()? } else { std::path::absolute(path)?.components().collect() };
        let parent = target.parent().ok_or("the root folder cannot be replaced")?;
        let hidden = tempfile::Builder::new().prefix(".querna-").tempdir_in(parent)?;
        let folder = Self { hidden, target, path: path.to_owned(), overwrite };
        folder.check_target()?;
        fs::create_dir(folder.built())?;
        Ok(folder)
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    fn built(&self) -> PathBuf {
        self.hidden.path().join("new")
    }

    fn check_target(&self) -> Attempt<()> {
        match fs::metadata(&self.target) {
            Ok(existing) if existing.is_dir() => match fs::read_dir(&self.target)?.next() {
                Some(_) if !self.overwrite => Err("the folder is not empty; OVERWRITE replaces it".into()),
                _ => Ok(()),
            },
            Ok(existing) if !existing.is_file() => Err("a folder cannot take the place of a pipe or a device".into()),
            _ => Ok(()),
        }
    }

    /// Creates a file, and the folders above it. It never replaces one, as `A` might `a` on some file systems.
    pub(super) fn create_file(&self, name: &Path) -> Result<StagedFile> {
        let (built, path) = (self.built(), self.path.join(name));
        let folder = name.parent().map_or(Ok(()), |folder| fs::create_dir_all(built.join(folder)));
        Ok(StagedFile { file: folder.and_then(|()| File::create_new(built.join(name))).writing(&path)?, path })
    }

    /// Puts the folder in the place of whatever was there.
    pub(super) fn commit(self) -> Result<()> {
        let path = self.path.clone();
        self.replace_target().writing(&path)
    }

    fn replace_target(self) -> Attempt<()> {
        self.check_target()?;
        if !self.target.exists() {
            return Ok(fs::rename(self.built(), &self.target)?);
        }
        let old = self.hidden.path().join("old");
        fs::rename(&self.target, &old)?;
        let Err(error) = fs::rename(self.built(), &self.target) else { return Ok(()) };
        if fs::rename(&old, &self.target).is_err() {
            let _ = self.hidden.keep();
            return Err(format!("{error}; what was there is now at '{}'", old.display()).into());
        }
        Err(error.into())
    }
}

pub(super) struct StagedFile {
    file: File,
    /// Where it will be.
    path: PathBuf,
}

impl StagedFile {
    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// Writes the whole file.
    pub(super) fn fill(mut self, contents: &[u8]) -> Result<()> {
        self.file.write_all(contents).writing(&self.path)?;
        self.close()
    }

    /// Waits for the disk, or a power cut could leave the finished folder with empty files.
    pub(super) fn close(self) -> Result<()> {
        self.file.sync_data().writing(&self.path)
    }
}

impl Write for StagedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

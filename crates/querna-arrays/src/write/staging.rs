//! Output that is built under a hidden name beside its target, and appears whole or not at all.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::error::{Fault, ensure, fault};

pub(super) struct Staging {
    folder: TempDir,
    target: PathBuf,
    overwrite: bool,
}

impl Staging {
    pub fn new(path: &Path, overwrite: bool) -> Result<Self, Fault> {
        // A link keeps pointing at what it names.
        let target =
            if path.exists() { path.canonicalize()? } else { std::path::absolute(path)?.components().collect() };
        let parent = target.parent().ok_or_else(|| fault!("it is not a path that can be written"))?;
        let staging =
            Self { folder: tempfile::Builder::new().prefix(".querna-").tempdir_in(parent)?, target, overwrite };
        staging.check_target()?;
        Ok(staging)
    }

    /// Where to build the file or folder.
    pub fn path(&self) -> PathBuf {
        self.folder.path().join("new")
    }

    fn check_target(&self) -> Result<(), Fault> {
        let Ok(existing) = fs::metadata(&self.target) else { return Ok(()) };
        ensure!(existing.is_file() || existing.is_dir(), "arrays can only be written to a file or a folder");
        let is_occupied = existing.is_dir() && fs::read_dir(&self.target)?.next().is_some();
        ensure!(!is_occupied || self.overwrite, "the folder is not empty; OVERWRITE replaces it");
        Ok(())
    }

    pub fn commit(self) -> Result<(), Fault> {
        self.check_target()?;
        let (new, old) = (self.path(), self.folder.path().join("old"));
        if !self.target.exists() || self.target.is_file() && new.is_file() {
            return Ok(fs::rename(new, &self.target)?);
        }
        // A folder cannot be replaced in one step. The old one goes when the staging folder does.
        fs::rename(&self.target, &old)?;
        let Err(error) = fs::rename(new, &self.target) else { return Ok(()) };
        match fs::rename(&old, &self.target) {
            Ok(()) => Err(error.into()),
            Err(_) => Err(fault!("{error}; what was there is now at {}", self.folder.keep().join("old").display())),
        }
    }
}

//! Output that is built under a hidden name beside its target, and appears whole or not at all.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::hidden::{DISPLACED, HiddenFolder};
use crate::if_present;

/// What may become of a folder that is in the output's place and is not empty.
#[derive(Clone, Copy, Debug)]
pub struct Existing {
    /// Whether the user asked to replace it.
    pub overwrite: bool,
    /// What it must be for that, such as "a Zarr store".
    pub kind: &'static str,
    /// Whether it is one.
    pub is_of_kind: fn(&Path) -> io::Result<bool>,
}

/// The place where a file or a folder is built. Dropping it before [`commit`](Self::commit) removes all of that.
#[derive(Debug)]
pub struct Staging {
    /// Holds what is being built, and at the end what that replaces.
    hidden: HiddenFolder,
    target: PathBuf,
    existing: Existing,
}

impl Staging {
    /// Fails at once if the target could not be replaced.
    pub fn new(path: &Path, existing: Existing) -> io::Result<Self> {
        // A link keeps pointing at what it names.
        let target = match if_present(path.canonicalize())? {
            Some(real) => real,
            None => std::path::absolute(path)?.components().collect(),
        };
        let parent = target.parent().ok_or_else(|| io::Error::other("the root folder cannot be replaced"))?;
        let staging = Self { hidden: HiddenFolder::new_in(parent)?, target, existing };
        staging.check_target()?;
        Ok(staging)
    }

    /// Where to build the file or folder.
    pub fn path(&self) -> PathBuf {
        self.hidden.folder.path().join("new")
    }

    fn check_target(&self) -> io::Result<()> {
        let Some(found) = if_present(fs::metadata(&self.target))? else { return Ok(()) };
        let Existing { overwrite, kind, is_of_kind } = self.existing;
        let refusal = if found.is_file() || found.is_dir() && fs::read_dir(&self.target)?.next().is_none() {
            return Ok(());
        } else if !found.is_dir() {
            "this output cannot take the place of a pipe or a device".to_owned()
        } else if !is_of_kind(&self.target)? {
            format!("the folder is not empty and is not {kind}, so not even OVERWRITE replaces it")
        } else if !overwrite {
            "the folder is not empty; OVERWRITE replaces it".to_owned()
        } else {
            return Ok(());
        };
        Err(io::Error::other(refusal))
    }

    /// Puts the output in the place of whatever was there.
    pub fn commit(self) -> io::Result<()> {
        self.check_target()?;
        let new = self.path();
        if new.is_file() {
            // Otherwise a power cut could leave the new name on a file with no contents.
            fs::File::options().write(true).open(&new)?.sync_data()?;
        }
        if !self.target.exists() || self.target.is_file() && new.is_file() {
            return fs::rename(new, &self.target);
        }
        // A rename cannot replace a folder, but most local file systems can swap two names in one step.
        #[cfg(any(target_os = "linux", target_os = "macos"))]
        {
            use rustix::fs::{CWD, RenameFlags, renameat_with};
            if renameat_with(CWD, &new, CWD, &self.target, RenameFlags::EXCHANGE).is_ok() {
                return Ok(());
            }
        }
        let old = self.hidden.folder.path().join(DISPLACED);
        fs::rename(&self.target, &old)?;
        let Err(error) = fs::rename(new, &self.target) else { return Ok(()) };
        if fs::rename(&old, &self.target).is_ok() {
            return Err(error);
        }
        let old = self.hidden.folder.keep().join(DISPLACED);
        Err(io::Error::other(format!("{error}; what was there is now at '{}'", old.display())))
    }
}

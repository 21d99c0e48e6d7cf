//! Adds to a folder where it stands, so that the cost is that of what is added.
//!
//! No system replaces several files in one step, but it does replace a link. So each document first becomes a link to
//! a copy of itself, by way of one link that they all share:
//!
//! ```text
//! time/zarr.json --+
//!                  +--> .querna-append/current --> old/   and then   --> new/
//! t2m/zarr.json  --+
//! ```
//!
//! Turning that link is the commit, and the documents then become plain files again. A kill at any point leaves a
//! folder that reads as the old or the new one, and the next amendment tidies it.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::folder::create_in;
use super::{rights, sync};
use crate::if_present;
use crate::output::Amendment;

/// The folder, within the amended one, that has the others.
const STAGE: &str = ".querna-append";
const FILES: &str = "files";
const OLD: &str = "old";
const NEW: &str = "new";
const CURRENT: &str = "current";
/// What is about to take another's name.
const NEXT: &str = "next";

pub(super) struct DiskAmendment {
    root: PathBuf,
    stage: PathBuf,
    /// The folder, locked where the system allows.
    lock: Option<File>,
}

impl DiskAmendment {
    pub fn start(path: &Path) -> io::Result<Self> {
        let root = path.canonicalize()?;
        if !root.is_dir() {
            return Err(io::Error::new(ErrorKind::NotADirectory, "it is not a folder"));
        }
        let lock = File::open(&root).ok();
        if let Some(Err(TryLockError::WouldBlock)) = lock.as_ref().map(File::try_lock) {
            return Err(io::Error::new(ErrorKind::ResourceBusy, "another writer is adding to it"));
        }
        let amendment = Self { stage: root.join(STAGE), root, lock };
        amendment.tidy()?;
        fs::create_dir(&amendment.stage)?;
        rights::inherit(&amendment.stage, &amendment.root)?;
        Ok(amendment)
    }

    /// The place of a key. A link must not lead its folder out of the root, which is all that may be written.
    fn target(&self, key: &Path) -> io::Result<PathBuf> {
        let target = self.root.join(key);
        let nearest = target.ancestors().skip(1).find(|folder| folder.exists()).unwrap_or(&self.root);
        if nearest.canonicalize()? != nearest {
            let refusal = format!("'{}' is a link, and nothing is added through one", nearest.display());
            return Err(io::Error::new(ErrorKind::Unsupported, refusal));
        }
        Ok(target)
    }

    /// Writes a file under `part` of the stage, with the rights of the one that it is to replace or else of its folder.
    fn stage(&self, part: &str, key: &str, contents: &[u8]) -> io::Result<()> {
        let folder = self.stage.join(part);
        create_in(&folder, key)?.write_all(contents)?;
        let target = self.target(key.as_ref())?;
        rights::inherit(&folder.join(key), target.ancestors().find(|model| model.exists()).unwrap_or(&self.root))
    }

    /// Moves these files from `part` of the stage to their places.
    fn deliver(&self, part: &str, keys: &[PathBuf]) -> io::Result<()> {
        let mut changed = BTreeSet::new();
        for key in keys {
            let (staged, target) = (self.stage.join(part).join(key), self.target(key)?);
            let absent: Vec<&Path> = target.ancestors().skip(1).take_while(|folder| !folder.exists()).collect();
            for (folder, parent) in absent.into_iter().rev().filter_map(|it| Some((it, it.parent()?))) {
                fs::create_dir(folder)?;
                rights::inherit_within(folder, parent)?;
                changed.insert(parent.to_owned());
            }
            // By this time, a reader that has begun with the old file notices the new one.
            _ = File::open(&staged).and_then(|file| file.set_modified(SystemTime::now()));
            fs::rename(staged, &target)?;
            changed.extend(target.parent().map(Path::to_owned));
        }
        changed.iter().try_for_each(|folder| sync::folder(folder))
    }

    fn replace_by_link(&self, path: &Path, leading_to: &Path) -> io::Result<()> {
        let next = self.stage.join(NEXT);
        link(leading_to, &next)?;
        fs::rename(next, path)?;
        path.parent().map_or(Ok(()), sync::folder)
    }

    /// Makes a plain file of each document that is a link into the stage, and removes that.
    fn tidy(&self) -> io::Result<()> {
        let Some(found) = if_present(self.stage.symlink_metadata())? else { return Ok(()) };
        if !found.is_dir() {
            return Err(io::Error::new(ErrorKind::AlreadyExists, format!("its '{STAGE}' is not a folder")));
        }
        let next = self.stage.join(NEXT);
        for key in keys_under(&self.stage.join(OLD))? {
            let target = self.target(&key)?;
            if fs::read_link(&target).is_ok_and(|link| link == through_current(&key))
                && target.canonicalize()?.starts_with(&self.stage)
            {
                if_present(fs::remove_file(&next))?;
                fs::copy(&target, &next)?;
                rights::inherit(&next, &target)?;
                sync::file(&next)?;
                fs::rename(&next, &target)?;
                target.parent().map_or(Ok(()), sync::folder)?;
            }
        }
        fs::remove_dir_all(&self.stage)
    }
}

/// The way from a document's folder to its current version.
fn through_current(key: &Path) -> PathBuf {
    let up: PathBuf = key.components().skip(1).map(|_| "..").collect();
    up.join(STAGE).join(CURRENT).join(key)
}

/// The relative path of each file in a folder, if that exists.
fn keys_under(root: &Path) -> io::Result<Vec<PathBuf>> {
    let (mut keys, mut folders) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(folder) = folders.pop() {
        for entry in if_present(fs::read_dir(root.join(&folder)))?.into_iter().flatten() {
            let entry = entry?;
            let found = if entry.file_type()?.is_dir() { &mut folders } else { &mut keys };
            found.push(folder.join(entry.file_name()));
        }
    }
    Ok(keys)
}

fn link(leading_to: &Path, path: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(leading_to, path);
    #[cfg(not(unix))]
    Err(io::Error::new(ErrorKind::Unsupported, format!("cannot link {path:?} to {leading_to:?}")))
}

impl Amendment for DiskAmendment {
    fn has(&self, key: &str) -> io::Result<bool> {
        self.root.join(key).try_exists()
    }

    fn put(&self, key: &str, contents: &[u8]) -> io::Result<()> {
        self.stage(FILES, key, contents)
    }

    fn commit(self: Box<Self>, documents: &[(String, Vec<u8>)]) -> io::Result<()> {
        for (key, contents) in documents {
            self.stage(OLD, key, &fs::read(self.root.join(key))?)?;
            self.stage(NEW, key, contents)?;
        }
        sync::tree(&self.stage, self.lock.as_ref())?;
        self.deliver(FILES, &keys_under(&self.stage.join(FILES))?)?;

        let (current, keys) = (self.stage.join(CURRENT), documents.iter().map(|(key, _)| PathBuf::from(key)));
        if link(OLD.as_ref(), &current).is_err() {
            return self.deliver(NEW, &keys.collect::<Vec<_>>());
        }
        [&self.stage, &self.root].into_iter().try_for_each(|folder| sync::folder(folder))?;
        for key in keys {
            self.replace_by_link(&self.target(&key)?, &through_current(&key))?;
        }
        self.replace_by_link(&current, NEW.as_ref()).inspect_err(|_| _ = self.replace_by_link(&current, OLD.as_ref()))
    }
}

impl Drop for DiskAmendment {
    fn drop(&mut self) {
        // What is left reads the same.
        _ = self.tidy();
    }
}

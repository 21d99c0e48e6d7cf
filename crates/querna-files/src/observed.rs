//! Remembers which files and folders were looked at to open a table, to tell later whether it still stands for them.

use std::fs;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use crate::Stamp;

/// What has been looked at through one [`Access`](crate::Access).
#[derive(Default)]
pub struct Observed(Mutex<Notes>);

#[derive(Default)]
struct Notes {
    /// `None` once they can no longer show that nothing has changed.
    stamps: Option<Vec<(PathBuf, Stamp)>>,
    has_disk: bool,
    has_pipe: bool,
    has_server: bool,
}

impl Observed {
    pub(crate) fn started() -> Self {
        Self(Mutex::new(Notes { stamps: Some(Vec::new()), ..Notes::default() }))
    }

    pub(crate) fn saw(&self, path: &Path, stamp: Stamp) {
        let mut notes = self.0.lock();
        notes.has_disk = true;
        notes.has_pipe |= !stamp.is_file && !stamp.is_folder;
        match &mut notes.stamps {
            Some(stamps) if stamp.is_settled() => stamps.push((path.to_owned(), stamp)),
            stamps => *stamps = None,
        }
    }

    pub(crate) fn saw_server(&self) {
        self.0.lock().has_server = true;
    }

    /// Takes no more notes, so that a scan of a million chunks leaves none. From now on all counts as changed.
    pub fn stop(&self) {
        self.0.lock().stamps = None;
    }

    /// Whether all that was seen on a disk is surely as it was.
    pub fn is_unchanged(&self) -> bool {
        let is_same = |(path, stamp): &(PathBuf, Stamp)| {
            fs::metadata(path).is_ok_and(|now| Stamp::of(&now).is_untouched_since(stamp))
        };
        self.0.lock().stamps.as_ref().is_some_and(|stamps| stamps.iter().all(is_same))
    }

    /// Whether nothing was seen.
    pub fn is_empty(&self) -> bool {
        let notes = self.0.lock();
        !notes.has_disk && !notes.has_server
    }

    /// Whether a pipe was seen, which cannot be read again.
    pub fn has_pipe(&self) -> bool {
        self.0.lock().has_pipe
    }

    /// Whether a server was asked.
    pub fn has_server(&self) -> bool {
        self.0.lock().has_server
    }
}

//! Remembers which files and folders were looked at to open a table, to tell later whether it still stands for them.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::Stamp;

/// To ask a server whether anything has changed costs as much as to open the table again. So its replies count as
/// current for this long, which is enough for a query that runs as soon as it is made.
const REPLIES_LAST: Duration = Duration::from_millis(50);

/// The versions of the files and folders that were looked at.
#[derive(Debug, Default)]
pub struct Observed {
    stamps: Vec<(PathBuf, Stamp)>,
    /// Whether one of them was so young that it could change again and keep its stamp.
    has_unsettled: bool,
    has_pipe: bool,
    has_server: bool,
    ended: Option<Instant>,
}

impl Observed {
    /// Whether to look again would surely show the same.
    pub fn is_current(&self) -> bool {
        let is_same = |(path, stamp): &(PathBuf, Stamp)| {
            fs::metadata(path).is_ok_and(|now| Stamp::of(&now).is_untouched_since(stamp))
        };
        let is_recent = || self.ended.is_some_and(|ended| ended.elapsed() < REPLIES_LAST);
        !self.has_unsettled && (!self.has_server || is_recent()) && self.stamps.iter().all(is_same)
    }

    /// Whether a pipe was among them, which cannot be read again.
    pub fn has_pipe(&self) -> bool {
        self.has_pipe
    }
}

/// Takes notes until it is stopped, so that a scan of a million chunks leaves none.
#[derive(Default)]
pub(crate) struct Observer(Mutex<Option<Observed>>);

impl Observer {
    pub fn started() -> Self {
        Self(Mutex::new(Some(Observed::default())))
    }

    pub fn saw(&self, path: &Path, stamp: Stamp) {
        if let Some(observed) = &mut *self.0.lock() {
            observed.has_unsettled |= !stamp.is_settled();
            observed.has_pipe |= !stamp.is_file && !stamp.is_folder;
            observed.stamps.push((path.to_owned(), stamp));
        }
    }

    pub fn saw_server(&self) {
        if let Some(observed) = &mut *self.0.lock() {
            observed.has_server = true;
        }
    }

    pub fn stop(&self) -> Observed {
        Observed { ended: Some(Instant::now()), ..self.0.lock().take().unwrap_or_default() }
    }
}

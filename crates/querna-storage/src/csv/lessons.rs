//! What scans have found beyond the start of a file, for the next time that it is opened.
//!
//! To read every file twice would double the cost of the usual query. So types and quoting are judged by the first
//! rows, and a scan that meets something else leaves a lesson and fails with [`Error::Misjudged`], upon which the
//! statement is bound again. A lesson only says where to look, so one that has outlived its file does no harm.

use std::collections::BTreeMap;
use std::path::PathBuf;

use parking_lot::Mutex;
use querna_source::{Error, Failure};

use crate::files::TextFile;

/// More than this many, and all are forgotten.
const MOST_FILES: usize = 1 << 16;

/// By each file's path and length.
static LESSONS: Mutex<BTreeMap<(PathBuf, u64), Lessons>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Lessons {
    /// A value did not fit the type of the first rows.
    pub has_late_values: bool,
    /// The offset of a record that has backslashes before its quotes, or of one shortly before it.
    pub escapes_at: Option<u64>,
}

impl Lessons {
    pub fn of(text: &TextFile) -> Self {
        LESSONS.lock().get(&key(text)).copied().unwrap_or_default()
    }

    /// Notes a lesson, and gives the error that has it applied.
    pub fn learn(text: &TextFile, lesson: impl FnOnce(&mut Self), failure: Failure) -> Error {
        let mut all = LESSONS.lock();
        if all.len() > MOST_FILES {
            all.clear();
        }
        lesson(all.entry(key(text)).or_default());
        Error::Misjudged(failure)
    }
}

fn key(text: &TextFile) -> (PathBuf, u64) {
    (text.path().to_owned(), text.input.len())
}

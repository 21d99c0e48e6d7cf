//! Turns a path, a folder or a glob into files. Every file that is read comes from here.

use std::fs;
use std::path::{Path, PathBuf};

use hashbrown::HashSet;
use querna_files::{Access, Stamp, expand};
use querna_plan::Result;

use crate::Format;
use crate::error::{InFile, cannot_read};

/// The files that `pattern` stands for, in order of name: at least one. A file that exists is never taken for a glob.
pub(crate) fn find(pattern: &Path, format: Format, access: &Access) -> Result<Vec<PathBuf>> {
    let mut search = Search { format, access, found: Vec::new(), visited: HashSet::new() };
    let mut missing = "no file matches".to_owned();
    for path in expand(pattern, access).reading(pattern)? {
        if path.is_dir() {
            search.folder(&path)?;
            missing = format!("the folder holds no {} files", format.name());
        } else if path == pattern || !is_bookkeeping(&path) || Format::from_path(&path) == Some(format) {
            search.found.push(path);
        }
    }
    search.found.sort();
    search.found.dedup();
    if search.found.is_empty() { Err(cannot_read(pattern, missing)) } else { Ok(search.found) }
}

struct Search<'a> {
    format: Format,
    access: &'a Access,
    found: Vec<PathBuf>,
    /// Links can lead back to a folder.
    visited: HashSet<PathBuf>,
}

impl Search<'_> {
    fn folder(&mut self, folder: &Path) -> Result<()> {
        self.access.check(folder).reading(folder)?;
        if !self.visited.insert(folder.canonicalize().reading(folder)?) {
            return Ok(());
        }
        // If another folder takes its place meanwhile, the list may lack files of either.
        let stamp = Stamp::of(&folder.metadata().reading(folder)?);
        for entry in fs::read_dir(folder).reading(folder)? {
            let path = entry.reading(folder)?.path();
            if is_bookkeeping(&path) {
                continue;
            } else if path.is_dir() {
                self.folder(&path)?;
            } else if Format::from_path(&path) == Some(self.format) {
                self.access.check(&path).reading(&path)?;
                self.found.push(path);
            }
        }
        folder.metadata().and_then(|now| stamp.check(&now)).reading(folder)
    }
}

/// Whether this is hidden, or one of the `_SUCCESS` and `_temporary` that Spark and Hive keep beside data.
fn is_bookkeeping(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    name.starts_with(b".") || name.starts_with(b"_") && !name.contains(&b'=')
}

//! Turns a path, a folder or a glob into files.

use std::fs;
use std::path::{Path, PathBuf};

use hashbrown::HashSet;
use querna_plan::Result;

use crate::Format;
use crate::error::{InFile, cannot_read};

/// The files that `pattern` stands for, in order of name: at least one. A file that exists is never taken for a glob.
pub(crate) fn find(pattern: &Path, format: Format) -> Result<Vec<PathBuf>> {
    let mut search = Search { format, found: Vec::new(), visited: HashSet::new() };
    let missing = match (fs::metadata(pattern), pattern.to_str().filter(|text| text.contains(['*', '?', '[']))) {
        (Ok(metadata), _) if !metadata.is_dir() => return Ok(vec![pattern.to_owned()]),
        (Ok(_), _) => {
            search.folder(pattern)?;
            format!("the folder holds no {} files", format.name())
        }
        (Err(_), Some(glob)) => {
            search.glob(glob)?;
            "no file matches".to_owned()
        }
        (Err(error), None) => error.to_string(),
    };
    search.found.sort();
    search.found.dedup();
    if search.found.is_empty() { Err(cannot_read(pattern, missing)) } else { Ok(search.found) }
}

struct Search {
    format: Format,
    found: Vec<PathBuf>,
    /// Links can lead back to a folder.
    visited: HashSet<PathBuf>,
}

impl Search {
    fn glob(&mut self, glob: &str) -> Result<()> {
        // Hidden files include the unfinished output of writers, ours too.
        let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        for path in glob::glob_with(glob, options).reading(glob.as_ref())? {
            let path = path.reading(glob.as_ref())?;
            if path.is_dir() {
                self.folder(&path)?;
            } else if !is_bookkeeping(&path) || Format::from_path(&path) == Some(self.format) {
                self.found.push(path);
            }
        }
        Ok(())
    }

    fn folder(&mut self, folder: &Path) -> Result<()> {
        if !self.visited.insert(folder.canonicalize().reading(folder)?) {
            return Ok(());
        }
        for entry in fs::read_dir(folder).reading(folder)? {
            let path = entry.reading(folder)?.path();
            if is_bookkeeping(&path) {
                continue;
            } else if path.is_dir() {
                self.folder(&path)?;
            } else if Format::from_path(&path) == Some(self.format) {
                self.found.push(path);
            }
        }
        Ok(())
    }
}

/// Whether this is hidden, or one of the `_SUCCESS` and `_temporary` that Spark and Hive keep beside data.
fn is_bookkeeping(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    name.starts_with(b".") || name.starts_with(b"_") && !name.contains(&b'=')
}

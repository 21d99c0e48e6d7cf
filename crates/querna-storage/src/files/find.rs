//! Turns a path, a folder or a glob into files. Every file that is read comes from here.

use std::fs;
use std::path::{Path, PathBuf};

use hashbrown::HashSet;
use querna_files::{Access, Location, Preload, Stamp, preloading, shown};
use querna_source::Result;

use crate::Format;
use crate::error::{InFile, cannot_read};

/// The files that each pattern stands for, in order of name: at least one. A file that exists is never taken for a glob.
pub(crate) fn find(patterns: &[impl AsRef<Path>], format: Format, access: &Access) -> Result<Vec<Location>> {
    let matches = patterns.iter().map(|pattern| {
        let name = shown(pattern.as_ref());
        Ok((Location::matching(pattern.as_ref(), access).reading(&name)?, name))
    });
    let mut files = Vec::new();
    for (matches, pattern) in preloading(matches.collect::<Result<Vec<_>>>()?, |(all, _)| &all[0], Preload::Version) {
        let mut search = Search { format, access, found: Vec::new(), visited: HashSet::new() };
        let mut missing = "no file matches".to_owned();
        for place in matches {
            let path: &Path = place.path();
            if place.is_folder().reading(path)? {
                if place.is_remote() { search.remote_folder(&place) } else { search.folder(path) }?;
                missing = format!("the folder holds no {} files", format.name());
            } else if path == pattern
                || !is_bookkeeping(path)
                || place.is_remote() && !place.has_listing()
                || Format::from_path(path) == Some(format)
            {
                search.found.push(place);
            }
        }
        search.found.sort_by(|a, b| a.path().cmp(b.path()));
        search.found.dedup_by(|a, b| a.path() == b.path());
        if search.found.is_empty() {
            return Err(cannot_read(&pattern, missing));
        }
        files.append(&mut search.found);
    }
    Ok(files)
}

struct Search<'a> {
    format: Format,
    access: &'a Access,
    found: Vec<Location>,
    /// Links can lead back to a folder.
    visited: HashSet<PathBuf>,
}

impl Search<'_> {
    fn remote_folder(&mut self, folder: &Location) -> Result<()> {
        for object in folder.objects().reading(folder.path())? {
            let inside = object.path().strip_prefix(folder.path()).unwrap_or(object.path());
            if !inside.iter().any(|name| is_bookkeeping(name.as_ref()))
                && Format::from_path(inside) == Some(self.format)
            {
                self.found.push(object);
            }
        }
        Ok(())
    }

    fn folder(&mut self, folder: &Path) -> Result<()> {
        self.access.check(folder).reading(folder)?;
        if !self.visited.insert(folder.canonicalize().reading(folder)?) {
            return Ok(());
        }
        // If another folder takes its place meanwhile, the list may lack files of either.
        let stamp = Stamp::of(&folder.metadata().reading(folder)?);
        for entry in fs::read_dir(folder).reading(folder)? {
            self.access.checkpoint();
            let path = entry.reading(folder)?.path();
            if is_bookkeeping(&path) {
                continue;
            } else if Location::local(&path, self.access).is_folder().reading(&path)? {
                self.folder(&path)?;
            } else if Format::from_path(&path) == Some(self.format) {
                self.access.check(&path).reading(&path)?;
                self.found.push(Location::local(&path, self.access));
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

//! Expands globs one part at a time, so that no folder is listed without leave and no cycle of links is followed.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use glob::{MatchOptions, Pattern};

use crate::Access;
use crate::absence::{if_present, is_folder};

pub(crate) const WILDCARDS: [char; 3] = ['*', '?', '['];

/// The allowed files and folders that a path or a glob stands for, in order of name: at least one.
///
/// A path that exists is never taken for a glob.
pub(crate) fn expand(pattern: &Path, access: &Access) -> io::Result<Vec<PathBuf>> {
    match access.check_local(pattern).and_then(|()| fs::metadata(pattern)) {
        Ok(_) => return Ok(vec![pattern.to_owned()]),
        Err(error) if !pattern.to_str().is_some_and(|text| text.contains(WILDCARDS)) => return Err(error),
        Err(_) => {}
    }
    let mut paths = vec![PathBuf::new()];
    for part in pattern.components() {
        let text = part.as_os_str().to_string_lossy();
        paths = match part {
            Component::Normal(_) if text == "**" => with_subfolders(paths, access)?,
            Component::Normal(_) if text.contains(WILDCARDS) => {
                let pattern = Pattern::new(&text).map_err(io::Error::other)?;
                paths.iter().map(|folder| entries(folder, &pattern, access)).collect::<io::Result<Vec<_>>>()?.concat()
            }
            _ => paths.iter().map(|path| path.join(part)).collect(),
        };
        // Or else `*/../*/..` would multiply the paths at each step.
        if part == Component::ParentDir && paths.len() > 1 {
            paths.iter().try_for_each(|path| access.check_local(path))?;
            let mut seen = HashSet::new();
            paths = kept(paths, |path| Ok(if_present(path.canonicalize())?.is_some_and(|real| seen.insert(real))))?;
        }
    }
    paths.iter().try_for_each(|path| access.check_local(or_current(path)))?;
    paths = kept(paths, |path| Ok(if_present(path.symlink_metadata())?.is_some()))?;
    paths.sort();
    if paths.is_empty() { Err(io::Error::new(io::ErrorKind::NotFound, "no file matches")) } else { Ok(paths) }
}

fn kept(paths: Vec<PathBuf>, mut test: impl FnMut(&Path) -> io::Result<bool>) -> io::Result<Vec<PathBuf>> {
    paths.into_iter().filter_map(|path| test(&path).map(|passes| passes.then_some(path)).transpose()).collect()
}

fn or_current(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
}

/// What matches in a folder. Nothing does in a file.
fn entries(folder: &Path, pattern: &Pattern, access: &Access) -> io::Result<Vec<PathBuf>> {
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    access.check_local(or_current(folder))?;
    let mut found = Vec::new();
    if is_folder(or_current(folder))? {
        for entry in fs::read_dir(or_current(folder))? {
            access.checkpoint();
            let name = entry?.file_name();
            found.extend(pattern.matches_with(&name.to_string_lossy(), options).then(|| folder.join(name)));
        }
    }
    found.sort();
    Ok(found)
}

/// These folders and all under them, each by one path.
fn with_subfolders(mut folders: Vec<PathBuf>, access: &Access) -> io::Result<Vec<PathBuf>> {
    let any = Pattern::new("*").map_err(io::Error::other)?;
    let (mut seen, mut found) = (HashSet::new(), Vec::new());
    while !folders.is_empty() {
        for folder in std::mem::take(&mut folders) {
            access.check_local(or_current(&folder))?;
            if is_folder(or_current(&folder))? && seen.insert(or_current(&folder).canonicalize()?) {
                folders.extend(kept(entries(&folder, &any, access)?, is_folder)?);
                found.push(folder);
            }
        }
    }
    Ok(found)
}

//! Expands a glob one part at a time, so that no folder is listed without leave.

use std::ffi::OsStr;
use std::fs;
use std::path::{Component, Path, PathBuf};

use hashbrown::HashSet;
use querna_files::{Entry, EntryKind, Location, Wildcard, if_present};

use super::{Lister, is_hidden};
use crate::{InFile, Result};

/// A path that the parts so far stand for, with what is known of it.
#[derive(Default)]
struct Candidate {
    path: PathBuf,
    kind: Option<EntryKind>,
    entries: Option<Vec<Entry>>,
}

impl Candidate {
    fn at(path: PathBuf) -> Self {
        Self { path, ..Self::default() }
    }
}

impl Lister<'_> {
    /// The files and folders on a disk that a glob stands for, each with whether it is a folder.
    ///
    /// A match that is not allowed is an error, since to leave it out would give part of a table.
    pub(super) fn expand(&self, glob: &Path) -> Result<Vec<(PathBuf, bool)>> {
        let mut candidates = vec![Candidate::default()];
        for part in glob.components() {
            candidates = match part {
                Component::Normal(part) if part == "**" => {
                    let folders = self.walk(candidates.into_iter().map(|candidate| candidate.path).collect())?;
                    let kind = Some(EntryKind::Folder);
                    folders.into_iter().map(|it| Candidate { path: it.path, kind, entries: Some(it.entries) }).collect()
                }
                Component::Normal(part) if Wildcard::is_in(part) => self.matching(candidates, part, glob)?,
                _ => candidates.iter().map(|candidate| Candidate::at(candidate.path.join(part))).collect(),
            };
            // Or else `*/../*/..` would multiply the paths at each step.
            if part == Component::ParentDir && candidates.len() > 1 {
                candidates = self.distinct_folders(candidates, glob)?;
            }
        }
        let examined = self.in_parallel(candidates, |Candidate { path, kind, .. }| {
            let kind = kind.map_or_else(|| self.examine(&path), |kind| Ok(Some(kind)))?;
            Ok(kind.map(|kind| (path, kind == EntryKind::Folder)))
        })?;
        Ok(examined.into_iter().flatten().collect())
    }

    /// What matches `part` in those of the candidates that are folders.
    fn matching(&self, mut candidates: Vec<Candidate>, part: &OsStr, glob: &Path) -> Result<Vec<Candidate>> {
        let wildcard = Wildcard::new(part).reading(glob)?;
        candidates.retain(|candidate| candidate.kind != Some(EntryKind::File));
        let matches = self.in_parallel(candidates, |Candidate { path: folder, entries, .. }| {
            let entries = entries.map_or_else(|| self.entries(&folder), |entries| Ok(Some(entries)))?;
            let entries = entries.into_iter().flatten().filter(|entry| stands_for(part, &wildcard, &entry.name));
            let candidate = |entry: Entry| {
                let path = folder.join(entry.name);
                let is_link = entry.kind == EntryKind::Link;
                let kind = if is_link { self.access.follow(&path).reading(&path)? } else { entry.kind };
                Ok(Candidate { path, kind: Some(kind), entries: None })
            };
            entries.map(candidate).collect::<Result<Vec<_>>>()
        })?;
        Ok(matches.into_iter().flatten().collect())
    }

    fn distinct_folders(&self, candidates: Vec<Candidate>, glob: &Path) -> Result<Vec<Candidate>> {
        let (mut seen, mut distinct) = (HashSet::new(), Vec::new());
        for candidate in candidates {
            self.access.check(&candidate.path).reading(glob)?;
            if if_present(candidate.path.canonicalize()).reading(glob)?.is_some_and(|real| seen.insert(real)) {
                distinct.push(candidate);
            }
        }
        Ok(distinct)
    }

    /// What is at a path whose last parts had no wildcard.
    fn examine(&self, path: &Path) -> Result<Option<EntryKind>> {
        let found = self.access.check(path).and_then(|()| if_present(fs::symlink_metadata(path))).reading(path)?;
        Ok(match found {
            Some(found) if found.is_symlink() => Some(self.access.follow(path).reading(path)?),
            Some(found) => Some(if found.is_dir() { EntryKind::Folder } else { EntryKind::File }),
            None => None,
        })
    }
}

/// Only a part that starts as a hidden name does, such as `_*`, stands for one.
fn stands_for(part: &OsStr, wildcard: &Wildcard, name: &OsStr) -> bool {
    wildcard.matches(name) && (!is_hidden(name) || is_hidden(part))
}

/// The folder that a glob starts from.
pub(super) fn base(glob: &Path) -> &Path {
    glob.ancestors().find(|folder| !Wildcard::is_in(folder)).unwrap_or(Path::new(""))
}

/// What a URL stands for: itself, or as a glob its matches that are not hidden.
pub(super) fn on_server(url: &Location, notice: &dyn Fn(&Location)) -> std::io::Result<Vec<Location>> {
    let mut matches = url.clone().matches_on_server(notice)?;
    let base = base(url.path());
    let hidden_parts = url.path().iter().filter(|part| is_hidden(part));
    let hidden_parts = hidden_parts.map(Wildcard::new).collect::<std::io::Result<Vec<_>>>()?;
    let is_meant = |name: &OsStr| !is_hidden(name) || hidden_parts.iter().any(|part| part.matches(name));
    matches.retain(|found| {
        found.path() == url.path() || found.path().strip_prefix(base).map_or(true, |rest| rest.iter().all(is_meant))
    });
    Ok(matches)
}

//! Lists the folders under a folder on a disk, level by level and in parallel.
//!
//! Symbolic links are followed, unless they lead back up. A folder that several paths reach is read once for each
//! partition that it stands for: `day=2 -> day=1` repeats the rows of day 1 as day 2, and `latest -> day=1` adds none.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use hashbrown::{HashMap, HashSet};
use querna_files::{Entry, EntryKind};

use super::{Lister, is_hidden};
use crate::fileset::partitions;
use crate::{Failure, FailureKind, InFile, Result};

/// Links named as partitions could otherwise double the paths at each level.
const MOST_PATHS_TO_A_FOLDER: usize = 10_000;

/// The `key=value` folders of a path.
type Partition = BTreeSet<(String, String)>;

/// A folder and what it holds.
pub(super) struct Folder {
    pub path: PathBuf,
    pub entries: Vec<Entry>,
    /// Whether a link led here from where the walk began.
    is_linked: bool,
}

impl Lister<'_> {
    /// Those of `roots` that are folders, and all folders under them that are not hidden.
    pub(super) fn walk(&self, roots: Vec<PathBuf>) -> Result<Vec<Folder>> {
        let mut level: Vec<_> = roots.into_iter().map(|root| (root, false)).collect();
        let (mut found, mut followed) = (Vec::new(), Followed::default());
        while !level.is_empty() {
            let listed = self.in_parallel(std::mem::take(&mut level), |(path, is_linked)| {
                Ok(self.entries(&path)?.map(|entries| Folder { path, entries, is_linked }))
            })?;
            for mut folder in listed.into_iter().flatten() {
                let may_be_folder = |entry: &&mut Entry| entry.kind != EntryKind::File && !is_hidden(&entry.name);
                for entry in folder.entries.iter_mut().filter(may_be_folder) {
                    let (path, is_link) = (folder.path.join(&entry.name), entry.kind == EntryKind::Link);
                    if is_link {
                        entry.kind = self.access.follow(&path).reading(&path)?;
                    }
                    if entry.kind == EntryKind::Folder && (!is_link || followed.admits(&path).reading(&path)?) {
                        level.push((path, folder.is_linked || is_link));
                    }
                }
                found.push(folder);
            }
        }
        if followed.0.is_empty() { Ok(found) } else { without_aliases(found) }
    }
}

/// The partitions that each folder has been entered as, through links.
#[derive(Default)]
struct Followed(HashMap<PathBuf, HashSet<Partition>>);

impl Followed {
    fn admits(&mut self, link: &Path) -> io::Result<bool> {
        let target = real(link)?;
        for above in link.ancestors().skip(1) {
            if real(above)?.starts_with(&target) {
                return Ok(false);
            }
        }
        let partitions = self.0.entry(target).or_default();
        if partitions.len() == MOST_PATHS_TO_A_FOLDER {
            let cause = format!("links lead to this folder by more than {MOST_PATHS_TO_A_FOLDER} paths");
            return Err(io::Error::other(Failure::new(FailureKind::TooLarge, cause)));
        }
        Ok(partitions.insert(partition(link)))
    }
}

fn real(path: &Path) -> io::Result<PathBuf> {
    Path::new(".").join(path).canonicalize()
}

fn partition(folder: &Path) -> Partition {
    partitions::pairs(folder).map(|(key, value)| (key.to_lowercase(), value.to_owned())).collect()
}

/// Drops each path to a folder that says no more about its partition than another does.
fn without_aliases(mut folders: Vec<Folder>) -> Result<Vec<Folder>> {
    let mut paths_to: HashMap<PathBuf, Vec<(Partition, usize)>> = HashMap::new();
    for (number, Folder { path, .. }) in folders.iter().enumerate() {
        paths_to.entry(real(path).reading(path)?).or_default().push((partition(path), number));
    }
    let mut is_kept = vec![false; folders.len()];
    for mut paths in paths_to.into_values() {
        paths.sort_by_key(|(partition, number)| (std::cmp::Reverse(partition.len()), folders[*number].is_linked));
        let mut kept: Vec<Partition> = Vec::new();
        for (partition, number) in paths {
            is_kept[number] = !kept.iter().any(|fuller| partition.is_subset(fuller));
            kept.extend(is_kept[number].then_some(partition));
        }
    }
    let mut is_kept = is_kept.into_iter();
    folders.retain(|_| is_kept.next() == Some(true));
    Ok(folders)
}

//! Finds the files of a log that make up one version, and plays them through.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use hashbrown::HashMap;
use querna_files::{Location, Preload};
use querna_source::fileset::{names_in, open_each};
use querna_source::{Failure, FailureKind, InFile, Result, Workers};

use super::actions::{self, Action, Add, DeletionVector, Metadata, Protocol};
use super::resolve;

/// A table at one version.
#[derive(Default)]
pub(super) struct State {
    pub protocol: Option<Protocol>,
    pub metadata: Option<Box<Metadata>>,
    /// In the order in which they were added.
    pub files: Vec<(Location, Add)>,
}

pub(super) fn replay(table: &Location, version: Option<i64>, workers: &dyn Workers) -> Result<State> {
    let log = table.join("_delta_log");
    let names = names_in(&log).reading(log.path())?;
    let (checkpoint, commits) = segment(&names, version).map_err(|failure| failure.reading(table.path()))?;
    let read = |files| open_each(files, |file| file, Preload::Start, workers, |file| actions::read(&file));
    let mut parts = read(checkpoint.iter().chain(&commits).map(|name| log.join(name)).collect())?;
    let commits = parts.split_off(checkpoint.len());
    let sidecars = parts.iter().flatten().filter_map(|action| action.sidecar.as_ref());
    let sidecars = sidecars.map(|sidecar| resolve(&log.join("_sidecars"), &sidecar.path).reading(log.path()));
    parts.extend(read(sidecars.collect::<Result<_>>()?)?);
    parts.iter_mut().flatten().for_each(|action| action.remove = None);

    let mut replay = Replay::default();
    for actions in parts.into_iter().chain(commits) {
        replay.apply(table, actions).reading(log.path())?;
    }
    Ok(State { files: replay.added.into_iter().flatten().collect(), ..replay.state })
}

#[derive(Default)]
struct Replay {
    state: State,
    /// `None` for each that is gone again.
    added: Vec<Option<(Location, Add)>>,
    latest: HashMap<Arc<Path>, usize>,
}

impl Replay {
    /// A commit may remove a file and add it again with another deletion vector, in either order.
    fn apply(&mut self, table: &Location, actions: Vec<Action>) -> std::io::Result<()> {
        for remove in actions.iter().filter_map(|action| action.remove.as_ref()) {
            if let Some(&place) = self.latest.get(resolve(table, &remove.path)?.path()) {
                let id = remove.deletion_vector.as_ref().map(DeletionVector::id);
                self.added[place].take_if(|(_, add)| add.deletion_vector.as_ref().map(DeletionVector::id) == id);
            }
        }
        for Action { add, meta_data, protocol, .. } in actions {
            self.state.metadata = meta_data.or(self.state.metadata.take());
            self.state.protocol = protocol.or(self.state.protocol.take());
            if let Some(add) = add {
                let location = resolve(table, &add.path)?;
                if let Some(earlier) = self.latest.insert(location.path().clone(), self.added.len()) {
                    self.added[earlier] = None;
                }
                self.added.push(Some((location, add)));
            }
        }
        Ok(())
    }
}

/// The names of the last whole checkpoint up to a version, and of the commits from there.
fn segment(names: &[String], wanted: Option<i64>) -> Result<(Vec<&str>, Vec<&str>), Failure> {
    let mut commits = BTreeMap::new();
    // By version and number of parts.
    let mut checkpoints: BTreeMap<(i64, usize), Vec<&str>> = BTreeMap::new();
    for name in names {
        let pieces: Vec<_> = name.split('.').collect();
        let Some(version) = pieces[0].parse().ok().filter(|_| pieces[0].len() == 20) else { continue };
        match pieces[1..] {
            ["json"] => _ = commits.insert(version, name.as_str()),
            ["checkpoint", "parquet"] | ["checkpoint", _, "parquet" | "json"] => {
                checkpoints.insert((version, 1), vec![name]);
            }
            ["checkpoint", _, parts, "parquet"] if let Ok(parts) = parts.parse() => {
                checkpoints.entry((version, parts)).or_default().push(name);
            }
            _ => {}
        }
    }
    checkpoints.retain(|(_, parts), names| names.len() == *parts);
    let latest = commits.keys().chain(checkpoints.keys().map(|(version, _)| version)).max().copied();
    let latest = latest
        .ok_or_else(|| Failure::new(FailureKind::Io, "it is no Delta Lake table: it has no commits in _delta_log"))?;
    let version = wanted.unwrap_or(latest);
    if !(0..=latest).contains(&version) {
        return Err(Failure::invalid(format!("it has no version {version}; its latest is {latest}")));
    }
    let checkpoint = checkpoints.into_iter().rfind(|((at, _), _)| *at <= version);
    let (before, mut checkpoint) = checkpoint.map_or((-1, Vec::new()), |((at, _), names)| (at, names));
    checkpoint.sort_unstable();
    let commit = |at: i64| {
        let missing = || Failure::damaged(format!("its log lacks commit {}, which version {version} needs", at + 1));
        commits.get(&(at + 1)).copied().ok_or_else(missing)
    };
    Ok((checkpoint, (before..version).map(commit).collect::<Result<_, _>>()?))
}

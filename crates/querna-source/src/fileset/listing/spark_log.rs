//! The log that Spark's streaming file sink keeps of the files that it has committed.
//!
//! Each batch has a file named by its number, with the line `v1` and then a line of JSON for each file. Every so often
//! a batch is `N.compact`, and repeats all that came before.

use std::collections::{BTreeMap, BTreeSet};

use querna_files::Location;
use serde::Deserialize;

use crate::fileset::partitions::unescape;
use crate::fileset::{contents, names_in};
use crate::{Cause, Failure, InFile, Result};

pub(super) const FOLDER: &str = "_spark_metadata";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    /// A URL, from where the table was when it was written.
    path: String,
    #[serde(default)]
    is_dir: bool,
    action: String,
}

/// The files of a table that a stream has written.
pub(super) fn files(table: &Location) -> Result<Vec<Location>> {
    let log = table.join(FOLDER);
    let mut keys = BTreeSet::new();
    for name in current_batches(&log).reading(log.path())? {
        let batch = log.join(&name);
        apply(&batch, table, &mut keys).reading(batch.path())?;
    }
    Ok(keys.iter().map(|key| table.join(key)).collect())
}

/// The names of the last compacted batch and of all after it.
fn current_batches(log: &Location) -> Result<Vec<String>, Cause> {
    let names = names_in(log)?;
    let numbered = |name: String| Some((name.trim_end_matches(".compact").parse::<u64>().ok()?, name));
    let mut batches: BTreeMap<_, _> = names.into_iter().filter_map(numbered).collect();
    let last_compacted = batches.iter().rfind(|(_, name)| name.ends_with(".compact"));
    let first = last_compacted.map_or(0, |(number, _)| *number);
    let batches = batches.split_off(&first);
    match (first..=u64::MAX).zip(batches.keys()).find(|(expected, found)| expected != *found) {
        Some((missing, _)) => Err(format!("batch {missing} of the log is missing").into()),
        None => Ok(batches.into_values().collect()),
    }
}

fn apply(batch: &Location, table: &Location, keys: &mut BTreeSet<String>) -> Result<(), Cause> {
    let text = String::from_utf8(contents(batch)?)?;
    let mut lines = text.lines();
    match lines.next() {
        Some("v1") => {}
        Some(version) if version.starts_with('v') => {
            return Err(Failure::unsupported(format!("version {version:?} of the log is not supported")).into());
        }
        _ => return Err("it does not start with its version".into()),
    }
    for line in lines.filter(|line| !line.is_empty()) {
        let Line { path, is_dir, action } = serde_json::from_str(line)?;
        let key = key_in(table, &unescape(&path));
        match action.as_str() {
            _ if is_dir => {}
            "add" => _ = keys.insert(key),
            "delete" => _ = keys.remove(&key),
            _ => return Err(Failure::unsupported(format!("the action {action:?} is not supported")).into()),
        }
    }
    Ok(())
}

/// A file's path within the table, which may have moved since: its name, under its partitions.
fn key_in(table: &Location, written: &str) -> String {
    let mut parts = written.rsplit('/');
    let name = parts.next();
    let is_partition = |part: &&str| part.contains('=') && table.path().file_name().is_none_or(|own| own != *part);
    let mut parts: Vec<_> = name.into_iter().chain(parts.take_while(is_partition)).collect();
    parts.reverse();
    parts.join("/")
}

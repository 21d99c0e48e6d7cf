//! The logs of Delta Lake and Iceberg tables.
//!
//! A log is read into a [`Snapshot`]: columns, files, what is known of their values, and
//! their deleted rows. From there on the table is a set of Parquet files like any other.

#[cfg(feature = "delta")]
mod delta;
#[cfg(feature = "iceberg")]
mod iceberg;
mod parquet;
mod vector;

use std::sync::Arc;

use querna_files::Location;
use querna_source::fileset::{FileSet, SetOptions, Snapshot};
use querna_source::{Options, Result, Workers};
use querna_storage::Format;

/// `delta_scan`: the table in a folder, now or as of the option `version`.
#[cfg(feature = "delta")]
pub fn delta_table(folder: &Location, mut options: Options, workers: &dyn Workers) -> Result<Arc<FileSet>> {
    let version = options.integer("version")?;
    file_set("delta_scan", options, || delta::snapshot(folder, version, workers))
}

/// `iceberg_scan`: the table of a folder or of a metadata file, now or as of the option `snapshot_from_id`.
#[cfg(feature = "iceberg")]
pub fn iceberg_table(place: &Location, mut options: Options, workers: &dyn Workers) -> Result<Arc<FileSet>> {
    // A table that has moved is always followed.
    options.flag("allow_moved_paths")?;
    let snapshot_id = options.integer("snapshot_from_id")?;
    file_set("iceberg_scan", options, || iceberg::snapshot(place, snapshot_id, workers))
}

fn file_set(function: &str, mut options: Options, snapshot: impl FnOnce() -> Result<Snapshot>) -> Result<Arc<FileSet>> {
    let set_options = SetOptions::take(&mut options)?;
    options.finish(function)?;
    Ok(Arc::new(FileSet::logged(Format::Parquet.reader(Options::new()), snapshot()?, set_options)))
}

//! The logs of Delta Lake and Iceberg tables.
//!
//! A log is read into a [`Snapshot`](querna_source::fileset::Snapshot): columns, files, what is known of their values, and
//! their deleted rows. From there on the table is a set of Parquet files like any other.

#[cfg(feature = "delta")]
mod delta;
#[cfg(feature = "iceberg")]
mod iceberg;
mod parquet;
mod vector;

use std::sync::Arc;

use querna_files::Location;
use querna_source::fileset::{FileSet, SetOptions};
use querna_source::{Options, Result, Workers};

/// `delta_scan`: the table in a folder, now or as of the option `version`.
#[cfg(feature = "delta")]
pub fn delta_table(folder: &Location, mut options: Options, workers: &dyn Workers) -> Result<Arc<FileSet>> {
    let version = options.integer("version")?;
    let options = set_options("delta_scan", options)?;
    Ok(Arc::new(FileSet::logged(parquet::reader(), delta::snapshot(folder, version, workers)?, options)))
}

/// `iceberg_scan`: the table of a folder or of a metadata file, now or as of the option `snapshot_from_id`.
#[cfg(feature = "iceberg")]
pub fn iceberg_table(place: &Location, mut options: Options, workers: &dyn Workers) -> Result<Arc<FileSet>> {
    // A table that has moved is always followed.
    options.flag("allow_moved_paths")?;
    let snapshot_id = options.integer("snapshot_from_id")?;
    let options = set_options("iceberg_scan", options)?;
    let manifests = Arc::new(iceberg::ManifestList::open(place, snapshot_id)?);
    FileSet::of_manifests(parquet::reader(), manifests, options, workers).map(Arc::new)
}

fn set_options(function: &str, mut options: Options) -> Result<SetOptions> {
    let set_options = SetOptions::take(&mut options)?;
    options.finish(function)?;
    Ok(set_options)
}

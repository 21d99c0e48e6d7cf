//! Tables with a log: Delta Lake and Iceberg.

use std::sync::Arc;

use querna_files::{Access, Location, shown};
use querna_source::fileset::{FileSet, TableLog, referenced};
use querna_source::{InFile, Options, Result, Workers};

use super::{Arguments, Found, wrong};

/// `delta_scan` and `iceberg_scan`.
pub(super) fn scan(log: TableLog, mut arguments: Arguments) -> Result<Found> {
    let (access, workers) = (arguments.access, arguments.workers);
    let [path] = &arguments.take_paths()?[..] else {
        return Err(wrong(format!("{} takes one path", arguments.function)));
    };
    Found::of_files(open(log, &place(path, access)?, arguments.into_options()?, workers)?, access, workers)
}

/// The table at a path, if that is a folder with a log.
pub(super) fn find(path: &str, options: &Options, access: &Access, workers: &dyn Workers) -> Result<Option<Found>> {
    let folder = place(path, access)?;
    let Some(log) = TableLog::of(&folder)? else { return Ok(None) };
    Found::of_files(open(log, &folder, options.clone(), workers)?, access, workers).map(Some)
}

fn place(path: &str, access: &Access) -> Result<Location> {
    // Catalogs give a table on a disk as a `file:` URI.
    referenced(&Location::local("".as_ref(), access), path).reading(&shown(path.as_ref()))
}

#[cfg_attr(not(any(feature = "delta", feature = "iceberg")), expect(unused_variables))]
fn open(log: TableLog, place: &Location, options: Options, workers: &dyn Workers) -> Result<Arc<FileSet>> {
    match log {
        #[cfg(feature = "delta")]
        TableLog::Delta => querna_lakes::delta_table(place, options, workers),
        #[cfg(feature = "iceberg")]
        TableLog::Iceberg => querna_lakes::iceberg_table(place, options, workers),
        #[cfg(not(all(feature = "delta", feature = "iceberg")))]
        _ => {
            let feature = format!("{log:?}").to_lowercase();
            let cause = format!("this build lacks querna's cargo feature \"{feature}\"");
            Err(querna_source::Failure::unsupported(cause)).reading(place.path())
        }
    }
}

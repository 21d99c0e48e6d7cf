//! The files that a log or an index names, and the small ones that it is made of.

use std::io::{self, ErrorKind};
use std::path::Path;

use querna_files::{Location, if_present, is_url};

/// The place of an absolute path or a URL that stands in the file `index`. It must be allowed, as any other.
///
/// What lies on a server never leads to this machine's disk.
pub fn referenced(index: &Location, target: &str) -> io::Result<Location> {
    let after_scheme = target.strip_prefix("file:").map(|rest| rest.strip_prefix("//").unwrap_or(rest));
    let path = Path::new(after_scheme.map_or(target, |rest| rest.strip_prefix("localhost").unwrap_or(rest)));
    if index.is_remote() && !is_url(path) {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "it lies on a server, and names a file on a disk"));
    }
    Location::new(path, index.access())
}

/// All bytes of a file.
pub fn contents(file: &Location) -> io::Result<Vec<u8>> {
    let file = file.open()?;
    file.checked_bytes_at(0, file.len())
}

/// All bytes of a file, if it is there.
pub fn contents_if_present(file: &Location) -> io::Result<Option<Vec<u8>>> {
    if_present(contents(file))
}

/// The names in a folder on a disk or a server, which has none if it is missing.
pub fn names_in(folder: &Location) -> io::Result<Vec<String>> {
    if folder.is_remote() {
        return folder.names();
    }
    let entries = folder.access().entries(folder.path())?.into_iter().flatten();
    Ok(entries.filter_map(|entry| entry.name.into_string().ok()).collect())
}

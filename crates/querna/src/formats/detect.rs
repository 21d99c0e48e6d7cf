//! The format of a path that names no reader: by its first bytes if it is binary, by its marker files if it is a
//! folder, and by its extension if it is text.

use std::path::Path;

use querna_files::{Access, Location, Wildcard, is_url, shown};
use querna_source::fileset::{Folders, Listing, Verdict};
use querna_source::{Result, Workers};
use querna_storage::Format;

use super::{arrays, wrong};

/// The format that a path's extension stands for. Its reader is `read_` and its name.
pub(super) fn by_name(path: &Path) -> Option<&'static str> {
    Format::from_path(path).map(Format::name).or_else(|| arrays::format_of(path))
}

/// The format to try first. The reader of a binary format checks the bytes itself, so its extension is taken on trust.
pub(super) fn guess(path: &Path, access: &Access, workers: &dyn Workers) -> Result<Option<&'static str>> {
    if path.as_os_str().is_empty() {
        return Ok(None);
    } else if !is_url(path) && !access.allows(path) {
        // Any reader refuses it, and none may look at it first. A bare word is more likely a misspelled table.
        return Ok(path.to_string_lossy().contains(['.', '/', '\\']).then_some("parquet"));
    }
    match by_name(&shown(path)) {
        Some(text @ ("csv" | "json")) if !is_url(path) => return Ok(by_bytes(path, access).or(Some(text))),
        Some(format) => return Ok(Some(format)),
        None => {}
    }
    if !Wildcard::is_in(&*shown(path)) {
        return unnamed(path, access);
    }
    match Listing::of(&[path], Folders::Stores, access, workers) {
        Ok(Listing { files, .. }) => match files.iter().find_map(|file| by_name(file.path())) {
            None => unnamed(files[0].path(), access),
            named => Ok(named),
        },
        Err(_) if !path.to_string_lossy().contains('/') => Ok(None),
        Err(error) => Err(error),
    }
}

/// The format to try once the first has failed: that of a file's bytes, or the one that a folder's files name.
pub(super) fn second_guess(path: &Path, access: &Access, workers: &dyn Workers) -> Option<&'static str> {
    let by_contents = || {
        let all = Listing::of(&[path], Folders::Of("data", &|_| Verdict::Data), access, workers).ok()?.files;
        let mut formats = all.iter().filter_map(|file| Format::from_path(file.path()));
        formats.next().filter(|first| formats.all(|other| other == *first)).map(Format::name)
    };
    by_bytes(path, access).or_else(|| by_name(&shown(path)).is_none().then(by_contents)?)
}

/// The format of something whose extension tells nothing. A plain folder most often holds Parquet.
fn unnamed(path: &Path, access: &Access) -> Result<Option<&'static str>> {
    if !is_url(path) {
        return Ok(if Path::new(".").join(path).is_dir() { Some("parquet") } else { by_bytes(path, access) });
    }
    // The reader says what is wrong with a URL.
    let Ok(place) = Location::new(path, access) else { return Ok(Some("parquet")) };
    if arrays::is_zarr_store(&place)? {
        return Ok(Some("zarr"));
    } else if place.has_listing() && place.is_folder().unwrap_or(true) {
        return Ok(Some("parquet"));
    }
    let name = place.path().display();
    let unknown =
        || wrong(format!("'{name}' is no folder, and its extension names no format; call a reader, such as read_csv"));
    by_bytes(path, access).map(Some).ok_or_else(unknown)
}

/// The binary format that a file's bytes show. Its reader reports whatever keeps them from being read.
fn by_bytes(path: &Path, access: &Access) -> Option<&'static str> {
    const HDF5: &[u8] = b"\x89HDF\r\n\x1a\n";
    let place = Location::new(path, access).ok()?;
    // To open a pipe would take its bytes, or end its writer.
    let file = place
        .check()
        .and_then(|()| place.stamp())
        .ok()
        .filter(|stamp| stamp.is_file)
        .and_then(|_| place.open().ok())?;
    let has_at = |offset: u64, mark: &[u8]| file.bytes_at(offset, mark.len() as u64).is_ok_and(|bytes| bytes == mark);
    match &file.bytes_at(0, 8).ok()?[..] {
        // Text may start with these too.
        mark @ [b'P', b'A', b'R', ..] if has_at(file.len() - 4, &mark[..4]) => Some("parquet"),
        [b'F', b'E', b'A', b'1', ..] if has_at(file.len() - 4, b"FEA1") => Some("arrow"),
        b"ARROW1\0\0" | [0xFF, 0xFF, 0xFF, 0xFF, ..] => Some("arrow"),
        HDF5 | [b'C', b'D', b'F', 1 | 2 | 5, ..] => Some("hdf5"),
        // HDF5 may follow a block of the user's, as it does in MATLAB's files.
        _ if by_name(path).is_none() && (9..=16).any(|power| has_at(1 << power, HDF5)) => Some("hdf5"),
        _ => None,
    }
}

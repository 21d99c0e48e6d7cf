//! One input as a table's files, so that a store's metadata and chunks change together.
//!
//! ```text
//! delim => ';'            the reader's options, if any
//! --file t.csv/a.csv      a path, whose first part names the table
//! a;b                     the file, up to the line break before the next
//! ```
//!
//! A changed HDF5 structure would fail its checksum and reach no decoder. So a seed has a marker and the structure's
//! length in place of each checksum, and the sums are computed as the file is written.

use std::path::{Component, Path};

use rust_hdf5::format::checksum::checksum_metadata;

const SEPARATOR: &[u8] = b"\n--file ";
/// Marks the checksum of the bytes before it.
const SUM: [u8; 2] = [0xF5, 0xEE];
/// Marks the checksum of the fractal heap's block around it, in which it counts as zero.
const BLOCK_SUM: [u8; 2] = [0xF5, 0xEF];

pub struct Bundle<'a> {
    pub options: &'a str,
    pub table: &'a str,
    pub files: Vec<(&'a str, Vec<u8>)>,
}

impl<'a> Bundle<'a> {
    pub fn parse(input: &'a [u8]) -> Option<Self> {
        let mut parts = split(input);
        let options = str::from_utf8(parts.next()?).ok()?;
        let file = |part: &'a [u8]| {
            let end = part.iter().position(|&byte| byte == b'\n')?;
            let name = str::from_utf8(&part[..end]).ok().filter(|name| is_plain(name))?;
            let contents = part[end + 1..].to_vec();
            Some((name, if name.ends_with(".h5") || name.ends_with(".nc") { sealed(contents) } else { contents }))
        };
        let files: Vec<_> = parts.map(file).collect::<Option<_>>()?;
        Some(Self { options, table: files.first()?.0.split('/').next()?, files })
    }
}

fn split(input: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = Some(input);
    std::iter::from_fn(move || {
        let bytes = rest?;
        let end = (0..bytes.len()).find(|&at| bytes[at] == b'\n' && bytes[at..].starts_with(SEPARATOR));
        rest = end.map(|end| &bytes[end + SEPARATOR.len()..]);
        Some(&bytes[..end.unwrap_or(bytes.len())])
    })
}

/// Whether a path stays inside its folder, and needs no quoting in SQL.
fn is_plain(name: &str) -> bool {
    name.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-=%/".contains(letter))
        && Path::new(name).components().all(|part| matches!(part, Component::Normal(_)))
}

fn sealed(mut file: Vec<u8>) -> Vec<u8> {
    for at in 0..file.len().saturating_sub(3) {
        let len = || usize::from(u16::from_le_bytes([file[at + 2], file[at + 3]]));
        let covered = match [file[at], file[at + 1]] {
            SUM => at.checked_sub(len()).map(|start| start..at),
            BLOCK_SUM => file[..at].windows(4).rposition(|bytes| bytes == b"FHDB").map(|start| start..start + len()),
            _ => None,
        };
        if let Some(covered) = covered.filter(|covered| covered.end <= file.len()) {
            file[at..at + 4].fill(0);
            let sum = checksum_metadata(&file[covered]);
            file[at..at + 4].copy_from_slice(&sum.to_le_bytes());
        }
    }
    file
}

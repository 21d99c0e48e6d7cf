//! The keys and values of a Zarr store, in a folder or a zip file.
//!
//! Only "not found" means absent. Any other failure is an error, or an unreadable folder would look like fill.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use libdeflater::Decompressor;
use querna_files::{Access, Stamp};
use rawzip::{CompressionMethod, FileReader, ReaderAt, ZipArchive, ZipArchiveEntryWayfinder};

use crate::codec::inflate;
use crate::error::{Fault, ensure, fault};
use crate::positioned::PositionedFile;

/// The keys that mark a group or an array.
pub(super) const MARKERS: [&str; 4] = ["zarr.json", ".zgroup", ".zarray", ".zmetadata"];

pub(super) struct Store {
    root: PathBuf,
    access: Access,
    /// The version of the zip file, or which folder it is.
    stamp: Stamp,
    opened: SystemTime,
    zip: Option<Zip>,
}

struct Zip {
    archive: ZipArchive<FileReader>,
    members: BTreeMap<String, Member>,
}

pub(super) struct Member {
    place: ZipArchiveEntryWayfinder,
    method: CompressionMethod,
    checksum: u32,
}

/// Which bytes of a value to read.
#[derive(Clone, Copy)]
pub(super) enum Part {
    Whole,
    Range { offset: u64, len: u64 },
    Last(u64),
}

impl Part {
    /// The offset and length of this part in a value of `total` bytes.
    fn locate(self, total: u64) -> Result<(u64, u64), Fault> {
        let (offset, len) = match self {
            Self::Whole => (0, total),
            Self::Range { offset, len } => (offset, len),
            Self::Last(len) => (total.saturating_sub(len), len),
        };
        ensure!(offset.saturating_add(len) <= total, "it has {total} bytes, too few for {len} at offset {offset}");
        Ok((offset, len))
    }

    pub fn cut(self, bytes: Vec<u8>) -> Result<Vec<u8>, Fault> {
        let (offset, len) = self.locate(bytes.len() as u64)?;
        Ok(if len == bytes.len() as u64 { bytes } else { bytes[offset as usize..][..len as usize].to_vec() })
    }
}

impl Zip {
    fn open(file: fs::File) -> Result<Self, Fault> {
        let mut buffer = vec![0; rawzip::RECOMMENDED_BUFFER_SIZE];
        let archive = ZipArchive::from_file(file, &mut buffer)
            .map_err(|error| fault!("a Zarr store is a folder or a zip file, and this is neither ({error})"))?;
        let mut members = BTreeMap::new();
        let mut entries = archive.entries(&mut buffer);
        while let Some(entry) = entries.next_entry()? {
            let name = String::from_utf8_lossy(entry.file_path().as_ref()).replace('\\', "/");
            if !entry.is_dir() {
                let member =
                    Member { place: entry.wayfinder(), method: entry.compression_method(), checksum: entry.crc32() };
                members.insert(name.trim_start_matches("./").to_owned(), member);
            }
        }
        Ok(Self { members: without_wrapper(members), archive })
    }
}

impl Store {
    pub fn open(path: &Path, access: &Access) -> Result<Self, Fault> {
        let metadata = fs::metadata(path)?;
        let zip = if metadata.is_dir() { None } else { Some(Zip::open(access.open(path)?)?) };
        let stamp = Stamp::of(&metadata);
        Ok(Self { root: path.to_owned(), access: access.clone(), stamp, opened: SystemTime::now(), zip })
    }

    pub fn read(&self, key: &str, part: Part) -> Result<Option<Vec<u8>>, Fault> {
        let bytes = match &self.zip {
            None => self.read_file(key, part),
            Some(Zip { archive, members }) => members.get(key).map(|member| member.read(archive, part)).transpose(),
        };
        self.check_unchanged()?;
        bytes.map_err(|fault| fault.within(key))
    }

    /// The names directly under `folder`, of values and of other folders.
    pub fn list(&self, folder: &str) -> Result<Vec<String>, Fault> {
        if let Some(zip) = &self.zip {
            return Ok(names_under(&zip.members, folder));
        }
        let path = self.root.join(folder);
        let names =
            self.access.check(&path).and_then(|()| fs::read_dir(path)).and_then(|entries| {
                entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
            });
        self.check_unchanged()?;
        names.map_err(|error| fault!("the folder '{folder}' cannot be listed: {error}"))
    }

    fn check_unchanged(&self) -> Result<(), Fault> {
        Ok(self.stamp.check(&fs::metadata(&self.root)?)?)
    }

    fn read_file(&self, key: &str, part: Part) -> Result<Option<Vec<u8>>, Fault> {
        let file = match self.access.open(&self.root.join(key)) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
            file => PositionedFile::new(file?)?,
        };
        // Other programs rewrite a store in place. A time in the future tells only of another clock.
        if file.modified().is_some_and(|modified| self.opened < modified && modified <= SystemTime::now()) {
            return Err(Stamp::changed().into());
        }
        let (offset, len) = part.locate(file.len())?;
        file.read(offset, len).map(Some)
    }
}

/// The distinct first parts of the keys under `folder`.
pub(super) fn names_under<T>(keys: &BTreeMap<String, T>, folder: &str) -> Vec<String> {
    let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
    let inside = keys.range(prefix.clone()..).map_while(|(key, _)| key.strip_prefix(&prefix));
    let mut names: Vec<&str> = inside.filter_map(|rest| rest.split('/').next()).collect();
    names.dedup();
    names.into_iter().map(str::to_owned).collect()
}

/// Zipping a store's folder, rather than its contents, puts everything inside one top-level folder.
fn without_wrapper(mut members: BTreeMap<String, Member>) -> BTreeMap<String, Member> {
    members.retain(|name, _| !name.starts_with("__MACOSX/"));
    match &names_under(&members, "")[..] {
        [only] if !MARKERS.contains(&only.as_str()) => {
            let inside = |(name, member): (String, Member)| Some((name.split_once('/')?.1.to_owned(), member));
            members.into_iter().filter_map(inside).collect()
        }
        _ => members,
    }
}

impl Member {
    fn read(&self, archive: &ZipArchive<FileReader>, part: Part) -> Result<Vec<u8>, Fault> {
        let (start, end) = archive.get_entry(self.place)?.compressed_data_range();
        ensure!(start <= end && end <= archive.end_offset(), "it lies outside the zip file");
        let stored = |part: Part| -> Result<Vec<u8>, Fault> {
            let (offset, len) = part.locate(end - start)?;
            let mut bytes = vec![0; usize::try_from(len)?];
            archive.get_ref().read_exact_at(&mut bytes, start + offset)?;
            Ok(bytes)
        };
        let bytes = match self.method {
            CompressionMethod::STORE if !matches!(part, Part::Whole) => return stored(part),
            CompressionMethod::STORE => stored(part)?,
            CompressionMethod::DEFLATE => {
                let expected = usize::try_from(self.place.uncompressed_size_hint())?;
                inflate(&stored(Part::Whole)?, expected, Decompressor::deflate_decompress)?
            }
            method => return Err(fault!("the zip compression method {method:?} is not supported")),
        };
        ensure!(libdeflater::crc32(&bytes) == self.checksum, "the zip checksum does not match");
        part.cut(bytes)
    }
}

//! A store in a zip file, on a disk or a server, with a member for each key.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read};

use libdeflater::Decompressor;
use querna_files::{Extent, File, Location, Part};
use rawzip::{CompressionMethod, ReaderAt, ZipArchive, ZipArchiveEntryWayfinder, ZipLocator};

use super::{Found, MARKERS, Store, StoredValue, names_under};
use crate::codec::inflate;
use crate::error::{Fault, ensure, fault, unsupported};

/// The fixed part of the header before each member. It ends with the lengths of a name and of extra fields.
const HEADER_BYTES: usize = 30;

pub(super) struct Zip {
    root: Location,
    archive: ZipArchive<Reader>,
    members: BTreeMap<String, Member>,
    /// Where each header starts, and then the directory, in order.
    starts: Vec<u64>,
}

struct Member {
    place: ZipArchiveEntryWayfinder,
    start: u64,
    method: CompressionMethod,
    checksum: u32,
}

struct Reader(File);

impl ReaderAt for Reader {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.0.stream_part(offset..offset.saturating_add(buffer.len() as u64)).read(buffer)
    }
}

impl Zip {
    pub fn open(root: &Location) -> Result<Self, Fault> {
        let file = root.open()?;
        // A larger buffer than a disk needs takes a server's directory in fewer round trips.
        let (mut buffer, len) = (vec![0; 4 * rawzip::RECOMMENDED_BUFFER_SIZE], file.len());
        let archive = ZipLocator::new()
            .locate_in_reader(Reader(file), &mut buffer[..rawzip::RECOMMENDED_BUFFER_SIZE], len)
            .map_err(|(_, error)| {
                Fault::from(error).within("a Zarr store is a folder or a zip file, and this is neither")
            })?;
        let (mut members, mut starts) = (BTreeMap::new(), vec![archive.directory_offset()]);
        let mut entries = archive.entries(&mut buffer);
        while let Some(entry) = entries.next_entry()? {
            let name = String::from_utf8_lossy(entry.file_path().as_ref()).replace('\\', "/");
            let (place, start) = (entry.wayfinder(), entry.local_header_offset());
            starts.push(start);
            if !entry.is_dir() {
                let member = Member { place, start, method: entry.compression_method(), checksum: entry.crc32() };
                members.insert(name.trim_start_matches("./").to_owned(), member);
            }
        }
        starts.sort_unstable();
        Ok(Self { root: root.clone(), members: without_wrapper(members), starts, archive })
    }

    fn read_member(&self, key: &str, part: Part) -> Found {
        let Some(member) = self.members.get(key) else { return Ok(None) };
        let (start, end) = self.archive.get_entry(member.place)?.compressed_data_range();
        ensure!(start <= end && end <= self.archive.end_offset(), "it lies outside the zip file");
        let stored = |part: Part| {
            let (offset, len) = part.locate(end - start)?;
            self.archive.get_ref().0.bytes_at(start + offset, len)
        };
        Ok(Some(match member.method {
            CompressionMethod::STORE if !matches!(part, Part::Whole) => stored(part)?,
            _ => part.cut(member.decode(stored(Part::Whole)?)?)?,
        }))
    }
}

impl Store for Zip {
    fn read(&self, key: &str, part: Part) -> Found {
        let bytes = self.read_member(key, part);
        if !self.root.is_remote() {
            self.archive.get_ref().0.stamp().check(&fs::metadata(self.root.path())?)?;
        }
        bytes.map_err(|fault| fault.within(key))
    }

    fn names(&self, folder: &str) -> Result<Option<Vec<String>>, Fault> {
        Ok(Some(names_under(&self.members, folder)))
    }

    /// A whole member with its header, since only that header says where the member starts.
    fn extent(&self, _: &StoredValue, key: &dyn Fn() -> String, part: Part, _: u64) -> Option<Extent> {
        if !self.root.is_remote() || !matches!(part, Part::Whole) {
            return None;
        }
        let offset = self.members.get(&key())?.start;
        let end = self.starts.get(self.starts.partition_point(|&start| start <= offset))?;
        self.root.extent(Part::Range { offset, len: end - offset }, 0)
    }

    fn unpack(&self, key: &str, bytes: Vec<u8>) -> Result<Vec<u8>, Fault> {
        let found = || {
            let (member, (&[.., a, b, c, d], rest)) =
                (self.members.get(key)?, bytes.split_first_chunk::<HEADER_BYTES>()?);
            let rest = rest.get(usize::from(u16::from_le_bytes([a, b])) + usize::from(u16::from_le_bytes([c, d]))..)?;
            Some((member, rest.get(..usize::try_from(member.place.compressed_size_hint()).ok()?)?))
        };
        let (member, stored) = found().ok_or_else(|| fault!("its header in the zip file is damaged"))?;
        member.decode(stored.to_vec())
    }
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
    fn decode(&self, stored: Vec<u8>) -> Result<Vec<u8>, Fault> {
        let bytes = match self.method {
            CompressionMethod::STORE => stored,
            CompressionMethod::DEFLATE => {
                let expected = usize::try_from(self.place.uncompressed_size_hint())?;
                inflate(&stored, expected, Decompressor::deflate_decompress)?
            }
            method => return Err(unsupported!("the zip compression method {method:?} is not supported")),
        };
        ensure!(libdeflater::crc32(&bytes) == self.checksum, "the zip checksum does not match");
        Ok(bytes)
    }
}

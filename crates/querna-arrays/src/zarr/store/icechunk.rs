//! One snapshot of an Icechunk repository, of version 1 or 2 of its specification.
//!
//! A branch or a tag names a snapshot, which holds each node's `zarr.json` and points to manifests. Those say where each
//! chunk is: within them, in a file of the repository, or in any other file. Only the manifests that a scan needs are read.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::ops::Range;
use std::time::{Duration, SystemTime};

use querna_files::{Location, Preload, preloading};
use querna_source::fileset::{contents, contents_if_present};
use querna_source::flatbuffer::Record;

use super::WantedValues;
use super::indexed::{ChunkIndex, Indexed, Reference, Targets};
use crate::error::{Fault, ensure, fault, invalid, too_large, unsupported};
use crate::model::join;
use crate::zarr::json;

const MAGIC: &[u8] = "ICE🧊CHUNK".as_bytes();
/// After the magic comes the writer's name, and then a byte each for the version, the kind of file and the compression.
const WRITER_BYTES: usize = 24;
const LATEST_VERSION: u8 = 2;
/// As large as a FlatBuffer can be.
const MOST_BYTES: u64 = 2 << 30;
/// No URL is longer.
const MOST_LOCATION_BYTES: usize = 1 << 16;

/// The numbers of the fields that are read, table by table.
mod field {
    pub const REPO_TAGS: usize = 1;
    pub const REPO_BRANCHES: usize = 2;
    pub const REPO_SNAPSHOTS: usize = 4;
    pub const REF_NAME: usize = 0;
    pub const REF_SNAPSHOT: usize = 1;
    /// Of a snapshot's summary, a node, a manifest's reference and an array's manifest.
    pub const ID: usize = 0;
    pub const SNAPSHOT_NODES: usize = 2;
    pub const NODE_PATH: usize = 1;
    pub const NODE_DOCUMENT: usize = 2;
    pub const NODE_KIND: usize = 3;
    pub const NODE_DATA: usize = 4;
    pub const ARRAY_MANIFESTS: usize = 2;
    pub const MANIFEST_EXTENTS: usize = 1;
    pub const MANIFEST_ARRAYS: usize = 1;
    pub const MANIFEST_DICTIONARY: usize = 2;
    pub const ARRAY_CHUNKS: usize = 1;
    pub const CHUNK_INDEX: usize = 0;
    pub const CHUNK_INLINE: usize = 1;
    pub const CHUNK_OFFSET: usize = 2;
    pub const CHUNK_LENGTH: usize = 3;
    pub const CHUNK_FILE: usize = 4;
    pub const CHUNK_LOCATION: usize = 5;
    pub const CHUNK_ETAG: usize = 6;
    pub const CHUNK_MODIFIED: usize = 7;
    pub const CHUNK_COMPRESSED_LOCATION: usize = 8;
}

const ARRAY_NODE: [u8; 1] = [1];

struct Manifests {
    root: Location,
    /// By the array's path.
    arrays: HashMap<String, ArrayManifests>,
    targets: Targets,
}

struct ArrayManifests {
    node: [u8; 8],
    /// The name of each, and the chunks that it covers along each axis.
    manifests: Vec<(String, Vec<Range<u64>>)>,
}

fn required<T>(part: Option<T>) -> Result<T, Fault> {
    part.ok_or_else(|| fault!("it is damaged or cut short"))
}

/// `version` is a branch, a tag or the id of a snapshot.
pub(super) fn open(root: &Location, version: Option<&str>) -> Result<Indexed, Fault> {
    let key = format!("snapshots/{}", snapshot_id(root, version.unwrap_or("main"))?);
    let (mut documents, mut arrays) = (BTreeMap::new(), HashMap::new());
    let mut read_nodes = || {
        let bytes = unpacked(&contents(&root.join(&key))?)?;
        for node in required(Record::root(&bytes).and_then(|snapshot| snapshot.records(field::SNAPSHOT_NODES)))? {
            let path = required(node.text(field::NODE_PATH))?.trim_start_matches('/');
            let document = required(node.bytes(field::NODE_DOCUMENT))?;
            documents.insert(join(path, "zarr.json"), Reference::Inline(document.into()));
            if node.scalar(field::NODE_KIND) == ARRAY_NODE {
                arrays.insert(path.to_owned(), required(ArrayManifests::of(node))?);
            }
        }
        Ok(())
    };
    read_nodes().map_err(|fault: Fault| fault.within(&key))?;
    let manifests = Manifests { root: root.clone(), arrays, targets: Targets::of(root) };
    Ok(Indexed::new(documents, Some(Box::new(manifests))))
}

fn snapshot_id(root: &Location, version: &str) -> Result<String, Fault> {
    let named = match contents_if_present(&root.join("repo"))? {
        Some(bytes) => {
            unpacked(&bytes).and_then(|it| named_in_summary(&it, version)).map_err(|it| it.within("repo"))?
        }
        None if version.contains(['/', '\\']) => None,
        None => named_in_folder(root, version)?,
    };
    let is_id = |text: &str| text.len() == 20 && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let id = named.or_else(|| is_id(version).then(|| version.to_ascii_uppercase()));
    let id = id.ok_or_else(|| invalid!("it has no branch, tag or snapshot named {version:?}"))?;
    ensure!(is_id(&id), "{id:?} is not the id of a snapshot");
    Ok(id)
}

/// Version 2 lists branches, tags and snapshots in one file.
fn named_in_summary(bytes: &[u8], name: &str) -> Result<Option<String>, Fault> {
    let repo = required(Record::root(bytes))?;
    let names = [required(repo.records(field::REPO_BRANCHES))?, required(repo.records(field::REPO_TAGS))?].concat();
    let Some(found) = names.iter().find(|it| it.text(field::REF_NAME) == Some(name)) else { return Ok(None) };
    let number = u32::from_le_bytes(found.scalar(field::REF_SNAPSHOT)) as usize;
    let snapshots = required(repo.records(field::REPO_SNAPSHOTS))?;
    required(snapshots.get(number).and_then(|snapshot| snapshot.inline(field::ID))).map(|id| Some(spelled(id)))
}

/// Version 1 has a folder for each.
fn named_in_folder(root: &Location, name: &str) -> Result<Option<String>, Fault> {
    for key in ["branch", "tag"].map(|kind| format!("refs/{kind}.{name}/ref.json")) {
        if let Some(bytes) = contents_if_present(&root.join(&key))?
            && contents_if_present(&root.join(&format!("{key}.deleted")))?.is_none()
        {
            let id = json::parse(&bytes).and_then(|it| required(it["snapshot"].as_str().map(str::to_owned)));
            return id.map(Some).map_err(|fault| fault.within(key));
        }
    }
    Ok(None)
}

/// An id in Crockford's base 32, as its file is named.
fn spelled(id: [u8; 12]) -> String {
    const DIGITS: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";
    let bits = id.iter().fold(0_u128, |bits, &byte| bits << 8 | u128::from(byte)) << 4;
    (0..20).rev().map(|digit| char::from(DIGITS[(bits >> (5 * digit)) as usize % 32])).collect()
}

/// The FlatBuffer in a file of metadata.
fn unpacked(file: &[u8]) -> Result<Vec<u8>, Fault> {
    let after_writer = file.strip_prefix(MAGIC).and_then(|rest| rest.get(WRITER_BYTES..));
    let (&[version, _, compression], body) = required(after_writer.and_then(<[u8]>::split_first_chunk))?;
    ensure!(version <= LATEST_VERSION, unsupported!("version {version} of Icechunk's format is not supported"));
    match compression {
        0 => Ok(body.to_vec()),
        1 => {
            let mut bytes = Vec::new();
            zstd::Decoder::new(body)?.take(MOST_BYTES).read_to_end(&mut bytes).map_err(Fault::damaged)?;
            ensure!((bytes.len() as u64) < MOST_BYTES, too_large!("it holds over 2 GiB"));
            Ok(bytes)
        }
        other => Err(unsupported!("Icechunk's compression {other} is not supported")),
    }
}

impl ArrayManifests {
    fn of(node: Record) -> Option<Self> {
        let extent = |&[a, b, c, d, e, f, g, h]: &[u8; 8]| {
            u32::from_le_bytes([a, b, c, d]).into()..u32::from_le_bytes([e, f, g, h]).into()
        };
        let manifest = |it: Record| {
            Some((spelled(it.inline(field::ID)?), it.items(field::MANIFEST_EXTENTS)?.iter().map(extent).collect()))
        };
        let manifests = node.record(field::NODE_DATA)?.records(field::ARRAY_MANIFESTS)?;
        Some(Self {
            node: node.inline(field::ID)?,
            manifests: manifests.into_iter().map(manifest).collect::<Option<_>>()?,
        })
    }
}

impl ChunkIndex for Manifests {
    fn chunks(&self, wanted: &WantedValues) -> Result<Vec<(Vec<u64>, Reference)>, Fault> {
        let array = required(self.arrays.get(wanted.array))?;
        let is_needed = |extents: &[Range<u64>]| {
            extents
                .iter()
                .take(wanted.grid.len())
                .enumerate()
                .all(|(axis, chunks)| (wanted.along)(axis, chunks.clone()))
        };
        let needed = array.manifests.iter().filter(|(_, extents)| is_needed(extents));
        let files = needed.map(|(id, extents)| (self.root.join(&format!("manifests/{id}")), extents));
        let mut chunks = Vec::new();
        for (file, extents) in preloading(files, |(file, _)| file, Preload::Start) {
            // A manifest may be shared with an earlier snapshot, in which it covered more.
            let counts = |position: &[u64]| {
                wanted.admits(position) && position.iter().zip(extents).all(|(index, covered)| covered.contains(index))
            };
            let read = self.read(&file, array.node, wanted.grid.len(), counts);
            chunks.append(&mut read.map_err(|fault| fault.within(file.path().display()))?);
        }
        Ok(chunks)
    }
}

impl Manifests {
    fn read(
        &self,
        file: &Location,
        node: [u8; 8],
        rank: usize,
        counts: impl Fn(&[u64]) -> bool,
    ) -> Result<Vec<(Vec<u64>, Reference)>, Fault> {
        let bytes = unpacked(&contents(file)?)?;
        let manifest = required(Record::root(&bytes))?;
        let mut arrays = required(manifest.records(field::MANIFEST_ARRAYS))?.into_iter();
        let array = required(arrays.find(|array| array.inline(field::ID) == Some(node)))?;
        let dictionary = manifest.bytes(field::MANIFEST_DICTIONARY).unwrap_or_default();
        let (mut locations, mut chunks) = (zstd::bulk::Decompressor::with_dictionary(dictionary)?, Vec::new());
        for chunk in required(array.records(field::ARRAY_CHUNKS))? {
            let indices = required(chunk.items(field::CHUNK_INDEX).filter(|indices| indices.len() >= rank))?;
            let position: Vec<u64> = indices[..rank].iter().map(|&index| u32::from_le_bytes(index).into()).collect();
            if counts(&position) {
                chunks.push((position, self.reference(chunk, &mut locations)?));
            }
        }
        Ok(chunks)
    }

    fn reference(&self, chunk: Record, locations: &mut zstd::bulk::Decompressor) -> Result<Reference, Fault> {
        let range = [field::CHUNK_OFFSET, field::CHUNK_LENGTH].map(|field| u64::from_le_bytes(chunk.scalar(field)));
        if let Some(bytes) = chunk.bytes(field::CHUNK_INLINE) {
            return Ok(Reference::Inline(bytes.into()));
        } else if let Some(id) = chunk.inline(field::CHUNK_FILE) {
            return Ok(Reference::File(self.root.join(&format!("chunks/{}", spelled(id))), Some(range.into())));
        }
        let url = match chunk.bytes(field::CHUNK_COMPRESSED_LOCATION) {
            Some(packed) => {
                String::from_utf8(locations.decompress(packed, MOST_LOCATION_BYTES).map_err(Fault::damaged)?)?
            }
            None => required(chunk.text(field::CHUNK_LOCATION))?.to_owned(),
        };
        let is_relative = url.starts_with("vcc://");
        ensure!(
            !is_relative,
            unsupported!("virtual chunks that are relative to a container (vcc://) are not supported")
        );
        let file = self.targets.file(&percent_encoding::percent_decode_str(&url).decode_utf8()?)?;
        let has_changed =
            || match (chunk.text(field::CHUNK_ETAG), u32::from_le_bytes(chunk.scalar(field::CHUNK_MODIFIED))) {
                (Some(tag), _) => file.has_other_tag(tag),
                (None, 0) => Ok(false),
                (None, referenced_at) => {
                    let latest = SystemTime::UNIX_EPOCH + Duration::from_secs(u64::from(referenced_at) + 1);
                    Ok(file.check().and_then(|()| file.stamp())?.modified.is_some_and(|at| at >= latest))
                }
            };
        let (path, name) = (file.path().display(), |error| Fault::from(error).within(file.path().display()));
        ensure!(!has_changed().map_err(name)?, invalid!("'{path}' has changed since its chunks were referenced"));
        Ok(Reference::File(file, Some(range.into())))
    }
}

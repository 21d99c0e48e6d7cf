//! A store whose values an index points to: bytes that it holds itself, or parts of other files.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use querna_files::{Extent, Location, Part};
use querna_source::fileset::referenced;

use super::{Found, Store, StoredValue, WantedValues, names_under, walk};
use crate::error::Fault;
use crate::model::join;

/// Where one value is.
#[derive(Clone)]
pub(in crate::zarr) enum Reference {
    Inline(Arc<[u8]>),
    /// With the offset and the length, unless it is the whole file.
    File(Location, Option<(u64, u64)>),
}

/// Chunks that are looked up only when a scan wants them.
pub(in crate::zarr) trait ChunkIndex: Send + Sync {
    /// The wanted ones that are stored, each with its position.
    fn chunks(&self, wanted: &WantedValues) -> Result<Vec<(Vec<u64>, Reference)>, Fault>;
}

pub(in crate::zarr) struct Indexed {
    /// The documents, and the chunks that have been listed.
    values: RwLock<BTreeMap<String, Reference>>,
    /// With none, `values` has all chunks from the start.
    index: Option<Box<dyn ChunkIndex>>,
}

/// The files that an index has named, so that all references to one read the same version of it.
pub(super) struct Targets {
    index: Location,
    files: Mutex<HashMap<String, Location>>,
}

impl Targets {
    pub fn of(index: &Location) -> Self {
        Self { index: index.clone(), files: Mutex::default() }
    }

    /// A relative path counts from the index's folder or, failing that, from the current one, where fsspec looks.
    pub fn file(&self, target: &str) -> Result<Location, Fault> {
        if let Some(known) = self.files.lock().get(target) {
            return Ok(known.clone());
        }
        let is_relative = !target.starts_with(['/', '\\']) && !target.contains(':');
        let is_there = |file: &Location| file.is_remote() || file.check().and_then(|()| file.stamp()).is_ok();
        let file = match is_relative.then(|| self.index.beside(target)).filter(is_there) {
            Some(beside) => beside,
            None => referenced(&self.index, target)?,
        };
        Ok(self.files.lock().entry(target.to_owned()).or_insert(file).clone())
    }
}

impl Indexed {
    pub fn new(values: BTreeMap<String, Reference>, index: Option<Box<dyn ChunkIndex>>) -> Self {
        Self { values: RwLock::new(values), index }
    }

    fn reference(&self, key: &str) -> Option<Reference> {
        self.values.read().get(key).cloned()
    }
}

/// The part of a file that holds this part of a value.
fn part_of_file(part: Part, range: Option<(u64, u64)>) -> std::io::Result<Part> {
    let Some((start, len)) = range else { return Ok(part) };
    part.locate(len).map(|(offset, len)| Part::Range { offset: start.saturating_add(offset), len })
}

impl Store for Indexed {
    fn read(&self, key: &str, part: Part) -> Found {
        Ok(match self.reference(key) {
            None => None,
            Some(Reference::Inline(bytes)) => Some(part.cut(bytes.to_vec())?),
            Some(Reference::File(place, range)) => {
                let read = place.open().and_then(|file| {
                    let (offset, len) = part_of_file(part, range)?.locate(file.len())?;
                    file.checked_bytes_at(offset, len)
                });
                Some(read.map_err(|error| Fault::from(error).within(place.path().display()))?)
            }
        })
    }

    fn names(&self, folder: &str) -> Result<Option<Vec<String>>, Fault> {
        Ok(Some(names_under(&self.values.read(), folder)))
    }

    fn values(&self, wanted: &WantedValues) -> Result<Vec<StoredValue>, Fault> {
        let Some(index) = &self.index else { return walk(self, wanted) };
        let (chunks, mut values) = (index.chunks(wanted)?, self.values.write());
        let keep = |(position, reference): (Vec<u64>, _)| {
            values.insert(join(wanted.array, &wanted.keys.spell(&position)), reference);
            StoredValue { position, object: None }
        };
        Ok(chunks.into_iter().map(keep).collect())
    }

    fn extent(&self, _: &StoredValue, key: &dyn Fn() -> String, part: Part, guess: u64) -> Option<Extent> {
        let Reference::File(file, range) = self.reference(&key())? else { return None };
        file.extent(part_of_file(part, range).ok()?, guess)
    }

    fn is_indexed(&self) -> bool {
        true
    }
}

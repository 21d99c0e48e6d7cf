//! The keys and values of a Zarr store: in a folder, in a zip file, or under a URL.
//!
//! Only "not found" means absent. Any other failure is an error, or an unreadable folder would look like fill.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io::ErrorKind;
use std::time::SystemTime;

use parking_lot::Mutex;
use querna_files::{Extent, Location, Part, ReadAhead, Stamp};

use super::zip::Zip;
use crate::error::{Fault, fault};
use crate::model::join;

/// The keys that mark a group or an array.
pub(super) const MARKERS: [&str; 4] = ["zarr.json", ".zgroup", ".zarray", ".zmetadata"];

/// About the size of a document of metadata.
const DOCUMENT_BYTES: u64 = 4 << 10;

type Found = Result<Option<Vec<u8>>, Fault>;

pub(super) struct Store {
    pub root: Location,
    /// On a disk, the version of the zip file, or which folder it is.
    stamp: Option<Stamp>,
    backing: Backing,
}

enum Backing {
    Folder {
        opened: SystemTime,
    },
    Zip(Box<Zip>),
    /// With the documents that have been fetched.
    Server(Mutex<HashMap<String, Found>>),
}

/// A server has no folders to tell a store from a zip file by.
pub(crate) fn is_zip_name(location: &Location) -> bool {
    location.path().extension().is_some_and(|extension| extension.eq_ignore_ascii_case("zip"))
}

impl Store {
    pub fn open(root: &Location) -> Result<Self, Fault> {
        let stamp = (!root.is_remote()).then(|| root.stamp()).transpose()?;
        let backing = match root.is_remote() {
            true if !is_zip_name(root) => Backing::Server(Mutex::default()),
            false if root.is_folder()? => Backing::Folder { opened: SystemTime::now() },
            _ => Backing::Zip(Box::new(Zip::open(root.open()?)?)),
        };
        Ok(Self { root: root.clone(), stamp, backing })
    }

    /// Whether each value is an object on a server.
    pub fn is_on_server(&self) -> bool {
        matches!(self.backing, Backing::Server(_))
    }

    pub fn can_list(&self) -> bool {
        !self.is_on_server() || self.root.has_listing()
    }

    /// Says that these documents are about to be read, so that a server is asked for all of them at once.
    pub fn expect(&self, keys: impl IntoIterator<Item = String>) {
        let Backing::Server(documents) = &self.backing else { return };
        let mut documents = documents.lock();
        let keys: Vec<_> = keys.into_iter().filter(|key| !documents.contains_key(key)).collect();
        let extents = keys.iter().filter_map(|key| self.root.join(key).extent(Part::Whole, DOCUMENT_BYTES));
        for (found, key) in ReadAhead::each(extents).zip(&keys) {
            let has_failed = found.is_err();
            documents.insert(key.clone(), found.map_err(Fault::from));
            if has_failed {
                break;
            }
        }
    }

    pub fn read(&self, key: &str, part: Part) -> Found {
        let bytes = match &self.backing {
            Backing::Folder { opened } => self.read_file(key, part, *opened),
            Backing::Zip(zip) => zip.read(key, part),
            Backing::Server(documents) => {
                self.expect([key.to_owned()]);
                let found = documents.lock().get(key).cloned().transpose();
                found.and_then(|found| Ok(found.flatten().map(|bytes| part.cut(bytes)).transpose()?))
            }
        };
        self.check_unchanged()?;
        bytes.map_err(|fault| fault.within(key))
    }

    /// Fails unless a server still has the metadata that was read for the array at `path`. The chunks of an array that
    /// has been deleted would look like fill.
    pub fn check_array(&self, path: &str) -> Result<(), Fault> {
        let Backing::Server(documents) = &self.backing else { return Ok(()) };
        let read = ["zarr.json", ".zarray"].into_iter().map(|name| join(path, name)).find_map(|key| {
            let before = documents.lock().get(&key)?.clone().ok()??;
            Some((self.root.join(&key).extent(Part::Whole, DOCUMENT_BYTES)?, before))
        });
        match read {
            Some((document, before)) if document.fetch()?.as_ref() != Some(&before) => Err(Stamp::changed().into()),
            _ => Ok(()),
        }
    }

    /// Where a value lies in a remote zip file.
    pub fn packed_extent(&self, key: &str) -> Option<Extent> {
        let Backing::Zip(zip) = &self.backing else { return None };
        self.root.extent(zip.place(key)?, 0)
    }

    /// A value from the bytes that were fetched for it.
    pub fn unpack(&self, key: &str, fetched: Vec<u8>) -> Result<Vec<u8>, Fault> {
        if let Backing::Zip(zip) = &self.backing { zip.unpack(key, &fetched) } else { Ok(fetched) }
    }

    /// The names directly under `folder`, of values and of other folders.
    pub fn list(&self, folder: &str) -> Result<Vec<String>, Fault> {
        let place = self.root.join(folder);
        let names = match &self.backing {
            Backing::Zip(zip) => return Ok(zip.names_under(folder)),
            Backing::Server(_) => place.names(),
            Backing::Folder { .. } => place.check().and_then(|()| fs::read_dir(place.path())).and_then(|entries| {
                let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
                entries.inspect(|_| place.access().checkpoint()).map(|entry| entry.map(name)).collect()
            }),
        };
        self.check_unchanged()?;
        names.map_err(|error| fault!("the folder '{folder}' cannot be listed: {error}"))
    }

    fn check_unchanged(&self) -> Result<(), Fault> {
        Ok(self.stamp.map_or(Ok(()), |stamp| stamp.check(&fs::metadata(self.root.path())?))?)
    }

    fn read_file(&self, key: &str, part: Part, opened: SystemTime) -> Found {
        let file = match self.root.join(key).open() {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
            file => file?,
        };
        // Other programs rewrite a store in place. A time in the future tells only of another clock.
        if file.stamp().modified.is_some_and(|modified| opened < modified && modified <= SystemTime::now()) {
            return Err(Stamp::changed().into());
        }
        let (offset, len) = part.locate(file.len())?;
        Ok(Some(file.checked_bytes_at(offset, len)?))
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

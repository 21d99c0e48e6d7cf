//! A store under a URL, with an object for each key.

use std::collections::HashMap;

use parking_lot::Mutex;
use querna_files::{Location, Part, ReadAhead, Stamp};

use super::search::Search;
use super::{Found, Store, StoredValue, WantedValues, cannot_list};
use crate::error::Fault;
use crate::model::join;
use crate::zarr::VERSION_2_DOCUMENTS;

/// About the size of a document of metadata.
const DOCUMENT_BYTES: u64 = 4 << 10;

pub(super) struct Server {
    root: Location,
    /// Those that have been fetched.
    documents: Mutex<HashMap<String, Found>>,
}

impl Server {
    pub fn open(root: &Location) -> Self {
        let server = Self { root: root.clone(), documents: Mutex::default() };
        server.expect(&mut VERSION_2_DOCUMENTS.into_iter().map(str::to_owned));
        server
    }

    /// Fails unless the server still has the metadata that was read for an array. The chunks of one that has been
    /// deleted would look like fill.
    fn check_unchanged(&self, array: &str) -> Result<(), Fault> {
        let read = ["zarr.json", ".zarray"].into_iter().map(|name| join(array, name)).find_map(|key| {
            let before = self.documents.lock().get(&key)?.clone().ok()??;
            Some((self.root.join(&key).extent(Part::Whole, DOCUMENT_BYTES)?, before))
        });
        match read {
            Some((document, before)) if document.fetch()?.as_ref() != Some(&before) => Err(Stamp::changed().into()),
            _ => Ok(()),
        }
    }
}

impl Store for Server {
    /// Only documents come this way, since every chunk has an extent.
    fn read(&self, key: &str, part: Part) -> Found {
        self.expect(&mut std::iter::once(key.to_owned()));
        let found = self.documents.lock().get(key).cloned().transpose().map_err(|fault| fault.within(key))?;
        Ok(found.flatten().map(|bytes| part.cut(bytes)).transpose()?)
    }

    fn names(&self, folder: &str) -> Result<Option<Vec<String>>, Fault> {
        let names = self.root.has_listing().then(|| self.root.join(folder).names());
        names.transpose().map_err(|error| cannot_list(folder, error))
    }

    fn values(&self, wanted: &WantedValues) -> Result<Vec<StoredValue>, Fault> {
        let found = Search { folder: self.root.join(wanted.array), wanted }.run()?;
        self.check_unchanged(wanted.array)?;
        Ok(found.into_iter().map(|(position, object)| StoredValue { position, object: Some(object) }).collect())
    }

    fn expect(&self, keys: &mut dyn Iterator<Item = String>) {
        let mut documents = self.documents.lock();
        let keys: Vec<_> = keys.filter(|key| !documents.contains_key(key)).collect();
        let extents = keys.iter().filter_map(|key| self.root.join(key).extent(Part::Whole, DOCUMENT_BYTES));
        for (found, key) in ReadAhead::each(extents).zip(&keys) {
            let has_failed = found.is_err();
            documents.insert(key.clone(), found.map_err(Fault::from));
            if has_failed {
                break;
            }
        }
    }
}

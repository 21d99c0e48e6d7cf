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
    checks: Mutex<Checks>,
}

/// Requests which show that the server still has the metadata that was read for its arrays. The chunks of one that has
/// been deleted would look like fill, and those of one that has been replaced would be misread.
struct Checks {
    under_way: Vec<Box<dyn FnOnce() -> Result<(), Fault> + Send>>,
    so_far: Result<(), Fault>,
}

impl Server {
    pub fn open(root: &Location) -> Self {
        let checks = Mutex::new(Checks { under_way: Vec::new(), so_far: Ok(()) });
        let server = Self { root: root.clone(), documents: Mutex::default(), checks };
        server.expect(&mut VERSION_2_DOCUMENTS.into_iter().map(str::to_owned));
        server
    }

    fn start_check(&self, array: &str) {
        let read = ["zarr.json", ".zarray"].into_iter().map(|name| join(array, name)).find_map(|key| {
            let before = self.documents.lock().get(&key)?.clone().ok()??;
            Some((self.root.join(&key).extent(Part::Whole, DOCUMENT_BYTES)?, before))
        });
        let Some((document, before)) = read else { return };
        let now = document.start();
        let check = move || if now()? == Some(before) { Ok(()) } else { Err(Stamp::changed().into()) };
        self.checks.lock().under_way.push(Box::new(check));
    }

    fn finish_checks(&self) -> Result<(), Fault> {
        let Checks { under_way, so_far } = &mut *self.checks.lock();
        if so_far.is_ok() {
            *so_far = under_way.drain(..).try_for_each(|check| check());
        }
        so_far.clone()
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
        let search = Search { folder: self.root.join(wanted.array), wanted };
        let found = search.run()?;
        self.start_check(wanted.array);
        // If no value will be taken for fill, the check travels with the first of them.
        if !self.root.has_listing() || !search.wants_at_most(found.len()) {
            self.finish_checks()?;
        }
        Ok(found.into_iter().map(|(position, object)| StoredValue { position, object: Some(object) }).collect())
    }

    fn unpack(&self, _key: &str, fetched: Vec<u8>) -> Result<Vec<u8>, Fault> {
        self.finish_checks().map(|()| fetched)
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

//! A store on a disk, with a file for each key.

use std::fs;
use std::io::ErrorKind;
use std::time::SystemTime;

use querna_files::{Location, Part, Stamp};

use super::{Found, Store, cannot_list};
use crate::error::Fault;

pub(super) struct Folder {
    root: Location,
    /// Which folder it is, since another may take its name.
    stamp: Stamp,
    opened: SystemTime,
}

impl Folder {
    pub fn open(root: &Location) -> Result<Self, Fault> {
        Ok(Self { root: root.clone(), stamp: root.stamp()?, opened: SystemTime::now() })
    }

    fn check_unchanged(&self) -> Result<(), Fault> {
        Ok(self.stamp.check(&fs::metadata(self.root.path())?)?)
    }

    fn read_file(&self, key: &str, part: Part) -> Found {
        let file = match self.root.join(key).open() {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
            file => file?,
        };
        // Other programs rewrite a store in place. A time in the future tells only of another clock.
        if file.stamp().modified.is_some_and(|modified| self.opened < modified && modified <= SystemTime::now()) {
            return Err(Stamp::changed().into());
        }
        let (offset, len) = part.locate(file.len())?;
        Ok(Some(file.checked_bytes_at(offset, len)?))
    }
}

impl Store for Folder {
    fn read(&self, key: &str, part: Part) -> Found {
        let bytes = self.read_file(key, part);
        self.check_unchanged()?;
        bytes.map_err(|fault| fault.within(key))
    }

    fn names(&self, folder: &str) -> Result<Option<Vec<String>>, Fault> {
        let place = self.root.join(folder);
        let names = place.check().and_then(|()| fs::read_dir(place.path())).and_then(|entries| {
            let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
            entries.inspect(|_| place.access().checkpoint()).map(|entry| entry.map(name)).collect()
        });
        self.check_unchanged()?;
        names.map(Some).map_err(|error| cannot_list(folder, error))
    }

    /// Symbolic links can give a folder many paths.
    fn identity(&self, group: &str) -> String {
        self.root.path().join(group).canonicalize().map_or(group.to_owned(), |real| real.display().to_string())
    }
}

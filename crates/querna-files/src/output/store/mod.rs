//! Output to an object store.
//!
//! A file is one object, which a store shows only once it is whole. A folder is written under a `lock`, through a
//! `staging` area, and is committed by a journal.

mod file;
mod folder;
mod lock;
mod prefix;
mod staging;
mod transfers;

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::file::{ObjectFile, SpooledFile};
use self::folder::{Folder, StoreAmendment};
use self::prefix::{Prefix, Wait};
use self::staging::Staging;
use self::transfers::Transfers;
use super::{Amendment, NewFile, NewFolder, Output, Replacing, SeekableFile};
use crate::address::invalid;
use crate::remote::Object;
use crate::remote::server::Depth;
use crate::remote::store::Store;
use crate::{Access, Location};

/// What an upload may use of the machine.
#[derive(Clone, Debug)]
pub struct UploadRoom {
    /// The bytes that may be on their way at once. One request may always be, whatever its size.
    pub bytes: usize,
    /// Where a file that needs seeking is built.
    pub temp_directory: PathBuf,
}

/// An object, or the start of the keys of a folder.
pub struct StoreOutput {
    name: PathBuf,
    object: Object,
    store: Arc<dyn Store>,
    room: UploadRoom,
}

impl StoreOutput {
    /// Fails unless `access` allows the folder that holds it, as on a disk. Nothing is asked until a writer starts.
    pub fn within(url: &str, access: &Access, room: UploadRoom) -> io::Result<Self> {
        let object = Object::new(url, access)?;
        let Some(store) = object.server.store() else {
            let cause = "a web server cannot be written to; use an s3://, gs://, az:// or abfss:// URL";
            return Err(io::Error::new(ErrorKind::Unsupported, cause));
        };
        if let Some(parent) = object.address.parent() {
            access.check_address(&object.at(parent.to_owned()).address)?;
        }
        Ok(Self { name: object.address.to_string().trim_end_matches('/').into(), object, store, room })
    }

    fn transfers(&self) -> Arc<Transfers> {
        Arc::new(Transfers::new(self.store.clone(), self.object.access.clone(), self.room.bytes))
    }

    fn prefix(&self) -> Prefix {
        let address = &self.object.address;
        Prefix { store: self.store.clone(), origin: address.origin.clone(), start: address.folder_prefix() }
    }

    fn start_file(&self) -> io::Result<ObjectFile> {
        let key = &self.object.address.key;
        if *key == self.object.address.folder_prefix() {
            return Err(invalid("the URL of a file needs a name at its end"));
        }
        // A reader would see only the file. Leave to write need not include leave to list.
        match self.store.list(&format!("{key}/"), Depth::Deep, 1).wait(&self.object.access) {
            Ok(inside) if !inside.objects.is_empty() => {
                Err(io::Error::new(ErrorKind::IsADirectory, "it is a folder, which a file never replaces"))
            }
            Err(error) if error.kind() != ErrorKind::PermissionDenied => Err(error),
            _ => Ok(ObjectFile::alone(key.clone(), self.transfers())),
        }
    }

    fn start_staging(&self) -> io::Result<Staging> {
        let access = &self.object.access;
        let namesake = self.store.head(self.object.address.key.trim_end_matches('/'));
        // An empty one is how some tools mark a folder. Leave to use a prefix need not include its bare name.
        match Wait::Query(access).on(&namesake) {
            Ok(Some(version)) if version.len > 0 => {
                Err(io::Error::new(ErrorKind::NotADirectory, "it is a file, which in a store a folder never replaces"))
            }
            Err(error) if error.kind() != ErrorKind::PermissionDenied => Err(error),
            _ => Staging::start(self.prefix(), self.transfers(), access),
        }
    }
}

impl Output for StoreOutput {
    fn name(&self) -> &Path {
        &self.name
    }

    /// It knows nothing of earlier reads, since a writer that has waited its turn must see what the others did.
    fn location(&self) -> io::Result<Option<Location>> {
        Location::new(&self.name, &self.object.access.afresh()).map(Some)
    }

    fn file(&self) -> io::Result<Box<dyn NewFile>> {
        Ok(Box::new(self.start_file()?))
    }

    fn seekable_file(&self) -> io::Result<Box<dyn SeekableFile>> {
        Ok(Box::new(SpooledFile::start(self.start_file()?, &self.room.temp_directory)?))
    }

    fn folder(&self, replacing: Replacing) -> io::Result<Box<dyn NewFolder>> {
        Ok(Box::new(Folder::start(self.start_staging()?, replacing)?))
    }

    fn amendment(&self) -> io::Result<Box<dyn Amendment>> {
        Ok(Box::new(StoreAmendment(self.start_staging()?)))
    }
}

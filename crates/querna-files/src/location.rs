//! Where a file or a folder is, on a disk or behind a URL.

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::{fmt, fs, io};

use crate::absence::{if_present, is_folder};
use crate::remote::{Extent, Object, Part, Preload, preload_all};
use crate::{Access, File, Stamp, is_url};

/// A file or a folder. It holds no descriptor, so a table can have thousands.
///
/// The version of the file that is seen first is the only one that this and its clones will read.
#[derive(Clone)]
pub struct Location {
    path: Arc<Path>,
    pub(crate) place: Place,
}

#[derive(Clone)]
pub(crate) enum Place {
    Local(Arc<(Access, OnceLock<Stamp>)>),
    Remote(Arc<Object>),
}

impl Location {
    /// The place that a path or a URL names. Nothing is read.
    pub fn new(path: &Path, access: &Access) -> io::Result<Self> {
        match path.to_str().filter(|_| is_url(path)) {
            Some(url) => {
                access.observed().saw_server();
                Ok(Self::remote(Object::new(url, access)?))
            }
            None => Ok(Self::local(path, access)),
        }
    }

    /// A path on a disk, whatever it looks like.
    pub fn local(path: &Path, access: &Access) -> Self {
        Self { path: path.into(), place: Place::Local(Arc::new((access.clone(), OnceLock::new()))) }
    }

    pub(crate) fn remote(object: Object) -> Self {
        Self {
            path: Path::new(object.address.to_string().trim_end_matches('/')).into(),
            place: Place::Remote(Arc::new(object)),
        }
    }

    /// The path, or the URL without its secrets.
    pub fn path(&self) -> &Arc<Path> {
        &self.path
    }

    /// Whether it is behind a URL.
    pub fn is_remote(&self) -> bool {
        self.object().is_some()
    }

    pub(crate) fn object(&self) -> Option<&Arc<Object>> {
        if let Place::Remote(object) = &self.place { Some(object) } else { None }
    }

    /// A part of this file, if it is remote. `guess` stands for a length that is not known yet.
    pub fn extent(&self, part: Part, guess: u64) -> Option<Extent> {
        Some(Extent::new(self.object()?.clone(), part, guess))
    }

    /// Whether it is on a server, and there has another ETag than this.
    pub fn has_other_tag(&self, tag: &str) -> io::Result<bool> {
        let Some(object) = self.object() else { return Ok(false) };
        object.has_other_tag(tag)
    }

    /// What may be read from here.
    pub fn access(&self) -> &Access {
        match &self.place {
            Place::Local(local) => &local.0,
            Place::Remote(object) => &object.access,
        }
    }

    /// Fails unless it may be read.
    pub fn check(&self) -> io::Result<()> {
        match &self.place {
            Place::Local(local) => local.0.check_local(&self.path),
            Place::Remote(object) => object.access.check_address(&object.address),
        }
    }

    /// What lies under this folder at a relative path.
    pub fn join(&self, key: &str) -> Self {
        match &self.place {
            Place::Local(local) => Self::local(&self.path.join(key), &local.0),
            Place::Remote(object) => Self::remote(object.at(object.address.folder_prefix() + key)),
        }
    }

    /// The folder that holds this.
    pub fn parent(&self) -> Option<Self> {
        Some(match &self.place {
            Place::Local(local) => Self::local(self.path.parent()?, &local.0),
            Place::Remote(object) => Self::remote(object.at(object.address.parent()?.to_owned())),
        })
    }

    /// A file that this one names. Relative names count from its folder, as do absolute ones that have since moved.
    ///
    /// A file on a disk leads only to others on a disk, and one on a server only to others on that server.
    pub fn beside(&self, name: &str) -> Self {
        if let Some(object) = self.object() {
            return Self::remote(object.at(object.address.beside(name)));
        }
        let folder = self.path.parent().unwrap_or(Path::new(""));
        let path = folder.join(name);
        let is_there = |path: &Path| self.access().check_local(path).is_ok() && path.exists();
        let moved = path.file_name().map(|last| folder.join(last));
        let moved = moved.filter(|moved| Path::new(name).is_absolute() && !is_there(&path) && is_there(moved));
        Self::local(&moved.unwrap_or(path), self.access())
    }

    /// The same place under the one name that all its names share, if anything is there.
    pub fn real(&self) -> io::Result<Option<Self>> {
        self.check()?;
        match self.object().map(|object| object.version()) {
            None => Ok(if_present(self.path.canonicalize())?.map(|real| Self::local(&real, self.access()))),
            Some(Err(error)) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Some(found) => found.map(|_| Some(self.clone())),
        }
    }

    /// Whether it is a folder, or on a server the start of other names.
    pub fn is_folder(&self) -> io::Result<bool> {
        self.object().map_or_else(|| is_folder(&self.path), |object| object.is_folder())
    }

    /// The version of the file.
    pub fn stamp(&self) -> io::Result<Stamp> {
        match &self.place {
            Place::Remote(object) => object.stamp(),
            Place::Local(local) => {
                let (access, first) = &**local;
                access.checkpoint();
                let now =
                    first.get().copied().map_or_else(|| fs::metadata(&self.path).map(|now| Stamp::of(&now)), Ok)?;
                Ok(self.first_version(local, now))
            }
        }
    }

    /// Opens the file, if that is allowed and it has not changed.
    pub fn open(&self) -> io::Result<File> {
        match &self.place {
            Place::Remote(object) => File::remote(object),
            Place::Local(local) => {
                let file = File::local(local.0.open(&self.path)?, &local.0)?;
                if self.first_version(local, file.stamp()) == file.stamp() { Ok(file) } else { Err(Stamp::changed()) }
            }
        }
    }

    fn first_version(&self, (access, first): &(Access, OnceLock<Stamp>), now: Stamp) -> Stamp {
        *first.get_or_init(|| {
            access.observed().saw(&self.path, now);
            now
        })
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.fmt(f)
    }
}

/// These items, in order. Servers are asked for the files of the next few dozen together, so that opening them one by
/// one takes few round trips. A failure is left for whoever opens the file.
pub fn preloading<T>(
    items: impl IntoIterator<Item = T>,
    location: fn(&T) -> &Location,
    need: Preload,
) -> impl Iterator<Item = T> {
    const AT_ONCE: usize = 64;
    let mut items = items.into_iter();
    let next_group = move || {
        let group: Vec<T> = items.by_ref().take(AT_ONCE).collect();
        // One file alone gains nothing, and would wait for a failure twice.
        let objects = group.iter().filter_map(|item| location(item).object()).filter(|_| group.len() > 1);
        preload_all(objects, need);
        (!group.is_empty()).then_some(group)
    };
    std::iter::from_fn(next_group).flatten()
}

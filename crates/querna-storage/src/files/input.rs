//! The files of a table, each in one version, and the cache of their metadata.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Weak};
use std::{fs, io};

use hashbrown::HashMap;
use parking_lot::Mutex;
use querna_files::{Access, Extent, Location, Part, Preload, ReadAhead, Stamp};
pub(crate) use querna_files::{File as OpenFile, FileStream};
use querna_source::Result;
use tempfile::{NamedTempFile, TempPath};

use crate::error::InFile;

/// The queue that the files of one table share while any is scanned, so that it runs on from each into the next.
#[derive(Clone, Debug, Default)]
pub(crate) struct SharedQueue(Arc<Mutex<Weak<ReadAhead>>>);

impl SharedQueue {
    fn get(&self) -> Arc<ReadAhead> {
        let mut shared = self.0.lock();
        let queue = shared.upgrade().unwrap_or_else(|| Arc::new(ReadAhead::new(1)));
        *shared = Arc::downgrade(&queue);
        queue
    }
}

/// A file as it was when a query began. It holds no descriptor, so a table can have thousands.
#[derive(Clone, Debug)]
pub(crate) struct InputFile {
    path: Arc<Path>,
    location: Location,
    stamp: Stamp,
    queue: SharedQueue,
    /// A copy of what came through a pipe, which can be read only once. It is what `location` names.
    _spool: Option<Arc<TempPath>>,
}

impl InputFile {
    pub(crate) fn new(location: &Location, queue: &SharedQueue) -> Result<Self> {
        Self::examine(location, queue.clone()).reading(location.path())
    }

    fn examine(location: &Location, queue: SharedQueue) -> io::Result<Self> {
        let (path, stamp) = (location.path().clone(), location.stamp()?);
        if stamp.is_file {
            return Ok(Self { path, location: location.clone(), stamp, queue, _spool: None });
        }
        #[cfg(unix)]
        if !std::os::unix::fs::FileTypeExt::is_fifo(&fs::metadata(&path)?.file_type()) {
            return Err(io::Error::other("it is neither a file nor a pipe"));
        }
        let mut spool = NamedTempFile::new()?;
        io::copy(&mut fs::File::open(&path)?, &mut spool)?;
        let location = Location::local(spool.path(), &Access::default());
        Ok(Self { path, stamp: location.stamp()?, location, queue, _spool: Some(Arc::new(spool.into_temp_path())) })
    }

    /// These files, for opening one by one. What that needs of remote ones is fetched for many at once.
    pub(crate) fn preloading(inputs: Vec<Self>, need: Preload) -> impl Iterator<Item = Self> {
        querna_files::preloading(inputs, |input| &input.location, need)
    }

    pub(crate) fn location(&self) -> &Location {
        &self.location
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn len(&self) -> u64 {
        self.stamp.len
    }

    pub(crate) fn modified(&self) -> Option<std::time::SystemTime> {
        self.stamp.modified
    }

    pub(crate) fn is_remote(&self) -> bool {
        self.location.is_remote()
    }

    /// Those of `len` bytes at `offset` that the file has, if it is remote.
    pub(super) fn extent(&self, offset: u64, len: u64) -> Option<Extent> {
        self.location.extent(Part::Range { offset, len: len.min(self.len().checked_sub(offset)?) }, 0)
    }

    pub(super) fn queue(&self) -> Arc<ReadAhead> {
        self.queue.get()
    }

    pub(crate) fn open(&self) -> Result<OpenFile> {
        self.location.open().reading(&self.path)
    }
}

/// The metadata of files, kept for as long as they do not change.
pub(crate) struct FileCache<T>(LazyLock<Mutex<Entries<T>>>);

struct Entries<T> {
    by_path: HashMap<PathBuf, (Stamp, Arc<T>)>,
    bytes: usize,
}

impl<T> FileCache<T> {
    /// A cache that has taken in more than this starts again.
    const MAX_BYTES: usize = 64 << 20;

    pub(crate) const fn new() -> Self {
        Self(LazyLock::new(|| Mutex::new(Entries { by_path: HashMap::new(), bytes: 0 })))
    }

    /// What `read` gives, or gave before, for this version of the file. First it gives its size in bytes.
    pub(crate) fn get(&self, input: &InputFile, read: impl FnOnce() -> Result<(usize, T)>) -> Result<Arc<T>> {
        if let Some((_, value)) =
            self.0.lock().by_path.get(input.path()).filter(|(stamp, _)| input.stamp.is_untouched_since(stamp))
        {
            return Ok(value.clone());
        }
        let is_settled = input.stamp.is_settled();
        let (bytes, value) = read()?;
        let value = Arc::new(value);
        if is_settled && bytes <= Self::MAX_BYTES {
            let mut entries = self.0.lock();
            if entries.bytes + bytes > Self::MAX_BYTES {
                *entries = Entries { by_path: HashMap::new(), bytes: 0 };
            }
            entries.bytes += bytes;
            entries.by_path.insert(input.path().to_owned(), (input.stamp, value.clone()));
        }
        Ok(value)
    }
}

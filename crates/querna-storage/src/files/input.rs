//! Reads one version of a file: a change gives an error, never a mixture.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use hashbrown::HashMap;
use parking_lot::Mutex;
use querna_files::Stamp;
use querna_plan::Result;
use tempfile::{NamedTempFile, TempPath};

use crate::error::{InFile, cannot_read};

/// A file as it was when a query began. It holds no descriptor, so a table can have thousands.
#[derive(Clone, Debug)]
pub(crate) struct InputFile {
    path: PathBuf,
    stamp: Stamp,
    /// A copy of what came through a pipe, which can be read only once.
    spool: Option<Arc<TempPath>>,
}

impl InputFile {
    pub(crate) fn new(path: &Path) -> Result<Self> {
        let input = Self::examine(path).reading(path)?;
        if input.len() == 0 { Err(cannot_read(path, "the file is empty")) } else { Ok(input) }
    }

    fn examine(path: &Path) -> io::Result<Self> {
        let metadata = fs::metadata(path)?;
        if metadata.is_file() {
            return Ok(Self { path: path.to_owned(), stamp: Stamp::of(&metadata), spool: None });
        }
        #[cfg(unix)]
        if !std::os::unix::fs::FileTypeExt::is_fifo(&metadata.file_type()) {
            return Err(io::Error::other("it is neither a file nor a pipe"));
        }
        let mut spool = NamedTempFile::new()?;
        io::copy(&mut File::open(path)?, &mut spool)?;
        let stamp = Stamp::of(&spool.as_file().metadata()?);
        Ok(Self { path: path.to_owned(), stamp, spool: Some(Arc::new(spool.into_temp_path())) })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn len(&self) -> u64 {
        self.stamp.len
    }

    pub(crate) fn open(&self) -> Result<OpenFile> {
        let location = self.spool.as_ref().map_or(self.path(), |spool| spool);
        let file = OpenFile { file: Arc::new(File::open(location).reading(&self.path)?), stamp: self.stamp };
        file.check_unchanged().reading(&self.path)?;
        Ok(file)
    }
}

/// An open file that any number of readers share, each at its own position.
#[derive(Clone, Debug)]
pub(crate) struct OpenFile {
    file: Arc<File>,
    stamp: Stamp,
}

impl OpenFile {
    pub(crate) fn len(&self) -> u64 {
        self.stamp.len
    }

    /// Call this after reading, to know that all of it came from one version.
    pub(crate) fn check_unchanged(&self) -> io::Result<()> {
        self.stamp.check(&self.file.metadata()?)
    }

    /// Fills `buffer` from `offset` on.
    pub(crate) fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.stream(offset).read_exact(buffer)
    }

    /// The `len` bytes at `offset`. Nothing is allocated for bytes that the file does not have.
    pub(crate) fn bytes_at(&self, offset: u64, len: u64) -> io::Result<Vec<u8>> {
        if offset.checked_add(len).is_none_or(|end| end > self.len()) {
            return Err(io::Error::other("the file is cut short or damaged: it refers to bytes beyond its end"));
        }
        let mut bytes = vec![0; len as usize];
        self.read_at(offset, &mut bytes)?;
        Ok(bytes)
    }

    /// Reads from `offset` to the end.
    pub(crate) fn stream(&self, offset: u64) -> FileStream {
        FileStream { file: self.clone(), offset }
    }
}

pub(crate) struct FileStream {
    file: OpenFile,
    offset: u64,
}

impl Read for FileStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let read = std::os::unix::fs::FileExt::read_at(&*self.file.file, buffer, self.offset)?;
        #[cfg(windows)]
        let read = std::os::windows::fs::FileExt::seek_read(&*self.file.file, buffer, self.offset)?;
        if read == 0 {
            self.file.check_unchanged()?;
        }
        self.offset += read as u64;
        Ok(read)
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

    /// File systems count time coarsely, so a file this young could change again and keep its stamp.
    const MIN_AGE: Duration = Duration::from_secs(2);

    pub(crate) const fn new() -> Self {
        Self(LazyLock::new(|| Mutex::new(Entries { by_path: HashMap::new(), bytes: 0 })))
    }

    /// What `read` gives, or gave before, for this version of the file. First it gives its size in bytes.
    pub(crate) fn get(&self, input: &InputFile, read: impl FnOnce() -> Result<(usize, T)>) -> Result<Arc<T>> {
        if let Some((_, value)) = self.0.lock().by_path.get(&input.path).filter(|(stamp, _)| *stamp == input.stamp) {
            return Ok(value.clone());
        }
        let age = input.stamp.modified.and_then(|modified| modified.elapsed().ok());
        let (bytes, value) = read()?;
        let value = Arc::new(value);
        if age >= Some(Self::MIN_AGE) && bytes <= Self::MAX_BYTES {
            let mut entries = self.0.lock();
            if entries.bytes + bytes > Self::MAX_BYTES {
                *entries = Entries { by_path: HashMap::new(), bytes: 0 };
            }
            entries.bytes += bytes;
            entries.by_path.insert(input.path.clone(), (input.stamp, value.clone()));
        }
        Ok(value)
    }
}

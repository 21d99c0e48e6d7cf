//! Reads parts of one version of a file: a change gives an error, never a mixture.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;
use std::{fmt, fs};

use crate::damage::beyond_end;
use crate::remote::{Held, LONGEST_LOAD, Object};
use crate::{Access, Stamp};

/// An open file that any number of readers share, each at its own position.
#[derive(Clone)]
pub struct File {
    backing: Backing,
    stamp: Stamp,
}

#[derive(Clone)]
enum Backing {
    Local(Arc<(fs::File, Access)>),
    Remote(Arc<Object>, Held),
}

impl File {
    pub(crate) fn local(file: fs::File, access: &Access) -> io::Result<Self> {
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        Ok(Self { backing: Backing::Local(Arc::new((file, access.clone()))), stamp: Stamp::of(&metadata) })
    }

    pub(crate) fn remote(object: &Arc<Object>) -> io::Result<Self> {
        Ok(Self { stamp: object.stamp()?, backing: Backing::Remote(object.clone(), Held::default()) })
    }

    /// The version that was opened.
    pub fn stamp(&self) -> Stamp {
        self.stamp
    }

    /// The size in bytes.
    #[expect(clippy::len_without_is_empty)]
    pub fn len(&self) -> u64 {
        self.stamp.len
    }

    /// Call this after reading, to know that all of it came from one version. A server's replies are checked as they come.
    pub fn check_unchanged(&self) -> io::Result<()> {
        match &self.backing {
            Backing::Local(local) => self.stamp.check(&local.0.metadata()?),
            Backing::Remote(..) => Ok(()),
        }
    }

    /// Whether a writer holds a lock on it, as libhdf5 does. Not every file system can tell, and no server can.
    pub fn is_locked(&self) -> bool {
        let Backing::Local(local) = &self.backing else { return false };
        match local.0.try_lock_shared() {
            Ok(()) => {
                // If this fails, the lock goes when the file is closed.
                let _ = local.0.unlock();
                false
            }
            Err(error) => matches!(error, fs::TryLockError::WouldBlock),
        }
    }

    /// This file, with parts that have been fetched already, each after its offset. Reads within them ask no server.
    pub fn holding(self, parts: Vec<(u64, Vec<u8>)>) -> Self {
        let Backing::Remote(object, _) = self.backing else { return self };
        Self { backing: Backing::Remote(object, Held::of(parts)), ..self }
    }

    /// Says that short reads at these offsets are about to come, so that a server is asked for all of them at once.
    pub fn expect(&self, offsets: &[u64], len: u64) -> io::Result<()> {
        match &self.backing {
            Backing::Local(_) => Ok(()),
            Backing::Remote(object, _) => object.preload(offsets, len),
        }
    }

    /// Fills `buffer` from `offset` on.
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.stream_part(offset..offset.saturating_add(buffer.len() as u64)).read_exact(buffer)
    }

    /// The `len` bytes at `offset`. Nothing is allocated for bytes that the file does not have.
    pub fn bytes_at(&self, offset: u64, len: u64) -> io::Result<Vec<u8>> {
        let Some(end) = offset.checked_add(len).filter(|&end| end <= self.len()) else {
            return Err(beyond_end(offset, len, self.len()));
        };
        // A server's word for the size is not enough to allocate by.
        if matches!(self.backing, Backing::Remote(..)) && len > LONGEST_LOAD {
            let mut bytes = Vec::new();
            return self.stream_part(offset..end).read_to_end(&mut bytes).map(|_| bytes);
        }
        let mut bytes = vec![0; usize::try_from(len).map_err(io::Error::other)?];
        self.read_at(offset, &mut bytes).map(|()| bytes)
    }

    /// Like [`bytes_at`](Self::bytes_at), and fails if the file has changed.
    pub fn checked_bytes_at(&self, offset: u64, len: u64) -> io::Result<Vec<u8>> {
        let bytes = self.bytes_at(offset, len);
        self.check_unchanged().and(bytes)
    }

    /// Reads from `offset` on, for as long as the caller likes.
    pub fn stream(&self, offset: u64) -> FileStream {
        FileStream { stride: 1, ..self.stream_part(offset..u64::MAX) }
    }

    /// Reads a part, all of which the caller means to use.
    pub fn stream_part(&self, part: Range<u64>) -> FileStream {
        FileStream { file: self.clone(), left: part, loaded: None, stride: LONGEST_LOAD }
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("File").field(&self.stamp).finish()
    }
}

/// A position in a [`File`].
pub struct FileStream {
    file: File,
    left: Range<u64>,
    /// What was last fetched from a server.
    loaded: Option<Held>,
    /// How much to fetch next. It grows, so that a glance costs little and a long read few round trips.
    stride: u64,
}

impl Read for FileStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Range { start: offset, end } = self.left;
        let wanted = end.saturating_sub(offset).min(buffer.len() as u64);
        let buffer = &mut buffer[..wanted as usize];
        let read = match &self.file.backing {
            _ if wanted == 0 => 0,
            Backing::Local(local) => {
                let (file, access) = &**local;
                access.checkpoint();
                // Not every decoder tries again after a signal.
                #[cfg(unix)]
                let read = loop {
                    match std::os::unix::fs::FileExt::read_at(file, buffer, offset) {
                        Err(error) if error.kind() == io::ErrorKind::Interrupted => access.checkpoint(),
                        read => break read?,
                    }
                };
                #[cfg(windows)]
                let read = std::os::windows::fs::FileExt::seek_read(file, buffer, offset)?;
                if read == 0 {
                    self.file.check_unchanged()?;
                }
                read
            }
            Backing::Remote(..) if offset >= self.file.len() => 0,
            Backing::Remote(object, held) => {
                match held.copy(offset, buffer).or_else(|| self.loaded.as_ref()?.copy(offset, buffer)) {
                    Some(read) => read,
                    None => {
                        let len = self.stride.max(wanted).min(LONGEST_LOAD);
                        self.stride = 8 * len;
                        let loaded = self.loaded.insert(object.load(offset..end.min(offset.saturating_add(len)))?);
                        loaded.copy(offset, buffer).ok_or(io::ErrorKind::UnexpectedEof)?
                    }
                }
            }
        };
        self.left.start += read as u64;
        Ok(read)
    }
}

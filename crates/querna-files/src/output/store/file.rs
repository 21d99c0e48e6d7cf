//! One object on its way to a store: in one request if it is short, and otherwise in parts that travel at once.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempDir;

use super::transfers::Transfers;
use crate::output::{NewFile, SeekableFile};
use crate::remote::store::Upload;

/// S3 takes no part of under 5 MiB, and no more than 10,000. Doubling after each thousand reaches its largest object.
const FIRST_PARTS: usize = 5 << 20;
const PARTS_PER_SIZE: u32 = 1000;
const MOST_PARTS: u32 = 10_000;

/// Gets the length of a file that has ended.
pub(super) type Ended = Box<dyn FnOnce(u64) -> io::Result<()> + Send + Sync>;

pub(super) struct ObjectFile {
    key: String,
    transfers: Arc<Transfers>,
    /// The next part.
    buffer: Vec<u8>,
    upload: Option<Arc<dyn Upload>>,
    parts: u32,
    len: u64,
    ended: Ended,
}

impl ObjectFile {
    /// One of a folder's, which may still be on its way when it has been committed.
    pub fn new(key: String, transfers: Arc<Transfers>, ended: Ended) -> Self {
        Self { key, transfers, buffer: Vec::new(), upload: None, parts: 0, len: 0, ended }
    }

    /// One that is the whole output.
    pub fn alone(key: String, transfers: Arc<Transfers>) -> Self {
        Self::new(key, transfers.clone(), Box::new(move |_| transfers.finish()))
    }

    fn part_size(&self) -> usize {
        FIRST_PARTS << (self.parts / PARTS_PER_SIZE)
    }

    fn send_part(&mut self) -> io::Result<Arc<dyn Upload>> {
        if self.parts == MOST_PARTS {
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, "the file is too large for an object store"));
        }
        let upload = self.upload.get_or_insert_with(|| self.transfers.upload(&self.key)).clone();
        let bytes = std::mem::take(&mut self.buffer);
        self.transfers.start(bytes.capacity(), || upload.part(self.parts, bytes))?;
        self.parts += 1;
        Ok(upload)
    }
}

impl Write for ObjectFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // A full part waits for the next byte, so the last is never empty.
        if self.buffer.len() == self.part_size() && !bytes.is_empty() {
            self.send_part()?;
            self.buffer.reserve_exact(self.part_size());
        }
        let (held, size) = (self.buffer.len(), self.part_size());
        let taken = &bytes[..bytes.len().min(size - held)];
        if held + taken.len() > self.buffer.capacity() {
            self.buffer.reserve_exact(taken.len().max(held).min(size - held));
        }
        self.buffer.extend_from_slice(taken);
        self.len += taken.len() as u64;
        Ok(taken.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl NewFile for ObjectFile {
    fn commit(mut self: Box<Self>) -> io::Result<()> {
        if self.upload.is_none() {
            self.transfers.put(&self.key, std::mem::take(&mut self.buffer))?;
        } else {
            let upload = self.send_part()?;
            self.transfers.start(0, || upload.finish(self.parts))?;
        }
        (self.ended)(self.len)
    }
}

/// A file that is built on a disk, and uploaded when it is whole.
pub(super) struct SpooledFile {
    path: PathBuf,
    object: ObjectFile,
    _folder: TempDir,
}

impl SpooledFile {
    pub fn start(object: ObjectFile, temp_directory: &Path) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix("querna-upload-").tempdir_in(temp_directory)?;
        Ok(Self { path: folder.path().join("file"), object, _folder: folder })
    }
}

impl SeekableFile for SpooledFile {
    fn path(&self) -> &Path {
        &self.path
    }

    fn commit(mut self: Box<Self>) -> io::Result<()> {
        io::copy(&mut File::open(&self.path)?, &mut self.object)?;
        Box::new(self.object).commit()
    }
}

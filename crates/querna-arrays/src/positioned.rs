//! Reads part of a file without moving a cursor that other threads share.

use std::fs::File;

use rawzip::{FileReader, ReaderAt};

use crate::error::{Fault, ensure};

pub(crate) struct PositionedFile {
    reader: FileReader,
    len: u64,
}

impl PositionedFile {
    pub fn new(file: File) -> Result<Self, Fault> {
        Ok(Self { len: file.metadata()?.len(), reader: file.into() })
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    /// The bounds are checked first, so a damaged size never becomes an allocation.
    pub fn read(&self, offset: u64, len: u64) -> Result<Vec<u8>, Fault> {
        ensure!(
            offset.checked_add(len).is_some_and(|end| end <= self.len),
            "{len} bytes at offset {offset} lie beyond the end of the file, which has {}: it is cut short or damaged",
            self.len
        );
        let mut bytes = vec![0; usize::try_from(len)?];
        self.reader.read_exact_at(&mut bytes, offset)?;
        Ok(bytes)
    }
}

//! Batches in a temporary file.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, MutableArrayData, RecordBatch, make_array};
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamWriter;
use querna_expr::{Batch, Column, compact, size};
use querna_source::{Failure, FailureKind, Result};

use crate::context::Context;

/// A file with no name, made on first use: only its owner can reach it, and it is gone however the process ends.
pub(crate) struct SpillFile {
    directory: PathBuf,
    file: OnceLock<File>,
    /// Each write takes its place from here, so threads read and write at once.
    length: AtomicU64,
}

/// A batch on disk.
#[derive(Clone)]
pub(crate) struct Spilled {
    file: Arc<SpillFile>,
    start: u64,
    /// What reading it takes: its columns are slices of one buffer. Zero for a batch with no columns.
    pub(super) length: usize,
    pub(crate) rows: usize,
    /// The size of its values.
    pub(crate) bytes: usize,
}

impl SpillFile {
    pub(crate) fn new(context: &Context) -> Arc<Self> {
        let directory = context.settings().temp_directory.clone().unwrap_or_else(std::env::temp_dir);
        Arc::new(Self { directory, file: OnceLock::new(), length: AtomicU64::new(0) })
    }

    pub(crate) fn write(self: &Arc<Self>, batch: &Batch) -> Result<Spilled> {
        let arrays = batch.columns.iter().map(compact::column).collect::<Result<Vec<_>, _>>()?;
        let bytes: usize = arrays.iter().map(|array| size::of_array(array)).sum();
        // Rows that share a long text have one copy of it.
        let held_bytes: usize = arrays.iter().map(|array| array.get_buffer_memory_size()).sum();
        let mut encoded = Vec::with_capacity(held_bytes.min(bytes) + 1024);
        if !arrays.is_empty() {
            let arrays = RecordBatch::try_from_iter_with_nullable(arrays.into_iter().map(|array| ("", array, true)))?;
            let mut writer = StreamWriter::try_new(&mut encoded, arrays.schema_ref())?;
            writer.write(&arrays)?;
            writer.finish()?;
        }
        let start = self.length.fetch_add(encoded.len() as u64, Ordering::Relaxed);
        self.with_file(|file| write_at(file, &encoded, start))?;
        Ok(Spilled { file: self.clone(), start, length: encoded.len(), rows: batch.rows, bytes })
    }

    fn with_file(&self, work: impl FnOnce(&File) -> io::Result<()>) -> Result<()> {
        let file = match self.file.get() {
            Some(file) => Ok(file),
            // Of the threads that get here at once, all but one drop theirs.
            None => tempfile::tempfile_in(&self.directory).map(|made| self.file.get_or_init(|| made)),
        };
        file.and_then(work).map_err(|cause| {
            let place = format!("cannot spill to {} (see the setting temp_directory)", self.directory.display());
            Failure::caused_by(FailureKind::Io, cause).within(place).into()
        })
    }
}

impl Spilled {
    pub(crate) fn read(&self) -> Result<Batch> {
        let mut encoded = vec![0; self.length];
        self.file.with_file(|file| read_at(file, &mut encoded, self.start))?;
        let arrays = StreamDecoder::new().decode(&mut encoded.into())?.map(|batch| batch.into_parts().1);
        let columns = arrays.into_iter().flatten().map(|array| detached(array, self.length).map(Column::Flat));
        Ok(Batch::new(columns.collect::<Result<_>>()?, self.rows))
    }
}

/// A column of a fixed width is charged by its rows, so it must not keep a far larger block alive. Its reader may drop
/// the other columns.
fn detached(array: ArrayRef, block_bytes: usize) -> Result<ArrayRef> {
    const MOST_SHARES: usize = 4;
    if size::of_type(array.data_type()).is_none_or(|width| MOST_SHARES * width * array.len() >= block_bytes) {
        return Ok(array);
    }
    let data = array.to_data();
    let mut copy = MutableArrayData::new(vec![&data], false, array.len());
    copy.try_extend(0, 0, array.len())?;
    Ok(make_array(copy.freeze()))
}

#[cfg(unix)]
fn write_at(file: &File, bytes: &[u8], start: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::write_all_at(file, bytes, start)
}

#[cfg(unix)]
fn read_at(file: &File, bytes: &mut [u8], start: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, bytes, start)
}

#[cfg(windows)]
fn write_at(file: &File, bytes: &[u8], start: u64) -> io::Result<()> {
    use std::os::windows::fs::FileExt;
    repeat_until(bytes.len(), |done| file.seek_write(&bytes[done..], start + done as u64))
}

#[cfg(windows)]
fn read_at(file: &File, bytes: &mut [u8], start: u64) -> io::Result<()> {
    use std::os::windows::fs::FileExt;
    repeat_until(bytes.len(), |done| file.seek_read(&mut bytes[done..], start + done as u64))
}

/// Windows has no calls that move all the bytes at a position.
#[cfg(windows)]
fn repeat_until(length: usize, mut transfer: impl FnMut(usize) -> io::Result<usize>) -> io::Result<()> {
    let mut done = 0;
    while done < length {
        match transfer(done)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            moved => done += moved,
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use arrow::array::{Int64Array, StringViewArray};

    use super::*;

    #[test]
    fn a_narrow_column_does_not_keep_the_texts_that_were_spilled_with_it() {
        let numbers: ArrayRef = Arc::new(Int64Array::from(vec![Some(1), None, Some(3)]));
        let texts: ArrayRef = Arc::new(StringViewArray::from_iter_values(["a", "b", "c"].map(|it| it.repeat(20_000))));
        let file = SpillFile { directory: std::env::temp_dir(), file: OnceLock::new(), length: AtomicU64::new(0) };
        let spilled = Arc::new(file).write(&Batch::new(vec![Column::Flat(numbers.clone()), Column::Flat(texts)], 3));
        let found = spilled.unwrap().read().unwrap().columns[0].to_array().unwrap();
        assert_eq!(&found, &numbers);
        assert!(found.get_buffer_memory_size() < 1000);
    }
}

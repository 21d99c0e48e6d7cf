//! A folder that appears whole or not at all.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use querna_files::{Existing, Staging};
use querna_source::Result;

use super::spark::STATEMENTS_FILE;
use crate::Format;
use crate::error::InFile;

/// A folder that is built under a hidden name beside its target, and removed if it is dropped before it is committed.
pub(super) struct StagedFolder {
    staging: Staging,
    /// The target as the user wrote it.
    path: PathBuf,
}

/// Whether a folder holds only Parquet files, `key=value` folders of them, and what their writers keep beside them.
fn is_data_set(folder: &Path) -> io::Result<bool> {
    const BOOKKEEPING: [&str; 5] = ["_SUCCESS", "_metadata", "_common_metadata", ".DS_Store", STATEMENTS_FILE];
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let belongs = if entry.file_type()?.is_dir() {
            name.contains('=') && is_data_set(&entry.path())?
        } else {
            let is_checksum = name.starts_with('.') && name.ends_with(".crc");
            Format::from_path(&name) == Some(Format::Parquet) || BOOKKEEPING.contains(&name.as_str()) || is_checksum
        };
        if !belongs {
            return Ok(false);
        }
    }
    Ok(true)
}

impl StagedFolder {
    pub(super) fn new(path: &Path, overwrite: bool) -> Result<Self> {
        let existing = Existing { overwrite, kind: "a Parquet data set", is_of_kind: is_data_set };
        let staging = Staging::new(path, existing).writing(path)?;
        fs::create_dir(staging.path()).writing(path)?;
        Ok(Self { staging, path: path.to_owned() })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// Creates a file, and the folders above it. It never replaces one, as `A` might `a` on some file systems.
    pub(super) fn create_file(&self, name: &Path) -> Result<StagedFile> {
        let (built, path) = (self.staging.path(), self.path.join(name));
        let folder = name.parent().map_or(Ok(()), |folder| fs::create_dir_all(built.join(folder)));
        Ok(StagedFile { file: folder.and_then(|()| File::create_new(built.join(name))).writing(&path)?, path })
    }

    /// Puts the folder in the place of whatever was there.
    pub(super) fn commit(self) -> Result<()> {
        self.staging.commit().writing(&self.path)
    }
}

pub(super) struct StagedFile {
    file: File,
    /// Where it will be.
    path: PathBuf,
}

impl StagedFile {
    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// Writes the whole file.
    pub(super) fn fill(mut self, contents: &[u8]) -> Result<()> {
        self.file.write_all(contents).writing(&self.path)?;
        self.close()
    }

    /// Waits for the disk, or a power cut could leave the finished folder with empty files.
    pub(super) fn close(self) -> Result<()> {
        self.file.sync_data().writing(&self.path)
    }
}

impl Write for StagedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

//! The record that commits a write to a folder in an object store.
//!
//! A store replaces one object at a time, so a write first uploads its files under numbers, in the folder's stage:
//!
//! ```text
//! sales/day=1/old.parquet
//! sales/.querna-write/lock
//! sales/.querna-write/<writer>-0
//! sales/.querna-write/journal      remove _SUCCESS; place 0 at day=1/new.parquet; remove day=1/old.parquet; ...
//! ```
//!
//! Putting the journal is the commit. The writer then takes its steps, and removes it and at last the staged files. So
//! the steps can be taken again from the start by the next writer, and until then readers see the folder through the
//! journal: see `overlay`.

use std::io::{self, ErrorKind};

/// The folder, within the one that is written, of all that its writer keeps.
pub(crate) const STAGE: &str = ".querna-write/";
pub(crate) const JOURNAL: &str = ".querna-write/journal";

/// A reader refuses any other version.
const VERSION: u64 = 1;

#[cfg_attr(feature = "remote", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Journal {
    version: u64,
    pub writer: String,
    /// Each ends before the next starts.
    pub steps: Vec<Step>,
}

/// Keys count from the folder.
#[cfg_attr(feature = "remote", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "lowercase"))]
pub(crate) enum Step {
    Remove(Vec<String>),
    Place(Vec<StagedFile>),
}

#[cfg_attr(feature = "remote", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct StagedFile {
    pub key: String,
    pub number: u64,
    pub len: u64,
}

/// Where a writer's file waits.
pub(crate) fn staged_key(writer: &str, number: u64) -> String {
    format!("{STAGE}{writer}-{number}")
}

impl Journal {
    pub fn new(writer: &str, steps: Vec<Step>) -> Self {
        Self { version: VERSION, writer: writer.to_owned(), steps }
    }

    pub fn staged_files(&self) -> impl Iterator<Item = &StagedFile> {
        self.steps.iter().flat_map(|step| if let Step::Place(files) = step { &files[..] } else { &[] })
    }

    pub fn encode(&self) -> io::Result<Vec<u8>> {
        #[cfg(feature = "remote")]
        return Ok(serde_json::to_vec(self)?);
        #[cfg(not(feature = "remote"))]
        Err(crate::address::no_client())
    }

    /// `folder` is for the error.
    pub fn decode(bytes: &[u8], folder: &str) -> io::Result<Self> {
        #[cfg(feature = "remote")]
        let journal = serde_json::from_slice::<Self>(bytes).ok();
        #[cfg(not(feature = "remote"))]
        let journal = bytes.first().and(None::<Self>);
        let is_sound = |it: &Self| it.version == VERSION && it.writer.chars().all(|c| c.is_ascii_hexdigit());
        journal.filter(is_sound).ok_or_else(|| {
            let cause = format!("'{folder}{JOURNAL}', the record of a write, is damaged or needs a later querna");
            io::Error::new(ErrorKind::InvalidData, cause)
        })
    }
}

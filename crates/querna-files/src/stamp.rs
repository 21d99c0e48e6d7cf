//! Tells one version of a file from another.

use std::fs::Metadata;
use std::io;
use std::time::{Duration, SystemTime};

/// One version of a file. A folder keeps its stamp until another takes its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// The size of a file in bytes.
    pub len: u64,
    /// When a file was last written, or when a folder was made.
    pub modified: Option<SystemTime>,
    /// Whether it is a regular file.
    pub is_file: bool,
    identity: (u64, u64),
    /// Whether any change at all would show in the identity.
    is_exact: bool,
}

impl Stamp {
    /// The version that this metadata describes.
    pub fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let identity = (std::os::unix::fs::MetadataExt::dev(metadata), std::os::unix::fs::MetadataExt::ino(metadata));
        #[cfg(not(unix))]
        let identity = (0, 0);
        let (len, time) =
            if metadata.is_dir() { (0, metadata.created()) } else { (metadata.len(), metadata.modified()) };
        Self { len, modified: time.ok(), is_file: metadata.is_file(), identity, is_exact: false }
    }

    pub(crate) fn remote(len: u64, identity: (u64, u64), is_exact: bool) -> Self {
        Self { len, modified: None, is_file: true, identity, is_exact }
    }

    /// Whether a later version is sure to have another stamp. File systems count time coarsely, so a young file could
    /// change again and keep this one.
    pub fn is_settled(&self) -> bool {
        const MIN_AGE: Duration = Duration::from_secs(2);
        self.is_exact || self.modified.and_then(|modified| modified.elapsed().ok()) >= Some(MIN_AGE)
    }

    /// Fails unless the metadata is of this version.
    pub fn check(&self, now: &Metadata) -> io::Result<()> {
        if Self::of(now) == *self { Ok(()) } else { Err(Self::changed()) }
    }

    /// The error for a second version.
    pub fn changed() -> io::Error {
        io::Error::other("the file changed while it was being read")
    }
}

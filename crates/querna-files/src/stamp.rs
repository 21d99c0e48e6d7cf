//! Tells one version of a file from another.

use std::fs::Metadata;
use std::io;
use std::time::SystemTime;

/// One version of a file. A folder keeps its stamp until another takes its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// The size of a file in bytes.
    pub len: u64,
    /// When a file was last written, or when a folder was made.
    pub modified: Option<SystemTime>,
    identity: (u64, u64),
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
        Self { len, modified: time.ok(), identity }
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

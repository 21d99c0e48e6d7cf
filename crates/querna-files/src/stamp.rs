//! Tells one version of a file from another.

use std::fs::Metadata;
use std::io;
use std::time::{Duration, SystemTime};

/// One version of a file. A folder keeps its stamp until another takes its place.
#[derive(Clone, Copy, Debug)]
pub struct Stamp {
    /// The size of a file in bytes.
    pub len: u64,
    /// When a file was last written, or when a folder was made.
    pub modified: Option<SystemTime>,
    /// Whether it is a regular file.
    pub is_file: bool,
    /// Whether it is a folder on a disk.
    pub is_folder: bool,
    identity: (u64, u64),
    /// When anything about it last changed, since 1970. No program can set this back. It is no part of equality, since
    /// a new name or new permissions should not fail a query.
    touched: Option<Duration>,
    /// Whether any change at all would show in the identity.
    is_exact: bool,
}

impl PartialEq for Stamp {
    fn eq(&self, other: &Self) -> bool {
        let version = |stamp: &Self| (stamp.len, stamp.modified, stamp.is_file, stamp.identity);
        version(self) == version(other)
    }
}

impl Eq for Stamp {}

impl Stamp {
    /// The version that this metadata describes.
    pub fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let (identity, touched) = {
            use std::os::unix::fs::MetadataExt;
            let (seconds, nanoseconds) = (metadata.ctime().try_into().ok(), metadata.ctime_nsec() as u32);
            ((metadata.dev(), metadata.ino()), seconds.map(|seconds| Duration::new(seconds, nanoseconds)))
        };
        #[cfg(not(unix))]
        let (identity, touched) =
            ((0, 0), metadata.modified().ok().and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok()));
        let (is_file, is_folder) = (metadata.is_file(), metadata.is_dir());
        let (len, time) = if is_folder { (0, metadata.created()) } else { (metadata.len(), metadata.modified()) };
        Self { len, modified: time.ok(), is_file, is_folder, identity, touched, is_exact: false }
    }

    pub(crate) fn remote(len: u64, identity: (u64, u64), is_exact: bool) -> Self {
        Self { len, modified: None, is_file: true, is_folder: false, identity, touched: None, is_exact }
    }

    /// Whether nothing at all has happened to it since a [settled](Self::is_settled) stamp: no rewrite that kept the
    /// old time, and in a folder no new entry.
    pub fn is_untouched_since(&self, earlier: &Self) -> bool {
        self == earlier && self.touched == earlier.touched
    }

    /// Whether a later change is sure to show. File systems count time in ticks, so a young file could change again and
    /// keep its stamp.
    pub fn is_settled(&self) -> bool {
        let is_old = |touched: Duration| {
            // Those that count whole seconds count up to two at a time, and the others tick every 10 ms or sooner.
            let tick = Duration::from_millis(if touched.subsec_nanos() == 0 { 2000 } else { 50 });
            SystemTime::UNIX_EPOCH.elapsed().is_ok_and(|now| now.saturating_sub(touched) >= tick)
        };
        self.is_exact || self.touched.is_some_and(is_old)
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

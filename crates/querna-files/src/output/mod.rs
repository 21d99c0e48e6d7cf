//! Where writers put what they make. They name no path, so an object store can take the place of a disk.
//!
//! Nothing that a writer makes can be seen until it is committed, and then all of it can. Whatever is dropped before
//! that leaves the old output as it was.

mod disk;
mod store;

use std::io::{self, Write};
use std::path::Path;

pub use self::disk::DiskOutput;
pub use self::store::{StoreOutput, UploadRoom};
use crate::Location;

/// The place of one file or one folder.
pub trait Output: Sync {
    /// What the user calls it. That serves for messages and tells the extension, but cannot be opened.
    fn name(&self) -> &Path;

    /// Where it will be, for a writer that must read what lies around it. A stream is nowhere.
    fn location(&self) -> io::Result<Option<Location>>;

    /// Starts a file that is written from its first byte to its last.
    fn file(&self) -> io::Result<Box<dyn NewFile>>;

    /// Starts a file for a library that opens a path and seeks in it.
    fn seekable_file(&self) -> io::Result<Box<dyn SeekableFile>>;

    /// Starts a folder. This fails at once if what is there could not be replaced.
    fn folder(&self, replacing: Replacing) -> io::Result<Box<dyn NewFolder>>;

    /// Starts to add to the folder that is there. No other amendment can start until this one ends.
    fn amendment(&self) -> io::Result<Box<dyn Amendment>> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "only a folder on a disk can be added to"))
    }
}

/// Files for a folder whose documents say which of its files count, as the shape of a Zarr array does.
pub trait Amendment: Send + Sync {
    /// Whether the folder has a file at this key.
    fn has(&self, key: &str) -> io::Result<bool>;

    /// Adds or replaces a file, in a way that changes nothing for a reader of the old documents.
    fn put(&self, key: &str, contents: &[u8]) -> io::Result<()>;

    /// Puts those files in place, and then replaces these documents all at once. Where the file system has no way to,
    /// they are replaced in their order. All is durable when this returns.
    fn commit(self: Box<Self>, documents: &[(String, Vec<u8>)]) -> io::Result<()>;
}

/// A file that is being written.
pub trait NewFile: Write + Send + Sync {
    /// Ends the file. If it is the whole output, it takes the old one's place and is durable when this returns.
    fn commit(self: Box<Self>) -> io::Result<()>;
}

/// A file that is being written at a private path on a disk.
pub trait SeekableFile: Send + Sync {
    /// Where to create it.
    fn path(&self) -> &Path;

    /// Puts the file, which has been closed, in the old one's place. It is durable when this returns.
    fn commit(self: Box<Self>) -> io::Result<()>;
}

/// A test of a file's path within a folder, which has `/` between its names.
pub type Keep = Box<dyn Fn(&str) -> bool + Send + Sync>;

/// A folder that is being written, by several threads at once.
pub trait NewFolder: Send + Sync {
    /// Starts a file at a relative path that has `/` between its names. It never replaces another of this folder.
    fn create(&self, key: &str) -> io::Result<Box<dyn NewFile>>;

    /// Writes a whole file.
    fn put(&self, key: &str, contents: &[u8]) -> io::Result<()> {
        let mut file = self.create(key)?;
        file.write_all(contents)?;
        file.commit()
    }

    /// Has the commit take over those files of the old folder that `keep` passes and that this one has no file for.
    fn keep_old(&mut self, _keep: Keep) -> io::Result<()> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "files cannot be added to a folder here"))
    }

    /// Adds the file that marks the folder as whole, and puts the folder in the old one's place. Where that takes more
    /// than one step, the old marker goes first and the new one comes last. All is durable when this returns.
    fn commit(self: Box<Self>, marker: &str, contents: &[u8]) -> io::Result<()>;
}

/// What may become of a folder that is in the output's place and is not empty.
#[derive(Clone, Copy, Debug)]
pub struct Replacing {
    /// Whether the user asked to replace it.
    pub overwrite: bool,
    /// What it must be for that, such as "a Zarr store".
    pub kind: &'static str,
    /// How to tell that it is one.
    pub sign: Sign,
}

/// How to tell a folder's kind from the names in it.
#[derive(Clone, Copy, Debug)]
pub enum Sign {
    /// It has a file with one of these names.
    Marker(&'static [&'static str]),
    /// Every name in it, at any depth, passes its test.
    OnlyHolds {
        /// The test of a file's name.
        file: fn(&str) -> bool,
        /// The test of a folder's name.
        folder: fn(&str) -> bool,
    },
}

impl Replacing {
    /// Fails unless a folder that is not empty may be replaced, given whether it has the sign.
    pub fn check(&self, has_sign: bool) -> io::Result<()> {
        let refusal = match (has_sign, self.overwrite) {
            (true, true) => return Ok(()),
            (true, false) => "the folder is not empty; OVERWRITE replaces it".to_owned(),
            (false, _) => {
                format!("the folder is not empty and is not {}, so not even OVERWRITE replaces it", self.kind)
            }
        };
        Err(io::Error::new(io::ErrorKind::AlreadyExists, refusal))
    }
}

//! What a folder on a disk holds.

use std::ffi::OsString;
use std::path::Path;
use std::{fs, io};

use crate::absence::if_present;
use crate::{Access, Stamp};

/// A name in a folder.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The name, with no path.
    pub name: OsString,
    /// What has it.
    pub kind: EntryKind,
}

/// What a folder's own list says of an entry, which costs no call for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKind {
    /// A file, a pipe or a device.
    File,
    /// A folder.
    Folder,
    /// A symbolic link. [`Access::follow`] tells what it leads to.
    Link,
}

impl Access {
    /// The entries of an allowed folder, in order of name, or `None` if no folder is there.
    pub fn entries(&self, folder: &Path) -> io::Result<Option<Vec<Entry>>> {
        let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
        self.check_local(folder)?;
        let Some(metadata) = if_present(fs::metadata(folder))?.filter(fs::Metadata::is_dir) else { return Ok(None) };
        let (stamp, mut entries) = (Stamp::of(&metadata), Vec::new());
        for entry in fs::read_dir(folder)? {
            self.checkpoint();
            let entry = entry?;
            let kind = match entry.file_type()? {
                kind if kind.is_symlink() => EntryKind::Link,
                kind if kind.is_dir() => EntryKind::Folder,
                _ => EntryKind::File,
            };
            entries.push(Entry { name: entry.file_name(), kind });
        }
        // If another folder took its place meanwhile, the list may lack files of either.
        stamp.check(&fs::metadata(folder)?)?;
        self.observed().saw(folder, stamp);
        entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(Some(entries))
    }

    /// Whether an allowed link leads to a file or a folder. One that leads nowhere is an error, since it may stand for
    /// data on a disk that is not mounted.
    pub fn follow(&self, link: &Path) -> io::Result<EntryKind> {
        self.check_local(link)?;
        match if_present(fs::metadata(link))? {
            Some(target) if target.is_dir() => Ok(EntryKind::Folder),
            Some(_) => Ok(EntryKind::File),
            None => Err(io::Error::new(io::ErrorKind::NotFound, "it is a symbolic link that leads nowhere")),
        }
    }
}

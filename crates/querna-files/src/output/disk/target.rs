//! Follows a path, link by link, to the entry of a folder or the open stream that it stands for.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::if_present;

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

pub(super) enum Target {
    /// A file, a folder or nothing yet. The path is absolute and free of links, so links keep pointing at it.
    Entry(PathBuf),
    Stream(Stream),
}

/// What is written as it comes, since it cannot be replaced: a pipe, a device, or a file that a process has open.
pub(super) struct Stream {
    path: PathBuf,
    /// Its number, if it is a descriptor of this process.
    #[cfg_attr(not(unix), expect(dead_code))]
    descriptor: Option<i32>,
}

impl Target {
    pub fn find(path: &Path) -> io::Result<Self> {
        let mut path = std::path::absolute(path)?;
        for _ in 0..MOST_LINKS {
            let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else {
                return Ok(Self::Entry(path.canonicalize()?));
            };
            let folder = folder.canonicalize()?;
            let entry = folder.join(name);
            if lists_descriptors(&folder) {
                let descriptor = name.to_str().and_then(|name| name.parse().ok()).filter(|_| is_ours(&folder));
                return Ok(Self::Stream(Stream { path: entry, descriptor }));
            }
            match if_present(entry.symlink_metadata())? {
                Some(found) if found.is_symlink() => path = folder.join(entry.read_link()?),
                Some(found) if !found.is_file() && !found.is_dir() => {
                    return Ok(Self::Stream(Stream { path: entry, descriptor: None }));
                }
                _ => return Ok(Self::Entry(entry)),
            }
        }
        Err(io::Error::new(io::ErrorKind::InvalidInput, "its symbolic links go round in a circle"))
    }
}

fn lists_descriptors(folder: &Path) -> bool {
    folder == Path::new("/dev/fd") || folder.starts_with("/proc") && folder.ends_with("fd")
}

fn is_ours(descriptors: &Path) -> bool {
    !descriptors.starts_with("/proc") || fs::canonicalize("/proc/self").is_ok_and(|own| descriptors.starts_with(own))
}

impl Stream {
    pub fn open(&self) -> io::Result<File> {
        let open_anew = || File::options().append(true).open(&self.path);
        #[cfg(unix)]
        if let Some(descriptor) = self.descriptor {
            io::Write::flush(&mut io::stdout())?;
            // A file that is opened anew has a position of its own, so the next output would overwrite ours. A pipe has
            // no position, and opened anew it blocks when it is full, whatever its owner has set.
            if fs::metadata(&self.path)?.is_file() {
                return duplicate(descriptor);
            }
            return open_anew().or_else(|_| duplicate(descriptor));
        }
        open_anew()
    }
}

#[cfg(unix)]
fn duplicate(descriptor: i32) -> io::Result<File> {
    // SAFETY: the user has named this descriptor, and the system has just listed it as open. It is borrowed for one call,
    // which changes nothing about it. The standard library has no safe way to a descriptor from its number.
    let borrowed = unsafe { std::os::fd::BorrowedFd::borrow_raw(descriptor) };
    Ok(borrowed.try_clone_to_owned()?.into())
}

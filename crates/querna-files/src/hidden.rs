//! The hidden files and folders that output is built in, and the removal of those whose writer was killed.
//!
//! A writer holds a lock on its entry, which the system drops when the process ends. So an entry that can be locked has
//! no writer. Shared file systems may keep locks within each machine, so a name also tells which machine made it.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tempfile::{Builder, TempDir, TempPath};

/// Where a folder that is being replaced waits. It may be the only copy, so it is never cleared.
pub(crate) const DISPLACED: &str = "old";

/// The start of the names that this machine may clear.
static PREFIX: LazyLock<String> = LazyLock::new(|| {
    let mut hasher = DefaultHasher::new();
    fs::read("/proc/sys/kernel/hostname").unwrap_or_default().hash(&mut hasher);
    format!(".querna-{:08x}-", hasher.finish() as u32)
});

/// The start of a name that cannot be locked, and so is never cleared.
const UNLOCKED_PREFIX: &str = ".querna-";

/// Makes an entry under a new name, with the lock on it if it can have one.
fn locked<T: AsRef<Path>>(make: impl Fn(&mut Builder) -> io::Result<T>) -> io::Result<(T, Option<File>)> {
    let entry = make(Builder::new().prefix(&*PREFIX))?;
    // Another process may have taken it for abandoned just before the lock.
    let lock = File::open(&entry).ok().filter(|lock| cfg!(unix) && lock.try_lock().is_ok() && entry.as_ref().exists());
    Ok(if lock.is_some() { (entry, lock) } else { (make(Builder::new().prefix(UNLOCKED_PREFIX))?, None) })
}

/// Removes what killed writers have left in a folder. Whatever stands in the way leaves it there.
fn clear_abandoned(folder: &Path) {
    // Or else writing many files into one folder would list it for each.
    const PAUSE: Duration = Duration::from_secs(60);
    static LAST: Mutex<Option<(PathBuf, Instant)>> = Mutex::new(None);
    let mut last = LAST.lock();
    if last.as_ref().is_some_and(|(cleared, time)| cleared == folder && time.elapsed() < PAUSE) {
        return;
    }
    *last = Some((folder.to_owned(), Instant::now()));
    drop(last);
    let entries = fs::read_dir(folder).into_iter().flatten().map_while(Result::ok);
    for entry in entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())) {
        let (path, kind) = (entry.path(), entry.file_type().ok().filter(|kind| kind.is_dir() || kind.is_file()));
        if let Some(kind) = kind
            && let Ok(lock) = File::open(&path)
            && lock.try_lock().is_ok()
        {
            if kind.is_file() {
                _ = fs::remove_file(&path);
            } else if path.join(DISPLACED).try_exists().is_ok_and(|exists| !exists) {
                _ = fs::remove_dir_all(&path);
            }
        }
    }
}

/// A folder that is removed when this is dropped.
#[derive(Debug)]
pub(crate) struct HiddenFolder {
    pub folder: TempDir,
    _lock: Option<File>,
}

impl HiddenFolder {
    pub fn new_in(parent: &Path) -> io::Result<Self> {
        clear_abandoned(parent);
        locked(|builder| builder.tempdir_in(parent)).map(|(folder, _lock)| Self { folder, _lock })
    }
}

/// A file that nobody sees until it is given its name. On Linux it has none until then, so a kill leaves nothing.
#[derive(Debug)]
pub struct HiddenFile {
    name: Option<TempPath>,
    lock: Option<File>,
    target: PathBuf,
}

impl HiddenFile {
    /// Starts the file that is to be at `target`, an absolute path.
    pub fn create(target: PathBuf) -> io::Result<(File, Self)> {
        let folder = target.parent().ok_or(io::ErrorKind::InvalidInput)?;
        clear_abandoned(folder);
        if let Some(file) = nameless::create_in(folder).filter(|file| file.try_lock().is_ok()) {
            return Ok((file, Self { name: None, lock: None, target }));
        }
        let (file, lock) = locked(|builder| builder.make_in(folder, |path| File::create_new(path)))?;
        let (file, name) = file.into_parts();
        Ok((file, Self { name: Some(name), lock, target }))
    }

    /// Puts `file` in the place of whatever is at the target.
    pub fn reveal(self, file: File) -> io::Result<()> {
        let folder = self.target.parent().ok_or(io::ErrorKind::InvalidInput)?;
        // A link cannot replace a file, so it too is made under a hidden name.
        let (name, _lock) = match self.name {
            None => {
                let link = Builder::new().prefix(&*PREFIX).make_in(folder, |path| nameless::link(&file, path))?;
                (link.into_temp_path(), Some(file))
            }
            Some(name) => {
                drop(file);
                (name, self.lock)
            }
        };
        name.persist(&self.target).map_err(|failure| failure.error)
    }
}

#[cfg(target_os = "linux")]
mod nameless {
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::OpenOptionsExt;
    use std::path::{Path, PathBuf};

    use rustix::fs::{AtFlags, CWD, OFlags, linkat};

    fn handle(file: &File) -> PathBuf {
        format!("/proc/self/fd/{}", file.as_raw_fd()).into()
    }

    /// Not every file system can, and the link needs `/proc`.
    pub fn create_in(folder: &Path) -> Option<File> {
        let file = File::options().write(true).custom_flags(OFlags::TMPFILE.bits() as i32).open(folder);
        file.ok().filter(|file| handle(file).exists())
    }

    pub fn link(file: &File, path: &Path) -> io::Result<()> {
        Ok(linkat(CWD, handle(file), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod nameless {
    use std::fs::File;
    use std::io;
    use std::path::Path;

    pub fn create_in(_: &Path) -> Option<File> {
        None
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn only_what_this_machine_has_abandoned_is_cleared() {
        let (parent, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let live = HiddenFolder::new_in(parent.path()).unwrap();
        let path = |name: &str| parent.path().join(name.replace('$', &PREFIX));
        for folder in ["$dead/new/c", "$swapping/old", ".querna-of-another-machine/new", "data"] {
            fs::create_dir_all(path(folder)).unwrap();
        }
        fs::write(path("$file"), "half").unwrap();
        std::os::unix::fs::symlink(path("data"), path("$link")).unwrap();

        clear_abandoned(elsewhere.path());
        clear_abandoned(parent.path());
        assert!(live.folder.path().exists() && !path("$dead").exists() && !path("$file").exists());
        assert!(
            ["$swapping/old", ".querna-of-another-machine/new", "$link", "data"].iter().all(|name| path(name).exists())
        );
    }
}

//! The hidden folder that output is built in, the step from there to its place, and the removal of abandoned ones.
//!
//! A writer holds a lock on its folder, which the system drops when the process ends. So a folder that can be locked has
//! no writer. Shared file systems may keep locks within each machine, so a name also tells which machine made it.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tempfile::{Builder, TempDir};

use super::sync;
use crate::if_present;

/// Where a folder that is being replaced waits. It may be the only copy, so it is never cleared.
const DISPLACED: &str = "old";

/// A folder that cannot be locked has no more of a name than this, and so is never cleared.
const PREFIX: &str = crate::remote::store::HIDDEN_PREFIX;

/// The start of the names that this machine may clear.
static OWN_PREFIX: LazyLock<String> = LazyLock::new(|| {
    let mut hasher = DefaultHasher::new();
    fs::read("/proc/sys/kernel/hostname").unwrap_or_default().hash(&mut hasher);
    format!("{PREFIX}{:08x}-", hasher.finish() as u32)
});

pub(super) fn is_hidden_folder(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(PREFIX.as_bytes())
}

/// Whether a folder would not let one of its names be made or changed, though what the name leads to may be writable.
pub(super) fn is_refusal(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem | ErrorKind::ResourceBusy)
}

/// A folder that only its owner can enter. It is removed when this is dropped.
pub(super) struct HiddenFolder {
    folder: TempDir,
    /// Where in it the file or folder is built.
    pub new: PathBuf,
    /// The folder, open since before anything was written in it.
    pub lock: Option<File>,
}

impl HiddenFolder {
    pub fn new_in(parent: &Path) -> io::Result<Self> {
        clear_abandoned(parent);
        let make = |prefix: &str| {
            let mut builder = Builder::new();
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
            builder.prefix(prefix).tempdir_in(parent)
        };
        let folder = make(&OWN_PREFIX)?;
        // Another process may have taken it for abandoned just before the lock.
        let lock =
            File::open(&folder).ok().filter(|lock| cfg!(unix) && lock.try_lock().is_ok() && folder.path().exists());
        let folder = if lock.is_some() { folder } else { make(PREFIX)? };
        Ok(Self { new: folder.path().join("new"), folder, lock })
    }

    /// Where to move what is being replaced.
    pub fn displaced(&self) -> PathBuf {
        self.folder.path().join(DISPLACED)
    }

    /// Keeps the folder after a failure that could not be undone, and adds to the error where the old output is.
    pub fn keep_after(&mut self, error: io::Error) -> io::Error {
        self.folder.disable_cleanup(true);
        io::Error::new(error.kind(), format!("{error}; what was there is now at '{}'", self.displaced().display()))
    }

    /// Gives what was built the name `target` in the folder above, durably. After a failure the old entry is there.
    pub fn rename_to(&mut self, target: &Path) -> io::Result<()> {
        let (new, old) = (self.new.clone(), if_present(target.symlink_metadata())?);
        let sync = || target.parent().map_or(Ok(()), sync::folder);
        let Some(old) = old else {
            fs::rename(&new, target)?;
            return sync().inspect_err(|_| _ = fs::rename(target, &new));
        };
        if exchange(&new, target).is_ok() {
            return sync().inspect_err(|_| _ = exchange(&new, target));
        }
        if old.is_file() && fs::metadata(&new)?.is_file() {
            return fs::rename(&new, target).and_then(|()| sync());
        }
        fs::rename(target, self.displaced())?;
        let renamed = fs::rename(&new, target).and_then(|()| sync().inspect_err(|_| _ = fs::rename(target, &new)));
        renamed
            .map_err(|error| if fs::rename(self.displaced(), target).is_ok() { error } else { self.keep_after(error) })
    }
}

/// Swaps two names in one step, as most local file systems can. Unlike a rename, that replaces a folder and can be undone.
fn exchange(first: &Path, second: &Path) -> io::Result<()> {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    return Ok(rustix::fs::renameat_with(
        rustix::fs::CWD,
        first,
        rustix::fs::CWD,
        second,
        rustix::fs::RenameFlags::EXCHANGE,
    )?);
    #[cfg(not(any(target_os = "linux", target_os = "macos")))]
    Err(io::Error::new(ErrorKind::Unsupported, format!("cannot swap {first:?} and {second:?}")))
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
    for entry in entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(OWN_PREFIX.as_bytes())) {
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

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn only_what_this_machine_has_abandoned_is_cleared() {
        let (parent, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let live = HiddenFolder::new_in(parent.path()).unwrap();
        let path = |name: &str| parent.path().join(name.replace('$', &OWN_PREFIX));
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

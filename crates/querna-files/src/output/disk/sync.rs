//! Waits until files and folders have reached the disk.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// Each wait for one entry costs a flush of the disk's cache. For more than these, one wait for the whole file system
/// is shorter, although it includes what other programs have written.
#[cfg(target_os = "linux")]
const FEW_ENTRIES: usize = 64;

/// Waits that overlap share their flushes.
const MOST_THREADS: usize = 16;

pub(super) fn file(path: &Path) -> io::Result<()> {
    File::options().read(true).write(cfg!(windows)).open(path)?.sync_all()
}

/// Syncs the names in a folder, unless the system has no way to, or lets us write in the folder but not open it.
pub(super) fn folder(path: &Path) -> io::Result<()> {
    use ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
    match File::open(path).and_then(|folder| folder.sync_all()) {
        Err(error) if matches!(error.kind(), InvalidInput | PermissionDenied | Unsupported) => Ok(()),
        synced => synced,
    }
}

/// Syncs a folder and all that is in it. `witness` was opened on the same file system before any of that was written, so
/// the system tells it of every write that has failed since.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub(super) fn tree(root: &Path, witness: Option<&File>) -> io::Result<()> {
    let mut entries = vec![Entry { path: root.to_owned(), is_folder: true }];
    let mut listed = 0;
    #[cfg(target_os = "linux")]
    let witness = witness.filter(|witness| syncs_as_a_whole(witness));
    while let Some(entry) = entries.get(listed) {
        if entry.is_folder {
            for child in fs::read_dir(&entry.path)? {
                let child = child?;
                entries.push(Entry { path: child.path(), is_folder: child.file_type()?.is_dir() });
            }
        }
        listed += 1;
        #[cfg(target_os = "linux")]
        if let Some(witness) = witness.filter(|_| entries.len() > FEW_ENTRIES) {
            return Ok(rustix::fs::syncfs(witness)?);
        }
    }
    sync_each(&entries)
}

/// File systems in user space answer `syncfs` without doing anything.
#[cfg(target_os = "linux")]
fn syncs_as_a_whole(file: &File) -> bool {
    const FUSE: u64 = 0x6573_5546;
    rustix::fs::fstatfs(file).is_ok_and(|system| system.f_type as u64 != FUSE)
}

struct Entry {
    path: PathBuf,
    is_folder: bool,
}

fn sync_each(entries: &[Entry]) -> io::Result<()> {
    let sync_all = |entries: &[Entry]| {
        entries.iter().try_for_each(|entry| if entry.is_folder { folder(&entry.path) } else { file(&entry.path) })
    };
    std::thread::scope(|scope| {
        let start = |share| (share, std::thread::Builder::new().spawn_scoped(scope, move || sync_all(share)));
        let threads: Vec<_> = entries.chunks(entries.len().div_ceil(MOST_THREADS)).map(start).collect();
        threads.into_iter().try_for_each(|(share, thread)| match thread {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(_) => sync_all(share),
        })
    })
}

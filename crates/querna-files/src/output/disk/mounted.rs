//! Replaces what is in a file or a folder that cannot itself be renamed, as a volume in a container cannot.
//!
//! No system does that in one step. So it starts only when the new output is complete, and takes as few as it can.

use std::fs::{self, DirEntry, File};
use std::io;
use std::path::{Path, PathBuf};

use super::hidden::{HiddenFolder, is_hidden_folder};
use super::sync;
use crate::if_present;

/// A file that is in a folder while its contents are swapped. No reader can make sense of it, so none takes what a kill
/// leaves for a whole table.
const UNFINISHED: &str = "UNFINISHED.parquet";

pub(super) fn is_mount_point(path: &Path) -> bool {
    // A folder of the same disk that is bound here has its parent's device.
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{AtFlags, CWD, StatxAttributes, StatxFlags, statx};
        let found = statx(CWD, path, AtFlags::empty(), StatxFlags::empty());
        if found.is_ok_and(|found| found.stx_attributes.contains(StatxAttributes::MOUNT_ROOT)) {
            return true;
        }
    }
    #[cfg(unix)]
    if let (Ok(own), Some(Ok(parent))) = (fs::metadata(path), path.parent().map(fs::metadata)) {
        use std::os::unix::fs::MetadataExt;
        return own.is_dir() && own.dev() != parent.dev();
    }
    false
}

/// What a folder holds, apart from writers' hidden folders and what a file system keeps at its root.
pub(super) fn contents(folder: &Path) -> io::Result<Vec<DirEntry>> {
    let mut entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    let is_bookkeeping = |entry: &DirEntry| {
        let name = entry.file_name();
        is_hidden_folder(&name) || name == "lost+found" && is_mount_point(folder)
    };
    entries.retain(|entry| !is_bookkeeping(entry));
    Ok(entries)
}

/// Gives an open file the contents of the one at `new`.
pub(super) fn refill(mut target: File, new: &Path) -> io::Result<()> {
    let mut new = File::open(new)?;
    let len = new.metadata()?.len();
    // A disk that is too small then fails before the old contents are touched.
    #[cfg(target_os = "linux")]
    {
        use rustix::fs::{FallocateFlags, fallocate};
        use rustix::io::Errno;
        if let Err(error @ (Errno::NOSPC | Errno::DQUOT)) = fallocate(&target, FallocateFlags::KEEP_SIZE, 0, len) {
            return Err(error.into());
        }
    }
    io::copy(&mut new, &mut target)?;
    target.set_len(len)?;
    target.sync_all()
}

/// Moves what is in `target` out, and what was built in. After a failure the old contents are back.
pub(super) fn swap_contents(hidden: &mut HiddenFolder, target: &Path, marker: &str) -> io::Result<()> {
    let (displaced, notice) = (hidden.displaced(), target.join(UNFINISHED));
    let was_unfinished = if_present(notice.symlink_metadata())?.is_some();
    let moves = |from: &Path, to: &Path| -> io::Result<Vec<(PathBuf, PathBuf)>> {
        let mut names: Vec<_> = contents(from)?.iter().map(DirEntry::file_name).collect();
        names.retain(|name| name != UNFINISHED);
        names.sort_by_key(|name| name == marker);
        Ok(names.iter().map(|name| (from.join(name), to.join(name))).collect())
    };
    let moves_out = moves(target, &displaced)?.into_iter().rev();
    let moves: Vec<_> = moves_out.chain(moves(&hidden.new, target)?).collect();

    let mut done = 0;
    let mut swap = || {
        fs::create_dir(&displaced)?;
        fs::write(&notice, format!("A write was cut short. Old files that are not here are in {displaced:?}.\n"))?;
        sync::folder(target)?;
        moves.iter().try_for_each(|(from, to)| fs::rename(from, to).map(|()| done += 1))?;
        fs::remove_file(&notice)?;
        sync::folder(target)
    };
    let Err(error) = swap() else { return Ok(()) };
    if moves[..done].iter().rev().try_for_each(|(from, to)| fs::rename(to, from)).is_err() {
        return Err(hidden.keep_after(error));
    }
    if !was_unfinished {
        _ = fs::remove_file(&notice);
    }
    Err(error)
}

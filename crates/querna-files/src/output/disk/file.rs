//! A single file on its way to its target.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::hidden::{HiddenFolder, is_refusal};
use super::target::Target;
use super::{mounted, rights, sync};
use crate::if_present;
use crate::output::{NewFile, SeekableFile};

/// A file that needs nothing more when it ends: a stream, or one of a new folder's.
pub(super) struct DirectFile(pub File);

/// A file that is built out of sight, and then takes its target's place.
struct StagedFile {
    file: File,
    stage: Stage,
}

enum Stage {
    /// It has no name until it is whole, so a kill leaves nothing. This is its target.
    Nameless(PathBuf),
    Named(FileAtPath),
}

pub(super) fn start(target: PathBuf) -> io::Result<Box<dyn NewFile>> {
    let nameless = nameless::create_in(folder_of_file(&target)?);
    Ok(Box::new(match nameless {
        Some(file) => StagedFile { file, stage: Stage::Nameless(target) },
        None => {
            let named = FileAtPath::start(Target::Entry(target))?;
            StagedFile { file: File::create_new(named.path())?, stage: Stage::Named(named) }
        }
    }))
}

/// The folder that holds a target, unless the target is one itself.
fn folder_of_file(target: &Path) -> io::Result<&Path> {
    let is_folder = if_present(fs::metadata(target))?.is_some_and(|found| found.is_dir());
    let refusal = || io::Error::new(io::ErrorKind::IsADirectory, "it is a folder, which a file never replaces");
    target.parent().filter(|_| !is_folder).ok_or_else(refusal)
}

impl NewFile for StagedFile {
    fn commit(self: Box<Self>) -> io::Result<()> {
        let named = match self.stage {
            Stage::Named(named) => named,
            Stage::Nameless(target) => {
                let named = FileAtPath::start(Target::Entry(target))?;
                nameless::link(&self.file, named.path())?;
                named
            }
        };
        // Windows renames no file that is open.
        drop(self.file);
        Box::new(named).commit()
    }
}

impl NewFile for DirectFile {
    fn commit(self: Box<Self>) -> io::Result<()> {
        Ok(())
    }
}

impl Write for StagedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl Write for DirectFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// A file that is built in a hidden folder.
pub(super) struct FileAtPath {
    hidden: HiddenFolder,
    delivery: Delivery,
}

enum Delivery {
    /// The hidden folder is beside this target.
    Rename(PathBuf),
    /// No name can be made beside this file, so its contents are replaced.
    Refill(File),
    Stream(File),
}

impl FileAtPath {
    pub fn start(target: Target) -> io::Result<Self> {
        let delivery = match target {
            Target::Stream(stream) => Delivery::Stream(stream.open()?),
            Target::Entry(target) => match HiddenFolder::new_in(folder_of_file(&target)?) {
                Ok(hidden) => return Ok(Self { hidden, delivery: Delivery::Rename(target) }),
                Err(error) => Delivery::Refill(open_after(error, &target)?),
            },
        };
        Ok(Self { hidden: HiddenFolder::new_in(&std::env::temp_dir())?, delivery })
    }
}

/// Opens a file for new contents, if `error` says that it cannot be replaced by name.
fn open_after(error: io::Error, target: &Path) -> io::Result<File> {
    let opened = is_refusal(&error).then(|| File::options().write(true).open(target));
    opened.and_then(Result::ok).ok_or(error)
}

impl SeekableFile for FileAtPath {
    fn path(&self) -> &Path {
        &self.hidden.new
    }

    fn commit(self: Box<Self>) -> io::Result<()> {
        let Self { mut hidden, delivery } = *self;
        match delivery {
            Delivery::Rename(target) => {
                folder_of_file(&target)?;
                rights::inherit(&hidden.new, &target)?;
                sync::file(&hidden.new)?;
                hidden.rename_to(&target).or_else(|error| mounted::refill(open_after(error, &target)?, &hidden.new))
            }
            Delivery::Refill(target) => mounted::refill(target, &hidden.new),
            Delivery::Stream(mut stream) => io::copy(&mut File::open(&hidden.new)?, &mut stream).map(drop),
        }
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

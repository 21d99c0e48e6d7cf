//! A folder on its way to its target.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use super::file::DirectFile;
use super::hidden::{HiddenFolder, is_refusal};
use super::{mounted, rights, sync};
use crate::if_present;
use crate::output::{Keep, NewFile, NewFolder, Replacing, Sign};

pub(super) struct Folder {
    hidden: HiddenFolder,
    target: PathBuf,
    replacing: Replacing,
    keep: Option<Keep>,
}

impl Folder {
    pub fn start(target: PathBuf, replacing: Replacing) -> io::Result<Self> {
        check(&target, replacing)?;
        let hidden = match target.parent() {
            Some(parent) if !mounted::is_mount_point(&target) => HiddenFolder::new_in(parent),
            _ => Err(ErrorKind::ResourceBusy.into()),
        };
        let hidden = match hidden {
            Err(error) if is_refusal(&error) && target.is_dir() => HiddenFolder::new_in(&target)?,
            beside => beside?,
        };
        fs::create_dir(&hidden.new)?;
        Ok(Self { hidden, target, replacing, keep: None })
    }
}

/// Fails unless what is at `target` may be replaced.
fn check(target: &Path, replacing: Replacing) -> io::Result<()> {
    let is_folder = if_present(fs::metadata(target))?.is_some_and(|found| found.is_dir());
    if is_folder && !mounted::contents(target)?.is_empty() {
        return replacing.check(has_sign(target, replacing.sign)?);
    }
    Ok(())
}

fn has_sign(folder: &Path, sign: Sign) -> io::Result<bool> {
    for entry in mounted::contents(folder)? {
        let (name, is_folder) = (entry.file_name(), entry.file_type()?.is_dir());
        let name = &*name.to_string_lossy();
        let belongs = match sign {
            Sign::Marker(markers) if !is_folder && markers.contains(&name) => return Ok(true),
            Sign::Marker(_) => true,
            Sign::OnlyHolds { folder, .. } if is_folder => folder(name) && has_sign(&entry.path(), sign)?,
            Sign::OnlyHolds { file, .. } => file(name),
        };
        if !belongs {
            return Ok(false);
        }
    }
    Ok(matches!(sign, Sign::OnlyHolds { .. }))
}

/// Makes a file at a key, and the folders on the way.
pub(super) fn create_in(root: &Path, key: &str) -> io::Result<File> {
    if !Path::new(key).components().all(|part| matches!(part, Component::Normal(_))) {
        return Err(io::Error::new(ErrorKind::InvalidInput, format!("{key:?} would lie outside the folder")));
    }
    let path = root.join(key);
    File::create_new(&path).or_else(|error| match path.parent() {
        Some(folder) if error.kind() == ErrorKind::NotFound => {
            fs::create_dir_all(folder).and_then(|()| File::create_new(&path))
        }
        _ => Err(error),
    })
}

/// Links the files of `old` that are to stay into `new`. `prefix` is the path of both within the output.
fn take_over(old: &Path, new: &Path, prefix: &str, keep: &Keep) -> io::Result<()> {
    fs::create_dir_all(new)?;
    for entry in mounted::contents(old)? {
        let (from, to) = (entry.path(), new.join(entry.file_name()));
        let key = format!("{prefix}{}", entry.file_name().to_string_lossy());
        if entry.file_type()?.is_dir() {
            take_over(&from, &to, &format!("{key}/"), keep)?;
        } else if keep(&key) && !to.try_exists()? {
            fs::hard_link(&from, &to).or_else(|_| fs::copy(&from, &to).map(drop))?;
        }
    }
    Ok(())
}

/// Those who add to a folder take turns, or one would drop the other's files. The folder itself is about to be
/// replaced, so the lock is on the one above.
fn wait_for_turn(target: &Path) -> io::Result<Option<File>> {
    let Some(above) = target.parent().filter(|_| cfg!(unix)) else { return Ok(None) };
    let above = File::open(above)?;
    above.lock().map(|()| Some(above))
}

impl NewFolder for Folder {
    fn create(&self, key: &str) -> io::Result<Box<dyn NewFile>> {
        Ok(Box::new(DirectFile(create_in(&self.hidden.new, key)?)))
    }

    fn keep_old(&mut self, keep: Keep) -> io::Result<()> {
        self.keep = Some(keep);
        Ok(())
    }

    fn commit(self: Box<Self>, marker: &str, contents: &[u8]) -> io::Result<()> {
        self.put(marker, contents)?;
        let Self { mut hidden, target, replacing, keep } = *self;
        let _turn = if keep.is_some() { wait_for_turn(&target)? } else { None };
        check(&target, replacing)?;
        if let Some(keep) = keep.filter(|_| target.is_dir()) {
            take_over(&target, &hidden.new, "", &keep)?;
        }
        rights::inherit(&hidden.new, &target)?;
        sync::tree(&hidden.new, hidden.lock.as_ref())?;
        if !hidden.new.starts_with(&target) {
            match hidden.rename_to(&target) {
                Err(error) if is_refusal(&error) && target.is_dir() => {}
                renamed => return renamed,
            }
        }
        mounted::swap_contents(&mut hidden, &target, marker)
    }
}

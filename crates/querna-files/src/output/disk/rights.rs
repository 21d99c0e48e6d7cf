//! Gives new output the owner, group and permissions of what it replaces.
//!
//! Inside a folder, an entry follows the old one of its name. If there is none, as for a new partition or chunk, it
//! follows the most private old entry of its kind there. If there is none of those either, it gets the folder's owner
//! and group, and no permission that the folder lacks.

#[cfg(not(unix))]
pub(super) use self::inherit as inherit_within;
#[cfg(unix)]
pub(super) use unix::{inherit, inherit_within};

/// Windows gives a new entry the rights of the folder that it is made in.
#[cfg(not(unix))]
pub(super) fn inherit(_new: &std::path::Path, _old: &std::path::Path) -> std::io::Result<()> {
    Ok(())
}

#[cfg(unix)]
mod unix {
    use std::collections::BTreeMap;
    use std::fs::{self, Metadata, Permissions};
    use std::io;
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
    use std::path::{Path, PathBuf};

    use super::acl;
    use crate::if_present;
    use crate::output::disk::mounted;

    /// An old file or folder, whose rights a new one is to get.
    struct Model {
        path: PathBuf,
        found: Metadata,
    }

    /// Gives `new`, and all that is in it, the rights of what is at `old`, if anything is.
    pub fn inherit(new: &Path, old: &Path) -> io::Result<()> {
        let Some(found) = if_present(fs::metadata(old))? else { return Ok(()) };
        follow(new, &Model { path: old.to_owned(), found }, true)
    }

    /// Gives `new`, which replaces nothing, the owner of `folder` and no permission that it lacks.
    pub fn inherit_within(new: &Path, folder: &Path) -> io::Result<()> {
        follow(new, &Model { path: folder.to_owned(), found: fs::metadata(folder)? }, false)
    }

    /// A model that is no `peer` is a folder around the entry's place.
    fn follow(new: &Path, model: &Model, is_peer: bool) -> io::Result<()> {
        let own = fs::metadata(new)?;
        if own.is_dir() {
            follow_inside(new, model, is_peer && model.found.is_dir())?;
        }
        let is_like = is_peer && own.is_dir() == model.found.is_dir();
        let mut mode = model.found.mode() & if own.is_dir() { 0o7777 } else { 0o777 };
        if !is_like {
            // Who could read a file may enter the folder that takes its place.
            let may_enter = if model.found.is_dir() { 0 } else { (mode & 0o444) >> 2 };
            mode = (mode | may_enter | 0o700) & own.mode();
        }
        if !give_away(new, &own, &model.found) {
            // The members of our group get no more than they had as strangers.
            mode &= !0o070 | (mode & 0o007) << 3;
        }
        acl::copy(&model.path, new, is_like && own.is_dir())?;
        if fs::metadata(new)?.mode() & 0o7777 != mode {
            fs::set_permissions(new, Permissions::from_mode(mode)).or_else(|error| {
                // Some file systems, such as FAT, have the same permissions for everything.
                if own.mode() & 0o077 & !mode == 0 { Ok(()) } else { Err(error) }
            })?;
        }
        Ok(())
    }

    fn follow_inside(new: &Path, model: &Model, has_peers: bool) -> io::Result<()> {
        let mut peers = BTreeMap::new();
        for entry in if has_peers { mounted::contents(&model.path)? } else { Vec::new() } {
            if let Some(found) = if_present(fs::metadata(entry.path()))? {
                peers.insert((found.is_dir(), entry.file_name()), Model { path: entry.path(), found });
            }
        }
        let most_private = [false, true].map(|is_folder| {
            let of_kind = peers.values().filter(|peer| peer.found.is_dir() == is_folder);
            of_kind.min_by_key(|peer| (peer.found.mode() & 0o007, peer.found.mode() & 0o070))
        });
        for entry in fs::read_dir(new)? {
            let entry = entry?;
            let is_folder = entry.file_type()?.is_dir();
            let peer = peers.get(&(is_folder, entry.file_name())).or(most_private[usize::from(is_folder)]);
            follow(&entry.path(), peer.unwrap_or(model), peer.is_some())?;
        }
        Ok(())
    }

    /// Sets the owner and the group as far as we may, and tells whether the group is the old one's.
    fn give_away(new: &Path, own: &Metadata, old: &Metadata) -> bool {
        let gave_both = own.uid() != old.uid() && chown(new, Some(old.uid()), Some(old.gid())).is_ok();
        gave_both || own.gid() == old.gid() || chown(new, None, Some(old.gid())).is_ok()
    }
}

/// With an access control list, a mode's bits for the group are the most that any entry of the list grants. Without the
/// list, they would grant that to the whole group.
#[cfg(unix)]
mod acl {
    use std::io;
    use std::path::Path;

    /// Makes the list of `new` that of `old`, and on request the list that a folder hands down too.
    #[cfg(target_os = "linux")]
    pub fn copy(old: &Path, new: &Path, with_default: bool) -> io::Result<()> {
        use rustix::fs::{XattrFlags, getxattr, getxattr_query, removexattr, setxattr};
        use rustix::io::Errno;
        for name in ["system.posix_acl_access"].into_iter().chain(with_default.then_some("system.posix_acl_default")) {
            match getxattr_query(old, name) {
                Ok(len) => {
                    let mut list = vec![0; len];
                    let len = getxattr(old, name, &mut list[..])?;
                    setxattr(new, name, &list[..len], XattrFlags::empty())?;
                }
                // The new entry may have been handed one by its folder.
                Err(Errno::NODATA) if getxattr_query(new, name).is_ok() => removexattr(new, name)?,
                Err(Errno::NODATA | Errno::OPNOTSUPP) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    #[cfg(not(target_os = "linux"))]
    pub fn copy(_old: &Path, _new: &Path, _with_default: bool) -> io::Result<()> {
        Ok(())
    }
}

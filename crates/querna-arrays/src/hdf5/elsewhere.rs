//! Finds the other files that an HDF5 file names, in the places and the order in which libhdf5 looks for them.

use std::env;
use std::path::{Path, PathBuf};

use querna_files::Location;

/// What a file is named for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    LinkTarget,
    VirtualSource,
    RawStorage,
}

impl Role {
    /// The variable of the environment that lists folders to look in first.
    fn prefix_variable(self) -> &'static str {
        match self {
            Self::LinkTarget => "HDF5_EXT_PREFIX",
            Self::VirtualSource => "HDF5_VDS_PREFIX",
            Self::RawStorage => "HDF5_EXTFILE_PREFIX",
        }
    }
}

/// The file that `holder` means by `name`. If none is found, it is the one beside the holder, so an error names that.
pub(super) fn find(holder: &Location, name: &str, role: Role) -> Location {
    let beside = holder.beside(name);
    if holder.is_remote() {
        return beside;
    }
    let (name, own_folder) = (Path::new(name), holder.path().parent().unwrap_or(Path::new("")));
    // An absolute name that leads nowhere has moved, and only its last part counts.
    let relative = name.file_name().filter(|_| name.is_absolute()).map_or(name, Path::new);
    let prefixes = env::var_os(role.prefix_variable()).unwrap_or_default();
    let prefixes = env::split_paths(&prefixes)
        .filter(|prefix| !prefix.as_os_str().is_empty())
        .map(|prefix| prefix.strip_prefix("${ORIGIN}").map_or_else(|_| prefix.clone(), |rest| own_folder.join(rest)));
    // Raw storage counts from the working folder alone in libhdf5, so there the holder's is only a last resort.
    let mut near = [own_folder.join(relative), relative.to_owned()];
    if role == Role::RawStorage {
        near.reverse();
    }
    let beside_the_real_file = || Some(holder.real().ok()??.path().parent()?.join(relative));

    let candidates = (name.is_absolute().then(|| name.to_owned()).into_iter())
        .chain(prefixes.map(|prefix| prefix.join(relative)))
        .chain(near)
        .chain(std::iter::once_with(beside_the_real_file).flatten());
    // Nothing is learnt of a place that the session may not read, not even whether it exists.
    let is_there = |path: &PathBuf| Location::local(path, holder.access()).check().is_ok() && path.exists();
    candidates.into_iter().find(is_there).map_or(beside, |path| Location::local(&path, holder.access()))
}

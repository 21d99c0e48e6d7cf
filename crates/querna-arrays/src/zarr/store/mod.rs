//! Where the keys and values of a Zarr store are kept. Each kind of place is a [`Store`], in a file of its own.
//!
//! Only "not found" means absent. Any other failure is an error, or an unreadable folder would look like fill.

mod folder;
#[cfg(feature = "icechunk")]
mod icechunk;
mod indexed;
mod kerchunk;
mod search;
mod server;
mod zip;

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use querna_files::{Extent, Location, Part};

use self::folder::Folder;
pub(super) use self::indexed::{Indexed, Reference};
use self::server::Server;
use self::zip::Zip;
use super::keys::Keys;
use crate::error::{Fault, ensure, invalid};
use crate::model::join;

/// The keys that mark a group or an array.
pub(crate) const MARKERS: [&str; 4] = ["zarr.json", ".zgroup", ".zarray", ".zmetadata"];

/// The keys of which an Icechunk repository has one, in version 2 and in version 1.
pub(crate) const REPOSITORY_MARKERS: [&str; 2] = ["repo", "refs/branch.main/ref.json"];

type Found = Result<Option<Vec<u8>>, Fault>;

/// Keys, and the bytes under each. A value may be a file, or a range of some other file that an index points to.
pub(super) trait Store: Send + Sync {
    /// Part of a value, unless there is none under this key.
    fn read(&self, key: &str, part: Part) -> Found;

    /// The names directly under `folder`, of values and of other folders, if this store can list them.
    fn names(&self, folder: &str) -> Result<Option<Vec<String>>, Fault>;

    /// The stored ones among the wanted values of an array. A store that has an index of them answers from that.
    fn values(&self, wanted: &WantedValues) -> Result<Vec<StoredValue>, Fault> {
        walk(self, wanted)
    }

    /// What to fetch for part of a value, if it is on a server and can be asked for ahead of its use. Otherwise it is
    /// [`read`](Self::read) when it is needed. `guess` stands for a length that is not known yet.
    fn extent(&self, value: &StoredValue, _key: &dyn Fn() -> String, part: Part, guess: u64) -> Option<Extent> {
        value.object.as_ref()?.extent(part, guess)
    }

    /// Part of a value, from the bytes of its [`extent`](Self::extent).
    fn unpack(&self, _key: &str, fetched: Vec<u8>) -> Result<Vec<u8>, Fault> {
        Ok(fetched)
    }

    /// Says that these documents are about to be read, so that a server is asked for all of them at once.
    fn expect(&self, _keys: &mut dyn Iterator<Item = String>) {}

    /// Whether an index lists its values, so that one which is missing is lost, and is not fill.
    fn is_indexed(&self) -> bool {
        false
    }

    /// A name that is equal for all the paths of one group.
    fn identity(&self, group: &str) -> String {
        group.to_owned()
    }
}

/// The chunks or shards of one array that a scan needs.
pub(super) struct WantedValues<'a> {
    /// The array's path.
    pub array: &'a str,
    pub keys: Keys,
    /// How many values there are along each axis.
    pub grid: &'a [u64],
    /// Whether any of these values along this axis is wanted.
    pub along: &'a dyn Fn(usize, Range<u64>) -> bool,
}

/// A chunk or a shard that is stored or, where nothing can be listed, that may be.
pub(super) struct StoredValue {
    pub position: Vec<u64>,
    /// The object that holds it, in the version that a listing showed.
    pub object: Option<Location>,
}

impl WantedValues<'_> {
    /// Whether a wanted value has these indices on its first axes.
    fn admits(&self, start: &[u64]) -> bool {
        let is_wanted = |(axis, &index): (usize, &u64)| (self.along)(axis, index..index.saturating_add(1));
        start.len() <= self.grid.len() && start.iter().enumerate().all(is_wanted)
    }
}

/// `version` chooses among those of an Icechunk repository.
pub(super) fn open(root: &Location, version: Option<&str>) -> Result<Arc<dyn Store>, Fault> {
    let is_file = if root.is_remote() { is_zip_name(root) || kerchunk::is_json(root)? } else { !root.is_folder()? };
    let store: Arc<dyn Store> = match root.is_remote() {
        _ if is_file && kerchunk::is_json(root)? => Arc::new(kerchunk::open_json(root)?),
        _ if is_file => Arc::new(Zip::open(root)?),
        true => Arc::new(root.as_committed(|| Server::open(root))?),
        false => Arc::new(Folder::open(root)?),
    };
    let first_of = |keys: &[&'static str]| -> Result<_, Fault> {
        keys.iter().find_map(|&key| store.read(key, Part::Whole).transpose().map(|found| Ok((key, found?)))).transpose()
    };
    let marker = first_of(&MARKERS)?;
    if marker.is_none() && !is_file && first_of(&REPOSITORY_MARKERS)?.is_some() {
        #[cfg(feature = "icechunk")]
        return Ok(Arc::new(icechunk::open(root, version)?));
        #[cfg(not(feature = "icechunk"))]
        return Err(crate::error::unsupported!("this build lacks querna's cargo feature \"icechunk\""));
    }
    ensure!(version.is_none(), invalid!("it is no Icechunk repository, and so has no versions"));
    match marker {
        Some((".zmetadata", document))
            if !is_file && let Some(references) = kerchunk::open_parquet(root, &document)? =>
        {
            Ok(Arc::new(references))
        }
        None if root.is_remote() && !is_file && !root.is_folder()? => {
            Err(io::Error::new(io::ErrorKind::NotFound, "the server has no Zarr store there").into())
        }
        _ => Ok(store),
    }
}

/// A server has no folders to tell a store from a zip file by.
pub(crate) fn is_zip_name(location: &Location) -> bool {
    location.path().extension().is_some_and(|extension| extension.eq_ignore_ascii_case("zip"))
}

/// Finds values by listing folders. Those that hold no wanted value are not entered.
fn walk(store: &(impl Store + ?Sized), wanted: &WantedValues) -> Result<Vec<StoredValue>, Fault> {
    let (keys, rank) = (wanted.keys, wanted.grid.len());
    let (mut found, mut folders) = (Vec::new(), vec![String::new()]);
    while let Some(folder) = folders.pop() {
        for name in store.names(join(wanted.array, &folder).trim_end_matches('/'))?.unwrap_or_default() {
            let key = join(&folder, &name);
            let position = if rank == 0 { (key == keys.spell(&[])).then(Vec::new) } else { keys.parse(&key) };
            match position.filter(|position| wanted.admits(position)) {
                Some(position) if position.len() == rank => found.push(position),
                Some(_) if keys.separator == "/" => folders.push(key),
                _ => {}
            }
        }
    }
    // A zip file may list a name once for each run of keys under it.
    found.sort_unstable();
    found.dedup();
    Ok(found.into_iter().map(|position| StoredValue { position, object: None }).collect())
}

/// The distinct first parts of the keys under `folder`.
pub(super) fn names_under<T>(keys: &BTreeMap<String, T>, folder: &str) -> Vec<String> {
    let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
    let inside = keys.range(prefix.clone()..).map_while(|(key, _)| key.strip_prefix(&prefix));
    let mut names: Vec<&str> = inside.filter_map(|rest| rest.split('/').next()).collect();
    names.dedup();
    names.into_iter().map(str::to_owned).collect()
}

fn cannot_list(folder: &str, error: io::Error) -> Fault {
    Fault::from(error).within(format_args!("the folder '{folder}' cannot be listed"))
}

//! Folders and globs on a server, where a folder is only the start of some keys.

use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use glob::{MatchOptions, Pattern};

use crate::Location;
use crate::remote::Object;
use crate::remote::overlay::{Fate, folders_above};
use crate::remote::server::{Depth, Index, Listing, Version, ask_each};
use crate::wildcards::WILDCARDS;

/// A folder or a glob with more names is refused, and so is a listing that never ends.
pub(crate) const MOST_NAMES: usize = 10_000_000;

impl Object {
    fn index(&self) -> io::Result<&dyn Index> {
        self.server.index().ok_or_else(cannot_list)
    }

    fn list(&self, prefixes: &[String], depth: Depth, enough: usize) -> io::Result<Vec<Listing>> {
        let index = self.index()?;
        for prefix in prefixes {
            let folder = prefix.rsplit_once('/').map_or("", |(folder, _)| folder);
            self.access.check_address(&self.at(folder.to_owned()).address)?;
        }
        // A partition may have been written as a part of the table above it.
        let above = prefixes.iter().flat_map(|prefix| folders_above(prefix));
        let inquiry = self.inquire(above.filter(|(_, name)| name.contains('=')).map(|(table, _)| table));
        let mut listings = ask_each(prefixes, &self.access, |prefix| index.list(prefix, depth, enough))?;
        inquiry.finish()?;
        self.overlay_on(prefixes, depth, &mut listings).map(|()| listings)
    }

    /// Everything that starts with one of the prefixes. A folder's key ends in a slash.
    fn list_all(&self, prefixes: &[String], depth: Depth) -> io::Result<Vec<Location>> {
        let mut found = Vec::new();
        for Listing { objects, folders, is_complete } in self.list(prefixes, depth, MOST_NAMES)? {
            found.extend(objects.into_iter().map(|(key, version)| self.listed(key, version)));
            found.extend(folders.into_iter().map(|key| Location::remote(self.at(key + "/"))));
            if !is_complete || found.len() > MOST_NAMES {
                return Err(io::Error::other(format!("it holds more than {MOST_NAMES} objects")));
            }
        }
        Ok(found)
    }

    /// The objects in many folders of one depth, if so few that one listing of their parent beats one of each.
    fn small_folders(&self, folders: &[String]) -> io::Result<Option<Vec<Location>>> {
        const MANY: usize = 128;
        const KEYS_PER_FOLDER: usize = 16;
        let (Some(first), true) = (folders.first(), folders.len() >= MANY) else { return Ok(None) };
        let mut parents = first.rmatch_indices('/').map(|(slash, _)| &first[..=slash]);
        let parent = parents.find(|parent| folders.iter().all(|folder| folder.starts_with(parent))).unwrap_or_default();
        let listing = self.list(&[parent.to_owned()], Depth::Deep, KEYS_PER_FOLDER * folders.len())?.pop();
        let (folders, levels) =
            (folders.iter().map(String::as_str).collect::<HashSet<_>>(), first.matches('/').count());
        let is_inside =
            |key: &str| key.match_indices('/').nth(levels - 1).is_some_and(|(end, _)| folders.contains(&key[..=end]));
        Ok(listing.filter(|listing| listing.is_complete).map(|listing| {
            let inside = listing.objects.into_iter().filter(|(key, _)| is_inside(key));
            inside.map(|(key, version)| self.listed(key, version)).collect()
        }))
    }

    fn listed(&self, key: String, version: Version) -> Location {
        Location::remote(self.at(key).in_version(version))
    }

    pub fn is_folder(self: &Arc<Self>) -> io::Result<bool> {
        if self.address.key == self.address.folder_prefix() {
            return Ok(self.server.index().is_some());
        }
        // Some tools mark a folder with an empty object.
        match self.version() {
            Ok(version) if version.len > 0 => return Ok(false),
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ if self.server.index().is_none() => return Ok(false),
            _ => {}
        }
        let listings = self.list(&[self.address.folder_prefix()], Depth::Shallow, 2)?;
        Ok(listings.iter().any(|it| !it.objects.is_empty() || !it.folders.is_empty() || !it.is_complete))
    }
}

fn cannot_list() -> io::Error {
    io::Error::new(
        io::ErrorKind::Unsupported,
        "a web server cannot list files; name each, or use an object store's URL",
    )
}

fn key(location: &Location) -> &str {
    location.object().map_or("", |object| &object.address.key)
}

/// These work on remote folders only.
impl Location {
    fn folder(&self) -> io::Result<(&Object, String)> {
        self.object().map(|object| (&**object, object.address.folder_prefix())).ok_or_else(cannot_list)
    }

    /// Whether this is on a server that can list its objects.
    pub fn has_listing(&self) -> bool {
        self.object().is_some_and(|object| object.server.index().is_some())
    }

    /// The names of the objects and folders directly in this folder.
    pub fn names(&self) -> io::Result<Vec<String>> {
        let (object, prefix) = self.folder()?;
        let found = object.list_all(std::slice::from_ref(&prefix), Depth::Shallow)?;
        Ok(found.iter().map(|entry| key(entry)[prefix.len()..].trim_end_matches('/').to_owned()).collect())
    }

    /// The objects in this folder at any depth.
    pub fn objects(&self) -> io::Result<Vec<Self>> {
        let (object, prefix) = self.folder()?;
        object.list_all(&[prefix], Depth::Deep)
    }

    /// For each start of a relative key, the objects that have it with those keys, or `None` if it takes more than
    /// `most` to list them.
    #[expect(clippy::type_complexity)]
    pub fn objects_starting(&self, starts: &[String], most: usize) -> io::Result<Vec<Option<Vec<(String, Self)>>>> {
        let (object, prefix) = self.folder()?;
        let prefixes: Vec<_> = starts.iter().map(|start| format!("{prefix}{start}")).collect();
        let named = |(key, version): (String, Version)| (key[prefix.len()..].to_owned(), object.listed(key, version));
        let complete = |listing: Listing| listing.is_complete.then(|| listing.objects.into_iter().map(named).collect());
        Ok(object.list(&prefixes, Depth::Deep, most)?.into_iter().map(complete).collect())
    }

    /// The object at each relative key, if there is one.
    pub fn objects_at(&self, keys: &[String]) -> io::Result<Vec<Option<Self>>> {
        let (object, prefix) = self.folder()?;
        let (index, keys) = (object.index()?, keys.iter().map(|key| format!("{prefix}{key}")));
        keys.clone().try_for_each(|key| object.access.check_address(&object.at(key).address))?;
        let versions = ask_each(keys.clone(), &object.access, |key| index.head(&key))?;
        let found = |(key, stored): (String, Option<Version>)| {
            let place = object.at(key);
            let version = match object.access.overlay().fate(&place.address) {
                None => stored?,
                Some(Fate::Removed) => return None,
                Some(Fate::Staged(_, version)) => version,
            };
            Some(Self::remote(place.in_version(version)))
        };
        Ok(keys.zip(versions).map(found).collect())
    }

    /// The allowed objects and folders that this stands for as a glob: at least one. `notice` gets all that are listed.
    ///
    /// Each level is listed by itself, so `*.zarr` does not list the stores' chunks.
    pub fn matches_on_server(self, notice: &dyn Fn(&Self)) -> io::Result<Vec<Self>> {
        let (object, glob) = (self.folder()?.0, key(&self).trim_end_matches('/'));
        let Some(first) = glob.find(WILDCARDS) else { return Ok(vec![self]) };
        if !self.has_listing() {
            return if glob.contains('*') { Err(cannot_list()) } else { Ok(vec![self]) };
        }
        let mut start = glob[..first].rfind('/').map_or(0, |slash| slash + 1);
        let mut folders = vec![glob[..start].to_owned()];
        let mut found = loop {
            let rest = &glob[start..];
            if let Some(entries) = object.small_folders(&folders)? {
                let (pattern, levels) =
                    (Pattern::new(rest).map_err(io::Error::other)?, glob[..start].matches('/').count());
                break entries
                    .into_iter()
                    .inspect(notice)
                    .filter_map(|entry| matching_start(object, entry, levels, &pattern))
                    .collect();
            }
            let part = rest.split('/').next().filter(|part| *part != "**");
            let (depth, text) = part.map_or((Depth::Deep, rest), |part| (Depth::Shallow, part));
            let (pattern, fixed) = (Pattern::new(text).map_err(io::Error::other)?, text.split(WILDCARDS).next());
            let prefixes: Vec<_> = folders.iter().map(|folder| folder.clone() + fixed.unwrap_or_default()).collect();
            let levels = glob[..start].matches('/').count();
            if fixed.is_some_and(|fixed| !fixed.is_empty()) {
                object.inquire(folders.iter().map(String::as_str)).finish()?;
            }
            let entries = object.list_all(&prefixes, depth)?.into_iter().inspect(notice);
            let matches = entries.filter_map(|entry| matching_start(object, entry, levels, &pattern));
            if text == rest {
                break matches.collect::<Vec<_>>();
            }
            folders = matches.map(|entry| key(&entry).to_owned()).filter(|key| key.ends_with('/')).collect();
            start += text.len() + 1;
        };
        found.sort_by(|a, b| a.path().cmp(b.path()));
        found.dedup_by(|a, b| a.path() == b.path());
        found.iter().try_for_each(Self::check)?;
        if found.is_empty() {
            // Brackets are allowed in a key.
            found.extend(self.real()?);
        }
        if found.is_empty() { Err(io::Error::new(io::ErrorKind::NotFound, "no file matches")) } else { Ok(found) }
    }
}

/// The entry or the outermost folder around it that matches, after the first `levels` parts of its key.
fn matching_start(object: &Object, entry: Location, levels: usize, pattern: &Pattern) -> Option<Location> {
    let options =
        MatchOptions { require_literal_leading_dot: true, require_literal_separator: true, case_sensitive: true };
    let whole = key(&entry);
    let rest = whole.splitn(levels + 1, '/').nth(levels)?;
    match rest.match_indices('/').find(|(slash, _)| pattern.matches_with(&rest[..*slash], options)) {
        Some((slash, _)) => Some(Location::remote(object.at(whole[..=whole.len() - rest.len() + slash].to_owned()))),
        None => (!rest.ends_with('/') && pattern.matches_with(rest, options)).then_some(entry),
    }
}

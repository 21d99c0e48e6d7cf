//! Shows a folder whose write has been committed, but not put in place, as it will be.
//!
//! A listing that takes in a folder's stage finds its [`Journal`] at no cost. Where a folder may have been written but
//! is not listed whole, the journal is asked for alongside the other requests.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io::{self, ErrorKind};

use parking_lot::RwLock;

use super::Object;
use super::journal::{JOURNAL, Journal, STAGE, Step, staged_key};
use super::server::{Depth, InFlight, Listing, Part, Reply, Version};
use crate::address::Address;
use crate::{Location, Stamp};

/// What the journals that one table has met say, for each bucket.
#[derive(Default)]
pub(crate) struct Overlay(RwLock<HashMap<String, Changes>>);

#[derive(Default)]
struct Changes {
    /// The folders whose journal has been read or is known to be absent, each with its last slash.
    examined: HashSet<String>,
    fates: BTreeMap<String, Fate>,
}

#[derive(Clone)]
pub(crate) enum Fate {
    Removed,
    /// The object is at this key for now.
    Staged(String, Version),
}

impl Overlay {
    /// What a journal says of an object, if any does.
    pub fn fate(&self, address: &Address) -> Option<Fate> {
        self.0.read().get(&address.origin)?.fates.get(&address.key).cloned()
    }

    fn is_examined(&self, origin: &str, folder: &str) -> bool {
        self.0.read().get(origin).is_some_and(|changes| changes.examined.contains(folder))
    }

    fn note(&self, origin: &str, folder: &str, journal: Option<Journal>) {
        let mut buckets = self.0.write();
        let changes = buckets.entry(origin.to_owned()).or_default();
        changes.examined.insert(folder.to_owned());
        let Some(Journal { writer, steps, .. }) = journal else { return };
        for step in steps {
            match step {
                Step::Remove(keys) => {
                    changes.fates.extend(keys.iter().map(|key| (format!("{folder}{key}"), Fate::Removed)))
                }
                Step::Place(files) => changes.fates.extend(files.iter().map(|file| {
                    let staged = format!("{folder}{}", staged_key(&writer, file.number));
                    (format!("{folder}{}", file.key), Fate::Staged(staged, Version::new(file.len, None)))
                })),
            }
        }
    }

    fn amend(&self, origin: &str, prefix: &str, depth: Depth, listing: &mut Listing) {
        listing.objects.retain(|(key, _)| owner_of_stage(key).is_none());
        listing.folders.retain(|folder| owner_of_stage(&format!("{folder}/")).is_none());
        let buckets = self.0.read();
        let Some(Changes { fates, .. }) = buckets.get(origin).filter(|changes| !changes.fates.is_empty()) else {
            return;
        };
        listing.objects.retain(|(key, _)| !fates.contains_key(key));
        for (key, fate) in fates.range(prefix.to_owned()..).take_while(|(key, _)| key.starts_with(prefix)) {
            match (fate, key[prefix.len()..].find('/').filter(|_| depth == Depth::Shallow)) {
                (Fate::Removed, _) => {}
                (_, Some(slash)) => listing.folders.push(key[..prefix.len() + slash].to_owned()),
                (Fate::Staged(_, version), None) => listing.objects.push((key.clone(), version.clone())),
            }
        }
        listing.objects.sort_by(|a, b| a.0.cmp(&b.0));
        listing.folders.sort_unstable();
        listing.folders.dedup();
    }
}

/// The folder whose stage holds this key.
fn owner_of_stage(key: &str) -> Option<&str> {
    key.match_indices(STAGE).map(|(start, _)| &key[..start]).find(|folder| folder.is_empty() || folder.ends_with('/'))
}

/// The folders that hold a key, outermost first, each with the name in it that leads to the key.
pub(crate) fn folders_above(key: &str) -> impl Iterator<Item = (&str, &str)> {
    let starts = std::iter::once(0).chain(key.match_indices('/').map(|(slash, _)| slash + 1));
    starts.map(|start| (&key[..start], key[start..].split('/').next().unwrap_or_default()))
}

/// Requests for the journals of some folders.
pub(crate) struct Inquiry<'a> {
    origin: &'a Object,
    requests: Vec<(String, InFlight<Option<Reply>>)>,
}

impl Object {
    /// Asks for the journals of those folders that are allowed and not yet examined, and returns at once.
    pub fn inquire<'a>(&self, folders: impl IntoIterator<Item = &'a str>) -> Inquiry<'_> {
        let is_new = |folder: &&str| !self.access.overlay().is_examined(&self.address.origin, folder);
        let request = |folder: &str| {
            let journal = Address { origin: self.address.origin.clone(), key: format!("{folder}{JOURNAL}") };
            self.access.check_address(&journal).ok()?;
            Some((folder.to_owned(), self.server.get(&journal.key, Part::Whole, &self.access)))
        };
        let folders = BTreeSet::from_iter(folders.into_iter().filter(is_new));
        Inquiry { origin: self, requests: folders.into_iter().filter_map(request).collect() }
    }

    /// Reads the journals that these listings have come upon, and makes the listings say what those do.
    pub fn overlay_on(&self, prefixes: &[String], depth: Depth, listings: &mut [Listing]) -> io::Result<()> {
        let (overlay, origin) = (self.access.overlay(), &self.address.origin);
        let keys = || listings.iter().flat_map(|listing| &listing.objects).map(|(key, _)| key);
        let listed: BTreeSet<_> =
            keys().filter_map(|key| owner_of_stage(key).filter(|it| key[it.len()..] == *JOURNAL)).collect();
        // Whatever was known of these before, the listing is of a folder that is changing.
        for folder in &listed {
            overlay.0.write().entry(origin.clone()).or_default().examined.remove(*folder);
        }
        if self.inquire(listed.iter().copied()).finish()? < listed.len() {
            return Err(Stamp::changed());
        }
        let folders = listings.iter().flat_map(|listing| &listing.folders);
        let stages: Vec<_> =
            folders.filter(|name| name.ends_with(STAGE.trim_end_matches('/'))).map(|it| format!("{it}/")).collect();
        self.inquire(stages.iter().filter_map(|stage| owner_of_stage(stage))).finish()?;
        for (prefix, listing) in prefixes.iter().zip(listings) {
            if listing.is_complete && (prefix.is_empty() || prefix.ends_with('/')) {
                overlay.note(origin, prefix, None);
            }
            overlay.amend(origin, prefix, depth, listing);
        }
        Ok(())
    }
}

impl Inquiry<'_> {
    /// Takes in the journals, and tells how many there are.
    pub fn finish(self) -> io::Result<usize> {
        let (Object { address, access, .. }, mut found) = (self.origin, 0);
        for (folder, request) in self.requests {
            let reply = match request.wait(access) {
                // Leave to read one prefix says nothing of those above it.
                Err(error) if error.kind() == ErrorKind::PermissionDenied => None,
                reply => reply?,
            };
            let name = format!("{}/{folder}", address.origin);
            let journal = reply.map(|reply| Journal::decode(&reply.bytes, &name)).transpose()?;
            found += usize::from(journal.is_some());
            access.overlay().note(&address.origin, &folder, journal);
        }
        Ok(found)
    }
}

impl Location {
    /// Gives what `read` finds in this folder, for a reader that does not list it. If querna has committed a write to it
    /// or to one above it that is not in place yet, `read` runs again, and it and all later reads see that write.
    pub fn as_committed<T>(&self, mut read: impl FnMut() -> T) -> io::Result<T> {
        let Some(object) = self.object().filter(|_| self.has_listing()) else { return Ok(read()) };
        let prefix = object.address.folder_prefix();
        let inquiry = object.inquire(folders_above(&prefix).map(|(folder, _)| folder));
        let first = read();
        Ok(if inquiry.finish()? > 0 { read() } else { first })
    }
}

//! Folders with a log, which says which of their files are the table. The others are old versions or failed attempts.

use std::ffi::OsStr;
use std::io;
use std::path::Path;

use hashbrown::HashSet;
use parking_lot::Mutex;
use querna_files::{Entry, EntryKind, Location};

use super::{Lister, is_hidden, or_current, spark_log};
use crate::fileset::partitions;
use crate::{Failure, InFile, Result, Serial};

const DELTA: &str = "_delta_log";
const ICEBERG: &str = "metadata";
const HUDI: &str = ".hoodie";
const FOLDERS: [&str; 4] = [DELTA, ICEBERG, HUDI, spark_log::FOLDER];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Log {
    Delta,
    Iceberg,
    Hudi,
    SparkStream,
}

/// A log that says more of a table than which files it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableLog {
    /// Delta Lake's.
    Delta,
    /// Iceberg's.
    Iceberg,
}

impl TableLog {
    /// The log that a folder has. One that has both is written as Delta Lake, and Iceberg's may lag.
    pub fn of(folder: &Location) -> Result<Option<Self>> {
        if folder.is_remote() && !folder.has_listing() {
            return Ok(None);
        }
        let lister = Lister { access: folder.access(), workers: &Serial, logs: Mutex::default() };
        lister.probe(folder)?;
        let logs = lister.logs.into_inner();
        let is_there = |wanted: Log| logs.iter().any(|(table, log)| *log == wanted && table.path() == folder.path());
        Ok([(Log::Delta, Self::Delta), (Log::Iceberg, Self::Iceberg)]
            .into_iter()
            .find(|it| is_there(it.0))
            .map(|it| it.1))
    }
}

fn is_iceberg_metadata(name: &OsStr) -> bool {
    name.to_str().is_some_and(|name| name.trim_end_matches(".gz").ends_with(".metadata.json"))
}

impl Log {
    /// The log that a folder of this name holds, given one of the names in it.
    fn of(folder: &OsStr, inner: &OsStr) -> Option<Self> {
        match folder.to_str()? {
            DELTA => Some(Self::Delta),
            HUDI => Some(Self::Hudi),
            spark_log::FOLDER => Some(Self::SparkStream),
            ICEBERG if is_iceberg_metadata(inner) => Some(Self::Iceberg),
            _ => None,
        }
    }
}

impl Lister<'_> {
    fn note(&self, table: Location, log: Log) {
        let mut logs = self.logs.lock();
        if !logs.iter().any(|(known, kind)| known.path() == table.path() && *kind == log) {
            logs.push((table, log));
        }
    }

    /// Notes a log among the entries of a folder on a disk.
    pub(super) fn note_in_entries(&self, folder: &Path, entries: &[Entry]) -> Result<()> {
        for Entry { name, .. } in entries.iter().filter(|entry| entry.kind != EntryKind::File) {
            self.note_if_log(folder, name)?;
        }
        Ok(())
    }

    fn note_if_log(&self, folder: &Path, name: &OsStr) -> Result<()> {
        let log = if name == ICEBERG {
            let path = folder.join(name);
            let inner = self.access.entries(&path).reading(&path)?;
            inner.iter().flatten().find_map(|inner| Log::of(name, &inner.name))
        } else {
            Log::of(name, OsStr::new(""))
        };
        log.inspect(|log| self.note(Location::local(folder, self.access), *log));
        Ok(())
    }

    /// Notes the log that an object on a server is part of.
    pub(super) fn note_in_key(&self, object: &Location) {
        let mut names = object.path().iter().rev();
        if let Some(log) = names.next().zip(names.next()).and_then(|(inner, folder)| Log::of(folder, inner))
            && let Some(table) = object.parent().and_then(|folder| folder.parent())
        {
            self.note(table, log);
        }
    }

    /// Takes in what a glob has listed on a server. If that may be a log's own folder, gives the one to probe.
    pub(super) fn note_listed(&self, listed: &Location) -> Option<Location> {
        self.note_in_key(listed);
        FOLDERS.iter().find(|name| listed.path().ends_with(name)).and_then(|_| listed.parent())
    }

    /// Looks for a log in a folder that is not listed.
    pub(super) fn probe(&self, folder: &Location) -> Result<()> {
        /// One page of a listing.
        const MOST_OBJECTS: usize = 1000;
        let (path, names): (&Path, _) = (folder.path(), FOLDERS);
        if !folder.is_remote() {
            for name in names.into_iter().filter(|name| folder.join(name).check().is_ok()) {
                if folder.join(name).is_folder().reading(path)? {
                    self.note_if_log(path, name.as_ref())?;
                }
            }
            return Ok(());
        }
        let listings = match folder.objects_starting(&names.map(|name| format!("{name}/")), MOST_OBJECTS) {
            // Leave to list one prefix on a server says nothing of those beside it.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Ok(()),
            listings => listings.reading(path)?,
        };
        for (name, listing) in names.into_iter().zip(listings) {
            match listing {
                Some(objects) => objects.iter().for_each(|(_, object)| self.note_in_key(object)),
                None => folder.join(name).objects().reading(path)?.iter().for_each(|object| self.note_in_key(object)),
            }
        }
        Ok(())
    }

    /// Looks for a log above a folder that may be a part of a table: a partition, or Iceberg's `data`.
    pub(super) fn probe_above(&self, folder: &Location) -> Result<()> {
        let is_part = |name: &OsStr| name == "data" || partitions::pairs(name.as_ref()).next().is_some();
        let mut folder = folder.clone();
        while folder.path().file_name().is_some_and(is_part)
            && let Some(above) = folder.parent().filter(|above| above.check().is_ok())
        {
            self.probe(&above)?;
            folder = above;
        }
        Ok(())
    }

    /// Holds to the logs that were met both the files that a glob `matched`, and those `inside` whole `folders`.
    pub(super) fn obey_logs(
        &self,
        matched: &mut Vec<Location>,
        inside: &mut Vec<Location>,
        folders: &[Location],
    ) -> Result<()> {
        for (table, log) in std::mem::take(&mut *self.logs.lock()) {
            let governs = |place: &Location| {
                let is_data = |inside: &Path| !inside.starts_with(ICEBERG) && !inside.iter().any(is_hidden);
                place.path().strip_prefix(table.path()).is_ok_and(is_data)
            };
            let is_named = folders.iter().any(|folder| governs(folder) || table.path().starts_with(folder.path()));
            let refusal = match log {
                _ if !is_named && !matched.iter().any(governs) => continue,
                Log::Delta => "it is a Delta Lake table (it has a _delta_log), which is read only whole, by its folder",
                Log::Iceberg => {
                    "it is an Iceberg table (it has metadata/*.metadata.json), which is read only whole, by its folder"
                }
                Log::Hudi => "it is a Hudi table (it has a .hoodie), which is not supported",
                Log::SparkStream => {
                    let logged = spark_log::files(&table)?;
                    let paths: HashSet<_> = logged.iter().map(|file| file.path().clone()).collect();
                    matched.retain(|file| !governs(file) || paths.contains(file.path()));
                    inside.retain(|file| !governs(file));
                    // One that is missing gives an error when it is opened.
                    let is_wanted =
                        |file: &Location| folders.iter().any(|folder| file.path().starts_with(folder.path()));
                    inside.extend(logged.into_iter().filter(is_wanted));
                    continue;
                }
            };
            let cause = format!("{refusal}; its files also hold rows that were deleted");
            return Err(Failure::unsupported(cause).reading(or_current(table.path())).into());
        }
        Ok(())
    }
}

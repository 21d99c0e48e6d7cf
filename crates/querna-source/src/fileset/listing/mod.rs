//! Turns paths, folders, globs and URLs into files. Every file that a table reads comes from here.

mod glob;
mod logs;
mod spark_log;
mod walk;

use std::ffi::OsStr;
use std::io;
use std::path::Path;

use parking_lot::Mutex;
use querna_files::{Access, Entry, EntryKind, Location, Preload, Wildcard, if_present, preloading, shown};

use self::logs::Log;
pub use self::logs::TableLog;
use crate::{Failure, FailureKind, InFile, Result, Workers};

/// What becomes of a file that is found in a folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It is read.
    Data,
    /// It is something else that people keep beside data, and is left out with a warning.
    Document,
    /// It may hold rows, in another format, so the folder is refused.
    Foreign,
}

/// What a folder stands for.
#[derive(Clone, Copy)]
pub enum Folders<'a> {
    /// Itself, as a Zarr store does.
    Stores,
    /// The files under it, which are to be of the format with this name, and are judged by their names.
    Of(&'a str, &'a dyn Fn(&Path) -> Verdict),
}

/// The files that some patterns stand for.
#[derive(Debug, Default)]
pub struct Listing {
    /// Those of each pattern in turn, in order of name.
    pub files: Vec<Location>,
    /// What the user should know of files that were left out.
    pub warnings: Vec<String>,
}

impl Listing {
    /// Lists at least one file for each pattern, and opens none. A path that exists is never taken for a glob.
    pub fn of(patterns: &[impl AsRef<Path>], folders: Folders, access: &Access, workers: &dyn Workers) -> Result<Self> {
        if patterns.is_empty() {
            return Err(Failure::invalid("the list of files is empty").into());
        }
        let place = |pattern: &Path| Location::new(pattern, access).reading(&shown(pattern));
        let places = patterns.iter().map(|pattern| place(pattern.as_ref())).collect::<Result<Vec<_>>>()?;
        let has_globs = places.iter().any(|place| Wildcard::is_in(&**place.path()));
        let need = if has_globs || matches!(folders, Folders::Stores) { Preload::Nothing } else { Preload::Version };
        let (lister, mut listing) = (Lister { access, workers, logs: Mutex::default() }, Self::default());
        for pattern in preloading(places, |place| place, need) {
            lister.list(&pattern, folders, &mut listing)?;
        }
        Ok(listing)
    }

    /// Lists the files, of any kind, that the patterns name or match. There may be none, and no folder is entered.
    pub fn of_any(patterns: &[impl AsRef<Path>], access: &Access, workers: &dyn Workers) -> Result<Self> {
        let (lister, mut listing) = (Lister { access, workers, logs: Mutex::default() }, Self::default());
        for pattern in patterns.iter().map(AsRef::as_ref) {
            let pattern = if pattern.ends_with("**") { pattern.join("*") } else { pattern.to_owned() };
            let place = Location::new(&pattern, access).reading(&shown(&pattern))?;
            let is_there = || if_present(place.check().and_then(|()| place.stamp())).reading(place.path());
            if Wildcard::is_in(&**place.path()) || is_there()?.is_some() {
                let mut files = lister.matches(&place, Folders::Stores)?.files;
                files.sort_by(|a, b| a.path().cmp(b.path()));
                listing.files.append(&mut files);
            }
        }
        Ok(listing)
    }
}

/// Whether this is hidden, or bookkeeping such as the `_SUCCESS` and `_temporary` of Spark and Hive, or the `lost+found`
/// of a mounted volume.
fn is_hidden(name: &OsStr) -> bool {
    let name = name.as_encoded_bytes();
    name.starts_with(b".") || name.starts_with(b"_") && !name.contains(&b'=') || name == b"lost+found"
}

fn or_current(folder: &Path) -> &Path {
    if folder.as_os_str().is_empty() { Path::new(".") } else { folder }
}

struct Lister<'a> {
    access: &'a Access,
    workers: &'a dyn Workers,
    /// The logs that the current pattern has met, each with its table's folder.
    logs: Mutex<Vec<(Location, Log)>>,
}

/// What a pattern names, before its folders are entered.
#[derive(Default)]
struct Matches {
    files: Vec<Location>,
    folders: Vec<Location>,
    is_glob: bool,
}

impl Matches {
    fn add(&mut self, place: Location, is_folder: bool) {
        if is_folder { &mut self.folders } else { &mut self.files }.push(place);
    }
}

impl Lister<'_> {
    fn list(&self, pattern: &Location, meaning: Folders, listing: &mut Listing) -> Result<()> {
        let Matches { mut files, folders, is_glob } = self.matches(pattern, meaning)?;
        let mut missing = "no file matches".to_owned();
        match meaning {
            Folders::Stores => files.extend(folders),
            Folders::Of(..) if folders.is_empty() && !is_glob => {}
            Folders::Of(format, judge) => {
                let start = if is_glob { self.glob_base(pattern)? } else { pattern.clone() };
                self.probe_above(&start)?;
                let mut inside = self.files_under(&folders)?;
                self.obey_logs(&mut files, &mut inside, &folders)?;
                if !folders.is_empty() {
                    missing = format!("the folder holds no {format} files");
                }
                files.extend(data_among(inside, format, judge, &mut listing.warnings)?);
            }
        }
        if files.is_empty() {
            return Err(Failure::new(FailureKind::Io, missing).reading(pattern.path()).into());
        }
        files.sort_by(|a, b| a.path().cmp(b.path()));
        files.dedup_by(|a, b| a.path().as_os_str() == b.path().as_os_str());
        listing.files.append(&mut files);
        Ok(())
    }

    fn matches(&self, pattern: &Location, meaning: Folders) -> Result<Matches> {
        let (path, mut matches): (&Path, _) = (pattern.path(), Matches::default());
        if pattern.is_remote() {
            let suspects = Mutex::new(Vec::new());
            let places = glob::on_server(pattern, &|listed| suspects.lock().extend(self.note_listed(listed)));
            let places = places.reading(path)?;
            if let Folders::Of(..) = meaning {
                suspects.into_inner().iter().try_for_each(|folder| self.probe(folder))?;
            }
            for place in places {
                let is_folder = matches!(meaning, Folders::Of(..)) && place.is_folder().reading(place.path())?;
                matches.is_glob |= place.path() != pattern.path();
                matches.add(place, is_folder);
            }
            return Ok(matches);
        }
        match pattern.check().and_then(|()| pattern.stamp()) {
            Ok(stamp) => matches.add(pattern.clone(), stamp.is_folder),
            Err(error) if !Wildcard::is_in(path) => return Err(error).reading(path),
            Err(_) => {
                matches.is_glob = true;
                // Folders are entered at any depth anyway.
                let is_whole = matches!(meaning, Folders::Of(..)) && path.ends_with("**");
                for (found, is_folder) in self.expand(path.parent().filter(|_| is_whole).unwrap_or(path))? {
                    matches.add(Location::local(&found, self.access), is_folder);
                }
            }
        }
        Ok(matches)
    }

    /// The folder that a glob starts from. A server has listed only the names there that start as the glob's do, so a
    /// log is sought apart.
    fn glob_base(&self, glob: &Location) -> Result<Location> {
        let (mut base, mut first_part) = (glob.clone(), None);
        while let Some(above) = base.parent().filter(|_| Wildcard::is_in(&**base.path())) {
            first_part = Some(std::mem::replace(&mut base, above));
        }
        let is_listed_whole =
            |part: Location| part.path().file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"*"));
        if base.is_remote() && !first_part.is_some_and(is_listed_whole) {
            self.probe(&base)?;
        }
        Ok(base)
    }

    /// The files under these folders, at any depth, that are not hidden.
    fn files_under(&self, folders: &[Location]) -> Result<Vec<Location>> {
        let mut files = Vec::new();
        for folder in folders.iter().filter(|folder| folder.is_remote()) {
            for object in folder.objects().reading(folder.path())? {
                self.note_in_key(&object);
                let inside = object.path().strip_prefix(folder.path()).unwrap_or(object.path());
                if !inside.iter().any(is_hidden) && !marks_folder(&object, inside).reading(object.path())? {
                    files.push(object);
                }
            }
        }
        let local = folders.iter().filter(|folder| !folder.is_remote());
        for folder in self.walk(local.map(|folder| folder.path().to_path_buf()).collect())? {
            let names = folder.entries.iter().filter(|entry| entry.kind == EntryKind::File && !is_hidden(&entry.name));
            files.extend(names.map(|entry| Location::local(&folder.path.join(&entry.name), self.access)));
        }
        Ok(files)
    }

    /// The entries of a folder on a disk, if one is there.
    fn entries(&self, folder: &Path) -> Result<Option<Vec<Entry>>> {
        let entries = self.access.entries(folder).reading(or_current(folder))?;
        self.note_in_entries(folder, entries.as_deref().unwrap_or_default())?;
        Ok(entries)
    }

    fn in_parallel<T: Send, U: Send>(&self, items: Vec<T>, task: impl Fn(T) -> Result<U> + Sync) -> Result<Vec<U>> {
        /// So many folders are listed in about the time that it takes to start a thread.
        const FEW: usize = 16;
        self.workers.unless_few(items.len(), FEW).map(items, task)
    }
}

/// Some tools mark a folder on a server with an empty object of its name, to which Hadoop adds `_$folder$`.
fn marks_folder(object: &Location, inside: &Path) -> io::Result<bool> {
    let is_named_as_folder = |name: &str| name.ends_with("_$folder$") || name.contains('=') || !name.contains('.');
    let name = inside.file_name().unwrap_or_default().to_string_lossy();
    Ok(is_named_as_folder(&name) && object.stamp()?.len == 0)
}

fn data_among(
    files: Vec<Location>,
    format: &str,
    judge: &dyn Fn(&Path) -> Verdict,
    warnings: &mut Vec<String>,
) -> Result<Vec<Location>> {
    let (mut data, mut documents) = (Vec::with_capacity(files.len()), Vec::new());
    for file in files {
        match judge(file.path()) {
            Verdict::Data => data.push(file),
            Verdict::Document => documents.push(file),
            Verdict::Foreign => {
                let cause = format!(
                    "its folder is read as {format}, and its name stands for something else; \
                     call the reader of that, or name the files that you want with a glob, such as '**/*.{format}'"
                );
                return Err(Failure::invalid(cause).reading(file.path()).into());
            }
        }
    }
    if let Some((first, others)) = documents.split_first() {
        let others = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        warnings.push(format!("left out as not {format}: '{}'{others}", first.path().display()));
    }
    Ok(data)
}

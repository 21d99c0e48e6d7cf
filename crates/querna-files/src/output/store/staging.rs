//! One writer's turn at a folder in a store: what earlier ones left, its own files, its commit, and its tidying.
//!
//! `remote/journal.rs` tells how a commit works.

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use parking_lot::Mutex;

use super::file::ObjectFile;
use super::lock::{LOCK, Lock};
use super::prefix::{Prefix, Wait};
use super::transfers::Transfers;
use crate::Access;
use crate::remote::journal::{JOURNAL, Journal, STAGE, StagedFile, Step, staged_key};

/// Says that the numbered files in a folder with no marker are a writer's. It lists the names that a marker may have.
const IN_PLACE: &str = ".querna-write/in-place";

pub(super) struct Staging {
    pub folder: Prefix,
    pub access: Access,
    lock: Lock,
    transfers: Arc<Transfers>,
    files: Arc<Mutex<Files>>,
    /// Whether numbered files go straight to their keys.
    is_in_place: bool,
    /// Whether a journal may need the staged files.
    is_committed: bool,
}

#[derive(Default)]
struct Files {
    keys: HashSet<String>,
    /// Where each was sent. That of a staged one has its position here for a number.
    sent: Vec<String>,
    staged: Vec<StagedFile>,
}

/// Whether a file is named as a chunk is, which means nothing until a document describes it.
fn is_numbered(key: &str) -> bool {
    key.rsplit_once('/').is_some_and(|(_, name)| name.chars().all(|c| c.is_ascii_digit() || c == '.'))
}

impl Staging {
    pub fn start(folder: Prefix, transfers: Arc<Transfers>, access: &Access) -> io::Result<Self> {
        let (lock, access, files) = (Lock::take(&folder, access)?, access.clone(), Arc::default());
        let staging = Self { folder, access, lock, transfers, files, is_in_place: false, is_committed: false };
        staging.recover().map(|()| staging)
    }

    /// Finishes the write that an earlier writer had committed, or removes what it had not.
    fn recover(&self) -> io::Result<()> {
        let (folder, wait) = (&self.folder, Wait::Query(&self.access));
        let left = HashSet::<String>::from_iter(folder.keys(STAGE, wait)?);
        let read = |key| if left.contains(key) { folder.read(key, wait) } else { Ok(None) };
        if let Some(journal) = read(JOURNAL)? {
            let journal = Journal::decode(&journal.bytes, &folder.url())?;
            let mut needed = journal.staged_files().map(|file| staged_key(&journal.writer, file.number));
            if let Some(missing) = needed.find(|key| !left.contains(key)) {
                let cause = format!("an earlier write cannot be finished, since '{}{missing}' is gone", folder.url());
                return Err(io::Error::other(cause));
            }
            self.put_in_place(&journal, wait)?;
        } else if let Some(markers) = read(IN_PLACE)?
            && !folder.has_any(&Vec::from_iter(String::from_utf8_lossy(&markers.bytes).lines()), wait)?
        {
            let chunks = Vec::from_iter(folder.keys("", wait)?.into_iter().filter(|key| !key.starts_with(STAGE)));
            // Or else somebody has used the folder since, and the numbered files may be theirs.
            if chunks.iter().all(|key| is_numbered(key)) {
                folder.remove(chunks, wait)?;
            }
        }
        folder.remove(left.iter().filter(|key| ![LOCK, JOURNAL].contains(&key.as_str())), wait)
    }

    /// Spares numbered files the copy, in an empty folder that is nothing without one of these markers.
    pub fn write_in_place(&mut self, markers: &[&str]) -> io::Result<()> {
        self.is_in_place = true;
        self.folder.write(IN_PLACE, markers.join("\n").into_bytes(), Wait::Query(&self.access))
    }

    pub fn is_in_place(&self) -> bool {
        self.is_in_place
    }

    pub fn create(&self, key: &str) -> io::Result<ObjectFile> {
        self.lock.check()?;
        if key.split('/').any(|part| matches!(part, "" | "." | "..")) {
            return Err(io::Error::new(ErrorKind::InvalidInput, format!("{key:?} would lie outside the folder")));
        }
        let mut files = self.files.lock();
        if !files.keys.insert(key.to_owned()) {
            return Err(io::Error::new(ErrorKind::AlreadyExists, format!("two files would be named {key:?}")));
        }
        let (number, is_staged) = (files.sent.len() as u64, !(self.is_in_place && is_numbered(key)));
        let target = if is_staged { staged_key(self.lock.holder(), number) } else { key.to_owned() };
        let (all, key, whole_key) = (self.files.clone(), key.to_owned(), self.folder.key(&target));
        files.sent.push(target);
        let ended = move |len| {
            all.lock().staged.extend(is_staged.then_some(StagedFile { key, number, len }));
            Ok(())
        };
        Ok(ObjectFile::new(whole_key, self.transfers.clone(), Box::new(ended)))
    }

    /// Waits until every file has arrived, and gives those that are staged.
    pub fn finish_files(&self) -> io::Result<Vec<StagedFile>> {
        self.transfers.finish().map(|()| std::mem::take(&mut self.files.lock().staged))
    }

    /// Once the journal is sent, a cancel comes too late, and so is not heeded.
    pub fn commit(mut self, steps: Vec<Step>) -> io::Result<()> {
        let journal = Journal::new(self.lock.holder(), steps);
        let record = journal.encode()?;
        self.lock.confirm(Wait::Query(&self.access))?;
        self.is_committed = true;
        if let Err(error) = self.folder.write(JOURNAL, record, Wait::ToEnd) {
            // It may have arrived all the same.
            self.is_committed = self.lock.check().and_then(|()| self.folder.remove([JOURNAL], Wait::ToEnd)).is_err();
            let doubt =
                if self.is_committed { "; it has either the old output or the new, so read it to tell" } else { "" };
            return Err(io::Error::new(error.kind(), format!("{error}{doubt}")));
        }
        self.put_in_place(&journal, Wait::ToEnd).map_err(|error| {
            let state = "the new output is committed, and querna reads it, but other programs may not \
                         until the next COPY to this folder has put it in place";
            io::Error::new(error.kind(), format!("{error}; {state}"))
        })?;
        // What stays is hidden, and the next writer removes it.
        let staged = journal.staged_files().map(|file| staged_key(&journal.writer, file.number));
        _ = self.folder.remove(staged.chain(self.is_in_place.then(|| IN_PLACE.to_owned())), Wait::ToEnd);
        Ok(())
    }

    /// Takes a journal's steps, and removes it.
    fn put_in_place(&self, journal: &Journal, wait: Wait) -> io::Result<()> {
        let folder = &self.folder;
        let place = |file: &StagedFile| {
            folder.store.copy(&folder.key(&staged_key(&journal.writer, file.number)), &folder.key(&file.key), file.len)
        };
        // Whoever has taken over finishes this too, and may then write anew, so nothing more is started.
        let is_held = || self.lock.check().is_ok();
        for step in &journal.steps {
            match step {
                Step::Remove(keys) => folder.remove(keys.iter().take_while(|_| is_held()), wait)?,
                Step::Place(files) => _ = wait.each(files.iter().take_while(|_| is_held()), place)?,
            }
        }
        self.lock.check()?;
        folder.remove([JOURNAL], wait)
    }

    /// Removes the files of a write that was not committed.
    fn discard(&self) -> io::Result<()> {
        let sent = std::mem::take(&mut self.files.lock().sent);
        self.lock.confirm(Wait::Briefly)?;
        self.folder.remove(sent, Wait::Briefly)?;
        self.folder.remove(self.is_in_place.then_some(IN_PLACE), Wait::Briefly)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // While a request may still arrive, the next writer had better wait for the lease. It tidies what is left.
        if self.transfers.abandon()
            && (self.is_committed || !self.discard().is_err_and(|it| it.kind() == ErrorKind::TimedOut))
        {
            _ = self.lock.release(Wait::Briefly);
        }
    }
}

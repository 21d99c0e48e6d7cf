//! A folder on its way to a store: what it may replace, and in which order its files take the old ones' places.

use std::collections::HashSet;
use std::io::{self, ErrorKind, Write};

use super::prefix::Wait;
use super::staging::Staging;
use crate::output::{Amendment, Keep, NewFile, NewFolder, Replacing, Sign};
use crate::remote::journal::{JOURNAL, StagedFile, Step};
use crate::remote::store::HIDDEN_PREFIX;

/// One page of a listing tells of most folders that they may not be replaced, before the query runs.
const FIRST_PAGE: usize = 500;

pub(super) struct Folder {
    staging: Staging,
    replacing: Replacing,
    keep: Option<Keep>,
}

impl Folder {
    pub fn start(staging: Staging, replacing: Replacing) -> io::Result<Self> {
        let (keys, is_complete) = staging.folder.some_keys("", FIRST_PAGE, Wait::Query(&staging.access))?;
        let mut folder = Self { staging, replacing, keep: None };
        let old = folder.replaceable(keys)?;
        if let Sign::Marker(markers) = replacing.sign
            && old.is_empty()
            && is_complete
        {
            folder.staging.write_in_place(markers)?;
        }
        Ok(folder)
    }

    /// These keys of the folder's, apart from writers' own. It fails unless they may be replaced.
    fn replaceable(&self, mut keys: Vec<String>) -> io::Result<Vec<String>> {
        let folder = &self.staging.folder;
        if let Some(inner) = keys.iter().find_map(|key| key.strip_suffix(JOURNAL)) {
            let cause = format!("a write to '{}{inner}' is not in place yet; a COPY to that finishes it", folder.url());
            return Err(io::Error::new(ErrorKind::ResourceBusy, cause));
        }
        keys.retain(|key| !key.split('/').any(|name| name.starts_with(HIDDEN_PREFIX)));
        let has_sign = match self.replacing.sign {
            _ if keys.is_empty() => return Ok(keys),
            Sign::Marker(markers) => folder.has_any(markers, Wait::Query(&self.staging.access))?,
            Sign::OnlyHolds { file, folder } => keys.iter().all(|key| {
                let mut names = key.rsplit('/');
                names.next().is_some_and(file) && names.all(folder)
            }),
        };
        self.replacing.check(has_sign).map(|()| keys)
    }

    /// To other programs, the folder has no marker and no documents while its data changes.
    fn steps(&self, new: Vec<StagedFile>, old: Vec<String>, marker: &str) -> Vec<Step> {
        let markers = if let Sign::Marker(markers) = self.replacing.sign { markers } else { &[] };
        let is_document = |key: &str| key.rsplit('/').next().is_some_and(|name| markers.contains(&name));

        let (old_marker, old): (Vec<_>, Vec<_>) = old.into_iter().partition(|key| key == marker);
        let (old_documents, mut old_data): (Vec<_>, Vec<_>) = old.into_iter().partition(|key| is_document(key));
        let replaced: HashSet<_> = new.iter().map(|file| &file.key).collect();
        old_data.retain(|key| !replaced.contains(key) && !self.keep.as_ref().is_some_and(|keep| keep(key)));

        let (new_marker, new): (Vec<_>, Vec<_>) = new.into_iter().partition(|file| file.key == marker);
        let (new_documents, new_data) = new.into_iter().partition(|file| is_document(&file.key));
        vec![
            Step::Remove(old_marker),
            Step::Remove(old_documents),
            Step::Place(new_data),
            Step::Remove(old_data),
            Step::Place(new_documents),
            Step::Place(new_marker),
        ]
    }
}

impl NewFolder for Folder {
    fn create(&self, key: &str) -> io::Result<Box<dyn NewFile>> {
        Ok(Box::new(self.staging.create(key)?))
    }

    fn keep_old(&mut self, keep: Keep) -> io::Result<()> {
        self.keep = Some(keep);
        Ok(())
    }

    fn commit(self: Box<Self>, marker: &str, contents: &[u8]) -> io::Result<()> {
        self.put(marker, contents)?;
        let new = self.staging.finish_files()?;
        let old = match self.staging.is_in_place() {
            true => Vec::new(),
            false => self.replaceable(self.staging.folder.keys("", Wait::Query(&self.staging.access))?)?,
        };
        let steps = self.steps(new, old, marker);
        self.staging.commit(steps)
    }
}

pub(super) struct StoreAmendment(pub Staging);

impl Amendment for StoreAmendment {
    fn has(&self, key: &str) -> io::Result<bool> {
        self.0.folder.has_any(&[key], Wait::Query(&self.0.access))
    }

    fn put(&self, key: &str, contents: &[u8]) -> io::Result<()> {
        let mut file = Box::new(self.0.create(key)?);
        file.write_all(contents)?;
        file.commit()
    }

    fn commit(self: Box<Self>, documents: &[(String, Vec<u8>)]) -> io::Result<()> {
        let files = Step::Place(self.0.finish_files()?);
        documents.iter().try_for_each(|(key, contents)| self.put(key, contents))?;
        let in_order = self.0.finish_files()?.into_iter().map(|document| Step::Place(vec![document]));
        self.0.commit(std::iter::once(files).chain(in_order).collect())
    }
}

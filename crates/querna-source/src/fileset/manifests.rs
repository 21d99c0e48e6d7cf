//! A log that lists its files in groups, of which a query reads only those that can match.

use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use arrow::datatypes::Fields;

use super::pruning::Reading;
use super::{FileSet, Reader, SetOptions, Snapshot};
use crate::prune::{Pruner, Zone};
use crate::{Result, Workers};

/// The lists of a table's files, none of them read.
pub trait Manifests: Send + Sync {
    /// The table's columns.
    fn columns(&self) -> &Fields;

    /// How many lists there are.
    fn count(&self) -> usize;

    /// What is certain of a column in all files of one list.
    fn zone(&self, manifest: usize, column: usize) -> Zone;

    /// The table of the files in the lists that are `wanted`.
    fn read(&self, wanted: &BooleanBuffer, workers: &dyn Workers) -> Result<Snapshot>;
}

impl FileSet {
    /// The files that some manifests list.
    pub fn of_manifests(
        reader: Box<dyn Reader>,
        manifests: Arc<dyn Manifests>,
        options: SetOptions,
        workers: &dyn Workers,
    ) -> Result<Self> {
        if manifests.count() <= 1 {
            let snapshot = manifests.read(&BooleanBuffer::new_set(manifests.count()), workers)?;
            return Ok(Self::logged(reader, snapshot, options));
        }
        let no_files = Snapshot { columns: manifests.columns().clone(), ..Snapshot::default() };
        Ok(Self { manifests: Some(manifests), ..Self::logged(reader, no_files, options) })
    }
}

/// The manifests that one statement has needed so far.
pub(super) struct ManifestSelection {
    manifests: Arc<dyn Manifests>,
    needed: BooleanBuffer,
}

impl ManifestSelection {
    pub fn new(set: &FileSet) -> Option<Self> {
        let manifests = set.manifests.clone()?;
        Some(Self { needed: BooleanBuffer::new_unset(manifests.count()), manifests })
    }

    pub fn is_whole(&self) -> bool {
        self.needed.count_set_bits() == self.needed.len()
    }

    /// If these scans need more manifests: a set like `set`, with the files of all that are needed.
    pub fn need(&mut self, set: &FileSet, scans: &[Reading], workers: &dyn Workers) -> Result<Option<Arc<FileSet>>> {
        let mut needed = self.needed.clone();
        for (columns, filters) in scans {
            let pruner = Pruner::new(columns, filters);
            let declared = columns.iter().map(|(column, _)| *column).filter(|at| *at < self.manifests.columns().len());
            let may_match = |manifest| {
                let zones: Vec<_> = declared.clone().map(|at| (at, self.manifests.zone(manifest, at))).collect();
                pruner.may_match(&|column| zones.iter().find(|(at, _)| *at == column).map(|(_, zone)| zone))
            };
            needed = &needed | &BooleanBuffer::collect_bool(needed.len(), may_match);
        }
        if needed == self.needed {
            return Ok(None);
        }
        let snapshot = self.manifests.read(&needed, workers)?;
        self.needed = needed;
        Ok(Some(Arc::new(FileSet::logged(set.reader.clone(), snapshot, set.options.clone()))))
    }
}

//! Iceberg, by versions 1 to 3 of its [specification](https://iceberg.apache.org/spec/).

mod avro;
mod deletions;
mod manifest;
mod metadata;
mod partitions;
mod schema;
mod statistics;
mod summaries;

use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use arrow::datatypes::Fields;
use querna_expr::Type;
use querna_files::{Location, Preload};
use querna_source::fileset::{LoggedFile, Manifests, Snapshot, open_each};
use querna_source::prune::Zone;
use querna_source::{InFile, Result, Workers};

use self::deletions::DeleteIndex;
use self::manifest::{Content, Entry, Manifest};
use self::metadata::Table;

/// One version of a table.
pub(crate) struct ManifestList {
    table: Table,
    columns: Fields,
    /// Those of the columns.
    ids: Arc<[i64]>,
    manifests: Vec<Manifest>,
}

impl ManifestList {
    pub fn open(place: &Location, snapshot_id: Option<i64>) -> Result<Self> {
        let table = Table::open(place)?;
        let path = table.file.path();
        let (version, schema) = table.version(snapshot_id).reading(path)?;
        let (ids, columns): (Vec<_>, Vec<_>) = schema::columns(&table, schema).reading(path)?.into_iter().unzip();
        let manifests = version.map(|version| manifest::list(&table, version)).transpose()?.unwrap_or_default();
        Ok(Self { table, columns: columns.into(), ids: ids.into(), manifests })
    }
}

impl Manifests for ManifestList {
    fn columns(&self) -> &Fields {
        &self.columns
    }

    fn count(&self) -> usize {
        self.manifests.len()
    }

    /// This holds for manifests of deletions too, which concern only the rows of their own partitions.
    fn zone(&self, manifest: usize, column: usize) -> Zone {
        self.manifests[manifest].zone(&self.table, self.ids[column], &Type::of(&self.columns[column]))
    }

    fn read(&self, wanted: &BooleanBuffer, workers: &dyn Workers) -> Result<Snapshot> {
        let (table, columns, ids) = (&self.table, self.columns.clone(), self.ids.clone());
        let (path, manifests) = (table.file.path(), wanted.set_indices().map(|at| &self.manifests[at]).collect());
        let entries = open_each(manifests, |it: &&Manifest| &it.file, Preload::Start, workers, |it| it.entries(table))?;
        let (mut data, deletes): (Vec<Entry>, _) =
            entries.into_iter().flatten().partition(|it| it.content == Content::Data);
        data.sort_by_key(|entry| entry.sequence);

        let mut files: Vec<_> = data.iter().map(|entry| LoggedFile::new(entry.file.clone())).collect();
        let mut partitions = Vec::new();
        for (column, (id, field)) in ids.iter().zip(&columns).enumerate() {
            let values = partitions::identities(table, &data, *id, field).reading(path)?;
            partitions.extend(values.assign(column, &mut files).map(|values| (column, values)));
        }
        let index = DeleteIndex::new(table, deletes).reading(path)?;
        for (file, entry) in files.iter_mut().zip(&data) {
            file.deletions = index.of(entry, file, &ids).map(|deleted| Arc::new(deleted) as _);
        }
        Ok(Snapshot {
            columns: columns.clone(),
            files,
            partitions,
            buckets: partitions::buckets(table, &data, &ids, &columns),
            zones: Some(Box::new(move |column| statistics::zones(ids[column], &columns[column], &data))),
        })
    }
}

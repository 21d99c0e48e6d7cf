//! Iceberg, by versions 1 to 3 of its [specification](https://iceberg.apache.org/spec/).

mod avro;
mod deletions;
mod manifest;
mod metadata;
mod partitions;
mod schema;
mod statistics;

use std::sync::Arc;

use querna_files::{Location, Preload};
use querna_source::fileset::{LoggedFile, Snapshot, open_each};
use querna_source::{InFile, Result, Workers};

use self::deletions::DeleteIndex;
use self::manifest::{Content, Entry};
use self::metadata::Table;

pub(crate) fn snapshot(place: &Location, snapshot_id: Option<i64>, workers: &dyn Workers) -> Result<Snapshot> {
    let table = Table::open(place)?;
    let path = table.file.path();
    let (version, schema) = table.version(snapshot_id).reading(path)?;
    let (ids, columns): (Vec<_>, Vec<_>) = schema::columns(&table, schema).reading(path)?.into_iter().unzip();

    let manifests = version.map(|version| manifest::list(&table, version)).transpose()?.unwrap_or_default();
    let entries = open_each(manifests, |manifest| &manifest.file, Preload::Start, workers, |it| it.entries(&table))?;
    let (mut data, deletes): (Vec<Entry>, _) =
        entries.into_iter().flatten().partition(|it| it.content == Content::Data);
    data.sort_by_key(|entry| entry.sequence);

    let mut files: Vec<_> = data.iter().map(|entry| LoggedFile::new(entry.file.clone())).collect();
    let mut partitions = Vec::new();
    for (column, (id, field)) in ids.iter().zip(&columns).enumerate() {
        let values = partitions::identities(&table, &data, *id, field).reading(path)?;
        partitions.extend(values.assign(column, &mut files).map(|values| (column, values)));
    }
    let index = DeleteIndex::new(&table, deletes).reading(path)?;
    for (file, entry) in files.iter_mut().zip(&data) {
        file.deletions = index.of(entry, file, &ids).map(|deleted| Arc::new(deleted) as _);
    }
    Ok(Snapshot {
        columns: columns.clone().into(),
        files,
        partitions,
        buckets: partitions::buckets(&table, &data, &ids, &columns),
        zones: Some(Box::new(move |column| statistics::zones(ids[column], &columns[column], &data))),
    })
}

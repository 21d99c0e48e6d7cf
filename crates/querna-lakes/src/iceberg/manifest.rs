//! A snapshot's manifests, and the files that they list.

use std::sync::Arc;

use arrow::array::StructArray;
use querna_expr::Type;
use querna_files::Location;
use querna_source::fileset::contents;
use querna_source::prune::Zone;
use querna_source::{Cause, Failure, InFile, Result};

use super::avro::{self, Record};
use super::metadata::{Table, Version};
use super::summaries::Summary;

/// The status of an entry whose file has left the table.
const DELETED: i64 = 2;

pub(super) struct Manifest {
    pub file: Location,
    /// How many files it has that are still in the table.
    live: Option<i64>,
    spec: Option<i64>,
    sequence: i64,
    summaries: Vec<Summary>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Content {
    Data,
    Positions,
    Vector,
    Equalities,
}

/// A file of the table.
#[derive(Debug)]
pub(super) struct Entry {
    pub content: Content,
    pub file: Location,
    /// As it is written, which is how deletions name it.
    pub path: String,
    pub spec: i64,
    pub sequence: i64,
    records: Arc<StructArray>,
    row: usize,
}

impl Entry {
    /// All else that the manifest says of the file.
    pub fn record(&self) -> Record<'_> {
        Record { all: &self.records, row: self.row }
    }
}

pub(super) fn list(table: &Table, version: &Version) -> Result<Vec<Manifest>> {
    let Some(list) = &version.manifest_list else {
        let paths = version.manifests.as_ref().ok_or("a snapshot has no manifests").reading(table.file.path())?;
        let manifest = |path: &String| {
            Ok(Manifest { file: table.locate(path)?, live: None, spec: None, sequence: 0, summaries: Vec::new() })
        };
        return paths.iter().map(manifest).collect::<std::io::Result<_>>().reading(table.file.path());
    };
    let file = table.locate(list).reading(table.file.path())?;
    let manifest = |record: Record| -> Result<_, Cause> {
        let count = |status: &str| {
            ["files_count", "data_files_count"].iter().find_map(|name| record.integer(&format!("{status}_{name}")))
        };
        Ok(Manifest {
            file: table.locate(record.text("manifest_path").ok_or("a manifest has no path")?)?,
            live: count("added").zip(count("existing")).map(|(added, existing)| added.saturating_add(existing)),
            spec: record.integer("partition_spec_id"),
            sequence: record.integer("sequence_number").unwrap_or(0),
            summaries: Summary::all_of(record),
        })
    };
    let manifests = || avro::decode(&contents(&file)?)?.iter().flat_map(avro::records).map(manifest).collect();
    Result::<_, Cause>::reading(manifests(), file.path())
}

impl Manifest {
    /// What its partitions say of the column with this id.
    pub fn zone(&self, table: &Table, id: i64, data_type: &Type) -> Zone {
        let fields = self.spec.and_then(|spec| table.spec(spec)).filter(|fields| fields.len() == self.summaries.len());
        let mut own =
            fields.into_iter().flatten().zip(&self.summaries).filter(|(field, _)| field.source_id == Some(id));
        own.find_map(|(field, summary)| summary.zone(field, data_type)).unwrap_or_default()
    }

    pub fn entries(&self, table: &Table) -> Result<Vec<Entry>> {
        self.read(table).reading(self.file.path())
    }

    fn read(&self, table: &Table) -> Result<Vec<Entry>, Cause> {
        let bytes = contents(&self.file)?;
        let spec = self.spec.or_else(|| avro::property(&bytes, "partition-spec-id")?.parse().ok()).unwrap_or(0);
        table.spec(spec).ok_or_else(|| format!("the table has no partition spec {spec}"))?;
        let mut entries = Vec::new();
        for batch in avro::decode(&bytes)? {
            let mut shared = None;
            for entry in avro::records(&batch).filter(|entry| entry.integer("status") != Some(DELETED)) {
                let file = entry.record("data_file").ok_or("an entry has no file")?;
                let path = file.text("file_path").ok_or("an entry has no path")?;
                entries.push(Entry {
                    content: content_of(file)?,
                    file: table.locate(path)?,
                    path: path.to_owned(),
                    spec,
                    sequence: entry.integer("sequence_number").unwrap_or(self.sequence),
                    records: shared.get_or_insert_with(|| Arc::new(file.all.clone())).clone(),
                    row: file.row,
                });
            }
        }
        // Avro that is cut between two blocks looks whole.
        match self.live.filter(|live| *live > entries.len() as i64) {
            Some(live) => Err(format!("it has {} files, and its list says {live}", entries.len()).into()),
            None => Ok(entries),
        }
    }
}

fn content_of(file: Record) -> Result<Content, Failure> {
    let format = file.text("file_format").unwrap_or_default().to_ascii_uppercase();
    match (file.integer("content").unwrap_or(0), format.as_str()) {
        (0, "PARQUET") => Ok(Content::Data),
        (1, "PARQUET") => Ok(Content::Positions),
        (1, "PUFFIN") => Ok(Content::Vector),
        (2, "PARQUET") => Ok(Content::Equalities),
        (0..=2, _) => Err(Failure::unsupported(format!("Iceberg on files of {format} is not supported"))),
        (content, _) => Err(Failure::unsupported(format!("Iceberg's content {content} is not supported"))),
    }
}

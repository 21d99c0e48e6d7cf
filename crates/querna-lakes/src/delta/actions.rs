//! The entries of a log, of which only what a reader needs is parsed.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use arrow::datatypes::Fields;
use arrow::json::LineDelimitedWriter;
use querna_expr::Type;
use querna_files::Location;
use querna_source::fileset::contents;
use querna_source::{InFile, Result};
use serde::Deserialize;

use crate::parquet;

/// The same parts as columns of a checkpoint, whose removals are only tombstones.
const CHECKPOINT: [(&str, &str); 4] = [
    (
        "add",
        "STRUCT(path VARCHAR, partitionValues MAP(VARCHAR, VARCHAR), stats VARCHAR, deletionVector STRUCT(
            storageType VARCHAR, pathOrInlineDv VARCHAR, \"offset\" BIGINT, sizeInBytes BIGINT, cardinality BIGINT))",
    ),
    (
        "metaData",
        "STRUCT(format STRUCT(provider VARCHAR), schemaString VARCHAR, partitionColumns VARCHAR[],
            configuration MAP(VARCHAR, VARCHAR))",
    ),
    ("protocol", "STRUCT(minReaderVersion BIGINT, readerFeatures VARCHAR[])"),
    ("sidecar", "STRUCT(path VARCHAR)"),
];

type Texts = Option<BTreeMap<String, Option<String>>>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Action {
    pub add: Option<Add>,
    pub remove: Option<Remove>,
    pub meta_data: Option<Box<Metadata>>,
    pub protocol: Option<Protocol>,
    pub sidecar: Option<Sidecar>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Add {
    pub path: String,
    pub partition_values: Texts,
    pub stats: Option<String>,
    pub deletion_vector: Option<DeletionVector>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Remove {
    pub path: String,
    pub deletion_vector: Option<DeletionVector>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct DeletionVector {
    pub storage_type: String,
    pub path_or_inline_dv: String,
    pub offset: Option<u64>,
    pub size_in_bytes: u64,
    pub cardinality: u64,
}

impl DeletionVector {
    /// With a file's path, this is what a removal names.
    pub fn id(&self) -> (&str, &str, Option<u64>) {
        (&self.storage_type, &self.path_or_inline_dv, self.offset)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Metadata {
    pub format: Option<FileFormat>,
    pub schema_string: Option<String>,
    #[serde(default)]
    pub partition_columns: Vec<String>,
    pub configuration: Texts,
}

#[derive(Deserialize)]
pub(super) struct FileFormat {
    pub provider: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Protocol {
    pub min_reader_version: u64,
    pub reader_features: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub(super) struct Sidecar {
    pub path: String,
}

/// The actions of a commit, or of a part of a checkpoint.
pub(super) fn read(file: &Location) -> Result<Vec<Action>> {
    let path = file.path();
    let lines =
        if path.extension().is_some_and(|it| it == "json") { contents(file).reading(path)? } else { as_json(file)? };
    if lines.is_empty() && path.extension().is_some_and(|it| it == "json") {
        return Err("the file is empty").reading(path);
    }
    serde_json::Deserializer::from_slice(&lines).into_iter().collect::<Result<_, _>>().reading(path)
}

fn as_json(file: &Location) -> Result<Vec<u8>> {
    let field = |(name, spelled): (&str, &str)| Ok(spelled.parse::<Type>()?.field(name));
    let columns: Fields = CHECKPOINT.into_iter().map(field).collect::<Result<_>>()?;
    let mut lines = LineDelimitedWriter::new(Vec::new());
    parquet::read(file, &columns, |arrays| {
        Ok(lines.write(&RecordBatch::try_from_iter(CHECKPOINT.iter().map(|(name, _)| name).zip(arrays))?)?)
    })?;
    Ok(lines.into_inner())
}

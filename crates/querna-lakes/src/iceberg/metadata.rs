//! A table's metadata file: which one is current, and what it says.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::Path;

use flate2::read::GzDecoder;
use querna_files::Location;
use querna_source::fileset::{contents, names_in, referenced};
use querna_source::{Cause, Failure, FailureKind, InFile, Result};
use serde::Deserialize;
use serde_json::Value;

const FOLDER: &str = "metadata";
const HINT: &str = "version-hint.text";
const MOST_UNPACKED_BYTES: u64 = 1 << 30;

pub(super) struct Table {
    pub file: Location,
    pub metadata: Metadata,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Metadata {
    format_version: u64,
    location: Option<String>,
    #[serde(default)]
    pub schemas: Vec<Value>,
    current_schema_id: Option<i64>,
    /// Version 1 may have just this, and just `partition_spec`.
    schema: Option<Value>,
    #[serde(default)]
    partition_specs: Vec<Spec>,
    #[serde(default)]
    partition_spec: Vec<PartitionField>,
    #[serde(default)]
    pub properties: BTreeMap<String, Value>,
    current_snapshot_id: Option<i128>,
    snapshots: Option<Vec<Version>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Spec {
    spec_id: i64,
    fields: Vec<PartitionField>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct PartitionField {
    pub source_id: Option<i64>,
    pub transform: String,
}

/// What Iceberg calls a snapshot.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Version {
    snapshot_id: i128,
    schema_id: Option<i64>,
    pub manifest_list: Option<String>,
    /// Version 1 may have these instead.
    pub manifests: Option<Vec<String>>,
    key_id: Option<String>,
}

impl Table {
    /// `place` is a table's folder or a metadata file.
    pub fn open(place: &Location) -> Result<Self> {
        let is_file = place.path().file_name().and_then(|name| stem(name.to_str()?)).is_some();
        let file = if is_file { place.clone() } else { current_file(&place.join(FOLDER)).reading(place.path())? };
        let parsed = || -> Result<Metadata, Cause> {
            let mut bytes = contents(&file)?;
            if file.path().to_string_lossy().trim_end_matches(".metadata.json").ends_with(".gz") {
                GzDecoder::new(&*std::mem::take(&mut bytes)).take(MOST_UNPACKED_BYTES).read_to_end(&mut bytes)?;
            }
            Ok(serde_json::from_slice(&bytes)?)
        };
        let mut metadata = parsed().reading(file.path())?;
        if metadata.format_version > 3 {
            let cause = format!("version {} of Iceberg is not supported", metadata.format_version);
            return Err(Failure::unsupported(cause)).reading(file.path());
        }
        if metadata.schemas.is_empty() {
            (metadata.schemas, metadata.current_schema_id) = (metadata.schema.take().into_iter().collect(), None);
        }
        Ok(Self { file, metadata })
    }

    /// A snapshot, which an empty table lacks, and the schema to read it with: its own if it is asked for by id.
    pub fn version(&self, wanted: Option<i64>) -> Result<(Option<&Version>, &Value), Failure> {
        let Metadata { snapshots, schemas, current_snapshot_id, current_schema_id, .. } = &self.metadata;
        let find = |id: i128| {
            let found = snapshots.iter().flatten().find(|version| version.snapshot_id == id);
            found.ok_or_else(|| Failure::invalid(format!("it has no snapshot {id}")))
        };
        let version = wanted.map(i128::from).or(current_snapshot_id.filter(|id| *id != -1)).map(find).transpose()?;
        if version.is_some_and(|version| version.key_id.is_some()) {
            return Err(Failure::unsupported("encrypted tables of Iceberg are not supported"));
        }
        let schema = match wanted.and(version).and_then(|version| version.schema_id).or(*current_schema_id) {
            Some(id) => schemas.iter().find(|schema| schema["schema-id"] == id),
            None => schemas.last(),
        };
        Ok((version, schema.ok_or_else(|| Failure::damaged("it lacks its schema"))?))
    }

    pub fn spec(&self, id: i64) -> Option<&[PartitionField]> {
        let Metadata { partition_specs, partition_spec, .. } = &self.metadata;
        let listed = partition_specs.iter().find(|spec| spec.spec_id == id).map(|spec| &spec.fields[..]);
        listed.or(partition_specs.is_empty().then_some(partition_spec))
    }

    /// The place of a file that the table names. What was written inside its folder is sought where that is now.
    pub fn locate(&self, path: &str) -> io::Result<Location> {
        let folder = self.file.parent().filter(|folder| folder.path().ends_with(FOLDER)).and_then(|it| it.parent());
        let inside = self
            .metadata
            .location
            .as_deref()
            .and_then(|location| without_scheme(path).strip_prefix(without_scheme(location)).ok()?.to_str());
        folder.zip(inside).map_or_else(|| referenced(&self.file, path), |(folder, inside)| Ok(folder.join(inside)))
    }
}

/// Writers spell one place as `s3:` and `s3a:`, or with and without `file:`.
fn without_scheme(path: &str) -> &Path {
    let rest = path.split_once(":/").map_or(path, |(_, rest)| rest);
    Path::new(rest.trim_start_matches("./").trim_start_matches('/'))
}

/// What a metadata file's name starts with: `v3`, or `00003-` and a UUID.
fn stem(name: &str) -> Option<&str> {
    Some(name.trim_end_matches(".gz").strip_suffix(".metadata.json")?.trim_end_matches(".gz"))
}

/// Only a catalog knows for certain. Without one, it is the file that a hint names, or the one with the highest number.
fn current_file(folder: &Location) -> Result<Location, Cause> {
    let names = names_in(folder)?;
    if names.iter().any(|name| name == HINT) {
        // A hint that is a number may lag behind the last commit.
        let hint = String::from_utf8(contents(&folder.join(HINT))?)?;
        if let Some(name) = names.iter().find(|name| hint.trim() == *name || stem(name) == Some(hint.trim())) {
            return Ok(folder.join(name));
        }
    }
    let number = |name: &str| stem(name)?.trim_start_matches('v').split('-').next()?.parse::<u64>().ok();
    let mut numbered: Vec<_> = names.iter().filter_map(|name| Some((number(name)?, name))).collect();
    numbered.sort_unstable();
    match numbered[..] {
        [] => Err(Failure::new(FailureKind::Io, "it is no Iceberg table: it has no metadata/*.metadata.json").into()),
        // A commit has failed, or a table was made where another had been.
        [.., (a, one), (b, other)] | [(a, one), (b, other), ..] if a == b => {
            let cause = format!("{one} and {other} have one number, so give iceberg_scan the current metadata file");
            Err(Failure::invalid(cause).into())
        }
        [.., (_, last)] => Ok(folder.join(last)),
    }
}

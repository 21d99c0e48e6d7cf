//! Our record in an exported folder of what its files cannot say: the types of its partitions, and its buckets.

use std::io::ErrorKind;
use std::iter::successors;
use std::path::Path;

use arrow::datatypes::{Field, Fields, Schema};
use arrow::ipc::convert::try_schema_from_ipc_buffer;
use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::arrow::encode_arrow_schema;
use querna_expr::{Type, types};
use querna_files::{Location, if_present};
use querna_source::{Failure, InFile, Result, fileset};
use serde_json::{Value, json};

use super::layout::{Buckets, Layout};
use crate::error::{Attempt, guarded};

/// The underscore hides it from scans.
pub(super) const RECORD: &str = "_querna.json";

/// A reader refuses any later version, and ignores keys that it does not know.
const VERSION: u64 = 1;

/// The partition columns that these files were exported with. Files of several exports have those that all agree on.
pub(crate) fn recorded_partitions(files: &[Location]) -> Result<Fields> {
    let mut agreed: Option<Vec<Field>> = None;
    for files in files.chunk_by(|a, b| table_of(a.path()) == table_of(b.path())) {
        let own = partitions_above(&files[0])?;
        let agreed = agreed.get_or_insert_with(|| own.clone());
        agreed.retain(|field| own.iter().any(|own| own.name() == field.name() && Type::of(own) == Type::of(field)));
        if agreed.is_empty() {
            break;
        }
    }
    Ok(agreed.unwrap_or_default().into())
}

/// The keys and the number of the buckets of these files, if they are of one export that has some.
pub(super) fn buckets_of(files: &[Location]) -> Result<Option<(Vec<String>, i32)>> {
    let table = table_of(files[0].path());
    let folder = successors(files[0].parent(), Location::parent).find(|folder| !is_partition(folder.path()));
    let is_one_table = files.len() > 1 && files.iter().all(|file| table_of(file.path()) == table);
    let layout = folder.filter(|_| is_one_table).map(|folder| read(&folder)).transpose()?.flatten();
    Ok(layout.and_then(|it| Some((it.bucket_keys().map(|key| key.name().clone()).collect(), it.buckets?.count))))
}

pub(super) fn is_partition(folder: &Path) -> bool {
    folder.file_name().is_some_and(|name| name.as_encoded_bytes().contains(&b'='))
}

/// The folder above a file's partitions.
fn table_of(file: &Path) -> Option<&Path> {
    file.ancestors().skip(1).find(|folder| !is_partition(folder))
}

/// A partition may be an export of its own, so each folder that holds one may have a record.
fn partitions_above(file: &Location) -> Result<Vec<Field>> {
    let (mut fields, mut inner) = (Vec::new(), file.parent());
    while let Some(folder) = inner.filter(|inner| is_partition(inner.path())).and_then(|inner| inner.parent()) {
        if let Some(layout) = read(&folder)? {
            fields.extend(layout.partitions.iter().map(|&column| layout.fields[column].clone()));
        }
        inner = Some(folder);
    }
    Ok(fields)
}

pub(super) fn read(folder: &Location) -> Result<Option<Layout>> {
    let record = folder.join(RECORD);
    contents(&record)?.map(|bytes| guarded(|| decode(&bytes)).reading(record.path())).transpose()
}

/// The bytes of a small file, if it is there and may be read. To those who may not list, servers deny what is missing.
pub(super) fn contents(file: &Location) -> Result<Option<Vec<u8>>> {
    match fileset::contents(file) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied && (file.is_remote() || file.check().is_err()) => {
            Ok(None)
        }
        read => if_present(read).reading(file.path()),
    }
}

pub(super) fn encode(layout: &Layout) -> Vec<u8> {
    let names = |columns: &[usize]| layout.names(columns);
    let mut record = json!({
        "version": VERSION,
        "arrow_schema": encode_arrow_schema(&Schema::new(layout.fields.clone())),
        "partition_by": names(&layout.partitions),
        "sort_by": names(&layout.sort),
    });
    if let Some(buckets) = &layout.buckets {
        (record["bucket_by"], record["buckets"]) = (json!(names(&buckets.keys)), json!(buckets.count));
    }
    format!("{record:#}\n").into_bytes()
}

fn decode(bytes: &[u8]) -> Attempt<Layout> {
    let record: Value = serde_json::from_slice(bytes)?;
    let version = record["version"].as_u64().ok_or("it has no version")?;
    if version > VERSION {
        return Err(Failure::unsupported(format!("its version {version} needs a later querna")).into());
    }
    let schema = BASE64_STANDARD.decode(record["arrow_schema"].as_str().ok_or("it has no arrow_schema")?)?;
    let schema = try_schema_from_ipc_buffer(&schema)?;
    let columns = |key: &str| -> Attempt<Vec<usize>> {
        let position = |name: &Value| schema.index_of(name.as_str()?).ok();
        let columns = record[key].as_array().and_then(|names| names.iter().map(position).collect());
        columns.ok_or_else(|| format!("its {key} is not a list of its columns").into())
    };
    let buckets = match record.get("buckets") {
        None => None,
        Some(count) => {
            let count = count.as_i64().ok_or("its buckets are not a number")?.try_into()?;
            Some(Buckets { count, keys: columns("bucket_by")? })
        }
    };
    let fields = schema.fields().iter().map(|field| types::internal_field(field)).collect();
    Ok(Layout::new(fields, columns("partition_by")?, buckets, columns("sort_by")?))
}

//! Delta Lake, by its [protocol](https://github.com/delta-io/delta/blob/master/PROTOCOL.md).

mod actions;
mod deletions;
mod log;
mod schema;
mod statistics;

use std::io;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewArray};
use percent_encoding::percent_decode_str;
use querna_expr::Type;
use querna_files::Location;
use querna_source::fileset::{Conversion, LoggedFile, Snapshot, referenced};
use querna_source::{Cause, Failure, InFile, Result, Workers};

use self::actions::{Add, Protocol};
use self::deletions::DeletedRows;
use self::schema::Column;

/// What a table may ask of its readers. A column of the type `variant` is refused where it is met.
const READER_FEATURES: [&str; 10] = [
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "typeWidening-preview",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",
    "variantType-preview",
    "variantShredding",
];

pub(crate) fn snapshot(table: &Location, version: Option<i64>, workers: &dyn Workers) -> Result<Snapshot> {
    let state = log::replay(table, version, workers)?;
    let assembled = || -> Result<_, Cause> {
        let protocol = state.protocol.ok_or("its log has no protocol")?;
        let metadata = state.metadata.ok_or("its log has no metadata")?;
        check(&protocol)?;
        let columns = schema::columns(&metadata, &protocol)?;
        let partition = |name: &String| -> Result<_, Cause> {
            let position = columns.iter().position(|column| column.field.name().eq_ignore_ascii_case(name));
            let position = position.ok_or_else(|| format!("it is partitioned by {name:?}, which is no column"))?;
            Ok((position, partition_values(&columns[position], &state.files)?))
        };
        let partitions = metadata.partition_columns.iter().map(partition).collect::<Result<_, _>>()?;
        let (mut files, mut statistics) = (Vec::new(), Vec::new());
        for (location, add) in state.files {
            let deletions =
                add.deletion_vector.map(|vector| Arc::new(DeletedRows { table: table.clone(), vector }) as _);
            files.push(LoggedFile { deletions, ..LoggedFile::new(location) });
            statistics.push(add.stats);
        }
        Ok(Snapshot {
            columns: columns.iter().map(|column| column.field.clone()).collect(),
            files,
            partitions,
            zones: Some(Box::new(move |column| statistics::zones(&columns[column], &statistics))),
            ..Snapshot::default()
        })
    };
    assembled().reading(table.path())
}

fn check(protocol: &Protocol) -> Result<(), Failure> {
    let unknown =
        protocol.reader_features.iter().flatten().find(|feature| !READER_FEATURES.contains(&feature.as_str()));
    match (protocol.min_reader_version, unknown) {
        (version @ 4.., _) => {
            Err(Failure::unsupported(format!("Delta Lake's reader version {version} is not supported")))
        }
        (_, Some(feature)) => Err(Failure::unsupported(format!("Delta Lake's feature {feature} is not supported"))),
        _ => Ok(()),
    }
}

/// An empty value is NULL in every type.
fn partition_values(column: &Column, files: &[(Location, Add)]) -> Result<ArrayRef> {
    let texts = files.iter().map(|(_, add)| {
        let mut values = add.partition_values.iter().flatten();
        let (_, value) = values.find(|(name, _)| name.eq_ignore_ascii_case(&column.stored_name))?;
        value.as_deref().filter(|text| !text.is_empty())
    });
    Conversion::new(&Type::Text.field(""), &column.field).apply(&(Arc::new(StringViewArray::from_iter(texts)) as _))
}

/// The place of a URI, which may be relative to a folder.
fn resolve(folder: &Location, uri: &str) -> io::Result<Location> {
    let path = percent_decode_str(uri).decode_utf8_lossy();
    let has_scheme = uri.split('/').next().is_some_and(|first| first.ends_with(':'));
    if has_scheme || uri.starts_with('/') { referenced(folder, &path) } else { Ok(folder.join(&path)) }
}

//! Holds the files that are added to a table to its partitions, its buckets and its types.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use arrow::datatypes::Field;
use querna_expr::Type;
use querna_files::Location;
use querna_source::fileset::{names_in, unescape};
use querna_source::{Failure, InFile, Options, Result, Serial};

use super::layout::Layout;
use super::neighbours::bucketing;
use super::{names, record, script};
use crate::Format;

/// Fails unless files of this layout suit the table in `folder`. Tells whether the layout is then known to be that of the
/// whole folder.
pub(super) fn check(folder: &Location, format: Format, new: &Layout) -> Result<bool> {
    let recorded = record::read(folder)?;
    let misfit = match &recorded {
        Some(old) => misfit_with_record(old, new),
        None => match first_file(folder, format).reading(folder.path())? {
            Some(file) => misfit_with_file(folder, &file, format, new)?,
            None => return Ok(true),
        },
    };
    misfit.map_or(Ok(recorded.is_some()), |cause| Err(Failure::invalid(cause).writing(folder.path()).into()))
}

fn misfit_with_record(old: &Layout, new: &Layout) -> Option<String> {
    let partitions = |layout: &Layout| {
        let fields = layout.partitions.iter().map(|&column| &layout.fields[column]);
        Vec::from_iter(fields.map(|field| format!("{} {}", field.name(), Type::of(field))))
    };
    let (theirs, ours) = (bucketing(old), bucketing(new));
    other_partitions(&partitions(old), &partitions(new))
        .or_else(|| (theirs != ours).then(|| format!("it has {theirs}, and the new files would have {ours}")))
        .or_else(|| other_columns(old.fields.iter(), new))
}

/// For a table that another program wrote, or querna before it kept a record. One file speaks for all.
fn misfit_with_file(folder: &Location, file: &Location, format: Format, new: &Layout) -> Result<Option<String>> {
    let inside = file.path().strip_prefix(folder.path()).ok().and_then(Path::parent).unwrap_or(Path::new(""));
    let keys = inside.iter().filter_map(|name| Some(unescape(name.to_str()?.split_once('=')?.0).into_owned()));
    let own_keys = new.names(&new.partitions).into_iter().map(str::to_owned);
    if let Some(misfit) = other_partitions(&Vec::from_iter(keys), &Vec::from_iter(own_keys)) {
        return Ok(Some(misfit));
    } else if format != Format::Parquet {
        return Ok(None);
    }
    let script = record::contents(&folder.join(script::SCRIPT))?.unwrap_or_default();
    let script = String::from_utf8_lossy(&script);
    let name = file.path().file_name().unwrap_or_default().to_string_lossy();
    let theirs = match (script::buckets_in(&script), script::buckets_clause(new)) {
        (None, _) if names::bucket_of(&name).is_some() => {
            return Ok(Some("its files are named as buckets are, and nothing in it says by which keys".into()));
        }
        (theirs, ours) if theirs == ours.as_deref() => None,
        (Some(theirs), _) => Some(format!("the buckets {theirs}")),
        (None, _) => Some("no buckets".into()),
    };
    if let Some(theirs) = theirs {
        return Ok(Some(format!("it has {theirs}, and the new files would have {}", bucketing(new))));
    }
    let options = Options::new().with("hive_partitioning", false);
    let schema = format.list(file.access(), &Serial, &[file.path()], options)?.open(&Serial)?.schema();
    Ok(other_columns(schema.fields().iter().map(AsRef::as_ref), new))
}

fn other_partitions(old: &[String], new: &[String]) -> Option<String> {
    (old != new).then(|| format!("it is partitioned by ({}), and not by ({})", old.join(", "), new.join(", ")))
}

/// Columns are matched by name, in any order.
fn other_columns<'a>(old: impl Iterator<Item = &'a Field>, new: &'a Layout) -> Option<String> {
    let partitions = new.names(&new.partitions);
    let types = |fields: &mut dyn Iterator<Item = &'a Field>| -> BTreeMap<_, _> {
        let stored = fields.filter(|field| !partitions.contains(&field.name().as_str()));
        stored.map(|field| (field.name(), Type::of(field).to_string())).collect()
    };
    let (old, new) = (types(&mut { old }), types(&mut new.fields.iter()));
    old.keys().chain(new.keys()).find_map(|name| match (old.get(name), new.get(name)) {
        (Some(theirs), Some(ours)) if theirs == ours => None,
        (Some(theirs), Some(ours)) => Some(format!("its column {name:?} is {theirs}, and not {ours}; cast it")),
        (Some(theirs), None) => Some(format!("it has the column {name:?} ({theirs}), which the new rows lack")),
        (None, _) => Some(format!("it has no column {name:?}")),
    })
}

fn first_file(folder: &Location, format: Format) -> io::Result<Option<Location>> {
    for name in names_in(folder)? {
        let entry = folder.join(&name);
        if name.contains('=') && entry.is_folder()? {
            if let Some(file) = first_file(&entry, format)? {
                return Ok(Some(file));
            }
        } else if !name.starts_with(['.', '_']) && Format::from_path(&name) == Some(format) {
            return Ok(Some(entry));
        }
    }
    Ok(None)
}

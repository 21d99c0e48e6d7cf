//! Keeps rows that are bucketed in another way out of a bucketed table. Spark would join them wrongly, in silence.

use std::io::ErrorKind;

use querna_expr::Type;
use querna_files::{Location, Output};
use querna_source::fileset::names_in;
use querna_source::{Failure, InFile, Result};

use super::layout::Layout;
use super::{record, script};

/// Fails if an output would lie in or beside a bucketed export of ours that it does not suit. A single file has no layout.
pub(crate) fn check_neighbours(output: &dyn Output, layout: Option<&Layout>) -> Result<()> {
    let Some(mut place) = output.location().writing(output.name())? else { return Ok(()) };
    let refuse = |table: &Location, theirs: &str| {
        let (table, ours) = (table.path().display(), layout.map_or_else(|| NO_BUCKETS.into(), bucketing));
        let refusal = format!("'{table}' has {theirs}, and this would be part of the same table with {ours}");
        Err(Failure::invalid(refusal).writing(output.name()).into())
    };
    let mut siblings = if layout.is_some() { sibling_partitions(&place)? } else { Vec::new() };
    // Readers skip hidden names.
    while let Some(folder) =
        place.parent().filter(|folder| folder.check().is_ok() && !name(&place).starts_with(['_', '.']))
    {
        if let Some(table) = record::read(&folder)? {
            let theirs = bucketing(&table);
            let is_suited = table.buckets.is_none() || layout.is_some_and(|layout| bucketing(layout) == theirs);
            return if is_suited { Ok(()) } else { refuse(&folder, &theirs) };
        }
        // Exports of 0.1.0 have only their script.
        if let Some(layout) = layout
            && let Some(script) = record::contents(&folder.join(script::SCRIPT))?
            && let Some(theirs) = script::buckets_in(&String::from_utf8_lossy(&script))
            && script::buckets_clause(layout).is_none_or(|ours| ours != theirs)
        {
            return refuse(&folder, &format!("the buckets {theirs}"));
        }
        if !record::is_partition(folder.path()) {
            break;
        }
        place = folder;
    }
    // Each of them was checked in this way, so one speaks for all.
    while let Some(sibling) = siblings.pop() {
        if let Some(theirs) = record::read(&sibling)?.as_ref().map(bucketing) {
            return if layout.map(bucketing).as_ref() == Some(&theirs) { Ok(()) } else { refuse(&sibling, &theirs) };
        }
    }
    Ok(())
}

const NO_BUCKETS: &str = "no buckets";

/// All that decides a row's bucket and its place there, in words. A hash depends on the key's type.
pub(super) fn bucketing(layout: &Layout) -> String {
    let Some(buckets) = &layout.buckets else { return NO_BUCKETS.into() };
    let described = |columns: &[usize]| {
        let fields = columns.iter().map(|&column| &layout.fields[column]);
        Vec::from_iter(fields.map(|field| format!("{} {}", field.name().to_lowercase(), Type::of(field)))).join(", ")
    };
    let sorted =
        if layout.sort.is_empty() { String::new() } else { format!(" sorted by ({})", described(&layout.sort)) };
    format!("{} buckets by ({}){sorted}", buckets.count, described(&buckets.keys))
}

fn name(place: &Location) -> String {
    place.path().file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// If a folder is named `key=value`, the others beside it that have the same key.
fn sibling_partitions(place: &Location) -> Result<Vec<Location>> {
    let own = name(place);
    let (Some((key, _)), Some(parent)) = (own.split_once('='), place.parent().filter(|parent| parent.check().is_ok()))
    else {
        return Ok(Vec::new());
    };
    let is_sibling = |name: &String| *name != own && name.split_once('=').is_some_and(|(other, _)| other == key);
    let mut siblings = match names_in(&parent) {
        // Leave to write one prefix says nothing of those beside it.
        Err(error) if parent.is_remote() && error.kind() == ErrorKind::PermissionDenied => Vec::new(),
        names => Vec::from_iter(names.reading(parent.path())?.into_iter().filter(is_sibling)),
    };
    if parent.is_remote() {
        // There may be thousands with no record, so all are asked at once.
        let records = Vec::from_iter(siblings.iter().map(|name| format!("{name}/{}", record::RECORD)));
        let mut records = parent.objects_at(&records).reading(parent.path())?.into_iter();
        siblings.retain(|_| records.next().flatten().is_some());
    }
    Ok(siblings.iter().map(|name| parent.join(name)).collect())
}

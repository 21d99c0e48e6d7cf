//! The readers and writers of arrays.

use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use querna_arrays::{ArrayFormat, Inputs};
use querna_files::{Access, Location, Output};
use querna_plan::Plan;
use querna_source::{Backing, Options, Result, Sink, Source};

use super::{Arguments, Found};
use crate::schemas::schema_of;

/// The format that a path's extension stands for, or for a folder on a disk its marker files.
pub(super) fn format_of(path: &Path) -> Option<&'static str> {
    ArrayFormat::from_path(path).map(ArrayFormat::name)
}

pub(super) fn is_zarr_store(folder: &Location) -> Result<bool> {
    ArrayFormat::is_zarr_store(folder)
}

fn named(format: &str) -> ArrayFormat {
    ArrayFormat::from_name(format).unwrap_or(ArrayFormat::Hdf5)
}

/// After the paths may come the array or group to read.
pub(super) fn read(format: &str, mut arguments: Arguments) -> Result<Found> {
    let (paths, access, workers) = (arguments.take_paths()?, arguments.access, arguments.workers);
    if !arguments.positional.is_empty() {
        arguments.options.set("object", arguments.positional.remove(0));
    }
    let object = arguments.options.text("object")?;
    let table = named(format).read_within(access, workers, &paths, object.as_deref(), arguments.into_options()?)?;
    Ok(Found::Plan(Plan::scan(table)))
}

pub(super) fn list_arrays(arguments: Arguments) -> Result<Found> {
    list(querna_arrays::arrays, arguments)
}

pub(super) fn list_attributes(arguments: Arguments) -> Result<Found> {
    list(querna_arrays::attributes, arguments)
}

fn list(lister: fn(&Access, &[String], Options) -> Result<RecordBatch>, mut arguments: Arguments) -> Result<Found> {
    Found::of_rows(lister(arguments.access, &arguments.take_paths()?, arguments.into_options()?)?)
}

pub(super) fn write(
    format: &str,
    output: &dyn Output,
    schema: SchemaRef,
    options: Options,
    (rows, access): (&Plan, &Access),
) -> Result<Box<dyn Sink>> {
    named(format).write_from(Inputs { sources: &array_sources(rows), access }, output, schema, options)
}

/// A plan's columns, for a table or a file that will outlast the arrays which they come from.
pub(crate) fn lasting_schema(rows: &Plan) -> SchemaRef {
    querna_arrays::with_directions(schema_of(rows), &array_sources(rows))
}

/// The tables of arrays that a plan scans.
pub(crate) fn array_sources(rows: &Plan) -> Vec<Arc<dyn Source>> {
    let (mut sources, mut pending) = (Vec::new(), vec![rows]);
    while let Some(node) = pending.pop() {
        match node {
            Plan::Scan(scan) if matches!(scan.source.backing(), Backing::Grid) => sources.push(scan.source.clone()),
            _ => pending.extend(node.inputs().into_iter().rev()),
        }
    }
    sources
}

//! What stands for the readers and writers of arrays in a build that has none.

use std::path::Path;

use arrow::datatypes::SchemaRef;
use querna_files::{Access, Location, Output};
use querna_plan::Plan;
use querna_source::{Failure, Options, Result, Sink};

use super::{Arguments, Found};
pub(crate) use crate::schemas::schema_of as lasting_schema;

fn missing<T>() -> Result<T> {
    Err(Failure::unsupported("this build has no arrays: it lacks querna's cargo feature \"arrays\"").into())
}

/// Knows enough to name the feature. Other files of arrays are known by their first bytes.
pub(super) fn format_of(path: &Path) -> Option<&'static str> {
    match path.extension()?.to_ascii_lowercase().to_str()? {
        "h5" | "hdf5" | "nc" => Some("hdf5"),
        "zarr" | "zip" => Some("zarr"),
        _ => None,
    }
}

pub(super) fn is_zarr_store(_: &Location) -> Result<bool> {
    Ok(false)
}

pub(super) fn read(_: &str, _: Arguments) -> Result<Found> {
    missing()
}

pub(super) fn list_arrays(_: Arguments) -> Result<Found> {
    missing()
}

pub(super) fn list_attributes(_: Arguments) -> Result<Found> {
    missing()
}

pub(super) fn write(_: &str, _: &dyn Output, _: SchemaRef, _: Options, _: (&Plan, &Access)) -> Result<Box<dyn Sink>> {
    missing()
}

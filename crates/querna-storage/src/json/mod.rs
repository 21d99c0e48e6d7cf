//! A format.
use querna_plan::{Error, Options, Result, Sink, Source};
use std::{path::Path, sync::Arc};
pub(crate) fn open(_: Vec<crate::files::InputFile>, _: Options) -> Result<Vec<Arc<dyn Source>>> {
    Err(Error::unsupported("this format"))
}
pub(crate) fn create(_: &Path, _: &arrow::datatypes::SchemaRef, _: Options) -> Result<Box<dyn Sink>> {
    Err(Error::unsupported("this format"))
}

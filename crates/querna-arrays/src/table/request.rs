//! What a call of a reader asks for.

use querna_source::{Failure, Options};

use super::pattern::PathPattern;
use super::split::Split;
use crate::cf::Conventions;
use crate::format::ArrayFormat;

/// The arguments of `read_hdf5` and `read_zarr`, after the paths.
pub(super) struct Request {
    /// With no slash at either end.
    pub object: String,
    pub pattern: PathPattern,
    pub dims: Option<Vec<String>>,
    pub conventions: Conventions,
    pub is_latin_1: bool,
    pub indices: bool,
    pub filename: bool,
    pub split: Option<Split>,
    /// A branch, a tag or a snapshot of an Icechunk repository.
    pub version: Option<String>,
}

impl Request {
    pub fn new(format: ArrayFormat, object: &str, mut options: Options) -> querna_source::Result<Self> {
        let conventions = Conventions {
            raw: options.flag("raw")?.unwrap_or(false),
            nan_as_null: options.flag("nan_as_null")?.unwrap_or(true),
            fill_as_null: options.flag("fill_as_null")?,
        };
        if conventions.raw && conventions.fill_as_null == Some(true) {
            return Err(Failure::invalid("raw => true masks nothing, so it cannot go with fill_as_null => true").into());
        }
        let is_latin_1 = match options.text("encoding")? {
            Some(name) if names_latin_1(&name) => true,
            Some(name) if !name.replace('-', "").eq_ignore_ascii_case("utf8") => {
                return Err(Options::invalid("encoding", "'utf-8' or 'latin-1'"));
            }
            _ => false,
        };
        let request = Self {
            object: object.split('/').filter(|name| !name.is_empty()).collect::<Vec<_>>().join("/"),
            pattern: PathPattern::new(object)?,
            dims: options.texts("dims")?,
            conventions,
            is_latin_1,
            indices: options.flag("indices")?.unwrap_or(false),
            filename: options.flag("filename")?.unwrap_or(false),
            split: Split::take_from(&mut options)?,
            version: if format == ArrayFormat::Zarr { options.text("version")? } else { None },
        };
        options.finish(&format!("read_{}", format.name()))?;
        Ok(request)
    }
}

pub(super) fn names_latin_1(encoding: &str) -> bool {
    matches!(encoding.to_ascii_lowercase().replace(['-', '_'], "").as_str(), "latin1" | "iso88591")
}

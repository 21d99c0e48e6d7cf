//! Arrays as tables.
//!
//! ```text
//! one file:  members --> dimensions --> layout --+
//!                                                +--> dataset --> source --> combine --> grids, for a scan
//! another:   members --> dimensions --> layout --+                           (align, compare)
//! ```
//!
//! A `dataset` has every array of every file. A `source` is one table of it: some dimensions, and columns that lie on
//! them. `combine` gives that table its rows, as grids of cells that are each read from one file or a few.

mod advice;
mod align;
mod combine;
mod compare;
mod dataset;
mod dimensions;
mod grid;
mod layout;
mod members;
mod roles;
mod source;
mod split;
mod statistics;

use querna_files::{Location, Preload};
use querna_source::fileset::open_each;
use querna_source::{Failure, Options, Workers};

pub(crate) use self::advice::quoted_list;
use self::dataset::Dataset;
pub(crate) use self::grid::{Content, Grid, Labels, Variable};
use self::layout::{Column, Layout, Role};
use self::source::{Call, Table};
use self::split::Split;
use crate::cf::Conventions;
use crate::error::{Fault, Result};
use crate::format::Format;
use crate::model::join;
use crate::zarr;

/// The arguments of `read_hdf5` and `read_zarr`, after the paths.
pub(crate) struct Request {
    /// With no slash at either end.
    object: String,
    dims: Option<Vec<String>>,
    conventions: Conventions,
    is_latin_1: bool,
    indices: bool,
    filename: bool,
    split: Option<Split>,
}

impl Request {
    pub fn new(format: Format, object: &str, mut options: Options) -> querna_source::Result<Self> {
        let conventions = Conventions {
            raw: options.flag("raw")?.unwrap_or(false),
            nan_as_null: options.flag("nan_as_null")?.unwrap_or(true),
            fill_as_null: options.flag("fill_as_null")?,
        };
        if conventions.raw && conventions.fill_as_null == Some(true) {
            return Err(Failure::invalid("raw => true masks nothing, so it cannot go with fill_as_null => true").into());
        }
        let is_latin_1 = match options.text("encoding")? {
            Some(name) if members::names_latin_1(&name) => true,
            Some(name) if !name.replace('-', "").eq_ignore_ascii_case("utf8") => {
                return Err(Options::invalid("encoding", "'utf-8' or 'latin-1'"));
            }
            _ => false,
        };
        let request = Self {
            object: object.split('/').filter(|name| !name.is_empty()).collect::<Vec<_>>().join("/"),
            dims: options.texts("dims")?,
            conventions,
            is_latin_1,
            indices: options.flag("indices")?.unwrap_or(false),
            filename: options.flag("filename")?.unwrap_or(false),
            split: Split::take_from(&mut options)?,
        };
        options.finish(&format!("read_{}", format.name()))?;
        Ok(request)
    }

    /// Reads the metadata of `files`, which is not empty, and gives their main table.
    pub fn open(self, format: Format, files: &[Location], workers: &dyn Workers) -> querna_source::Result<Table> {
        let need = if format == Format::Hdf5 { Preload::Start } else { Preload::Nothing };
        let layouts =
            open_each(files.iter().collect(), |file| file, need, workers, |file| Ok(self.layout(format, file)?))?;
        let mut description = format!("{} '{}'", format.name(), files[0].path().display());
        if files.len() > 1 {
            description += &format!(" and {} more", files.len() - 1);
        }
        if !self.object.is_empty() {
            description += &format!(", '{}'", self.object);
        }
        let is_group = layouts.iter().any(|layout| layout.is_group);
        Ok(Table::main(Call { description, request: self, dataset: Dataset::unite(layouts) }, is_group)?)
    }

    fn layout(&self, format: Format, file: &Location) -> Result<Layout> {
        let enclosing = enclosing_store(format, file, &self.object).map_err(|fault| fault.in_file(file.path()))?;
        let (store, object) = enclosing.unwrap_or_else(|| (file.clone(), self.object.clone()));
        let mut layout = Layout::of(&format.open(&store)?, &object, self)?;
        layout.path = file.path().to_path_buf();
        if self.filename {
            let name = Content::Constant(file.path().display().to_string().as_str().into());
            layout.columns.push(Column::new("filename", Role::Filename, name));
        }
        Ok(layout)
    }
}

/// The folder of an array inside a Zarr store is read through its group, where its coordinates are.
fn enclosing_store(format: Format, folder: &Location, object: &str) -> Result<Option<(Location, String)>, Fault> {
    let name = folder.path().file_name().and_then(|name| name.to_str()).filter(|_| format == Format::Zarr);
    // On a server, looking costs round trips.
    let is_root = |name: &&str| folder.is_remote() && (name.ends_with(".zarr") || zarr::is_zip_name(folder));
    let (Some(group), Some(name)) = (folder.parent(), name.filter(|name| !is_root(name))) else { return Ok(None) };
    let is_inside = zarr::is_node_at(&group)? && zarr::is_node_at(folder)?;
    Ok(is_inside.then(|| (group, join(name, object).trim_end_matches('/').to_owned())))
}

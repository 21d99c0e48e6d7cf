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
//!
//! Each group that a `pattern` matches counts as a file. The arrays of `subgroups` are members too, and `structs` puts
//! them together again.

mod advice;
mod align;
mod combine;
mod compare;
mod dataset;
mod dimensions;
mod layout;
mod members;
mod outline;
mod pattern;
mod request;
mod roles;
mod source;
mod split;
mod statistics;
mod structs;
mod subgroups;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewArray};
use querna_expr::Scalar;
use querna_files::{Access, Location, Preload};
use querna_source::fileset::{Folders, Listing, open_each, typed_as_partition};
use querna_source::{Options, Serial, Source, Workers};

use self::advice::listing;
use self::dataset::Dataset;
use self::layout::{Column, Layout, Role};
pub(crate) use self::outline::{Member, Outline};
use self::pattern::Match;
use self::request::Request;
use self::source::{Call, Table};
use crate::error::{Fault, Result};
use crate::format::{ArrayFormat, Opened};
use crate::grid::Content;
use crate::model::join;
use crate::zarr::{self, HostArray, HostGroup};

impl ArrayFormat {
    /// Opens files, stores or globs as one table: `read_hdf5` and `read_zarr`.
    ///
    /// `object` is an array or a group, and the root if left out. The options are `dims`, `raw`, `nan_as_null`,
    /// `fill_as_null`, `encoding`, `indices`, `filename` and `split`. Only metadata is read here.
    pub fn read(
        self,
        patterns: &[impl AsRef<Path>],
        object: Option<&str>,
        options: Options,
    ) -> querna_source::Result<Arc<dyn Source>> {
        self.read_within(&Access::default(), &Serial, patterns, object, options)
    }

    /// Like [`read`](Self::read). The files, and any that they name or hold, must be allowed.
    pub fn read_within(
        self,
        access: &Access,
        workers: &dyn Workers,
        patterns: &[impl AsRef<Path>],
        object: Option<&str>,
        options: Options,
    ) -> querna_source::Result<Arc<dyn Source>> {
        let request = Request::new(self, object.unwrap_or_default(), options)?;
        let files = Listing::of(patterns, Folders::Stores, access, workers)?.files;
        Ok(Arc::new(request.open(self, &files, workers)?))
    }
}

/// The table of a group of arrays that the host program holds. `attributes` are the group's, in JSON.
pub fn read_host(name: &str, attributes: &str, arrays: Vec<HostArray>) -> querna_source::Result<Arc<dyn Source>> {
    let (path, request) = (Path::new(name), Request::new(ArrayFormat::Zarr, "", Options::new())?);
    let group = HostGroup::new(path, attributes, arrays).map_err(|fault| fault.in_file(path))?;
    let layout = Layout::of(&Opened::new(ArrayFormat::Zarr, path, Box::new(group)), "", &request)?;
    let (description, dataset) = (name.to_owned(), Dataset::unite(vec![layout]));
    Ok(Arc::new(Table::main(Call { description, request, dataset, parts: vec![vec![0]] }, true)?))
}

impl Request {
    /// Reads the metadata of `files`, which is not empty, and gives their main table.
    fn open(self, format: ArrayFormat, files: &[Location], workers: &dyn Workers) -> querna_source::Result<Table> {
        let need = if format == ArrayFormat::Hdf5 { Preload::Start } else { Preload::Nothing };
        let found =
            open_each(files.iter().collect(), |file| file, need, workers, |file| Ok(self.layouts(format, file)?))?;
        let (mut layouts, values): (Vec<Layout>, Vec<Vec<String>>) = found.into_iter().flatten().unzip();
        if layouts.is_empty() {
            return Err(listing(&format.open(&files[0])?, &self.object, "", "no group matches this path").into());
        }
        self.add_keys(&mut layouts, &values)?;
        let mut description = format!("{} '{}'", format.name(), files[0].path().display());
        if files.len() > 1 {
            description += &format!(" and {} more", files.len() - 1);
        }
        if !self.object.is_empty() {
            description += &format!(", '{}'", self.object);
        }
        let is_group = layouts.iter().any(|layout| layout.is_group);
        Ok(Table::main(
            Call { description, request: self, dataset: Dataset::unite(layouts), parts: parts(&values) },
            is_group,
        )?)
    }

    /// The layout of each object that the request means in one file, with the values of the pattern's keys.
    fn layouts(&self, format: ArrayFormat, file: &Location) -> Result<Vec<(Layout, Vec<String>)>> {
        let enclosing = enclosing_store(format, file).map_err(|fault| fault.in_file(file.path()))?;
        let (store, root) = enclosing.unwrap_or_else(|| (file.clone(), ""));
        let (opened, object) = (
            format.open_version(&store, self.version.as_deref())?,
            join(root, &self.object).trim_end_matches('/').to_owned(),
        );
        // An object may have braces in its own name.
        let is_pattern = self.pattern.keys().next().is_some() && opened.node(&object)?.is_none();
        let matches = match is_pattern {
            true => self.pattern.find(&opened, root)?,
            false => vec![Match { object, values: Vec::new() }],
        };
        let layout_of = |Match { object, values }| {
            let mut layout = Layout::of(&opened, &object, self)?;
            layout.path = file.path().to_path_buf();
            if self.filename {
                let name = Content::Constant(file.path().display().to_string().as_str().into());
                layout.columns.push(Column::new("filename", Role::Filename, name));
            }
            Ok((layout, values))
        };
        matches.into_iter().map(layout_of).collect()
    }

    /// Gives each layout a column for each key. Its type follows from the values of all.
    fn add_keys(&self, layouts: &mut [Layout], values: &[Vec<String>]) -> querna_source::Result<()> {
        for (number, key) in self.pattern.keys().enumerate().filter(|_| values.iter().any(|own| !own.is_empty())) {
            let texts: ArrayRef = Arc::new(StringViewArray::from_iter(values.iter().map(|own| own.get(number))));
            let typed = typed_as_partition(&texts)?.unwrap_or(texts);
            for (row, layout) in layouts.iter_mut().enumerate() {
                layout.columns.push(Column::new(key, Role::Key, Content::Constant(Scalar::at(&typed, row))));
            }
        }
        Ok(())
    }
}

/// The numbers of the layouts that have the same values of the keys, in the order in which those first appear.
fn parts(values: &[Vec<String>]) -> Vec<Vec<usize>> {
    let (mut parts, mut numbers) = (Vec::<Vec<usize>>::new(), HashMap::new());
    for (layout, values) in values.iter().enumerate() {
        let number = *numbers.entry(values).or_insert(parts.len());
        parts.resize_with(parts.len().max(number + 1), Vec::new);
        parts[number].push(layout);
    }
    parts
}

/// The folder of an array inside a Zarr store is read through its group, where its coordinates are.
fn enclosing_store(format: ArrayFormat, folder: &Location) -> Result<Option<(Location, &str)>, Fault> {
    let name = folder.path().file_name().and_then(|name| name.to_str()).filter(|_| format == ArrayFormat::Zarr);
    // On a server, looking costs round trips.
    let is_root = |name: &&str| folder.is_remote() && (name.ends_with(".zarr") || zarr::is_zip_name(folder));
    let (Some(group), Some(name)) = (folder.parent(), name.filter(|name| !is_root(name))) else { return Ok(None) };
    let is_inside = zarr::is_node_at(&group)? && zarr::is_node_at(folder)?;
    Ok(is_inside.then_some((group, name)))
}

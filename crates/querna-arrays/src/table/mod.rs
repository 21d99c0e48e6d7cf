//! Arrays as a table: the grids of one or more files under one schema.

mod grid;
mod layout;
mod split;
mod statistics;

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{Fields, Schema, SchemaRef};
use querna_expr::Type;
use querna_files::{Location, Preload};
use querna_source::fileset::{open_each, unite};
use querna_source::{ColumnStatistics, Pieces, ScanRequest, Source, Workers};

pub(crate) use self::grid::{Content, Dimension, Grid, GridColumn, Variable};
pub(crate) use self::layout::quoted_list;
pub(crate) use self::split::Split;
use crate::cf::Conventions;
use crate::error::{Fault, Result, fault};
use crate::format::Format;
use crate::model::join;
use crate::scan::Scan;
use crate::zarr;

/// The arguments of `read_hdf5` and `read_zarr`, after the paths.
pub(crate) struct Request<'a> {
    pub object: &'a str,
    pub dims: Option<Vec<String>>,
    pub conventions: Conventions,
    pub filename: bool,
    pub split: Option<Split>,
}

pub(crate) struct Table {
    description: String,
    schema: SchemaRef,
    /// One for each file, with its columns in the schema's order.
    grids: Vec<Arc<Grid>>,
}

impl Table {
    /// `files` is not empty.
    pub fn open(
        format: Format,
        files: &[Location],
        request: &Request,
        workers: &dyn Workers,
    ) -> querna_source::Result<Self> {
        let object = request.object.split('/').filter(|name| !name.is_empty()).collect::<Vec<_>>().join("/");
        let need = if format == Format::Hdf5 { Preload::Start } else { Preload::Nothing };
        let mut grids = open_each(
            files.iter().collect(),
            |file| file,
            need,
            workers,
            |file| {
                let enclosing = enclosing_store(format, file, &object).map_err(|fault| fault.in_file(file.path()))?;
                let (store, object) = enclosing.unwrap_or_else(|| (file.clone(), object.clone()));
                let mut grid = layout::grid(&format.open(&store)?, &object, request)?;
                if request.filename {
                    let content = Content::Constant(file.path().display().to_string().as_str().into());
                    grid.columns.push(GridColumn { name: "filename".into(), content });
                }
                if let Some(split) = request.split {
                    split.apply(&mut grid);
                }
                make_names_distinct(&mut grid);
                Ok(grid)
            },
        )?;
        let schema = unify(&mut grids)?;
        let mut description = format!("{} '{}'", format.name(), files[0].path().display());
        if files.len() > 1 {
            description += &format!(" and {} more", files.len() - 1);
        }
        if !object.is_empty() {
            description += &format!(", '{object}'");
        }
        Ok(Self { description, schema, grids: grids.into_iter().map(Arc::new).collect() })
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

/// SQL ignores the case of names, so a later column that would clash gets a number.
fn make_names_distinct(grid: &mut Grid) {
    let given: HashSet<String> = grid.columns.iter().map(|column| column.name.to_lowercase()).collect();
    let mut taken = HashSet::new();
    for column in &mut grid.columns {
        let stem = column.name.clone();
        let mut number = 0;
        while number > 0 && given.contains(&column.name.to_lowercase()) || !taken.insert(column.name.to_lowercase()) {
            number += 1;
            column.name = format!("{stem}_{number}");
        }
    }
}

/// Gives every grid the columns of the first, in a type that holds all their values.
fn unify(grids: &mut [Grid]) -> querna_source::Result<SchemaRef> {
    let first = grids[0].path.display().to_string();
    let names: Vec<String> = grids[0].columns.iter().map(|column| column.name.clone()).collect();
    for grid in grids.iter_mut().skip(1) {
        let own: Vec<_> = grid.columns.iter().map(|column| column.name.clone()).collect();
        if own.len() != names.len() || !own.iter().all(|name| names.contains(name)) {
            let (own, names) = (quoted_list(&own), quoted_list(&names));
            return Err(fault!(
                "its columns are {own}, but those of {first} are {names}; name one array to read it from all"
            )
            .in_file(&grid.path)
            .into());
        }
        grid.columns.sort_by_key(|column| names.iter().position(|name| *name == column.name));
    }
    let own_fields = |grid: &Grid| -> Fields {
        names.iter().enumerate().map(|(column, name)| grid.data_type(column).field(name)).collect()
    };
    let own_fields: Vec<_> = grids.iter().map(own_fields).collect();
    let fields = unite(grids.iter().map(|grid| grid.path.as_path()).zip(&own_fields))?;
    for (column, field) in fields.iter().enumerate() {
        let has_coordinate = grids[0].variable(column).is_some();
        for grid in grids.iter_mut() {
            if grid.variable(column).is_some() != has_coordinate {
                let name = field.name();
                let cause = fault!("the dimension '{name}' has a coordinate in only one of this file and {first}");
                return Err(cause.in_file(&grid.path).into());
            }
            if let Some(variable) = grid.variable_mut(column) {
                variable.data_type = Type::of(field);
            }
        }
    }
    Ok(Arc::new(Schema::new(fields)))
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.description)
    }
}

impl Source for Table {
    fn describe(&self) -> String {
        self.description.clone()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn estimated_rows(&self) -> f64 {
        self.grids.iter().map(|grid| grid.rows()).sum()
    }

    fn statistics(&self, column: usize) -> ColumnStatistics {
        match &self.grids[..] {
            [grid] => statistics::of_column(grid, column),
            _ => ColumnStatistics::default(),
        }
    }

    fn backing(&self) -> querna_source::Backing<'_> {
        querna_source::Backing::Grid
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> querna_source::Result<Arc<dyn Pieces>> {
        Ok(Arc::new(Scan::plan(&self.grids, &request)?))
    }
}

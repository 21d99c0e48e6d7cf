//! A dataset's tables as the engine sees them: the main one, and those that span what a query names.

use std::fmt;
use std::sync::{Arc, OnceLock};

use arrow::array::ArrayRef;
use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use parking_lot::Mutex;
use querna_source::fileset::distinct_names;
use querna_source::{Backing, ColumnStatistics, FillEstimate, Morsels, ScanRequest, Source, grid};

use super::combine::{self, Combination};
use super::dataset::{Column, Dataset};
use super::layout::Role;
use super::request::Request;
use super::{outline, statistics, structs};
use crate::error::{Error, Fault, Result, invalid, quoted, quoted_list};
use crate::grid::{Content, Grid};
use crate::model::join;
use crate::scan::{Scan, Tiles};

/// How many of the members that a table leaves out its warning names.
const MOST_NAMED: usize = 20;

/// What all tables of one call of a reader share.
pub(super) struct Call {
    pub description: String,
    pub request: Request,
    pub dataset: Dataset,
    /// The files of the dataset that agree in the keys of the pattern. Without one, that is all of them.
    pub parts: Vec<Vec<usize>>,
}

impl Call {
    pub fn error(&self, fault: Fault) -> Error {
        fault.in_object(&self.dataset.files[0].path, &self.request.object)
    }
}

pub(crate) struct Table {
    pub(super) call: Arc<Call>,
    dimensions: Vec<usize>,
    /// The dataset's number for each column of the schema.
    columns: Vec<usize>,
    schema: SchemaRef,
    /// Made for the first scan, since several files must be read for it.
    grids: OnceLock<Vec<Arc<Grid>>>,
    /// Present in the main table of a group, unless `dims` has fixed its rows.
    others: Option<Others>,
}

struct Others {
    columns: Vec<usize>,
    fields: Vec<FieldRef>,
    /// A query that reads the same columns twice gets the same table, so that it can share the work.
    tables: Mutex<Vec<Arc<Table>>>,
}

impl Table {
    /// The main table, or that of `dims`.
    pub(super) fn main(mut call: Call, is_group: bool) -> Result<Self> {
        let asked = call.request.dims.as_deref().map(|names| call.dataset.resolve(names));
        let asked = asked.transpose().map_err(|fault| call.error(fault))?;
        structs::add_columns(&mut call.dataset, asked.as_deref());
        let dataset = &call.dataset;
        let dimensions = asked.unwrap_or_else(|| dataset.main.clone());
        let is_shown = |column: &Column| column.lies_on(&dimensions) && !column.is_field();
        let (mut columns, others): (Vec<usize>, Vec<usize>) =
            (0..dataset.columns.len()).partition(|&column| is_shown(&dataset.columns[column]));
        columns.sort_by_key(|&column| {
            let column = &dataset.columns[column];
            let place = dimensions.iter().position(|dimension| column.dimensions == [*dimension]);
            (column.role, place.filter(|_| column.role < Role::Array))
        });

        let all = || columns.iter().chain(&others).copied();
        let names = distinct_names(all().map(|column| dataset.columns[column].name.clone()));
        let mut fields = outline::fields(dataset, all().zip(names), call.request.conventions.raw);
        let others = Others { columns: others, fields: fields.split_off(columns.len()), tables: Mutex::default() };
        let others = (is_group && call.request.dims.is_none()).then_some(others);
        let schema = Arc::new(Schema::new(fields));
        Ok(Self { call: Arc::new(call), dimensions, columns, schema, grids: OnceLock::new(), others })
    }

    fn grids(&self) -> Result<&[Arc<Grid>]> {
        if let Some(grids) = self.grids.get() {
            return Ok(grids);
        }
        let Call { dataset, request, parts, .. } = &*self.call;
        let no_table = dataset.no_main_table.as_ref().filter(|_| self.others.is_some());
        let mut readable = self.columns.iter().map(|&it| &dataset.columns[it]).filter(|it| it.role != Role::Unreadable);
        if let Some(error) = no_table.or(readable.find_map(|column| column.fault.as_ref())) {
            return Err(error.clone());
        }
        let table = Combination { dataset, dimensions: &self.dimensions, columns: &dataset.arrays_of(&self.columns) };
        let mut grids =
            if request.filename { combine::stacked(&table) } else { combine::merged_within(&table, parts)? };
        if let Some(split) = request.split {
            grids.iter_mut().for_each(|grid| split.apply(grid));
        }
        grids.iter_mut().try_for_each(|grid| structs::assemble(dataset, &self.columns, grid))?;
        Ok(self.grids.get_or_init(|| grids.into_iter().map(Arc::new).collect()))
    }

    /// The grids, unless a requested column cannot be read.
    fn grids_for(&self, request: &ScanRequest) -> Result<&[Arc<Grid>]> {
        let grids = self.grids()?;
        let fault = |column: usize| self.call.dataset.columns[self.columns[column]].fault.clone();
        request.columns.iter().find_map(|&(column, _)| fault(column)).map_or(Ok(grids), Err)
    }

    /// The table of just these columns, unless they leave the rows to this one.
    fn table_of(&self, named: &[usize]) -> Result<Option<Arc<Self>>> {
        let Call { dataset, request, .. } = &*self.call;
        let (columns, fields): (Vec<usize>, Vec<FieldRef>) =
            named.iter().map(|&column| self.column(column)).map(|(column, field)| (column, field.clone())).unzip();
        let names_nothing =
            columns.iter().all(|&column| matches!(dataset.columns[column].role, Role::Key | Role::Filename));
        // The splits of one table must not depend on what is read from each.
        let Some(others) = self.others.as_ref().filter(|_| !names_nothing && request.split.is_none()) else {
            return Ok(None);
        };
        if let Some(error) = columns.iter().find_map(|&column| dataset.columns[column].fault.clone()) {
            return Err(error);
        }
        let mut tables = others.tables.lock();
        if let Some(known) = tables.iter().find(|table| table.columns == columns) {
            return Ok(Some(known.clone()));
        }
        let dimensions = dataset.span(&columns).map_err(|fault| self.call.error(fault))?;
        let (call, schema) = (self.call.clone(), Arc::new(Schema::new(fields)));
        let table = Arc::new(Self { call, dimensions, columns, schema, grids: OnceLock::new(), others: None });
        tables.push(table.clone());
        Ok(Some(table))
    }

    /// Names the subgroups, and their members, that `*` does not show. A count of rows is not told.
    fn left_out(&self, scan: &ScanRequest) -> Option<String> {
        let Call { dataset, request, .. } = &*self.call;
        let others = self.others.as_ref().filter(|_| !scan.columns.is_empty())?;
        let others = others.columns.iter().map(|&column| &dataset.columns[column]);
        let elsewhere = others.filter(|column| column.path.len() == 1).map(|column| &column.name);
        let names: Vec<&String> = elsewhere.chain(&dataset.left_out).collect();
        let example = quoted(&join(&request.object, names.first()?));
        let shown = quoted_list(&names[..names.len().min(MOST_NAMED)]);
        let more = names.len().checked_sub(MOST_NAMED).filter(|&more| more > 0);
        let more = more.map_or_else(String::new, |more| format!(" and {more} more"));
        Some(format!(
            "{}: its main table leaves out {shown}{more}, which lie on other dimensions, hold too much or cannot be \
             read; to read one, give its path as the object, such as {example}",
            self.call.description
        ))
    }

    fn cells(&self) -> Result<u64> {
        let cells =
            |grid: &Arc<Grid>| grid.windows.iter().map(|side| side.end - side.start).fold(1, u64::saturating_mul);
        Ok(self.grids()?.iter().map(cells).fold(0, u64::saturating_add))
    }

    /// The dataset's number and the field of a column, as a [`querna_source::Dataset`] numbers them.
    fn column(&self, column: usize) -> (usize, &FieldRef) {
        match (column.checked_sub(self.columns.len()), &self.others) {
            (Some(other), Some(others)) => (others.columns[other], &others.fields[other]),
            _ => (self.columns[column], &self.schema.fields()[column]),
        }
    }
}

impl querna_source::Dataset for Table {
    fn other_columns(&self) -> &[FieldRef] {
        self.others.as_ref().map_or(&[], |others| &others.fields)
    }

    fn field_of(&self, column: usize, position: usize) -> Option<usize> {
        let others = self.others.as_ref().filter(|_| self.call.request.split.is_none())?;
        let field = self.call.dataset.columns[self.column(column).0].fields.get(position)?;
        Some(self.columns.len() + others.columns.binary_search(field).ok()?)
    }

    fn spanning(&self, named: &[usize]) -> querna_source::Result<Option<Arc<dyn Source>>> {
        Ok(self.table_of(named)?.map(|table| table as _))
    }

    fn not_in_main_table(&self, column: usize) -> querna_source::Error {
        let (dataset, (column, field)) = (&self.call.dataset, self.column(column));
        let (column, name) = (&dataset.columns[column], field.name());
        let (main, own) = (dataset.named(&self.dimensions), dataset.named(&column.dimensions));
        let fault =
            invalid!("'{name}' is not in its main table, which lies on {main}; dims => {own} gives a table with it");
        column.fault.clone().unwrap_or_else(|| self.call.error(fault)).into()
    }

    fn check_sum(&self, columns: &[usize]) -> querna_source::Result<()> {
        let dataset = &self.call.dataset;
        let read = || columns.iter().map(|&column| &dataset.columns[self.column(column).0]);
        let is_spanned = |dimension: &usize| read().any(|column| column.dimensions.contains(dimension));
        let (spanned, mut repeated): (Vec<usize>, Vec<usize>) = self.dimensions.iter().copied().partition(is_spanned);
        // Files of one step each repeat a mask as one file of many steps does.
        repeated.retain(|dimension| dataset.files.len() > 1 || dataset.files[0].lens[dimension] > 1);
        // Stacked files lend each other nothing, so an array is repeated only along the dimensions of its own.
        if self.call.request.filename {
            let mut arrays =
                dataset.arrays_of(&columns.iter().map(|&column| self.column(column).0).collect::<Vec<_>>());
            arrays.retain(|&array| dataset.columns[array].role == Role::Array);
            let holders = || dataset.files.iter().filter(|file| arrays.iter().any(|it| file.columns.contains_key(it)));
            repeated.retain(|&dimension| holders().any(|file| file.has_all(&[dimension])));
        }
        let arrays: Vec<_> =
            read().filter(|column| column.role == Role::Array).map(|it| format!("'{}'", it.name)).collect();
        if arrays.is_empty() {
            return Ok(());
        }
        let (arrays, main) = (arrays.join(" and "), dataset.named(&self.dimensions));
        if repeated.is_empty() {
            let are_merged = dataset.files.len() > 1 && !self.call.request.filename;
            let own = if are_merged { self.table_of(columns)? } else { None };
            if own.map_or(Ok(false), |own| Ok::<_, Error>(own.cells()? < self.cells()?))? {
                let fault = invalid!(
                    "its main table repeats {arrays} for each file, so a sum or a count would take each cell many \
                     times; a query on the path with no * reads each once, and dims => {main} keeps the repeats"
                );
                return Err(self.call.error(fault).into());
            }
            return Ok(());
        }
        let (repeated, spanned) = (dataset.named(&repeated), dataset.named(&spanned));
        let fault = invalid!(
            "its main table repeats {arrays} along {repeated}, so a sum or a count would take each cell many times; \
             dims => {spanned} reads each once, and dims => {main} keeps the repeats"
        );
        Err(self.call.error(fault).into())
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.call.description)
    }
}

impl Source for Table {
    fn describe(&self) -> String {
        self.call.description.clone()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn estimated_rows(&self) -> f64 {
        let rows = self.call.dataset.files.iter().filter_map(|file| {
            self.dimensions.iter().map(|dimension| Some(*file.lens.get(dimension)? as f64)).product::<Option<f64>>()
        });
        rows.sum::<f64>() * self.call.request.split.map_or(1.0, |split| split.share_of_rows())
    }

    fn statistics(&self, column: usize) -> ColumnStatistics {
        let only_grid = (self.call.dataset.files.len() == 1).then(|| self.grids().ok()?.first()).flatten();
        only_grid.and_then(|grid| statistics::of_column(grid, column)).unwrap_or_default()
    }

    fn backing(&self) -> Backing<'_> {
        Backing::Grid
    }

    fn dataset(&self) -> Option<&dyn querna_source::Dataset> {
        self.others.as_ref().map(|_| self as _)
    }

    fn grid(self: Arc<Self>, request: &ScanRequest) -> querna_source::Result<Option<Arc<dyn grid::Grid>>> {
        let Some(mut tiles) = Tiles::plan(self.grids_for(request)?, request)? else { return Ok(None) };
        tiles.warning = self.left_out(request);
        Ok(Some(Arc::new(tiles)))
    }

    fn is_coordinate(&self, column: usize) -> bool {
        self.grids().is_ok_and(|grids| grids.iter().all(|grid| matches!(grid.columns[column], Content::Dimension(..))))
    }

    fn coordinates(&self, column: usize) -> querna_source::Result<Vec<ArrayRef>> {
        Ok(outline::coordinates(&self.call.dataset, self.columns[column])?)
    }

    fn bounds(&self, column: usize) -> querna_source::Result<Option<(FieldRef, Vec<ArrayRef>)>> {
        Ok(outline::bounds(&self.call.dataset, self.columns[column])?)
    }

    fn fill(&self, request: &ScanRequest) -> querna_source::Result<FillEstimate> {
        Ok(Scan::fill(self.grids_for(request)?, request)?)
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> querna_source::Result<Arc<dyn Morsels>> {
        let mut scan = Scan::plan(self.grids_for(&request)?, &request)?;
        scan.warnings.extend(self.left_out(&request));
        Ok(Arc::new(scan))
    }
}

//! Some columns of a table whose rows are a grid.

use std::sync::Arc;

use arrow::array::ArrayRef;
use querna_expr::{Column, Expr, Symbol};
use querna_source::grid::{Block, DimensionSet, Grid, GridColumn, TILE_CELLS, TileColumns, TileReader};
use querna_source::{Error, Result, ScanRequest, Serial, Source};

use super::{Method, NamedColumn, find_column, invalid};

/// A table, and where each of some of its columns lies in its grid.
pub struct GridTable {
    pub(super) source: Arc<dyn Source>,
    /// Each with its position in the source's schema.
    pub(super) columns: Vec<(usize, Symbol)>,
    /// That of a column which cannot be read as tiles is unknown.
    pub(super) layout: Vec<Option<GridColumn>>,
    pub(super) whole: Block,
    /// All coordinates of the source. They are in every request, since they decide how several files lie side by side.
    anchors: Vec<(usize, Symbol)>,
}

/// A coordinate that is a dimension of a grid.
#[derive(Clone)]
pub struct GridAxis {
    pub(super) coordinate: NamedColumn,
    /// The two edges of each cell, if the file gives them and they matter.
    pub(super) bounds: Option<NamedColumn>,
}

impl GridTable {
    /// These columns of a source, if its rows are all the cells of a box.
    pub fn new(source: Arc<dyn Source>, columns: Vec<(usize, Symbol)>) -> Result<Option<Self>> {
        let mut table = Self { source, columns, layout: Vec::new(), whole: Block::default(), anchors: Vec::new() };
        // Each column is asked for by itself, since all may be too many for one tile. One that is damaged fails only the
        // query that reads it.
        let layout = |table: &Self, column: &(usize, Symbol)| {
            table.open(vec![column.clone()], Vec::new()).ok()?.map(|grid| grid.shape().columns[0].clone())
        };
        let schema = table.source.schema();
        let all = schema.fields().iter().map(|field| Symbol::of(field)).enumerate();
        table.anchors = all.filter(|it| matches!(layout(&table, it), Some(GridColumn::Coordinate { .. }))).collect();
        let Some(grid) = table.open(Vec::new(), Vec::new())?.filter(|grid| grid.shape().marks.is_none()) else {
            return Ok(None);
        };
        table.layout = table.columns.iter().map(|column| layout(&table, column)).collect();
        table.whole = grid.shape().whole();
        Ok(Some(table))
    }

    /// The coordinates of these names, if each is a dimension of its own.
    pub fn axes(&self, names: &[String], owner: &str, method: Method) -> Result<Option<Vec<GridAxis>>> {
        let columns = self.find(names, owner)?;
        let coordinate = |&column: &usize| Some((self.columns[column].1.clone(), self.coordinate(column)?.1.clone()));
        let are_apart = self.spanned_by(&columns).iter().count() == columns.len();
        let coordinates = columns.iter().map(coordinate).collect::<Option<Vec<_>>>().filter(|_| are_apart);
        let axis = |coordinate: NamedColumn| {
            let bounds = if method == Method::Conservative { self.bounds(&coordinate)? } else { None };
            Ok(GridAxis { coordinate, bounds })
        };
        coordinates.map(|coordinates| coordinates.into_iter().map(axis).collect()).transpose()
    }

    /// The array that a coordinate's attribute `bounds` names, or else the one that is named as bounds usually are.
    fn bounds(&self, (coordinate, values): &NamedColumn) -> Result<Option<NamedColumn>> {
        let Some(dataset) = self.source.dataset() else { return Ok(None) };
        let usual = ["bnds", "bounds"].map(|suffix| format!("{}_{suffix}", coordinate.name()));
        let find = |name: &String| dataset.other_columns().iter().position(|field| field.name() == name);
        let Some(found) = coordinate.attributes().get("bounds").into_iter().chain(&usual).find_map(find) else {
            return Ok(None);
        };
        // With its coordinate, so that those of several files are in its order.
        let schema = self.source.schema();
        let own = self.columns.iter().find(|(_, column)| column == coordinate).map(|&(position, _)| position);
        let named: Vec<_> = own.into_iter().chain([schema.fields().len() + found]).collect();
        let symbol = Symbol::of(&dataset.other_columns()[found]);
        let table = dataset.spanning(&named)?.map(|source| Self::new(source, vec![(1, symbol.clone())]));
        let is_alike = symbol.data_type().has_date() == coordinate.data_type().has_date();
        let fits = |table: &Self| is_alike && *table.whole == [0..values.len() as u64, 0..2];
        let Some(table) = table.transpose()?.flatten().filter(fits) else { return Ok(None) };
        table.read(0, vec![table.whole.clone()])?.next().map(|edges| Ok((symbol, edges?))).transpose()
    }

    /// The columns that describe the places which the coordinates of these names give: all those of a list of stations,
    /// but only the dimensions of a grid.
    pub fn describing(&self, names: &[String], owner: &str) -> Result<Vec<Symbol>> {
        let named = self.find(names, owner)?;
        let spanned = self.spanned_by(&named);
        let describes = |column: &usize| {
            let own = self.spanned_by(&[*column]);
            let is_within = own != DimensionSet::NONE && own | spanned == spanned;
            named.contains(column) || is_within && (spanned.iter().count() == 1 || self.coordinate(*column).is_some())
        };
        Ok((0..self.columns.len()).filter(describes).map(|column| self.columns[column].1.clone()).collect())
    }

    /// The positions of the columns that are coordinates of other dimensions than those which `dims` vary along.
    pub fn other_coordinates(&self, dims: &[String]) -> Result<Vec<usize>> {
        let spanned = self.spanned_by(&self.find(dims, "the grid")?);
        let is_other = |&column: &usize| self.coordinate(column).is_some_and(|(along, _)| !spanned.contains(along));
        Ok((0..self.columns.len()).filter(is_other).collect())
    }

    pub(super) fn find(&self, names: &[String], owner: &str) -> Result<Vec<usize>> {
        names.iter().map(|name| find_column(self.columns.iter().map(|(_, column)| column), name, owner)).collect()
    }

    /// The dimension and the values of a column that is a coordinate.
    pub(super) fn coordinate(&self, column: usize) -> Option<(usize, &ArrayRef)> {
        match self.layout[column].as_ref()? {
            GridColumn::Coordinate { dimension, values } => Some((*dimension, values)),
            GridColumn::Array { .. } => None,
        }
    }

    pub(super) fn spanned_by(&self, columns: &[usize]) -> DimensionSet {
        let layouts = columns.iter().flat_map(|&column| &self.layout[column]);
        layouts.fold(DimensionSet::NONE, |all, layout| all | layout.variation().anywhere)
    }

    pub(super) fn open(&self, mut columns: Vec<(usize, Symbol)>, filters: Vec<Expr>) -> Result<Option<Arc<dyn Grid>>> {
        columns.extend(self.anchors.iter().cloned());
        let batch_rows = TILE_CELLS as usize;
        self.source.clone().grid(&ScanRequest {
            columns,
            filters,
            limit: None,
            weighted: false,
            usage: None,
            batch_rows,
            threads: 1,
        })
    }

    /// A column's values in each of some boxes, which are read as they are asked for.
    pub(super) fn read(&self, column: usize, boxes: Vec<Block>) -> Result<impl Iterator<Item = Result<ArrayRef>>> {
        let grid = self.open(vec![self.columns[column].clone()], Vec::new())?.ok_or_else(|| self.too_wide(column))?;
        let scan = grid.clone().scan(&boxes, &Serial)?;
        Ok(boxes.into_iter().enumerate().map(move |(number, cells)| {
            Ok(read_first_column(&*grid, &mut *scan.clone().open(number)?, &cells)?.to_array()?)
        }))
    }

    pub(super) fn too_wide(&self, column: usize) -> Error {
        invalid(format!("the cells of '{}' are too wide to be read as a grid", self.columns[column].1.name()))
    }
}

pub(super) fn read_first_column(grid: &dyn Grid, reader: &mut dyn TileReader, cells: &Block) -> Result<Column> {
    Ok(TileColumns::new(grid.shape(), [0]).batch(cells, &reader.read(cells)?).columns.remove(0))
}

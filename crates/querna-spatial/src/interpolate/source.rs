//! The result of an interpolation, as a table.

use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::{FieldRef, Fields, Schema, SchemaRef};
use querna_expr::{Batch, Column, Expr, Predicate, Symbol, Type, gather};
use querna_source::grid::{DimensionSet, Grid};
use querna_source::{Backing, Error, Morsels, Result, ScanRequest, Source};

use super::regrid::Regrid;
use super::table::GridTable;
use super::targets::Targets;
use super::weights::{self, Factor};
use super::{Method, NamedColumn, invalid, rows};

/// A table with the targets' columns, the grid's other dimensions, and its arrays.
///
/// As a grid it has the source's other dimensions, and then those of the targets.
pub struct Interpolation {
    pub(super) table: GridTable,
    pub(super) method: Method,
    pub(super) factors: Vec<Factor>,
    /// The source's dimensions that the result has too.
    pub(super) others: Vec<usize>,
    /// The columns along each dimension of the targets.
    pub(super) targets: Vec<Vec<NamedColumn>>,
    pub(super) origins: Vec<Origin>,
    schema: SchemaRef,
}

/// Where a column of the result comes from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    /// A dimension of the targets, and a position among its columns.
    Target(usize, usize),
    /// A column of the source that is a coordinate of another dimension.
    Other(usize),
    /// A column of numbers, of which a DOUBLE is the weighted sum.
    Weighted(usize),
    /// Any other column, whose value is that of the heaviest cell.
    Picked(usize),
}

impl Interpolation {
    /// Works out the weights. It reads coordinates, and no other array.
    pub fn new(table: GridTable, dims: &[String], targets: Targets, method: Method) -> Result<Self> {
        let named = table.find(dims, "the grid")?;
        if (1..named.len()).any(|at| named[..at].contains(&named[at])) {
            return Err(invalid("dims names a column twice"));
        }
        let factors = weights::factors(&table, dims, &targets, method)?;
        let replaced: DimensionSet = factors.iter().flat_map(|factor| factor.source_dimensions.clone()).collect();
        let targets = targets.into_dimensions();

        let mut columns = Vec::new();
        for (dimension, along) in targets.iter().enumerate() {
            columns.extend(
                along.iter().enumerate().map(|(at, (column, _))| (Origin::Target(dimension, at), column.field())),
            );
        }
        let mut arrays = Vec::new();
        for (column, (_, symbol)) in table.columns.iter().enumerate().filter(|(column, _)| !named.contains(column)) {
            let varies = table.spanned_by(&[column]).iter().any(|dimension| replaced.contains(dimension));
            match table.coordinate(column) {
                Some(_) if varies => {}
                Some(_) => columns.push((Origin::Other(column), symbol.field())),
                None if varies && method != Method::Nearest && symbol.data_type().is_numeric() => {
                    arrays.push((Origin::Weighted(column), described_as(Type::Float64, symbol)));
                }
                None => {
                    arrays.push((Origin::Picked(column), described_as(symbol.data_type().computed().clone(), symbol)))
                }
            }
        }
        let (origins, fields): (Vec<_>, Vec<_>) = columns.into_iter().chain(arrays).unzip();
        let others = (0..table.whole.len()).filter(|&dimension| !replaced.contains(dimension)).collect();
        Ok(Self {
            table,
            method,
            factors,
            others,
            targets,
            origins,
            schema: Arc::new(Schema::new(Fields::from(fields))),
        })
    }

    /// Where the result has a column of the grid that is a coordinate of one of its other dimensions.
    pub fn position_of(&self, column: usize) -> Option<usize> {
        self.origins.iter().position(|&origin| origin == Origin::Other(column))
    }

    /// The requested cells that the filters may leave, unless there are none.
    fn select(self: Arc<Self>, request: &ScanRequest) -> Result<Option<Regrid>> {
        let requested = || request.columns.iter().map(|(column, symbol)| (self.origins[*column], symbol));
        let mut selections = Vec::new();
        for (dimension, columns) in self.targets.iter().enumerate() {
            let own = requested().filter_map(|(origin, symbol)| match origin {
                Origin::Target(along, position) if along == dimension => Some((symbol.clone(), &columns[position].1)),
                _ => None,
            });
            selections.push(passing(own, columns[0].1.len(), &request.filters));
        }

        let coordinates = requested().filter_map(|(origin, symbol)| match origin {
            Origin::Other(column) => Some((column, symbol.clone())),
            _ => None,
        });
        let coordinates: Vec<_> = coordinates.collect();
        let is_emptied = |(column, symbol): &(usize, Symbol)| {
            let values = self.table.coordinate(*column).map(|(_, values)| values);
            values.is_some_and(|values| passing([(symbol.clone(), values)], values.len(), &request.filters).is_empty())
        };
        if selections.iter().any(Vec::is_empty) || coordinates.iter().any(is_emptied) {
            return Ok(None);
        }

        let is_known = |symbol: &Symbol| coordinates.iter().any(|(_, known)| known == symbol);
        let filters: Vec<_> = request.filters.iter().filter(|filter| filter.symbols().all(is_known)).cloned().collect();
        let arrays = requested().filter_map(|(origin, _)| match origin {
            Origin::Weighted(column) | Origin::Picked(column) => Some(column),
            _ => None,
        });
        // Each array is a grid of its own, so that there may be any number. With none, the coordinates are.
        let mut arrays: Vec<_> = arrays.map(Some).collect();
        arrays.resize(arrays.len().max(1), None);
        let open = |array: Option<usize>, filters: &[Expr]| {
            let coordinates =
                coordinates.iter().map(|(column, symbol)| (self.table.columns[*column].0, symbol.clone()));
            let columns = array.map(|array| self.table.columns[array].clone()).into_iter().chain(coordinates);
            self.table.open(columns.collect(), filters.to_vec())
        };
        // What the filters leave of several files need not be a box.
        let mut inputs = arrays.iter().map(|&array| open(array, &filters)).collect::<Result<Option<Vec<_>>>>()?;
        if inputs.is_none() {
            let gone = || Error::internal("a grid is no longer one");
            let whole = |&array: &Option<usize>| {
                open(array, &[])?.ok_or_else(|| array.map_or_else(gone, |it| self.table.too_wide(it)))
            };
            inputs = Some(arrays.iter().map(whole).collect::<Result<_>>()?);
        }
        let origins = requested().map(|(origin, _)| origin).collect();
        inputs.map(|inputs| Regrid::new(self.clone(), origins, inputs, selections)).transpose()
    }
}

/// The field of an array's new values. They have its units and names, but are not stored or laid out as it was.
fn described_as(data_type: Type, array: &Symbol) -> arrow::datatypes::Field {
    let mut field = data_type.field(array.name());
    field.metadata_mut().extend(array.attributes().iter().filter(|(name, _)| !name.starts_with("querna:")));
    field
}

/// The rows that pass those of the filters that read only these columns. One that fails here leaves all rows, since in
/// the query another may guard it.
fn passing<'a>(columns: impl IntoIterator<Item = (Symbol, &'a ArrayRef)>, rows: usize, filters: &[Expr]) -> Vec<u32> {
    let (symbols, values): (Vec<_>, Vec<_>) =
        columns.into_iter().map(|(it, values)| (it, Column::Flat(values.clone()))).unzip();
    let batch = Batch::new(values, rows);
    let applies = |filter: &&Expr| rows > 0 && !filter.is_volatile() && filter.symbols().all(|it| symbols.contains(it));
    let masks =
        filters.iter().filter(applies).filter_map(|filter| Predicate::new(filter, &symbols).ok()?.test(&batch).ok());
    masks.reduce(|a, b| &a & &b).map_or_else(|| (0..rows as u32).collect(), |mask| gather::set_rows(&mask))
}

impl fmt::Debug for Interpolation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.describe())
    }
}

impl Source for Interpolation {
    fn describe(&self) -> String {
        format!("{} interpolation of {}", format!("{:?}", self.method).to_lowercase(), self.table.source.describe())
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn estimated_rows(&self) -> f64 {
        let others = self.others.iter().map(|&dimension| self.table.whole.extent(dimension) as f64);
        others.chain(self.targets.iter().map(|columns| columns[0].1.len() as f64)).product()
    }

    fn backing(&self) -> Backing<'_> {
        Backing::Grid
    }

    fn grid(self: Arc<Self>, request: &ScanRequest) -> Result<Option<Arc<dyn Grid>>> {
        Ok(self.select(request)?.map(|regrid| Arc::new(regrid) as _))
    }

    fn coordinates(&self, column: usize) -> Result<Vec<ArrayRef>> {
        match self.origins[column] {
            Origin::Target(dimension, at) => Ok(vec![self.targets[dimension][at].1.clone()]),
            Origin::Other(column) => self.table.source.coordinates(self.table.columns[column].0),
            _ => Ok(Vec::new()),
        }
    }

    fn bounds(&self, column: usize) -> Result<Option<(FieldRef, Vec<ArrayRef>)>> {
        let Origin::Other(column) = self.origins[column] else { return Ok(None) };
        self.table.source.bounds(self.table.columns[column].0)
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Result<Arc<dyn Morsels>> {
        rows::scan(self.grid(&request)?, &request)
    }
}

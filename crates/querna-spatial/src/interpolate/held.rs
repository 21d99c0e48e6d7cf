//! Lays out rows in memory as a grid, with NULL in the cells that have no row.

use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::{Fields, Schema, SchemaRef};
use arrow::row::{RowConverter, SortField};
use hashbrown::{HashMap, HashSet};
use querna_expr::{Column, stop};
use querna_source::grid::{
    BLOCK_CELLS, Block, Dimension, Grid, GridColumn, GridScan, GridShape, Host, Tile, TileReader, Variation,
};
use querna_source::{Error, Morsels, Result, ScanRequest, Source};

use super::table::GridTable;
use super::{NamedColumn, find_column, invalid};

/// Scattered points would make a grid with a cell for each pair of them.
const MOST_CELLS_PER_ROW: usize = 64;
const ALWAYS_FEW_CELLS: usize = 1 << 20;

/// The distinct combinations of some columns, ascending.
pub(super) struct Levels {
    /// That of each row.
    pub numbers: Vec<u32>,
    /// A row that has each.
    pub examples: UInt32Array,
}

impl Levels {
    pub(super) fn of(columns: &[ArrayRef], rows: usize) -> Result<Self> {
        let too_many = |_| Error::unsupported("interpolating over 4 billion rows in memory");
        let all_rows = 0..u32::try_from(rows).map_err(too_many)?;
        if columns.is_empty() {
            return Ok(Self { numbers: vec![0; rows], examples: vec![0].into() });
        }
        let fields = columns.iter().map(|column| SortField::new(column.data_type().clone())).collect();
        let keys = RowConverter::new(fields)?.convert_columns(columns)?;
        let mut first_rows = HashMap::new();
        let first_row = stop::paced(|row: u32| *first_rows.entry(keys.row(row as usize)).or_insert(row));
        let mut numbers: Vec<u32> = all_rows.map(first_row).collect();
        let mut examples: Vec<u32> = first_rows.into_values().collect();
        examples.sort_unstable_by_key(|&row| keys.row(row as usize));
        let ranks: HashMap<u32, u32> = examples.iter().copied().zip(0..).collect();
        numbers.iter_mut().for_each(|number| *number = ranks[number]);
        Ok(Self { numbers, examples: examples.into() })
    }
}

impl GridTable {
    /// The rows as a grid, if there are any. Its dimensions are `dims`, and one for what else tells the rows apart.
    ///
    /// That is each column before those of `dims` that is not of floats. If rows still share cells, it is also as many
    /// more as it takes: first those that are not of floats, and then the others before `dims`.
    pub fn of_rows(columns: Vec<NamedColumn>, dims: &[String]) -> Result<Self> {
        let find = |name: &String| find_column(columns.iter().map(|(column, _)| column), name, "the grid");
        let (axes, rows) = (dims.iter().map(find).collect::<Result<Vec<_>>>()?, columns[0].1.len());
        if rows == 0 {
            return Err(invalid("the grid has no rows"));
        }
        let levels = |positions: &[usize]| {
            Levels::of(&positions.iter().map(|&column| columns[column].1.clone()).collect::<Vec<_>>(), rows)
        };
        let is_early = |column: &usize| axes.iter().any(|axis| column < axis);
        let others = (0..columns.len()).filter(|column| !axes.contains(column));
        let (floats, exact): (Vec<_>, Vec<_>) = others.partition(|&at| columns[at].0.data_type().is_floating());
        let (mut keys, late): (Vec<_>, Vec<_>) = exact.into_iter().partition(is_early);
        let mut candidates = late.into_iter().chain(floats.into_iter().filter(is_early));

        let mut dimensions = axes.iter().map(|&axis| levels(&[axis])).collect::<Result<Vec<_>>>()?;
        let rows_of_cells = loop {
            dimensions.insert(0, levels(&keys)?);
            match (place_rows(&dimensions, rows)?, candidates.next()) {
                (Some(rows_of_cells), _) => break rows_of_cells,
                (None, Some(next)) if keys.len() + axes.len() + 1 < columns.len() => keys.push(next),
                (None, _) => {
                    return Err(invalid("the grid has several rows for one cell, which no column tells apart"));
                }
            }
            dimensions.remove(0);
        };

        let (mut layout, mut arrays) = (Vec::new(), Vec::new());
        for (column, (_, values)) in columns.iter().enumerate() {
            let axis = axes.iter().position(|&axis| axis == column).map(|axis| axis + 1);
            layout.push(match axis.or(keys.contains(&column).then_some(0)) {
                Some(dimension) => {
                    GridColumn::Coordinate { dimension, values: take(values, &dimensions[dimension].examples, None)? }
                }
                None => {
                    arrays.push(Column::Flat(take(values, &rows_of_cells, None)?));
                    GridColumn::Array { position: arrays.len() - 1, variation: Variation::along(0..dimensions.len()) }
                }
            });
        }
        let dimensions =
            dimensions.iter().map(|levels| Dimension::chunked([0, levels.examples.len() as u64])).collect();
        let mut shape = GridShape { dimensions, columns: layout, marks: None, cell_bytes: 0, fixed_bytes: 0 };
        shape.refine(BLOCK_CELLS, 0..shape.dimensions.len());
        let schema = Arc::new(Schema::new(columns.iter().map(|(column, _)| column.field()).collect::<Fields>()));
        let symbols = columns.into_iter().map(|(column, _)| column).enumerate().collect();
        let table = Self::new(Arc::new(HeldGrid { schema, shape, arrays }), symbols)?;
        table.ok_or_else(|| Error::internal("rows that were laid out are no grid"))
    }
}

/// The row of each cell in C order, unless two rows have one cell.
fn place_rows(dimensions: &[Levels], rows: usize) -> Result<Option<UInt32Array>> {
    let cells = dimensions.iter().map(|levels| levels.examples.len()).fold(1, usize::saturating_mul);
    if cells > ALWAYS_FEW_CELLS.max(MOST_CELLS_PER_ROW * rows) {
        return Err(invalid("the rows are scattered, and do not lie on a grid; a NEAREST join takes any points"));
    }
    let mut rows_of_cells = vec![None; cells];
    for row in 0..rows {
        let cell = dimensions.iter().fold(0, |cell, it| cell * it.examples.len() + it.numbers[row] as usize);
        if rows_of_cells[cell].replace(row as u32).is_some() {
            return Ok(None);
        }
    }
    Ok(Some(rows_of_cells.into()))
}

/// Whether the rows have every combination of the levels.
pub(super) fn is_product(dimensions: &[Levels], rows: usize) -> bool {
    let cell = |row: usize| dimensions.iter().map(|levels| levels.numbers[row]).collect::<Vec<_>>();
    let cells = dimensions.iter().map(|levels| levels.examples.len()).fold(1, usize::saturating_mul);
    (1..=rows).contains(&cells) && (0..rows).map(stop::paced(cell)).collect::<HashSet<_>>().len() == cells
}

#[derive(Clone)]
struct HeldGrid {
    schema: SchemaRef,
    shape: GridShape,
    /// All cells of each.
    arrays: Vec<Column>,
}

impl HeldGrid {
    fn select(&self, request: &ScanRequest) -> Arc<Self> {
        let mut selected = Self { arrays: Vec::new(), ..self.clone() };
        selected.shape.columns =
            request.columns.iter().map(|&(column, _)| self.shape.columns[column].clone()).collect();
        for column in &mut selected.shape.columns {
            if let GridColumn::Array { position, .. } = column {
                selected.arrays.push(self.arrays[*position].clone());
                *position = selected.arrays.len() - 1;
            }
        }
        Arc::new(selected)
    }
}

impl fmt::Debug for HeldGrid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.describe())
    }
}

impl Source for HeldGrid {
    fn describe(&self) -> String {
        "rows in memory".into()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn estimated_rows(&self) -> f64 {
        self.shape.whole().cells() as f64
    }

    fn grid(self: Arc<Self>, request: &ScanRequest) -> Result<Option<Arc<dyn Grid>>> {
        Ok(Some(self.select(request)))
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Result<Arc<dyn Morsels>> {
        super::rows::scan(Some(self.select(&request)), &request)
    }
}

impl Grid for HeldGrid {
    fn shape(&self) -> &GridShape {
        &self.shape
    }

    fn scan(self: Arc<Self>, _: &[Block], _: &dyn Host) -> Result<Arc<dyn GridScan>> {
        Ok(self)
    }
}

impl GridScan for HeldGrid {
    fn open(self: Arc<Self>, _: usize) -> Result<Box<dyn TileReader>> {
        Ok(Box::new(HeldTile::new(self.shape.whole(), self.arrays.clone())))
    }
}

/// The arrays of a box, from which any smaller one can be read.
pub(super) struct HeldTile([(Block, Tile); 1]);

impl HeldTile {
    pub(super) fn new(cells: Block, arrays: Vec<Column>) -> Self {
        Self([(cells, Tile { arrays, marks: None })])
    }
}

impl TileReader for HeldTile {
    fn read(&mut self, cells: &Block) -> Result<Tile> {
        Tile::assemble(cells, &self.0)
    }
}

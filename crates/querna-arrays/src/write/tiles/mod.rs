//! Writes a result that is a grid, from its tiles straight to chunks.
//!
//! A grid's coordinates are known beforehand, so each chunk of the output is one block of the grid, which one thread reads,
//! compresses and stores. Only what cannot be known that way takes a pass of its own before: whether values fit a form,
//! which integers are free to mark NULL, and which indices a filter has left rows for.

mod chunks;
mod repeats;
mod survey;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray};
use arrow::compute::filter;
use querna_source::grid::{Block, Cover, DimensionSet, Grid, GridColumn, GridShape, Host, StoredBlocks, TileColumns};
use querna_source::{InFile, Result};

use super::export::Export;
use super::layer::Findings;
use super::medium::Medium;
use super::rows;
use super::scale::{Places, Scale};
use super::writer::{Destination, Writer};

/// More blocks or chunks than this are not worth listing.
const MOST_BLOCKS: u64 = 1 << 22;

/// Chunks of the source with so many cells are the default for the output, unless the source is dense and they are smaller.
const NATURAL_CELLS: std::ops::RangeInclusive<u64> = 1 << 15..=1 << 22;

/// A grid whose cells are those of an export.
struct Tiled<'a> {
    export: &'a Export,
    grid: &'a Arc<dyn Grid>,
    shape: &'a GridShape,
    host: &'a dyn Host,
    /// The grid's dimension for each of the export's, unless that has one value in all cells.
    along: Vec<Option<usize>>,
    /// The columns that may differ along a dimension which their arrays lack, as the masks of several files may.
    doubtful: Vec<usize>,
    /// If most of the grid is fill: the blocks that are not, and a cell that is.
    sparse: Option<(Vec<Block>, Block)>,
}

impl Export {
    /// Gives the number of rows too, or `None` with the destination untouched if the rows must be placed one by one.
    pub(super) fn write_tiles(
        &self,
        grid: &Arc<dyn Grid>,
        destination: &mut Option<Box<dyn Destination>>,
        host: &dyn Host,
    ) -> Result<Option<(Writer, u64)>> {
        let Some(mut tiled) = Tiled::new(self, grid, host)? else { return Ok(None) };
        let mut findings: Vec<_> = self.encodings.iter().map(Findings::new).collect();
        let (scales, rows) = if tiled.shape.marks.is_some() {
            let Some(found) = tiled.survey(&mut findings)?.filter(|found| found.rows > 0) else { return Ok(None) };
            let Some(scales) = tiled.scales(Some(&found.used))? else { return Ok(None) };
            (scales, found.rows)
        } else {
            let Some(scales) = tiled.scales(None)? else { return Ok(None) };
            let rows = tiled.shape.whole().cells();
            // Fill can be left out only where it is the value of every cell that is not given.
            tiled.sparse.take_if(|_| rows::has_gaps(&scales, &Vec::from_iter(0..scales.len()), rows));
            if tiled.survey(&mut findings)?.is_none() {
                return Ok(None);
            }
            (scales, rows)
        };
        for &column in &self.variables {
            let found = &mut findings[column];
            let rows = if tiled.shape.marks.is_some() { rows } else { tiled.cells_of(column).cells() };
            found.has_gaps = rows::has_gaps(&scales, &found.axes, rows);
            let fill = tiled.sparse.as_ref().filter(|_| tiled.is_sparse(column));
            found.background = fill.map(|(_, cell)| tiled.values_at(column, cell)).transpose()?;
        }

        let blueprint = self.blueprint(&scales, findings, tiled.natural_chunks())?;
        let Some(chunks) = tiled.chunks(&blueprint, &scales)? else { return Ok(None) };
        let Some(destination) = destination.take() else { return Ok(None) };
        let writer = Writer::start(destination, blueprint, &self.path, host)?;
        chunks.write(&tiled, &writer, &scales)?;
        Ok(Some((writer, rows)))
    }
}

impl<'a> Tiled<'a> {
    fn new(export: &'a Export, grid: &'a Arc<dyn Grid>, host: &'a dyn Host) -> Result<Option<Self>> {
        let shape = grid.shape();
        let long: Vec<usize> = (0..shape.dimensions.len()).filter(|&at| shape.dimensions[at].length() > 1).collect();
        let varies = |column: usize| {
            long.iter().copied().filter(move |&at| shape.columns[column].variation().anywhere.contains(at))
        };
        let mut along = Vec::new();
        for dimension in &export.dimensions {
            let own = match shape.columns[dimension.column] {
                GridColumn::Coordinate { dimension, .. } => Some(dimension).filter(|at| long.contains(at)),
                _ if varies(dimension.column).next().is_none() && shape.marks.is_none() => None,
                _ => return Ok(None),
            };
            if own.is_some() && along.contains(&own) {
                return Ok(None);
            }
            along.push(own);
        }
        // An array that lacks a dimension is read at one index of it, where a filter may have left no row.
        let axes = |column: usize| &export.encodings[column].axes;
        let has_narrow_arrays = export.variables.iter().any(|&column| axes(column).len() < along.len());
        if !long.iter().all(|&at| along.contains(&Some(at))) || has_narrow_arrays && shape.marks.is_some() {
            return Ok(None);
        }
        let mut doubtful = export.variables.clone();
        doubtful.retain(|&column| varies(column).any(|at| axes(column).iter().all(|&axis| along[axis] != Some(at))));
        let sparse = match grid.stored()? {
            // As rows, the fill that a filter drops costs nothing.
            Some(_) if shape.marks.is_some() => return Ok(None),
            Some(_) => {
                let Cover { blocks, mut fill } =
                    StoredBlocks::of(grid, host)?.cover(shape, &shape.whole(), DimensionSet::NONE);
                fill.pop().map(|fill| (blocks, fill.cells))
            }
            None => None,
        };
        Ok(Some(Self { export, grid, shape, host, along, doubtful, sparse }))
    }

    /// Whether a column has one value outside the stored blocks.
    fn is_sparse(&self, column: usize) -> bool {
        let spans_all = self.export.encodings[column].axes.len() == self.along.len();
        self.sparse.is_some() && spans_all && self.shape.columns[column].variation().in_fill == DimensionSet::NONE
    }

    /// The cells that a column is read from.
    fn cells_of(&self, column: usize) -> Block {
        self.shape
            .whole()
            .collapsed(self.export.encodings[column].axes.iter().filter_map(|&axis| self.along[axis]).collect())
    }

    /// The values of a column in some cells.
    fn values_at(&self, column: usize, cells: &Block) -> Result<ArrayRef> {
        let tile = self.grid.clone().scan(std::slice::from_ref(cells), self.host)?.open(0)?.read(cells)?;
        Ok(TileColumns::new(self.shape, [column]).batch(cells, &tile).columns[0].to_array()?)
    }

    /// The scales of the `used` indices along each of the grid's dimensions, or of all. `None` if a coordinate repeats or
    /// is NULL, which the rows will report.
    fn scales(&self, used: Option<&[Vec<bool>]>) -> Result<Option<Vec<Scale>>> {
        let (mut scales, first_cell) = (Vec::new(), self.shape.whole().collapsed(DimensionSet::NONE));
        for (axis, dimension) in self.export.dimensions.iter().enumerate() {
            let mut values = match &self.shape.columns[dimension.column] {
                GridColumn::Coordinate { values, .. } => values.clone(),
                GridColumn::Array { .. } => self.values_at(dimension.column, &first_cell)?,
            };
            let used = self.along[axis].and_then(|at| Some(&used?[at])).filter(|used| used.contains(&false));
            if let Some(used) = used {
                values = filter(&values, &BooleanArray::from(used.clone()))?;
            }
            if values.logical_null_count() > 0 {
                return Ok(None);
            }
            let scale = dimension.guide.scale(self.export.along(axis), &values).writing(&self.export.path)?;
            let Some(mut scale) = scale else { return Ok(None) };
            if let Some(used) = used {
                let mut ranks = 0..;
                let places = used.iter().map(|&is_used| is_used.then(|| scale.places.of(ranks.next()?)).flatten());
                scale.places = Places::Listed(places.collect());
            }
            scales.push(scale);
        }
        Ok(Some(scales))
    }

    /// The shape of the source's own chunks, which need no cutting and keep what is absent absent.
    fn natural_chunks(&self) -> Option<Vec<u64>> {
        let sides: Vec<u64> = self.along.iter().map(|at| at.map_or(1, |at| self.shape.dimensions[at].reach)).collect();
        let cells = sides.iter().fold(1u64, |cells, &side| cells.saturating_mul(side));
        let suits = match self.sparse {
            Some(_) => cells <= *NATURAL_CELLS.end(),
            // NetCDF's tools read one record after another.
            None => NATURAL_CELLS.contains(&cells) && self.export.medium != Medium::NetCdf,
        };
        suits.then_some(sides)
    }
}

//! Lays the parts of a table end to end along one dimension, if they agree along the others.
//!
//! Any such dimension serves, since a coordinate may repeat: the members of an ensemble are just more days.

use arrow::array::{Array as _, ArrayRef};
use arrow::compute::concat;
use querna_source::grid::{BLOCK_CELLS, Block, Dimension, GridColumn, GridShape, Variation};

use super::part::Part;
use crate::error::Result;

pub(super) struct Stack {
    pub parts: Vec<Part>,
    /// The requested columns that tiles hold.
    pub arrays: Vec<usize>,
    /// The dimension along which the parts lie.
    along: usize,
    /// The index at which each starts, and then the length.
    starts: Vec<u64>,
}

/// A column that is a coordinate: its dimension, and its values in each part.
type Coordinate = (usize, Vec<ArrayRef>);

impl Stack {
    pub fn of(parts: Vec<Part>) -> Result<Option<(Self, GridShape)>> {
        let shapes = parts.iter().map(Part::shape).collect::<Option<Vec<_>>>();
        let (Some(first), Some(shapes)) = (parts.first(), shapes) else { return Ok(None) };
        let coordinates = (0..first.columns.len()).map(|column| coordinate(&parts, column));
        let coordinates: Vec<Option<Coordinate>> = coordinates.collect::<Result<_>>()?;

        let differs = |&at: &usize| {
            let mut own = coordinates.iter().flatten().filter(|(dimension, _)| *dimension == at);
            parts.iter().any(|part| part.selection[at].len() != first.selection[at].len())
                || own.any(|(_, values)| values.iter().any(|other| other.to_data() != values[0].to_data()))
        };
        let along = match (0..first.selection.len()).filter(|at| parts.len() > 1 && differs(at)).collect::<Vec<_>>()[..]
        {
            [] => 0,
            [only] => only,
            _ => return Ok(None),
        };
        let mut stack = Self { arrays: Vec::new(), along, starts: vec![0], parts };
        for part in &stack.parts {
            stack.starts.push(stack.starts[stack.starts.len() - 1].saturating_add(part.selection[along].len()));
        }
        let mut shape = stack.joined(&shapes);
        for (column, coordinate) in coordinates.into_iter().enumerate() {
            let Some(column) = stack.column(column, coordinate) else { return Ok(None) };
            shape.columns.push(column);
        }
        Ok(with_small_blocks(shape).map(|shape| (stack, shape)))
    }

    fn joined(&self, shapes: &[GridShape]) -> GridShape {
        let mut joined = shapes[0].clone();
        for shape in &shapes[1..] {
            let dimensions = joined.dimensions.iter_mut().zip(&shape.dimensions).enumerate();
            dimensions.filter(|(at, _)| *at != self.along).for_each(|(_, (own, other))| *own = own.beside(other));
            joined.cell_bytes = joined.cell_bytes.max(shape.cell_bytes);
            joined.fixed_bytes = joined.fixed_bytes.max(shape.fixed_bytes);
        }
        let own = || shapes.iter().map(|shape| &shape.dimensions[self.along]).zip(&self.starts);
        let end_to_end = |edges: fn(&Dimension) -> &[u64]| {
            let moved =
                own().flat_map(|(it, &start)| edges(it)[1..].iter().map(move |edge| edge.saturating_add(start)));
            [0].into_iter().chain(moved).collect()
        };
        joined.dimensions[self.along] = Dimension {
            cuts: end_to_end(|dimension| &dimension.cuts),
            seams: end_to_end(|dimension| &dimension.seams),
            reach: own().map(|(dimension, _)| dimension.reach).max().unwrap_or(0),
        };
        joined
    }

    fn column(&mut self, column: usize, coordinate: Option<Coordinate>) -> Option<GridColumn> {
        let Some((dimension, values)) = coordinate else {
            // Each file has its own mask, name and fill.
            let between_parts = Variation::along((self.parts.len() > 1).then_some(self.along));
            let variation = self.parts.iter().fold(between_parts, |all, part| all | part.variation(column));
            self.arrays.push(column);
            return Some(GridColumn::Array { position: self.arrays.len() - 1, variation });
        };
        let values = match dimension == self.along && values.len() > 1 {
            true => concat(&values.iter().map(AsRef::as_ref).collect::<Vec<_>>()).ok()?,
            false => values[0].clone(),
        };
        u32::try_from(values.len()).is_ok().then_some(GridColumn::Coordinate { dimension, values })
    }

    /// The parts that have some of `cells`, each with those in its own indices.
    pub fn split(&self, cells: &Block) -> impl Iterator<Item = (usize, Block)> {
        let side = &cells[self.along];
        let first = self.starts.partition_point(|&start| start <= side.start) - 1;
        (first..self.parts.len()).take_while(|&part| self.starts[part] < side.end).map(move |part| {
            let (start, end) = (self.starts[part], self.starts[part + 1]);
            (part, cells.with_side(self.along, side.start.saturating_sub(start)..side.end.min(end) - start))
        })
    }

    /// Where the cells of a part lie in the whole.
    pub fn placed(&self, part: usize, cells: &Block) -> Block {
        let (side, start) = (&cells[self.along], self.starts[part]);
        cells.with_side(self.along, side.start + start..side.end + start)
    }
}

fn coordinate(parts: &[Part], column: usize) -> Result<Option<Coordinate>> {
    let is_shared = |&at: &usize| parts.iter().all(|part| part.dimension_of(column) == Some(at));
    let Some(dimension) = parts[0].dimension_of(column).filter(is_shared) else { return Ok(None) };
    let values = parts.iter().map(|part| part.coordinate(column)).collect::<Result<Option<Vec<_>>>>()?;
    Ok(values.map(|values| (dimension, values)))
}

/// Cuts large chunks into blocks for several threads. `None` if the cells are too many to count, or to cut.
fn with_small_blocks(mut shape: GridShape) -> Option<GridShape> {
    const MOST_PARTS: u64 = 1 << 21;
    let largest_block = shape.dimensions.iter().map(Dimension::longest_side).fold(1, u64::saturating_mul);
    let is_countable = shape.whole().cells() <= i64::MAX as u64;
    (is_countable && largest_block / BLOCK_CELLS <= MOST_PARTS).then(|| {
        shape.refine(BLOCK_CELLS, 0..shape.dimensions.len());
        shape
    })
}

//! The nearest cells of a grid whose coordinates are arrays, as those of an ocean model or of a mesh are.

use querna_expr::Space;
use querna_expr::stop::Pace;
use querna_source::Result;

use super::coordinates::{Coordinates, Kind, with_nulls};
use super::stencils::Stencils;
use crate::{Neighbours, PointIndex, Points};

/// A cell of a mesh has about this many neighbours.
const MESH_NEIGHBOURS: usize = 6;

/// `lengths` are those of the dimensions that the source's coordinates span, in C order.
pub(super) fn stencils(mut coordinates: Vec<Coordinates>, lengths: &[usize]) -> Result<Stencils> {
    let is_mesh = lengths.len() < coordinates.len();
    coordinates.sort_by_key(|coordinate| coordinate.kind != Kind::Latitude);
    let is_on_sphere = coordinates.iter().map(|coordinate| coordinate.kind).eq([Kind::Latitude, Kind::Longitude]);
    let space = if is_on_sphere { Space::Sphere } else { Space::Flat };
    let target_count = coordinates[0].targets.len();
    let (cells, targets): (Vec<_>, Vec<_>) =
        coordinates.into_iter().map(|both| (with_nulls(both.source), with_nulls(both.targets))).unzip();
    let cells = Cells { centres: Points::new(space, &cells)?, lengths };
    let (index, targets) = (PointIndex::new(&cells.centres, 0), Points::new(space, &targets)?);

    let (mut stencils, mut found, mut pace) = (Stencils::new(lengths.len()), Neighbours::new(1), Pace::default());
    for target in 0..target_count {
        pace.step();
        index.search(&targets, target, &mut found)?;
        if let Some(cell) = found.take_rows().next() {
            let reach = if is_mesh { cells.reach_in_mesh(cell, &index)? } else { cells.reach(cell) };
            if Points::distance((&targets, target), (&cells.centres, cell)) <= reach {
                stencils.add(&cells.indices(cell).map(|(index, ..)| index as u32).collect::<Vec<_>>(), 1.0);
            }
        }
        stencils.end_target();
    }
    Ok(stencils)
}

struct Cells<'a> {
    centres: Points,
    lengths: &'a [usize],
}

impl Cells<'_> {
    /// A cell's index along each dimension, with that dimension's length and stride.
    fn indices(&self, cell: usize) -> impl Iterator<Item = (usize, usize, usize)> {
        self.lengths.iter().enumerate().map(move |(dimension, &length)| {
            let stride: usize = self.lengths[dimension + 1..].iter().product();
            (cell / stride % length, length, stride)
        })
    }

    fn between(&self, cell: usize, other: usize) -> f64 {
        Points::distance((&self.centres, cell), (&self.centres, other))
    }

    /// No corner of a cell is farther from its centre than half of a step along each dimension. A place beyond that is
    /// outside the grid.
    fn reach(&self, cell: usize) -> f64 {
        let step = |(index, length, stride): (usize, usize, usize)| {
            let neighbours = [(index > 0).then(|| cell - stride), (index + 1 < length).then(|| cell + stride)];
            neighbours.into_iter().flatten().map(|other| self.between(cell, other)).fold(0.0, f64::max)
        };
        self.indices(cell).map(step).sum::<f64>() / 2.0
    }

    /// A mesh does not say which cells are neighbours.
    fn reach_in_mesh(&self, cell: usize, index: &PointIndex) -> Result<f64> {
        let mut found = Neighbours::new(1 + MESH_NEIGHBOURS);
        index.search(&self.centres, cell, &mut found)?;
        Ok(found.take_rows().last().map_or(0.0, |farthest| self.between(cell, farthest)))
    }
}

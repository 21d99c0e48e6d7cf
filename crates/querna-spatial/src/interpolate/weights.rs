//! Works out the stencils of all targets.

use std::ops::Range;

use arrow::array::Array;
use querna_source::Result;
use querna_source::grid::{Block, DimensionSet};

use super::coordinates::Coordinates;
use super::stencils::Stencils;
use super::table::GridTable;
use super::targets::Targets;
use super::{Method, axis, curvilinear, invalid};

/// How some dimensions of the targets take their values from some of the source. A whole stencil is the product of one
/// from each factor.
pub(super) struct Factor {
    pub source_dimensions: Vec<usize>,
    pub target_dimensions: Range<usize>,
    /// Whether the targets are points, which may be put in any order.
    pub is_of_points: bool,
    /// For each combination of indices along the targets' dimensions, in C order.
    pub stencils: Stencils,
}

pub(super) fn factors(table: &GridTable, dims: &[String], targets: &Targets, method: Method) -> Result<Vec<Factor>> {
    let (columns, places) = (table.find(dims, "the grid")?, targets.coordinates(dims)?);
    let is_grid = matches!(targets, Targets::Grid(_));
    if method == Method::Conservative && !is_grid {
        return Err(invalid("the method 'conservative' needs a grid in onto, with each of dims as a dimension"));
    }
    let Some(axes) = table.axes(dims, "the grid", method)? else {
        if method != Method::Nearest {
            let names = dims.join("' and '");
            return Err(invalid(format!(
                "'{names}' are not dimensions of the grid, so it takes only method => 'nearest'"
            )));
        }
        let (source_dimensions, cells) = places_of_cells(table, &columns)?;
        let mut coordinates = Vec::new();
        for (&column, targets) in columns.iter().zip(&places) {
            for values in table.read(column, vec![cells.clone()])? {
                coordinates.push(Coordinates::new(
                    &(table.columns[column].1.clone(), values?),
                    &targets.coordinate,
                    [None; 2],
                )?);
            }
        }
        if is_grid {
            spread_over_grid(&mut coordinates);
        }
        let lengths: Vec<_> = source_dimensions.iter().map(|&dimension| cells.extent(dimension) as usize).collect();
        let (target_dimensions, stencils) =
            (0..if is_grid { dims.len() } else { 1 }, curvilinear::stencils(coordinates, &lengths)?);
        return Ok(vec![Factor { source_dimensions, target_dimensions, is_of_points: !is_grid, stencils }]);
    };

    let mut factors: Vec<Factor> = Vec::new();
    for (number, (source, targets)) in axes.iter().zip(&places).enumerate() {
        let bounds = [source, targets].map(|axis| axis.bounds.as_ref());
        let stencils = axis::stencils(&Coordinates::new(&source.coordinate, &targets.coordinate, bounds)?, method)?;
        let dimension = table.spanned_by(&[columns[number]]).iter();
        match factors.first_mut() {
            Some(points) if !is_grid => {
                points.source_dimensions.extend(dimension);
                points.stencils = points.stencils.times(&stencils);
            }
            _ => factors.push(Factor {
                source_dimensions: dimension.collect(),
                target_dimensions: number..number + 1,
                is_of_points: !is_grid,
                stencils,
            }),
        }
    }
    Ok(factors)
}

/// The dimensions along which coordinates that are arrays differ, and a box that has each of their places once.
///
/// A model may write its coordinates again for each step of time, and so does each of several files.
fn places_of_cells(table: &GridTable, columns: &[usize]) -> Result<(Vec<usize>, Block)> {
    let mut dimensions: Vec<_> = table.spanned_by(columns).iter().collect();
    while dimensions.len() > 1 && !differs_along_first(table, columns, &dimensions)? {
        dimensions.remove(0);
    }
    let cells = table.whole.collapsed(dimensions.iter().copied().collect());
    let names: Vec<_> = columns.iter().map(|&column| table.columns[column].1.name()).collect();
    if dimensions.is_empty() || dimensions.len() > columns.len() {
        let (names, count) = (names.join("' and '"), dimensions.len());
        return Err(invalid(format!(
            "'{names}' vary along {count} dimensions of the grid, so they give no one place to a cell"
        )));
    }
    if u32::try_from(cells.cells()).is_err() {
        return Err(querna_source::Error::unsupported("interpolating from over 4 billion places"));
    }
    Ok((dimensions, cells))
}

fn differs_along_first(table: &GridTable, columns: &[usize], dimensions: &[usize]) -> Result<bool> {
    let (cells, first) = (table.whole.collapsed(dimensions.iter().copied().collect::<DimensionSet>()), dimensions[0]);
    // Most that differ do so at once.
    for steps in [0..cells.extent(first).min(2), cells[first].clone()] {
        for &column in columns {
            let mut slabs =
                table.read(column, steps.clone().map(|step| cells.with_side(first, step..step + 1)).collect())?;
            let start = slabs.next().transpose()?.map(|values| values.to_data());
            for values in slabs {
                if Some(values?.to_data()) != start {
                    return Ok(true);
                }
            }
        }
    }
    Ok(false)
}

/// Turns the axes of a grid of targets into the coordinates of each of its cells.
fn spread_over_grid(coordinates: &mut [Coordinates]) {
    let cells: usize = coordinates.iter().map(|axis| axis.targets.len()).product();
    let mut stride = cells;
    for axis in coordinates {
        stride /= axis.targets.len();
        axis.targets = (0..cells).map(|cell| axis.targets[cell / stride % axis.targets.len()]).collect();
    }
}

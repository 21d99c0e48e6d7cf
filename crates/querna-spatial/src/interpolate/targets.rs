//! What a grid is interpolated onto.

use arrow::array::Array;
use arrow::compute::take;
use querna_source::Result;

use super::held::{Levels, is_product};
use super::table::GridAxis;
use super::{NamedColumn, find_column};

/// The places at which values are wanted.
pub enum Targets {
    /// One for each row of these columns, among which are the coordinates.
    Points(Vec<NamedColumn>),
    /// One for each combination of the values of these coordinates, which are in the order of `dims`.
    Grid(Vec<GridAxis>),
}

impl Targets {
    /// The rows as a grid if they have every combination of their values of `dims`, and otherwise as points.
    pub fn grid_or_points(columns: Vec<NamedColumn>, dims: &[String]) -> Result<Self> {
        let (axes, rows) = (pick(&columns, dims)?, columns[0].1.len());
        let levels = axes.iter().map(|(_, values)| Levels::of(std::slice::from_ref(values), rows));
        let levels = levels.collect::<Result<Vec<_>>>()?;
        if !is_product(&levels, rows) {
            return Ok(Self::Points(columns));
        }
        let axis = |((column, values), levels): (NamedColumn, Levels)| {
            Ok(GridAxis { coordinate: (column, take(&values, &levels.examples, None)?), bounds: None })
        };
        axes.into_iter().zip(levels).map(axis).collect::<Result<_>>().map(Self::Grid)
    }

    /// The coordinates, in the order of `dims`.
    pub(super) fn coordinates(&self, dims: &[String]) -> Result<Vec<GridAxis>> {
        match self {
            Self::Points(columns) => {
                Ok(pick(columns, dims)?.into_iter().map(|coordinate| GridAxis { coordinate, bounds: None }).collect())
            }
            Self::Grid(axes) => Ok(axes.clone()),
        }
    }

    /// The columns along each dimension that the targets have. Points lie along one.
    pub(super) fn into_dimensions(self) -> Vec<Vec<NamedColumn>> {
        match self {
            Self::Points(columns) => vec![columns],
            Self::Grid(axes) => axes.into_iter().map(|axis| vec![axis.coordinate]).collect(),
        }
    }
}

fn pick(columns: &[NamedColumn], dims: &[String]) -> Result<Vec<NamedColumn>> {
    let find = |name: &String| find_column(columns.iter().map(|(column, _)| column), name, "onto");
    dims.iter().map(|name| Ok(columns[find(name)?].clone())).collect()
}

//! What a grid is interpolated onto.

use arrow::array::Array;
use arrow::compute::take;
use querna_source::Result;

use super::held::{Levels, is_product};
use super::{NamedColumn, find_column};

/// The places at which values are wanted.
pub enum Targets {
    /// One for each row of these columns, among which are the coordinates.
    Points(Vec<NamedColumn>),
    /// One for each combination of the values of these coordinates, which are in the order of `dims`.
    Grid(Vec<NamedColumn>),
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
        let axis =
            |((column, values), levels): (NamedColumn, Levels)| Ok((column, take(&values, &levels.examples, None)?));
        axes.into_iter().zip(levels).map(axis).collect::<Result<_>>().map(Self::Grid)
    }

    /// The coordinates, in the order of `dims`.
    pub(super) fn coordinates(&self, dims: &[String]) -> Result<Vec<NamedColumn>> {
        match self {
            Self::Points(columns) => pick(columns, dims),
            Self::Grid(axes) => Ok(axes.clone()),
        }
    }

    /// The columns along each dimension that the targets have. Points lie along one.
    pub(super) fn into_dimensions(self) -> Vec<Vec<NamedColumn>> {
        match self {
            Self::Points(columns) => vec![columns],
            Self::Grid(axes) => axes.into_iter().map(|axis| vec![axis]).collect(),
        }
    }
}

fn pick(columns: &[NamedColumn], dims: &[String]) -> Result<Vec<NamedColumn>> {
    let find = |name: &String| find_column(columns.iter().map(|(column, _)| column), name, "onto");
    dims.iter().map(|name| Ok(columns[find(name)?].clone())).collect()
}

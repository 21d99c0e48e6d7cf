//! Adds up one array of a block of the result, from piece after piece of the source.

use arrow::array::{Array, ArrayRef, new_null_array};
use arrow::compute::concat;
use arrow::datatypes::{ArrowNativeType, DataType};
use querna_expr::types::storage;
use querna_expr::{Column, Symbol, Type, gather};
use querna_source::Result;

use super::Method;
use super::coordinates::{converted, with_nulls};
use super::source::{Interpolation, Origin};

/// A share of the way from a cell of a piece to one of the block. One step of each level makes the whole way.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub from: usize,
    pub to: usize,
    pub weight: f64,
    pub is_heaviest: bool,
}

impl Step {
    pub(super) const START: Self = Self { from: 0, to: 0, weight: 1.0, is_heaviest: true };

    #[inline(always)]
    fn then(self, next: &Self) -> Self {
        let (weight, is_heaviest) = (self.weight * next.weight, self.is_heaviest & next.is_heaviest);
        Self { from: self.from + next.from, to: self.to + next.to, weight, is_heaviest }
    }
}

/// Visits each combination of one step of each level.
fn walk(levels: &[Vec<Step>], so_far: Step, visit: &mut impl FnMut(Step)) {
    match levels {
        [] => visit(so_far),
        [last] => last.iter().for_each(|step| visit(so_far.then(step))),
        [outer, inner @ ..] => outer.iter().for_each(|step| walk(inner, so_far.then(step), visit)),
    }
}

pub(super) enum Sums {
    Weighted {
        array: Symbol,
        /// Whether the result is the mean of the cells that are not NULL. Otherwise one NULL makes it NULL.
        skips_nulls: bool,
        /// For each cell, the sum of its values times their weights, and that of the weights.
        totals: Vec<[f64; 2]>,
    },
    Picked {
        /// The first is one NULL.
        values: Vec<ArrayRef>,
        count: u32,
        /// Which of all those values each cell has.
        picks: Vec<u32>,
    },
}

impl Sums {
    /// About the most bytes for each cell.
    pub(super) const CELL_BYTES: u64 = 24;

    /// Nothing yet in any of `cells`, if the column is an array.
    pub(super) fn new(interpolation: &Interpolation, origin: Origin, cells: usize) -> Option<Self> {
        let symbol = |column: usize| interpolation.table.columns[column].1.clone();
        match origin {
            Origin::Weighted(column) => {
                let skips_nulls = interpolation.method == Method::Conservative;
                Some(Self::Weighted { array: symbol(column), skips_nulls, totals: vec![[0.0; 2]; cells] })
            }
            Origin::Picked(column) => {
                let null = new_null_array(&symbol(column).data_type().physical(), 1);
                Some(Self::Picked { values: vec![null], count: 1, picks: vec![0; cells] })
            }
            Origin::Target(..) | Origin::Other(_) => None,
        }
    }

    pub(super) fn add(&mut self, piece: &Column, levels: &[Vec<Step>]) -> Result<()> {
        match self {
            Self::Weighted { array, skips_nulls, totals } => {
                let piece = piece.to_array()?;
                if piece.data_type() == &DataType::Float32 {
                    add_floats::<f32>(&piece, levels, *skips_nulls, totals);
                } else {
                    add_floats::<f64>(
                        &converted(&(array.clone(), piece), &Type::Float64)?,
                        levels,
                        *skips_nulls,
                        totals,
                    );
                }
            }
            Self::Picked { values, count, picks } => {
                let mut rows = Vec::new();
                walk(levels, Step::START, &mut |step| {
                    if step.is_heaviest {
                        picks[step.to] = *count + rows.len() as u32;
                        rows.push(step.from as u32);
                    }
                });
                *count += rows.len() as u32;
                values.push(querna_expr::compact::column(&piece.take(&rows)?)?);
            }
        }
        Ok(())
    }

    pub(super) fn finish(self) -> Result<ArrayRef> {
        Ok(match self {
            // With no weight, as outside the grid, this is NaN.
            Self::Weighted { totals, .. } => with_nulls(totals.into_iter().map(|[sum, weight]| sum / weight).collect()),
            Self::Picked { values, picks, .. } => {
                gather::array(&concat(&values.iter().map(AsRef::as_ref).collect::<Vec<_>>())?, &picks)?
            }
        })
    }
}

fn add_floats<T>(piece: &ArrayRef, levels: &[Vec<Step>], skips_nulls: bool, totals: &mut [[f64; 2]])
where
    T: ArrowNativeType + Into<f64>,
{
    let (values, nulls) = (storage::<T>(piece), piece.nulls().filter(|nulls| nulls.null_count() > 0));
    walk(levels, Step::START, &mut |Step { from, to, weight, .. }| {
        let value = if nulls.is_some_and(|nulls| nulls.is_null(from)) { f64::NAN } else { values[from].into() };
        if !(skips_nulls && value.is_nan()) {
            let [sum, weights] = &mut totals[to];
            *sum += weight * value;
            *weights += weight;
        }
    });
}

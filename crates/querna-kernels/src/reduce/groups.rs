//! Says which group each row belongs to.

use std::ops::Range;

use super::runs::{changes, count_runs};

/// From this mean length on, reducing a run in registers beats updating its group row by row. Measured: 20% slower on
/// runs of 4, even at 8, and 20% faster on runs of 16.
const LONG_RUN: usize = 16;

/// The group of each row of a batch. Groups are numbered from zero.
///
/// Runs and strips may overlap, as the frames of a window do, and may leave rows out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Groups {
    /// A number for each row.
    Each(Vec<u32>),
    /// A group, and rows that all belong to it.
    Runs(Vec<(u32, Range<usize>)>),
    /// The group of the first of some rows. Each further row belongs to the next group, as when a grid is reduced along
    /// an outer axis.
    Strips(Vec<(u32, Range<usize>)>),
}

impl Groups {
    /// From a number for each row, in the form that is faster to reduce.
    pub fn new(numbers: Vec<u32>) -> Self {
        if numbers.is_empty() || count_runs(&numbers) * LONG_RUN > numbers.len() {
            return Self::Each(numbers);
        }
        let (changes, mut start) = (changes(&numbers), 0);
        let ends = changes.set_indices().map(|row| row + 1).chain([numbers.len()]);
        Self::Runs(ends.map(|end| (numbers[start], std::mem::replace(&mut start, end)..end)).collect())
    }

    /// From the group and the length of each run. Empty runs are dropped.
    pub fn of_lengths(runs: impl IntoIterator<Item = (u32, usize)>) -> Self {
        let mut end = 0;
        let place = |(group, length)| {
            end += length;
            (group, end - length..end)
        };
        Self::Runs(runs.into_iter().filter(|&(_, length)| length > 0).map(place).collect())
    }

    /// Calls `visit(group, row)` for each row of each group, in the order given.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(usize, usize)) {
        match self {
            Self::Each(numbers) => numbers.iter().enumerate().for_each(|(row, &group)| visit(group as usize, row)),
            Self::Runs(runs) => {
                runs.iter().for_each(|(group, rows)| rows.clone().for_each(|row| visit(*group as usize, row)))
            }
            Self::Strips(strips) => {
                for (first_group, rows) in strips {
                    (*first_group as usize..).zip(rows.clone()).for_each(|(group, row)| visit(group, row));
                }
            }
        }
    }

    /// The group of each row that [`Self::for_each`] visits.
    pub fn numbers(&self) -> Vec<u32> {
        let length = |stretches: &[(u32, Range<usize>)]| stretches.iter().map(|(_, rows)| rows.len()).sum();
        match self {
            Self::Each(numbers) => numbers.clone(),
            Self::Runs(runs) => {
                let mut numbers = Vec::with_capacity(length(runs));
                runs.iter().for_each(|(group, rows)| numbers.extend(std::iter::repeat_n(*group, rows.len())));
                numbers
            }
            Self::Strips(strips) => {
                let mut numbers = Vec::with_capacity(length(strips));
                strips.iter().for_each(|(first, rows)| numbers.extend(*first..*first + rows.len() as u32));
                numbers
            }
        }
    }
}

//! Finds each row's cell: the coordinates that the dimension columns make, and where in which chunk each row goes.

use std::convert::identity;

use arrow::array::{Array, ArrayRef, new_empty_array};
use arrow::compute::interleave;
use arrow::datatypes::DataType;
use querna_expr::stop::{checkpoint, paced};
use querna_expr::{Batch, Column};
use querna_source::{Failure, Result, Workers};

use super::key::{Key, keys};
use super::scale::Places;
use crate::model::unravel;

/// The sorted distinct values of a dimension column.
pub(super) struct Coordinate<'a> {
    pub column: usize,
    keys: Vec<Key<'a>>,
    pub values: ArrayRef,
    /// Where each lies in the output.
    pub places: Places,
}

/// Consecutive rows of a batch that go to consecutive cells of a chunk.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Run {
    /// The chunk's number in C order.
    pub chunk: u64,
    pub offset: u32,
    pub len: u32,
    pub batch: u32,
    pub row: u32,
}

impl Run {
    /// Whether this reaches the first cell of a run that starts no earlier.
    pub fn overlaps(self, later: Self) -> bool {
        self.chunk == later.chunk && self.offset + self.len > later.offset
    }
}

impl<'a> Coordinate<'a> {
    /// The column holds no NULLs.
    pub fn of(batches: &'a [Batch], column: usize, data_type: &DataType, workers: &dyn Workers) -> Result<Self> {
        let distinct = |(number, batch): (usize, &'a Batch)| {
            let column = &batch.columns[column];
            let mut is_used = vec![!matches!(column, Column::Dictionary { .. }); column.values().len()];
            if let Column::Dictionary { codes, .. } = column {
                codes.iter().for_each(|&code| is_used[code as usize] = true);
            }
            let keys = keys(column.values()).into_iter().enumerate().filter(|(at, _)| is_used[*at]);
            Ok(sorted_distinct(keys.map(|(at, key)| (key, (number, at))).collect()))
        };
        let all = sorted_distinct(joined(workers.map(batches.iter().enumerate(), distinct)?));
        let (keys, places): (Vec<_>, Vec<_>) = all.into_iter().map(paced(identity)).unzip();
        let sources: Vec<&dyn Array> = batches.iter().map(|batch| batch.columns[column].values().as_ref()).collect();
        let values = if sources.is_empty() { new_empty_array(data_type) } else { interleave(&sources, &places)? };
        Ok(Self { column, keys, values, places: Places::Shifted(0) })
    }

    /// The index of each of these values. That of a value which no row has means nothing.
    fn indices(&self, values: &dyn Array) -> Vec<u64> {
        let mut last = 0;
        let index = |key| {
            // Rows mostly come in order.
            let near = [last, last + 1].into_iter().find(|&at| self.keys.get(at) == Some(&key));
            last = near.unwrap_or_else(|| self.keys.partition_point(|known| *known < key));
            (last < self.keys.len()).then(|| self.places.of(last as u64)).flatten().unwrap_or(0)
        };
        keys(values).into_iter().map(index).collect()
    }
}

/// Like `concat`, but a stop need not wait for all of it.
fn joined<T>(parts: Vec<Vec<T>>) -> Vec<T> {
    let mut all = Vec::with_capacity(parts.iter().map(Vec::len).sum());
    for part in parts {
        checkpoint();
        all.extend(part);
    }
    all
}

fn sorted_distinct<T>(mut keys: Vec<(Key<'_>, T)>) -> Vec<(Key<'_>, T)> {
    keys.dedup_by_key(|(key, _)| *key);
    let mut compare = paced(|(a, b): (Key, Key)| a.cmp(&b));
    keys.sort_unstable_by(|a, b| compare((a.0, b.0)));
    keys.dedup_by_key(|(key, _)| *key);
    keys
}

/// The shape of an array and of its chunks.
#[derive(Clone, PartialEq)]
pub(super) struct Tiling {
    pub shape: Vec<u64>,
    pub chunk_shape: Vec<u64>,
}

impl Tiling {
    pub fn new(shape: Vec<u64>, chunk_shape: Vec<u64>) -> Result<Self, Failure> {
        let tiling = Self { shape, chunk_shape };
        match tiling.grid().iter().try_fold(1u64, |chunks, &side| chunks.checked_mul(side)) {
            Some(_) => Ok(tiling),
            None => Err(Failure::invalid(format!("a grid of shape {:?} has too many chunks", tiling.shape))),
        }
    }

    /// How many chunks there are along each dimension.
    pub fn grid(&self) -> Vec<u64> {
        self.shape.iter().zip(&self.chunk_shape).map(|(len, chunk)| len.div_ceil(*chunk)).collect()
    }

    /// The indices of a run's first cell.
    pub fn cell(&self, run: Run) -> Vec<u64> {
        let (chunk, within) = (unravel(run.chunk, &self.grid()), unravel(run.offset.into(), &self.chunk_shape));
        (0..self.shape.len()).map(|at| chunk[at] * self.chunk_shape[at] + within[at]).collect()
    }

    /// The inverse of finding a chunk's position from its number.
    pub fn number(&self, position: &[u64]) -> u64 {
        self.grid().iter().zip(position).fold(0, |number, (side, index)| number * side + index)
    }

    pub fn chunk_cells(&self) -> u64 {
        self.chunk_shape.iter().fold(1, |cells, &side| cells.saturating_mul(side))
    }

    /// The distance between neighbours along an axis in a chunk.
    pub fn stride(&self, axis: usize) -> usize {
        self.chunk_shape[axis + 1..].iter().product::<u64>() as usize
    }

    /// What an index along an axis adds to the number of its cell in the chunk at `position`, if it lies in that.
    pub fn offset(&self, position: &[u64], axis: usize) -> impl Fn(u64) -> Option<usize> + use<> {
        let (side, stride) = (self.chunk_shape[axis], self.stride(axis));
        let first = position[axis] * side;
        move |index| index.checked_sub(first).filter(|&within| within < side).map(|within| within as usize * stride)
    }

    /// Every row's place, in order.
    pub fn runs(&self, coordinates: &[&Coordinate], batches: &[Batch], workers: &dyn Workers) -> Result<Vec<Run>> {
        let of_batch = |(batch, number)| Ok(self.runs_of(coordinates, number, batch));
        let mut runs = joined(workers.map(batches.iter().zip(0..), of_batch)?);
        let mut compare = paced(|(a, b): (Run, Run)| a.cmp(&b));
        runs.sort_unstable_by(|&a, &b| compare((a, b)));
        Ok(runs)
    }

    /// The number of each row's chunk, and of its cell there.
    pub fn places(&self, coordinates: &[&Coordinate], batch: &Batch) -> (Vec<u64>, Vec<u32>) {
        let (mut chunks, mut offsets) = (vec![0u64; batch.rows], vec![0u32; batch.rows]);
        for ((coordinate, &len), side) in coordinates.iter().zip(&self.chunk_shape).zip(self.grid()) {
            let column = &batch.columns[coordinate.column];
            let places: Vec<_> = coordinate
                .indices(column.values())
                .into_iter()
                .map(|index| (index / len, (index % len) as u32))
                .collect();
            let cells = chunks.iter_mut().zip(&mut offsets);
            let add = |((chunk, offset), place): ((&mut u64, &mut u32), (u64, u32))| {
                (*chunk, *offset) = (*chunk * side + place.0, *offset * len as u32 + place.1);
            };
            match column {
                Column::Flat(_) => cells.zip(places).for_each(add),
                Column::Constant { .. } => cells.zip(std::iter::repeat(places[0])).for_each(add),
                Column::Dictionary { codes, .. } => {
                    cells.zip(codes.iter().map(|&code| places[code as usize])).for_each(add)
                }
            }
        }
        (chunks, offsets)
    }

    fn runs_of(&self, coordinates: &[&Coordinate], number: u32, batch: &Batch) -> Vec<Run> {
        let (chunks, offsets) = self.places(coordinates, batch);
        let mut runs: Vec<Run> = Vec::new();
        for (row, (chunk, offset)) in (0..).zip(chunks.into_iter().zip(offsets)) {
            match runs.last_mut() {
                Some(run) if run.chunk == chunk && run.offset + run.len == offset => run.len += 1,
                _ => runs.push(Run { chunk, offset, len: 1, batch: number, row }),
            }
        }
        runs
    }
}

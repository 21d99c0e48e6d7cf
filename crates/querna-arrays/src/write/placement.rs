//! Finds each row's cell: the coordinates that the dimension columns make, and where in which chunk each row goes.

use arrow::array::{Array, ArrayRef, AsArray, new_empty_array};
use arrow::compute::interleave;
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use querna_expr::types::storage;
use querna_expr::{Batch, Column, with_integer_storage};
use querna_plan::{Result, Workers};

use crate::error::Error;
use crate::model::unravel;
use crate::values;

/// A value that orders as SQL orders it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Key<'a> {
    Number(i128),
    Text(&'a str),
}

/// The sorted distinct values of a dimension column.
pub(super) struct Coordinate<'a> {
    keys: Vec<Key<'a>>,
    pub values: ArrayRef,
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
        let (keys, places): (Vec<_>, Vec<_>) =
            sorted_distinct(workers.map(batches.iter().enumerate(), distinct)?.concat()).into_iter().unzip();
        let sources: Vec<&dyn Array> = batches.iter().map(|batch| batch.columns[column].values().as_ref()).collect();
        let values = if sources.is_empty() { new_empty_array(data_type) } else { interleave(&sources, &places)? };
        Ok(Self { keys, values })
    }

    /// The index of each of these values. That of a value which no row has means nothing.
    fn indices(&self, values: &dyn Array) -> Vec<u64> {
        let mut last = 0;
        let index = |key| {
            // Rows mostly come in order.
            let near = [last, last + 1].into_iter().find(|&at| self.keys.get(at) == Some(&key));
            last = near.unwrap_or_else(|| self.keys.partition_point(|known| *known < key));
            last as u64
        };
        keys(values).into_iter().map(index).collect()
    }
}

fn sorted_distinct<T>(mut keys: Vec<(Key<'_>, T)>) -> Vec<(Key<'_>, T)> {
    keys.dedup_by_key(|(key, _)| *key);
    keys.sort_unstable_by_key(|(key, _)| *key);
    keys.dedup_by_key(|(key, _)| *key);
    keys
}

fn keys(values: &dyn Array) -> Vec<Key<'_>> {
    fn number(value: impl Into<i128>) -> Key<'static> {
        Key::Number(value.into())
    }
    // All NaNs are one value, above infinity, and `-0.0` equals `0.0`.
    let float = |value: f64| match i128::from(value.abs().to_bits()) {
        _ if value.is_nan() => Key::Number(i128::MAX),
        magnitude => Key::Number(if value < 0.0 { -magnitude } else { magnitude }),
    };
    with_integer_storage!(values.data_type(), T => storage::<T>(values).iter().copied().map(number).collect(), _ => {
        match values.data_type() {
            DataType::Float32 => values.as_primitive::<Float32Type>().values().iter().map(|&it| float(it.into())).collect(),
            DataType::Float64 => values.as_primitive::<Float64Type>().values().iter().map(|&it| float(it)).collect(),
            DataType::Boolean => values.as_boolean().values().iter().map(number).collect(),
            _ => values.as_string_view().iter().map(|text| Key::Text(text.unwrap_or_default())).collect(),
        }
    })
}

/// A grid that rows are placed on.
pub(super) struct Placement<'a> {
    /// Each dimension's name, its column in the batches, and its coordinate.
    pub dimensions: Vec<(&'a str, usize, Coordinate<'a>)>,
    pub chunk_shape: Vec<u64>,
}

impl Placement<'_> {
    pub fn shape(&self) -> Vec<u64> {
        self.dimensions.iter().map(|(.., coordinate)| coordinate.keys.len() as u64).collect()
    }

    fn grid(&self) -> Vec<u64> {
        self.shape().iter().zip(&self.chunk_shape).map(|(len, chunk)| len.div_ceil(*chunk)).collect()
    }

    /// Every row's place, ordered by chunk.
    pub fn runs(&self, batches: &[Batch], workers: &dyn Workers) -> Result<Vec<Run>> {
        if self.grid().iter().try_fold(1u64, |chunks, &side| chunks.checked_mul(side)).is_none() {
            return Err(Error::Invalid(format!("a grid of shape {:?} has too many chunks", self.shape())).into());
        }
        let mut runs =
            workers.map(batches.iter().enumerate(), |(number, batch)| Ok(self.runs_of(number as u32, batch)))?.concat();
        runs.sort_unstable();
        match runs
            .windows(2)
            .find(|pair| pair[0].chunk == pair[1].chunk && pair[0].offset + pair[0].len > pair[1].offset)
        {
            Some(pair) => Err(self.duplicate(pair[1]).into()),
            None => Ok(runs),
        }
    }

    fn runs_of(&self, number: u32, batch: &Batch) -> Vec<Run> {
        let (mut chunks, mut offsets) = (vec![0u64; batch.rows], vec![0u32; batch.rows]);
        for (((_, column, coordinate), &len), side) in self.dimensions.iter().zip(&self.chunk_shape).zip(self.grid()) {
            let column = &batch.columns[*column];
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
        let mut runs: Vec<Run> = Vec::new();
        for (row, (chunk, offset)) in (0..).zip(chunks.into_iter().zip(offsets)) {
            match runs.last_mut() {
                Some(run) if run.chunk == chunk && run.offset + run.len == offset => run.len += 1,
                _ => runs.push(Run { chunk, offset, len: 1, batch: number, row }),
            }
        }
        runs
    }

    fn duplicate(&self, run: Run) -> Error {
        let (chunk, within) = (unravel(run.chunk, &self.grid()), unravel(run.offset.into(), &self.chunk_shape));
        let cell = self.dimensions.iter().enumerate().map(|(at, (name, _, coordinate))| {
            let index = chunk[at] * self.chunk_shape[at] + within[at];
            format!("{name} = {}", values::text(&coordinate.values.slice(index as usize, 1)).unwrap_or_default())
        });
        let cell = cell.collect::<Vec<_>>().join(", ");
        Error::Invalid(format!("two rows are for the cell {cell}; aggregate them, or name more DIMS"))
    }
}

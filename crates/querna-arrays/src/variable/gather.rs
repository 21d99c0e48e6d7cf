//! Lays a block of an array's cells out in the table's row order.
//!
//! One mechanism serves differing chunks, transposed axes and broadcasting: a dimension that the array lacks is an
//! axis of stride zero. A block that lies contiguous in one chunk is not copied.

use std::ops::Range;

use arrow::array::{Array, ArrayRef};
use arrow::compute::interleave;
use arrow::datatypes::ArrowNativeType;
use querna_expr::types::{from_storage, storage};
use querna_expr::{Column, Scalar};

use super::Variable;
use crate::error::{Fault, Result};
use crate::model::for_each_position;

/// The runs of indices along each of the grid's dimensions. Its cells are every combination, in C order.
pub(crate) type Block = [Vec<Range<u64>>];

/// Gives the cells of the chunk at a position, or nothing if they are all fill.
pub(crate) type Load<'a> = &'a mut dyn FnMut(&[u64]) -> Result<Option<ArrayRef>>;

/// Stands for the chunk of indices past an array's end.
const BEYOND: u64 = u64::MAX;

/// A run of up to so many cells is copied as a block of that size, which saves a call.
const SHORT_RUN: usize = 24;

/// Evenly spaced cells of one part. While a block is being laid out, both numbers are partial sums.
#[derive(Clone, Copy)]
struct Run {
    part: usize,
    offset: usize,
    len: usize,
}

/// How to step through a block along one dimension.
struct Steps {
    runs: Vec<Run>,
    stride: usize,
}

/// The cells of one chunk, or the one value that they all have.
enum Part {
    Cells(ArrayRef),
    Uniform(ArrayRef),
}

pub(crate) fn gather(variable: &Variable, block: &Block, load: Load) -> Result<Column> {
    let extent = |runs: &Vec<Range<u64>>| runs.iter().map(|run| (run.end - run.start) as usize).sum::<usize>();
    let rows = block.iter().map(extent).product();
    let broadcast = |runs| Steps { runs: vec![Run { part: 0, offset: 0, len: extent(runs) }], stride: 0 };
    let mut steps: Vec<Steps> = block.iter().map(broadcast).collect();

    // The chunks that the block touches along each axis. Their combinations are its parts, in C order.
    let mut touched = vec![Vec::new(); variable.dimensions.len()];
    let mut part_stride = 1;
    for (number, (axis, touched)) in variable.array.axes.iter().zip(&mut touched).enumerate().rev() {
        let (dimension, mut runs) = (variable.dimensions[number], Vec::new());
        for Range { mut start, end } in block[dimension].iter().map(|run| variable.own_indices(number, run.clone())) {
            while start < end {
                let chunk = if start < axis.len { start / axis.chunk_len } else { BEYOND };
                let stop = if chunk == BEYOND { end } else { axis.chunk_cells(chunk).end.min(end) };
                if touched.last() != Some(&chunk) {
                    touched.push(chunk);
                }
                let offset = (start % axis.chunk_len) as usize * axis.stride;
                runs.push(Run { part: (touched.len() - 1) * part_stride, offset, len: (stop - start) as usize });
                start = stop;
            }
        }
        steps[dimension] = Steps { runs, stride: axis.stride };
        part_stride *= touched.len();
    }
    let parts = load_parts(variable, &touched, load)?;

    let constant = |stored: ArrayRef| Ok(Column::Constant { value: Scalar::at(&variable.decode(stored)?, 0), rows });
    if let Part::Uniform(value) = &parts[0]
        && parts.iter().all(|part| matches!(part, Part::Uniform(other) if other == value))
    {
        return constant(value.clone());
    }
    let (runs, stride) = flatten(steps);
    let stored = match (&runs[..], &parts[runs[0].part]) {
        ([run], Part::Cells(cells)) if stride == 0 => return constant(cells.slice(run.offset, 1)),
        ([run], Part::Cells(cells)) if stride == 1 => cells.slice(run.offset, run.len),
        _ => copy(&parts, &runs, stride, rows).map_err(|fault| variable.array.error(fault))?,
    };
    Ok(Column::Flat(variable.decode(stored)?))
}

fn load_parts(variable: &Variable, touched: &[Vec<u64>], load: Load) -> Result<Vec<Part>> {
    let mut positions: Vec<Vec<u64>> = Vec::new();
    let counts: Vec<_> = touched.iter().map(|chunks| 0..chunks.len() as u64).collect();
    for_each_position(&counts, |at| {
        positions.push(touched.iter().zip(at).map(|(chunks, &at)| chunks[at as usize]).collect())
    });
    let fill = || variable.select(&variable.array.fill);
    let part = |position: Vec<u64>| match position.contains(&BEYOND) {
        // NetCDF reads the cells that were never written as `_FillValue`, whatever HDF5's fill value is.
        true => Ok(Part::Uniform(variable.decoding.missing_value().cloned().unwrap_or_else(fill))),
        false => {
            Ok(load(&position)?.map_or_else(|| Part::Uniform(fill()), |cells| Part::Cells(variable.select(&cells))))
        }
    };
    positions.into_iter().map(part).collect()
}

/// The block as the fewest runs of one stride.
fn flatten(mut steps: Vec<Steps>) -> (Vec<Run>, usize) {
    let mut inner = Steps { runs: vec![Run { part: 0, offset: 0, len: 1 }], stride: 0 };
    // A dimension joins the inner one for as long as stepping along it continues the one inner run.
    while let [run] = inner.runs[..]
        && let Some(outer) = steps.pop_if(|outer| {
            run.len == 1 || outer.stride == run.len * inner.stride || outer.runs.iter().all(|run| run.len == 1)
        })
    {
        if run.len == 1 && outer.runs.iter().any(|run| run.len > 1) {
            inner.stride = outer.stride;
        }
        let joined = |it: Run| Run { part: it.part + run.part, offset: it.offset + run.offset, len: it.len * run.len };
        inner.runs = outer.runs.into_iter().map(joined).collect();
    }
    let mut runs = inner.runs;
    for outer in steps.iter().rev() {
        let mut repeated = Vec::new();
        for step in &outer.runs {
            for offset in (0..step.len).map(|at| step.offset + at * outer.stride) {
                repeated.extend(runs.iter().map(|run| Run {
                    part: step.part + run.part,
                    offset: offset + run.offset,
                    len: run.len,
                }));
            }
        }
        runs = repeated;
    }
    (runs, inner.stride)
}

fn copy(parts: &[Part], runs: &[Run], stride: usize, rows: usize) -> Result<ArrayRef, Fault> {
    let arrays: Vec<_> = parts.iter().map(|(Part::Cells(array) | Part::Uniform(array))| array.as_ref()).collect();
    // Each run as its part, first cell, stride and length.
    let mut runs = runs.iter().map(|run| match parts[run.part] {
        Part::Cells(_) => (run.part, run.offset, stride, run.len),
        Part::Uniform(_) => (run.part, 0, 0, run.len),
    });
    let has_nulls = arrays.iter().any(|array| array.null_count() > 0);
    match arrays[0].data_type().primitive_width().filter(|_| !has_nulls) {
        Some(1) => copy_words::<u8>(&arrays, &mut runs, rows),
        Some(2) => copy_words::<u16>(&arrays, &mut runs, rows),
        Some(4) => copy_words::<u32>(&arrays, &mut runs, rows),
        Some(8) => copy_words::<u64>(&arrays, &mut runs, rows),
        _ => {
            let picks = runs.flat_map(|(part, first, stride, len)| (0..len).map(move |at| (part, first + at * stride)));
            Ok(interleave(&arrays, &picks.collect::<Vec<_>>())?)
        }
    }
}

fn copy_words<T: ArrowNativeType>(
    arrays: &[&dyn Array],
    runs: &mut impl Iterator<Item = (usize, usize, usize, usize)>,
    rows: usize,
) -> Result<ArrayRef, Fault> {
    let parts: Vec<_> = arrays.iter().map(|array| storage::<T>(*array)).collect();
    let mut words = Vec::with_capacity(rows + SHORT_RUN);
    for (part, first, stride, len) in runs {
        let cells = &parts[part][first..];
        match stride {
            0 => words.resize(words.len() + len, cells[0]),
            1 if let Some(block) = cells.first_chunk::<SHORT_RUN>().filter(|_| len <= SHORT_RUN) => {
                words.extend_from_slice(block);
                words.truncate(words.len() - (SHORT_RUN - len));
            }
            1 => words.extend_from_slice(&cells[..len]),
            _ => words.extend((0..len).map(|at| cells[at * stride])),
        }
    }
    Ok(from_storage(arrays[0].data_type(), words, None)?)
}

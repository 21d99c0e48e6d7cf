//! Keeps batches within a bound on their bytes.
//!
//! A gather copies only the views of texts, so a batch with text is measured and split after it has been made. Lists and
//! great numbers of columns are copied whole, so those are measured before.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use querna_expr::size::{self, BATCH_BYTES};
use querna_expr::{Batch, Column, Evaluator, Symbol};
use querna_source::Result;

use super::protocol::Transform;

/// A batch that cannot be larger than this is not measured row by row.
const TOLERATED_BYTES: usize = 2 * BATCH_BYTES;

/// Whether to gather a batch of these columns may copy more than a batch should hold.
pub(crate) fn is_costly_to_gather<'a>(columns: impl IntoIterator<Item = &'a Column>, batch_rows: usize) -> bool {
    let copied_bytes = |column: &Column| match (column, column.data_type()) {
        (Column::Constant { .. }, _) => Some(0),
        (Column::Dictionary { .. }, _) => Some(size_of::<u32>()),
        (_, data_type) => size::gathered(data_type),
    };
    let row_bytes: Option<usize> = columns.into_iter().map(copied_bytes).sum();
    row_bytes.is_none_or(|bytes| bytes.saturating_mul(batch_rows) > TOLERATED_BYTES)
}

/// The bytes of each of these rows.
pub(crate) fn row_sizes<'a>(columns: impl IntoIterator<Item = &'a Column>, rows: &[u32]) -> Vec<usize> {
    let (mut sizes, mut fixed_bytes) = (vec![0; rows.len()], 0);
    for column in columns {
        match size::of_type(column.data_type()) {
            Some(bytes) => fixed_bytes += bytes,
            None => size::add_rows(column, rows, &mut sizes),
        }
    }
    sizes.iter_mut().for_each(|size| *size += fixed_bytes);
    sizes
}

/// Consecutive ranges of rows of these sizes. Each fits in a batch, or is one row.
pub(crate) fn fitting_ranges(sizes: &[usize]) -> Vec<Range<usize>> {
    let (mut ranges, mut room) = (Vec::<Range<usize>>::new(), 0);
    for (row, &size) in sizes.iter().enumerate() {
        match ranges.last_mut() {
            Some(range) if size <= room => range.end += 1,
            _ => {
                ranges.push(row..row + 1);
                room = BATCH_BYTES;
            }
        }
        room = room.saturating_sub(size);
    }
    ranges
}

/// Ranges of `rows`, of which there are at most `batch_rows`, that can each be gathered from `columns` at once.
pub(crate) fn gathered_ranges(columns: &[Column], rows: &[u32]) -> Vec<Range<usize>> {
    match is_costly_to_gather(columns, rows.len()) {
        true => fitting_ranges(&row_sizes(columns, rows)),
        false => std::iter::once(0..rows.len()).collect(),
    }
}

/// Cuts a batch of any size into slices that each fit in a batch's bytes.
pub(crate) fn fitting_slices(batch: Batch) -> Vec<Batch> {
    match ranges_if_large(&batch, batch.columns.iter().map(size::widest).sum()) {
        Some(ranges) => ranges.into_iter().map(|range| batch.slice(range.start, range.len())).collect(),
        None => vec![batch],
    }
}

fn ranges_if_large(batch: &Batch, widest_row: usize) -> Option<Vec<Range<usize>>> {
    let all_rows = || Vec::from_iter(0..batch.rows as u32);
    let may_be_large = widest_row.saturating_mul(batch.rows) > TOLERATED_BYTES;
    may_be_large.then(|| fitting_ranges(&row_sizes(&batch.columns, &all_rows())))
}

/// Splits the batches whose texts or lists are too long for their number of rows, if these columns have any.
pub(super) fn by_size(columns: &[Symbol]) -> Option<impl Transform + use<>> {
    let varies = |column: &Symbol| size::of_type(&column.data_type().physical()).is_none();
    let mut dictionaries = columns.iter().any(varies).then(|| vec![None; columns.len()])?;
    Some(Split::new(move |batch: &Batch| {
        let widths = batch.columns.iter().zip(&mut dictionaries).map(|(column, last)| widest(column, last));
        ranges_if_large(batch, widths.sum())
    }))
}

/// Splits the batches from which `evaluator` would make too much, if it may.
pub(super) fn by_results(evaluator: &Evaluator) -> Option<impl Transform + use<>> {
    let evaluator = evaluator.widens().then(|| evaluator.clone())?;
    Some(Split::new(move |batch: &Batch| {
        let rows = evaluator.fitting_rows(batch);
        let range = |start: usize| start..batch.rows.min(start + rows);
        (rows < batch.rows).then(|| (0..batch.rows).step_by(rows).map(range).collect())
    }))
}

/// The dictionary that a column had last.
#[derive(Clone)]
struct Dictionary {
    entries: ArrayRef,
    rows_seen: usize,
    widest: Option<usize>,
}

/// As [`size::widest`]. A dictionary is measured once, as soon as that is no more work than its rows have been.
fn widest(column: &Column, last: &mut Option<Dictionary>) -> usize {
    let Column::Dictionary { codes, entries } = column else { return size::widest(column) };
    last.take_if(|last| !Arc::ptr_eq(&last.entries, entries));
    let known = last.get_or_insert_with(|| Dictionary { entries: entries.clone(), rows_seen: 0, widest: None });
    known.rows_seen += codes.len();
    if known.rows_seen < entries.len() {
        return size::widest(column);
    }
    *known.widest.get_or_insert_with(|| size::widest(&Column::Flat(entries.clone())))
}

/// Gives each batch in the ranges that a function finds, if it finds any.
#[derive(Clone)]
struct Split<F> {
    ranges_of: F,
    rest: Option<(Batch, std::vec::IntoIter<Range<usize>>)>,
}

impl<F> Split<F> {
    fn new(ranges_of: F) -> Self {
        Self { ranges_of, rest: None }
    }
}

impl<F: FnMut(&Batch) -> Option<Vec<Range<usize>>> + Clone + Send + Sync + 'static> Transform for Split<F> {
    fn fork(&self) -> Box<dyn Transform> {
        Box::new(self.clone())
    }

    fn push(&mut self, batch: Batch) -> Result<Batch> {
        let Some(ranges) = (self.ranges_of)(&batch) else { return Ok(batch) };
        self.rest = Some((batch, ranges.into_iter()));
        Ok(self.resume()?.unwrap_or_default())
    }

    fn resume(&mut self) -> Result<Option<Batch>> {
        self.rest.take_if(|(_, ranges)| ranges.len() == 0);
        let Some((batch, ranges)) = &mut self.rest else { return Ok(None) };
        Ok(ranges.next().map(|range| batch.slice(range.start, range.len())))
    }
}

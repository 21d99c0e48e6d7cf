//! Works out what is certain, and what is likely, about a column in memory.
//!
//! Ranges and NULLs come from the zones of each version. To count distinct values reads the whole column, so a version
//! takes over the count of an earlier one as an estimate, and knows itself unique only if the edits since prove it.

use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef, new_empty_array};
use arrow::compute::concat;
use arrow::row::{RowConverter, SortField};
use hashbrown::{HashMap, HashSet};
use querna_expr::types::{is_stored_as_integer, storage};
use querna_expr::{Column, gather, with_integer_storage};
use querna_source::prune::overall_numbers;
use querna_source::{ColumnStatistics, Result};

use super::MemoryTable;
use super::dictionary::Dictionary;
use super::narrow::Integer;

/// How many rows a table's sample has.
pub(super) const SAMPLE_ROWS: usize = 1024;

/// Distinct integers are counted exactly, in a bitmap, when that takes no more bits than this for each row.
const BITMAP_BITS_PER_ROW: u128 = 64;

/// The rows that an estimate of distinct values looks at.
const ESTIMATE_ROWS: usize = 8192;

/// What has been found out about a column of one version.
#[derive(Default)]
pub(super) struct Knowledge {
    /// Versions share it, and the first that is asked counts.
    distinct: Arc<OnceLock<Option<f64>>>,
    /// From the small sample, for the first query of a host's table.
    estimate: OnceLock<Option<f64>>,
    /// Set once it is certain that no two rows are equal.
    unique: OnceLock<()>,
    statistics: OnceLock<ColumnStatistics>,
    sample: OnceLock<ArrayRef>,
}

impl Knowledge {
    pub(super) fn new(is_unique: bool) -> Self {
        Self { unique: if is_unique { ().into() } else { OnceLock::new() }, ..Self::default() }
    }

    pub(super) fn is_unique(&self) -> bool {
        self.unique.get().is_some()
    }

    /// What is known of the next version.
    pub(super) fn inherited(&self, is_unique: bool) -> Self {
        Self { distinct: self.distinct.clone(), ..Self::new(is_unique) }
    }
}

impl MemoryTable {
    pub(super) fn statistics_of(&self, column: usize) -> ColumnStatistics {
        let known = &self.columns[column].known;
        if self.is_unread.load(Ordering::Relaxed) {
            let estimate = || estimate_distinct(self.sample_of(column).ok()?.values(), self.rows).ok();
            let distinct = *known.estimate.get_or_init(estimate);
            let never_null = self.chunks().all(|chunk| chunk.columns[column].is_plainly_without_nulls());
            return ColumnStatistics { distinct, never_null, ..ColumnStatistics::default() };
        }
        let compute = || {
            let distinct = *known.distinct.get_or_init(|| self.count_values(column));
            ColumnStatistics {
                range: self.range(column).map(|(min, max)| min..=max),
                never_null: !self.may_hold_null(column),
                unique: known.is_unique() || self.rows <= 1,
                dictionary: self.complete_dictionary(column).map(|dictionary| dictionary.entries().clone()),
                distinct: distinct.map(|count| count.min(self.rows.max(1) as f64)),
            }
        };
        known.statistics.get_or_init(compute).clone()
    }

    /// Whether the zones of a column leave room for a NULL.
    pub fn may_hold_null(&self, column: usize) -> bool {
        self.segments.iter().any(|segment| !segment.summary(column).overall.never_null)
    }

    pub(super) fn sample_of(&self, column: usize) -> Result<Column> {
        let known = &self.columns[column].known.sample;
        let sample = match known.get() {
            Some(sample) => sample,
            None => {
                let sample = sample(self, column, SAMPLE_ROWS)?;
                known.get_or_init(|| sample)
            }
        };
        Ok(Column::Flat(sample.clone()))
    }

    /// Whether a unique column is sure to stay so with these values added: they ascend, from above all that it has.
    pub(super) fn stays_unique(&self, column: usize, parts: &[Column]) -> Result<bool> {
        if !self.columns[column].known.is_unique() {
            return Ok(false);
        }
        let Some((_, mut previous)) = self.range(column) else { return Ok(false) };
        for part in parts {
            let array = part.to_array()?;
            let mut ascends = |value: i128| std::mem::replace(&mut previous, value) < value;
            let all_ascend = with_integer_storage!(array.data_type(), T => {
                storage::<T>(&array).iter().all(|&value| ascends(Integer::widened(value)))
            }, _ => false);
            if array.null_count() > 0 || !all_ascend {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Bounds on a column that is stored as integers.
    fn range(&self, column: usize) -> Option<(i128, i128)> {
        let zones = self.segments.iter().map(|segment| &segment.summary(column).overall);
        overall_numbers(zones).filter(|_| is_stored_as_integer(self.schema.field(column).data_type()))
    }

    /// The number of distinct values, exact if that is cheap. It notes a column that proves to be unique.
    fn count_values(&self, column: usize) -> Option<f64> {
        if let Some(dictionary) = self.complete_dictionary(column) {
            return Some(dictionary.len() as f64);
        }
        let counted = self.range(column).and_then(|(min, max)| {
            let data_type = self.schema.field(column).data_type();
            with_integer_storage!(data_type, T => count_distinct::<T>(self, column, min, max).ok()?, _ => None)
        });
        if counted == Some(self.rows) {
            self.columns[column].known.unique.get_or_init(|| ());
        }
        let estimate = || estimate_distinct(&sample(self, column, ESTIMATE_ROWS).ok()?, self.rows).ok();
        counted.map(|count| count as f64).or_else(estimate)
    }
}

/// The exact number of distinct values, NULL among them, if their order or a bitmap gives it cheaply.
fn count_distinct<T: Integer>(table: &MemoryTable, column: usize, min: i128, max: i128) -> Result<Option<usize>> {
    let (mut previous, mut runs) = (None, 0);
    let (ascends, has_null) = visit_values::<T>(table, column, |values, _| {
        let goes_on = previous <= values.first().copied().or(previous) && values.is_sorted();
        runs += values.array_windows().filter(|[a, b]| a != b).count();
        runs += usize::from(values.first().is_some_and(|&first| previous != Some(first)));
        previous = values.last().copied().or(previous);
        goes_on
    })?;
    if ascends || max.abs_diff(min) > BITMAP_BITS_PER_ROW * table.rows as u128 {
        return Ok(ascends.then_some(runs + usize::from(has_null)));
    }
    let (mut seen, base) = (vec![0u64; (max - min) as usize / 64 + 1], T::truncate(min));
    let count = |seen: &[u64]| seen.iter().map(|word| word.count_ones() as usize).sum::<usize>();
    let (_, has_null) = visit_values::<T>(table, column, |values, has_null| {
        values.iter().map(|value| value.above(base) as usize).for_each(|bit| seen[bit / 64] |= 1 << (bit % 64));
        // Once a short range is full, the other rows can add only a NULL.
        let knows_of_nulls = has_null || !table.may_hold_null(column);
        !(seen.len() <= values.len() && knows_of_nulls && count(&seen) as i128 > max - min)
    })?;
    Ok(Some(count(&seen) + usize::from(has_null)))
}

/// Shows `visit` the values of each chunk, and whether any was NULL so far, for as long as it says to go on. Tells
/// whether it did to the end, and whether any was NULL.
fn visit_values<T: Integer>(
    table: &MemoryTable,
    column: usize,
    mut visit: impl FnMut(&[T], bool) -> bool,
) -> Result<(bool, bool)> {
    let mut has_null = false;
    for chunk in table.chunks() {
        let array = chunk.read(column, chunk.live_positions().as_deref(), None)?.to_array()?;
        let mut values = storage::<T>(&array);
        if let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) {
            (values, has_null) = (nulls.valid_indices().map(|row| values[row]).collect(), true);
        }
        if !visit(&values, has_null) {
            return Ok((false, has_null));
        }
    }
    Ok((true, has_null))
}

/// Haas and Stokes' estimate, from how many values of a sample occur just once.
fn estimate_distinct(sample: &ArrayRef, rows: usize) -> Result<f64> {
    let converter = RowConverter::new(vec![SortField::new(sample.data_type().clone())])?;
    let keys = converter.convert_columns(std::slice::from_ref(sample))?;
    let mut counts = HashMap::with_capacity(keys.num_rows());
    keys.iter().for_each(|key| *counts.entry(key).or_insert(0u32) += 1);
    let (drawn, once) = (keys.num_rows() as f64, counts.values().filter(|&&count| count == 1).count() as f64);
    Ok((drawn * counts.len() as f64 / (drawn - once + once * drawn / rows as f64)).max(1.0))
}

/// The values in `count` scattered rows, or in all if there are no more. The rows are the same for every column.
fn sample(table: &MemoryTable, column: usize, count: usize) -> Result<ArrayRef> {
    let positions = scattered(count, table.rows);
    let (mut remaining, mut start) = (positions.as_slice(), 0);
    let mut parts = vec![new_empty_array(table.schema.field(column).data_type())];
    let entries = table.dictionary(column).map(Dictionary::entries);
    for chunk in table.chunks() {
        let (inside, later) = remaining.split_at(remaining.partition_point(|&row| row < start + chunk.rows));
        if !inside.is_empty() {
            let rows: Vec<_> = inside.iter().map(|row| (row - start) as u32).collect();
            let positions = chunk.live_positions().map(|live| gather::values(&live, &rows)).unwrap_or(rows);
            parts.push(chunk.read(column, Some(&positions), entries)?.to_array()?);
        }
        (remaining, start) = (later, start + chunk.rows);
    }
    Ok(concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
}

/// `count` distinct numbers below `rows`, ascending, by Floyd's method. A stride would miss equal neighbours.
fn scattered(count: usize, rows: usize) -> Vec<usize> {
    if rows <= count {
        return (0..rows).collect();
    }
    let mut chosen = HashSet::with_capacity(count);
    let mut state = 0u64;
    for highest in rows - count..rows {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        if !chosen.insert(((u128::from(state) * (highest as u128 + 1)) >> 64) as usize) {
            chosen.insert(highest);
        }
    }
    let mut positions = Vec::from_iter(chosen);
    positions.sort_unstable();
    positions
}

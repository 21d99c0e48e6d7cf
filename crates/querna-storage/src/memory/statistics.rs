//! Works out what is certain, and what is likely, about a column in memory.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, new_empty_array};
use arrow::compute::concat;
use arrow::row::{RowConverter, SortField};
use hashbrown::{HashMap, HashSet};
use querna_expr::types::{is_stored_as_integer, storage};
use querna_expr::{integer_bounds, with_integer_storage};
use querna_source::prune::{Bound, Zone, overall_numbers};
use querna_source::{ColumnStatistics, Result};

use super::MemoryTable;
use super::chunk::Stored;
use super::narrow::Integer;

/// Distinct integers are counted exactly, in a bitmap, when that takes no more bits than this for each row.
const BITMAP_BITS_PER_ROW: u128 = 64;

/// The rows that an estimate of distinct values looks at.
const ESTIMATE_ROWS: usize = 8192;

pub(super) fn compute(table: &MemoryTable, column: usize) -> Result<ColumnStatistics> {
    let data_type = table.schema.field(column).data_type();
    let zones = zones(table, column)?;
    let mut statistics = ColumnStatistics {
        never_null: zones.iter().all(|zone| zone.never_null),
        dictionary: shared_dictionary(table, column),
        ..ColumnStatistics::default()
    };
    let mut counted = statistics.dictionary.as_ref().map(|entries| entries.len());
    if let Some((min, max)) = overall_numbers(&zones).filter(|_| is_stored_as_integer(data_type)) {
        statistics.range = Some(min..=max);
        counted = with_integer_storage!(data_type, T => count_distinct::<T>(table, column, min, max)?, _ => None);
    }
    statistics.unique = counted == Some(table.rows) || table.rows <= 1;
    statistics.distinct = counted.map(|count| count as f64).or_else(|| estimate_distinct(table, column).ok());
    Ok(statistics)
}

/// Each chunk's zone: the one made at load, or else one with the bounds of integers only.
fn zones(table: &MemoryTable, column: usize) -> Result<Vec<Zone>> {
    let integers = is_stored_as_integer(table.schema.field(column).data_type());
    let zones = table.chunks.iter().map(|chunk| {
        if let Some(zone) = chunk.zones.get(column) {
            return Ok(zone.clone());
        }
        let nulls = match &chunk.columns[column] {
            Stored::Foreign { array, .. } => array.logical_null_count(),
            _ => chunk.column(column)?.nulls().map_or(0, |nulls| nulls.null_count()),
        };
        let bounds = if integers { integer_bounds(&chunk.column(column)?.to_array()?) } else { None };
        let bounds = bounds.map(|(min, max)| (Bound::Number(min), Bound::Number(max)));
        Ok(Zone { bounds, never_null: nulls == 0, always_null: nulls == chunk.rows })
    });
    zones.collect()
}

/// The dictionary that every chunk is coded against. Each of its entries is used.
fn shared_dictionary(table: &MemoryTable, column: usize) -> Option<ArrayRef> {
    let mut each = table.chunks.iter().map(|chunk| match &chunk.columns[column] {
        Stored::Coded { entries, .. } => Some(entries),
        _ => None,
    });
    let first = each.next()??;
    each.all(|entries| entries.is_some_and(|entries| Arc::ptr_eq(entries, first))).then(|| first.clone())
}

/// The exact number of distinct values, NULL among them, if a bitmap or their order gives it cheaply.
fn count_distinct<T: Integer>(table: &MemoryTable, column: usize, min: i128, max: i128) -> Result<Option<usize>> {
    let dense = max.abs_diff(min) <= BITMAP_BITS_PER_ROW * table.rows as u128;
    let mut seen = vec![0u64; if dense { (max - min) as usize / 64 + 1 } else { 0 }];
    let (mut previous, mut runs, mut has_null) = (None, 0, false);
    let base = T::truncate(min);
    for chunk in &table.chunks {
        let array = chunk.column(column)?.to_array()?;
        let mut values = storage::<T>(&array);
        if let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) {
            (values, has_null) = (nulls.valid_indices().map(|row| values[row]).collect(), true);
        }
        if dense {
            values.iter().map(|value| value.above(base) as usize).for_each(|bit| seen[bit / 64] |= 1 << (bit % 64));
            continue;
        }
        for &value in &values {
            if Some(value) < previous {
                return Ok(None);
            }
            runs += usize::from(previous.replace(value) != Some(value));
        }
    }
    Ok(Some(runs + seen.iter().map(|word| word.count_ones() as usize).sum::<usize>() + usize::from(has_null)))
}

/// Haas and Stokes' estimate, from how many values of a sample occur just once.
fn estimate_distinct(table: &MemoryTable, column: usize) -> Result<f64> {
    let sample = sample(table, column, ESTIMATE_ROWS)?;
    let keys = RowConverter::new(vec![SortField::new(sample.data_type().clone())])?.convert_columns(&[sample])?;
    let mut counts = HashMap::with_capacity(keys.num_rows());
    keys.iter().for_each(|key| *counts.entry(key).or_insert(0u32) += 1);
    let (drawn, once) = (keys.num_rows() as f64, counts.values().filter(|&&count| count == 1).count() as f64);
    Ok((drawn * counts.len() as f64 / (drawn - once + once * drawn / table.rows as f64)).max(1.0))
}

/// The values in `count` scattered rows, or in all if there are no more. The rows are the same for every column.
pub(super) fn sample(table: &MemoryTable, column: usize, count: usize) -> Result<ArrayRef> {
    let positions = scattered(count, table.rows);
    let (mut remaining, mut start) = (positions.as_slice(), 0);
    let mut parts = vec![new_empty_array(table.schema.field(column).data_type())];
    for chunk in &table.chunks {
        let (inside, later) = remaining.split_at(remaining.partition_point(|&row| row < start + chunk.rows));
        if !inside.is_empty() {
            let rows: Vec<_> = inside.iter().map(|row| (row - start) as u32).collect();
            parts.push(chunk.columns[column].read(0..chunk.rows, Some(&rows))?.to_array()?);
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

//! What the planner can know about a column for the price of reading a coordinate.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use querna_expr::types::storage;
use querna_expr::with_integer_storage;
use querna_source::ColumnStatistics;

use crate::grid::{Content, Grid};

pub(super) fn of_column(grid: &Grid, column: usize) -> Option<ColumnStatistics> {
    let Content::Dimension(_, labels) = grid.columns.get(column)? else { return None };
    let is_alone = grid.shape.len() == 1;
    let mut statistics = ColumnStatistics { distinct: Some(labels.len as f64), ..ColumnStatistics::default() };
    if !labels.are_listed {
        let range = labels.len.checked_sub(1).map(|last| 0..=last.into());
        return Some(ColumnStatistics { range, never_null: true, unique: is_alone, ..statistics });
    }
    grid.fetch_coordinates();
    // A coordinate that cannot be read fails the scan that needs it.
    let Some(entries) = labels.entries().ok().filter(|entries| entries.logical_null_count() == 0) else {
        return Some(statistics);
    };
    statistics.never_null = true;
    let are_distinct = with_integer_storage!(entries.data_type(), T => {
        let values = storage::<T>(entries);
        statistics.range = values.iter().min().zip(values.iter().max()).map(|(&min, &max)| widen(min)..=widen(max));
        is_monotonic(&values)
    }, _ => floats_are_monotonic(entries));
    statistics.unique = are_distinct && is_alone;
    statistics.dictionary = (are_distinct && !is_alone).then(|| entries.clone());
    Some(statistics)
}

fn widen(value: impl Into<i128>) -> i128 {
    value.into()
}

/// Strictly, so that no value repeats. A NaN is out of order anywhere.
fn is_monotonic<T: PartialOrd>(values: &[T]) -> bool {
    values.is_sorted_by(|a, b| a < b) || values.is_sorted_by(|a, b| a > b)
}

fn floats_are_monotonic(entries: &ArrayRef) -> bool {
    entries.data_type().is_floating()
        && cast(entries, &DataType::Float64).is_ok_and(|wide| is_monotonic(wide.as_primitive::<Float64Type>().values()))
}

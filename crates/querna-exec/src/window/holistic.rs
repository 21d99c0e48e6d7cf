//! Aggregates over frames that need the ranks of a frame's values, in a logarithm of the number of rows for each frame.

use std::ops::Range;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use arrow::compute::SortOptions;
use querna_expr::aggregates::Quantile;
use querna_expr::{Batch, Column, comparator, gather};
use querna_source::{Result, Workers};

use super::Prepared;
use super::frames::Frames;
use super::layout::Layout;
use super::positional::integers;
use super::wavelet::{Counted, Wavelet};
use crate::order::key::Key;
use crate::order::permutation;

/// `count(DISTINCT ...)` of `column` in the `counted` rows.
pub(super) fn count_distinct(
    workers: &dyn Workers,
    column: &ArrayRef,
    frames: Frames,
    counted: &BooleanBuffer,
) -> Result<Prepared> {
    let (values, order) = in_order(workers, column, counted)?;
    // A value counts where the one before it that is equal, if any, lies before the frame.
    let (compare, mut after_previous) = (comparator(&values, &values)?, vec![0; order.len()]);
    let repeats = order.windows(2).filter(|pair| compare(pair[0] as usize, pair[1] as usize).is_eq());
    repeats.for_each(|pair| after_previous[pair[1] as usize] = pair[0] + 1);
    let (after_previous, counted) = (Wavelet::new(after_previous), Counted::new(counted));
    Ok(Box::new(move |layout, places| {
        let count = |frame: Range<usize>| match frame.is_empty() {
            true => 0,
            false => after_previous.count_below(frame.clone(), frame.start + 1) as i64,
        };
        Ok(integers(each_frame(&frames, &counted, (layout, places), count)?))
    }))
}

/// A quantile of `column` in the `counted` rows.
pub(super) fn quantile(
    workers: &dyn Workers,
    quantile: Quantile,
    column: &ArrayRef,
    frames: Frames,
    counted: &BooleanBuffer,
) -> Result<Prepared> {
    let (values, order) = in_order(workers, column, counted)?;
    let mut ranks = vec![0; order.len()];
    order.iter().zip(0..).for_each(|(&row, rank)| ranks[row as usize] = rank);
    let (ranks, ascending, counted) = (Wavelet::new(ranks), gather::array(&values, &order)?, Counted::new(counted));
    Ok(Box::new(move |layout, places| {
        let rows = |count: usize, nth: &dyn Fn(usize) -> usize| {
            quantile.ranks(count as u64)?.in_rows(|rank| Some(nth(rank as usize) as u32))
        };
        let found = if frames.has_exclusion() {
            let parts = frames.parts(layout, places)?.into_iter().map(|parts| parts.map(|part| counted.ones(part)));
            parts
                .map(|parts| rows(parts.iter().map(Range::len).sum(), &|rank| ranks.nth(parts.clone(), rank)))
                .collect()
        } else {
            each_frame(&frames, &counted, (layout, places), |frame| {
                rows(frame.len(), &|rank| ranks.nth([frame.clone()], rank))
            })?
        };
        Ok(Column::Flat(quantile.results(&ascending, &found)?))
    }))
}

/// The `counted` values, and their ascending order.
fn in_order(workers: &dyn Workers, column: &ArrayRef, counted: &BooleanBuffer) -> Result<(ArrayRef, Vec<u32>)> {
    let values = gather::array(column, &gather::set_rows(counted))?;
    let table = Batch::new(vec![Column::Flat(values.clone())], values.len());
    Ok((values, permutation::of(workers, &table, &[Key { position: 0, options: SortOptions::default() }])?))
}

/// `f` of the `counted` rows in each frame, computed once for equal neighbours.
fn each_frame<T: Clone>(
    frames: &Frames,
    counted: &Counted,
    (layout, places): (&Layout, Range<usize>),
    f: impl Fn(Range<usize>) -> T,
) -> Result<Vec<T>> {
    let frames: Vec<_> = frames.of(layout, places)?.into_iter().map(|frame| counted.ones(frame)).collect();
    let runs = frames.chunk_by(|a, b| a == b);
    Ok(runs.flat_map(|equal| std::iter::repeat_n(f(equal[0].clone()), equal.len())).collect())
}

//! Aggregates over frames, for those that need all of a frame's values.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::SortOptions;
use arrow::datatypes::DataType;
use querna_expr::types::{from_storage, values};
use querna_expr::{
    Aggregate, AggregateFunction, Batch, Column, Expr, Scalar, comparator, gather, with_integer_storage,
};
use querna_plan::{Error, Result, Workers};

use super::Prepared;
use super::frames::Frames;
use super::layout::Layout;
use super::positional::{integers, values_at};
use super::wavelet::{Counted, Wavelet};
use crate::aggregate::{Calls, between};
use crate::concat::concat;
use crate::keys::Groups;
use crate::order::{Key, TASK_ROWS, cut, permutation, workers_for};

/// Quantiles and `count(DISTINCT ...)` of the `counted` rows, in a logarithm of the number of rows for each frame.
pub(super) fn by_rank(
    workers: &dyn Workers,
    layout: &Layout,
    call: &Aggregate,
    frames: Frames,
    counted: BooleanBuffer,
) -> Result<Prepared> {
    let values = gather::array(&layout.whole(workers, &call.args[0])?, &gather::set_rows(&counted))?;
    let table = Batch::new(vec![Column::Flat(values.clone())], values.len());
    let order = permutation::of(workers, &table, &[Key { position: 0, options: SortOptions::default() }])?;
    let (counted, mut numbers) = (Counted::new(&counted), vec![0; order.len()]);
    let frames = move |layout: &Layout, places| {
        Result::<Vec<_>>::Ok(frames.of(layout, places)?.into_iter().map(|frame| counted.ones(frame)).collect())
    };

    if call.function == AggregateFunction::Count {
        // A value counts where the one before it that is equal, if any, lies before the frame.
        let compare = comparator(&values, &values)?;
        let repeats = order.windows(2).filter(|pair| compare(pair[0] as usize, pair[1] as usize).is_eq());
        repeats.for_each(|pair| numbers[pair[1] as usize] = pair[0] + 1);
        let after_previous = Wavelet::new(numbers);
        let count = move |frame: Range<usize>| {
            if frame.is_empty() { 0 } else { after_previous.count_below(frame.clone(), frame.start + 1) as i64 }
        };
        return Ok(Box::new(move |layout, places| Ok(integers(each_distinct(frames(layout, places)?, &count)))));
    }

    order.iter().zip(0..).for_each(|(&row, rank)| numbers[row as usize] = rank);
    let (ranks, ascending) = (Wavelet::new(numbers), gather::array(&values, &order)?);
    let fraction = call.args.get(1).and_then(Expr::as_literal).and_then(Scalar::as_f64);
    let fraction = fraction.ok_or_else(|| Error::unsupported("a quantile that is not a constant"))?;
    if call.function == AggregateFunction::QuantileDisc {
        let quantile = move |frame: Range<usize>| {
            let rank = ((frame.len() as f64 * fraction).ceil() as usize).max(1).min(frame.len()).checked_sub(1)?;
            Some(ranks.nth(frame, rank))
        };
        return Ok(Box::new(move |layout, places| {
            values_at(&ascending, each_distinct(frames(layout, places)?, &quantile).into_iter())
        }));
    }
    let neighbours = move |frame: Range<usize>| {
        let place = frame.len().checked_sub(1)? as f64 * fraction;
        let below = ranks.nth(frame.clone(), place as usize);
        Some((below, if place.fract() > 0.0 { ranks.nth(frame, place as usize + 1) } else { below }, place.fract()))
    };
    Ok(Box::new(move |layout, places| interpolate(&ascending, &each_distinct(frames(layout, places)?, &neighbours))))
}

/// `f` of each frame, computed once for equal neighbours.
fn each_distinct<T: Clone>(frames: Vec<Range<usize>>, f: impl Fn(Range<usize>) -> T) -> Vec<T> {
    frames.chunk_by(|a, b| a == b).flat_map(|equal| std::iter::repeat_n(f(equal[0].clone()), equal.len())).collect()
}

/// For each row, the value so far from one of `ascending` to another.
fn interpolate(ascending: &ArrayRef, rows: &[Option<(usize, usize, f64)>]) -> Result<Column> {
    let data_type = ascending.data_type();
    if *data_type == DataType::Float64 {
        let values = values::<f64>(ascending);
        let mix = |(low, high, part): (usize, usize, f64)| {
            if values[low] == values[high] || low == high {
                values[low]
            } else {
                values[low] * (1.0 - part) + values[high] * part
            }
        };
        return Ok(Column::Flat(Arc::new(rows.iter().map(|row| row.map(mix)).collect::<Float64Array>())));
    }
    with_integer_storage!(data_type, T => {
        let values = values::<T>(ascending);
        let mixed = rows.iter().map(|row| row.map_or(0, |(low, high, part)| between(values[low], values[high], part)));
        Ok(Column::Flat(from_storage(data_type, Vec::from_iter(mixed), Some(rows.iter().map(Option::is_some).collect()))?))
    }, _ => Err(Error::unsupported(format!("a continuous quantile of {data_type}"))))
}

/// Any aggregate, by running it on each frame as on a group. Equal neighbours share their result.
pub(super) fn by_frame(workers: &dyn Workers, layout: &Layout, call: &Aggregate, frames: &Frames) -> Result<Prepared> {
    let calls = Calls::new([call], false, &|_| false)?;
    let inputs = calls.inputs().iter().map(|input| layout.whole(workers, input).map(Column::Flat));
    let inputs = Batch::new(inputs.collect::<Result<_>>()?, layout.rows());
    let (mut distinct, mut numbers) = (Vec::new(), Vec::with_capacity(layout.rows()));
    for places in cut(0..layout.rows(), TASK_ROWS) {
        for frame in frames.of(layout, places)? {
            if distinct.last() != Some(&frame) {
                distinct.push(frame);
            }
            numbers.push(distinct.len() as u32 - 1);
        }
    }
    let mut so_far = 0;
    let tasks = distinct.split_inclusive(|frame| {
        so_far += frame.len() + 1;
        so_far >= TASK_ROWS && std::mem::take(&mut so_far) > 0
    });
    let workers = workers_for(workers, distinct.iter().map(Range::len).sum());
    let results = workers.map(tasks, |frames| {
        let rows: Vec<_> = frames.iter().flat_map(|frame| frame.start as u32..frame.end as u32).collect();
        let groups = frames.iter().zip(0..).flat_map(|(frame, group)| std::iter::repeat_n(group, frame.len()));
        let mut states = calls.start()?;
        states.update(&calls, &Groups::Each(groups.collect()), frames.len(), &inputs.take(&rows)?)?;
        let results = calls.finish(states, frames.len())?;
        layout.sorted.memory.hold(&results)?;
        Ok(results)
    })?;
    let results = concat(workers, &call.data_type, &results.iter().flatten().collect::<Vec<_>>())?;
    Ok(Box::new(move |_, places| Ok(results.take(&numbers[places])?)))
}

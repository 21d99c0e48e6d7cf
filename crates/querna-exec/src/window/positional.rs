//! Window functions that depend only on places: ranks, and the values of other rows.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, Float64Array, Int64Array, UInt32Array};
use arrow::compute::kernels::zip::zip;
use arrow::compute::take;
use querna_expr::{Column, Scalar, Type, lanes, types};
use querna_plan::{FrameBound, FrameUnit, WindowCall, WindowFunction};
use querna_source::{Error, Result, Workers};

use super::Prepared;
use super::frames::Frames;
use super::layout::Layout;

/// Whether a call must know which rows are equal in the order.
pub(super) fn needs_peers(WindowCall { function, frame, .. }: &WindowCall) -> bool {
    use WindowFunction::*;
    match function {
        RowNumber | Ntile | Lag | Lead => false,
        Rank | DenseRank | PercentRank | CumeDist => true,
        _ if frame.exclusion.is_some() => true,
        _ => frame.unit == FrameUnit::Range && [&frame.start, &frame.end].contains(&&FrameBound::Current),
    }
}

pub(super) fn prepare(workers: &dyn Workers, layout: &Layout, call: &WindowCall, data_type: &Type) -> Result<Prepared> {
    use WindowFunction::*;
    let whole_argument = || layout.values(workers, &call.args[0].clone().cast(data_type)?);
    Ok(match call.function {
        RowNumber => ranking(|place, partition, _| (place - partition.start + 1) as i64, integers),
        Rank => ranking(|_, partition, peers| (peers.start - partition.start + 1) as i64, integers),
        PercentRank => ranking(
            |_, partition, peers| (peers.start - partition.start) as f64 / (partition.len() - 1).max(1) as f64,
            doubles,
        ),
        CumeDist => {
            ranking(|_, partition, peers| (peers.end - partition.start) as f64 / partition.len() as f64, doubles)
        }
        DenseRank => Box::new(|layout, places| Ok(integers(dense_ranks(layout, places)))),
        Ntile => {
            let buckets = layout.reader(&call.args[0])?;
            Box::new(move |layout, places| {
                let buckets = buckets.read(layout, places.clone())?.to_array()?;
                let rows = places.clone().zip(layout.partitions.of(places)).zip(counts(&buckets));
                let tiles = rows.map(|((place, partition), buckets)| {
                    buckets.map(|buckets| tile(place, partition, buckets)).transpose()
                });
                Ok(Column::Flat(Arc::new(tiles.collect::<Result<Int64Array>>()?)))
            })
        }
        Lag | Lead => {
            let (values, is_lag) = (whole_argument()?, call.function == Lag);
            let (offsets, defaults) =
                (layout.reader(&call.args[1])?, layout.reader(&call.args[2].clone().cast(data_type)?)?);
            let has_default = !call.args[2].as_literal().is_some_and(Scalar::is_null);
            Box::new(move |layout, places| {
                let offsets = offsets.read(layout, places.clone())?.to_array()?;
                let rows = places.clone().zip(layout.partitions.of(places.clone())).zip(counts(&offsets));
                let sources = indices(rows.map(|((place, partition), offset)| {
                    let source = if is_lag {
                        place.checked_sub_signed(offset? as isize)
                    } else {
                        place.checked_add_signed(offset? as isize)
                    };
                    source.filter(|source| partition.contains(source))
                }));
                let found = values.at(&sources)?;
                if !has_default {
                    return Ok(Column::Flat(found));
                }
                let is_outside: BooleanArray =
                    (0..sources.len()).map(|row| Some(sources.is_null(row) && offsets.is_valid(row))).collect();
                Ok(Column::Flat(zip(&is_outside, &defaults.read(layout, places)?.to_array()?, &found)?))
            })
        }
        FirstValue | LastValue => {
            let (values, frames, is_last) =
                (whole_argument()?, Frames::new(workers, layout, &call.frame)?, call.function == LastValue);
            Box::new(move |layout, places| {
                let frames = frames.of(layout, places)?.into_iter();
                let places = frames.map(|mut frame| if is_last { frame.next_back() } else { frame.next() });
                Ok(Column::Flat(values.at(&indices(places))?))
            })
        }
        NthValue => {
            let (values, frames, numbers) =
                (whole_argument()?, Frames::new(workers, layout, &call.frame)?, layout.reader(&call.args[1])?);
            Box::new(move |layout, places| {
                let numbers = numbers.read(layout, places.clone())?.to_array()?;
                let frames = frames.of(layout, places)?.into_iter().zip(counts(&numbers));
                let places = frames.map(|(mut frame, n)| frame.nth(usize::try_from(n?).ok()?.checked_sub(1)?));
                Ok(Column::Flat(values.at(&indices(places))?))
            })
        }
        Aggregate(_) | Ordered(_) => return Err(Error::internal("this window function depends on more than places")),
    })
}

/// The values at these places, and NULL where there is none.
pub(super) fn values_at(values: &ArrayRef, places: impl Iterator<Item = Option<usize>>) -> Result<Column> {
    Ok(Column::Flat(take(values, &indices(places), None)?))
}

fn indices(places: impl Iterator<Item = Option<usize>>) -> UInt32Array {
    const NONE: u32 = u32::MAX;
    let places: Vec<_> = places.map(|place| place.map_or(NONE, |place| place as u32)).collect();
    let nulls = lanes::test(&places, |place| place != NONE);
    UInt32Array::new(lanes::map(&places, |place| if place == NONE { 0 } else { place }).into(), Some(nulls.into()))
}

pub(super) fn integers(values: Vec<i64>) -> Column {
    Column::Flat(Arc::new(Int64Array::from(values)))
}

pub(super) fn doubles(values: Vec<f64>) -> Column {
    Column::Flat(Arc::new(Float64Array::from(values)))
}

pub(super) fn counts(array: &ArrayRef) -> impl Iterator<Item = Option<i64>> {
    types::values(array).iter().enumerate().map(|(row, &count)| array.is_valid(row).then_some(count))
}

/// A function of a row's place, its partition and its peers.
fn ranking<T: 'static>(
    f: impl Fn(usize, Range<usize>, Range<usize>) -> T + Send + Sync + 'static,
    column: fn(Vec<T>) -> Column,
) -> Prepared {
    Box::new(move |layout, places| {
        let rows = places.clone().zip(layout.partitions.of(places.clone())).zip(layout.peers.of(places));
        Ok(column(rows.map(|((place, partition), peers)| f(place, partition, peers)).collect()))
    })
}

fn dense_ranks(layout: &Layout, places: Range<usize>) -> Vec<i64> {
    let mut rank = None;
    let rows = places.clone().zip(layout.partitions.of(places.clone())).zip(layout.peers.of(places));
    let next = |((place, partition), peers): ((usize, Range<usize>), Range<usize>)| {
        *rank.insert(match rank {
            _ if place == partition.start => 1,
            Some(rank) => rank + i64::from(place == peers.start),
            None => layout.peers.count(partition.start, place) as i64,
        })
    };
    rows.map(next).collect()
}

/// The first buckets take one row more, if the rows do not divide evenly.
pub(super) fn tile(place: usize, partition: Range<usize>, buckets: i64) -> Result<i64> {
    let wrong = || querna_expr::Error::Value(format!("ntile needs a positive number of buckets, not {buckets}"));
    let buckets = usize::try_from(buckets).ok().filter(|&buckets| buckets > 0).ok_or_else(wrong)?;
    let (row, size, larger) = (place - partition.start, partition.len() / buckets, partition.len() % buckets);
    Ok(1 + if row < larger * (size + 1) { row / (size + 1) } else { (row - larger) / size } as i64)
}

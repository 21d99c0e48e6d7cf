//! Aggregates over frames, for those that need the ranks of a frame's values.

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
use querna_source::{Error, Result, Workers};

use super::Prepared;
use super::frames::Frames;
use super::layout::Layout;
use super::positional::{integers, values_at};
use super::wavelet::{Counted, Wavelet};
use crate::aggregate::between;
use crate::order::{Key, permutation};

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
    let quantile = Quantile::of(call, ascending)?;
    Ok(Box::new(move |layout, places| {
        let find = |frame: Range<usize>| quantile.find(frame.len(), |rank| Some(ranks.nth(frame.clone(), rank)));
        quantile.finish(&each_distinct(frames(layout, places)?, find))
    }))
}

/// A call of a quantile, on values that are known by their positions in ascending order.
pub(super) struct Quantile {
    ascending: ArrayRef,
    fraction: f64,
    is_continuous: bool,
}

/// The values on either side of a quantile, and how far it lies from the first to the second.
type Neighbours = Option<(usize, usize, f64)>;

impl Quantile {
    pub fn of(call: &Aggregate, ascending: ArrayRef) -> Result<Self> {
        let fraction = call.args.get(1).and_then(Expr::as_literal).and_then(Scalar::as_f64);
        let fraction = fraction.ok_or_else(|| Error::unsupported("a quantile that is not a constant"))?;
        Ok(Self { ascending, fraction, is_continuous: call.function == AggregateFunction::QuantileCont })
    }

    /// The quantile of `count` values, of which `nth` gives one by its rank.
    pub fn find(&self, count: usize, mut nth: impl FnMut(usize) -> Option<usize>) -> Neighbours {
        let last = count.checked_sub(1)? as f64;
        let place = match self.is_continuous {
            true => last * self.fraction,
            false => ((count as f64 * self.fraction).ceil() - 1.0).clamp(0.0, last),
        };
        let below = nth(place as usize)?;
        Some((below, if place.fract() > 0.0 { nth(place as usize + 1)? } else { below }, place.fract()))
    }

    pub fn finish(&self, rows: &[Neighbours]) -> Result<Column> {
        if self.is_continuous {
            interpolate(&self.ascending, rows)
        } else {
            values_at(&self.ascending, rows.iter().map(|row| row.map(|(below, ..)| below)))
        }
    }
}

/// `f` of each frame, computed once for equal neighbours.
fn each_distinct<T: Clone>(frames: Vec<Range<usize>>, f: impl Fn(Range<usize>) -> T) -> Vec<T> {
    frames.chunk_by(|a, b| a == b).flat_map(|equal| std::iter::repeat_n(f(equal[0].clone()), equal.len())).collect()
}

/// For each row, the value so far from one of `ascending` to another.
fn interpolate(ascending: &ArrayRef, rows: &[Neighbours]) -> Result<Column> {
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

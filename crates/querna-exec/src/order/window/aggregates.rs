//! Aggregates over frames, for those whose states combine.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, DynComparator, Float64Array};
use arrow::buffer::{BooleanBuffer, ScalarBuffer};
use arrow::compute::SortOptions;
use arrow::datatypes::i256;
use querna_expr::types::{from_storage, storage};
use querna_expr::{Aggregate, AggregateFunction, Column, Type, comparator, exact_mean};
use querna_plan::Frame;
use querna_source::{Result, Workers};

use super::frames::Frames;
use super::layout::Layout;
use super::moving::Moving;
use super::positional::{integers, values_at};
use super::tree::{Summary, Tree};
use super::{Prepared, holistic};
use crate::aggregate::total_overflow;
use crate::order::ordered_bytes;

pub(super) fn prepare(workers: &dyn Workers, layout: &Layout, call: &Aggregate, frame: &Frame) -> Result<Prepared> {
    use AggregateFunction::*;
    let (function, frames) = (call.function, Frames::new(workers, layout, frame)?);
    let argument = |position: usize| layout.whole(workers, &call.args[position]);
    let present = |column: &ArrayRef| counted(workers, layout, call, std::slice::from_ref(column));
    // To the others, a value that comes again changes nothing.
    let is_distinct = call.distinct && !matches!(function, Min | Max | AnyValue | First | ArgMin | ArgMax | Mode);
    let over = Over { workers, layout, call, frames, is_distinct };
    match function {
        Count | QuantileCont | QuantileDisc if call.distinct == (function == Count) => {
            holistic::by_rank(workers, layout, call, over.frames, present(&argument(0)?)?)
        }
        QuantileCont | QuantileDisc => {
            let column = argument(0)?;
            over.moving(&present(&column)?)?.distinct_quantile(&column)
        }
        Mode if !call.order.is_empty() => over.moving(&present(&argument(0)?)?)?.listed(),
        Mode if !call.distinct => {
            let column = argument(0)?;
            over.moving(&present(&column)?)?.mode(&column)
        }
        StringAgg => over.moving(&present(&argument(0)?)?)?.listed(),
        List => over.moving(&counted(workers, layout, call, &[])?)?.listed(),
        Count => {
            let counted =
                counted(workers, layout, call, &(0..call.args.len()).map(argument).collect::<Result<Vec<_>>>()?)?;
            over.tree(counted, Total(|_| 0_i64), |states| Ok(integers(states.map(|(count, _)| count.into()).collect())))
        }
        Sum | Avg if call.args[0].data_type.is_floating() => {
            let values = layout.whole(workers, &call.args[0].clone().cast(Type::Float64)?)?;
            let (counted, values) = (present(&values)?, storage::<f64>(&values));
            let finish = move |(count, sum): (u32, f64)| {
                (count > 0).then(|| if function == Avg { sum / f64::from(count) } else { sum })
            };
            over.tree(counted, Total(move |place| values[place]), move |states| Ok(floats(states.map(finish))))
        }
        Sum | Avg => exact_sum(over, layout, call),
        // Of distinct values, the first is as common as any.
        Min | Max | AnyValue | First | Last | ArgMin | ArgMax | Mode => {
            let arguments: Vec<_> = (0..call.args.len()).map(argument).collect::<Result<_>>()?;
            let counted =
                counted(workers, layout, call, if matches!(function, First | Last) { &[] } else { &arguments })?;
            let (values, pick) = (arguments[0].clone(), Pick::of(&over, &arguments[arguments.len() - 1])?);
            over.tree(counted, pick, move |places| {
                values_at(&values, places.map(|place| place.map(|place| place as usize)))
            })
        }
        VarSamp | VarPop | StddevSamp | StddevPop | CovarSamp | CovarPop | Corr => {
            let arguments: Vec<_> = (0..call.args.len()).map(argument).collect::<Result<_>>()?;
            let spread = Spread(storage(&arguments[0]), storage(&arguments[arguments.len() - 1]));
            over.tree(counted(workers, layout, call, &arguments)?, spread, move |states| {
                Ok(floats(states.map(|state| state.finish(function))))
            })
        }
    }
}

/// The places that pass the call's filter and at which none of `required` is NULL.
fn counted(workers: &dyn Workers, layout: &Layout, call: &Aggregate, required: &[ArrayRef]) -> Result<BooleanBuffer> {
    let mut counted = BooleanBuffer::new_set(layout.rows());
    let filter = call.filter.as_ref().map(|filter| layout.whole(workers, filter)).transpose()?;
    filter.iter().for_each(|filter| counted = filter.as_boolean().values().clone());
    Ok(required
        .iter()
        .chain(&filter)
        .filter_map(Array::logical_nulls)
        .fold(counted, |counted, nulls| &counted & nulls.inner()))
}

fn floats(values: impl Iterator<Item = Option<f64>>) -> Column {
    Column::Flat(Arc::new(values.collect::<Float64Array>()))
}

struct Over<'a> {
    workers: &'a dyn Workers,
    layout: &'a Layout,
    call: &'a Aggregate,
    frames: Frames,
    is_distinct: bool,
}

impl<'a> Over<'a> {
    fn moving(&self, counted: &BooleanBuffer) -> Result<Moving<'a>> {
        Moving::new(self.workers, self.layout, self.call, &self.frames, counted)
    }

    fn tree<S: Summary>(
        self,
        counted: BooleanBuffer,
        summary: S,
        finish: impl Fn(&mut dyn Iterator<Item = S::State>) -> Result<Column> + Send + Sync + 'static,
    ) -> Result<Prepared> {
        if self.is_distinct {
            return self.moving(&counted)?.distinct(summary, finish);
        }
        let (tree, frames) = (Tree::new(self.workers, Among(counted, summary), self.layout.rows())?, self.frames);
        Ok(Box::new(move |layout, places| finish(&mut tree.states(frames.of(layout, places)?))))
    }
}

/// Sums in an integer so much wider than the values that only the result can overflow.
fn exact_sum(over: Over, layout: &Layout, call: &Aggregate) -> Result<Prepared> {
    let (function, data_type) = (call.function, call.data_type.clone());
    let (stored, scale) = match call.args[0].data_type {
        Type::Decimal(digits, scale) => (Type::Decimal(digits, scale), scale),
        Type::UInt64 | Type::HugeInt => (Type::HugeInt, 0),
        _ => (Type::Int64, 0),
    };
    let values = layout.whole(over.workers, &call.args[0].clone().cast(&stored)?)?;
    let counted = counted(over.workers, layout, call, std::slice::from_ref(&values))?;
    let unit = 10_f64.powi(scale.into());
    let mean = move |count: u32, sum: f64, total: Option<i128>| {
        let exact = total.and_then(|total| exact_mean(total, count.into(), scale));
        (count > 0).then(|| exact.unwrap_or(sum / (f64::from(count) * unit)))
    };
    if stored.physical().primitive_width() == Some(size_of::<i128>()) {
        let values = storage::<i128>(&values);
        let total = Total(move |place| i256::from_i128(values[place]));
        return over.tree(counted, total, move |states| match function {
            AggregateFunction::Avg => Ok(floats(states.map(|(count, sum)| mean(count, as_double(sum), sum.to_i128())))),
            _ => totals(states.map(|(count, sum)| (count, sum.to_i128())), &data_type),
        });
    }
    let values = storage::<i64>(&values);
    over.tree(counted, Total(move |place| i128::from(values[place])), move |states| match function {
        AggregateFunction::Avg => Ok(floats(states.map(|(count, sum)| mean(count, sum as f64, Some(sum))))),
        _ => totals(states.map(|(count, sum)| (count, Some(sum))), &data_type),
    })
}

fn as_double(sum: i256) -> f64 {
    let (low, high) = sum.to_parts();
    sum.to_i128().map_or_else(|| high as f64 * 2_f64.powi(128) + low as f64, |sum| sum as f64)
}

/// The sums of frames of so many values, if all of them fit their type.
fn totals(states: impl Iterator<Item = (u32, Option<i128>)>, data_type: &Type) -> Result<Column> {
    let fits = data_type.stored_range().unwrap_or(0..=0);
    let states = states.map(|(count, sum)| Some((count, sum.filter(|sum| fits.contains(sum))?)));
    let states: Vec<_> = states.collect::<Option<_>>().ok_or_else(|| total_overflow(data_type))?;
    let nulls = Some(BooleanBuffer::collect_bool(states.len(), |row| states[row].0 > 0).into());
    let (sums, physical) = (states.iter().map(|&(_, sum)| sum), data_type.physical());
    Ok(Column::Flat(if physical.primitive_width() == Some(size_of::<i128>()) {
        from_storage(&physical, Vec::from_iter(sums), nulls)?
    } else {
        from_storage(&physical, Vec::from_iter(sums.map(|sum| sum as i64)), nulls)?
    }))
}

/// A summary of only the rows whose bit is set.
struct Among<S>(BooleanBuffer, S);

impl<S: Summary> Summary for Among<S> {
    type State = S::State;

    #[inline]
    fn of_row(&self, place: usize) -> S::State {
        if self.0.value(place) { self.1.of_row(place) } else { S::State::default() }
    }

    #[inline]
    fn combine(&self, earlier: S::State, later: S::State) -> S::State {
        self.1.combine(earlier, later)
    }
}

/// The number of rows, and the sum of a value of each.
struct Total<F>(F);

impl<T, F> Summary for Total<F>
where
    T: Copy + Default + Send + Sync + std::ops::Add<Output = T>,
    F: Fn(usize) -> T + Send + Sync + 'static,
{
    type State = (u32, T);

    #[inline]
    fn of_row(&self, place: usize) -> (u32, T) {
        (1, self.0(place))
    }

    #[inline]
    fn combine(&self, earlier: (u32, T), later: (u32, T)) -> (u32, T) {
        (earlier.0 + later.0, earlier.1 + later.1)
    }
}

/// The place of one row. A later one wins if it compares so to an earlier.
struct Pick(DynComparator, Ordering);

impl Pick {
    /// `by` is the call's last argument.
    fn of(Over { workers, layout, call, .. }: &Over, by: &ArrayRef) -> Result<Self> {
        use AggregateFunction::*;
        let wins = if call.function == Last { Ordering::Greater } else { Ordering::Less };
        match (call.function, call.order.is_empty()) {
            (Min, _) | (ArgMin, true) => return Ok(Self(comparator(by, by)?, Ordering::Less)),
            (Max, _) | (ArgMax, true) => return Ok(Self(comparator(by, by)?, Ordering::Greater)),
            (_, true) => return Ok(Self(Box::new(|a, b| a.cmp(&b)), wins)),
            _ => {}
        }
        let (mut keys, mut options) = (Vec::new(), Vec::new());
        if matches!(call.function, ArgMin | ArgMax) {
            keys.push(by.clone());
            options.push(SortOptions::new(call.function == ArgMax, false));
        }
        for key in &call.order {
            keys.push(layout.whole(*workers, &key.expr)?);
            options.push(SortOptions::new(key.descending, key.nulls_first));
        }
        let rows = ordered_bytes(&keys, &options)?;
        Ok(Self(Box::new(move |a, b| (rows.row(a), a).cmp(&(rows.row(b), b))), wins))
    }
}

impl Summary for Pick {
    type State = Option<u32>;

    fn of_row(&self, place: usize) -> Option<u32> {
        Some(place as u32)
    }

    #[inline]
    fn combine(&self, earlier: Option<u32>, later: Option<u32>) -> Option<u32> {
        match (earlier, later) {
            (Some(a), Some(b)) if self.0(b as usize, a as usize) == self.1 => later,
            _ => earlier.or(later),
        }
    }
}

/// How two columns, or one taken twice, spread about their means.
struct Spread(ScalarBuffer<f64>, ScalarBuffer<f64>);

#[derive(Clone, Copy, Default)]
struct Moments {
    count: f64,
    means: [f64; 2],
    /// The sums of products of deviations: the first column with itself, the second with itself, and both.
    products: [f64; 3],
}

impl Summary for Spread {
    type State = Moments;

    fn of_row(&self, place: usize) -> Moments {
        let means = [self.0[place], self.1[place]];
        Moments {
            count: 1.0,
            means,
            products: [if means.iter().all(|mean| mean.is_finite()) { 0.0 } else { f64::NAN }; 3],
        }
    }

    fn combine(&self, a: Moments, b: Moments) -> Moments {
        if a.count == 0.0 || b.count == 0.0 {
            return if a.count == 0.0 { b } else { a };
        }
        let (count, [x, y]) = (a.count + b.count, [0, 1].map(|column| b.means[column] - a.means[column]));
        let (share, between) = (b.count / count, [x * x, y * y, x * y]);
        Moments {
            count,
            means: [a.means[0] + x * share, a.means[1] + y * share],
            products: [0, 1, 2].map(|pair| a.products[pair] + b.products[pair] + between[pair] * a.count * share),
        }
    }
}

impl Moments {
    fn finish(self, function: AggregateFunction) -> Option<f64> {
        use AggregateFunction::*;
        let degrees = self.count - f64::from(u8::from(matches!(function, VarSamp | StddevSamp | CovarSamp)));
        let [first, second, both] = self.products.map(|product| product / degrees);
        (degrees > 0.0).then(|| match function {
            StddevSamp | StddevPop => both.sqrt(),
            Corr => both / (first.sqrt() * second.sqrt()),
            _ => both,
        })
    }
}

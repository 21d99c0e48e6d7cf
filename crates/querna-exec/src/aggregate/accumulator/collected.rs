//! Aggregates that need all of a group's rows at once: quantiles, the mode, and those that depend on order.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, ListArray, StringViewArray, UInt32Array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{SortOptions, take};
use arrow::datatypes::DataType;
use arrow::row::Rows;
use querna_expr::stop::paced;
use querna_expr::types::{from_storage, storage};
use querna_expr::{Aggregate, AggregateFunction, Batch, Column, Expr, Scalar, gather, with_integer_storage};
use querna_source::{Error, Result, Serial};

use super::{Accumulator, Contenders};
use crate::concat::concat;
use crate::keys::{Groups, Partitioning, Stored, canonical};
use crate::order::ordered_bytes;

/// A call whose arguments are its value, and then what to order a group's rows by.
#[derive(Clone, PartialEq)]
pub(in crate::aggregate) struct Call {
    pub(super) result: Outcome,
    pub(super) order: Vec<SortOptions>,
    /// Whether a value may still come twice, under different sort keys, and is wanted only where it comes first.
    pub(super) drops_repeats: bool,
    data_type: DataType,
}

/// What to make of a group's ordered rows.
#[derive(Clone, PartialEq)]
pub(super) enum Outcome {
    First,
    Last,
    /// The row this far through the order.
    Quantile(f64),
    /// Needs no order: it selects among numbers.
    Interpolated(f64),
    /// The value that most rows have, and of several the one that comes first. The first sort key is the value.
    Commonest,
    Joined(String),
    List,
}

impl Call {
    /// The call, the expressions that it reads, and which of those must not be NULL.
    pub(super) fn of(call: &Aggregate) -> Result<(Self, Vec<Expr>, Range<usize>)> {
        use AggregateFunction::*;
        let constant = call.args.get(1).and_then(Expr::as_literal);
        let needs_constant = || Error::unsupported(format!("a second argument of {call} that is not a constant"));
        let fraction = || constant.and_then(Scalar::as_f64).ok_or_else(needs_constant);
        let by =
            |arg: usize, descending| vec![(call.args[arg].clone(), SortOptions { descending, nulls_first: false })];
        let keys = call.order.iter();
        let given = keys
            .map(|key| (key.expr.clone(), SortOptions { descending: key.descending, nulls_first: key.nulls_first }))
            .collect();
        let (result, order, required) = match call.function {
            QuantileCont => (Outcome::Interpolated(fraction()?), Vec::new(), 1),
            QuantileDisc => (Outcome::Quantile(fraction()?), by(0, false), 1),
            Mode => (Outcome::Commonest, [by(0, false), given].concat(), 1),
            ArgMin | ArgMax => (Outcome::First, [by(1, call.function == ArgMax), given].concat(), 2),
            Min | Max => (Outcome::First, by(0, call.function == Max), 1),
            AnyValue => (Outcome::First, given, 1),
            First => (Outcome::First, given, 0),
            Last => (Outcome::Last, given, 0),
            StringAgg => {
                (Outcome::Joined(constant.ok_or_else(needs_constant)?.as_str().unwrap_or_default().into()), given, 1)
            }
            List => (Outcome::List, given, 0),
            _ => return Err(Error::internal(format!("{call} has no accumulator"))),
        };
        let (keys, order): (Vec<_>, _) = order.into_iter().unzip();
        let drops_repeats = call.distinct
            && matches!(call.function, List | StringAgg | Mode)
            && keys.iter().any(|key| *key != call.args[0]);
        Ok((
            Self { result, order, drops_repeats, data_type: call.data_type.physical() },
            [&call.args[..1], &keys].concat(),
            0..required,
        ))
    }

    pub(in crate::aggregate) fn depends_on_order(&self) -> bool {
        !matches!(self.result, Outcome::Quantile(_) | Outcome::Interpolated(_))
    }
}

pub(super) struct Collected {
    call: Call,
    types: Vec<DataType>,
    contenders: Option<Contenders>,
    groups: Vec<u32>,
    batches: Vec<Batch>,
}

impl Collected {
    pub(super) fn new(call: &Call, types: &[DataType]) -> Self {
        Self {
            call: call.clone(),
            types: types.to_vec(),
            contenders: Contenders::of(call),
            groups: Vec::new(),
            batches: Vec::new(),
        }
    }

    /// Bytes that order each row as the call asks, if it asks.
    fn sort_keys(&self, keys: &[ArrayRef]) -> Result<Option<Rows>> {
        (!keys.is_empty()).then(|| ordered_bytes(keys, &self.call.order)).transpose()
    }
}

impl Accumulator for Collected {
    fn update(&mut self, groups: &Groups, group_count: usize, args: &Batch) -> Result<()> {
        let (mut groups, args) = match &mut self.contenders {
            Some(contenders) => {
                let kept = contenders.among((groups, group_count), args, None)?;
                (gather::groups(groups, &kept).numbers(), args.clone().filter(&kept)?)
            }
            None => (groups.numbers(), args.clone()),
        };
        self.groups.append(&mut groups);
        self.batches.push(args);
        if self.groups.len() > i32::MAX as usize {
            Err(Error::unsupported("collecting more than 2 billion values"))
        } else {
            Ok(())
        }
    }

    fn take(&mut self, group_count: usize) -> Result<Column> {
        let (groups, batches) = (std::mem::take(&mut self.groups), std::mem::take(&mut self.batches));
        self.contenders = Contenders::of(&self.call);
        let whole = |(position, data_type)| -> Result<_> {
            let parts: Vec<_> = batches.iter().map(|batch| &batch.columns[position]).collect();
            Ok(concat(&Serial, data_type, &parts)?.to_array()?)
        };
        let args = self.types.iter().enumerate().map(whole).collect::<Result<Vec<_>>>()?;
        let Partitioning { mut order, bounds } =
            Partitioning::new(groups.iter().map(|&group| group as usize), group_count);
        let ranges = (0..group_count).map(|group| bounds.of(group));
        let (values, keys) = (&args[0], self.sort_keys(&args[1..])?);
        let key = |row: &u32| keys.as_ref().map(|keys| keys.row(*row as usize));
        if keys.is_some() {
            let mut key = paced(|row| key(&row));
            ranges.clone().for_each(|range| order[range].sort_by_key(|&row| key(row)));
        }
        let kept = self.call.drops_repeats.then(|| drop_repeats(values, &mut order, ranges.clone())).transpose()?;
        let ranges =
            (0..group_count).map(|group| kept.as_ref().map_or_else(|| bounds.of(group), |kept| kept[group].clone()));
        let members = ranges.clone().map(|range| Some(&order[range]).filter(|rows| !rows.is_empty()));
        let pick = |choose: &dyn Fn(&[u32]) -> u32| {
            take(values, &members.clone().map(|rows| rows.map(choose)).collect::<UInt32Array>(), None)
        };
        Ok(Column::Flat(match &self.call.result {
            Outcome::First => pick(&|rows| rows[0])?,
            Outcome::Last => pick(&|rows| rows[rows.len() - 1])?,
            Outcome::Quantile(fraction) => {
                pick(&|rows| rows[((rows.len() as f64 * fraction).ceil() as usize).clamp(1, rows.len()) - 1])?
            }
            Outcome::Commonest => {
                let is_ordered = self.call.order.len() > 1;
                let bytes = |keys, order| is_ordered.then(|| ordered_bytes(keys, order)).transpose();
                let alone = bytes(&args[1..2], &self.call.order[..1])?;
                let given = bytes(&args[2..], &self.call.order[1..])?;
                let value = |row: &u32| alone.as_ref().or(keys.as_ref()).map(|values| values.row(*row as usize));
                let place = |row: u32| (given.as_ref().map(|given| given.row(row as usize)), row);
                pick(&|rows| {
                    let stretches = rows.chunk_by(|a, b| value(a) == value(b));
                    stretches.min_by_key(|equal| (Reverse(equal.len()), place(equal[0]))).map_or(0, |equal| equal[0])
                })?
            }
            Outcome::Interpolated(fraction) => interpolate(&gather::array(values, &order)?, ranges, *fraction)?,
            Outcome::Joined(separator) => {
                let text = |&row: &u32| values.as_string_view().value(row as usize);
                Arc::new(
                    members
                        .map(|rows| Some(rows?.iter().map(paced(text)).collect::<Vec<_>>().join(separator)))
                        .collect::<StringViewArray>(),
                )
            }
            Outcome::List => {
                let DataType::List(field) = &self.call.data_type else {
                    return Err(Error::internal("list() does not give a list"));
                };
                let (offsets, nulls) =
                    (OffsetBuffer::from_lengths(ranges.clone().map(|range| range.len())), filled(ranges));
                Arc::new(ListArray::try_new(field.clone(), offsets, gather::array(values, &order)?, Some(nulls))?)
            }
        }))
    }
}

fn filled(groups: impl Iterator<Item = Range<usize>>) -> NullBuffer {
    groups.map(|rows| !rows.is_empty()).collect()
}

/// The continuous quantile of each range of `values`.
fn interpolate(
    values: &ArrayRef,
    groups: impl Iterator<Item = Range<usize>> + Clone,
    fraction: f64,
) -> Result<ArrayRef> {
    /// The values on either side of the quantile, and how far it lies from the first to the second.
    fn neighbours<T: Ord + Copy>(values: &mut [T], fraction: f64) -> Option<(T, T, f64)> {
        let place = (values.len().checked_sub(1)?) as f64 * fraction;
        let (_, &mut below, above) = values.select_nth_unstable((place as usize).min(values.len() - 1));
        Some((below, above.iter().copied().min().filter(|_| place.fract() > 0.0).unwrap_or(below), place.fract()))
    }
    /// Between a float's bits and an integer that orders as it does.
    fn flip(bits: i64) -> i64 {
        bits ^ ((bits >> 63) as u64 >> 1) as i64
    }
    if *values.data_type() == DataType::Float64 {
        let mut ordered: Vec<_> = storage::<i64>(&canonical(values)?).iter().map(|&bits| flip(bits)).collect();
        let quantile = |rows| {
            let (below, above, part) = neighbours(&mut ordered[rows], fraction)?;
            let [low, high] = [below, above].map(|ordered| f64::from_bits(flip(ordered) as u64));
            Some(if below == above { low } else { low * (1.0 - part) + high * part })
        };
        return Ok(Arc::new(groups.map(quantile).collect::<Float64Array>()));
    }
    with_integer_storage!(values.data_type(), T => {
        let mut stored = storage::<T>(values).to_vec();
        let quantile = |rows| neighbours(&mut stored[rows], fraction).map_or(0, |(below, above, part)| between(below, above, part));
        Ok(from_storage(values.data_type(), groups.clone().map(quantile).collect::<Vec<T>>(), Some(filled(groups)))?)
    }, _ => Err(Error::unsupported(format!("a continuous quantile of {}", values.data_type()))))
}

/// Rounds toward zero, as DuckDB does.
pub(crate) fn between<T: Stored>(below: T, above: T, part: f64) -> T {
    let step = above.into().abs_diff(below.into()) as f64 * part;
    let floor = below.into().saturating_add_unsigned(step as u128).min(above.into());
    T::truncate(floor + i128::from(floor < 0 && step.fract() > 0.0))
}

/// Keeps in `order` only the first row of each value in each group, and gives where the groups then lie.
fn drop_repeats(
    values: &ArrayRef,
    order: &mut Vec<u32>,
    groups: impl Iterator<Item = Range<usize>>,
) -> Result<Vec<Range<usize>>> {
    let values = ordered_bytes(std::slice::from_ref(values), &[SortOptions::default()])?;
    let all = std::mem::take(order);
    let keep_firsts = |group: Range<usize>| {
        let (start, mut seen) = (order.len(), std::collections::HashSet::new());
        order.extend(all[group].iter().filter(|&&row| seen.insert(values.row(row as usize))));
        start..order.len()
    };
    Ok(groups.map(keep_firsts).collect())
}

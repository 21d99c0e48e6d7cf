//! The median and other quantiles.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Float64Array, UInt32Array};
use arrow::compute::{cast, take};
use arrow::datatypes::DataType;
use querna_time::{DAY, Interval};

use super::formula::{is_present, typed_value};
use super::keyed::{Keyed, with_keys};
use super::{
    Aggregate, AggregateFunction, AggregateTraits, Entry, Formula, GroupedRows, Holistic, Primitive, Shortcut, State,
};
use crate::Type::{self, Float64};
use crate::function::{Call, define};
use crate::stop::Pace;
use crate::types::{DECIMAL_DIGITS, from_storage, values};
use crate::{Error, Expr, Lists, Result, Scalar, time, with_integer_storage};

pub(super) const ENTRIES: &[Entry] = &[
    define("median", "x", "The middle value, interpolated for numbers and times.", |call| {
        let mut call = call.arity(1..=1)?;
        call.args.push(Expr::literal(0.5));
        let data_type = call.type_of(0);
        bind(call, data_type.is_numeric() || data_type == crate::Type::UHugeInt || data_type.is_temporal())
    }),
    define(
        "quantile_cont percentile_cont",
        "x, fraction",
        "The interpolated quantile, or a list for a list of fractions.",
        |call| bind(call, true),
    )
    .ordered_set(),
    define(
        "quantile_disc quantile percentile_disc approx_quantile",
        "x, fraction",
        "The quantile, which is one of the values. A negative fraction counts from the greatest.",
        |call| bind(call, false),
    )
    .ordered_set(),
    define("reservoir_quantile", "x, fraction[, rows]", "The same as `quantile_disc`: no sample is drawn.", |call| {
        let mut call = call.arity(2..=3)?;
        call.args.truncate(2);
        bind(call, false)
    }),
];

fn bind(call: Call, is_continuous: bool) -> Result<Formula> {
    let call = call.arity(2..=2)?;
    if call.type_of(1).is_list() {
        return of_fractions(call.name, &call.args[0], &call.args[1]);
    }
    let mut call = call.expect(1, &Float64)?;
    let fraction =
        call.args[1].constant().and_then(|value| value.as_f64()).filter(|value| (-1.0..=1.0).contains(value));
    let wrong = || Error::Type(format!("the fraction of {} must be a constant from -1 to 1", call.name));
    let fraction = fraction.ok_or_else(wrong)?;
    call.args[1] = Expr::literal(fraction);
    let call = match call.type_of(0) {
        _ if !is_continuous => call,
        Type::Interval => return of_intervals(&call.args[0], &call.args[1]),
        Type::Float32 | Type::Decimal(..) | Type::Timestamp(..) | Type::CalendarTime(_) | Type::Time(_) => call,
        Type::Date => call.convert(0, &Type::TIMESTAMP)?,
        _ => call.expect(0, &Float64)?,
    };
    let (call, data_type) = typed_value(call)?;
    Formula::plain(Quantile { fraction, is_continuous }, call, data_type)
}

fn of_fractions(name: &str, value: &Expr, fractions: &Expr) -> Result<Formula> {
    /// Each has a copy of the argument.
    const MOST: usize = 1001;
    let fractions = fractions.clone().coerce(&Type::list(&Float64))?.constant();
    let fractions = fractions.map(|list| Lists::of(list.array())).transpose()?.map(|lists| lists.items);
    let fractions = fractions.filter(|items| items.len() <= MOST);
    let fractions = fractions.ok_or_else(|| Error::Type(format!("{name} takes up to {MOST} constant fractions")))?;
    Formula::of(|parts| {
        let each = |index| parts.add(name, vec![value.clone(), Expr::literal(Scalar::at(&fractions, index))], None);
        let each = (0..fractions.len()).map(each).collect::<Result<Vec<_>>>()?;
        let any = each.first().cloned().map_or_else(|| parts.add("any_value", vec![value.clone()], None), Ok)?;
        Expr::case(vec![(is_present(&any), Expr::call("list_value", each)?)], None)
    })
}

/// Interpolates between lengths.
fn of_intervals(value: &Expr, fraction: &Expr) -> Result<Formula> {
    Formula::of(|parts| of_length(parts.add("quantile_cont", vec![interval_length(value)?, fraction.clone()], None)?))
}

/// The microseconds in an interval, in which a month is 30 days.
pub(super) fn interval_length(value: &Expr) -> Result<Expr> {
    Call::new("interval_length", "x", vec![value.clone()])
        .returns(Type::Decimal(DECIMAL_DIGITS, 0), |args| args.map(|value| time::interval(value).span()))
}

/// The interval of so many microseconds, in days and time.
pub(super) fn of_length(length: Expr) -> Result<Expr> {
    Call::new("of_length", "x", vec![length]).fallible().returns(Type::Interval, |args| {
        args.each(|row| {
            let (length, day) = (args.get::<i128>(0)(row), i128::from(DAY));
            let interval =
                time::stored(Interval { months: 0, days: (length / day) as i64, micros: (length % day) as i64 });
            interval.ok_or_else(|| Error::Overflow("a quantile of intervals".into()))
        })
    })
}

/// The value that lies some way through the ascending values of a group.
#[derive(Clone, Copy, Debug)]
pub struct Quantile {
    /// How far, from 0 to 1. With a negative sign, the values are in descending order.
    pub fraction: f64,
    /// Whether it interpolates between two values.
    pub is_continuous: bool,
}

/// Where a quantile lies: between two values, known by their ranks or their rows.
#[derive(Clone, Copy, Debug)]
pub struct Straddle<T> {
    /// The value at or below it.
    pub below: T,
    /// The next value, or the same if the quantile falls on that.
    pub above: T,
    /// How far it lies from one to the other.
    pub part: f64,
}

impl Straddle<u64> {
    /// The same place, given the row that has each rank.
    pub fn in_rows(self, mut row_of: impl FnMut(u64) -> Option<u32>) -> Option<Straddle<u32>> {
        let below = row_of(self.below)?;
        let above = if self.above == self.below { below } else { row_of(self.above)? };
        Some(Straddle { below, above, part: self.part })
    }
}

impl Quantile {
    /// The ranks, from zero, that decide it among `count` values.
    pub fn ranks(&self, count: u64) -> Option<Straddle<u64>> {
        let last = count.checked_sub(1)?;
        let place = match self.is_continuous {
            true => last as f64 * self.fraction.abs(),
            false => (count as f64 * self.fraction.abs()).ceil().max(1.0) - 1.0,
        };
        let place = if self.fraction.is_sign_negative() { last as f64 - place } else { place };
        let (below, part) = (last.min(place as u64), place.fract());
        Some(Straddle { below, above: last.min(below + u64::from(part > 0.0)), part })
    }

    /// The result for each group, from the rows of `array` that decide it.
    pub fn results(&self, array: &ArrayRef, places: &[Option<Straddle<u32>>]) -> Result<ArrayRef> {
        if !self.is_continuous {
            let rows: UInt32Array = places.iter().map(|place| place.map(|place| place.below)).collect();
            return Ok(take(array, &rows, None)?);
        }
        let data_type = array.data_type();
        if *data_type == DataType::Float32 {
            return Ok(cast(&self.results(&cast(array, &DataType::Float64)?, places)?, data_type)?);
        } else if *data_type == DataType::Float64 {
            let values = values::<f64>(array);
            let mix = |Straddle::<u32> { below, above, part }| {
                let (low, high) = (values[below as usize], values[above as usize]);
                if below == above || low == high { low } else { low * (1.0 - part) + high * part }
            };
            return Ok(Arc::new(places.iter().map(|place| place.map(mix)).collect::<Float64Array>()));
        }
        with_integer_storage!(data_type, T => {
            let values = values::<T>(array);
            let mix = |Straddle::<u32> { below, above, part }| {
                between(values[below as usize], values[above as usize], part) as T
            };
            let mixed: Vec<T> = places.iter().map(|place| place.map_or(0, mix)).collect();
            from_storage(data_type, mixed, Some(places.iter().map(Option::is_some).collect()))
        }, _ => Err(Error::Unsupported(format!("a continuous quantile of {data_type}"))))
    }
}

/// Finds the rows that decide a quantile in each group, by selection.
struct Selection<'a>(Quantile, &'a GroupedRows<'a>);

impl Keyed for Selection<'_> {
    type Output = Vec<Option<Straddle<u32>>>;
    const SPLITS_TIES: bool = true;

    fn run<K: Copy>(self, key: impl Fn(u32) -> K, compare: impl Fn(&K, &K) -> Ordering) -> Self::Output {
        let (Self(quantile, rows), mut keyed, mut pace) = (self, Vec::new(), Pace::default());
        let by_key = |a: &(K, u32), b: &(K, u32)| compare(&a.0, &b.0);
        let select_in = |group: &&[u32]| {
            pace.step();
            if rows.weights.is_some() {
                keyed.clear();
                keyed.extend(group.iter().map(|&row| (key(row), row)));
                let count = group.iter().map(|&row| rows.weight(row)).fold(0, u64::saturating_add);
                let row_of = |rank| select_weighted(&mut keyed, rank, by_key, |item| rows.weight(item.1));
                return quantile.ranks(count)?.in_rows(row_of);
            }
            let ranks = quantile.ranks(group.len() as u64)?;
            let (lesser, kept) = candidates(group, ranks, &key, &compare, &mut keyed);
            let (_, &mut below, greater) = kept.select_nth_unstable_by(ranks.below as usize - lesser, by_key);
            ranks.in_rows(|rank| match rank == ranks.below {
                true => Some(below.1),
                false => greater.iter().copied().min_by(by_key).map(|above| above.1),
            })
        };
        rows.groups.iter().map(select_in).collect()
    }
}

/// Some rows of a group that include those of `ranks`, in `keyed`, and before them how many lesser ones are left out.
///
/// Where the ranks lie near an end, a sample gives a bound that most rows fail, with no branch.
fn candidates<'a, K: Copy>(
    group: &[u32],
    ranks: Straddle<u64>,
    key: impl Fn(u32) -> K,
    compare: impl Fn(&K, &K) -> Ordering,
    keyed: &'a mut Vec<(K, u32)>,
) -> (usize, &'a mut [(K, u32)]) {
    const SAMPLE: usize = 48;
    /// The bound is this many sampled rows further from the end than the ranks are expected to be.
    const MARGIN: usize = 4;
    let is_high = ranks.below as usize >= group.len() / 2;
    let needed = if is_high { group.len() - ranks.below as usize } else { ranks.above as usize + 1 };
    let from_end = |a: &K, b: &K| if is_high { compare(b, a) } else { compare(a, b) };
    if group.len() >= 8 * SAMPLE && needed <= group.len() / 6 {
        let mut sample: [K; SAMPLE] = std::array::from_fn(|at| key(group[at * (group.len() / SAMPLE)]));
        let bound = *sample.select_nth_unstable_by(needed * SAMPLE / group.len() + MARGIN, from_end).1;
        keyed.resize(group.len(), (bound, 0));
        let (slots, mut kept) = (&mut keyed[..], 0);
        for &row in group {
            let key = key(row);
            slots[kept] = (key, row);
            kept += usize::from(from_end(&key, &bound).is_le());
        }
        if kept >= needed {
            return (if is_high { group.len() - kept } else { 0 }, &mut keyed[..kept]);
        }
    }
    keyed.clear();
    keyed.extend(group.iter().map(|&row| (key(row), row)));
    (0, keyed)
}

/// The row of the item that covers `rank`, where each item in ascending order covers as many ranks as it weighs.
fn select_weighted<K: Copy>(
    mut items: &mut [(K, u32)],
    mut rank: u64,
    compare: impl Fn(&(K, u32), &(K, u32)) -> Ordering + Copy,
    weight: impl Fn(&(K, u32)) -> u64,
) -> Option<u32> {
    while !items.is_empty() {
        let (lesser, middle, greater) = items.select_nth_unstable_by(items.len() / 2, compare);
        let before = lesser.iter().map(&weight).fold(0, u64::saturating_add);
        match rank.checked_sub(before) {
            None => items = lesser,
            Some(beyond) if beyond < weight(middle) => return Some(middle.1),
            Some(beyond) => (items, rank) = (greater, beyond - weight(middle)),
        }
    }
    None
}

/// The integer that lies `part` of the way from one to another. Rounds toward zero, as DuckDB does.
fn between(below: impl Into<i128>, above: impl Into<i128>, part: f64) -> i128 {
    let (below, above) = (below.into(), above.into());
    let step = above.abs_diff(below) as f64 * part;
    let floor = below.saturating_add_unsigned(step as u128).min(above);
    floor + i128::from(floor < 0 && step.fract() > 0.0)
}

impl AggregateFunction for Quantile {
    fn name(&self) -> &str {
        if self.is_continuous { "quantile_cont" } else { "quantile_disc" }
    }

    fn state(&self, call: &Aggregate) -> Result<State> {
        Ok(State::AllRows { value: call.args[0].clone(), order: Vec::new(), function: Arc::new(*self) })
    }

    fn traits(&self) -> AggregateTraits {
        AggregateTraits {
            picks_a_value: !self.is_continuous,
            has_value_for_any_row: true,
            keeps_units: true,
            device_form: (self.is_continuous && self.fraction == 0.5).then_some(Primitive::Median),
            ..AggregateTraits::default()
        }
    }
}

impl Holistic for Quantile {
    fn finish(&self, rows: &GroupedRows) -> Result<ArrayRef> {
        self.results(rows.values, &with_keys(rows.values, Selection(*self, rows))?)
    }

    fn takes_weights(&self) -> bool {
        true
    }

    fn shortcut(&self) -> Option<Shortcut> {
        Some(Shortcut::Quantile(*self))
    }
}

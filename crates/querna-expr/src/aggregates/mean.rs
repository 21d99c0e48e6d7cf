//! Means, of numbers and of times.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use querna_time::{DAY, INFINITE_TIMESTAMP, Interval};

use super::function::the_value;
use super::sum::{EXACT, Sum, roomy_sum, summable, sums};
use super::{Aggregate, AggregateFunction, AggregateTraits, Entry, Formula, Mergeable, Primitive, Splitter, State};
use crate::Type::{self, Float64, Int64};
use crate::cast::{divide_rounding, long_quotient, narrow, widen};
use crate::coerce::digits;
use crate::function::{Call, cost, define};
use crate::types::storage;
use crate::{Column, Expr, Result, lanes, time};

pub(super) const ENTRIES: &[Entry] =
    &[
        define("avg mean", "x", "The mean of numbers, dates, times, timestamps or intervals.", |call| {
            match &call.args[..] {
                [value] if value.data_type.has_date() => mean_moment(value),
                [value] if matches!(value.data_type, Type::Time(_)) => Formula::of(|parts| {
                    let on_first_day =
                        Expr::call("+", vec![Expr::call("make_date", vec![Expr::literal(0)])?, value.clone()])?;
                    parts.add("avg", vec![on_first_day], None)?.cast(Type::TIME)
                }),
                [value] if value.data_type == Type::Interval => mean_interval(value),
                _ => Formula::plain(Mean, summable(call)?, Float64),
            }
        }),
        define(
            "decimal_average",
            "decimal",
            "The mean in the type of the values, with halves to the even digit.",
            |call| {
                let Type::Decimal(..) = call.type_of(0) else { return Err(call.mismatch()) };
                let [value] = call.into_args()?;
                decimal_mean(&value)
            },
        ),
        define("geomean geometric_mean", "number", "The geometric mean.", |call| {
            let logarithm = Expr::call("ln", call.takes(&[Float64])?.args)?;
            Formula::of(|parts| Expr::call("exp", vec![parts.add("avg", vec![logarithm], None)?]))
        }),
        define("weighted_avg wavg", "number, weight", "The weighted mean.", |call| {
            let [value, weight] = call.takes(&[Float64, Float64])?.into_args()?;
            Formula::of(|parts| {
                let total = parts.add("sum", vec![Expr::call("*", vec![value.clone(), weight.clone()])?], None)?;
                Expr::call("/", vec![total, parts.add("sum", vec![weight], Some(&value))?])
            })
        }),
    ];

struct Mean;

impl AggregateFunction for Mean {
    fn name(&self) -> &str {
        "avg"
    }

    fn state(&self, call: &Aggregate) -> Result<State> {
        let scale = if let Type::Decimal(_, scale) = call.args[0].data_type { scale } else { 0 };
        let finish = Arc::new(move |sums: &Column, counts: &[i64]| means(sums, counts, scale));
        Ok(State::Mergeable(Mergeable { finish, needs_counts: true, ..sums(call) }))
    }

    fn traits(&self) -> AggregateTraits {
        AggregateTraits {
            has_value_for_any_row: true,
            keeps_units: true,
            device_form: Some(Primitive::Mean),
            ..AggregateTraits::default()
        }
    }

    fn of_one_row(&self, call: &Aggregate) -> Option<Expr> {
        the_value(call)
    }

    fn split(&self, call: &Aggregate, splitter: &mut dyn Splitter) -> Option<Expr> {
        let total = splitter.stage(roomy_sum(call)?, Arc::new(Sum));
        let count = splitter.stage(call.counted(), Arc::new(Sum));
        quotient(total, count).ok()
    }

    fn in_sequence(&self) -> Option<&'static str> {
        Some("list_avg")
    }
}

/// The means of values that have `scale` digits after the point.
fn means(sums: &Column, counts: &[i64], scale: i8) -> Result<ArrayRef> {
    let (sums, unit) = (sums.to_array()?, 10_f64.powi(scale.into()));
    let doubles = storage::<f64>(&cast(&sums, &DataType::Float64)?);
    let mut means: Vec<_> =
        lanes::zip(&doubles, &lanes::map(counts, |count| count as f64), counts.len(), |sum, count| {
            sum / (count * unit)
        });
    // An integer this large may have lost digits in becoming a double, so that its quotient was rounded twice.
    let is_rounded = |sum: f64| sum.abs() >= (1_u64 << f64::MANTISSA_DIGITS) as f64;
    if !sums.data_type().is_floating() && doubles.iter().copied().any(is_rounded) {
        let totals = cast(&sums, &EXACT)?;
        let stored = storage::<i128>(&totals);
        for group in (0..means.len()).filter(|&group| is_rounded(doubles[group]) && totals.is_valid(group)) {
            means[group] = exact_mean(stored[group], counts[group] as u64, scale).unwrap_or(means[group]);
        }
    }
    Ok(Arc::new(Float64Array::from(means)))
}

/// The double nearest to the mean, for a total that a double may not hold. `None` where one division does as well, or
/// the divisor has over 72 bits.
fn exact_mean(total: i128, count: u64, scale: i8) -> Option<f64> {
    if total.unsigned_abs() < 1 << f64::MANTISSA_DIGITS {
        return None;
    }
    let divisor = 5_u128.checked_pow(scale.try_into().ok()?)?.checked_mul(count.into())?;
    (1..1 << 72).contains(&divisor).then(|| long_quotient(total, divisor, scale))
}

/// What `avg` gives, to the last digit, from the `sum` and the `count` of its values.
fn quotient(total: Expr, count: Expr) -> Result<Expr> {
    let Some((_, scale)) = digits(&total.data_type) else {
        return Expr::call("/", vec![total.cast(Float64)?, count.cast(Float64)?]);
    };
    let call = Call::new("mean", "total, count", vec![total, count.coerce(&Int64)?]);
    call.costs(cost::SCALAR).returns(Float64, move |args| {
        let (totals, count, unit) = (args.expanded(0)?, args.get::<i64>(1), 10_f64.powi(scale));
        let totals = widen::<i128>(&totals)?;
        let plain = |row: usize| {
            let total = i64::try_from(totals[row]).map_or_else(|_| totals[row] as f64, |total| total as f64);
            total / (count(row) as f64 * unit)
        };
        args.each(|row| Ok(exact_mean(totals[row], count(row) as u64, scale as i8).unwrap_or_else(|| plain(row))))
    })
}

fn decimal_mean(value: &Expr) -> Result<Formula> {
    Formula::of(|parts| {
        let totals = vec![parts.add("sum", vec![value.clone()], None)?, parts.add("count", vec![value.clone()], None)?];
        Call::new("decimal_mean", "total, count", totals).returns(value.data_type.clone(), |args| {
            let mean = |row| {
                let (total, count) = (args.get::<i128>(0)(row), i128::from(args.get::<i64>(1)(row).max(1)));
                let (below, rest) = (total.div_euclid(count), total.rem_euclid(count));
                below + i128::from(2 * rest + (below & 1) > count)
            };
            narrow((0..args.rows).map(mean).collect(), args.data_type, args.nulls.clone())
        })
    })
}

/// In integers, since a DOUBLE has no digits for the microseconds of a distant year.
fn mean_moment(value: &Expr) -> Result<Formula> {
    let data_type = value.data_type.in_microseconds();
    // An infinite time outweighs billions of others.
    let weighed =
        |micros: i64| i128::from(micros) << if micros.unsigned_abs() == INFINITE_TIMESTAMP as u64 { 32 } else { 0 };
    let micros = Call::new("weighed_microseconds", "x", vec![value.clone().coerce(&data_type)?])
        .returns(Type::HugeInt, move |args| args.map(weighed))?;
    Formula::of(|parts| {
        let totals = vec![parts.add("sum", vec![micros], None)?, parts.add("count", vec![value.clone()], None)?];
        Call::new("mean_time", "microseconds, count", totals).returns(data_type, |args| {
            let (total, count) = (args.get::<i128>(0), args.get::<i64>(1));
            let (mean, infinity) =
                (|row| divide_rounding(total(row), count(row).max(1).into()), i128::from(INFINITE_TIMESTAMP));
            args.each(|row| Ok(mean(row).clamp(-infinity, infinity) as i64))
        })
    })
}

/// What does not divide among the months goes to the days, and from those to the time.
fn mean_interval(value: &Expr) -> Result<Formula> {
    Formula::of(|parts| {
        let mut totals = Vec::new();
        let fields = |Interval { months, days, micros }| [months, days, micros];
        for (index, name) in ["interval_months", "interval_days", "interval_microseconds"].into_iter().enumerate() {
            let part = Call::new(name, "x", vec![value.clone()])
                .returns(Int64, move |args| args.map(|stored| fields(time::interval(stored))[index]))?;
            totals.push(parts.add("sum", vec![part.coerce(&Type::HugeInt)?], None)?);
        }
        totals.push(parts.add("count", vec![value.clone()], None)?);
        Call::new("mean_interval", "months, days, microseconds, count", totals).returns(Type::Interval, |args| {
            args.each_or_null(|row| {
                let (total, count) = (|part| args.get::<i128>(part)(row), i128::from(args.get::<i64>(3)(row)).max(1));
                let days = total(1) + total(0) % count * 30;
                let micros = total(2) + days % count * i128::from(DAY);
                let [months, days, micros] = [total(0), days, micros].map(|total| (total / count) as i64);
                Ok(time::stored(Interval { months, days, micros }))
            })
        })
    })
}

//! Aggregates that are expressions over other aggregates, and so need no accumulator of their own.

use querna_time::{DAY, INFINITE_TIMESTAMP, Interval};

use crate::Type::{self, Float64, Int64};
use crate::cast::divide_rounding;
use crate::function::{Call, Definition, define};
use crate::types::DECIMAL_DIGITS;
use crate::{Aggregate, AggregateFunction, Comparison, Error, Expr, Op, Result, Scalar, SortKey, Symbol, time};

/// What the name of an aggregate stands for: one or more calls, and an expression over their results.
pub struct Formula {
    /// The calls, with the symbols by which the value reads them.
    pub parts: Vec<(Symbol, Aggregate)>,
    /// The result.
    pub value: Expr,
}

pub(crate) const FORMULAS: &[Definition<Formula>] = &[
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
    define("regr_count", "y, x", "The number of rows that have both.", |call| {
        regression(call, |parts, y, x| parts.add("count", vec![x.clone()], Some(y)))
    }),
    define("regr_slope", "y, x", "The slope of the line of least squares.", |call| regression(call, slope)),
    define("regr_intercept", "y, x", "Where that line meets `x = 0`.", |call| {
        regression(call, |parts, y, x| {
            let rise = Expr::call("*", vec![slope(parts, y, x)?, parts.add("avg", vec![x.clone()], Some(y))?])?;
            let intercept = Expr::call("-", vec![parts.add("avg", vec![y.clone()], Some(x))?, rise])?;
            Expr::case(vec![(varies(parts, x, y)?, intercept)], None)
        })
    }),
    define("regr_r2", "y, x", "The share of the variance of `y` that the line explains.", |call| {
        regression(call, |parts, y, x| {
            let squared =
                Expr::call("pow", vec![parts.add("corr", vec![y.clone(), x.clone()], None)?, Expr::literal(2)])?;
            let share = Expr::case(vec![(varies(parts, y, x)?, squared)], Some(Expr::literal(1.0)))?;
            Expr::case(vec![(varies(parts, x, y)?, share)], None)
        })
    }),
];

impl Formula {
    /// A call of the aggregate with this name, or `None` if there is none. `count(*)` has no arguments.
    pub fn call(name: &str, args: Vec<Expr>) -> Result<Option<Self>> {
        if let Some(definition) = FORMULAS.iter().find(|definition| definition.is_named(name)) {
            return definition.call(args).map(Some);
        }
        let formula = match (name, &args[..]) {
            ("min" | "max", [value, count]) => best(value, value, name == "max", count),
            ("arg_min" | "argmin" | "min_by", [value, by, count]) => best(value, by, false, count),
            ("arg_max" | "argmax" | "max_by", [value, by, count]) => best(value, by, true, count),
            ("avg" | "mean", [value]) if value.data_type.has_date() => mean_moment(value),
            ("avg" | "mean", [value]) if value.data_type == Type::Interval => mean_interval(value),
            (_, [value, fractions])
                if fractions.data_type.is_list() && (name.contains("quantile") || name.starts_with("percentile")) =>
            {
                quantiles(name, value, fractions)
            }
            ("median" | "quantile_cont" | "percentile_cont", [value, rest @ ..])
                if value.data_type == Type::Interval =>
            {
                interval_quantile(name, value, rest)
            }
            _ => return Aggregate::call(name, args)?.map(|call| Self::of(|parts| Ok(parts.push(call)))).transpose(),
        };
        formula.map(Some)
    }

    /// The call, if the result is that of one call as it is.
    pub fn as_plain(&mut self) -> Option<&mut Aggregate> {
        self.value.as_column().and(self.parts.first_mut()).map(|(_, call)| call).filter(|call| call.filter.is_none())
    }

    /// Puts the rows in order for each call whose result depends on that.
    pub fn order_by(&mut self, keys: &[SortKey]) {
        use AggregateFunction::{AnyValue, ArgMax, ArgMin, First, Last, List, Mode, StringAgg};
        for (_, call) in &mut self.parts {
            if matches!(call.function, AnyValue | ArgMax | ArgMin | First | Last | List | Mode | StringAgg) {
                call.order.extend_from_slice(keys);
            }
        }
    }

    /// Makes a sum or mean of floats add them one by one, so that their order settles how it is rounded.
    pub fn in_sequence(mut self) -> Result<Self> {
        let Some(call) = self.as_plain().filter(|call| call.args.iter().any(|arg| arg.data_type.is_floating())) else {
            return Ok(self);
        };
        let summary = match call.function {
            AggregateFunction::Sum => "list_sum",
            AggregateFunction::Avg => "list_avg",
            _ => return Ok(self),
        };
        let list = Aggregate { distinct: call.distinct, ..named("list", call.args.clone())? };
        Self::of(|parts| Expr::call(summary, vec![parts.push(list)]))
    }

    /// Leaves out the rows in which `condition` is not true.
    pub fn filter(&mut self, condition: &Expr) {
        for (_, call) in &mut self.parts {
            call.filter = Some(Expr::all(call.filter.take().into_iter().chain([condition.clone()])));
        }
    }

    /// The result, given the column that `compute` makes of each call.
    pub fn with<E>(mut self, mut compute: impl FnMut(Aggregate) -> Result<Expr, E>) -> Result<Expr, E> {
        let columns = self.parts.into_iter().map(|(symbol, call)| Ok((symbol, compute(call)?)));
        let columns: hashbrown::HashMap<_, _> = columns.collect::<Result<_, E>>()?;
        self.value.replace(&mut |node| columns.get(node.as_column()?).cloned());
        Ok(self.value)
    }

    fn of(value: impl FnOnce(&mut Parts) -> Result<Expr>) -> Result<Self> {
        let mut parts = Parts(Vec::new());
        Ok(Self { value: value(&mut parts)?, parts: parts.0 })
    }
}

struct Parts(Vec<(Symbol, Aggregate)>);

impl Parts {
    fn push(&mut self, call: Aggregate) -> Expr {
        let symbol = Symbol::new("", call.data_type.clone());
        self.0.push((symbol.clone(), call));
        Expr::column(&symbol)
    }

    /// A call on the rows in which `required` is not NULL.
    fn add(&mut self, name: &str, args: Vec<Expr>, required: Option<&Expr>) -> Result<Expr> {
        Ok(self.push(Aggregate { filter: required.map(is_present), ..named(name, args)? }))
    }
}

fn named(name: &str, args: Vec<Expr>) -> Result<Aggregate> {
    Aggregate::call(name, args)?.ok_or_else(|| Error::Type(format!("there is no aggregate named {name}")))
}

fn is_present(value: &Expr) -> Expr {
    Expr::boolean(Op::Not, vec![Expr::boolean(Op::IsNull, vec![value.clone()])])
}

fn regression(call: Call, value: fn(&mut Parts, &Expr, &Expr) -> Result<Expr>) -> Result<Formula> {
    let [y, x] = call.takes(&[Float64, Float64])?.into_args()?;
    Formula::of(|parts| value(parts, &y, &x))
}

fn slope(parts: &mut Parts, y: &Expr, x: &Expr) -> Result<Expr> {
    let covariance = parts.add("covar_pop", vec![y.clone(), x.clone()], None)?;
    Expr::call("/", vec![covariance, parts.add("var_pop", vec![x.clone()], Some(y))?])
}

/// Whether `value` varies among the rows that have `other`.
fn varies(parts: &mut Parts, value: &Expr, other: &Expr) -> Result<Expr> {
    Expr::compare(Comparison::NotEqual, parts.add("var_pop", vec![value.clone()], Some(other))?, Expr::literal(0.0))
}

/// A list of `value` in the `count` rows where `by` is least or greatest.
fn best(value: &Expr, by: &Expr, descending: bool, count: &Expr) -> Result<Formula> {
    let count = count.constant().filter(|count| count.data_type().is_integer() && count.stored_integer() > Some(0));
    let count = count.ok_or_else(|| Error::Type("the number of values to keep must be a positive constant".into()))?;
    let (filter, order) =
        (Expr::all([value, by].map(is_present)), SortKey { expr: by.clone(), descending, nulls_first: false });
    let all = Aggregate { filter: Some(filter), order: vec![order], ..named("list", vec![value.clone()])? };
    Formula::of(|parts| Expr::call("list_slice", vec![parts.push(all), Expr::literal(1), Expr::literal(count)]))
}

fn quantiles(name: &str, value: &Expr, fractions: &Expr) -> Result<Formula> {
    /// Each has a copy of the argument.
    const MOST: usize = 1001;
    let fractions = fractions.clone().coerce(&Type::list(&Float64))?.constant();
    let fractions = fractions.map(|list| crate::Lists::of(list.array())).transpose()?.map(|lists| lists.items);
    let fractions = fractions.filter(|items| (1..=MOST).contains(&items.len()));
    let fractions = fractions.ok_or_else(|| Error::Type(format!("{name} takes 1 to {MOST} constant fractions")))?;
    Formula::of(|parts| {
        let each = |index| parts.add(name, vec![value.clone(), Expr::literal(Scalar::at(&fractions, index))], None);
        let each = (0..fractions.len()).map(each).collect::<Result<Vec<_>>>()?;
        Expr::case(vec![(is_present(&each[0]), Expr::call("list_value", each)?)], None)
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

/// Interpolates between lengths, in which a month is 30 days.
fn interval_quantile(name: &str, value: &Expr, rest: &[Expr]) -> Result<Formula> {
    let length = Call::new("interval_length", "x", vec![value.clone()])
        .returns(Type::Decimal(DECIMAL_DIGITS, 0), |args| args.map(|value| time::interval(value).span()))?;
    Formula::of(|parts| {
        let quantile = parts.add(name, [&[length], rest].concat(), None)?;
        Call::new("of_length", "x", vec![quantile]).fallible().returns(Type::Interval, |args| {
            args.each(|row| {
                let (length, day) = (args.get::<i128>(0)(row), i128::from(DAY));
                let interval =
                    time::stored(Interval { months: 0, days: (length / day) as i64, micros: (length % day) as i64 });
                interval.ok_or_else(|| Error::Overflow("a quantile of intervals".into()))
            })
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

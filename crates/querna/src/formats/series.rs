//! `range` and `generate_series`, of integers or of timestamps.

use arrow::array::AsArray;
use arrow::datatypes::IntervalMonthDayNanoType;
use querna_expr::{Error, Expr, Scalar, Symbol, Type};
use querna_plan::Plan;
use querna_source::{OptionValue, Options, Result};

use super::Arguments;

const MICROSECONDS_PER_DAY: i128 = 86_400_000_000;

/// Steps of months are listed while the query is bound. This many cover over 8,000 years.
const MOST_MONTH_STEPS: usize = 100_000;

/// `range` leaves its last value out, and `generate_series` has it.
pub(super) fn series(Arguments { function, positional, options, .. }: Arguments, inclusive: bool) -> Result<Plan> {
    options.finish(function)?;
    let series = Series { function, inclusive };
    if let [OptionValue::Scalar(start), OptionValue::Scalar(stop), OptionValue::Scalar(step)] = &positional[..]
        && *step.data_type() == Type::Interval
    {
        return series.of_timestamps(start, stop, step);
    }
    let integers = Options::new().with("bounds", OptionValue::List(positional)).integers("bounds");
    let numbers = match integers.ok().flatten().as_deref() {
        Some(&[stop]) => series.of_integers(0, stop, 1),
        Some(&[start, stop]) => series.of_integers(start, stop, 1),
        Some(&[start, stop, step]) => series.of_integers(start, stop, step),
        _ => Err(series.misused()),
    };
    series.with_column(numbers?, Ok)
}

struct Series {
    function: &'static str,
    inclusive: bool,
}

impl Series {
    fn misused(&self) -> querna_source::Error {
        let usage = "the integers ([start,] stop [, step]), or two timestamps and an interval that goes one way";
        Error::Type(format!("{} takes {usage}", self.function)).into()
    }

    fn of_integers(&self, start: i64, stop: i64, step: i64) -> Result<Plan> {
        let overflow = || Error::Overflow(format!("the end of {}", self.function));
        let stop = stop.checked_add(if self.inclusive { step.signum() } else { 0 }).ok_or_else(overflow)?;
        Ok(Plan::scan(querna_storage::range(start, stop, step)?))
    }

    /// Replaces a plan's one column with a function of it, named after the table function.
    fn with_column(&self, plan: Plan, value: impl FnOnce(Expr) -> querna_expr::Result<Expr>) -> Result<Plan> {
        let value = value(Expr::column(&plan.output()[0]))?;
        Ok(plan.project(vec![(Symbol::new(self.function, value.data_type.clone()), value)]))
    }

    fn of_timestamps(&self, start: &Scalar, stop: &Scalar, step: &Scalar) -> Result<Plan> {
        let types = || [start, stop].into_iter().map(Scalar::data_type);
        let in_calendar = types().find(|given| matches!(given, Type::CalendarTime(_)));
        let data_type = match in_calendar {
            Some(given) => given.clone(),
            None if types().any(|given| matches!(given, Type::Timestamp(_, Some(_)))) => Type::session_instant(),
            None => Type::TIMESTAMP,
        };
        let counted = &data_type;
        let instant = |value: &Scalar| Expr::literal(value.clone()).cast(counted)?.evaluate_constant();
        let microseconds =
            |value: Option<i128>| value.and_then(|value| i64::try_from(value).ok()).ok_or_else(|| self.misused());
        let (mut next, stop) = (instant(start)?, microseconds(instant(stop)?.stored_integer())?);
        let interval = step.array().as_primitive::<IntervalMonthDayNanoType>().iter().next().flatten();
        let interval = interval.ok_or_else(|| self.misused())?;
        let fixed = i128::from(interval.days) * MICROSECONDS_PER_DAY + i128::from(interval.nanoseconds / 1000);
        if interval.months == 0 && (interval.days == 0 || data_type.zone().is_none()) {
            let numbers = self.of_integers(microseconds(next.stored_integer())?, stop, microseconds(Some(fixed))?)?;
            return self.with_column(numbers, |number| match in_calendar {
                Some(_) => Ok(Expr::custom("from_microseconds", vec![number], counted, |args, _| Ok(args[0].clone()))),
                None if data_type.is_instant() => Expr::call("make_timestamptz", vec![number]),
                None => Expr::call("make_timestamp", vec![number]),
            });
        }
        if fixed * i128::from(interval.months) < 0 {
            return Err(self.misused());
        }

        // Months differ in length, as do the days of a zone, so each value follows from the one before.
        let (past, mut rows) = ((i128::from(interval.months) + fixed).cmp(&0), Vec::new());
        loop {
            let side = microseconds(next.stored_integer())?.cmp(&stop);
            if side == past || side.is_eq() && !self.inclusive {
                let columns = vec![Symbol::new(self.function, counted)];
                return Ok(Plan::Values { columns, rows });
            }
            if rows.len() == MOST_MONTH_STEPS {
                return Err(
                    Error::Unsupported(format!("a series of over {MOST_MONTH_STEPS} steps of the calendar")).into()
                );
            }
            rows.push(vec![Expr::literal(next.clone())]);
            next = Expr::call("+", vec![Expr::literal(next), Expr::literal(step.clone())])?.evaluate_constant()?;
        }
    }
}

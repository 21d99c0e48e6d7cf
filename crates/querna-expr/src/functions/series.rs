//! Lists of evenly spaced integers or timestamps.

use std::sync::Arc;

use arrow::array::Int64Array;

use super::lists::{assemble, too_many};
use crate::Type::{self, Int64};
use crate::function::{Call, Definition, define};
use crate::{Error, Expr, Result, time, types};

pub(super) const FUNCTIONS: &[Definition] = &[
    define(
        "range",
        "[start, ]stop[, step]",
        "The integers from `start`, or 0, up to `stop`. With an interval as `step`, timestamps.",
        |call| series(call, false),
    ),
    define("generate_series", "[start, ]stop[, step]", "Like `range`, with `stop` included.", |call| {
        series(call, true)
    }),
];

/// The most items in the series of one batch: 2 GiB of them.
pub(super) const MOST_IN_SERIES: usize = 1 << 28;

fn series(call: Call, includes_stop: bool) -> Result<Expr> {
    if call.type_of(2).is_interval() || call.type_of(0).has_date() {
        return moments(call, includes_stop);
    }
    call.takes_up_to(1, &[Int64, Int64, Int64])?.fallible().widens().returns(Type::list(&Int64), move |args| {
        let (mut items, mut ends) = (Vec::new(), Vec::with_capacity(args.rows));
        for row in 0..args.rows {
            let arg = |position| i128::from(args.get::<i64>(position)(row));
            let (start, stop) = if args.len() == 1 { (0, arg(0)) } else { (arg(0), arg(1)) };
            let step = if args.len() == 3 { arg(2) } else { 1 };
            if args.is_valid(row) && step != 0 {
                let count = ((stop - start) * step.signum() - i128::from(!includes_stop)).div_euclid(step.abs()) + 1;
                if count + items.len() as i128 > MOST_IN_SERIES as i128 {
                    return Err(too_many(count as u128 + items.len() as u128));
                }
                items.extend((0..count).map(|steps| (start + steps * step) as i64));
            }
            ends.push(items.len());
        }
        assemble(args, ends, Arc::new(Int64Array::from(items)))
    })
}

/// Each timestamp is one step from the one before, so a day of the month that was cut short stays so.
fn moments(call: Call, includes_stop: bool) -> Result<Expr> {
    let moment = call.type_of(usize::from(call.type_of(1).is_instant())).in_microseconds();
    let (calendar, zone) = (moment.calendar(), moment.zone());
    let call = call.takes(&[moment.clone(), moment.clone(), Type::Interval])?.fallible();
    call.widens().returns(Type::list(&moment), move |args| {
        if time::first_infinite(args).is_some() {
            return Err(Error::Value("a series cannot start or end at infinity".into()));
        }
        let (mut items, mut ends) = (Vec::new(), Vec::with_capacity(args.rows));
        for row in 0..args.rows {
            let (start, stop, step) = (args.get::<i64>(0)(row), args.get::<i64>(1)(row), args.get(2)(row));
            let step = time::interval(step);
            let span = step.span();
            if args.is_valid(row) && span != 0 {
                if [step.months, step.days, step.micros].iter().any(|&part| i128::from(part.signum()) == -span.signum())
                {
                    return Err(Error::Value("the step of a series cannot mix positive and negative parts".into()));
                }
                let count = (i128::from(stop) - i128::from(start)) / span + items.len() as i128;
                if count > MOST_IN_SERIES as i128 {
                    return Err(too_many(count as u128));
                }
                let is_within = |&at: &i64| if at == stop { includes_stop } else { (at < stop) == (span > 0) };
                let next =
                    |&at: &i64| zone.as_ref().map_or_else(|| calendar.shift(at, step), |zone| zone.shift(at, step));
                items.extend(std::iter::successors(Some(start), next).take_while(is_within));
            }
            ends.push(items.len());
        }
        assemble(args, ends, types::from_storage(&moment.physical(), items, None)?)
    })
}

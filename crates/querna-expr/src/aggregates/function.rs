//! What an aggregate function says of itself.

use std::fmt;
use std::sync::Arc;

use super::{Aggregate, State};
use crate::ranges::IntegerRange;
use crate::{Expr, Result, Scalar};

/// An aggregate function. Only its name and state are needed: all else lets rewrites save work, and defaults to
/// promising nothing.
pub trait AggregateFunction: Send + Sync {
    /// Its main name in SQL. Calls with the same name and arguments count as equal.
    fn name(&self) -> &str;

    /// What `call` keeps of a group's rows.
    fn state(&self, call: &Aggregate) -> Result<State>;

    /// What may be assumed of it.
    fn traits(&self) -> AggregateTraits {
        AggregateTraits::default()
    }

    /// Its result for no rows, unless that is NULL.
    fn of_no_rows(&self) -> Option<Scalar> {
        None
    }

    /// Its result for a group of one row, as an expression over that row. The call's filter is not its concern.
    fn of_one_row(&self, _call: &Aggregate) -> Option<Expr> {
        None
    }

    /// Its result from aggregates over parts of the group, for a call with no `DISTINCT` or `ORDER BY`.
    fn split(&self, _call: &Aggregate, _splitter: &mut dyn Splitter) -> Option<Expr> {
        None
    }

    /// Whether the result may not fit its type, for as many rows as any table has.
    fn may_overflow(&self, _call: &Aggregate, _range_of: &dyn Fn(&Expr) -> Option<IntegerRange>) -> bool {
        false
    }

    /// The scalar function that gives its result from a list, taking the items one by one. With that, an `ORDER BY`
    /// in the call settles how floats are rounded.
    fn in_sequence(&self) -> Option<&'static str> {
        None
    }
}

impl fmt::Debug for dyn AggregateFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// What rewrites and the executor may assume of an aggregate function.
#[derive(Clone, Copy, Debug, Default)]
pub struct AggregateTraits {
    /// It takes rows in which an argument is NULL. Others skip those.
    pub sees_nulls: bool,
    /// The order of the rows can change the result, so the call's `ORDER BY` is kept.
    pub depends_on_order: bool,
    /// A row that comes again changes nothing, so `DISTINCT` is idle.
    pub ignores_repeats: bool,
    /// More rows of zero change nothing, once there is one.
    pub ignores_zeros: bool,
    /// The result grows with every copy of a row, so it is wrong over rows that a table merely repeats.
    pub adds_up_rows: bool,
    /// The result is the number of rows that are not skipped, whatever their values.
    pub counts_rows: bool,
    /// The result is one of the values of the first argument, and so within their bounds.
    pub picks_a_value: bool,
    /// One row with no NULL argument is enough for a result that is not NULL.
    pub has_value_for_any_row: bool,
    /// The result is measured in the units of the first argument.
    pub keeps_units: bool,
    /// The reduction that it is, if a device can compute it.
    pub device_form: Option<Primitive>,
}

/// The reductions that devices have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Primitive {
    /// The number of values.
    Count,
    /// Their total.
    Sum,
    /// Their total over their number.
    Mean,
    /// The least.
    Min,
    /// The greatest.
    Max,
    /// Any of them.
    Any,
    /// The middle one, or the mean of the middle two.
    Median,
    /// The sample standard deviation.
    Deviation,
    /// Pearson's correlation of two arguments.
    Correlation,
}

/// Builds an aggregation in two stages: one on parts of a group, and one that combines the parts.
pub trait Splitter {
    /// Adds `partial` to the first stage, and gives `combine` of its results, in the same type.
    fn stage(&mut self, partial: Aggregate, combine: Arc<dyn AggregateFunction>) -> Expr;

    /// Bounds on the stored integers of a value, in the rows of the first stage.
    fn range_of(&self, value: &Expr) -> Option<IntegerRange>;
}

/// The first argument in the type of the result, which is what many aggregates make of a single row.
pub(super) fn the_value(call: &Aggregate) -> Option<Expr> {
    call.args.first()?.clone().cast(&call.data_type).ok()
}

//! Accumulators. They know groups only by number, and meet no row that an aggregate skips.

mod collected;
mod contenders;
mod distinct;
mod extreme;
mod moments;
mod narrow;
mod sum;

use std::ops::Range;

use arrow::array::{Array, make_array};
use arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow::compute::cast;
use arrow::datatypes::{ArrowNativeType, DataType};
use querna_expr::types::storage;
use querna_expr::{Aggregate, AggregateFunction, Batch, Column, Expr, Type};
use querna_source::Result;

pub(crate) use self::collected::between;
pub(super) use self::contenders::Contenders;
pub(super) use self::distinct::Distinct;
pub(super) use self::narrow::Numbered;
pub(crate) use self::sum::total_overflow;
use crate::keys::{Groups, has_interval};

/// A state for each group.
pub(super) trait Accumulator: Send {
    /// Adds rows of arguments. `group_count` is above every group's number.
    fn update(&mut self, groups: &Groups, group_count: usize, args: &Batch) -> Result<()>;

    /// Adds states that [`Self::take`] gave, other than NULL ones.
    fn merge(&mut self, groups: &Groups, group_count: usize, states: &Batch) -> Result<()> {
        self.update(groups, group_count, states)
    }

    /// Each group's state, leaving no groups.
    fn take(&mut self, group_count: usize) -> Result<Column>;
}

#[derive(Clone, PartialEq)]
pub(super) enum Kind {
    Count,
    Sum,
    /// Over floats or what is stored as integers.
    Extreme {
        greatest: bool,
    },
    ExtremeBytes {
        greatest: bool,
    },
    Any,
    Spread,
    JointSpread,
    /// Needs all of a group's rows at once.
    Collected(collected::Call),
}

impl Kind {
    /// The accumulator for a call, the expressions that it reads, and which of those must not be NULL.
    pub(super) fn of(call: &Aggregate) -> Result<(Self, Vec<Expr>, Range<usize>)> {
        use AggregateFunction::*;
        let mut args = call.args.clone();
        let kind = match call.function {
            Count => Self::Count,
            Sum | Avg => Self::Sum,
            Min | Max if !has_interval(&call.data_type.physical()) => {
                if args[0].data_type == Type::Boolean {
                    args = vec![args.remove(0).cast(Type::UInt8)?];
                }
                let greatest = call.function == Max;
                if extreme::is_numeric(&args[0].data_type.physical()) {
                    Self::Extreme { greatest }
                } else {
                    Self::ExtremeBytes { greatest }
                }
            }
            AnyValue if call.order.is_empty() => Self::Any,
            VarSamp | VarPop | StddevSamp | StddevPop => Self::Spread,
            CovarSamp | CovarPop | Corr => Self::JointSpread,
            _ => {
                return collected::Call::of(call).map(|(call, args, required)| (Self::Collected(call), args, required));
            }
        };
        let required = 0..args.len();
        Ok((kind, args, required))
    }

    /// Whether the state of a group with no rows looks like a value, though the result is NULL.
    pub(super) fn has_value_when_empty(&self) -> bool {
        matches!(self, Self::Sum | Self::Extreme { .. })
    }

    pub(super) fn start(&self, types: &[DataType]) -> Result<Box<dyn Accumulator>> {
        Ok(match self {
            Self::Count => Box::new(sum::Count::default()),
            Self::Sum => sum::start(&types[0]),
            Self::Extreme { greatest } => extreme::start(&types[0], *greatest)?,
            Self::ExtremeBytes { greatest } => Box::new(extreme::Bytes::new(&types[0], *greatest)?),
            Self::Any => Box::new(extreme::Any::new(&types[0])),
            Self::Spread => Box::new(moments::Moments::<1>::default()),
            Self::JointSpread => Box::new(moments::Moments::<2>::default()),
            Self::Collected(call) => Box::new(collected::Collected::new(call, types)),
        })
    }
}

/// A call's results, from its accumulator's states and, if it needs them, the counts of its rows.
pub(super) fn finish(
    function: AggregateFunction,
    argument_type: &Type,
    result_type: &Type,
    states: &Column,
    counts: Option<&Column>,
) -> Result<Column> {
    use AggregateFunction::*;
    let counts = counts.map(values::<i64>).transpose()?;
    let results = match (function, &counts) {
        (Sum, _) => sum::total(states, result_type)?,
        (Avg, Some(counts)) => sum::mean(states, counts, argument_type)?,
        (Min | Max, _) => cast(&states.to_array()?, &result_type.physical())?,
        (VarSamp | VarPop | StddevSamp | StddevPop | CovarSamp | CovarPop | Corr, _) => {
            moments::finish(function, states)?
        }
        _ => return Ok(states.clone()),
    };
    let Some(counts) = counts.filter(|counts| counts.contains(&0)) else { return Ok(Column::Flat(results)) };
    let nulls = NullBuffer::new(BooleanBuffer::collect_bool(counts.len(), |group| counts[group] > 0));
    Ok(Column::Flat(make_array(results.into_data().into_builder().nulls(Some(nulls)).build()?)))
}

/// One value for each row of a fixed-width column.
fn values<T: ArrowNativeType>(column: &Column) -> Result<ScalarBuffer<T>> {
    Ok(storage(&column.to_array()?))
}

/// The states of `group_count` groups, leaving none.
fn take_states<T: Clone>(states: &mut Vec<T>, group_count: usize, empty: T) -> Vec<T> {
    states.resize(group_count, empty);
    std::mem::take(states)
}

//! Runs each kind of [`State`] for many groups. States know groups only by number, and meet no row that a call skips.

mod collected;
mod narrow;
mod one_value;
mod repeated;

use std::sync::Arc;

use arrow::array::UInt32Array;
use arrow::buffer::NullBuffer;
use arrow::datatypes::DataType;
use querna_expr::aggregates::{Accumulator, Choice, Mergeable, Pick, PrefixScan, State};
use querna_expr::{Aggregate, Batch, Column, Expr, SortKey, gather};
use querna_kernels::murmur3::Variant;
use querna_kernels::reduce::Groups;
use querna_source::{ColumnStatistics, Error, Result};

pub(super) use self::collected::CandidateRows;
use self::collected::{Collected, Collection, Outcome};
pub(super) use self::narrow::Numbered;
use self::one_value::{AnyValue, BestValue};
use crate::keys::{Encoder, Grouper, KeyColumn};

/// How a call's state is kept.
#[derive(Clone)]
pub(super) enum Kind {
    /// By the function's own accumulator.
    Own(Mergeable),
    AnyValue,
    /// The least or the greatest value.
    BestValue {
        greatest: bool,
    },
    /// As rows, which cannot be merged.
    Collected(Collection),
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Own(own), Self::Own(other)) => own.name == other.name,
            (Self::AnyValue, Self::AnyValue) => true,
            (Self::BestValue { greatest }, Self::BestValue { greatest: other }) => greatest == other,
            (Self::Collected(own), Self::Collected(other)) => own == other,
            _ => false,
        }
    }
}

impl Kind {
    /// The cheapest way to keep a call's state, and the expressions that it reads.
    pub(super) fn of(call: &Aggregate) -> Result<(Self, Vec<Expr>)> {
        match call.one_value() {
            Some((value, Choice::Any)) => return Ok((Self::AnyValue, vec![value])),
            Some((value, best)) => return Ok((Self::BestValue { greatest: best == Choice::Greatest }, vec![value])),
            None => {}
        }
        let (value, order, outcome) = match call.state()? {
            State::Mergeable(own) => return Ok((Self::Own(own.clone()), own.args)),
            State::OneRow { value, order, pick } => (value, order, Outcome::OneRow { is_last: pick == Pick::Last }),
            State::AllRows { value, order, function } => (value, order, Outcome::AllRows(function)),
        };
        let collection = Collection {
            drops_repeats: call.drops_repeats()
                && matches!(outcome, Outcome::AllRows(_))
                && order.iter().any(|key| key.expr != value),
            depends_on_order: call.traits().depends_on_order || matches!(outcome, Outcome::OneRow { .. }),
            order: order.iter().map(SortKey::options).collect(),
            outcome,
        };
        let args = [value].into_iter().chain(order.into_iter().map(|key| key.expr)).collect();
        Ok((Self::Collected(collection), args))
    }

    pub(super) fn start(&self, types: &[DataType]) -> Result<GroupStates> {
        Ok(match self {
            Self::Own(own) => GroupStates::Own((own.start)()),
            Self::AnyValue => GroupStates::AnyValue(AnyValue::new(&types[0])),
            Self::BestValue { greatest } => GroupStates::BestValue(BestValue::new(&types[0], *greatest)?),
            Self::Collected(collection) => GroupStates::Collected(Collected::new(collection, types)),
        })
    }
}

/// One call's state for each group. Its methods are those of an [`Accumulator`].
pub(super) enum GroupStates {
    Own(Box<dyn Accumulator>),
    AnyValue(AnyValue),
    BestValue(BestValue),
    Collected(Collected),
    /// Passes each group's equal arguments on once. `seen` numbers the combinations of a group and arguments.
    Distinct {
        seen: Box<Grouper>,
        inner: Box<GroupStates>,
    },
}

impl GroupStates {
    pub(super) fn distinct(self, types: &[DataType]) -> Result<Self> {
        let column = |data_type| KeyColumn::new(data_type, ColumnStatistics::default());
        let columns: Vec<_> = [&DataType::UInt32].into_iter().chain(types).map(column).collect();
        let seen = Grouper::new(Encoder::new(&columns, Variant::Standard)?, 0, 0)?;
        Ok(Self::Distinct { seen: Box::new(seen), inner: Box::new(self) })
    }

    pub(super) fn update(&mut self, groups: &Groups, group_count: usize, args: &Batch) -> Result<()> {
        match self {
            Self::Own(own) => Ok(own.update(groups, group_count, args)?),
            Self::AnyValue(any) => any.update(groups, group_count, &args.columns[0]),
            Self::BestValue(best) => best.update(groups, group_count, &args.columns[0]),
            Self::Collected(collected) => collected.update(groups, group_count, args),
            Self::Distinct { seen, inner } => {
                let numbers = Column::Flat(Arc::new(UInt32Array::from(groups.numbers())));
                let is_new = seen.first_sightings(&[&[numbers], &args.columns[..]].concat(), args.rows)?;
                let once_each = Batch::new(args.columns.clone(), args.rows).filter(&is_new)?;
                inner.update(&gather::groups(groups, &is_new), group_count, &once_each)
            }
        }
    }

    pub(super) fn merge(&mut self, groups: &Groups, group_count: usize, states: Batch) -> Result<()> {
        if let Self::Own(own) = self {
            return Ok(own.merge(groups, group_count, &states)?);
        }
        // The state is a value, or NULL for no rows.
        match states.columns[0].nulls().map(NullBuffer::into_inner) {
            None => self.update(groups, group_count, &states),
            Some(kept) => self.update(&gather::groups(groups, &kept), group_count, &states.filter(&kept)?),
        }
    }

    pub(super) fn scan(&mut self, scans: &[PrefixScan], group_count: usize) -> Result<()> {
        match self {
            Self::Own(own) => own.scan(scans, group_count),
            Self::AnyValue(any) => any.scan(scans, group_count),
            Self::BestValue(best) => best.scan(scans, group_count),
            Self::Collected(_) | Self::Distinct { .. } => return Err(Error::internal("these states do not merge")),
        }
        Ok(())
    }

    pub(super) fn take(&mut self, group_count: usize) -> Result<Column> {
        match self {
            Self::Own(own) => Ok(own.take(group_count)?),
            Self::AnyValue(any) => any.take(group_count),
            Self::BestValue(best) => best.take(group_count),
            Self::Collected(collected) => collected.take(group_count),
            Self::Distinct { seen, inner } => {
                seen.take_keys();
                inner.take(group_count)
            }
        }
    }

    pub(super) fn memory_size(&self) -> usize {
        match self {
            Self::Own(own) => own.memory_size(),
            Self::AnyValue(any) => any.memory_size(),
            Self::BestValue(best) => best.memory_size(),
            Self::Collected(collected) => collected.memory_size(),
            Self::Distinct { seen, inner } => seen.memory_size() + inner.memory_size(),
        }
    }
}

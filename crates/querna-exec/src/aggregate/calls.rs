//! Breaks aggregate calls into accumulators that they share, and puts their results together.
//!
//! `sum(x), avg(x), count(*)` over a column with no NULLs needs one sum and one count.

use std::hash::{Hash, Hasher};

mod one_group;
mod sieve;

use arrow::array::{Array, AsArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use querna_expr::{Aggregate, AggregateFunction, Batch, Column, Expr, Numbering, Type, gather};
use querna_source::Result;

pub(super) use self::sieve::Sieve;
use super::accumulator::{self, Accumulator, Distinct, Kind};
use crate::columns::pick;
use crate::keys::Groups;

/// A list of aggregate calls, ready to run.
pub(crate) struct Calls {
    inputs: Vec<Expr>,
    slots: Vec<Slot>,
    outputs: Vec<Output>,
}

/// One accumulator. Numbers are positions in `inputs`.
#[derive(Clone, PartialEq)]
struct Slot {
    kind: Kind,
    args: Vec<usize>,
    /// A row is skipped if one of these is NULL.
    required: Vec<usize>,
    filter: Option<usize>,
    distinct: bool,
}

impl Slot {
    /// The rows that are not skipped, unless that is all of them.
    fn eligible(&self, inputs: &Batch) -> Result<Option<BooleanBuffer>> {
        let nulls = self.required.iter().filter_map(|&arg| inputs.columns[arg].nulls()).map(NullBuffer::into_inner);
        let filter = self.filter.map(|filter| holds(&inputs.columns[filter])).transpose()?;
        Ok(nulls.chain(filter).reduce(|a, b| &a & &b))
    }
}

// The fraction of a quantile is never NaN.
impl Eq for Slot {}

impl Hash for Slot {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.args, &self.required, self.filter).hash(state);
    }
}

struct Output {
    function: AggregateFunction,
    data_type: Type,
    argument_type: Type,
    slot: usize,
    /// The slot that counts the same rows, if the result depends on that.
    count: Option<usize>,
}

impl Calls {
    /// With `groups_have_rows`, no group is empty.
    pub(crate) fn new<'a>(
        calls: impl IntoIterator<Item = &'a Aggregate>,
        groups_have_rows: bool,
        never_null: &dyn Fn(&Expr) -> bool,
    ) -> Result<Self> {
        let (mut inputs, mut slots, mut outputs) = (Numbering::default(), Numbering::default(), Vec::new());
        for call in calls {
            let (kind, exprs, required) = Kind::of(call)?;
            let args: Vec<_> = exprs.iter().map(|expr| inputs.position(expr)).collect();
            let required = required.filter(|&arg| !never_null(&exprs[arg])).map(|arg| args[arg]).collect();
            let filter = call.filter.as_ref().map(|filter| inputs.position(filter));
            let distinct = call.distinct && !matches!(call.function, AggregateFunction::Min | AggregateFunction::Max);
            let mut slot = Slot { kind, args, required, filter, distinct };
            let counter =
                Slot { kind: Kind::Count, args: if distinct { slot.args.clone() } else { Vec::new() }, ..slot.clone() };
            if slot.kind == Kind::Count {
                slot = counter.clone();
            }
            let may_be_empty = !groups_have_rows || !slot.required.is_empty() || filter.is_some();
            let needs_count =
                call.function == AggregateFunction::Avg || may_be_empty && slot.kind.has_value_when_empty();
            outputs.push(Output {
                function: call.function,
                data_type: call.data_type.clone(),
                argument_type: exprs.first().map_or(Type::Null, |expr| expr.data_type.clone()),
                slot: slots.position(&slot),
                count: needs_count.then(|| slots.position(&counter)),
            });
        }
        Ok(Self { inputs: inputs.into_vec(), slots: slots.into_vec(), outputs })
    }

    /// What each batch's columns must be.
    pub(crate) fn inputs(&self) -> &[Expr] {
        &self.inputs
    }

    /// Whether states for parts of a group can be merged. If so, rows may also have weights.
    pub(crate) fn can_merge(&self) -> bool {
        self.slots.iter().all(|slot| !slot.distinct && !matches!(slot.kind, Kind::Collected(_)))
    }

    /// Whether a result depends on the order of the input.
    pub(crate) fn depends_on_order(&self) -> bool {
        self.slots.iter().any(|slot| matches!(&slot.kind, Kind::Collected(call) if call.depends_on_order()))
    }

    /// Roughly the bytes of one group's states.
    pub(crate) fn state_bytes(&self) -> usize {
        24 * self.slots.len()
    }

    pub(crate) fn start(&self) -> Result<States> {
        let start = |slot: &Slot| {
            let types: Vec<_> = slot.args.iter().map(|&arg| self.inputs[arg].data_type.physical()).collect();
            let accumulator = slot.kind.start(&types)?;
            Ok(if slot.distinct { Box::new(Distinct::new(&types, accumulator)?) } else { accumulator })
        };
        Ok(States(self.slots.iter().map(start).collect::<Result<_>>()?))
    }

    /// The result of each call for each group.
    pub(crate) fn finish(&self, mut states: States, groups: usize) -> Result<Vec<Column>> {
        let states = states.take(groups)?.columns;
        let finish = |output: &Output| {
            let counts = output.count.map(|slot| &states[slot]);
            accumulator::finish(output.function, &output.argument_type, &output.data_type, &states[output.slot], counts)
        };
        self.outputs.iter().map(finish).collect()
    }
}

/// The accumulators of some [`Calls`].
pub(crate) struct States(Vec<Box<dyn Accumulator>>);

impl States {
    /// Adds rows, whose columns are the calls' inputs. `group_count` is above every group's number.
    pub(crate) fn update(&mut self, calls: &Calls, groups: &Groups, group_count: usize, inputs: &Batch) -> Result<()> {
        for (accumulator, slot) in self.0.iter_mut().zip(&calls.slots) {
            let args = pick(inputs, &slot.args);
            match slot.eligible(inputs)? {
                None => accumulator.update(groups, group_count, &args)?,
                Some(kept) => accumulator.update(&gather::groups(groups, &kept), group_count, &args.filter(&kept)?)?,
            }
        }
        Ok(())
    }

    /// Adds rows that [`Self::take`] gave.
    pub(crate) fn merge(&mut self, groups: &Groups, group_count: usize, states: &Batch) -> Result<()> {
        for (position, accumulator) in self.0.iter_mut().enumerate() {
            let state = pick(states, &[position]);
            match state.columns[0].nulls().map(NullBuffer::into_inner) {
                None => accumulator.merge(groups, group_count, &state)?,
                Some(kept) => accumulator.merge(&gather::groups(groups, &kept), group_count, &state.filter(&kept)?)?,
            }
        }
        Ok(())
    }

    /// A column of states for each accumulator, leaving no groups.
    pub(crate) fn take(&mut self, group_count: usize) -> Result<Batch> {
        Ok(Batch::new(
            self.0.iter_mut().map(|accumulator| accumulator.take(group_count)).collect::<Result<_>>()?,
            group_count,
        ))
    }
}

fn holds(condition: &Column) -> Result<BooleanBuffer> {
    let array = condition.to_array()?;
    let values = array.as_boolean().values();
    Ok(array.nulls().map_or_else(|| values.clone(), |nulls| values & nulls.inner()))
}

//! Breaks aggregate calls into accumulators that they share, and puts their results together.
//!
//! `sum(x), avg(x), count(*)` over a column with no NULLs needs one sum and one count.

mod candidates;
mod one_group;

use std::cell::LazyCell;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray, Int64Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::nullif;
use querna_expr::aggregates::{Mergeable, PrefixScan};
use querna_expr::types::storage;
use querna_expr::{Aggregate, Batch, Column, Expr, Numbering, Symbol, gather, lanes};
use querna_kernels::reduce::{Groups, by_group};
use querna_source::{Result, Serial, Workers};

pub(super) use self::candidates::Candidates;
use super::accumulator::{GroupStates, Kind};
use super::weights::weights_in;
use crate::columns::pick;

/// To add up the counts of all groups is worth it for a batch with this many rows for each.
const ROWS_PER_SHARED_COUNT: usize = 2;

/// A list of aggregate calls, ready to run.
pub(crate) struct Calls {
    inputs: Vec<Expr>,
    slots: Vec<Slot>,
    outputs: Vec<Output>,
    /// The input that has each row's weight, where rows are set aside and so cannot carry their own.
    weight: Option<usize>,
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
    /// The slot that counts the same rows.
    fn counter(&self) -> Self {
        let args = if self.distinct { self.args.clone() } else { Vec::new() };
        Self { kind: Kind::Own(Mergeable::count()), args, ..self.clone() }
    }

    fn counts_rows(&self) -> bool {
        !self.distinct && matches!(&self.kind, Kind::Own(own) if own.name == Mergeable::COUNT)
    }

    /// The rows that are not skipped, unless that is all of them.
    fn eligible(&self, inputs: &Batch) -> Result<Option<BooleanBuffer>> {
        let nulls = self.required.iter().filter_map(|&arg| inputs.columns[arg].nulls()).map(NullBuffer::into_inner);
        let filter = self.filter.map(|filter| holds(&inputs.columns[filter])).transpose()?;
        Ok(nulls.chain(filter).reduce(|a, b| &a & &b))
    }
}

impl Eq for Slot {}

impl Hash for Slot {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.args, &self.required, self.filter).hash(state);
    }
}

struct Output {
    slot: usize,
    /// How to make results of the slot's states, unless those are the results.
    own: Option<Mergeable>,
    /// The slot that counts the same rows, if the result depends on that.
    count: Option<usize>,
}

impl Output {
    fn finish(&self, states: &[Column]) -> Result<Column> {
        let Some(own) = &self.own else { return Ok(states[self.slot].clone()) };
        let counts = self.count.map(|slot| states[slot].to_array()).transpose()?;
        let counts = counts.map(|counts| storage::<i64>(&counts)).unwrap_or_default();
        let results = (own.finish)(&states[self.slot], &counts)?;
        if own.handles_no_rows || !lanes::any(&counts, |count| count == 0) {
            return Ok(Column::Flat(results));
        }
        let is_empty = BooleanBuffer::collect_bool(counts.len(), |group| counts[group] == 0);
        Ok(Column::Flat(nullif(&results, &BooleanArray::from(is_empty))?))
    }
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
            let (kind, exprs) = Kind::of(call)?;
            let args = exprs.iter().map(|expr| inputs.position(expr)).collect();
            let required = call.required().filter(|arg| !never_null(arg)).map(|arg| inputs.position(arg)).collect();
            let filter = call.filter.as_ref().map(|filter| inputs.position(filter));
            let mut slot = Slot { kind, args, required, filter, distinct: call.drops_repeats() };
            if slot.distinct && slot.args.is_empty() {
                slot.args = call.args.iter().map(|arg| inputs.position(arg)).collect();
            }
            let own = if let Kind::Own(own) = &slot.kind { Some(own.clone()) } else { None };
            let may_be_empty = !groups_have_rows || !slot.required.is_empty() || filter.is_some();
            let needs_count = own.as_ref().is_some_and(|own| own.needs_counts || may_be_empty && !own.handles_no_rows);
            let count = needs_count.then(|| slots.position(&slot.counter()));
            outputs.push(Output { slot: slots.position(&slot), own, count });
        }
        Ok(Self { inputs: inputs.into_vec(), slots: slots.into_vec(), outputs, weight: None })
    }

    /// One call, whose groups are frames and so may be empty.
    pub(crate) fn of_frames(call: &Aggregate) -> Result<Self> {
        Self::new([call], false, &|_| false)
    }

    /// Adds an input, which has each row's weight.
    pub(crate) fn weighted_by(mut self, weights: &Symbol) -> Self {
        self.weight = Some(self.inputs.len());
        self.inputs.push(Expr::column(weights));
        self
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
        self.slots.iter().any(|slot| matches!(&slot.kind, Kind::Collected(collection) if collection.depends_on_order))
    }

    pub(crate) fn start(&self) -> Result<States> {
        let start = |slot: &Slot| {
            let types: Vec<_> = slot.args.iter().map(|&arg| self.inputs[arg].data_type.physical()).collect();
            let states = slot.kind.start(&types)?;
            if slot.distinct { states.distinct(&types) } else { Ok(states) }
        };
        Ok(States(self.slots.iter().map(start).collect::<Result<_>>()?))
    }

    /// The result of each call for each group.
    pub(crate) fn finish(&self, states: States, groups: usize) -> Result<Vec<Column>> {
        self.finish_in_steps(&Serial, states, groups, |_, _| {})
    }

    /// Likewise, and tells before each accumulator how many have been started, and of how many.
    pub(crate) fn finish_in_steps(
        &self,
        workers: &dyn Workers,
        states: States,
        groups: usize,
        report: impl Fn(usize, usize) + Sync,
    ) -> Result<Vec<Column>> {
        let take = |(done, mut accumulator): (usize, GroupStates)| {
            report(done, self.slots.len());
            accumulator.take(groups)
        };
        let states = workers.map(states.0.into_iter().enumerate(), take)?;
        self.outputs.iter().map(|output| output.finish(&states)).collect()
    }
}

/// The accumulators of some [`Calls`].
pub(crate) struct States(Vec<GroupStates>);

impl States {
    /// Adds rows, whose columns are the calls' inputs. `group_count` is above every group's number.
    pub(crate) fn update(&mut self, calls: &Calls, groups: &Groups, group_count: usize, inputs: &Batch) -> Result<()> {
        let weights = match calls.weight {
            Some(position) => weights_in(&inputs.columns[position])?,
            None => inputs.weights.clone(),
        };
        // Each column that may be NULL has a counter. In a batch where none is, they all count the same rows.
        let counts_once = matches!(groups, Groups::Each(_))
            && weights.is_none()
            && group_count * ROWS_PER_SHARED_COUNT <= inputs.rows
            && calls.slots.iter().filter(|slot| slot.counts_rows()).count() > 1;
        let counts = LazyCell::new(|| rows_of_each(groups, group_count));
        for (accumulator, slot) in self.0.iter_mut().zip(&calls.slots) {
            let args = Batch { weights: weights.clone(), ..pick(inputs, &slot.args) };
            match slot.eligible(inputs)? {
                None if counts_once && slot.counts_rows() => {
                    accumulator.merge(&Groups::Strips(vec![(0, 0..group_count)]), group_count, counts.clone())?;
                }
                None => accumulator.update(groups, group_count, &args)?,
                Some(kept) => accumulator.update(&gather::groups(groups, &kept), group_count, &args.filter(&kept)?)?,
            }
        }
        Ok(())
    }

    /// Adds rows that [`Self::take`] gave.
    pub(crate) fn merge(&mut self, groups: &Groups, group_count: usize, states: &Batch) -> Result<()> {
        let mut slots = self.0.iter_mut().enumerate();
        slots.try_for_each(|(position, own)| own.merge(groups, group_count, pick(states, &[position])))
    }

    /// Makes running totals of states that merge.
    pub(super) fn scan(&mut self, scans: &[PrefixScan], group_count: usize) -> Result<()> {
        self.0.iter_mut().try_for_each(|own| own.scan(scans, group_count))
    }

    /// The bytes that the states hold.
    pub(crate) fn memory_size(&self) -> usize {
        self.0.iter().map(GroupStates::memory_size).sum()
    }

    /// A column of states for each accumulator, leaving no groups.
    pub(crate) fn take(&mut self, group_count: usize) -> Result<Batch> {
        Ok(Batch::new(
            self.0.iter_mut().map(|accumulator| accumulator.take(group_count)).collect::<Result<_>>()?,
            group_count,
        ))
    }
}

/// The states of a counter that has seen just these rows.
fn rows_of_each(groups: &Groups, group_count: usize) -> Batch {
    let mut counts = vec![0; group_count];
    by_group::count(&mut counts, groups);
    Batch::new(vec![Column::Flat(Arc::new(Int64Array::from(counts)))], group_count)
}

fn holds(condition: &Column) -> Result<BooleanBuffer> {
    let array = condition.to_array()?;
    let values = array.as_boolean().values();
    Ok(array.nulls().map_or_else(|| values.clone(), |nulls| values & nulls.inner()))
}

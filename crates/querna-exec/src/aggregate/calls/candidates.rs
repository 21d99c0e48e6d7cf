//! Drops rows in a group-by's first pass, where every call takes its result from one row of each group.

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;
use querna_expr::Batch;
use querna_kernels::reduce::Groups;
use querna_source::Result;

use super::{Calls, Slot};
use crate::aggregate::accumulator::{CandidateRows, Kind};
use crate::columns::pick;

/// The rows that may still give a result, for each state of some [`Calls`].
pub(in crate::aggregate) struct Candidates(Vec<CandidateRows>);

impl Candidates {
    /// `None` unless there are calls, and each needs just one row of a group.
    pub(in crate::aggregate) fn of(calls: &Calls) -> Option<Self> {
        let of_slot = |slot: &Slot| match &slot.kind {
            Kind::Collected(collection) if !slot.distinct => CandidateRows::of(collection),
            _ => None,
        };
        let all: Vec<_> = calls.slots.iter().map(of_slot).collect::<Option<_>>()?;
        (!all.is_empty()).then_some(Self(all))
    }

    /// The rows that some call may need. Each group keeps at least one.
    pub(in crate::aggregate) fn needed(
        &mut self,
        calls: &Calls,
        (groups, group_count): (&Groups, usize),
        inputs: &Batch,
    ) -> Result<BooleanBuffer> {
        let (groups, mut needed) = (groups.numbers(), BooleanBufferBuilder::new(inputs.rows));
        needed.append_n(inputs.rows, false);
        for (candidates, slot) in self.0.iter_mut().zip(&calls.slots) {
            let (args, eligible) = (pick(inputs, &slot.args), slot.eligible(inputs)?);
            let rows = candidates.among(&groups, group_count, &args, eligible.as_ref())?;
            rows.into_iter().for_each(|row| needed.set_bit(row as usize, true));
        }
        Ok(needed.finish())
    }
}

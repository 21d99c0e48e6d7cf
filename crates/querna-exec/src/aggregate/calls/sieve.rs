//! Drops rows in a group-by's first pass, where every call takes its result from one row of each group.

use arrow::buffer::BooleanBuffer;
use querna_expr::Batch;
use querna_source::Result;

use super::{Calls, Slot};
use crate::aggregate::accumulator::{Contenders, Kind};
use crate::columns::pick;
use crate::keys::Groups;

/// The contenders for each accumulator of some [`Calls`].
pub(in crate::aggregate) struct Sieve(Vec<Contenders>);

impl Sieve {
    /// `None` unless there are calls, and each needs just one row of a group.
    pub(in crate::aggregate) fn of(calls: &Calls) -> Option<Self> {
        let contenders = |slot: &Slot| match &slot.kind {
            Kind::Collected(call) if !slot.distinct => Contenders::of(call),
            _ => None,
        };
        calls.slots.iter().map(contenders).collect::<Option<_>>().filter(|_| !calls.slots.is_empty()).map(Self)
    }

    /// The rows that some call may need. Each group keeps at least one.
    pub(in crate::aggregate) fn needed(
        &mut self,
        calls: &Calls,
        groups: (&Groups, usize),
        inputs: &Batch,
    ) -> Result<BooleanBuffer> {
        let mut needed = BooleanBuffer::new_unset(inputs.rows);
        for (contenders, slot) in self.0.iter_mut().zip(&calls.slots) {
            needed |= &contenders.among(groups, &pick(inputs, &slot.args), slot.eligible(inputs)?.as_ref())?;
        }
        Ok(needed)
    }
}

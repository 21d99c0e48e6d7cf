//! The commonest value.

use std::cmp::Reverse;
use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;

use super::formula::typed_value;
use super::{
    Aggregate, AggregateFunction, AggregateTraits, Entry, Formula, GroupedRows, Holistic, Pick, Shortcut, State,
};
use crate::function::define;
use crate::stop::paced;
use crate::{Result, comparator};

pub(super) const ENTRIES: &[Entry] = &[define("mode", "x", "The commonest value.", |call| {
    let (call, data_type) = typed_value(call.arity(1..=1)?)?;
    Formula::plain(Mode, call, data_type)
})
.ordered_set()];

struct Mode;

impl AggregateFunction for Mode {
    fn name(&self) -> &str {
        "mode"
    }

    fn state(&self, call: &Aggregate) -> Result<State> {
        let (value, order) = (call.args[0].clone(), call.order.clone());
        Ok(match call.distinct {
            // Of distinct values, the first is as common as any.
            true => State::OneRow { value, order, pick: Pick::First },
            false => State::AllRows { value, order, function: Arc::new(Self) },
        })
    }

    fn traits(&self) -> AggregateTraits {
        AggregateTraits {
            depends_on_order: true,
            picks_a_value: true,
            has_value_for_any_row: true,
            keeps_units: true,
            ..AggregateTraits::default()
        }
    }
}

impl Holistic for Mode {
    fn finish(&self, rows: &GroupedRows) -> Result<ArrayRef> {
        let compare = comparator(rows.values, rows.values)?;
        let commonest = |group: &&[u32]| {
            let by_value = |a: u32, b: u32| compare(group[a as usize] as usize, group[b as usize] as usize);
            // The sort is stable, so each value's first place in the group leads its run.
            let mut places: Vec<u32> = (0..group.len() as u32).collect();
            let mut order = paced(|(a, b)| by_value(a, b));
            places.sort_by(|&a, &b| order((a, b)));
            let count = |run: &[u32]| run.iter().map(|&place| u128::from(rows.weight(group[place as usize]))).sum();
            let runs = places.chunk_by(|&a, &b| by_value(a, b).is_eq());
            let winner = runs.min_by_key(|run| (Reverse::<u128>(count(run)), run[0]))?;
            Some(group[winner[0] as usize])
        };
        Ok(take(rows.values, &rows.groups.iter().map(commonest).collect::<UInt32Array>(), None)?)
    }

    fn takes_weights(&self) -> bool {
        true
    }

    fn shortcut(&self) -> Option<Shortcut> {
        Some(Shortcut::Mode)
    }
}

//! The commonest value.

use std::cmp::{Ordering, Reverse};
use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;

use super::formula::typed_value;
use super::keyed::{Keyed, with_keys};
use super::{
    Aggregate, AggregateFunction, AggregateTraits, Entry, Formula, GroupedRows, Holistic, Pick, Shortcut, State,
};
use crate::Result;
use crate::function::define;
use crate::stop::paced;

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

/// Finds in each group the first row of the commonest value.
struct Commonest<'a>(&'a GroupedRows<'a>);

impl Keyed for Commonest<'_> {
    type Output = UInt32Array;
    const SPLITS_TIES: bool = false;

    fn run<K: Copy>(self, key: impl Fn(u32) -> K, compare: impl Fn(&K, &K) -> Ordering) -> UInt32Array {
        let (Self(rows), mut keyed) = (self, Vec::<(K, u32)>::new());
        let mut order = paced(|(a, b): (K, K)| compare(&a, &b));
        let commonest = |group: &&[u32]| {
            keyed.clear();
            keyed.extend(group.iter().map(|&row| key(row)).zip(0..));
            keyed.sort_unstable_by(|a, b| order((a.0, b.0)));
            let tally = |run: &[(K, u32)]| {
                let places = run.iter().map(|&(_, place)| place);
                let count: u128 = places.clone().map(|place| u128::from(rows.weight(group[place as usize]))).sum();
                (Reverse(count), places.min())
            };
            let (_, first_place) = keyed.chunk_by(|a, b| compare(&a.0, &b.0).is_eq()).map(tally).min()?;
            Some(group[first_place? as usize])
        };
        rows.groups.iter().map(commonest).collect()
    }
}

impl Holistic for Mode {
    fn finish(&self, rows: &GroupedRows) -> Result<ArrayRef> {
        Ok(take(rows.values, &with_keys(rows.values, Commonest(rows))?, None)?)
    }

    fn takes_weights(&self) -> bool {
        true
    }

    fn shortcut(&self) -> Option<Shortcut> {
        Some(Shortcut::Mode)
    }
}

//! Aggregates of how often each value comes.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::DataType;

use super::formula::typed_value;
use super::list::lists_of;
use super::pick::positive_count;
use super::tally::tallies;
use super::{
    Aggregate, AggregateFunction, AggregateTraits, Entry, Formula, GroupedRows, Holistic, Pick, Shortcut, State,
};
use crate::function::define;
use crate::{Result, Scalar, Type};

pub(super) const ENTRIES: &[Entry] = &[
    define("mode", "x", "The commonest value.", |call| {
        let (call, data_type) = typed_value(call.arity(1..=1)?)?;
        Formula::plain(Mode, call, data_type)
    })
    .ordered_set(),
    define("approx_top_k", "x, n", "A list of the `n` commonest values. It is exact.", |call| {
        let (call, item) = typed_value(call.arity(2..=2)?)?;
        let count = positive_count(&call.args[1])? as usize;
        Formula::plain(Commonest { count }, call, Type::list(&item))
    }),
    define("entropy", "x", "The entropy of the values' frequencies, in bits.", |call| {
        Formula::plain(Entropy, typed_value(call.arity(1..=1)?)?.0, Type::Float64)
    }),
];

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
        let commonest = tallies(rows, |group, tallies| tallies.iter().min().map(|tally| group[tally.place as usize]))?;
        Ok(take(rows.values, &UInt32Array::from(commonest), None)?)
    }

    fn takes_weights(&self) -> bool {
        true
    }

    fn shortcut(&self) -> Option<Shortcut> {
        Some(Shortcut::Mode)
    }
}

#[derive(Clone, Copy)]
struct Commonest {
    count: usize,
}

impl AggregateFunction for Commonest {
    fn name(&self) -> &str {
        "approx_top_k"
    }

    fn state(&self, call: &Aggregate) -> Result<State> {
        let function = Arc::new(CommonestOf { count: self.count, data_type: call.data_type.physical() });
        Ok(State::AllRows { value: call.args[0].clone(), order: Vec::new(), function })
    }
}

struct CommonestOf {
    count: usize,
    data_type: DataType,
}

impl Holistic for CommonestOf {
    fn finish(&self, rows: &GroupedRows) -> Result<ArrayRef> {
        let mut items = Vec::new();
        let lengths = tallies(rows, |group, tallies| {
            // Ties stay in the order of their values, which is the same on any number of threads.
            tallies.sort_by_key(|tally| tally.count);
            items.extend(tallies.iter().take(self.count).map(|tally| group[tally.place as usize]));
            tallies.len().min(self.count)
        })?;
        lists_of(&self.data_type, rows.values, &items, lengths)
    }

    fn takes_weights(&self) -> bool {
        true
    }
}

struct Entropy;

impl AggregateFunction for Entropy {
    fn name(&self) -> &str {
        "entropy"
    }

    fn state(&self, call: &Aggregate) -> Result<State> {
        Ok(State::AllRows { value: call.args[0].clone(), order: Vec::new(), function: Arc::new(Self) })
    }

    fn of_no_rows(&self) -> Option<Scalar> {
        Some(0.0.into())
    }
}

impl Holistic for Entropy {
    fn finish(&self, rows: &GroupedRows) -> Result<ArrayRef> {
        let entropies = tallies(rows, |_, tallies| {
            let counts = || tallies.iter().map(|tally| tally.count.0 as f64);
            let total: f64 = counts().sum();
            counts().fold(0.0, |bits, count| bits + count / total * (total / count).log2())
        })?;
        Ok(Arc::new(Float64Array::from(entropies)))
    }

    fn takes_weights(&self) -> bool {
        true
    }
}

//! Splits aggregates in two: one that runs on parts of a group, and one that combines the parts.

use std::sync::Arc;

use querna_expr::aggregates::{AggregateFunction, Splitter};
use querna_expr::ranges::IntegerRange;
use querna_expr::{Aggregate, AggregateCalls, Expr, Symbol};

use crate::Plan;
use crate::properties::Properties;
use crate::walk::passed;

/// Aggregates in two stages.
#[derive(Default)]
pub(crate) struct Stages {
    /// What to compute for each part.
    pub first: AggregateCalls,
    /// What to compute from those.
    pub second: AggregateCalls,
    /// The original aggregates, in terms of the second stage.
    pub results: Vec<(Symbol, Expr)>,
}

impl Stages {
    /// Splits one more aggregate, if it can be split. `properties` are those of the rows.
    pub fn add(&mut self, symbol: &Symbol, call: &Aggregate, properties: &Properties) -> Option<()> {
        if call.distinct || !call.order.is_empty() {
            return None;
        }
        let result = call.function.split(call, &mut Splitting { stages: self, name: symbol, properties })?;
        self.results.push((symbol.clone(), result));
        Some(())
    }

    /// The second stage, over rows that hold the first one's results.
    pub fn finish(self, parts: Plan, keys: Vec<(Symbol, Expr)>) -> Plan {
        let kept = passed(keys.iter().map(|(symbol, _)| symbol));
        parts.aggregate(keys, self.second.into_vec()).project([kept, self.results].concat())
    }
}

/// The stages, as one aggregate that is being split sees them.
struct Splitting<'a> {
    stages: &'a mut Stages,
    name: &'a Symbol,
    properties: &'a Properties,
}

impl Splitter for Splitting<'_> {
    fn stage(&mut self, partial: Aggregate, combine: Arc<dyn AggregateFunction>) -> Expr {
        let data_type = partial.data_type.clone();
        let part = intern(&mut self.stages.first, self.name, partial);
        intern(&mut self.stages.second, self.name, Aggregate::new(combine, vec![part], data_type))
    }

    fn range_of(&self, value: &Expr) -> Option<IntegerRange> {
        self.properties.range_of(value)
    }
}

/// The column of `call` among `calls`, to which it is added under the name of `name` if it is new.
pub(crate) fn intern(calls: &mut AggregateCalls, name: &Symbol, call: Aggregate) -> Expr {
    calls.add(Symbol::new(name.name(), call.data_type.clone()), call)
}

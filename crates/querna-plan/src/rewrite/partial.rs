//! Splits aggregates in two: one that runs on parts of a group, and one that combines the parts.

use querna_expr::types::NARROW_DECIMAL_DIGITS;
use querna_expr::{Aggregate, AggregateCalls, AggregateFunction, Expr, Symbol, Type};

use crate::Plan;
use crate::properties::{Properties, bounds};
use crate::walk::{or_else, passed};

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
        use AggregateFunction::*;
        if call.distinct || !call.order.is_empty() {
            return None;
        }
        let result = match call.function {
            // A part's total may not fit where the whole does.
            Sum if !has_room(&call.args[0], properties) => {
                self.stage(symbol, sum_of(call)?, Sum).cast(&call.data_type).ok()?
            }
            Sum | Min | Max | AnyValue => self.stage(symbol, call.clone(), call.function),
            Count => or_else(self.stage(symbol, call.clone(), Sum), Expr::literal(0_i64)),
            Avg => {
                let (sum, count) = (self.stage(symbol, sum_of(call)?, Sum), self.stage(symbol, count_of(call), Sum));
                Expr::mean(sum, count).ok()?
            }
            _ => return None,
        };
        self.results.push((symbol.clone(), result));
        Some(())
    }

    fn stage(&mut self, name: &Symbol, first: Aggregate, combine: AggregateFunction) -> Expr {
        let data_type = first.data_type.clone();
        let part = intern(&mut self.first, name, first);
        intern(&mut self.second, name, plain(combine, part, data_type))
    }

    /// The second stage, over rows that hold the first one's results.
    pub fn finish(self, parts: Plan, keys: Vec<(Symbol, Expr)>) -> Plan {
        let kept = passed(keys.iter().map(|(symbol, _)| symbol));
        parts.aggregate(keys, self.second.into_vec()).project([kept, self.results].concat())
    }
}

/// Whether the sum of any table's worth of these values fits the sum's type.
pub(crate) fn has_room(values: &Expr, properties: &Properties) -> bool {
    let limit = if values.data_type == Type::Int64 { 1 << 32 } else { 1 << 64 };
    let is_small = |range: bounds::Range| *range.start() > -limit && *range.end() < limit;
    sum_has_room(&values.data_type) || properties.of_expr(values).statistics.range.is_some_and(is_small)
}

/// Whether the sum of any table's worth of this type fits the sum's type.
fn sum_has_room(data_type: &Type) -> bool {
    data_type.is_floating()
        || data_type.is_unsigned_integer()
        || matches!(data_type, Type::Decimal(..=NARROW_DECIMAL_DIGITS, _))
        || data_type.physical().primitive_width() <= Some(4)
}

/// The column of `call` among `calls`, to which it is added under the name of `name` if it is new.
pub(crate) fn intern(calls: &mut AggregateCalls, name: &Symbol, call: Aggregate) -> Expr {
    calls.add(Symbol::new(name.name(), call.data_type.clone()), call)
}

/// A call on one argument, with no options.
pub(crate) fn plain(function: AggregateFunction, arg: Expr, data_type: Type) -> Aggregate {
    Aggregate { function, args: vec![arg], distinct: false, filter: None, order: Vec::new(), data_type }
}

/// The sum of what `call` aggregates, if there is a type in which it cannot overflow.
fn sum_of(call: &Aggregate) -> Option<Aggregate> {
    let data_type = match &call.args[0].data_type {
        Type::Int64 => Type::HugeInt,
        roomy if sum_has_room(roomy) => Aggregate::call("sum", call.args.clone()).ok()??.data_type,
        _ => return None,
    };
    Some(Aggregate { function: AggregateFunction::Sum, data_type, ..call.clone() })
}

/// The count of what `call` aggregates.
fn count_of(call: &Aggregate) -> Aggregate {
    Aggregate { function: AggregateFunction::Count, data_type: Type::Int64, ..call.clone() }
}

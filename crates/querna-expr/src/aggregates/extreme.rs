//! The least and the greatest value.

use std::sync::Arc;

use arrow::compute::cast;
use arrow::datatypes::{ArrowNativeType, DataType};
use querna_kernels::reduce::{Groups, Ordered, by_group};

use super::formula::typed_value;
use super::function::the_value;
use super::pick::{Skips, best};
use super::state::{take_states, values};
use super::{
    Accumulator, Aggregate, AggregateFunction, AggregateTraits, Entry, Formula, Mergeable, Pick, PrefixScan, Primitive,
    SortKey, Splitter, State,
};
use crate::Type::{self, Boolean};
use crate::function::{Call, define};
use crate::types::from_storage;
use crate::{Batch, Column, Expr, Result, with_integer_storage};

pub(super) const ENTRIES: &[Entry] = &[
    define("min", "x[, n]", "The least value, or a list of the `n` least.", |call| bind(call, Extreme::Min)),
    define("max", "x[, n]", "The greatest value, or a list of the `n` greatest.", |call| bind(call, Extreme::Max)),
    define("bool_and every", "condition", "Whether all values are true.", |call| {
        bind(call.takes(&[Boolean])?, Extreme::Min)
    }),
    define("bool_or", "condition", "Whether any value is true.", |call| bind(call.takes(&[Boolean])?, Extreme::Max)),
];

fn bind(call: Call, extreme: Extreme) -> Result<Formula> {
    if let [value, count] = &call.args[..] {
        return best(value, value, extreme == Extreme::Max, count, Skips::Either);
    }
    let (call, data_type) = typed_value(call.arity(1..=1)?)?;
    if !call.args[0].collation().is_binary() {
        let name = if extreme == Extreme::Max { "arg_max" } else { "arg_min" };
        return Formula::of(|parts| parts.add(name, vec![call.args[0].clone(); 2], None));
    }
    Formula::plain(extreme, call, data_type)
}

#[derive(Clone, Copy, PartialEq)]
enum Extreme {
    Min,
    Max,
}

impl Extreme {
    fn label(self) -> &'static str {
        if self == Self::Max { "max" } else { "min" }
    }

    /// The state for a `value` that is stored as `T`.
    fn of_numbers<T: ArrowNativeType + Ordered>(self, value: Expr, result: DataType) -> State {
        let data_type = value.data_type.physical();
        let start = move || Extremes::<T> { extreme: self, data_type: data_type.clone(), best: Vec::new() };
        let finish = move |states: &Column| Ok(cast(&states.to_array()?, &result)?);
        State::Mergeable(Mergeable::new(self.label(), vec![value], start, finish))
    }
}

impl AggregateFunction for Extreme {
    fn name(&self) -> &str {
        self.label()
    }

    fn state(&self, call: &Aggregate) -> Result<State> {
        let (value, result) = (call.args[0].clone(), call.data_type.physical());
        Ok(match value.data_type.physical() {
            DataType::Boolean => self.of_numbers::<u8>(value.cast(Type::UInt8)?, result),
            DataType::Float32 => self.of_numbers::<f32>(value, result),
            DataType::Float64 => self.of_numbers::<f64>(value, result),
            other => with_integer_storage!(other, T => self.of_numbers::<T>(value, result), _ => {
                let by_value = SortKey { expr: value.clone(), descending: *self == Self::Max, nulls_first: false };
                State::OneRow { value, order: vec![by_value], pick: Pick::First }
            }),
        })
    }

    fn traits(&self) -> AggregateTraits {
        AggregateTraits {
            ignores_repeats: true,
            picks_a_value: true,
            has_value_for_any_row: true,
            keeps_units: true,
            device_form: Some(if *self == Self::Max { Primitive::Max } else { Primitive::Min }),
            ..AggregateTraits::default()
        }
    }

    fn of_one_row(&self, call: &Aggregate) -> Option<Expr> {
        the_value(call)
    }

    fn split(&self, call: &Aggregate, splitter: &mut dyn Splitter) -> Option<Expr> {
        Some(splitter.stage(call.clone(), Arc::new(*self)))
    }
}

struct Extremes<T> {
    extreme: Extreme,
    data_type: DataType,
    best: Vec<T>,
}

impl<T: Ordered> Extremes<T> {
    /// The value that loses to every other.
    fn worst(&self) -> T {
        if self.extreme == Extreme::Max { T::LEAST } else { T::GREATEST }
    }
}

impl<T: ArrowNativeType + Ordered> Accumulator for Extremes<T> {
    fn update(&mut self, groups: &Groups, group_count: usize, args: &Batch) -> Result<()> {
        self.best.resize(group_count, self.worst());
        let values = values::<T>(&args.columns[0])?;
        match self.extreme {
            Extreme::Min => by_group::min(&mut self.best, groups, &values),
            Extreme::Max => by_group::max(&mut self.best, groups, &values),
        }
        Ok(())
    }

    fn scan(&mut self, scans: &[PrefixScan], group_count: usize) {
        self.best.resize(group_count, self.worst());
        match self.extreme {
            Extreme::Min => PrefixScan::run_all(scans, &mut self.best, T::lesser),
            Extreme::Max => PrefixScan::run_all(scans, &mut self.best, T::greater),
        }
    }

    fn take(&mut self, group_count: usize) -> Result<Column> {
        let worst = self.worst();
        Ok(Column::Flat(from_storage(&self.data_type, take_states(&mut self.best, group_count, worst), None)?))
    }

    fn memory_size(&self) -> usize {
        size_of_val(&self.best[..])
    }
}

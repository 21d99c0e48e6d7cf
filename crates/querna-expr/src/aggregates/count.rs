//! Counts.

use std::sync::Arc;

use arrow::datatypes::DataType;
use querna_kernels::reduce::{Groups, Integer, by_group};

use super::state::{take_states, values};
use super::sum::Sum;
use super::{
    Accumulator, Aggregate, AggregateFunction, AggregateTraits, Entry, Formula, Mergeable, PrefixScan, Primitive,
    Splitter, State,
};
use crate::Type::{Boolean, Int32, Int64};
use crate::function::define;
use crate::types::from_storage;
use crate::{Batch, Column, Error, Expr, Op, Result, Scalar};

pub(super) const ENTRIES: &[Entry] = &[
    define("count count_star", "[x]", "The number of rows, or of values that are not NULL.", |call| {
        Formula::plain(Count, call.arity(..=1)?, Int64)
    }),
    define("count_if countif", "condition", "The number of rows in which the condition is true.", |call| {
        Formula::plain(Sum, call.takes(&[Boolean])?.convert(0, &Int32)?, Int64)
    }),
    define("approx_count_distinct", "x", "The number of distinct values. The count is exact.", |call| {
        Ok(Aggregate { distinct: true, ..Aggregate::new(Arc::new(Count), call.arity(1..=1)?.args, Int64) }.into())
    }),
];

impl Aggregate {
    /// `count(*)`.
    pub fn count_rows() -> Self {
        Self::new(Arc::new(Count), Vec::new(), Int64)
    }

    /// The number of values that this call aggregates.
    pub(super) fn counted(&self) -> Self {
        Self { function: Arc::new(Count), data_type: Int64, ..self.clone() }
    }
}

impl Mergeable {
    /// The name of [`Self::count`].
    pub const COUNT: &str = "count";

    /// The number of rows.
    pub fn count() -> Self {
        Self { handles_no_rows: true, ..Self::new(Self::COUNT, Vec::new(), Counts::default, Column::to_array) }
    }
}

struct Count;

impl AggregateFunction for Count {
    fn name(&self) -> &str {
        "count"
    }

    fn state(&self, _: &Aggregate) -> Result<State> {
        Ok(State::Mergeable(Mergeable::count()))
    }

    fn traits(&self) -> AggregateTraits {
        AggregateTraits {
            adds_up_rows: true,
            counts_rows: true,
            device_form: Some(Primitive::Count),
            ..AggregateTraits::default()
        }
    }

    fn of_no_rows(&self) -> Option<Scalar> {
        Some(0_i64.into())
    }

    fn of_one_row(&self, call: &Aggregate) -> Option<Expr> {
        let Some(value) = call.args.first() else { return Some(Expr::literal(1_i64)) };
        let is_missing = Expr::boolean(Op::IsNull, vec![value.clone()]);
        Expr::case(vec![(is_missing, Expr::literal(0_i64))], Some(Expr::literal(1_i64))).ok()
    }

    fn split(&self, call: &Aggregate, splitter: &mut dyn Splitter) -> Option<Expr> {
        let total = splitter.stage(call.clone(), Arc::new(Sum));
        Expr::coalesce(vec![total, Expr::literal(0_i64)]).ok()
    }
}

#[derive(Default)]
struct Counts(Vec<i64>);

impl Counts {
    fn add_each(&mut self, groups: &Groups, amounts: &[impl Integer]) -> Result<()> {
        let mut fits = true;
        by_group::sum_integers(&mut self.0, groups, amounts, |_, _| fits = false);
        if fits { Ok(()) } else { Err(Error::Overflow("count".into())) }
    }
}

impl Accumulator for Counts {
    fn update(&mut self, groups: &Groups, group_count: usize, args: &Batch) -> Result<()> {
        self.0.resize(group_count, 0);
        match &args.weights {
            Some(weights) => return self.add_each(groups, weights),
            None => by_group::count(&mut self.0, groups),
        }
        Ok(())
    }

    fn merge(&mut self, groups: &Groups, group_count: usize, states: &Batch) -> Result<()> {
        self.0.resize(group_count, 0);
        self.add_each(groups, &values::<i64>(&states.columns[0])?)
    }

    fn scan(&mut self, scans: &[PrefixScan], group_count: usize) {
        self.0.resize(group_count, 0);
        PrefixScan::run_all(scans, &mut self.0, i64::saturating_add);
    }

    fn take(&mut self, group_count: usize) -> Result<Column> {
        Ok(Column::Flat(from_storage(&DataType::Int64, take_states(&mut self.0, group_count, 0), None)?))
    }

    fn memory_size(&self) -> usize {
        size_of_val(&self.0[..])
    }
}

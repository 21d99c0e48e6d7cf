//! Aggregates one group whose rows do not fit in memory.
//!
//! Each accumulator gets a plan of operators that spill, which leaves only the rows that its result depends on.

use std::sync::Arc;

use querna_expr::{Column, Expr, Op, Symbol};
use querna_kernels::reduce::Groups;
use querna_plan::Plan;
use querna_source::Result;

use super::{Calls, Slot, States};
use crate::aggregate::accumulator::{GroupStates, Kind, Numbered};
use crate::aggregate::weights::weights_in;
use crate::context::Context;

use crate::spill::NumberedStore;

impl Calls {
    /// The result of each call for `rows`, whose first columns are the calls' inputs.
    pub(in crate::aggregate) fn of_one_group(
        &self,
        context: &Context,
        rows: &Arc<NumberedStore>,
    ) -> Result<Vec<Column>> {
        let mut memory = Vec::new();
        let mut accumulate = |slot: &Slot| -> Result<GroupStates> {
            let (mut rows, mut kind) = (slot.rows_of(rows, self.weight)?, slot.kind.clone());
            if let Kind::Collected(collection) = &mut kind {
                rows = collection.narrow(context, rows)?;
            }
            let types: Vec<_> = rows.args.iter().map(|arg| arg.data_type().physical()).collect();
            let (mut accumulator, mut held) = (kind.start(&types)?, context.reserve("a group-by"));
            let args: Vec<_> =
                rows.args.iter().chain(&rows.weight).map(|arg| (arg.fresh(), Expr::column(arg))).collect();
            for batch in context.rows_of(&rows.plan.project(args))? {
                let mut batch = batch?;
                if let Some(weights) = batch.columns.pop_if(|_| rows.weight.is_some()) {
                    batch.weights = weights_in(&weights)?;
                }
                accumulator.update(&Groups::Runs(vec![(0, 0..batch.rows)]), 1, &batch)?;
                held.resize(working_bytes(accumulator.memory_size()))?;
            }
            memory.push(held);
            Ok(accumulator)
        };
        self.finish(States(self.slots.iter().map(&mut accumulate).collect::<Result<_>>()?), 1)
    }
}

/// Rows that are collected are then joined, ordered and copied into the result.
fn working_bytes(collected_bytes: usize) -> usize {
    collected_bytes / 2 * 5
}

impl Slot {
    /// The rows that this accumulator is to see.
    fn rows_of(&self, table: &Arc<NumberedStore>, weight: Option<usize>) -> Result<Numbered> {
        let (plan, number): (Plan, Symbol) = table.scan_plan();
        let inputs = plan.output();
        let column = |position: usize| Expr::column(&inputs[position]);
        let is_present = |&arg: &usize| Expr::boolean(Op::Not, vec![Expr::boolean(Op::IsNull, vec![column(arg)])]);
        let plan = plan.filter(self.required.iter().map(is_present).chain(self.filter.map(column)).collect());
        let args = self.args.iter().map(|&arg| inputs[arg].clone()).collect();
        let rows = Numbered { plan, args, number, weight: weight.map(|position| inputs[position].clone()) };
        if self.distinct { rows.distinct(Vec::new()) } else { Ok(rows) }
    }
}

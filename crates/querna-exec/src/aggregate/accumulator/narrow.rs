//! Plans that cut a group which does not fit in memory down to the rows that an aggregate's result depends on.

use std::sync::Arc;

use arrow::compute::SortOptions;
use querna_expr::aggregates::{Quantile, Shortcut};
use querna_expr::{Aggregate, Expr, Scalar, SortKey, Symbol};
use querna_plan::Plan;
use querna_source::{Error, Result};

use super::collected::{Collection, Outcome};
use crate::columns::intern;
use crate::context::Context;
use crate::execution::run;

const ASCENDING: SortOptions = SortOptions { descending: false, nulls_first: false };

/// Some rows of one group, in any order.
pub(in crate::aggregate) struct Numbered {
    pub plan: Plan,
    /// An accumulator's arguments.
    pub args: Vec<Symbol>,
    /// Orders the rows as they came.
    pub number: Symbol,
}

impl Numbered {
    /// The first row of each combination of the arguments, and further `aggregates` of its like.
    pub fn distinct(self, mut aggregates: Vec<(Symbol, Aggregate)>) -> Result<Self> {
        let (mut keys, number) = (Vec::new(), self.number.fresh());
        self.args.iter().for_each(|arg| _ = intern(&mut keys, &(arg.clone(), Expr::column(arg))));
        aggregates.push((number.clone(), aggregate("min", vec![Expr::column(&self.number)])?));
        Ok(Self { plan: self.plan.aggregate(keys, aggregates), number, ..self })
    }

    fn sorted(self, keys: impl IntoIterator<Item = (Symbol, SortOptions)>, limit: Option<usize>) -> Self {
        let keys = sort_keys(keys);
        Self { plan: Plan::Sort { input: Box::new(self.plan), keys, limit }, ..self }
    }

    /// One row with the commonest value. The arguments are the value, and then the keys of the call's `order`.
    fn commonest(self, order: &[(Symbol, SortOptions)]) -> Result<Self> {
        let (value, count, number) = (self.args[0].clone(), self.number.fresh(), self.number.fresh());
        let mut aggregates = vec![(count.clone(), Aggregate::count_rows())];
        let (mut args, mut best) = (vec![value.clone()], vec![(count, !ASCENDING)]);
        for (key, options) in order {
            let first = match order.len() {
                1 => aggregate("min", vec![Expr::column(key)])?,
                _ => Aggregate { order: sort_keys(order.to_vec()), ..Aggregate::first(Expr::column(key)) },
            };
            let symbol = if *key == self.number { number.clone() } else { key.fresh() };
            args.extend((symbol != number).then(|| symbol.clone()));
            aggregates.push((symbol.clone(), first));
            best.push((symbol, *options));
        }
        let plan = self.plan.aggregate(vec![(value.clone(), Expr::column(&value))], aggregates);
        Ok(Self { plan, args, number }.sorted(best, Some(1)))
    }

    /// So many rows, from a rank by the first argument on.
    fn ranked(self, offset: usize, rows: usize) -> Self {
        let value = (self.args[0].clone(), ASCENDING);
        let sorted = self.sorted([value], None);
        Self { plan: Plan::Limit { input: Box::new(sorted.plan), offset, limit: Some(rows) }, ..sorted }
    }

    fn count(&self, context: &Context) -> Result<usize> {
        let plan = self.plan.clone().aggregate(Vec::new(), vec![(self.number.fresh(), Aggregate::count_rows())]);
        let counts = run(context, &plan)?.collect(context)?;
        let count = counts.first().map(|batch| batch.columns[0].to_array()).transpose()?;
        Ok(count.and_then(|count| Scalar::at(&count, 0).stored_integer()).unwrap_or(0) as usize)
    }
}

fn sort_keys(keys: impl IntoIterator<Item = (Symbol, SortOptions)>) -> Vec<SortKey> {
    let key = |(symbol, SortOptions { descending, nulls_first }): (Symbol, _)| SortKey {
        expr: Expr::column(&symbol),
        descending,
        nulls_first,
    };
    keys.into_iter().map(key).collect()
}

fn aggregate(name: &str, args: Vec<Expr>) -> Result<Aggregate> {
    Aggregate::call(name, args)?.ok_or_else(|| Error::internal(format!("no aggregate is named {name}")))
}

impl Collection {
    /// Rows on which this call, which may change, gives what it would have given on all of `rows`.
    pub(in crate::aggregate) fn narrow(&mut self, context: &Context, rows: Numbered) -> Result<Numbered> {
        let as_they_came = (rows.number.clone(), ASCENDING);
        let mut order: Vec<_> = rows.args[1..].iter().cloned().zip(self.order.iter().copied()).collect();
        order.push(as_they_came.clone());
        let function = match &self.outcome {
            Outcome::OneRow { is_last: false } => return Ok(rows.sorted(order, Some(1))),
            Outcome::OneRow { is_last: true } => {
                return Ok(rows.sorted(order.into_iter().map(|(key, options)| (key, !options)), Some(1)));
            }
            Outcome::AllRows(function) => function,
        };
        match function.shortcut().filter(|_| !self.drops_repeats) {
            Some(Shortcut::Quantile(quantile)) => {
                let Some(ranks) = quantile.ranks(rows.count(context)? as u64) else { return Ok(rows) };
                self.outcome = Outcome::AllRows(Arc::new(Quantile { fraction: ranks.part, ..quantile }));
                Ok(rows.ranked(ranks.below as usize, (ranks.below..=ranks.above).count()))
            }
            Some(Shortcut::Mode) => rows.commonest(&order),
            None => Ok(rows.sorted([as_they_came], None)),
        }
    }
}

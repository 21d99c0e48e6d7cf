//! Plans that cut a group which does not fit in memory down to the rows that an aggregate's result depends on.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::compute::SortOptions;
use querna_expr::aggregates::{Quantile, Shortcut};
use querna_expr::{Aggregate, Comparison, Expr, SortKey, Symbol};
use querna_plan::{Frame, FrameBound, FrameUnit, Plan, WindowCall, WindowFunction, WindowNode};
use querna_source::{Error, Result};

use super::collected::{Collection, Outcome};
use crate::columns::intern;
use crate::context::Context;

const ASCENDING: SortOptions = SortOptions { descending: false, nulls_first: false };

/// Some rows of one group, in any order.
pub(in crate::aggregate) struct Numbered {
    pub plan: Plan,
    /// An accumulator's arguments.
    pub args: Vec<Symbol>,
    /// Orders the rows as they came.
    pub number: Symbol,
    /// How many rows each stands for, unless that is one.
    pub weight: Option<Symbol>,
}

impl Numbered {
    /// The first row of each combination of the arguments, and further `aggregates` of its like.
    pub fn distinct(self, mut aggregates: Vec<(Symbol, Aggregate)>) -> Result<Self> {
        let (mut keys, number) = (Vec::new(), self.number.fresh());
        self.args.iter().for_each(|arg| _ = intern(&mut keys, &(arg.clone(), Expr::column(arg))));
        aggregates.push((number.clone(), aggregate("min", vec![Expr::column(&self.number)])?));
        Ok(Self { plan: self.plan.aggregate(keys, aggregates), number, weight: None, ..self })
    }

    fn sorted(self, keys: impl IntoIterator<Item = (Symbol, SortOptions)>, limit: Option<usize>) -> Self {
        let keys = sort_keys(keys);
        Self { plan: Plan::Sort { input: Box::new(self.plan), keys, limit }, ..self }
    }

    /// One row with the commonest value. The arguments are the value, and then the keys of the call's `order`.
    fn commonest(self, order: &[(Symbol, SortOptions)]) -> Result<Self> {
        let (value, number, counter) = (self.args[0].clone(), self.number.fresh(), self.counter()?);
        let count = counter.symbol("count");
        let mut aggregates = vec![(count.clone(), counter)];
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
        Ok(Self { plan, args, number, weight: None }.sorted(best, Some(1)))
    }

    /// The rows that have these ranks by the first argument, each once.
    fn ranked(self, ranks: RangeInclusive<u64>) -> Result<Self> {
        let by_value = [(self.args[0].clone(), ASCENDING)];
        let Some(weight) = &self.weight else {
            let (offset, limit, sorted) = (*ranks.start() as usize, Some(ranks.count()), self.sorted(by_value, None));
            return Ok(Self { plan: Plan::Limit { input: Box::new(sorted.plan), offset, limit }, ..sorted });
        };
        // A row has the ranks from the weight of those before it, up to that and its own.
        let counter = self.counter()?;
        let so_far = counter.symbol("ranks");
        let (start, end) = (Expr::call("-", vec![Expr::column(&so_far), Expr::column(weight)])?, Expr::column(&so_far));
        let conditions = vec![
            Expr::compare(Comparison::LessOrEqual, start, Expr::literal(*ranks.end() as i64))?,
            Expr::compare(Comparison::Greater, end, Expr::literal(*ranks.start() as i64))?,
        ];
        let frame = Frame::new(FrameUnit::Rows, FrameBound::Unbounded, FrameBound::Current);
        let call = WindowCall { function: WindowFunction::Aggregate(counter.into()), args: Vec::new(), frame };
        let (order, calls) = (sort_keys(by_value), vec![(so_far, call)]);
        let window = WindowNode { input: self.plan, partition: Vec::new(), order, calls, first_rows: None };
        Ok(Self { plan: Plan::Window(window.into()).filter(conditions), weight: None, ..self })
    }

    /// The call that gives how many rows these stand for.
    fn counter(&self) -> Result<Aggregate> {
        match &self.weight {
            Some(weight) => aggregate("sum", vec![Expr::column(weight)]),
            None => Ok(Aggregate::count_rows()),
        }
    }

    fn count(&self, context: &Context) -> Result<usize> {
        let counter = self.counter()?;
        let plan = self.plan.clone().aggregate(Vec::new(), vec![(counter.symbol("count"), counter)]);
        Ok(context.value_of(&plan)?.stored_integer().unwrap_or(0) as usize)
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
                Ok(rows.ranked(ranks.below..=ranks.above)?)
            }
            Some(Shortcut::Mode) => rows.commonest(&order),
            None => Ok(rows.sorted([as_they_came], None)),
        }
    }
}

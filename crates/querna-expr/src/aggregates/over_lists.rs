//! Runs any aggregate on the items of each list, as if those were the rows of a group.

use std::cmp::Ordering;

use arrow::array::{Array, ArrayRef, BooleanArray, UInt32Array, new_null_array};
use arrow::compute::{nullif, take};
use querna_kernels::reduce::Groups;

use super::{Aggregate, Formula, GroupedRows, Mergeable, Pick, SortKey, State, is_present};
use crate::compare::ordering;
use crate::function::Call;
use crate::{Batch, Column, Error, Evaluator, Expr, Lists, Predicate, Result, Symbol, Type, gather};

/// The aggregate `name` of a list's items, which have the type `item`, and of some `constants`.
pub(crate) fn over_lists(name: &str, item: Type, list: Expr, constants: Vec<Expr>) -> Result<Expr> {
    if constants.iter().any(|value| value.constant().is_none()) {
        return Err(Error::Type(format!("the further arguments of {name} over a list must be constants")));
    }
    let item = Symbol::with_attributes("item", item, list.collation().among(Default::default()));
    let formula = Formula::call(name, [vec![Expr::column(&item)], constants.clone()].concat())?;
    let Formula { parts, value } = formula.ok_or_else(|| Error::Type(format!("there is no aggregate named {name}")))?;
    let (results, calls): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
    let (data_type, finish) = (value.data_type.clone(), Evaluator::new(&[value], &results)?);
    let args = [vec![list, Expr::literal(name)], constants].concat();
    Call::new("list_aggregate", "list, name", args).sees_nulls().fallible().returns(data_type, move |args| {
        let array = args.expanded(0)?;
        let items = Items { lists: Lists::of(&array)?, symbol: &item };
        let results = calls.iter().map(|call| items.aggregate(call).map(Column::Flat)).collect::<Result<_>>()?;
        let values = finish.clone().evaluate(&Batch::new(results, args.rows))?[0].to_array()?;
        match array.logical_nulls().filter(|_| !values.data_type().is_null()) {
            Some(nulls) => Ok(nullif(&values, &BooleanArray::from(!nulls.inner()))?),
            None => Ok(values),
        }
    })
}

struct Items<'a> {
    lists: Lists,
    symbol: &'a Symbol,
}

/// The items that a call takes, list after list, and how many of each.
struct Members {
    places: Vec<u32>,
    counts: Vec<usize>,
}

impl Members {
    fn groups(&self) -> impl Iterator<Item = &[u32]> {
        let mut rest = &self.places[..];
        self.counts.iter().map(move |&count| rest.split_off(..count).unwrap_or_default())
    }
}

impl Items<'_> {
    fn batch(&self) -> Batch {
        Batch::new(vec![Column::Flat(self.lists.items.clone())], self.lists.items.len())
    }

    fn values(&self, value: &Expr) -> Result<ArrayRef> {
        let mut evaluator = Evaluator::new(std::slice::from_ref(value), std::slice::from_ref(self.symbol))?;
        evaluator.evaluate(&self.batch())?[0].to_array()
    }

    fn order(&self, keys: &[SortKey]) -> Result<impl Fn(&u32, &u32) -> Ordering + use<>> {
        let orders = keys.iter().map(|key| ordering(&self.values(&key.expr)?, key.options()));
        let orders = orders.collect::<Result<Vec<_>>>()?;
        Ok(move |&a: &u32, &b: &u32| {
            let mut outcomes = orders.iter().map(|order| order(a as usize, b as usize));
            outcomes.find(|outcome| outcome.is_ne()).unwrap_or(Ordering::Equal)
        })
    }

    fn members(&self, call: &Aggregate, order: &[SortKey]) -> Result<Members> {
        let condition = Expr::all(call.required().map(is_present).chain(call.filter.clone()));
        let is_taken = Predicate::new(&condition, std::slice::from_ref(self.symbol))?.test(&self.batch())?;
        let ascending = |arg: &Expr| SortKey { expr: arg.clone(), descending: false, nulls_first: false };
        let by_value = call.drops_repeats().then(|| self.order(&call.args.iter().map(ascending).collect::<Vec<_>>()));
        let (by_value, by_keys) = (by_value.transpose()?, self.order(order)?);
        let (mut members, mut group) = (Members { places: Vec::new(), counts: Vec::new() }, Vec::new());
        for row in 0..self.lists.offsets.len() - 1 {
            group.extend(self.lists.row(row).filter(|&place| is_taken.value(place)).map(|place| place as u32));
            if let Some(by_value) = &by_value {
                group.sort_by(by_value);
                group.dedup_by(|a, b| by_value(a, b).is_eq());
            }
            if !order.is_empty() {
                group.sort_by(&by_keys);
            }
            members.counts.push(group.len());
            members.places.append(&mut group);
        }
        Ok(members)
    }

    fn aggregate(&self, call: &Aggregate) -> Result<ArrayRef> {
        match call.state()? {
            State::Mergeable(state) => self.merged(&state, &self.members(call, &[])?),
            State::OneRow { value, order, pick } => {
                let (members, values) = (self.members(call, &order)?, self.values(&value)?);
                if values.is_empty() {
                    return Ok(new_null_array(values.data_type(), members.counts.len()));
                }
                let picked = |group: &[u32]| if pick == Pick::Last { group.last() } else { group.first() }.copied();
                Ok(take(&values, &members.groups().map(picked).collect::<UInt32Array>(), None)?)
            }
            State::AllRows { value, order, function } => {
                let (members, values) = (self.members(call, &order)?, self.values(&value)?);
                function.finish(&GroupedRows { values: &values, weights: None, groups: members.groups().collect() })
            }
        }
    }

    fn merged(&self, state: &Mergeable, Members { places, counts }: &Members) -> Result<ArrayRef> {
        let columns = state.args.iter().map(|arg| gather::array(&self.values(arg)?, places).map(Column::Flat));
        let batch = Batch::new(columns.collect::<Result<_>>()?, places.len());
        let mut accumulator = (state.start)();
        accumulator.update(&Groups::of_lengths((0..).zip(counts.iter().copied())), counts.len(), &batch)?;
        let counts: Vec<_> = counts.iter().map(|&count| count as i64).collect();
        let results = (state.finish)(&accumulator.take(counts.len())?, &counts)?;
        if state.handles_no_rows {
            return Ok(results);
        }
        Ok(nullif(&results, &counts.iter().map(|&count| count == 0).collect::<Vec<_>>().into())?)
    }
}

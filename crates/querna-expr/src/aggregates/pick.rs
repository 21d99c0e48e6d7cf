//! Aggregates that take their result from one row of a group.

use std::sync::Arc;

use super::formula::{is_present, typed_value};
use super::function::the_value;
use super::list::first_items;
use super::{Aggregate, AggregateFunction, AggregateTraits, Entry, Formula, Pick, Primitive, SortKey, Splitter, State};
use crate::function::{Call, define};
use crate::{Error, Expr, Result};

pub(super) const ENTRIES: &[Entry] = &[
    define("any_value", "x", "Some value that is not NULL.", |call| bind(AnyValue, call.arity(1..=1)?)),
    define("first arbitrary", "x", "The value in the first row.", |call| bind(End(Pick::First), call.arity(1..=1)?)),
    define("last", "x", "The value in the last row.", |call| bind(End(Pick::Last), call.arity(1..=1)?)),
    define(
        "arg_min argmin min_by",
        "x, by[, n]",
        "`x` in the row where `by` is least, of those that have both.",
        |call| by_other(call, false, Skips::Either),
    ),
    define("arg_max argmax max_by", "x, by[, n]", "Likewise, where `by` is greatest.", |call| {
        by_other(call, true, Skips::Either)
    }),
    define("arg_min_null", "x, by[, n]", "`arg_min`, where `x` may be NULL.", |call| by_other(call, false, Skips::Key)),
    define("arg_max_null", "x, by[, n]", "`arg_max`, where `x` may be NULL.", |call| by_other(call, true, Skips::Key)),
    define("arg_min_nulls_last", "x, by[, n]", "`arg_min`, where `by` may be NULL too.", |call| {
        by_other(call, false, Skips::Neither)
    }),
    define("arg_max_nulls_last", "x, by[, n]", "`arg_max`, where `by` may be NULL too.", |call| {
        by_other(call, true, Skips::Neither)
    }),
];

/// In which of a value and the key that it is picked by a NULL leaves the row out.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Skips {
    Either,
    Key,
    Neither,
}

fn bind(function: impl AggregateFunction + 'static, call: Call) -> Result<Formula> {
    let (call, data_type) = typed_value(call)?;
    Formula::plain(function, call, data_type)
}

fn by_other(call: Call, descending: bool, skips: Skips) -> Result<Formula> {
    let mut call = call.arity(2..=3)?;
    if let [value, by, count] = &call.args[..] {
        return best(value, by, descending, count, skips);
    }
    call.args[1] = call.args[1].clone().collation_key()?;
    let has_key = is_present(&call.args[1]);
    let mut formula = bind(ByOther { name: call.name, descending, sees_nulls: skips != Skips::Either }, call)?;
    if skips == Skips::Key {
        formula.filter(&has_key);
    }
    Ok(formula)
}

/// A list of `value` in the `count` rows where `by` is least or greatest.
pub(super) fn best(value: &Expr, by: &Expr, descending: bool, count: &Expr, skips: Skips) -> Result<Formula> {
    let filter = match skips {
        Skips::Either => Some(Expr::all([value, by].map(is_present))),
        Skips::Key => Some(is_present(by)),
        Skips::Neither => None,
    };
    let order = SortKey { expr: by.clone().collation_key()?, descending, nulls_first: false };
    Ok(Aggregate { filter, order: vec![order], ..first_items(value, positive_count(count)?) }.into())
}

pub(super) fn positive_count(count: &Expr) -> Result<i64> {
    let count = count.constant().filter(|count| count.data_type().is_integer()).and_then(|it| it.stored_integer());
    let count = count.filter(|&count| count > 0).map(|count| count.try_into().unwrap_or(i64::MAX));
    count.ok_or_else(|| Error::Type("the number of values to keep must be a positive constant".into()))
}

impl Aggregate {
    /// `any_value(value)`, in the value's own type.
    pub fn any_value(value: Expr) -> Self {
        let data_type = value.data_type.clone();
        Self::new(Arc::new(AnyValue), vec![value], data_type)
    }

    /// `first(value)`, in the value's own type.
    pub fn first(value: Expr) -> Self {
        Self { function: Arc::new(End(Pick::First)), ..Self::any_value(value) }
    }
}

/// What holds of all of these.
fn traits() -> AggregateTraits {
    AggregateTraits {
        depends_on_order: true,
        ignores_repeats: true,
        picks_a_value: true,
        has_value_for_any_row: true,
        keeps_units: true,
        ..AggregateTraits::default()
    }
}

struct AnyValue;

impl AggregateFunction for AnyValue {
    fn name(&self) -> &str {
        "any_value"
    }

    fn state(&self, call: &Aggregate) -> Result<State> {
        let pick = if call.order.is_empty() { Pick::Any } else { Pick::First };
        Ok(State::OneRow { value: call.args[0].clone(), order: call.order.clone(), pick })
    }

    fn traits(&self) -> AggregateTraits {
        AggregateTraits { device_form: Some(Primitive::Any), ..traits() }
    }

    fn of_one_row(&self, call: &Aggregate) -> Option<Expr> {
        the_value(call)
    }

    fn split(&self, call: &Aggregate, splitter: &mut dyn Splitter) -> Option<Expr> {
        Some(splitter.stage(call.clone(), Arc::new(Self)))
    }
}

/// `first` or `last`.
struct End(Pick);

impl AggregateFunction for End {
    fn name(&self) -> &str {
        if self.0 == Pick::Last { "last" } else { "first" }
    }

    fn state(&self, call: &Aggregate) -> Result<State> {
        Ok(State::OneRow { value: call.args[0].clone(), order: call.order.clone(), pick: self.0 })
    }

    fn traits(&self) -> AggregateTraits {
        AggregateTraits { sees_nulls: true, ignores_repeats: self.0 != Pick::Last, ..traits() }
    }

    fn of_one_row(&self, call: &Aggregate) -> Option<Expr> {
        the_value(call)
    }
}

/// `arg_min` or `arg_max`.
struct ByOther {
    name: &'static str,
    descending: bool,
    sees_nulls: bool,
}

impl AggregateFunction for ByOther {
    fn name(&self) -> &str {
        self.name
    }

    fn state(&self, call: &Aggregate) -> Result<State> {
        let by = SortKey { expr: call.args[1].clone(), descending: self.descending, nulls_first: false };
        let order = [by].into_iter().chain(call.order.iter().cloned()).collect();
        Ok(State::OneRow { value: call.args[0].clone(), order, pick: Pick::First })
    }

    fn traits(&self) -> AggregateTraits {
        AggregateTraits { sees_nulls: self.sees_nulls, has_value_for_any_row: !self.sees_nulls, ..traits() }
    }
}

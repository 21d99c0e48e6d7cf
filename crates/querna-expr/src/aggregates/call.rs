//! A call of an aggregate function.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::compute::SortOptions;

use super::{AggregateFunction, AggregateTraits, Pick, State};
use crate::types::leaves::has_interval;
use crate::{Expr, Result, Symbol, Type};

/// A call of an aggregate function, on arguments that already have the types it takes.
#[derive(Clone, Debug)]
pub struct Aggregate {
    /// The function.
    pub function: Arc<dyn AggregateFunction>,
    /// Its arguments.
    pub args: Vec<Expr>,
    /// Whether equal arguments count once in each group.
    pub distinct: bool,
    /// `FILTER (WHERE ...)`.
    pub filter: Option<Expr>,
    /// `ORDER BY` within the call, kept only for functions whose result depends on it.
    pub order: Vec<SortKey>,
    /// The type of the result.
    pub data_type: Type,
}

/// Which of a group's values a call keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    /// Whichever comes.
    Any,
    /// The first in their order.
    Least,
    /// The last.
    Greatest,
}

impl Aggregate {
    /// A call with no `DISTINCT`, `FILTER` or `ORDER BY`.
    pub fn new(function: Arc<dyn AggregateFunction>, args: Vec<Expr>, data_type: Type) -> Self {
        Self { function, args, distinct: false, filter: None, order: Vec::new(), data_type }
    }

    /// The same function, with no options, of another value.
    pub fn of(&self, value: Expr) -> Self {
        Self::new(self.function.clone(), vec![value], self.data_type.clone())
    }

    /// What may be assumed of the function.
    pub fn traits(&self) -> AggregateTraits {
        self.function.traits()
    }

    /// What the call keeps of a group's rows.
    pub fn state(&self) -> Result<State> {
        self.function.state(self)
    }

    /// If one value of a group is all that it needs to keep: of what, and which.
    pub fn one_value(&self) -> Option<(Expr, Choice)> {
        let Ok(State::OneRow { value, order, pick }) = self.state() else { return None };
        // Floats and intervals cannot be had back from the bytes that order them.
        let is_own_encoding = !value.data_type.is_floating() && !has_interval(&value.data_type.physical());
        let choice = match (pick, &order[..]) {
            _ if self.traits().sees_nulls => return None,
            (Pick::Any, _) => Choice::Any,
            (Pick::First, [key]) if key.expr == value && is_own_encoding => match key.descending {
                true => Choice::Greatest,
                false => Choice::Least,
            },
            _ => return None,
        };
        Some((value, choice))
    }

    /// Whether its states for parts of a group can be merged.
    pub fn can_merge(&self) -> bool {
        !self.drops_repeats() && (matches!(self.state(), Ok(State::Mergeable(_))) || self.one_value().is_some())
    }

    /// Whether it has a `DISTINCT` that can change the result.
    pub fn drops_repeats(&self) -> bool {
        self.distinct && !self.traits().ignores_repeats
    }

    /// Whether its rows may have weights, and so come in any order. Which of several that tie it picks is then open.
    pub fn takes_weights(&self) -> bool {
        match self.state() {
            Ok(State::Mergeable(_)) => true,
            Ok(State::OneRow { order, pick, .. }) => pick == Pick::Any || !order.is_empty(),
            Ok(State::AllRows { order, function, .. }) => {
                function.takes_weights() || self.distinct && !order.is_empty()
            }
            Err(_) => false,
        }
    }

    /// The arguments in which a NULL makes the call skip the row.
    pub fn required(&self) -> impl Iterator<Item = &Expr> {
        let args = if self.traits().sees_nulls { &[] } else { &self.args[..] };
        args.iter().filter(|arg| arg.as_literal().is_none_or(|value| value.is_null()))
    }

    /// A new symbol for the result. It has the `units` of a column whose values the result is like.
    pub fn symbol(&self, name: impl Into<String>) -> Symbol {
        Symbol::measured_as(name, self.data_type.clone(), self.args.first().filter(|_| self.traits().keeps_units))
    }

    /// Every expression that the call evaluates.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.args.iter().chain(&self.filter).chain(self.order.iter().map(|key| &key.expr))
    }

    /// Every expression that the call evaluates.
    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.args.iter_mut().chain(&mut self.filter).chain(self.order.iter_mut().map(|key| &mut key.expr))
    }

    fn identity(&self) -> (&str, &[Expr], bool, &Option<Expr>, &[SortKey], &Type) {
        (self.function.name(), &self.args, self.distinct, &self.filter, &self.order, &self.data_type)
    }
}

impl PartialEq for Aggregate {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Aggregate {}

impl Hash for Aggregate {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

/// One term of an `ORDER BY`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SortKey {
    /// What to order by.
    pub expr: Expr,
    /// Whether the greatest comes first.
    pub descending: bool,
    /// Whether NULLs come first, whatever the direction.
    pub nulls_first: bool,
}

impl SortKey {
    /// The direction and the place of NULLs, as Arrow has them.
    pub fn options(&self) -> SortOptions {
        SortOptions::new(self.descending, self.nulls_first)
    }
}

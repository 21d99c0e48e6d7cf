//! The joins of dataframes.

use hashbrown::HashSet;
use querna_expr::{Comparison, Expr, Symbol};
use querna_plan::{JoinKind, Plan};

use super::term::{Direction, Term};
use crate::Result;
use crate::bind::scope::{Field, Scope};
use crate::bind::window::with_row_number;
use crate::bind::{Binder, asof, join, named, pass};

/// A join on pairs of keys.
#[derive(Clone, Debug)]
pub struct KeyJoin {
    /// Which rows come out.
    pub kind: JoinKind,
    /// Each left key with its right one.
    pub keys: Vec<(Term, Term)>,
    /// What is added to the name of a right column, if a left one has it too.
    pub suffix: String,
    /// Whether NULL matches NULL.
    pub nulls_equal: bool,
    /// Whether a pair of keys that are columns comes out as one. By default it does, but for a full join.
    pub coalesces: Option<bool>,
    /// For a join with the nearest row: how the left of the last pair of keys compares with the right.
    pub as_of: Option<Comparison>,
}

impl KeyJoin {
    /// Polars' default.
    pub const SUFFIX: &str = "_right";
}

impl Binder<'_> {
    pub(super) fn join_where(&mut self, left: Plan, right: Plan, kind: JoinKind, condition: &Term) -> Result<Plan> {
        let both = side_by_side(pass(&left.output()), &right.output(), KeyJoin::SUFFIX);
        let scope = both.iter().map(|(symbol, value)| Field::unqualified(symbol.name(), value.clone())).collect();
        let (condition, block) = self.in_block(scope, |binder| binder.key(condition))?;
        let conditions = condition.into_condition()?.into_conjuncts();
        let outputs = if kind.outputs_right() { both } else { pass(&left.output()) };
        let join = querna_plan::Join { kind, left, right, conditions, lateral: false };
        Ok(join::with_subqueries(join, block.steps)?.project(outputs))
    }

    pub(super) fn join_on_keys(&mut self, left: Plan, right: Plan, how: &KeyJoin) -> Result<Plan> {
        let KeyJoin { kind, keys, .. } = how;
        let (mut left_columns, mut right_columns) = (pass(&left.output()), right.output());
        let left_keys = keys.iter().map(|(key, _)| self.key(key)).collect::<Result<Vec<_>>>()?;
        let (right_keys, mut right_block) = self.in_block(Scope::of_table(None, &right_columns), |binder| {
            keys.iter().map(|(_, key)| binder.key(key)).collect::<Result<Vec<_>>>()
        })?;
        let (left, right) = (self.block.steps.provide(left, &left_keys), right_block.steps.provide(right, &right_keys));

        let mut conditions = Vec::new();
        for (number, ((a, b), (left_term, right_term))) in left_keys.into_iter().zip(right_keys).zip(keys).enumerate() {
            let nearest = how.as_of.filter(|_| number + 1 == keys.len());
            let is_repeat = match (left_term.as_column(), right_term.as_column()) {
                (Some(left), Some(right)) => nearest.is_none() || left.eq_ignore_ascii_case(right),
                _ => false,
            };
            if is_repeat && how.coalesces.unwrap_or(*kind != JoinKind::Full) {
                let own = left_columns.iter().position(|(_, value)| *value == a);
                match (kind, own) {
                    (JoinKind::Right, Some(own)) => _ = left_columns.remove(own),
                    (JoinKind::Full, Some(own)) => {
                        let either = Expr::coalesce(vec![a.clone(), b.clone()])?;
                        left_columns[own] = named(left_columns[own].0.name(), either);
                    }
                    _ => {}
                }
                right_columns.retain(|column| *kind == JoinKind::Right || b.as_column() != Some(column));
            }
            let equality = if how.nulls_equal { Comparison::NotDistinct } else { Comparison::Equal };
            conditions.push(Expr::compare(nearest.unwrap_or(equality), a, b)?);
        }
        let outputs = side_by_side(left_columns, if kind.outputs_right() { &right_columns } else { &[] }, &how.suffix);
        if how.as_of.is_none() {
            return Ok(left.join(kind.clone(), right, conditions).project(outputs));
        }
        let (left, number) = with_row_number(left, Vec::new(), Vec::new());
        let pairs = Box::new(asof::nearest_only(left.join(kind.clone(), right, conditions))?);
        Ok(Plan::Sort { input: pairs, keys: vec![Direction::ASCENDING.of(number)], limit: None }.project(outputs))
    }
}

fn side_by_side(left: Vec<(Symbol, Expr)>, right: &[Symbol], suffix: &str) -> Vec<(Symbol, Expr)> {
    let taken: HashSet<_> = left.iter().map(|(column, _)| column.name().to_ascii_lowercase()).collect();
    let rename = |column: &Symbol| {
        let suffix = if taken.contains(&column.name().to_ascii_lowercase()) { suffix } else { "" };
        named(format!("{}{suffix}", column.name()), Expr::column(column))
    };
    left.into_iter().chain(right.iter().map(rename)).collect()
}

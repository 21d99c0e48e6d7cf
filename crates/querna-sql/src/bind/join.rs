//! Joins in `FROM`, and the commas between its items.

use querna_expr::{Comparison, Expr};
use querna_plan::{Join, JoinKind, Plan};
use sqlparser::ast::{self, Ident, JoinConstraint, JoinOperator, TableWithJoins};

use super::sample::sample_of_whole_from;
use super::scope::{Field, Scope};
use super::steps::{Steps, free_symbols};
use super::{Binder, Clause, plain_name};
use crate::error::At;
use crate::syntax::place;
use crate::{Error, Result};

/// A plan, and the names of its columns.
type Side = (Plan, Scope);

impl Binder<'_> {
    pub(super) fn from(&mut self, items: &[TableWithJoins]) -> Result<Side> {
        let Some((first, rest)) = items.split_first() else { return Ok((Plan::unit(), Scope::default())) };
        let mut left = self.joins(first)?;
        for item in rest {
            left = match sample_of_whole_from(item) {
                Some(sample) => (self.sample(left.0, sample)?, left.1),
                None => self.join(left, (JoinKind::Inner, false), None, |binder| binder.joins(item))?,
            };
        }
        Ok(left)
    }

    pub(super) fn joins(&mut self, item: &TableWithJoins) -> Result<Side> {
        let mut left = self.joined_item(&item.relation)?;
        for join in &item.joins {
            let (kind, constraint) = kind_of(join)?;
            // The parser knows `ASOF` as `GLOBAL`: see `short_forms`.
            let is_asof = join.global;
            left = self
                .join(left, (kind, is_asof), constraint, |binder| binder.joined_item(&join.relation))
                .at(place::of_factor(&join.relation))?;
            if is_asof {
                left.0 = super::asof::nearest_only(left.0)?;
            }
        }
        Ok(left)
    }

    /// As in DuckDB, the right side may use the left's columns with or without the word `LATERAL`.
    fn join(
        &mut self,
        (left, left_scope): Side,
        (kind, is_asof): (JoinKind, bool),
        constraint: Option<&JoinConstraint>,
        bind_right: impl FnOnce(&mut Self) -> Result<Side>,
    ) -> Result<Side> {
        let ((right, right_scope), block) = self.in_block(left_scope, bind_right)?;
        let (mut scope, outer) = (block.scope, free_symbols(&right));
        let lateral = !outer.is_empty() && scope.symbols().any(|symbol| outer.contains(symbol));
        if lateral && !matches!(kind, JoinKind::Inner | JoinKind::Left) {
            return Err(Error::invalid("only an inner or left join may use the left side's columns on its right side"));
        }
        let mut join = Join { kind, left, right, conditions: Vec::new(), lateral };
        let shared_names = match constraint {
            Some(JoinConstraint::Using(names)) => names.iter().map(|name| plain_name(name).cloned()).collect(),
            Some(JoinConstraint::Natural) => common_names(&scope, &right_scope),
            Some(JoinConstraint::UsingAlias(..)) => Err(Error::unsupported("an alias after USING")),
            Some(JoinConstraint::None) => Err(Error::invalid("this JOIN needs ON or USING")),
            Some(JoinConstraint::On(condition)) => return self.join_on(join, scope, right_scope, condition),
            None => {
                scope.extend(right_scope.into_fields());
                return Ok((Plan::Join(Box::new(join)), scope));
            }
        };
        let scope = merge_columns(&mut join, scope, right_scope, &shared_names?, is_asof)?;
        Ok((Plan::Join(Box::new(join)), scope))
    }

    fn join_on(&mut self, mut join: Join, mut scope: Scope, right: Scope, condition: &ast::Expr) -> Result<Side> {
        let left_fields = scope.fields().len();
        scope.extend(right.into_fields());
        let (conditions, block) =
            self.in_block(scope, |binder| binder.conditions(Clause::Plain("ON"), Some(condition)))?;
        let scope = output_scope(&join.kind, block.scope, left_fields);
        join.conditions = conditions;
        Ok((with_subqueries(join, block.steps).at(place::of_expr(condition))?, scope))
    }
}

/// The kind of join, and its constraint unless it is a cross join.
fn kind_of(join: &ast::Join) -> Result<(JoinKind, Option<&JoinConstraint>)> {
    use JoinOperator::*;
    let (kind, constraint) = match &join.join_operator {
        CrossJoin(JoinConstraint::None) => return Ok((JoinKind::Inner, None)),
        Join(constraint) | Inner(constraint) => (JoinKind::Inner, constraint),
        Left(constraint) | LeftOuter(constraint) => (JoinKind::Left, constraint),
        Right(constraint) | RightOuter(constraint) => (JoinKind::Right, constraint),
        FullOuter(constraint) => (JoinKind::Full, constraint),
        Semi(constraint) | LeftSemi(constraint) => (JoinKind::Semi, constraint),
        Anti(constraint) | LeftAnti(constraint) => (JoinKind::Anti, constraint),
        RightSemi(constraint) => (JoinKind::RightSemi, constraint),
        RightAnti(constraint) => (JoinKind::RightAnti, constraint),
        _ => return Err(Error::unsupported(format!("`{join}`"))),
    };
    Ok((kind, Some(constraint)))
}

/// Drops from the fields of both sides those of a side that the join does not give.
fn output_scope(kind: &JoinKind, both: Scope, left_fields: usize) -> Scope {
    match (kind.outputs_left(), kind.outputs_right()) {
        (true, true) => both,
        (true, false) => both.into_fields().into_iter().take(left_fields).collect(),
        (false, _) => both.into_fields().into_iter().skip(left_fields).collect(),
    }
}

/// Computes the subqueries of a join's condition where their inputs are at hand.
pub(super) fn with_subqueries(mut join: Join, mut steps: Steps) -> Result<Plan> {
    if steps.is_empty() {
        return Ok(Plan::Join(Box::new(join)));
    }
    if join.kind == JoinKind::Inner {
        let conditions = std::mem::take(&mut join.conditions);
        return Ok(steps.provide(Plan::Join(Box::new(join)), &conditions).filter(conditions));
    }
    join.left = steps.provide_without(join.left, join.right.output().into_iter().collect());
    join.right = steps.provide_without(join.right, join.left.output().into_iter().collect());
    if !steps.is_empty() {
        if join.kind != JoinKind::Left {
            return Err(Error::unsupported("a subquery on both sides' columns in the condition of this kind of join"));
        }
        let conditions = std::mem::take(&mut join.conditions);
        (join.right, join.lateral) = (steps.provide(join.right, &conditions).filter(conditions), true);
    }
    Ok(Plan::Join(Box::new(join)))
}

fn common_names(left: &Scope, right: &Scope) -> Result<Vec<Ident>> {
    let in_right = |field: &&Field| !matches!(right.position(None, &field.name), Ok(None));
    let names: Vec<_> = left.visible().filter(in_right).map(|field| Ident::new(&field.name)).collect();
    if names.is_empty() {
        return Err(Error::invalid("the sides of this NATURAL JOIN have no column name in common"));
    }
    Ok(names)
}

/// Joins on the columns of `USING`. Each pair becomes one column, in the place of the left one.
fn merge_columns(join: &mut Join, left: Scope, right: Scope, names: &[Ident], is_asof: bool) -> Result<Scope> {
    let mut pairs = names
        .iter()
        .map(|name| Ok((left.require(name)?, right.require(name)?, name.span)))
        .collect::<Result<Vec<_>>>()?;
    let inexact = pairs.last().filter(|_| is_asof).map(|&(position, ..)| position);
    pairs.sort_by_key(|&(position, ..)| std::cmp::Reverse(position));
    pairs.dedup_by_key(|&mut (position, ..)| position);
    let (mut left, mut right) = (left.into_fields(), right.into_fields());
    for (left_position, right_position, place) in pairs {
        let (a, b) = (&mut left[left_position], &mut right[right_position]);
        let comparison = if inexact == Some(left_position) { Comparison::GreaterOrEqual } else { Comparison::Equal };
        join.conditions.push(Expr::compare(comparison, a.value.clone(), b.value.clone()).at(place)?);
        let value = match join.kind {
            JoinKind::Inner | JoinKind::Left => a.value.clone(),
            JoinKind::Right => b.value.clone(),
            JoinKind::Full => Expr::coalesce(vec![a.value.clone(), b.value.clone()]).at(place)?,
            _ => continue,
        };
        (a.hidden, b.hidden) = (true, true);
        let merged = Field::unqualified(&a.name, value);
        left.insert(left_position, merged);
    }
    let left_fields = left.len();
    Ok(output_scope(&join.kind, left.into_iter().chain(right).collect(), left_fields))
}

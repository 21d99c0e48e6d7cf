//! Joins in `FROM`, and the commas between its items.

use querna_expr::{Comparison, Expr, Scalar, Symbol, Type};
use querna_parser::tree::{self, Ident, Pairing, TableKind};
use querna_plan::{Join, JoinKind, Plan, SharedId};

use super::scope::{Field, Scope};
use super::steps::{Steps, free_symbols};
use super::{Binder, Clause, not_if, refuse};
use crate::error::At;
use crate::{Error, Result};

/// A plan, and the names of its columns.
type Side = (Plan, Scope);

impl Binder<'_> {
    pub(super) fn from(&mut self, items: &[tree::TableRef]) -> Result<Side> {
        let Some((first, rest)) = items.split_first() else { return Ok((Plan::unit(), Scope::default())) };
        let first = self.joined_item(first)?;
        self.with_items(first, rest)
    }

    /// Pairs each row with each row of the items.
    pub(super) fn with_items(&mut self, first: Side, items: &[tree::TableRef]) -> Result<Side> {
        items.iter().try_fold(first, |left, item| self.join(left, (JoinKind::Inner, false), &Pairing::Cross, item))
    }

    /// An item in the `FROM` of a `SELECT`, which can name any array of a file.
    fn joined_item(&mut self, table: &tree::TableRef) -> Result<Side> {
        let (mut plan, mut scope) = self.unsampled_item(table)?;
        if !matches!(table.kind, TableKind::Joined(..)) {
            self.offer_arrays(&mut plan, &mut scope);
        }
        Ok((self.sampled(plan, table)?, scope))
    }

    pub(super) fn joins(&mut self, first: &tree::TableRef, joins: &[tree::JoinClause]) -> Result<Side> {
        let mut left = self.joined_item(first)?;
        for join in joins {
            left = self.join(left, (kind_of(&join.kind)?, join.is_asof), &join.pairing, &join.right).at(join.span)?;
            if join.is_asof {
                left.0 = super::asof::nearest_only(left.0).at(join.span)?;
            }
        }
        Ok(left)
    }

    /// As in DuckDB, the right side may use the left's columns with or without the word `LATERAL`.
    fn join(
        &mut self,
        (left, left_scope): Side,
        (kind, is_asof): (JoinKind, bool),
        pairing: &Pairing,
        right: &tree::TableRef,
    ) -> Result<Side> {
        let ((right, right_scope), block) = self.in_block(left_scope, |binder| binder.joined_item(right))?;
        let (scope, outer) = (block.scope, free_symbols(&right));
        let lateral = !outer.is_empty() && scope.symbols().any(|symbol| outer.contains(symbol));
        if lateral && !matches!(kind, JoinKind::Inner | JoinKind::Left) {
            return Err(Error::invalid("only an inner or left join may use the left side's columns on its right side"));
        }
        self.paired(Join { kind, left, right, conditions: Vec::new(), lateral }, scope, right_scope, pairing, is_asof)
    }

    /// Gives a join its conditions. The scopes are those of its sides.
    pub(super) fn paired(
        &mut self,
        mut join: Join,
        mut scope: Scope,
        right_scope: Scope,
        pairing: &Pairing,
        is_asof: bool,
    ) -> Result<Side> {
        let shared_names = match pairing {
            Pairing::Using(names) => names,
            Pairing::Natural => &common_names(&scope, &right_scope)?,
            Pairing::On(condition) => return self.join_on(join, scope, right_scope, condition),
            Pairing::Positional => {
                scope.extend(right_scope.into_fields());
                return Ok((super::position::positional_join(join)?, scope));
            }
            Pairing::Nearest(nearest) => {
                refuse(&[(is_asof, "an ASOF join that is NEAREST")])?;
                scope.extend(right_scope.into_fields());
                return self.nearest(join, scope, nearest);
            }
            Pairing::Cross => {
                scope.extend(right_scope.into_fields());
                return Ok((Plan::Join(Box::new(join)), scope));
            }
        };
        let scope = merge_columns(&mut join, scope, right_scope, shared_names, is_asof)?;
        Ok((Plan::Join(Box::new(join)), scope))
    }

    fn join_on(
        &mut self,
        mut join: Join,
        mut scope: Scope,
        right: Scope,
        condition: &tree::ParsedExpr,
    ) -> Result<Side> {
        let left_fields = scope.fields().len();
        scope.extend(right.into_fields());
        let (conditions, block) =
            self.in_block(scope, |binder| binder.conditions(Clause::Plain("ON"), Some(condition)))?;
        let scope = output_scope(&join.kind, block.scope, left_fields);
        join.conditions = conditions;
        Ok((with_subqueries(join, block.steps).at(condition.span)?, scope))
    }
}

fn kind_of(written: &tree::JoinKeyword) -> Result<JoinKind> {
    use tree::JoinKeyword::*;
    Ok(match written {
        Inner => JoinKind::Inner,
        Left => JoinKind::Left,
        Right => JoinKind::Right,
        Full => JoinKind::Full,
        Semi => JoinKind::Semi,
        Anti => JoinKind::Anti,
        RightSemi => JoinKind::RightSemi,
        RightAnti => JoinKind::RightAnti,
        Named(name) => match name.value.to_ascii_lowercase().trim_end_matches("_join") {
            "inner" => JoinKind::Inner,
            "left" => JoinKind::Left,
            "right" => JoinKind::Right,
            "full" | "outer" => JoinKind::Full,
            "semi" => JoinKind::Semi,
            "anti" => JoinKind::Anti,
            "right_semi" => JoinKind::RightSemi,
            "right_anti" => JoinKind::RightAnti,
            "single" => JoinKind::Single,
            other => return Err(Error::unsupported(format!("JOIN BY (TYPE {other})")).at(name.span)),
        },
    })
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
    if steps.is_empty() { Ok(Plan::Join(Box::new(join))) } else { by_pairs(join, steps) }
}

/// An outer, semi or anti join whose `steps` read both sides. The side that is kept looks its partners up in the other.
fn by_pairs(Join { kind, left, right, conditions, lateral }: Join, mut steps: Steps) -> Result<Plan> {
    use JoinKind::*;
    if kind == Full {
        return full_by_pairs([left, right], &conditions, &steps);
    } else if let (Right | RightSemi | RightAnti, Some(kind)) = (&kind, kind.mirrored()) {
        return by_pairs(Join { kind, left: right, right: left, conditions, lateral }, steps);
    }
    let partners = steps.provide(right, &conditions).filter(conditions);
    let joined =
        |kind| Plan::Join(Box::new(Join { kind, left, right: partners, conditions: Vec::new(), lateral: true }));
    if !matches!(kind, Semi | Anti) {
        return Ok(joined(kind));
    }
    let mark = Symbol::new("exists", Type::Boolean);
    let is_kept = not_if(kind == Anti, Expr::column(&mark));
    Ok(joined(Mark { mark, test: None }).filter(vec![is_kept]))
}

/// A left join, and the right rows that have no pair. Both read the same rows of each side.
fn full_by_pairs(sides: [Plan; 2], conditions: &[Expr], steps: &Steps) -> Result<Plan> {
    let columns = [sides[0].output(), sides[1].output()].concat();
    let shared = sides.map(|side| (SharedId::fresh(), side.with_fresh_symbols(), side.output()));
    let part = |kind| -> Result<Plan> {
        let [left, right] = shared.each_ref().map(|(id, definition, own)| Plan::Reference {
            id: *id,
            columns: own.iter().cloned().zip(definition.output()).collect(),
        });
        let rows =
            by_pairs(Join { kind, left, right, conditions: conditions.to_vec(), lateral: false }, steps.clone())?;
        let given = rows.output();
        let value = |column: &Symbol| match given.contains(column) {
            true => (column.fresh(), Expr::column(column)),
            false => (column.fresh(), Expr::literal(Scalar::null(column.data_type()))),
        };
        Ok(rows.project(columns.iter().map(value).collect()).with_fresh_symbols())
    };
    let both = Plan::Union { inputs: vec![part(JoinKind::Left)?, part(JoinKind::RightAnti)?], columns };
    Ok(shared.into_iter().fold(both, |input, (id, definition, _)| Plan::With {
        id,
        definition: definition.into(),
        input: input.into(),
    }))
}

fn common_names(left: &Scope, right: &Scope) -> Result<Vec<Ident>> {
    super::clues::require_all(left.visible().chain(right.visible()).map(|field| field.name.as_str()))?;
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

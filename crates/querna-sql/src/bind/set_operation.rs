//! `UNION`, `INTERSECT` and `EXCEPT`.

use std::collections::{HashMap, HashSet};

use querna_expr::{Comparison, Expr, Op, Scalar, Symbol, Type};
use querna_parser::tree::{Body, ExprKind, Ident, ParsedExpr, SetKind, SetOperation, SetOperator};
use querna_plan::{JoinKind, Plan};

use super::window::with_row_number;
use super::{Binder, collation, named, pass, types, with_distinct_names};
use crate::error::At;
use crate::{Error, Result};

/// An item that may stand for several columns has one of these in it.
const SPREADING: [&str; 3] = ["*", "columns", "unnest"];

impl Binder<'_> {
    /// Makes one union of each run of like unions, since a run may be long.
    pub(super) fn combined(&mut self, first: &Body, operations: &[SetOperation]) -> Result<Plan> {
        let mut plan = self.body(first)?;
        for run in operations.chunk_by(|a, b| a.operator.kind == SetKind::Union && a.operator == b.operator) {
            self.context.count_relation()?;
            let mut parts = vec![plan];
            for operation in run {
                parts.push(self.body(&operation.right)?);
            }
            plan = combine(run[0].operator, parts).at(run[0].span)?;
        }
        Ok(plan)
    }
}

pub(super) fn combine(SetOperator { kind, all: keep_copies, by_name }: SetOperator, parts: Vec<Plan>) -> Result<Plan> {
    let (columns, inputs) = align_types(kind, if by_name { align_by_name(parts) } else { parts })?;
    let plan = match kind {
        SetKind::Union => Plan::Union { inputs, columns },
        SetKind::Intersect => match_rows(JoinKind::Semi, inputs, keep_copies)?,
        SetKind::Except => match_rows(JoinKind::Anti, inputs, keep_copies)?,
    };
    if keep_copies {
        return Ok(plan);
    }
    let columns = plan.output();
    let (plan, columns) = collation::distinct(plan, &columns, &[])?;
    Ok(if plan.output() == columns { plan } else { plan.project(pass(&columns)) })
}

/// Gives every part the columns of all parts, with NULL for those that it lacks.
fn align_by_name(parts: Vec<Plan>) -> Vec<Plan> {
    let parts: Vec<_> = parts.into_iter().map(with_distinct_names).collect();
    let mut seen = HashSet::new();
    let all: Vec<_> =
        parts.iter().flat_map(Plan::output).filter(|column| seen.insert(column.name().to_ascii_lowercase())).collect();
    let align = |part: Plan| {
        let own: HashMap<_, _> = part.output().into_iter().map(|own| (own.name().to_ascii_lowercase(), own)).collect();
        let column = |wanted: &Symbol| {
            let found = own.get(&wanted.name().to_ascii_lowercase());
            named(wanted.name(), found.map_or_else(|| Expr::literal(Scalar::null(Type::Null)), Expr::column))
        };
        part.project(all.iter().map(column).collect())
    };
    parts.into_iter().map(align).collect()
}

/// Casts the parts to common types, and makes symbols of those types with the first part's names.
fn align_types(kind: SetKind, parts: Vec<Plan>) -> Result<(Vec<Symbol>, Vec<Plan>)> {
    let outputs: Vec<_> = parts.iter().map(Plan::output).collect();
    let width = outputs[0].len();
    if let Some(other) = outputs.iter().find(|output| output.len() != width) {
        let operator = format!("{kind:?}").to_uppercase();
        let message = format!("the sides of {operator} have {width} and {} columns", other.len());
        return Err(Error::invalid(message));
    }
    let column = |position: usize| {
        let (first, parts) = (&outputs[0][position], outputs.iter().map(|output| &output[position]));
        let mut shared = first.attributes().clone();
        shared.retain(|name, value| parts.clone().all(|part| part.attributes().get(name) == Some(value)));
        let mut collations = parts.clone().map(|part| Expr::column(part).collation());
        let shared = collations.find(|collation| !collation.is_binary()).unwrap_or_default().among(shared);
        let data_type = match parts.clone().all(|part| part.data_type() == first.data_type()) {
            true => first.data_type().clone(),
            false => types::of_union(parts.map(Symbol::data_type))?,
        };
        Ok(Symbol::with_attributes(first.name(), data_type, shared))
    };
    let columns = (0..width).map(column).collect::<Result<Vec<_>>>()?;
    let cast = |(part, output): (Plan, &Vec<Symbol>)| {
        let cast = |(from, to): (&Symbol, &Symbol)| Ok((to.fresh(), Expr::column(from).cast(to.data_type())?));
        Ok(part.project(output.iter().zip(&columns).map(cast).collect::<Result<_>>()?))
    };
    let parts = parts.into_iter().zip(&outputs).map(cast).collect::<Result<_>>()?;
    Ok((columns, parts))
}

/// Joins the sides on all columns. To keep copies, the nth copy of a row matches only the nth on the other side.
fn match_rows(kind: JoinKind, sides: Vec<Plan>, keep_copies: bool) -> Result<Plan> {
    let columns = sides[0].output();
    let number_copies = |side: Plan| {
        let row = side.output().iter().map(|column| Expr::column(column).collation_key()).collect::<Result<_, _>>()?;
        Ok(if keep_copies { with_row_number(side, row, Vec::new()).0 } else { side })
    };
    let Ok([left, right]) = <[Plan; 2]>::try_from(sides.into_iter().map(number_copies).collect::<Result<Vec<_>>>()?)
    else {
        return Err(querna_source::Error::internal("INTERSECT and EXCEPT have two sides").into());
    };
    let same = |(a, b)| Expr::compare(Comparison::NotDistinct, Expr::column(&a), Expr::column(&b));
    let conditions = left.output().into_iter().zip(right.output()).map(same).collect::<Result<_, _>>()?;
    Ok(left.join(kind, right, conditions).project(pass(&columns)))
}

/// The column of a set operation that a key of its `ORDER BY` means, if only one of its parts can tell: it is written
/// as an item of that part is, or names a column there.
pub(super) fn column_of_a_part(
    body: &Body,
    plan: &Plan,
    key: &ParsedExpr,
    spell: &dyn Fn(&ParsedExpr) -> String,
) -> Option<usize> {
    let (columns, mut items) = (plan.output(), Vec::new());
    items_by_position(body, spell, &mut items);
    let written = spell(key);
    let mut found: Vec<_> =
        items.iter().filter(|(_, item)| spell(item).eq_ignore_ascii_case(&written)).map(|(at, _)| *at).collect();
    if let ([], ExprKind::Column(name)) = (&found[..], &key.bare().kind) {
        found.extend((0..columns.len()).filter(|&at| was_named(plan, &columns[at], &name.last)));
    }
    found.first().copied().filter(|first| found.iter().all(|other| other == first))
}

/// The items of the select lists whose positions in the result are plain to see.
fn items_by_position<'a>(
    body: &'a Body,
    spell: &dyn Fn(&ParsedExpr) -> String,
    items: &mut Vec<(usize, &'a ParsedExpr)>,
) {
    match body {
        Body::Select(select) => {
            let is_one_column =
                |value: &&ParsedExpr| !SPREADING.iter().any(|mark| spell(value).to_lowercase().contains(mark));
            items.extend(select.items.iter().map(|item| &item.value).take_while(is_one_column).enumerate());
        }
        Body::Query(query) => items_by_position(&query.body, spell, items),
        Body::Combined(first, rest) if rest.iter().all(|it| !it.operator.by_name) => {
            [&**first]
                .into_iter()
                .chain(rest.iter().map(|it| &it.right))
                .for_each(|part| items_by_position(part, spell, items));
        }
        _ => {}
    }
}

/// Whether a column, or one that it is a copy of, has this name.
fn was_named(plan: &Plan, column: &Symbol, name: &Ident) -> bool {
    name.is(column.name())
        || match plan {
            Plan::Union { inputs, columns } => columns
                .iter()
                .position(|own| own == column)
                .is_some_and(|position| inputs.iter().any(|input| was_named(input, &input.output()[position], name))),
            Plan::Project { input, columns } | Plan::Aggregate { input, keys: columns, .. } => {
                let value = columns.iter().find(|(own, _)| own == column).map(|(_, value)| value);
                let value = value.map(|value| if let Op::Cast { .. } = value.op { &value.args[0] } else { value });
                value.and_then(Expr::as_column).is_some_and(|source| was_named(input, source, name))
            }
            _ => {
                plan.inputs().into_iter().any(|input| input.output().contains(column) && was_named(input, column, name))
            }
        }
}

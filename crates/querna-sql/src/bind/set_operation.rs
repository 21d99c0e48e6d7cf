//! `UNION`, `INTERSECT` and `EXCEPT`.

use std::collections::{HashMap, HashSet};

use querna_expr::{Comparison, Expr, Scalar, Symbol, Type};
use querna_plan::{JoinKind, Plan};
use sqlparser::ast::{SetExpr, SetOperator, SetQuantifier};

use super::window::with_row_number;
use super::{Binder, named, pass, types, with_distinct_names};
use crate::error::At;
use crate::syntax::place;
use crate::{Error, Result};

impl Binder<'_> {
    /// Loops down the left side, and makes one union of each run of like unions, since a run may be long.
    pub(super) fn set_operation(&mut self, mut body: &SetExpr) -> Result<Plan> {
        let mut links = Vec::new();
        while let SetExpr::SetOperation { left, op, set_quantifier, right } = body {
            links.push((*op, *set_quantifier, &**right));
            body = left;
        }
        links.reverse();
        let mut plan = self.body(body)?;
        for run in links.chunk_by(|a, b| a.0 == SetOperator::Union && (a.0, a.1) == (b.0, b.1)) {
            self.context.count_relation()?;
            let (operator, quantifier, second) = run[0];
            let mut parts = vec![plan];
            for (_, _, part) in run {
                parts.push(self.body(part)?);
            }
            plan = combine(operator, quantifier, parts).at(place::of_body(second))?;
        }
        Ok(plan)
    }
}

pub(super) fn combine(operator: SetOperator, quantifier: SetQuantifier, mut parts: Vec<Plan>) -> Result<Plan> {
    if matches!(quantifier, SetQuantifier::ByName | SetQuantifier::AllByName | SetQuantifier::DistinctByName) {
        parts = align_by_name(parts);
    }
    let keep_copies = matches!(quantifier, SetQuantifier::All | SetQuantifier::AllByName);
    let (columns, inputs) = align_types(operator, parts)?;
    let plan = match operator {
        SetOperator::Union => Plan::Union { inputs, columns },
        SetOperator::Intersect => match_rows(JoinKind::Semi, inputs, keep_copies)?,
        SetOperator::Except | SetOperator::Minus => match_rows(JoinKind::Anti, inputs, keep_copies)?,
    };
    let columns = pass(&plan.output());
    Ok(if keep_copies { plan } else { plan.aggregate(columns, Vec::new()) })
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
fn align_types(operator: SetOperator, parts: Vec<Plan>) -> Result<(Vec<Symbol>, Vec<Plan>)> {
    let outputs: Vec<_> = parts.iter().map(Plan::output).collect();
    let width = outputs[0].len();
    if let Some(other) = outputs.iter().find(|output| output.len() != width) {
        let message = format!("the sides of {operator} have {width} and {} columns", other.len());
        return Err(Error::invalid(message));
    }
    let column = |position: usize| {
        let data_type = types::of_union(outputs.iter().map(|output| output[position].data_type()))?;
        Ok(Symbol::new(outputs[0][position].name(), data_type))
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
        let row = side.output().iter().map(Expr::column).collect();
        if keep_copies { with_row_number(side, row, Vec::new()).0 } else { side }
    };
    let Ok([left, right]) = <[Plan; 2]>::try_from(sides.into_iter().map(number_copies).collect::<Vec<_>>()) else {
        return Err(querna_source::Error::internal("INTERSECT and EXCEPT have two sides").into());
    };
    let same = |(a, b)| Expr::compare(Comparison::NotDistinct, Expr::column(&a), Expr::column(&b));
    let conditions = left.output().into_iter().zip(right.output()).map(same).collect::<Result<_, _>>()?;
    Ok(left.join(kind, right, conditions).project(pass(&columns)))
}

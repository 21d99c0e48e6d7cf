//! Simplifies expressions by what is known of their columns.

use querna_expr::simplify::distinct;
use querna_expr::{Expr, Scalar};

use crate::properties::Properties;

/// Simplifies an expression over rows that have one of these sets of properties for each column.
pub(crate) fn simplify(expr: &mut Expr, inputs: &[Properties]) {
    querna_expr::simplify::simplify(expr, &|value| never_null(value, inputs));
}

/// Simplifies conditions into conjuncts. If they can never all be true, the one conjunct is `false`.
pub(crate) fn conjuncts(conditions: Vec<Expr>, inputs: &[Properties]) -> Vec<Expr> {
    let mut terms = Vec::with_capacity(conditions.len());
    for mut condition in conditions {
        simplify(&mut condition, inputs);
        terms.extend(
            condition
                .into_conjuncts()
                .into_iter()
                .filter(|term| term.as_literal().and_then(Scalar::as_bool) != Some(true)),
        );
    }
    if terms.iter().any(|term| term.as_literal().is_some()) { vec![Expr::literal(false)] } else { distinct(terms) }
}

pub(crate) fn never_null(expr: &Expr, inputs: &[Properties]) -> bool {
    let lookup = |symbol: &_| inputs.iter().find_map(|input| input.statistics(symbol));
    !inputs.is_empty() && crate::properties::exprs::statistics(expr, &lookup).never_null
}

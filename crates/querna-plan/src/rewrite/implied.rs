//! Finds conditions that others imply, and that can be tested earlier.

use querna_expr::simplify::terms_of;
use querna_expr::{Expr, Op, Symbol};

use super::simplify::simplify;
use crate::walk::{SymbolMap, SymbolSet, column_against_literal, equal_columns, reads_only};

/// From `a = b` among `equalities` and `a < 5` among `conditions`, `b < 5`.
pub(super) fn by_equality<'a>(equalities: &[Expr], conditions: impl IntoIterator<Item = &'a Expr>) -> Vec<Expr> {
    let classes = equivalence_classes(equalities.iter().filter_map(equal_columns));
    let mut implied = Vec::new();
    for condition in conditions {
        let tested = match &condition.op {
            Op::InList(_) => condition.args[0].as_column(),
            _ => column_against_literal(condition).map(|(symbol, ..)| symbol),
        };
        let Some(tested) = tested else { continue };
        for other in classes.iter().filter(|class| class.contains(tested)).flatten().filter(|other| *other != tested) {
            let mut copy = condition.clone();
            copy.replace(&mut |node| node.as_column().map(|_| Expr::column(other)));
            implied.push(copy);
        }
    }
    implied
}

/// The sets of columns that these pairs make equal.
pub(crate) fn equivalence_classes<'a>(pairs: impl Iterator<Item = (&'a Symbol, &'a Symbol)>) -> Vec<Vec<Symbol>> {
    let (mut classes, mut class_of) = (Vec::<Vec<Symbol>>::new(), SymbolMap::<usize>::default());
    for (a, b) in pairs {
        let [kept, emptied] = [a, b].map(|symbol| {
            *class_of.entry(symbol.clone()).or_insert_with(|| {
                classes.push(vec![symbol.clone()]);
                classes.len() - 1
            })
        });
        let moved = std::mem::take(&mut classes[emptied]);
        class_of.extend(moved.iter().map(|symbol| (symbol.clone(), kept)));
        classes[kept].extend(moved);
    }
    classes.retain(|class| !class.is_empty());
    classes
}

/// What an OR over two tables says of one: from `(a = 1 AND b = 2) OR (a = 3 AND b = 4)`, `a = 1 OR a = 3`.
pub(super) fn for_side(condition: &Expr, side: &SymbolSet) -> Option<Expr> {
    if condition.op != Op::Or {
        return None;
    }
    let part = |branch: &Expr| {
        let usable = |term: &&Expr| reads_only(term, side) && !term.is_volatile() && !term.needs_guard();
        let terms: Vec<_> = terms_of(branch).iter().filter(usable).cloned().collect();
        (!terms.is_empty()).then(|| Expr::all(terms))
    };
    let mut implied = Expr::any(condition.args.iter().map(part).collect::<Option<Vec<_>>>()?);
    simplify(&mut implied, &[]);
    Some(implied)
}

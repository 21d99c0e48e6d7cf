//! Finds the conditions that a shared subplan can test for all of its readers.

use querna_expr::{Expr, Symbol};

use crate::rewrite::implied::for_side;
use crate::walk::{SymbolMap, SymbolSet, renamed};
use crate::{Plan, SharedId};

/// For each column that every reference in `reader` has a condition on, that one of those holds.
pub(super) fn wanted_by_any(reader: &Plan, id: SharedId, columns: &[Symbol]) -> Vec<Expr> {
    let names_of = |node: &Plan| match node {
        Plan::Reference { id: read, columns } if *read == id => Some(columns.iter().cloned().collect::<SymbolMap<_>>()),
        _ => None,
    };
    let condition_on = |node: &Plan| {
        let Plan::Filter { input, conditions } = node else { return None };
        let names = names_of(input)?;
        Some(Expr::all(conditions.iter().filter(|term| !term.can_fail()).map(|term| renamed(term, &names))))
    };
    let each: Vec<_> = reader.nodes().filter_map(condition_on).collect();
    if each.len() < reader.nodes().filter_map(names_of).count() {
        return Vec::new();
    }
    let any = Expr::any(each);
    let tested: SymbolSet = any.symbols().cloned().collect();
    let alone = |column: &Symbol| for_side(&any, &SymbolSet::from_iter([column.clone()]));
    columns.iter().filter(|column| tested.contains(*column)).filter_map(alone).flat_map(Expr::into_conjuncts).collect()
}

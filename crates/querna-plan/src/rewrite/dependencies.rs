//! Finds which columns settle which others.

use querna_expr::{Expr, Symbol};

use crate::walk::{SymbolSet, equal_columns, equal_means_same};
use crate::{JoinKind, Plan};

/// Rules of the form: rows that agree in these columns agree in those.
pub(super) struct Dependencies(Vec<(Vec<Symbol>, Vec<Symbol>)>);

impl Dependencies {
    pub fn of(plan: &Plan) -> Self {
        let mut dependencies = Self(Vec::new());
        dependencies.gather(plan);
        dependencies
    }

    /// Whether rows that agree in all of `known` agree in `expr`.
    pub fn settle(&self, known: &[&Expr], expr: &Expr) -> bool {
        let mut settled: SymbolSet = known.iter().filter_map(|key| key.as_column()).cloned().collect();
        let mut pending: Vec<_> = self.0.iter().collect();
        while let Some(index) = pending.iter().position(|(from, _)| from.iter().all(|from| settled.contains(from))) {
            settled.extend(pending.swap_remove(index).1.iter().cloned());
        }
        (known.contains(&expr) && !expr.is_volatile())
            || inputs(expr).is_some_and(|inputs| inputs.iter().all(|symbol| settled.contains(symbol)))
    }

    fn gather(&mut self, plan: &Plan) {
        match plan {
            Plan::Scan(scan) => {
                let unique = scan.columns.iter().filter(|(position, _)| scan.source.statistics(*position).unique);
                self.0.extend(unique.map(|(_, key)| (vec![key.clone()], plan.output())));
            }
            Plan::Aggregate { keys, .. } => {
                self.0.push((keys.iter().map(|(key, _)| key.clone()).collect(), plan.output()))
            }
            Plan::Project { input, columns } => {
                self.0.extend(columns.iter().filter_map(|(symbol, expr)| Some((inputs(expr)?, vec![symbol.clone()]))));
                self.gather(input);
            }
            Plan::Filter { input, .. } | Plan::Sort { input, .. } | Plan::Limit { input, .. } => self.gather(input),
            // A row of padding agrees with a real row whose key is NULL, so a padded side has no rules.
            Plan::Join(join) => match join.kind {
                JoinKind::Inner => {
                    for (a, b) in join.conditions.iter().filter_map(equal_columns) {
                        self.0.extend([(a, b), (b, a)].map(|(from, to)| (vec![from.clone()], vec![to.clone()])));
                    }
                    self.gather(&join.left);
                    self.gather(&join.right);
                }
                JoinKind::Right | JoinKind::RightSemi | JoinKind::RightAnti => self.gather(&join.right),
                JoinKind::Full => {}
                _ => self.gather(&join.left),
            },
            _ => {}
        }
    }
}

/// The columns that settle an expression, if any do.
fn inputs(expr: &Expr) -> Option<Vec<Symbol>> {
    let exact = expr.as_column().is_some() || expr.symbols().all(|symbol| equal_means_same(symbol.data_type()));
    (exact && !expr.is_volatile()).then(|| expr.symbols().cloned().collect())
}

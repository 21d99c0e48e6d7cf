//! Gives each column one symbol from where it is computed to where it is last used.
//!
//! Projections that only rename or reorder go, so that later rewrites see joins next to joins and a scan's columns
//! under the scan's symbols. Position matters only to a union and to the caller, and those get a projection each.

use querna_expr::{Expr, Symbol};

use crate::Plan;
use crate::walk::{SymbolMap, SymbolSet, passed, rename};

pub(crate) fn resolve(plan: Plan) -> Plan {
    Aliases::default().in_place(plan)
}

#[derive(Default)]
struct Aliases(SymbolMap<Symbol>);

impl Aliases {
    /// Resolves a plan whose output must stay as it is.
    fn in_place(&mut self, plan: Plan) -> Plan {
        let mut columns = passed(&plan.output());
        let plan = self.resolve(plan);
        columns.iter_mut().for_each(|(_, expr)| rename(expr, &self.0));
        plan.project(columns)
    }

    fn resolve(&mut self, plan: Plan) -> Plan {
        let positional = matches!(plan, Plan::Union { .. } | Plan::Recursive { .. });
        let mut plan = plan.map_inputs(|input| if positional { self.in_place(input) } else { self.resolve(input) });
        plan.exprs_mut().into_iter().for_each(|expr| rename(expr, &self.0));
        match &mut plan {
            Plan::Project { input, columns } => {
                self.drop_renames(columns);
                if columns.iter().all(|(_, expr)| expr.as_column().is_some()) {
                    return input.take();
                }
            }
            Plan::Aggregate { keys, .. } => self.drop_renames(keys),
            Plan::Reference { columns, .. } => {
                columns.iter_mut().for_each(|(_, defined)| *defined = self.0.get(defined).unwrap_or(defined).clone());
            }
            _ => {}
        }
        plan
    }

    /// Passes each bare column through once, under the symbol that it has.
    fn drop_renames(&mut self, columns: &mut Vec<(Symbol, Expr)>) {
        let mut seen = SymbolSet::default();
        columns.retain_mut(|(symbol, expr)| {
            let Some(original) = expr.as_column() else { return true };
            if symbol != original {
                self.0.insert(std::mem::replace(symbol, original.clone()), original.clone());
            }
            seen.insert(original.clone())
        });
    }
}

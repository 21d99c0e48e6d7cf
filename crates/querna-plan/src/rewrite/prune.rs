//! Removes columns that nothing reads, and operators that only add such columns.

use querna_expr::{Expr, Symbol};

use crate::properties::Analyzer;
use crate::walk::{SymbolSet, passed};
use crate::{Join, JoinKind, Plan};

/// Most plans read fewer columns than this, and so never grow their set.
const USUAL_SYMBOLS: usize = 28;

pub(crate) fn prune(mut plan: Plan) -> Plan {
    let mut used = SymbolSet::with_capacity(USUAL_SYMBOLS);
    used.extend(plan.output());
    visit(&mut plan, &mut used);
    plan
}

/// Readers come before what they read, so one growing set says what is used.
fn visit(plan: &mut Plan, used: &mut SymbolSet) {
    drop_unused(plan, used);
    if let Some(input) = bypass(plan, used) {
        *plan = input;
        return visit(plan, used);
    }
    used.extend(plan.exprs().into_iter().flat_map(Expr::symbols).cloned());
    match plan {
        Plan::Reference { columns, .. } => used.extend(columns.iter().map(|(_, defined)| defined.clone())),
        Plan::Scan(scan) => scan.columns.retain(|(_, symbol)| used.contains(symbol)),
        Plan::Union { inputs, .. } => used.extend(inputs.iter().flat_map(Plan::output)),
        Plan::Recursive { inputs, .. } => used.extend(inputs.iter().flat_map(Plan::output)),
        Plan::With { definition, input, .. } => {
            visit(input, used);
            let stored = passed(&definition.output());
            **definition = definition.take().project(stored);
            return visit(definition, used);
        }
        _ => {}
    }
    plan.inputs_mut().into_iter().for_each(|input| visit(input, used));
}

fn drop_unused(plan: &mut Plan, used: &SymbolSet) {
    fn retain<T>(columns: &mut Vec<(Symbol, T)>, used: &SymbolSet) {
        columns.retain(|(symbol, _)| used.contains(symbol));
    }
    fn retain_by_position<T>(items: &mut Vec<T>, columns: &[Symbol], used: &SymbolSet) {
        let mut columns = columns.iter();
        items.retain(|_| columns.next().is_some_and(|symbol| used.contains(symbol)));
    }
    match plan {
        Plan::Project { columns, .. } => retain(columns, used),
        Plan::Reference { columns, .. } => retain(columns, used),
        Plan::Aggregate { aggregates, .. } => retain(aggregates, used),
        Plan::Window(window) => retain(&mut window.calls, used),
        Plan::Values { columns, rows } => {
            rows.iter_mut().for_each(|row| retain_by_position(row, columns, used));
            columns.retain(|symbol| used.contains(symbol));
        }
        Plan::Union { inputs, columns } => {
            for input in inputs {
                let mut output = input.output();
                retain_by_position(&mut output, columns, used);
                *input = input.take().project(passed(&output));
            }
            columns.retain(|symbol| used.contains(symbol));
        }
        _ => {}
    }
}

/// What can stand in for a node none of whose own columns is used.
fn bypass(plan: &mut Plan, used: &SymbolSet) -> Option<Plan> {
    match plan {
        Plan::Window(window) if window.calls.is_empty() => Some(window.input.take()),
        Plan::Aggregate { keys, aggregates, .. } if keys.is_empty() && aggregates.is_empty() => Some(Plan::unit()),
        Plan::Join(join) if gives_left_alone(join, used) => Some(join.left.take()),
        _ => None,
    }
}

fn gives_left_alone(join: &Join, used: &SymbolSet) -> bool {
    match &join.kind {
        JoinKind::Mark { mark, .. } => !used.contains(mark),
        JoinKind::Left if !join.right.output().iter().any(|symbol| used.contains(symbol)) => {
            let (keys, _) = join.split_conditions();
            Analyzer::default().properties(&join.right).is_key(&keys.iter().map(|key| &key.right).collect::<Vec<_>>())
        }
        _ => false,
    }
}

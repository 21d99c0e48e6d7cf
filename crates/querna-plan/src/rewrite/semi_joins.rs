//! Makes semi joins of inner joins that only filter their left side, so that a set of keys is all that is built.

use querna_expr::Expr;

use crate::properties::Analyzer;
use crate::walk::SymbolSet;
use crate::{Join, JoinKind, Plan};

/// Runs once joins have their order, since an inner join has more orders to choose from.
pub(crate) fn from_inner(mut plan: Plan) -> Plan {
    if plan.has_join() {
        let mut used = plan.output_set();
        visit(&mut plan, &mut used);
    }
    plan
}

/// Readers come before what they read, so `used` holds all that is read above `plan`.
fn visit(plan: &mut Plan, used: &mut SymbolSet) {
    if let Plan::Join(join) = plan
        && only_filters(join, used)
    {
        join.kind = JoinKind::Semi;
    }
    used.extend(plan.exprs().into_iter().flat_map(Expr::symbols).cloned());
    if matches!(plan, Plan::Union { .. } | Plan::Recursive { .. }) {
        used.extend(plan.inputs().into_iter().flat_map(Plan::output));
    } else if let Plan::With { definition, .. } = plan {
        used.extend(definition.output());
    }
    plan.inputs_mut().into_iter().for_each(|input| visit(input, used));
}

fn only_filters(join: &Join, used: &SymbolSet) -> bool {
    if join.kind != JoinKind::Inner || join.right.output().iter().any(|symbol| used.contains(symbol)) {
        return false;
    }
    let (keys, rest) = join.split_conditions();
    let keys: Vec<_> = keys.iter().map(|key| &key.right).collect();
    rest.is_empty() && !keys.is_empty() && Analyzer::default().properties(&join.right).is_key(&keys)
}

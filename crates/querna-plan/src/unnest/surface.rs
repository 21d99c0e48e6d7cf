//! Unnests a subquery by moving its outermost projections and filters to after the join.
//!
//! There they may read outer columns freely, and they see the `0` that `count` gives where no row matched.

use querna_expr::{Aggregate, Expr, Op, Symbol, Type};

use super::pull;
use crate::properties::exprs::is_null_on;
use crate::walk::{SymbolSet, can_substitute, not, null, or_else, passed, reads_any, substitute, when};
use crate::{Join, JoinKind, Plan};

/// A subquery, taken apart.
pub(super) struct Subquery {
    kind: JoinKind,
    /// What is left of the subquery. It reads no outer column.
    core: Plan,
    /// What pairs a row of the core with an outer row.
    correlation: Vec<Expr>,
    /// What a pair must meet besides.
    conditions: Vec<Expr>,
    /// The subquery's output, in terms of the pair.
    columns: Vec<(Symbol, Expr)>,
    /// Whether each outer row has exactly one pair: if the core has none for it, then one of NULLs.
    always_one: bool,
}

impl Subquery {
    /// Takes the right side of `join` apart, if all its correlation can be lifted out.
    pub fn of(join: &Join, outer: &SymbolSet) -> Option<Self> {
        let mut subquery = Self {
            kind: join.kind.clone(),
            core: join.right.clone(),
            correlation: Vec::new(),
            conditions: join.conditions.clone(),
            columns: if join.kind.outputs_right() { passed(&join.right.output()) } else { Vec::new() },
            always_one: false,
        };
        subquery.peel_projections();
        let mut rest = &subquery.core;
        while let Plan::Filter { input, .. } | Plan::Project { input, .. } = rest {
            rest = input;
        }
        subquery.always_one = match rest {
            Plan::Aggregate { keys, .. } => keys.is_empty(),
            Plan::Values { columns, rows } => columns.is_empty() && rows.len() == 1,
            _ => false,
        };
        if !subquery.always_one {
            subquery.correlation = pull::conditions(&mut subquery.core, outer)?;
            return Some(subquery);
        }
        while let Plan::Filter { input, conditions } = &mut subquery.core {
            subquery.conditions.splice(..0, conditions.drain(..));
            subquery.core = input.take();
            subquery.peel_projections();
        }
        match &mut subquery.core {
            Plan::Aggregate { aggregates, .. } => {
                let results = results_of_no_rows(aggregates);
                subquery.exprs_mut().for_each(|expr| substitute(expr, &results));
                subquery.correlation = pull::from_aggregate(&mut subquery.core, outer)?;
            }
            Plan::Values { .. } => {}
            _ => return None,
        }
        Some(subquery)
    }

    fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let test = if let JoinKind::Mark { test, .. } = &mut self.kind { test.as_mut() } else { None };
        self.conditions.iter_mut().chain(self.columns.iter_mut().map(|(_, expr)| expr)).chain(test)
    }

    fn peel_projections(&mut self) {
        loop {
            let only_existence = !self.kind.outputs_right() && self.exprs_mut().next().is_none();
            self.core = match self.core.take() {
                Plan::Project { input, columns } if self.exprs_mut().all(|expr| can_substitute(expr, &columns)) => {
                    self.exprs_mut().for_each(|expr| substitute(expr, &columns));
                    *input
                }
                Plan::Limit { input, offset: 0, limit: None | Some(1..) } if only_existence => *input,
                Plan::Sort { input, limit: None, .. } => *input,
                core => return self.core = core,
            };
        }
    }

    /// The rows of the lateral join.
    pub fn join_to(self, left: Plan) -> Plan {
        if self.always_one { self.join_one(left) } else { self.join_many(left) }
    }

    fn join_one(self, left: Plan) -> Plan {
        let Self { kind, core, correlation, conditions, mut columns, .. } = self;
        let kept = passed(&left.output());
        let mut pairs =
            if matches!(core, Plan::Values { .. }) { left } else { left.join(JoinKind::Left, core, correlation) };
        let provided = |value: Expr, otherwise: Expr| {
            if conditions.is_empty() { value } else { when(Expr::all(conditions.clone()), value, otherwise) }
        };
        let exists = |test: Option<Expr>| provided(test.unwrap_or_else(|| Expr::literal(true)), Expr::literal(false));
        match kind {
            JoinKind::Mark { mark, test } => columns.push((mark, exists(test))),
            JoinKind::Anti => pairs = pairs.filter(vec![not(exists(None))]),
            JoinKind::Inner | JoinKind::Semi => pairs = pairs.filter(conditions),
            _ => columns
                .iter_mut()
                .for_each(|(symbol, value)| *value = provided(value.clone(), null(symbol.data_type()))),
        }
        pairs.project([kept, columns].concat())
    }

    fn join_many(self, left: Plan) -> Plan {
        let Self { kind, mut core, correlation, conditions, mut columns, .. } = self;
        let conditions = [correlation, conditions].concat();
        if !kind.outputs_right() {
            return left.join(kind, core, conditions);
        }
        if kind != JoinKind::Inner {
            let inner = core.output_set();
            let matched = Symbol::new("matched", Type::Boolean);
            for (symbol, value) in &mut columns {
                let null_anyway = is_null_on(value, &|symbol| inner.contains(symbol));
                if !null_anyway || (value.needs_guard() && value.nodes().any(|node| outer_only(node, &inner))) {
                    *value = when(Expr::column(&matched), value.clone(), null(symbol.data_type()));
                }
            }
            if columns.iter().any(|(_, value)| value.symbols().any(|symbol| *symbol == matched)) {
                core = core.extend(vec![(matched, Expr::literal(true))]);
            }
        }
        let kept = passed(&left.output());
        left.join(kind, core, conditions).project([kept, columns].concat())
    }
}

/// Whether this is an operation that still has values to work on in a row without a pair.
fn outer_only(node: &Expr, inner: &SymbolSet) -> bool {
    !matches!(node.op, Op::Column(_) | Op::Literal(_)) && !reads_any(node, inner)
}

/// Renames the aggregates, and defines each old name as what the aggregate gives even where an outer join found no
/// group: zero for a count, else NULL.
pub(super) fn results_of_no_rows(aggregates: &mut [(Symbol, Aggregate)]) -> Vec<(Symbol, Expr)> {
    let define = |(symbol, call): &mut (Symbol, Aggregate)| {
        let old = std::mem::replace(symbol, symbol.fresh());
        let value = Expr::column(symbol);
        match call.function.of_no_rows() {
            Some(otherwise) => (old, or_else(value, Expr::literal(otherwise))),
            None => (old, value),
        }
    };
    aggregates.iter_mut().map(define).collect()
}

//! `NEAREST` joins.

use querna_expr::SortKey;
use querna_parser::tree::Nearest;
use querna_plan::{Join, JoinKind, Plan};

use super::scope::Scope;
use super::{Binder, Clause};
use crate::error::At;
use crate::{Error, Result};

impl Binder<'_> {
    /// `join` has no conditions, and `scope` the columns of both its sides.
    pub(super) fn nearest(&mut self, mut join: Join, scope: Scope, nearest: &Nearest) -> Result<(Plan, Scope)> {
        if !matches!(join.kind, JoinKind::Inner | JoinKind::Left) {
            return Err(Error::invalid("only an inner or a left join can be NEAREST"));
        }
        let count = nearest.count.as_ref().map_or(Ok(1), |count| {
            let parsed = count.as_number().and_then(|digits| digits.parse().ok()).filter(|&count: &usize| count > 0);
            parsed.ok_or_else(|| Error::invalid("NEAREST takes a positive whole number")).at(count.span)
        })?;
        let (expr, mut block) = self.in_block(scope, |binder| {
            let measure = binder.in_clause(Clause::Plain("NEAREST"), |binder| binder.expr(&nearest.measure))?;
            // It is both tested for NULL and sorted by.
            binder.stable(measure)
        })?;
        // A subquery in the measure may read either side.
        join.lateral |= !block.steps.is_empty();
        join.right = block.steps.provide(join.right, [&expr]);
        Ok((join.nearest(SortKey { expr, descending: nearest.is_similarity, nulls_first: false }, count), block.scope))
    }
}

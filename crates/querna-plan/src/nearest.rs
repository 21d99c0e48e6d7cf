//! `NEAREST` joins.

use querna_expr::{Expr, Metric, Op, SortKey};

use crate::walk::{not, reads_only};
use crate::{Join, JoinKind, Plan};

/// Pairs each left row with the right rows that are nearest to it, by an index. A NULL distance is no pair.
#[derive(Clone, Debug)]
pub struct NearestJoin {
    /// The rows that look for partners.
    pub left: Plan,
    /// The candidates.
    pub right: Plan,
    /// The distance as it was written.
    pub measure: Expr,
    /// One that orders pairs alike. Its first side is the left.
    pub metric: Metric,
    /// The most partners of one row.
    pub count: usize,
    /// Whether a left row that has none comes out beside NULLs.
    pub is_outer: bool,
}

impl Join {
    /// Keeps for each left row the `count` pairs that come first by `measure`, of those for which it is not NULL. This is
    /// an inner or a left join with no conditions.
    pub fn nearest(self, measure: SortKey, count: usize) -> Plan {
        let sides = [self.left.output_set(), self.right.output_set()];
        let metric = Metric::of(&measure.expr, |side, expr| reads_only(expr, &sides[side]));
        match metric.filter(|_| !measure.descending && !self.lateral) {
            Some(metric) => {
                let (Self { left, right, kind, .. }, measure) = (self, measure.expr);
                Plan::Nearest(Box::new(NearestJoin {
                    left,
                    right,
                    measure,
                    metric,
                    count,
                    is_outer: kind == JoinKind::Left,
                }))
            }
            None => Plan::Join(Box::new(self.trying_all_pairs(measure, count))),
        }
    }

    fn trying_all_pairs(self, measure: SortKey, count: usize) -> Self {
        let is_known = not(Expr::boolean(Op::IsNull, vec![measure.expr.clone()]));
        let right =
            Plan::Sort { input: Box::new(self.right.filter(vec![is_known])), keys: vec![measure], limit: Some(count) };
        Self { right, lateral: true, ..self }
    }
}

impl NearestJoin {
    /// The same rows with no index.
    pub(crate) fn into_lateral(self) -> Join {
        let kind = if self.is_outer { JoinKind::Left } else { JoinKind::Inner };
        let join = Join { kind, left: self.left, right: self.right, conditions: Vec::new(), lateral: false };
        join.trying_all_pairs(SortKey { expr: self.measure, descending: false, nulls_first: false }, self.count)
    }
}

//! What a query reads of each table, as far as can be told before the tables' statistics are known.

use querna_expr::Expr;
use querna_source::Result;

use crate::rewrite::{aliases, inline, prune, pushdown, refine};
use crate::unnest::unnest;
use crate::{Plan, Scan};

/// What a plan reads.
pub struct Reads {
    /// Every scan, with the columns that the result depends on.
    pub columns: Vec<Scan>,
    /// The scans that can give a row, each with all conditions that hold of the rows that matter.
    pub rows: Vec<Scan>,
}

impl Reads {
    /// Of a plan as it was bound.
    pub fn of(plan: Plan) -> Result<Self> {
        let plan = prune::prune(aliases::resolve(inline::inline(unnest(plan)?)));
        let columns = plan.scans().cloned().collect();
        let mut rows = Vec::new();
        filtered_scans(pushdown::push_down(refine::refine(plan)), Vec::new(), &mut rows);
        Ok(Self { columns, rows })
    }
}

impl Plan {
    /// Every scan in this plan.
    pub fn scans(&self) -> impl Iterator<Item = &Scan> {
        self.nodes().filter_map(|node| if let Self::Scan(scan) = node { Some(scan) } else { None })
    }
}

/// Conditions that can fail stay in filters right above their scan.
fn filtered_scans(plan: Plan, mut above: Vec<Expr>, scans: &mut Vec<Scan>) {
    match plan {
        Plan::Scan(mut scan) => {
            scan.filters.append(&mut above);
            scans.push(scan);
        }
        Plan::Filter { input, conditions } => filtered_scans(*input, [conditions, above].concat(), scans),
        mut other => other.inputs_mut().into_iter().for_each(|input| filtered_scans(input.take(), Vec::new(), scans)),
    }
}

//! The hash join, of every kind. With no keys every row is a candidate for every other, unless inequalities narrow them.

mod build;
mod directory;
mod divided;
mod probe;
mod ranges;
mod tail;

use std::sync::Arc;

use querna_expr::{Expr, Symbol};
use querna_plan::{Join, JoinKey, JoinKind};
use querna_source::Result;

use self::build::Table;
use self::probe::Probe;
use self::tail::Tail;
use crate::context::Context;
use crate::key_filter::KeyFilter;
use crate::pipeline::Pipeline;
use crate::planner::{Demand, Planner};
use crate::spill::Store;

/// What a join does, in the executor's terms.
#[derive(Clone)]
struct Spec {
    kind: JoinKind,
    keys: Vec<JoinKey>,
    /// What a pair with equal keys must also meet.
    residual: Option<Expr>,
    /// What a mark join evaluates on each pair.
    test: Option<Expr>,
    /// Whether the one key is a mark join's test, so that a NULL on either side makes a miss unknown.
    is_in_test: bool,
    /// If such a join is given only a part of its right side: whether the whole has a NULL key.
    null_key_elsewhere: Option<bool>,
    /// The columns that come out of each side.
    left: Vec<Symbol>,
    right: Vec<Symbol>,
    estimated_probes: f64,
}

impl Spec {
    fn new(join: &Join, demand: &Demand, estimated_probes: f64) -> Self {
        let (left, right) = (join.left.output(), join.right.output());
        let (mut keys, residual) = join.split_conditions();
        let test = if let JoinKind::Mark { test, .. } = &join.kind { test.as_ref() } else { None };
        let in_key = test.filter(|_| join.conditions.is_empty()).and_then(|test| JoinKey::of(test, &left, &right));
        let is_in_test = in_key.as_ref().is_some_and(|key| !key.nulls_match);
        let test = test.filter(|_| in_key.is_none()).cloned();
        keys.extend(in_key);
        Self {
            kind: join.kind.clone(),
            keys,
            residual: (!residual.is_empty()).then(|| Expr::all(residual)),
            test,
            is_in_test,
            null_key_elsewhere: None,
            left: demand.among(if join.kind.outputs_left() { &left } else { &[] }),
            right: demand.among(if join.kind.outputs_right() { &right } else { &[] }),
            estimated_probes,
        }
    }

    fn output(&self) -> Vec<Symbol> {
        let mark = if let JoinKind::Mark { mark, .. } = &self.kind { Some(mark) } else { None };
        self.left.iter().chain(&self.right).chain(mark).cloned().collect()
    }

    /// The expressions that read pairs.
    fn pair_exprs(&self) -> impl Iterator<Item = &Expr> {
        self.residual.iter().chain(&self.test)
    }

    /// What the join needs of one side, which gives `output` and has these keys.
    fn demand(&self, output: &[Symbol], key: fn(&JoinKey) -> &Expr) -> Demand {
        Demand::of(output).reading(self.keys.iter().map(key).chain(self.pair_exprs()))
    }

    /// Whether it is enough to know that some right row has a key.
    fn needs_only_keys(&self) -> bool {
        !self.kind.outputs_right() && self.pair_exprs().next().is_none()
    }

    fn gives_pairs(&self) -> bool {
        self.kind.outputs_left() && self.kind.outputs_right()
    }

    /// Whether left rows with no pair come out beside NULLs.
    fn pads_right(&self) -> bool {
        matches!(self.kind, JoinKind::Left | JoinKind::Full | JoinKind::Single)
    }

    /// Whether right rows come out by themselves once the left side has ended.
    fn has_tail(&self) -> bool {
        matches!(self.kind, JoinKind::Right | JoinKind::Full | JoinKind::RightSemi | JoinKind::RightAnti)
    }

    /// Whether a left row with no pair has no effect.
    fn drops_unpaired_left(&self) -> bool {
        use JoinKind::*;
        matches!(self.kind, Inner | Semi | Right | RightSemi | RightAnti)
    }

    /// Filters from above that may go to the right side: its own, and those on left columns that equal a right key.
    fn filters_for_right(&self, filters: &[KeyFilter]) -> Vec<KeyFilter> {
        use JoinKind::*;
        let own = filters.iter().filter(|filter| self.right.contains(&filter.symbol));
        let own = own.filter(|_| matches!(self.kind, Inner | Right | RightSemi | RightAnti)).cloned();
        let keys = self.keys.iter().filter(|_| !self.has_tail() && !self.is_in_test);
        let carried = keys.flat_map(|key| {
            filters
                .iter()
                .filter(|filter| key.left.as_column() == Some(&filter.symbol))
                .filter_map(|filter| filter.on(&key.right))
        });
        own.chain(carried).collect()
    }
}

pub(crate) fn join(planner: &mut Planner, context: &Context, join: &Join, demand: Demand) -> Result<Pipeline> {
    let spec = Spec::new(join, &demand, planner.properties.rows(&join.left));
    let right =
        Demand { filters: spec.filters_for_right(&demand.filters), ..spec.demand(&spec.right, |key| &key.right) };
    let right = Store::collect(context, planner.exactly(&join.right, right)?, "a join")?;
    if right.rows() == 0 && spec.drops_unpaired_left() {
        return Ok(Pipeline::empty(spec.output()));
    }
    let mut left = spec.demand(&spec.left, |key| &key.left);
    if !spec.has_tail() {
        left.filters.extend(demand.filters.into_iter().filter(|filter| spec.left.contains(&filter.symbol)));
    }
    if right.is_spilled() {
        return divided::join(context, spec, planner.exactly(&join.left, left)?, right);
    }
    left.weighted = demand.weighted && !join.conditions.iter().chain(&spec.test).any(Expr::is_volatile);
    left.cutoff = demand.cutoff.filter(|cutoff| !spec.has_tail() && spec.left.contains(&cutoff.symbol));
    let table = Table::build(context, spec, right)?;
    left.filters.extend(table.filters.iter().cloned());
    probe_all(context, table, planner.pipeline(&join.left, left)?)
}

fn probe_all(context: &Context, table: Table, left: Pipeline) -> Result<Pipeline> {
    let (output, table) = (table.spec.output(), Arc::new(table));
    let probe = Probe::new(context, table.clone(), &left.columns)?;
    let pairs = left.then(output.clone(), probe);
    Ok(if table.spec.has_tail() { pairs.chain(Pipeline::new(output, Tail::new(context, table))) } else { pairs })
}

//! What a hash join does.

use querna_expr::{Expr, Symbol};
use querna_plan::{Join, JoinKey, JoinKind};

#[derive(Clone)]
pub(crate) struct HashJoin {
    pub(crate) kind: JoinKind,
    pub(crate) keys: Vec<JoinKey>,
    /// What a pair with equal keys must also meet.
    pub(crate) residual: Option<Expr>,
    /// What a mark join evaluates on each pair.
    pub(crate) test: Option<Expr>,
    /// Whether the one key is a mark join's test, so that a NULL on either side makes a miss unknown.
    pub(crate) is_in_test: bool,
    /// If such a join is given only a part of its right side: whether the whole has a NULL key.
    pub(crate) null_key_elsewhere: Option<bool>,
    /// The columns that come out of each side.
    pub(crate) left: Vec<Symbol>,
    pub(crate) right: Vec<Symbol>,
    pub(crate) estimated_probes: f64,
}

impl HashJoin {
    pub(super) fn new(join: &Join, is_wanted: impl Fn(&Symbol) -> bool, estimated_probes: f64) -> Self {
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
            left: left.into_iter().filter(|symbol| join.kind.outputs_left() && is_wanted(symbol)).collect(),
            right: right.into_iter().filter(|symbol| join.kind.outputs_right() && is_wanted(symbol)).collect(),
            estimated_probes,
        }
    }

    pub(crate) fn output(&self) -> Vec<Symbol> {
        let mark = if let JoinKind::Mark { mark, .. } = &self.kind { Some(mark) } else { None };
        self.left.iter().chain(&self.right).chain(mark).cloned().collect()
    }

    /// The expressions that read pairs.
    pub(crate) fn pair_exprs(&self) -> impl Iterator<Item = &Expr> {
        self.residual.iter().chain(&self.test)
    }

    /// Whether it is enough to know that some right row has a key.
    pub(crate) fn needs_only_keys(&self) -> bool {
        !self.kind.outputs_right() && self.pair_exprs().next().is_none()
    }

    pub(crate) fn gives_pairs(&self) -> bool {
        self.kind.outputs_left() && self.kind.outputs_right()
    }

    /// Whether left rows with no pair come out beside NULLs.
    pub(crate) fn pads_right(&self) -> bool {
        matches!(self.kind, JoinKind::Left | JoinKind::Full | JoinKind::Single)
    }

    /// Whether right rows come out by themselves once the left side has ended.
    pub(crate) fn has_tail(&self) -> bool {
        matches!(self.kind, JoinKind::Right | JoinKind::Full | JoinKind::RightSemi | JoinKind::RightAnti)
    }

    /// Whether a left row with no pair has no effect.
    pub(crate) fn drops_unpaired_left(&self) -> bool {
        use JoinKind::*;
        matches!(self.kind, Inner | Semi | Right | RightSemi | RightAnti)
    }

    /// Whether the values that the build side has of this key can filter the probe side.
    pub(crate) fn filters_by(&self, key: &JoinKey) -> bool {
        self.drops_unpaired_left() && !key.nulls_match
    }
}

//! Joins.

use querna_expr::{Comparison, Expr, Op, Symbol};

use crate::Plan;

/// Pairs the rows of two inputs for which every condition is true.
///
/// The executor holds `right` in memory and streams `left` past it.
#[derive(Clone, Debug)]
pub struct Join {
    /// Which rows come out.
    pub kind: JoinKind,
    /// The probe side.
    pub left: Plan,
    /// The build side.
    pub right: Plan,
    /// Conjuncts over both sides. None makes a cross join.
    pub conditions: Vec<Expr>,
    /// Whether `right` may refer to columns of `left`. Unnesting clears this before anything runs.
    pub lateral: bool,
}

/// Which rows a join gives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum JoinKind {
    /// The pairs.
    Inner,
    /// The pairs, and left rows that have none.
    Left,
    /// The pairs, and right rows that have none.
    Right,
    /// The pairs, and rows of either side that have none.
    Full,
    /// Left rows that have a pair.
    Semi,
    /// Left rows that have none.
    Anti,
    /// Right rows that have a pair.
    RightSemi,
    /// Right rows that have none.
    RightAnti,
    /// A left join in which a second pair for one left row is an error: a scalar subquery.
    Single,
    /// Each left row, with a boolean column.
    Mark {
        /// Without a test, whether the row has a pair (`EXISTS`).
        /// With one, the three-valued OR of the test over the row's pairs (`IN`, `ANY`).
        mark: Symbol,
        /// A boolean expression over both sides.
        test: Option<Expr>,
    },
}

impl JoinKind {
    /// Whether the left side's columns come out.
    pub fn outputs_left(&self) -> bool {
        !matches!(self, Self::RightSemi | Self::RightAnti)
    }

    /// The kind that gives the same rows with the sides swapped, if there is one.
    pub fn mirrored(&self) -> Option<Self> {
        Some(match self {
            Self::Inner => Self::Inner,
            Self::Full => Self::Full,
            Self::Left => Self::Right,
            Self::Right => Self::Left,
            Self::Semi => Self::RightSemi,
            Self::RightSemi => Self::Semi,
            Self::Anti => Self::RightAnti,
            Self::RightAnti => Self::Anti,
            Self::Single | Self::Mark { .. } => return None,
        })
    }

    /// Whether the right side's columns come out.
    pub fn outputs_right(&self) -> bool {
        !matches!(self, Self::Semi | Self::Anti | Self::Mark { .. })
    }
}

/// An equality between the two sides of a join, which a hash table can answer.
#[derive(Clone, Debug)]
pub struct JoinKey {
    /// The value on the left.
    pub left: Expr,
    /// The value on the right, of the same type.
    pub right: Expr,
    /// Whether NULL matches NULL.
    pub nulls_match: bool,
}

impl JoinKey {
    /// The key that `condition` states between inputs with these columns, if it states one.
    pub fn of(condition: &Expr, left: &[Symbol], right: &[Symbol]) -> Option<Self> {
        let (Op::Compare(comparison @ (Comparison::Equal | Comparison::NotDistinct)), [a, b]) =
            (&condition.op, &condition.args[..])
        else {
            return None;
        };
        let reads_only = |expr: &Expr, side: &[Symbol]| {
            expr.symbols().next().is_some() && expr.symbols().all(|symbol| side.contains(symbol))
        };
        let (a, b) = [(a, b), (b, a)].into_iter().find(|(a, b)| reads_only(a, left) && reads_only(b, right))?;
        Some(Self { left: a.clone(), right: b.clone(), nulls_match: *comparison == Comparison::NotDistinct })
    }

    /// The condition that it states.
    pub fn condition(&self) -> Expr {
        let comparison = if self.nulls_match { Comparison::NotDistinct } else { Comparison::Equal };
        Expr::boolean(Op::Compare(comparison), vec![self.left.clone(), self.right.clone()])
    }
}

impl Join {
    pub(crate) fn output(&self) -> Vec<Symbol> {
        let mut output = if self.kind.outputs_left() { self.left.output() } else { Vec::new() };
        if self.kind.outputs_right() {
            output.extend(self.right.output());
        }
        if let JoinKind::Mark { mark, .. } = &self.kind {
            output.push(mark.clone());
        }
        output
    }

    /// The conditions, as keys and the rest.
    pub fn split_conditions(&self) -> (Vec<JoinKey>, Vec<Expr>) {
        let (left, right) = (self.left.output(), self.right.output());
        let (mut keys, mut rest) = (Vec::new(), Vec::new());
        for condition in &self.conditions {
            match JoinKey::of(condition, &left, &right) {
                Some(key) => keys.push(key),
                None => rest.push(condition.clone()),
            }
        }
        (keys, rest)
    }
}

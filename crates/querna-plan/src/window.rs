//! Window functions over one partitioning and order.

use querna_expr::{Aggregate, Expr, SortKey, Symbol};

use crate::Plan;

/// Adds a column for each call. Rows come out in any order.
#[derive(Clone, Debug)]
pub struct WindowNode {
    /// The rows.
    pub input: Plan,
    /// `PARTITION BY`.
    pub partition: Vec<Expr>,
    /// `ORDER BY` within a partition.
    pub order: Vec<SortKey>,
    /// The new columns.
    pub calls: Vec<(Symbol, WindowCall)>,
    /// Only this many rows of each partition are wanted, so later ones may be left out. Set by the optimiser, when
    /// every call is `row_number`.
    pub first_rows: Option<usize>,
}

/// One function over a window.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WindowCall {
    /// The function.
    pub function: WindowFunction,
    /// Its arguments. An aggregate holds its own.
    pub args: Vec<Expr>,
    /// The rows that an aggregate or a `*_value` function sees.
    pub frame: Frame,
}

/// A window function. Counts and offsets are BIGINT.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WindowFunction {
    /// `row_number()`
    RowNumber,
    /// `rank()`
    Rank,
    /// `dense_rank()`
    DenseRank,
    /// `percent_rank()`
    PercentRank,
    /// `cume_dist()`
    CumeDist,
    /// `ntile(buckets)`
    Ntile,
    /// `lag(value, offset, default)`, with all three given.
    Lag,
    /// `lead(value, offset, default)`, with all three given.
    Lead,
    /// `first_value(value)`
    FirstValue,
    /// `last_value(value)`
    LastValue,
    /// `nth_value(value, n)`
    NthValue,
    /// An aggregate over the frame.
    Aggregate(Box<Aggregate>),
    /// One of the ranks or the values of other rows, among the rows of the frame.
    Ordered(Box<OrderedCall>),
}

/// How a function that is no aggregate sees the rows of its frame.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OrderedCall {
    /// The function.
    pub function: WindowFunction,
    /// `ORDER BY` among its arguments. Rows that are equal in it keep the window's order.
    pub order: Vec<SortKey>,
    /// `IGNORE NULLS`.
    pub skips_nulls: bool,
}

/// The rows around the current one that a function sees.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// What the bounds measure.
    pub unit: FrameUnit,
    /// The first row.
    pub start: FrameBound,
    /// The last row.
    pub end: FrameBound,
    /// The rows between those that are left out.
    pub exclusion: Option<FrameExclusion>,
}

impl Frame {
    /// A frame that leaves out no row between its bounds.
    pub const fn new(unit: FrameUnit, start: FrameBound, end: FrameBound) -> Self {
        Self { unit, start, end, exclusion: None }
    }
}

/// `EXCLUDE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameExclusion {
    /// The current row.
    CurrentRow,
    /// It and its peers.
    Group,
    /// Its peers.
    Ties,
}

/// What a frame's bounds measure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameUnit {
    /// Rows.
    Rows,
    /// Values of the ordering key.
    Range,
}

/// One end of a frame.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FrameBound {
    /// That end of the partition.
    Unbounded,
    /// The current row, or under `RANGE` its peers.
    Current,
    /// Under `ROWS`, a signed BIGINT distance from the current row. Under `RANGE`, the value of the ordering key at
    /// the bound, such as `day - 7`, in the key's type.
    At(Expr),
}

impl WindowNode {
    pub(crate) fn exprs(&self) -> Vec<&Expr> {
        let mut exprs: Vec<_> = self.partition.iter().chain(self.order.iter().map(|key| &key.expr)).collect();
        for (_, WindowCall { function, args, frame }) in &self.calls {
            exprs.extend(args);
            if let WindowFunction::Aggregate(aggregate) = function {
                exprs.extend(aggregate.exprs());
            } else if let WindowFunction::Ordered(call) = function {
                exprs.extend(call.order.iter().map(|key| &key.expr));
            }
            for bound in [&frame.start, &frame.end] {
                if let FrameBound::At(expr) = bound {
                    exprs.push(expr);
                }
            }
        }
        exprs
    }

    pub(crate) fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        let mut exprs: Vec<_> =
            self.partition.iter_mut().chain(self.order.iter_mut().map(|key| &mut key.expr)).collect();
        for (_, WindowCall { function, args, frame }) in &mut self.calls {
            exprs.extend(args);
            if let WindowFunction::Aggregate(aggregate) = function {
                exprs.extend(aggregate.exprs_mut());
            } else if let WindowFunction::Ordered(call) = function {
                exprs.extend(call.order.iter_mut().map(|key| &mut key.expr));
            }
            for bound in [&mut frame.start, &mut frame.end] {
                if let FrameBound::At(expr) = bound {
                    exprs.push(expr);
                }
            }
        }
        exprs
    }
}

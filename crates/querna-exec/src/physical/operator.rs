//! What each node of a physical plan does.

use std::sync::Arc;

use querna_expr::{Aggregate, Expr, Metric, Op, SortKey, Symbol};
use querna_plan::{PlanProperties, WindowCall};
use querna_source::{Source, Usage};

use super::join::HashJoin;

/// Beyond this many, keeping the first rows of each thread saves little over sorting all of them. Measured on 4 million
/// rows, whose sort takes 60 to 90 ms: 36 ms for this many, and 122 ms for four times as many.
pub(crate) const MOST_TOP_ROWS: usize = 1 << 17;

/// A node's place in its plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct NodeId(pub(crate) usize);

pub(crate) enum Operator {
    Scan(TableScan),
    /// Rows of constant expressions, one for each of the node's columns.
    Values(Vec<Vec<Expr>>),
    Filter(Vec<Expr>),
    Project(Vec<(Symbol, Expr)>),
    /// The inputs are the probe side and the build side.
    Join(Arc<HashJoin>),
    /// Likewise.
    Nearest(Arc<IndexedNearest>),
    Aggregate(HashAggregate),
    Window(SortWindow),
    Sort(Sort),
    /// The new columns, each with the list that it takes its values from.
    Unnest(Vec<(Symbol, Expr)>),
    Limit {
        offset: usize,
        limit: Option<usize>,
    },
    /// For each input, the columns that match the node's by position.
    Union(Vec<Vec<Symbol>>),
    /// The inputs are the first round, and each later one.
    Recursive {
        distinct: bool,
    },
    /// Reads the last round of a recursion.
    Previous {
        recursion: NodeId,
    },
    /// Keeps the rows of the first input for references, and gives those of the second.
    With,
    /// Reads what a `With` has kept, where the node's columns are called `defined`.
    Reference {
        with: NodeId,
        defined: Vec<Symbol>,
    },
}

pub(crate) struct TableScan {
    pub(crate) source: Arc<dyn Source>,
    /// The columns to read, each with its position in the source's schema.
    pub(crate) columns: Vec<(usize, Symbol)>,
    pub(crate) conditions: Vec<Expr>,
    pub(crate) join_filters: Vec<JoinFilter>,
    /// A sort above, which will drop the rows beyond some value of this column.
    pub(crate) cutoff: Option<(NodeId, Symbol)>,
    /// No more rows than this will be read.
    pub(crate) limit: Option<usize>,
    /// Whether the operators above take weighted rows.
    pub(crate) weighted: bool,
    /// What else they do with the rows of a grid.
    pub(crate) usage: Option<Arc<Usage>>,
}

/// A join above will drop the rows whose `column` is not among the values of one of its build side's keys.
#[derive(Clone)]
pub(crate) struct JoinFilter {
    pub(crate) join: NodeId,
    pub(crate) key: usize,
    pub(crate) column: Symbol,
}

impl JoinFilter {
    /// A filter on the column that `expr` reads, if `expr` keeps that column's stored integers.
    pub(super) fn new(join: NodeId, key: usize, expr: &Expr) -> Option<Self> {
        match (&expr.op, &expr.args[..]) {
            (Op::Column(column), _) => Some(Self { join, key, column: column.clone() }),
            (Op::Cast { .. }, [from]) if from.data_type.is_integer() && expr.data_type.is_integer() => {
                Self::new(join, key, from).filter(|_| crate::columns::fits_in_i64(&from.data_type.physical()))
            }
            _ => None,
        }
    }

    /// The same filter, for an expression that equals its column.
    pub(super) fn on(&self, expr: &Expr) -> Option<Self> {
        Self::new(self.join, self.key, expr)
    }
}

pub(crate) struct IndexedNearest {
    /// What `EXPLAIN` shows for the metric.
    pub(crate) measure: Expr,
    pub(crate) metric: Metric,
    pub(crate) count: usize,
    pub(crate) is_outer: bool,
    /// The columns that come out of each side.
    pub(crate) left: Vec<Symbol>,
    pub(crate) right: Vec<Symbol>,
}

pub(crate) struct HashAggregate {
    pub(crate) keys: Vec<(Symbol, Expr)>,
    pub(crate) calls: Vec<(Symbol, Aggregate)>,
    /// Whether its rows may have weights.
    pub(crate) weighted: bool,
    pub(crate) input: Arc<PlanProperties>,
}

pub(crate) struct SortWindow {
    pub(crate) partition: Vec<Expr>,
    pub(crate) order: Vec<SortKey>,
    pub(crate) calls: Vec<(Symbol, WindowCall)>,
    /// Only this many rows of each partition are wanted.
    pub(crate) first_rows: Option<usize>,
    /// The columns of the input that are passed on.
    pub(crate) kept: Vec<Symbol>,
    pub(crate) input: Arc<PlanProperties>,
}

pub(crate) struct Sort {
    pub(crate) keys: Vec<SortKey>,
    pub(crate) limit: Option<usize>,
}

impl Sort {
    /// The key by which a scan below can tell that a row will not be among the first.
    pub(crate) fn cutoff_key(&self) -> Option<&SortKey> {
        self.keys.first().filter(|_| self.limit.is_some_and(|limit| limit <= MOST_TOP_ROWS))
    }
}

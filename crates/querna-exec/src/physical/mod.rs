//! The physical plan: a plain value that says how a query will run. Nothing runs while it is made.
//!
//! `lower` makes it from a logical plan, and settles what each operator reads and gives, and which scans get a join's
//! keys or a sort's cutoff. `cut` divides it into pipelines. A choice that needs data, such as a join's index, is left
//! to the operator.

mod cut;
mod demand;
mod display;
mod join;
mod lower;
mod operator;
mod plan;

pub(crate) use self::cut::{Backends, PlannedPipeline, cut};
pub(crate) use self::join::HashJoin;
pub(crate) use self::lower::lower;
#[cfg(feature = "cuda")]
pub(crate) use self::operator::Sort;
pub(crate) use self::operator::{
    HashAggregate, IndexedNearest, JoinFilter, MOST_TOP_ROWS, Operator, SortWindow, TableScan,
};
#[cfg(feature = "cuda")]
pub(crate) use self::plan::Placement;
pub(crate) use self::plan::{Node, NodeGrid, NodeId, PhysicalPlan};

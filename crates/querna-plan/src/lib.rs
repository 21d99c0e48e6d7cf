//! Logical plans and their rewrites.
//!
//! A [`Plan`] is a tree of operators over symbols. [`prepare`] readies one for the executor, in three steps:
//!
//! 1. `unnest` turns each subquery into an ordinary join.
//! 2. `rewrite` simplifies expressions, and moves conditions, limits and the choice of columns down to the scans.
//! 3. `order` picks the order of joins and the side that each builds, by cost.
//!
//! All three, and the executor, go by `properties`: ranges, NULLs and keys, which are certain, and counts of rows, which are
//! estimates.
//!
//! This crate knows nothing of SQL text, file formats or threads.

mod buckets;
mod datasets;
mod fill;
mod grouping_sets;
mod join;
mod nearest;
mod order;
mod plan;
mod prepare;
mod properties;
mod reads;
mod rewrite;
mod shared;
mod unnest;
mod walk;
mod window;

pub use buckets::by_bucket;
pub use datasets::Naming;
pub use grouping_sets::{GroupingSets, KeySet};
pub use join::{Join, JoinKey, JoinKind};
pub use nearest::NearestJoin;
pub use plan::{Plan, Scan, SharedId};
pub use prepare::prepare;
pub use properties::{PlanProperties, compared_range};
pub use reads::Reads;
pub use window::{Frame, FrameBound, FrameExclusion, FrameUnit, OrderedCall, WindowCall, WindowFunction, WindowNode};

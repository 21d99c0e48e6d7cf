//! Runs logical plans as parallel pipelines.
//!
//! The planner walks a plan from the top. A streaming operator adds a step to its input's pipeline. A blocking one
//! (a join's build side, a group-by, a sort) drives that pipeline to its end and starts a new one on the result. So a
//! join knows its keys before the scan on its other side starts, and hands them down as a filter.
//!
//! This crate knows nothing of SQL text or file formats, and all of a query's parallel work starts here.

mod aggregate;
mod bitmap;
mod concat;
mod context;
mod cutoff;
#[cfg(feature = "cuda")]
mod device;
mod engine;
mod explain;
mod join;
mod key_filter;
mod keys;
mod limit;
mod memory;
#[cfg(not(feature = "cuda"))]
mod no_device;
mod order;
mod parallel_vec;
mod pipeline;
mod planner;
mod pool;
mod query;
mod recursion;
mod scan;
mod spill;
mod steps;
mod stream;
mod unnest;
mod write;

pub use context::{Cancel, Progress, Stops, Warnings};
pub use engine::{Backend, Engine, Settings};
#[cfg(not(feature = "cuda"))]
use no_device as device;
pub use querna_kernels::murmur3::Variant;
pub use query::Query;
pub use stream::Stream;
pub use write::arranged_for;

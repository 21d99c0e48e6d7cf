//! Runs logical plans as parallel pipelines.
//!
//! ```text
//! query       what callers use
//! execution   makes each pipeline from its nodes, when those that it waits for have ended
//! operators   scan, join, order, aggregate, window, limit, unnest, recursion, device, write
//! physical    the plan as a plain value, and its cut into pipelines
//! pipeline    the parts that operators play, and a pipeline as a job
//! scheduler   shares the threads among the jobs of all queries
//! ```
//!
//! Each knows only those below it. This crate knows nothing of SQL text or file formats, and only its scheduler has
//! threads.

mod aggregate;
mod bitmap;
mod cancel;
mod columns;
mod concat;
mod context;
mod cutoff;
#[cfg(feature = "cuda")]
mod device;
mod engine;
mod execution;
mod explain;
mod grid;
mod join;
mod key_filter;
mod keys;
mod limit;
mod memory;
mod meter;
#[cfg(not(feature = "cuda"))]
mod no_device;
mod order;
mod parallel_vec;
mod physical;
mod pipeline;
mod query;
mod recursion;
#[cfg(test)]
mod refusal_tests;
mod scan;
mod scheduler;
mod spill;
mod unnest;
mod values;
mod window;
mod write;

pub use cancel::{Cancel, Stops};
pub use context::{Progress, Warnings};
pub use engine::{Backend, Engine, Settings};
#[cfg(not(feature = "cuda"))]
use no_device as device;
pub use querna_kernels::murmur3::Variant;
pub use query::{Query, ResultStream};
pub use write::arranged_for;

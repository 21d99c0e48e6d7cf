//! Logical plans, their rewrites, and the traits that tables implement.
//!
//! This crate knows nothing of SQL text, file formats or threads.

mod error;
mod join;
mod plan;
mod sink;
mod source;
mod statistics;
mod window;

pub use error::{Error, Result};
pub use join::{Join, JoinKey, JoinKind};
pub use plan::{Plan, Scan, SharedId};
pub use sink::{Serial, Sink, Workers};
pub use source::{Cursor, Pieces, ScanRequest, Source, Span};
pub use statistics::ColumnStatistics;
pub use window::{Frame, FrameBound, FrameUnit, Window, WindowCall, WindowFunction};

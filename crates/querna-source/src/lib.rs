//! The interface between the engine and its formats: how a table is scanned or written, how several files make one,
//! and what can go wrong.
//!
//! This crate knows nothing of plans, operators or any one format.

mod error;
pub mod fileset;
pub mod flatbuffer;
pub mod grid;
mod morsels;
mod options;
pub mod prune;
mod sink;
mod source;
mod statistics;
mod usage;
mod workers;

pub use error::{Cause, Error, Failure, FailureKind, InFile, Result};
pub use morsels::{Cursor, Morsels, Offsets, Span};
pub use options::{OptionValue, Options, parse_bytes};
pub use sink::{Arrangement, Backlog, Batches, Runner, Sink};
pub use source::{Backing, Buckets, Dataset, Dependents, ScanRequest, Source};
pub use statistics::ColumnStatistics;
pub use usage::{FillEstimate, Usage};
pub use workers::{Serial, Spawned, Workers};

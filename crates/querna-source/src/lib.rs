//! The interface between the engine and its formats: how a table is scanned or written, how several files make one,
//! and what can go wrong.
//!
//! This crate knows nothing of plans, operators or any one format.

mod dataset;
mod error;
mod failure;
pub mod fileset;
pub mod grid;
mod options;
pub mod prune;
mod sink;
mod source;
mod statistics;
mod workers;

pub use dataset::Dataset;
pub use error::{Error, Result};
pub use failure::{Cause, Failure, FailureKind, InFile};
pub use options::{OptionValue, Options};
pub use sink::{Arrangement, Batches, Runner, Sink};
pub use source::{Backing, Cursor, Dependents, Morsels, Offsets, ScanRequest, Source, Span};
pub use statistics::ColumnStatistics;
pub use workers::{Pending, Serial, Workers};

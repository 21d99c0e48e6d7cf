//! Tables in memory and in Parquet, CSV, JSON and Arrow files.
//!
//! Each table is a [`Source`](querna_source::Source) and each writer a [`Sink`](querna_source::Sink). This crate knows
//! nothing of SQL or operators, and starts no threads: parallel work goes through [`Workers`](querna_source::Workers).

mod amend;
mod categoricals;
mod csv;
mod dispatch;
mod error;
mod files;
mod folder;
mod format;
mod import;
mod ipc;
mod json;
mod memory;
mod parquet;
mod range;
mod reader;
mod report;
mod whole;

pub use self::parquet::ParquetFacts;
pub use csv::RejectLog;
pub use format::Format;
pub use json::{NonFinite, json_type};
pub use memory::{Edit, MemoryTable, RowIds};
pub use range::range;
pub use whole::{Content, glob};

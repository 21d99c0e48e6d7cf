//! The binder from SQL text to logical plans.
//!
//! [`bind`] parses one statement of DuckDB's dialect, looks its names up in a [`Catalog`], and gives a [`BoundStatement`]
//! that holds a plan. The plan is a literal reading of the text: each subquery is a join and each `WITH` table a shared
//! plan. Typing is `querna-expr`'s job and rewriting is `querna-plan`'s.
//!
//! This crate knows nothing of file formats or execution.

mod bind;
mod catalog;
mod error;
pub mod limits;
mod names;
mod parameters;
mod rules;
mod sequence;
mod stack;
mod statement;

pub use bind::{Clue, frame, function_names, with_distinct_names};
pub use catalog::{Catalog, HostFunction, Relation, StoredTable, View};
pub use error::{Error, Reason, Result};
pub use names::{Defined, Definitions, Environment, LocalChange, Locals, QualifiedName, StoredSql, schema_named};
pub use parameters::ParameterValues;
pub use rules::{ColumnRules, Demand, TableConstraint, TableRules};
pub use sequence::Sequence;
pub use stack::with_deep_stack;
pub use statement::{
    Assignments, BoundStatement, Definition, IfTaken, Returning, RowChange, TableAlteration, TableChange, bind,
    check_syntax, only_reads, table,
};

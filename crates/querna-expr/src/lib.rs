//! Typed expressions over Arrow columns, and their evaluator.
//!
//! This crate knows nothing of plans, files or threads.

mod aggregate;
mod batch;
mod column;
mod error;
mod expr;
mod function;
pub mod gather;
mod scalar;
mod symbol;
pub mod types;

pub use aggregate::{Aggregate, AggregateFunction, SortKey};
pub use batch::Batch;
pub use column::Column;
pub use error::{Error, Result};
pub use expr::{Comparison, Expr, Op};
pub use function::Function;
pub use scalar::Scalar;
pub use symbol::Symbol;

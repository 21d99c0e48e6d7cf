//! Typed expressions over Arrow columns, and their evaluator.
//!
//! This crate knows nothing of plans, files or threads.

mod aggregate;
mod aggregate_call;
mod args;
mod batch;
mod bounds;
mod cast;
mod coerce;
mod column;
pub mod compact;
mod compare;
mod display;
mod distinct;
mod error;
mod eval;
mod expr;
mod formula;
mod function;
mod functions;
pub mod gather;
mod in_list;
mod lanes;
mod list;
mod mean;
mod random;
mod scalar;
mod select;
pub mod size;
pub mod stop;
mod symbol;
mod time;
pub mod types;
mod typing;

pub use aggregate::{Aggregate, AggregateFunction, SortKey};
pub use batch::Batch;
pub use bounds::{integer_bounds, integers_within};
pub use coerce::per_second;
pub use column::Column;
pub use compare::comparator;
pub use distinct::{AggregateCalls, Numbering};
pub use error::{Error, Result};
pub use eval::{Evaluator, Predicate};
pub use expr::{Comparison, Expr, Op};
pub use formula::Formula;
pub use function::Function;
pub use functions::{Lambda, function_names, function_reference};
pub use list::Lists;
pub use mean::exact_mean;
pub use scalar::Scalar;
pub use symbol::Symbol;
pub use types::{Attributes, Type};
